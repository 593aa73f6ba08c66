"""Transformers that can account for what they choose by looking at the rows."""

from abc import ABC, abstractmethod
from typing import Any, Self

import msgspec
import narwhals as nw
import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from surefit.data.table import Table
from surefit.numerics.arrays import Indices
from surefit.numerics.expression import Expression, where
from surefit.numerics.saved import Saved


def require_fitted(estimator: Any, attribute: str) -> None:
    """scikit-learn's own check takes as long as a tenth of one row's prediction."""
    if attribute not in vars(estimator):
        check_is_fitted(estimator)


class Step(Saved, TransformerMixin, BaseEstimator, ABC):
    @abstractmethod
    def choices_are_counted(self) -> bool:
        """Whether a learner that pays for its columns has thereby paid for this step."""

    @abstractmethod
    def fit_on_part(self, X: Any, rows: Indices) -> int:
        """Fit on these rows. Returns how many columns it left out after a look at all rows."""


class HideColumns(Step):
    """Hides some columns from a model by zeroing them, so that the table keeps its shape."""

    hides_columns = True

    def __init__(self, columns: tuple[int, ...] = ()) -> None:
        self.columns = columns

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def fit_on_part(self, X: Any, rows: Indices) -> int:
        return len(self.columns)

    def choices_are_counted(self) -> bool:
        return True  # a tree behind it is still a tree on the raw columns

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def transform(self, X: Any) -> Any:
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            zeros, backend = np.zeros(len(frame), np.int64), frame.implementation
            hidden = (frame.columns[index] for index in self.columns)
            return frame.with_columns(
                nw.new_series(k, zeros, backend=backend) for k in hidden
            ).to_native()
        if isinstance(X, Table):
            hidden = (list(X.columns)[index] for index in self.columns)
            return X.with_columns(dict.fromkeys(hidden, pa.nulls(len(X))))
        if hasattr(X, "tocsr"):
            X = X.tocsr(copy=True)
            X.data[np.isin(X.indices, self.columns)] = 0
            return X
        X = np.array(X)
        X[:, list(self.columns)] = 0
        return X

    def expression(self, x: Expression) -> Expression:
        return where(np.isin(range(x.shape[0]), self.columns), 0, x)

    def check(self) -> None:
        self.columns = msgspec.convert(self.columns, tuple[int, ...])
