"""The one container in which rows travel: typed columns, and what else is known of each row."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import pyarrow as pa

from surefit.data.table import Table, plain_cells
from surefit.numerics.arrays import Array, Floats, Indices, Matrix, first_rows, is_sparse, numbered
from surefit.numerics.saved import Saved, expect

UNSEEN = -1.0


@dataclass(frozen=True)
class Feature(Saved):
    name: str
    kind: str = "number"  # or "category", "date" (seconds since 1970) or "text" (a hash of it)
    levels: tuple[Any, ...] = ()  # a category's code is its place here; a text's commonest words
    unit: str = ""

    @property
    def has_order(self) -> bool:
        return self.kind in ("number", "date")

    def check(self) -> None:
        expect(self.kind in ("number", "date", "category", "text", "unused"), "column")
        expect(all(isinstance(level, str | int | float) for level in self.levels), "levels")


class Texts(Protocol):
    """The cells of a text column, read by the vocabulary of its training rows."""

    @property
    def n_terms(self) -> int: ...

    def take(self, rows: Indices) -> Self: ...

    def lengths(self) -> Floats:
        """The letters in each text."""

    def terms(self) -> Matrix:
        """Sparse rows of length 1 at most. The last term marks a text that has no other."""

    def near_keys(self) -> Floats:
        """One number for texts that are near-identical."""

    def holding(self, words: Floats) -> list[int]:
        """How many texts hold each of the feature's levels or, for UNSEEN, mostly unknown words."""

    def word_effects(self, weights: Array) -> list[dict[str, float]]:
        """For each text, its words' parts of terms() @ weights."""


@dataclass(frozen=True, eq=False)
class Variable:
    """One column's values, with their distinct levels numbered."""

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


def row_numbers(columns: Sequence[Variable], n: int) -> Indices:
    """The same number for rows that are equal in these columns, counted as they first occur."""
    keys = np.zeros(n, np.uint64)
    for column in columns:
        keys += column.levels.astype(np.uint64)
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    levels = numbered(keys)
    return np.argsort(np.argsort(first_rows(levels)))[levels]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Columns as numbers. NaN is a gap, and UNSEEN a category that is not among the levels."""

    values: Matrix
    features: tuple[Feature, ...] = ()  # none for a bare matrix
    # If the features were picked and typed by looking at the data: how many there could have
    # been. A bound from the training rows has to pay for that choice.
    possible_features: int = 0
    texts: Mapping[int, Texts] = field(default_factory=dict)  # by column

    target: Any = None  # for each row; its place among `classes`, if those are given
    classes: Array | None = None
    weights: Any = None
    groups: Indices | None = None  # rows of one group may depend on each other
    stakes: Floats | None = None  # rows by 2: what catching the row earns, and what acting costs
    times: Variable | None = None
    subgroups: Mapping[str, Array] = field(default_factory=dict)  # columns to report by
    source: Any = None  # the same rows as the user gave them

    @classmethod
    def of(cls, variables: Sequence[Variable], target: Array, **known: Any) -> Self:
        values = np.array([each.values for each in variables]).reshape(-1, len(target))
        features = tuple(Feature(each.name, each.kind) for each in variables)
        data = cls(values.T, features, target=target, **known)
        pairs = zip(variables, values, strict=True)
        vars(data)["variables"] = [replace(each, values=own) for each, own in pairs]
        return data

    @cached_property
    def variables(self) -> list[Variable]:
        pairs = zip(self.features, self.values.T, strict=True)
        return [Variable.of(feature.name, feature.kind, values) for feature, values in pairs]

    @property
    def X(self) -> Any:
        """What an estimator's `fit` and `predict` take."""
        if self.source is not None:
            return self.source
        return self if self.features else self.values

    @property
    def y(self) -> Array:
        return self.target if self.classes is None else self.classes[self.target]

    def take(self, rows: Indices) -> Self:
        known: dict[str, Any] = {
            name: values[rows]
            for name in ("target", "weights", "groups", "stakes")
            if (values := getattr(self, name)) is not None
        }
        known["times"] = self.times and self.times.take(rows)
        known["subgroups"] = {name: values[rows] for name, values in self.subgroups.items()}
        known["source"] = None if self.source is None else take_rows(self.source, rows)
        if "variables" in vars(self):  # their levels need not be found again
            return self.of([v.take(rows) for v in self.variables], classes=self.classes, **known)
        texts = {column: cells.take(rows) for column, cells in self.texts.items()}
        return replace(self, values=self.values[rows], texts=texts, **known)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __len__(self) -> int:
        return self.values.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype=dtype, copy=copy)


def take_rows(X: Any, rows: Indices) -> Any:
    """Some rows of a table of any make."""
    if isinstance(X, pa.Table | pa.RecordBatch):
        X = type(X).from_arrays(list(map(plain_cells, X.columns)), X.column_names)
    if isinstance(X, Table | Dataset) or type(X).__module__.startswith("pyarrow"):
        return X.take(rows)
    from sklearn.utils import _safe_indexing  # slow to import, and no file needs it

    return _safe_indexing(X.tocsr() if is_sparse(X) else X, rows)
