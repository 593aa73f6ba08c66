"""What a model says of some rows, and the decision rules that turn scores into answers."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from surefit.data.frames import number
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.errors import InputError
from surefit.numerics.expression import Expression, lookup, where
from surefit.numerics.formatting import listed
from surefit.numerics.saved import Saved, expect, expect_array

NO_ANSWER = "(no answer)"
SET_MARK = "|"  # between the classes of a set, where it is written as text


@dataclass(frozen=True, eq=False)
class RowPrediction:
    """Like `Predictions`, as expressions for one row. A rule fills in the last three."""

    labels: list[Any]
    answer: Expression
    scores: Any = None
    scale: Expression | float = 1.0
    rounding: float = 0.0  # of the scores, in log odds
    answered: Expression | None = None
    members: Expression | None = None  # of its set
    ends: Expression | None = None  # of its range
    cell: Any = None  # gives a numeric column's value, by its name


@dataclass(frozen=True)
class Rule(Saved):
    """Keeps the model's own answers. Its subclasses decide from the scores."""

    risk: ClassVar[str] = "error"  # the name of the risk that it is there to keep low
    needs_scores: ClassVar[bool] = False
    hedges: ClassVar[bool] = False  # whether it may give a row no answer, or several

    def answers(self, said: "Predictions") -> Any:
        return said.answers

    def stakes(self, X: Any) -> Floats | None:
        """What it needs to know of these rows, besides their scores."""
        return None

    def answered(self, said: "Predictions") -> Array:
        return np.ones(len(said), bool)

    def sets(self, said: "Predictions") -> Array:
        """Booleans, rows by classes. A row that gets no answer has them all."""
        chosen = said.answers[:, None] == np.arange(len(said.labels))
        return chosen | ~self.answered(said)[:, None]

    def expression(self, said: RowPrediction) -> RowPrediction:
        return said

    def has_expression(self) -> bool:
        """Not if it decides in a way of its own, and only inherits another rule's expression."""
        methods = {"answers", "answered", "sets", "ranges", "expression"}
        return "expression" in next(vars(c) for c in type(self).__mro__ if methods & set(vars(c)))

    def check_labels(self, labels: list[Any]) -> None:
        """Raise ValueError unless a loaded rule suits these classes."""


@dataclass(frozen=True)
class LeastCost(Rule):
    needs_scores = True
    costs: Floats  # true classes down, answers across

    def answers(self, said: "Predictions") -> Indices:
        expected = np.maximum(said.scores, 0) @ self.costs
        return np.where(said.scores > -np.inf, expected, np.inf).argmin(axis=1)

    def expression(self, said: RowPrediction) -> RowPrediction:
        expected = said.scores.clip(0) @ self.costs
        return replace(said, answer=where(said.scores > -np.inf, -expected, -np.inf).argmax())

    def check_labels(self, labels: list[Any]) -> None:
        expect_array(self.costs, "f", (len(labels),) * 2, "rule")


@dataclass(frozen=True)
class Threshold(Rule):
    needs_scores = True
    threshold: float

    def answers(self, said: "Predictions") -> Any:
        return said.scores.argmax(axis=1)

    def expression(self, said: RowPrediction) -> RowPrediction:
        return said

    def _lowered(self, said: RowPrediction) -> float:
        """A threshold lies a hair below a certifying row's score.

        An export lowers it by the model's rounding, so that the rows tied with that one stay
        inside, as the certificate needs.
        """
        chance = min(max(self.threshold, 0), 1)
        return self.threshold - said.rounding * chance * (1 - chance)

    def check(self) -> None:
        expect(not np.isnan(self.threshold), "rule")


@dataclass(frozen=True)
class Flag(Threshold):
    """Answers `positive` from the threshold on, and below it the likeliest other class."""

    risk = "recall"
    positive: Any

    def cuts(self, said: "Predictions") -> Any:
        return self.threshold

    def answers(self, said: "Predictions") -> Indices:
        positive = said.labels.index(self.positive)
        others = np.delete(np.arange(len(said.labels)), positive)
        flagged = said.scores[:, positive] >= self.cuts(said)
        return np.where(flagged, positive, others[said.scores[:, others].argmax(axis=1)])

    def expression(self, said: RowPrediction) -> RowPrediction:
        positive = said.labels.index(self.positive)
        others = np.delete(np.arange(len(said.labels)), positive)
        flagged = said.scores[positive] >= self._cut_expression(said)
        likeliest = lookup(others, said.scores[others].argmax())
        return replace(said, answer=where(flagged, positive, likeliest))

    def _cut_expression(self, said: RowPrediction) -> Any:
        return self._lowered(said)

    def check_labels(self, labels: list[Any]) -> None:
        expect(self.positive in labels, "rule")


class PreciseFlag(Flag):
    risk = "precision"


class BudgetFlag(PreciseFlag):
    """Its threshold was set on other rows, to flag about a given share."""


class Declining(Rule):
    """Keeps another model's answers, among which NO_ANSWER is none."""

    risk, hedges = "answered_error", True

    def answered(self, said: "Predictions") -> Array:
        return said.answers != said.labels.index(NO_ANSWER)


