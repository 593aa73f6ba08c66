"""What a user wants of a model, and the rule that turns its scores into that."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from surefit.certificate.cuts import complement
from surefit.numerics import parameters
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.results import Record


@dataclass(frozen=True)
class Goal:
    name: ClassVar[str]
    level: float

    def __post_init__(self) -> None:
        example = 0.02 if isinstance(self, MaxError) else 0.8
        parameters.require_share(f"The level of {type(self).__name__}", self.level, example)

    @property
    def risk(self) -> float:
        return self.level if isinstance(self, MaxError) else complement(self.level)


@dataclass(frozen=True)
class ClassGoal(Goal):
    positive: Any = None


@dataclass(frozen=True)
class Recall(ClassGoal):
    """Catch at least `level` of the `positive` class, by default the rarest, and flag few rows."""

    name = "recall"


@dataclass(frozen=True)
class Precision(ClassGoal):
    """Flag as many rows as can be, of which at least `level` truly have the `positive` class.

    Name that class if you can. The default is the rarest, and where only the certifying rows can
    show which that is, the choice costs some confidence.
    """

    name = "precision"


@dataclass(frozen=True)
class MaxError(Goal):
    """Answer as many rows as can be, with at most `level` of those answers wrong."""

    name = "max_error"


@dataclass(frozen=True)
class Coverage(Goal):
    """Give each row a set of classes, or a range, that holds the truth in `level` of rows."""

    name = "coverage"


DEFAULT_COVERAGE = Coverage(0.9)


def goal_of(record: Record) -> Goal:
    """The goal with this `name`, `level` and `positive`."""
    if record.name in ("recall", "precision"):
        return (Recall if record.name == "recall" else Precision)(record.level, record.positive)
    return (MaxError if record.name == "max_error" else Coverage)(record.level)


@dataclass(frozen=True)
class Rule:
    """Its methods take each row's scores for `labels`: -inf for one that the model never saw."""

    name: str  # a goal's, or "cost"
    threshold: float = 0.0
    positive: Any = None  # the label that is flagged
    costs: Floats | None = None

    @property
    def flags(self) -> bool:
        return self.positive is not None

    def answers(self, scores: Floats, labels: list[Any]) -> Indices:
        if self.costs is not None:
            expected = np.maximum(scores, 0) @ self.costs
            return np.where(scores > -np.inf, expected, np.inf).argmin(axis=1)
        if not self.flags:
            return scores.argmax(axis=1)
        positive = labels.index(self.positive)
        others = np.delete(np.arange(len(labels)), positive)
        flagged = scores[:, positive] >= self.threshold
        return np.where(flagged, positive, others[scores[:, others].argmax(axis=1)])

    def sets(self, scores: Floats, labels: list[Any]) -> Array:
        """Booleans, rows by classes. A row that gets no answer has them all."""
        chosen = self.answers(scores, labels)[:, None] == np.arange(len(labels))
        if self.name == "coverage":
            return chosen | (scores >= self.threshold)
        return chosen | ~self.answered(scores)[:, None]

    def score(self, scores: Floats, labels: list[Any]) -> Floats:
        """The one that decides: the positive class's, or else the likeliest one's."""
        return scores[:, labels.index(self.positive)] if self.flags else scores.max(axis=1)

    def answered(self, scores: Floats) -> Array:
        return (scores.max(axis=1) >= self.threshold) | (self.name != "max_error")
