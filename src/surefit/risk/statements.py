"""A statement about new rows, and the theorem that bounds it."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from surefit import bounds
from surefit.bounds.betting import anytime_upper, mean_upper
from surefit.numerics.arrays import Array, Indices
from surefit.numerics.results import Result
from surefit.risk.thresholds import complement

PERIOD = "time period"  # the column of the statements about each stretch of time
Label = str | int | float | bool
_Size = Annotated[float, msgspec.Meta(ge=-1e308, le=1e308)]


class Statement(Result, frozen=True):
    """A mean loss, such as the share of a class that is missed, and its upper limit.

    A floor on recall is held in this form too, so that every statement weakens in the same way.
    Its keys give it as users read it.
    """

    name: str
    errors: Annotated[int, msgspec.Meta(ge=0)] | _Size  # the loss seen in `n` rows or groups
    n: Annotated[int, msgspec.Meta(ge=0)]
    limit: _Size
    label: Label | None = None
    column: str | None = None  # with `level`, a subgroup
    level: Label | None = None
    is_floor: bool = False  # whether users read it as 1 - loss
    worst: _Size = 1.0  # the limit that says nothing
    proved: bool = True
    is_gain: bool = False  # whether users read it as minus the loss
    least: _Size | None = None  # a lower limit on the loss, at a confidence of its own
    against: Label | None = None  # the rule with no model that came closest, or a cut
    by_row: _Size | None = None  # the mean loss of the rows, where it counts groups

    @property
    def key(self) -> tuple[Any, ...]:
        return self.name, self.label, self.column, self.level

    @property
    def kind(self) -> str:
        return "guarantee" if self.proved else "estimate"

    @property
    def relation(self) -> str:
        return "~" if not self.proved else ">=" if self.is_floor else "<="

    @property
    def observed(self) -> Any:
        return self.turned(self.errors / self.n) if self.n else None

    @property
    def value(self) -> Any:
        return self.turned(self.limit) if self.proved else self.observed

    @property
    def says_nothing(self) -> bool:
        return not self.proved or self.limit >= self.worst

    def turned(self, figure: float) -> float:
        """A loss as the figure that users read, or the reverse."""
        return (
            0.0 - figure if self.is_gain else complement(figure) if self.is_floor else float(figure)
        )

    @property
    def lower(self) -> float:
        return min(self._limits)

    @property
    def upper(self) -> float:
        return max(self._limits)

    @property
    def _limits(self) -> list[float]:
        return [self.turned(limit) for limit in (self.limit, self.least) if limit is not None]

    def keys(self) -> list[str]:
        about = (name for name in ("label", "column", "level") if getattr(self, name) is not None)
        sides = () if self.least is None else ("lower", "upper")
        return ["name", "relation", "value", "observed", "n", "kind", *about, *sides]

    def __repr__(self) -> str:
        return f"Statement({', '.join(f'{name}={value!r}' for name, value in self.items())})"

    def unproved(self) -> Self:
        return self.replace(limit=self.worst, least=None, proved=False)

    def loosened(self, other: Self | None) -> Self:
        if other is None:
            return self.replace(limit=self.worst, least=None)
        least = None if self.least is None or other.least is None else min(self.least, other.least)
        limit, proved = max(self.limit, other.limit), self.proved and other.proved
        return self.replace(limit=limit, least=least, proved=proved)


@dataclass(frozen=True)
class Bounder:
    """Bounds the mean of losses from 0 to 1, by the theorem that covers how they were chosen."""

    groups: Indices | None  # with these, it is the mean of the groups' own means
    delta: float
    anytime: bool = False  # rows may be added until the bound passes
    any_cut: bool = False  # these rows chose a cut, and lowering it moves the losses one way
    rising: Array | None = None  # if it moves them both ways, the rows whose loss it can only raise

    def shared(self, parts: int) -> Self:
        return replace(self, delta=self.delta / parts)

    def mean(self, losses: Array, among: Array | bool = True) -> tuple[Any, int, float]:
        """The summed loss, the rows or groups that it is summed over, and the limit."""
        rows = slice(None) if among is True else among
        groups, rising = (None if v is None else v[rows] for v in (self.groups, self.rising))
        if len(losses := losses[rows]) == 0:
            return 0, 0, 1.0
        if self.any_cut:
            return _at_every_cut(losses, groups, self.delta, rising)
        losses = by_unit(losses, groups)
        total, n = min(losses.sum().item(), len(losses)), len(losses)
        if self.anytime:
            return total, n, anytime_upper(total, n, self.delta)
        if losses.dtype == bool:
            return total, n, bounds.binomial_upper(total, n, self.delta)
        return total, n, mean_upper(losses, self.delta)


def by_unit(values: Array, groups: Indices | None) -> Array:
    """Each group's mean, if there are groups."""
    if groups is None:
        return values
    sizes = np.bincount(groups)
    return np.bincount(groups, values)[sizes > 0] / sizes[sizes > 0]


def _at_every_cut(
    losses: Array, groups: Indices | None, delta: float, rising: Array | None
) -> tuple[Any, int, float]:
    """For true-or-false losses. The cut must not decide which rows are given."""
    weights, n = np.ones(len(losses)), len(losses)
    if groups is not None:
        sizes = np.bincount(groups)
        weights, n, delta = 1 / sizes[groups], int(np.count_nonzero(sizes)), delta / math.e
    parts = [losses] if rising is None else [losses & rising, losses & ~rising]
    totals = [min(float(weights[part].sum()), n) for part in parts]
    limit = sum(anytime_upper(total, n, delta / len(parts)) for total in totals)
    return int(losses.sum()) if groups is None else min(sum(totals), n), n, min(limit, 1.0)