class Abstain(Threshold):
    """Gives no answer where the highest score is below the threshold."""

    risk, hedges = "answered_error", True

    def answered(self, said: "Predictions") -> Array:
        return said.scores.max(axis=1) >= self.threshold

    def expression(self, said: RowPrediction) -> RowPrediction:
        return replace(said, answered=said.scores[said.answer] >= self._lowered(said))


class PredictionSet(Threshold):
    """The likeliest class, and every other that reaches the threshold."""

    risk, hedges = "coverage", True

    def sets(self, said: "Predictions") -> Array:
        return super().sets(said) | (said.scores >= self.threshold)

    def expression(self, said: RowPrediction) -> RowPrediction:
        chosen = said.answer == np.arange(len(said.labels))
        return replace(said, members=chosen | (said.scores >= self._lowered(said)))


@dataclass(frozen=True)
class Interval(Threshold):
    """prediction ± threshold * scale. Neither the prediction nor an end lies below `floor`."""

    risk, needs_scores = "coverage", False
    threshold: float = 0.0
    floor: float = -math.inf
    tenths: tuple[float, ...] = ()  # for totals: the top of each tenth of the training predictions

    def answers(self, said: "Predictions") -> Floats | None:
        return None if said.answers is None else np.maximum(said.answers, self.floor)

    def ranges(self, said: "Predictions") -> Floats:
        """Rows by 2. Ranges that were made elsewhere are widened at each end."""
        centres = said.answers[:, None] if said.given is None else said.given
        scales = np.ones(len(said)) if said.scales is None else said.scales
        return np.maximum(centres + np.outer(scales, [-self.threshold, self.threshold]), self.floor)

    def expression(self, said: RowPrediction) -> RowPrediction:
        answer = said.answer.clip(self.floor)
        ends = answer + said.scale * np.array([-self.threshold, self.threshold])
        return replace(said, answer=answer, ends=ends.clip(self.floor))

    def check(self) -> None:
        expect(0 <= self.threshold < math.inf and self.floor in (0, -math.inf), "rule")


@dataclass(frozen=True, kw_only=True, eq=False)
class Predictions:
    """Every array has one entry for each row."""

    labels: list[Any] = field(default_factory=list)  # none for a number
    answers: Any = None  # places among the labels, or numbers; None for bare scores or ranges
    scores: Any = None  # rows by labels, with -inf for a class that the model never saw
    probable: bool = False  # whether the scores are probabilities
    scales: Floats | None = None  # the likely size of each number's error
    given: Floats | None = None  # ranges that were made elsewhere
    stakes: Floats | None = None  # rows by 2: what catching the row earns, and what acting costs
    rounding: float = 0.0  # the share by which a number may vary with its batch
    rule: Rule = Rule()

    @classmethod
    def of_labels(cls, answers: Array, known: Iterable[Any] = ()) -> "Predictions":
        labels, (places, _) = number(answers, known)
        return Predictions(labels=labels, answers=places)

    @classmethod
    def of_scores(
        cls, labels: list[Any], scores: Any, probable: bool | None = None
    ) -> "Predictions":
        """A single column is the second label's. By default, scores from 0 to 1 are probable."""
        scores = np.asarray(scores, np.float64)
        if not np.isfinite(scores).all():
            raise InputError("Some scores are missing or infinite. Give every row a finite score.")
        if probable is None:
            probable = bool(scores.min(initial=0) >= 0 and scores.max(initial=0) <= 1)
        if scores.shape[1:] in ((), (1,)) and len(labels) == 2:
            scores = np.column_stack([probable - scores, scores])
        if scores.shape[1:] != (len(labels),):
            raise InputError(f"The model must give one score for each of {listed(labels)}.")
        return Predictions(labels=labels, scores=scores, probable=probable)

    def __len__(self) -> int:
        return len(next(v for v in (self.answers, self.scores, self.given) if v is not None))

    def among(self, labels: list[Any]) -> Self:
        """The same, over these labels, which include its own."""
        if labels == self.labels:
            return self
        places, scores = np.array([labels.index(label) for label in self.labels]), None
        if self.scores is not None:
            scores = np.full((len(self), len(labels)), -np.inf)
            scores[:, places] = self.scores
        answers = None if self.answers is None else places[self.answers]
        return replace(self, labels=labels, answers=answers, scores=scores)

    def with_scores(self, scored: "Predictions") -> Self:
        labels = number(self.labels, scored.labels)[0]
        return replace(
            self.among(labels), scores=scored.among(labels).scores, probable=scored.probable
        )

    def under(self, rule: Rule) -> Self:
        return replace(self, answers=rule.answers(self), rule=rule)

    @cached_property
    def answered(self) -> Array:
        return self.rule.answered(self)

    @cached_property
    def sets(self) -> Array:
        return self.rule.sets(self)

    @cached_property
    def ranges(self) -> Floats:
        assert isinstance(self.rule, Interval)
        return self.rule.ranges(self)

    def places(self, label: Any) -> Indices:
        """For each row, the place of this label or, for None, of its answer."""
        return self.answers if label is None else np.full(len(self), self.labels.index(label))
