"""SparseEncoder: a wide sparse file's values, for a linear model."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from surefit.data.identifiers import identifiers_in
from surefit.data.sparse import by_name, matrix_within, selected
from surefit.data.table import Table
from surefit.numerics.arrays import Floats, Indices
from surefit.numerics.errors import DataWarning, InputError
from surefit.numerics.expression import Expression, where
from surefit.numerics.formatting import listed
from surefit.numerics.saved import Saved, expect, expect_array

_LEFT_OUT = np.finfo(np.float64).max  # as a scale, so that the index is still known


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
            matrix = by_name(X, self.names_)
            matrix.sort_indices()
        else:
            known = range(min(int(self.indices_[0]), 1), int(self.indices_[-1]) + 1)
            matrix = selected(matrix_within(X, known), self.indices_)
        scaled = np.nan_to_num(matrix.data) / self.scales_[matrix.indices]  # missing counts as 0
        matrix.data = np.clip(scaled, -1e12, 1e12) * (self.scales_ < _LEFT_OUT)[matrix.indices]
        return matrix

    def sparse_names(self) -> list[str]:
        return list(map(str, self.names_ or self.indices_))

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
