"""What a certificate will say, while it is still being worked out."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from surefit import bounds
from surefit.core import parameters
from surefit.core.data import Array, Indices, Record, bound_entry


@dataclass(frozen=True)
class Terms:
    """What is asked of a certificate."""

    confidence: float
    models_tried: int = 1
    costs: Any = None

    def __post_init__(self) -> None:
        parameters.require_share("confidence", self.confidence, 0.95)
        valid = parameters.is_whole(self.models_tried) and self.models_tried >= 1
        parameters.require(valid, "models_tried", self.models_tried, "a whole number, 1 or more")

    @property
    def delta(self) -> float:
        return (1 - self.confidence) / self.models_tried


@dataclass(frozen=True)
class Statement:
    """Something that ought to be small, such as the share of a class that is missed, and its limit.

    Even a floor on recall is held in this form, so that every statement weakens in the same way.
    """

    name: str
    errors: float  # the loss that was seen, summed over `n` rows or groups
    n: int
    limit: float
    about: Any = None  # a label, or a subgroup
    worst: float = 1.0  # the limit that says nothing


def rate(
    name: str, losses: Array, groups: Indices | None, delta: float, about: Any = None
) -> Statement:
    """A mean loss between 0 and 1, over rows or over groups, with its bound."""
    if len(losses) == 0:
        return Statement(name, 0, 0, 1.0, about)
    if groups is None and losses.dtype == bool:
        errors, n = int(losses.sum()), len(losses)
        return Statement(name, errors, n, bounds.binomial_upper(errors, n, delta), about)
    if groups is not None:
        sizes = np.bincount(groups)
        losses = np.bincount(groups, losses)[sizes > 0] / sizes[sizes > 0]
    total, n = min(float(losses.sum()), len(losses)), len(losses)
    return Statement(name, total, n, bounds.kl_upper(total, n, delta), about)


def doubted(entry: Record) -> Record:
    """The same figure as a heuristic, for when its theorem's assumptions may not hold."""
    return Record(entry, kind="heuristic")


@dataclass(frozen=True)
class Draft:
    statements: tuple[Statement, ...]  # the headline first
    terms: Terms
    method: str  # the headline's theorem
    facts: dict[str, Any]  # the certificate's fields that promise nothing
    data_hash: str
    superseded: tuple[Record, ...] = ()  # headlines that a more cautious one replaced
    warnings: tuple[Record, ...] = ()

    @property
    def headline(self) -> Statement:
        return self.statements[0]

    def named(self, name: str) -> list[Statement]:
        return [statement for statement in self.statements if statement.name == name]

    def warned(self, *warnings: Record) -> Self:
        return replace(self, warnings=(*warnings, *self.warnings))

    def loosened(self, other: Self | None, method: str) -> Self:
        """Every limit raised to the other draft's, or to its worst. The larger still holds."""
        limits = {(s.name, s.about): s.limit for s in other.statements} if other else {}
        statements = tuple(
            replace(s, limit=max(s.limit, limits.get((s.name, s.about), s.worst)))
            for s in self.statements
        )
        if statements[0] == self.headline:
            return replace(self, statements=statements)
        superseded = (*self.superseded, bound_entry(self.method, "heuristic", self.headline.limit))
        return replace(self, statements=statements, method=method, superseded=superseded)
