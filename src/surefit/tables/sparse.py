"""Sparse tables. A narrow one becomes ordinary columns; a wide one stays sparse."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from surefit.core.data import Floats, Indices
from surefit.core.errors import DataWarning, InputError
from surefit.tables.table import Table

_NARROW = 200


def _index_range(matrix: Any) -> range:
    """The indices that a file spans. It counts from 1 unless it has an index 0."""
    if not len(matrix.indices):
        return range(1, 2)
    return range(min(int(matrix.indices.min()), 1), int(matrix.indices.max()) + 1)


def _matrix_within(table: Table, known: range) -> Any:
    if table.sparse is None:
        raise InputError(f"The model was trained on a LIBSVM file, and {table.source} is not one.")
    found = _index_range(table.sparse)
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


def as_columns(table: Table, names: Sequence[str] | None = None) -> Table:
    """A sparse table with one column for each index: those named, or all if they are few."""
    if table.sparse is None:
        return table
    if names is None:
        known = _index_range(table.sparse)
        if len(known) > _NARROW:
            return table
    elif all(name.isascii() and name.isdigit() for name in names):
        known = range(min(map(int, names)), max(map(int, names)) + 1)
    else:
        raise InputError(
            f"{table.source} is a LIBSVM file, but the model needs columns with names."
        )
    values = _select(_matrix_within(table, known), np.array(known)).toarray(order="F")
    columns = {str(index): pa.array(cells) for index, cells in zip(known, values.T, strict=True)}
    return replace(table, columns=table.columns | columns, sparse=None)


class SparseEncoder(TransformerMixin, BaseEstimator):
    """Keeps the columns that training uses, each divided by its largest size. Zeros stay zeros."""

    indices_: Indices
    scales_: Floats

    def fit(self, X: Table, y: Any = None) -> Self:
        self.indices_, places = np.unique(X.sparse.indices, return_inverse=True)
        if not len(self.indices_):
            raise InputError(f"The training rows of {X.source} hold no values.")
        self.scales_ = np.zeros(len(self.indices_))
        np.maximum.at(self.scales_, places, np.abs(X.sparse.data))
        self.scales_[self.scales_ == 0] = 1.0
        return self

    def transform(self, X: Table) -> Any:
        known = range(min(int(self.indices_[0]), 1), int(self.indices_[-1]) + 1)
        matrix = _select(_matrix_within(X, known), self.indices_)
        matrix.data = np.clip(matrix.data / self.scales_[matrix.indices], -1e12, 1e12)
        return matrix

    @property
    def n_features_in_(self) -> int:
        return len(self.indices_)
