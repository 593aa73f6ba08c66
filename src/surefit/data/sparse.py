"""Sparse tables. A narrow one becomes ordinary columns; a wide one stays sparse."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from surefit.data.identifiers import identifiers_in
from surefit.data.table import Table
from surefit.numerics.arrays import Floats, Indices
from surefit.numerics.errors import DataWarning, InputError
from surefit.numerics.expression import Expression, where
from surefit.numerics.formatting import listed
from surefit.numerics.saved import Saved, expect, expect_array

_NARROW = 200
_LEFT_OUT = np.finfo(np.float64).max  # as a scale, so that the index is still known


def _index_range(table: Table) -> range:
    """The indices that a file spans. It counts from 1 unless any of its rows has an index 0."""
    return range(table.first_index, int(table.sparse.indices.max(initial=1)) + 1)


def _matrix_within(table: Table, known: range) -> Any:
    if not table.is_libsvm:
        raise InputError(f"The model was trained on a LIBSVM file, and {table.source} is not one.")
    found = _index_range(table)
    if found.start < known.start:
        raise InputError(
            f"{table.source} counts its indices from 0, but the training file counted from 1. "
            "Save it with indices from 1."
        )
    if found.stop > known.stop:
        message = f"Ignored indices above {known[-1]:,} in {table.source}: training never saw them."
        warnings.warn(message, DataWarning, stacklevel=2)
    return table.sparse


def _select(matrix: Any, indices: Indices) -> Any:
    """These sorted columns. scipy's own indexing would allocate the full width."""
    places = np.minimum(np.searchsorted(indices, matrix.indices), len(indices) - 1)
    kept = indices[places] == matrix.indices
    starts = np.append(0, np.cumsum(kept))[matrix.indptr]
    return sparse.csr_array(
        (matrix.data[kept], places[kept], starts), (matrix.shape[0], len(indices))
    )


def _by_name(table: Table, names: Sequence[str]) -> Any:
    """The columns of these names, from a file whose indices have names."""
    places = {name: place for place, name in enumerate(table.sparse_names)}
    if table.sparse is None or not places:
        raise InputError(
            f"The model was trained on a sparse ARFF file, and {table.source} is not one."
        )
    if absent := [name for name in names if name not in places]:
        raise InputError(f"The model needs {listed(absent)}, which {table.source} does not have.")
    indices = np.array([places[name] for name in names])
    order = np.argsort(indices)
    return _select(table.sparse, indices[order])[:, np.argsort(order)]


def as_columns(table: Table, names: Sequence[str] | None = None) -> Table:
    """A sparse table with one column for each index: those named, or all if they are few."""
    if table.sparse is None:
        return table
    if table.sparse_names:
        wanted = sorted(set(names or ()) & set(table.sparse_names) - set(table.columns))
        return _with_columns(table, wanted, _by_name(table, wanted)) if wanted else table
    if names is None:
        known = _index_range(table)
        if len(known) > _NARROW:
            return table
    elif all(name.isascii() and name.isdigit() for name in names):
        known = range(min(map(int, names)), max(map(int, names)) + 1)
    else:
        raise InputError(
            f"{table.source} is a LIBSVM file, but the model needs columns with names."
        )
    matrix = _select(_matrix_within(table, known), np.array(known))
    return _with_columns(table, list(map(str, known)), matrix)


def _with_columns(table: Table, names: list[str], matrix: Any) -> Table:
    columns = dict(zip(names, map(pa.array, matrix.toarray(order="F").T), strict=True))
    return replace(table, columns=table.columns | columns, sparse=None)


class SparseEncoder(Saved, TransformerMixin, BaseEstimator):
    """Keeps the columns that training uses, each divided by its largest size. Zeros stay zeros."""

    indices_: Indices
    scales_: Floats
    names_: tuple[str, ...] | None  # of the indices, if the file gave them any

    def fit(self, X: Table, y: Any = None) -> Self:
        if not X.sparse.nnz:
            raise InputError(f"The training rows of {X.source} hold no values.")
        # Index 0 is kept wherever the file has it, so that the model remembers the file's base.
        base = np.arange(0 if X.sparse_names else 1 - X.first_index)
        self.indices_ = np.union1d(X.sparse.indices, base)
        self.names_ = tuple(X.sparse_names[i] for i in self.indices_) if X.sparse_names else None
        if X.sparse_names and X.columns:
            message = f"Left out {listed(X.columns)}: a wide sparse file gives only its numbers."
            warnings.warn(message, DataWarning, 2)
        self.scales_ = np.zeros(len(self.indices_))
        places = np.searchsorted(self.indices_, X.sparse.indices)
        np.maximum.at(self.scales_, places, np.nan_to_num(np.abs(X.sparse.data)))
        self.scales_[self.scales_ == 0] = 1.0
        for index in identifiers_in(X.sparse):
            self.scales_[np.searchsorted(self.indices_, index)] = _LEFT_OUT
            name = X.sparse_names[index] if X.sparse_names else f"index {index}"
            message = (
                f"Left out {name}: it looks like an identifier, which says nothing about new rows."
            )
            warnings.warn(message, DataWarning, 2)
        return self

    def transform(self, X: Table) -> Any:
        if self.names_:
            matrix = _by_name(X, self.names_)
            matrix.sort_indices()
        else:
            known = range(min(int(self.indices_[0]), 1), int(self.indices_[-1]) + 1)
            matrix = _select(_matrix_within(X, known), self.indices_)
        scaled = np.nan_to_num(matrix.data) / self.scales_[matrix.indices]  # missing counts as 0
        matrix.data = np.clip(scaled, -1e12, 1e12) * (self.scales_ < _LEFT_OUT)[matrix.indices]
        return matrix

    def expression(self, x: Expression) -> Expression:
        is_kept = self.scales_ < _LEFT_OUT
        reach = 1e12 * (self.scales_ * is_kept)
        return where(is_kept, x.fill_gaps(0).clip(-reach, reach) / self.scales_, 0)

    def check(self) -> None:
        expect_array(self.indices_, "i", (None,), "indices")
        expect(
            expect_array(self.scales_, "f", self.indices_.shape, "scales", _LEFT_OUT).min() > 0,
            "scales",
        )
        expect(self.names_ is None or len(self.names_) == len(self.indices_), "names")
        expect(np.all(np.diff(self.indices_, prepend=-1) > 0), "indices")

    @property
    def n_features_in_(self) -> int:
        return len(self.indices_)
