"""Goals: a risk, a level, and a family of rules from which the certifying rows choose one.

docs/goal-proofs.md says why they may.
"""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, cast

import numpy as np

from surefit.model.rules import Abstain, Flag, Interval, PreciseFlag, PredictionSet, Rule
from surefit.numerics import parameters
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import InputError
from surefit.numerics.results import Finding
from surefit.numerics.saved import Saved
from surefit.risk.outcomes import Outcomes
from surefit.risk.selective import ScoredRows, selective_cut
from surefit.risk.thresholds import ROUNDING, Cut, complement, covering_cut, shortest_cut


@dataclass(frozen=True)
class Goal(Saved, ABC):
    name: ClassVar[str]
    searches: ClassVar[bool] = False  # whether its risk need not fall as the cut moves one way
    is_fixed: ClassVar[bool] = False  # whether other rows than those counted settle its rule
    counted_rows: ClassVar[str] = ""  # those that its risk counts, if not all

    level: float

    def __post_init__(self) -> None:
        example = 0.02 if isinstance(self, MaxError) else 0.8
        parameters.require_share(f"The level of {type(self).__name__}", self.level, example)

    @property
    def risk(self) -> float:
        """The largest mean loss that meets it."""
        return self.turned(self.level)

    def turned(self, figure: float) -> float:
        """A loss as a level, or the reverse."""
        return complement(figure)

    @abstractmethod
    def scored(self, o: Outcomes) -> ScoredRows:
        """The score that it cuts, and which rows it would be a mistake to keep."""

    @abstractmethod
    def rule(self, o: Outcomes, threshold: float) -> Rule: ...

    def stakes(self, *tables: Any) -> Floats | None:
        """What its rule needs to know of each row, from the first table that has it."""
        return None

    def guesses(self, samples: Sequence[Outcomes]) -> int:
        """How many choices by these rows its proof must pay for."""
        return 1

    def choose(
        self, o: Outcomes, samples: Sequence[Outcomes], request: "Request", guide: Outcomes | None
    ) -> Outcomes:
        """`o` under the rule that all the samples support. `guide` holds out-of-fold scores."""
        scored = [replace(self.scored(rows), share=rows.share) for rows in samples]
        cut_for = partial(self._cut, scored, self.scored(guide) if guide else None)
        cut = cut_for(self.risk, delta := request.delta / self.guesses(samples))
        if cut.best_risk is not None:  # by the test that the user's next try will meet
            delta *= request.models_tried / (request.models_tried + 1)
            risks = np.arange(math.floor(self.risk * 1000) + 1, 1001) / 1000
            best = bisect_left(risks[:-1], True, key=lambda risk: cut_for(risk, delta).met)
            cut = replace(cut, best_risk=float(risks[best]))
        threshold = cut.threshold
        tested_in_advance = self.searches and cut.met and any(r.groups is not None for r in scored)
        if o.labels and math.isfinite(threshold) and not tested_in_advance:
            below = max(_highest_below(rows.scores, threshold) for rows in scored)
            cut = replace(
                cut,
                printed=shortest_cut(threshold, _highest_below(o.scores[:, o.focus], threshold)),
            )
            threshold = max(threshold - ROUNDING * abs(threshold), math.nextafter(below, math.inf))
        return replace(o.under(self.rule(o, threshold)), cut=replace(cut, samples=len(samples)))

    def _cut(
        self, samples: list[ScoredRows], guide: ScoredRows | None, risk: float, delta: float
    ) -> Cut:
        if self.searches:
            return selective_cut(samples, risk, delta, guide)
        cuts = [covering_cut(s.scores, risk, delta * s.share, s.groups) for s in samples]
        lowest = min(cut.threshold for cut in cuts)
        return replace(next((c for c in cuts if not c.met), cuts[0]), threshold=lowest)


def _highest_below(scores: Array, cut: float) -> float:
    return float(scores.max(initial=-np.inf, where=scores < cut))


@dataclass(frozen=True)
class ClassGoal(Goal):
    positive: Any = None

    def scored(self, o: Outcomes) -> ScoredRows:
        return ScoredRows(o.scores[:, o.focus], o.truth != o.focus, o.groups)

    def guesses(self, samples: Sequence[Outcomes]) -> int:
        return samples[0].guesses


class Recall(ClassGoal):
    """Catch at least `level` of the `positive` class, by default the rarest, and flag few rows."""

    name, counted_rows = "recall", "positive"

    def scored(self, o: Outcomes) -> ScoredRows:
        return super().scored(o).take(o.truth == o.focus)

    def rule(self, o: Outcomes, threshold: float) -> Rule:
        return Flag(threshold, o.positive)

    def guesses(self, samples: Sequence[Outcomes]) -> int:
        """The labels settle the guess, and given them the positive rows are still independent."""
        return samples[0].guesses if any(rows.groups is not None for rows in samples) else 1


class Precision(ClassGoal):
    """Flag as many rows as can be, of which at least `level` truly have the `positive` class.

    Name that class if you can. The default is the rarest, and where only the certifying rows can
    show which that is, the choice costs some confidence.
    """

    name, counted_rows, searches = "precision", "flagged", True

    def rule(self, o: Outcomes, threshold: float) -> Rule:
        return PreciseFlag(threshold, o.positive)


