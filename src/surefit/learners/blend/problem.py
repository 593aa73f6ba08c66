"""The training rows as every part of the blend takes them, and what a part gives back."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from surefit.data.dataset import Dataset
from surefit.learners.boosting.objectives import CrossEntropy, Objective
from surefit.learners.span.link import LogLoss, Loss, PowerLoss
from surefit.learners.span.units import Points
from surefit.model.terms import Term
from surefit.numerics.arrays import Array, Floats, Indices

_PROBE_ROWS = 16_000
_RARE = 0.05  # tuning sees a class with a smaller share of the rows as if it had this one


class Part(NamedTuple):
    """Its outputs add to the objective's best constant."""

    term: Term
    left_out: Array  # its outputs for the probe rows
    shares: Floats  # of the columns
    size: int = 0  # its centres, or its trees


@dataclass(frozen=True)
class Problem:
    table: Dataset
    rows: Indices  # of the table, without copies, in a random order that keeps groups together
    sample: Points  # their targets, weights and groups
    objective: Objective
    directions: dict[int, int]  # by column that may be learnt from: 1 or -1 if monotone, else 0
    derived: int = 0  # the last so many columns follow from the others, and tell no row apart

    @property
    def free(self) -> list[int]:
        return [column for column, direction in self.directions.items() if not direction]

    @cached_property
    def start(self) -> Floats:
        return self.objective.start(self.sample.targets, self.sample.weights)

    @cached_property
    def first(self) -> int:
        """The rows from this one on are the probe: every part gives their left-out outputs."""
        return self.last(_PROBE_ROWS).start

    def last(self, count: int) -> slice:
        """About so many of the last rows, in whole groups."""
        return slice(self.sample.group_start(max(len(self.rows) - count, 0)), None)

    @cached_property
    def probe(self) -> Points:
        return self.sample.take(slice(self.first, None))

    def without(self, held: slice) -> "Problem":
        kept = np.delete(np.arange(len(self.rows)), held)
        return replace(self, rows=self.rows[kept], sample=self.sample.take(kept))

    def losses(self, left_out: Array) -> Floats:
        return self.probe.weights * self.objective.losses(self.start + left_out, self.probe.targets)

    def misses(self, left_out: Array) -> Array:
        """The gradient of the loss, for the probe rows."""
        return self.objective.derivatives(self.start + left_out, self.probe.targets)[0]

    def spread(self, shares: Floats, columns: list[int]) -> Floats:
        """Amounts for some columns, which may repeat, as shares of all."""
        totals = np.bincount(columns, shares, self.table.shape[1])
        return totals / (totals.sum() or 1.0)

    @cached_property
    def least_squares(self) -> tuple[Array, Loss, Floats]:
        """What the span machine would be given: centred targets, its loss, and each row's odds."""
        targets, weights = self.sample.targets, self.sample.weights
        if isinstance(self.objective, CrossEntropy):
            both = np.column_stack([1 - targets, targets]) if targets.shape[1] == 1 else targets
            shares, codes = (
                np.average(both, axis=0, weights=weights).clip(1e-7),
                both.argmax(axis=1),
            )
            odds = np.maximum(_RARE * len(codes) / np.bincount(codes)[codes], 1)
            centred = targets - shares[-targets.shape[1] :]
            return centred.astype(np.float32), LogLoss(shares), odds
        # Where many targets are 0, a loss that forgives large misses would be content with 0.
        is_plain = type(self.objective) is Objective
        loss = PowerLoss() if is_plain or targets.min() > 0 else PowerLoss(2.0)
        values = targets if is_plain or targets.min() <= 0 else np.log(targets)
        centred = values - np.average(values, weights=weights[:, None])
        unit = np.sqrt(np.average(centred**2, weights=weights[:, None])) or 1.0
        return (centred / unit).astype(np.float32), loss, np.ones(len(targets))
