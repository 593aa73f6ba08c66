"""A table's columns before any encoding: what the split and the checks for dependence read.

Their types are guessed from all rows, so no model may be given them.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals as nw
import numpy as np

from surefit.data.duplicates import row_keys
from surefit.data.frames import as_coded, text_codes
from surefit.data.identifiers import identifiers, identifiers_in
from surefit.numerics.arrays import Array, Floats, Indices, first_rows, numbered

_WIDEST_DENSE = 200
_PROJECTIONS = 16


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
            return _wide_columns(X.tocsr(), hide_identifiers)
        X = X.toarray()
    if (table := as_coded(X)) is None:  # lists of tokens, say
        cells = np.array(list(map(str, X)) if isinstance(X, Sequence) else [], object)
        return [RawColumn.of("", "text", text_codes(cells))] if len(cells) else []
    hidden, clocks = identifiers(table) if hide_identifiers else [], _dates_in(X)
    columns = []
    for index, (feature, values) in enumerate(zip(table.features, table.values.T, strict=True)):
        kind, values = feature.kind, np.where(np.isfinite(values), values, np.nan)
        if feature.name in clocks:
            kind, values = "date", clocks[feature.name]
        column = RawColumn.of(feature.name, kind, values, index not in hidden)
        is_text = column.kind == "category" and len(column.sizes) > 0.6 * len(values)
        columns.append(replace(column, kind="text") if is_text else column)
    return columns


def _dates_in(X: Any) -> dict[str, Floats]:
    """A frame's dates in seconds, whatever the unit that it keeps them in."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return {}
    names = [name for name, kind in frame.schema.items() if kind in (nw.Datetime, nw.Date)]
    moments = {str(name): frame.get_column(name).to_numpy() for name in names}
    start, second = np.datetime64(0, "s"), np.timedelta64(1, "s")
    return {k: (v - start) / second for k, v in moments.items() if v.dtype.kind == "M"}


def _wide_columns(X: Any, hide_identifiers: bool) -> list[RawColumn]:
    """Nameless columns: those that vary or, if they are many, a few random sums of them."""
    X = X.astype(np.float64)
    X.sum_duplicates()
    X.data[np.isin(X.indices, list(identifiers_in(X)) if hide_identifiers else [])] = 0
    X.eliminate_zeros()
    n, places = X.shape[0], numbered(X.indices)
    rows, width = np.repeat(np.arange(n), np.diff(X.indptr)), places.max(initial=0) + 1
    largest = np.full(width, np.finfo(np.float64).tiny)
    np.maximum.at(largest, places, np.abs(np.where(np.isfinite(X.data), X.data, 0)))
    cells = np.where(np.isfinite(X.data), X.data / largest[places], -np.pi)
    varies = np.abs(np.bincount(places, cells, width)) != n
    if varies.sum() <= _WIDEST_DENSE:
        dense, kept = np.zeros((n, max(varies.sum(), 1))), varies[places]
        dense[rows[kept], (np.cumsum(varies) - 1)[places[kept]]] = X.data[kept]
        return [replace(column, name="") for column in plain_columns(dense, False)]
    keys = np.zeros(width, np.uint64)  # a column's weights come from its cells, not its place
    np.add.at(keys, places, row_keys(np.column_stack([rows, X.data.astype(np.float32)])))
    columns = []
    for shift in range(_PROJECTIONS):
        weights = (((keys >> np.uint64(4 * shift)) & np.uint64(15)) - 7.5) * varies
        columns.append(RawColumn.of("", "number", np.bincount(rows, cells * weights[places], n)))
    return columns
