"""A table's columns before any encoding: what the split and the checks for dependence read.

Their types are guessed from all rows, so no model may be given them.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from surefit.core.coding import as_coded, identifiers
from surefit.core.data import Array, Floats, Indices
from surefit.core.rows import row_keys

_WIDEST_DENSE = 200
_PROJECTIONS = 16


def numbered(values: Array) -> Indices:
    """Each value's place among the distinct ones. Missing values share the last."""
    return np.unique(values, return_inverse=True)[1]


def first_rows(levels: Indices) -> Indices:
    """For each level, the row where it first occurs."""
    first = np.full(levels.max() + 1, len(levels))
    np.minimum.at(first, levels, np.arange(len(levels)))
    return first


@dataclass(frozen=True, eq=False)
class RawColumn:
    """Numbers and dates as their values, and one code for each category, however rare."""

    name: str
    kind: str  # "number", "date", "category", or "text", whose codes are hashes of its cells
    values: Floats  # NaN where a cell is missing
    levels: Indices  # `numbered(values)`
    sizes: Indices  # of the levels
    used: bool  # whether the model may learn from it

    @classmethod
    def of(cls, name: str, kind: str, values: Array, used: bool = True) -> Self:
        levels = numbered(values)
        return cls(name, kind, values.astype(np.float64), levels, np.bincount(levels), used)

    @property
    def has_order(self) -> bool:
        return self.kind in ("number", "date")

    def take(self, rows: Indices) -> Self:
        sizes = np.bincount(levels := self.levels[rows])
        levels = (np.cumsum(sizes > 0) - 1)[levels]
        return replace(self, values=self.values[rows], levels=levels, sizes=sizes[sizes > 0])

    def digest(self) -> bytes:
        """Blind to the name, to how levels are spelled, and to digits that float32 lacks."""
        if self.kind == "category" or len(self.sizes) <= 2:
            pattern = first_rows(self.levels)[self.levels]
            return hashlib.sha256(pattern.astype("<i8").tobytes()).digest()
        with np.errstate(over="ignore"):
            values = np.where(np.isnan(self.values), np.inf, self.values).astype("<f4")
        return hashlib.sha256((values + np.float32(0)).tobytes()).digest()


def row_numbers(columns: Sequence[RawColumn], n: int) -> Indices:
    """The same number for rows that are equal in these columns, counted as they first occur."""
    keys = np.zeros(n, np.uint64)
    for column in columns:
        keys += column.levels.astype(np.uint64)
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    levels = numbered(keys)
    return np.argsort(np.argsort(first_rows(levels)))[levels]


def plain_columns(X: Any, hide_identifiers: bool = True) -> list[RawColumn]:
    """The raw columns of an array, a sparse matrix or a frame, with no cell parsed."""
    if hasattr(X, "tocsr"):
        if X.shape[1] > _WIDEST_DENSE:
            return _projected(X.tocsr())
        X = X.toarray()
    if (table := as_coded(X)) is None:
        return []
    hidden = identifiers(table) if hide_identifiers else []
    columns = []
    for index, (feature, values) in enumerate(zip(table.features, table.values.T, strict=True)):
        values = np.where(np.isfinite(values), values, np.nan)
        column = RawColumn.of(feature.name, feature.kind, values, index not in hidden)
        is_text = column.kind == "category" and len(column.sizes) > 0.6 * len(values)
        columns.append(replace(column, kind="text") if is_text else column)
    return columns


def _projected(X: Any) -> list[RawColumn]:
    """A few random sums of the columns. A column's weights come from its cells, not its place."""
    X = X.astype(np.float64)
    X.sum_duplicates()
    X.eliminate_zeros()
    rows, places = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr)), numbered(X.indices)
    largest = np.zeros(places.max(initial=0) + 1)
    np.maximum.at(largest, places, np.abs(X.data))
    keys = np.zeros(len(largest), np.uint64)
    np.add.at(keys, places, row_keys(np.column_stack([rows, X.data.astype(np.float32)])))
    cells = X.data / largest[places]
    varies = np.abs(np.bincount(places, cells, len(largest))) < X.shape[0]
    columns = []
    for shift in range(_PROJECTIONS):
        weights = (((keys >> np.uint64(4 * shift)) & np.uint64(15)) - 7.5) * varies
        sums = np.bincount(rows, cells * weights[places], X.shape[0])
        columns.append(RawColumn.of("", "number", sums))
    return columns