class MaxError(Goal):
    """Answer as many rows as can be, with at most `level` of those answers wrong."""

    name, counted_rows, searches = "max_error", "answered", True

    def turned(self, figure: float) -> float:
        return figure

    def scored(self, o: Outcomes) -> ScoredRows:
        return ScoredRows(o.scores.max(axis=1), o.scores.argmax(axis=1) != o.truth, o.groups)

    def rule(self, o: Outcomes, threshold: float) -> Rule:
        return Abstain(threshold)


class Coverage(Goal):
    """Give each row a set of classes, or a range, that holds the truth in `level` of rows."""

    name = "coverage"

    def scored(self, o: Outcomes) -> ScoredRows:
        if o.labels:
            wrong = o.scores.argmax(axis=1) != o.truth
            return ScoredRows(
                np.where(wrong, o.scores[np.arange(len(o)), o.truth], np.inf), wrong, o.groups
            )
        # Minus the least threshold whose range holds the truth.
        low, high = Interval().ranges(o).T
        beyond = np.maximum(np.maximum(low - o.truth, o.truth - high), 0)
        beyond += o.rounding * np.abs(low) * (beyond > 0)
        reach = beyond if o.scales is None else beyond / o.scales
        return ScoredRows(
            np.where(o.truth < cast(Interval, o.rule).floor, -np.inf, -reach), beyond > 0, o.groups
        )

    def rule(self, o: Outcomes, threshold: float) -> Rule:
        if isinstance(o.rule, Interval):
            return replace(o.rule, threshold=max(0.0, -threshold) * (1 + ROUNDING))
        return PredictionSet(threshold)

    def guesses(self, samples: Sequence[Outcomes]) -> int:
        return 1 if samples[0].labels else samples[0].guesses


DEFAULT_COVERAGE = Coverage(0.9)


@dataclass(frozen=True)
class Request:
    """What is asked of a certificate."""

    confidence: float
    models_tried: int = 1
    costs: Any = None
    goal: Goal | None = None
    decide: str = "likeliest"
    anytime: bool = False
    positive: Any = None
    independent: bool = False  # the user's word that the rows are independent draws
    include: Sequence[str] = ()  # columns that stay in, whatever is found of them
    threshold: float | None = None  # someone else's cut on the positive class's score
    monotone: Mapping[str, int] | None = None  # columns to search for reversals
    target: Any = None  # its name
    group: str | None = None  # the name of the column of groups
    seed: int | None = None
    noted: Callable[[], Iterable[Finding]] = tuple  # what the caller has found, when it is issued

    def __post_init__(self) -> None:
        parameters.require_share("confidence", self.confidence, 0.95)
        valid = parameters.is_whole(self.models_tried) and self.models_tried >= 1
        parameters.require(valid, "models_tried", self.models_tried, "a whole number, 1 or more")
        expected = "a goal, such as Recall(0.8) or Budget(0.1)"
        parameters.require(isinstance(self.goal, Goal | None), "goal", self.goal, expected)
        parameters.require_choice("decide", self.decide, ("likeliest", "cost"))
        parameters.require(
            self.independent in (True, False), "independent", self.independent, "True or False"
        )
        valid = not isinstance(self.include, str) and all(isinstance(n, str) for n in self.include)
        parameters.require(valid, "include", self.include, "a list of names")
        if self.decide == "cost" and (self.costs is None or self.goal):
            raise InputError(f"Deciding by cost needs {argument('costs')}, and no goal beside it.")
        if self.threshold is not None:
            is_alone = not (self.goal or self.decide == "cost")
            valid = (
                parameters.is_number(self.threshold) and math.isfinite(self.threshold) and is_alone
            )
            parameters.require(
                valid, "threshold", self.threshold, "a number, with no goal beside it"
            )
        if self.anytime and self.goal:
            raise InputError(
                "No bound holds both for every cut and for every number of rows. Choose the rule "
                f"with the goal first, and then certify it with {argument('anytime', True)} on "
                "other rows."
            )

    @property
    def delta(self) -> float:
        return (1 - self.confidence) / self.models_tried

    def repeats(self, said: str) -> str:
        """What equal rows are, given what the user said of them."""
        parameters.require_choice("repeats", said, ("check", "copies", "natural"))
        return "natural" if self.independent and said == "check" else said

    @property
    def chooses_rule(self) -> bool:
        return self.goal is not None or self.decide == "cost" or self.threshold is not None

    @property
    def flags_a_class(self) -> bool:
        return isinstance(self.goal, ClassGoal) or self.threshold is not None

    @property
    def positive_class(self) -> Any:
        named = self.goal.positive if isinstance(self.goal, ClassGoal) else None
        return self.positive if named is None else named

    def require_ranges(self) -> None:
        """Refuse what only a classifier can give."""
        if not isinstance(self.goal, Coverage | None):
            raise InputError(
                "This goal is for classes. For a number, ask "
                f"for a coverage, such as {argument('goal', DEFAULT_COVERAGE)}."
            )
        for name, value in {
            "costs": self.costs,
            "positive": self.positive,
            "threshold": self.threshold,
        }.items():
            if value is not None:
                raise InputError(
                    f"This model predicts a number, so it takes no {name}. Leave that out."
                )
