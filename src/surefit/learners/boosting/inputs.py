"""What a tree splits on: a column, or something derived from columns, as a bin from 0 to 255."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from surefit.data.dataset import UNSEEN
from surefit.learners.quantiles import (
    GAP_PLACE,
    UNSEEN_PLACE,
    level_places,
)
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.expression import Expression, lookup, where
from surefit.numerics.saved import Saved, expect, expect_array

TOP = 255


@dataclass(frozen=True)
class Input(Saved):
    """A number's bin is 1 plus the cuts below it, or 0 for a gap. A category's is in `bins`.

    The number is the column, modulo `period` unless that is 0. With an `other` column it is
    column + factor * other or, for a factor of 0, column / (column + other).
    """

    column: int
    cuts: Floats = field(default_factory=lambda: np.empty(0))
    period: float = 0.0
    other: int | None = None
    factor: float = 0.0
    bins: Array | None = None  # by `level_places`

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,) if self.other is None else (self.column, self.other)

    def numbers(self, X: Floats, rows: Indices | slice = slice(None)) -> Floats:
        """Huge cells overflow, so the caller silences NumPy."""
        x = X[rows, self.column]
        if self.other is None:
            return x % self.period if self.period else x
        if self.factor:
            return x + self.factor * X[rows, self.other]
        total = x + X[rows, self.other]
        return x / np.where(total > 0, total, np.nan)

    def expression(self, row: Expression) -> Expression:
        """As `numbers` or, for a category, its bin: the number that `edges` cut."""
        x = row[self.column]
        if self.bins is not None:
            place = (x + (UNSEEN_PLACE - UNSEEN)).fill_gaps(GAP_PLACE)
            return lookup(self.bins.astype(float), place)
        if self.other is None:
            return x % self.period if self.period else x
        if self.factor:
            return x + self.factor * row[self.other]
        total = x + row[self.other]
        return x / where(total > 0, total, np.nan)

    @property
    def edges(self) -> Floats:
        return self.cuts if self.bins is None else np.arange(1.0, self.bins.max())

    def check(self) -> None:
        cuts = expect_array(self.cuts, "f", (None,), "cuts")
        expect(len(cuts) < TOP and np.all(cuts[1:] > cuts[:-1]) and self.period >= 0, "cuts")
        if self.bins is not None:
            bins = expect_array(self.bins, "u", (None,), "bins")
            expect(len(bins) > UNSEEN_PLACE and 0 < bins.min() <= bins.max() <= TOP, "bins")


@np.errstate(all="ignore")
def bins_of(inputs: Sequence[Input], X: Floats, rows: Indices | slice = slice(None)) -> Array:
    """Inputs by rows."""
    numbers = np.array([each.numbers(X, rows) for each in inputs])
    bins, known = np.empty(numbers.shape, np.uint8), numbers == numbers
    for own, each, cells in zip(bins, inputs, numbers, strict=True):
        own[:] = each.cuts.searchsorted(cells)
    bins = (bins + 1) * known
    tables = {k: each.bins for k, each in enumerate(inputs) if each.bins is not None}
    if tables:
        sizes = np.array([[len(table)] for table in tables.values()])
        for k, places in zip(tables, level_places(numbers[list(tables)], sizes), strict=True):
            bins[k] = tables[k][places]
    return bins
