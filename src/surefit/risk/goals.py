"""Goals: a risk, a level, and a family of rules from which the certifying rows choose one.

docs/goal-proofs.md says why they may.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, cast

import numpy as np

from surefit.model.rules import Abstain, Flag, Interval, PreciseFlag, PredictionSet, Rule
from surefit.numerics import parameters
from surefit.numerics.arguments import argument
from surefit.numerics.errors import InputError
from surefit.numerics.results import Finding
from surefit.numerics.saved import Saved
from surefit.risk.outcomes import Outcomes
from surefit.risk.selective import ScoredRows, selective_cut
from surefit.risk.thresholds import ROUNDING, complement, covering_cut


@dataclass(frozen=True)
class Goal(Saved, ABC):
    name: ClassVar[str]
    searches: ClassVar[bool] = False  # whether its risk need not fall as the cut moves one way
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

    def guesses(self, samples: Sequence[Outcomes]) -> int:
        """How many choices by these rows its proof must pay for."""
        return 1

    def choose(
        self, o: Outcomes, samples: Sequence[Outcomes], delta: float, guide: Outcomes | None
    ) -> Outcomes:
        """`o` under the rule that all the samples support. `guide` holds out-of-fold scores."""
        scored, delta = [self.scored(rows) for rows in samples], delta / self.guesses(samples)
        if self.searches:
            cut = selective_cut(scored, self.risk, delta, self.scored(guide) if guide else None)
        else:
            cuts = [covering_cut(rows.scores, self.risk, delta, rows.groups) for rows in scored]
            lowest = min(cut.threshold for cut in cuts)
            cut = replace(next((c for c in cuts if not c.met), cuts[0]), threshold=lowest)
        threshold = cut.threshold
        tested_in_advance = self.searches and cut.met and any(r.groups is not None for r in scored)
        if o.labels and math.isfinite(threshold) and not tested_in_advance:
            below = max(
                rows.scores[rows.scores < threshold].max(initial=-np.inf) for rows in scored
            )
            threshold = max(threshold - ROUNDING * abs(threshold), math.nextafter(below, math.inf))
        return replace(o.under(self.rule(o, threshold)), cut=replace(cut, samples=len(samples)))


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
GOALS = {kind.name: kind for kind in (Recall, Precision, MaxError, Coverage)}


def goal_named(name: str, level: float, positive: Any = None) -> Goal:
    kind: Any = GOALS[name]
    return kind(level, positive) if issubclass(kind, ClassGoal) else kind(level)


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
    target: Any = None  # its name
    seed: int | None = None
    noted: Callable[[], Iterable[Finding]] = tuple  # what the caller has found, when it is issued

    def __post_init__(self) -> None:
        parameters.require_share("confidence", self.confidence, 0.95)
        valid = parameters.is_whole(self.models_tried) and self.models_tried >= 1
        parameters.require(valid, "models_tried", self.models_tried, "a whole number, 1 or more")
        expected = "Recall, Precision, MaxError or Coverage, such as Recall(0.8)"
        parameters.require(isinstance(self.goal, Goal | None), "goal", self.goal, expected)
        parameters.require_choice("decide", self.decide, ("likeliest", "cost"))
        if self.decide == "cost" and (self.costs is None or self.goal):
            raise InputError(f"Deciding by cost needs {argument('costs')}, and no goal beside it.")
        if self.anytime and self.goal:
            raise InputError(
                "No bound holds both for every cut and for every number of rows. Choose the rule "
                f"with the goal first, and then certify it with {argument('anytime', True)} on "
                "other rows."
            )

    @property
    def delta(self) -> float:
        return (1 - self.confidence) / self.models_tried

    @property
    def chooses_rule(self) -> bool:
        return self.goal is not None or self.decide == "cost"

    @property
    def positive_class(self) -> Any:
        named = self.goal.positive if isinstance(self.goal, ClassGoal) else None
        return self.positive if named is None else named

    def require_ranges(self, rival: Any = None) -> None:
        """Refuse what only a classifier can give."""
        if not isinstance(self.goal, Coverage | None):
            raise InputError(
                "Recall, precision and a largest error are goals for classes. For a number, ask "
                f"for a coverage, such as {argument('goal', DEFAULT_COVERAGE)}."
            )
        for name, value in {"costs": self.costs, "positive": self.positive, "rival": rival}.items():
            if value is not None:
                raise InputError(
                    f"This model predicts a number, so it takes no {name}. Leave that out."
                )
