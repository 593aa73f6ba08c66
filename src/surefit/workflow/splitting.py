"""Setting rows aside without looking at their labels, and fitting on the rest."""

import math
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from surefit.core.data import Array, Indices
from surefit.core.errors import InputError
from surefit.tables.table import Table


def n_rows(X: Any) -> int:
    if isinstance(X, dict) or not (hasattr(X, "shape") or hasattr(X, "__len__")):
        raise InputError("X must be a data frame or an array, with one row for each case.")
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: Indices) -> Any:
    if isinstance(X, Table) or type(X).__module__.startswith("pyarrow"):
        return X.take(rows)
    return _safe_indexing(X.tocsr() if hasattr(X, "tocsr") else X, rows)


def set_aside(units: Indices, share: float, random: Any) -> tuple[Indices, Indices]:
    """The rows kept and the rows set aside, each in their own order. Units stay whole."""
    n_units = units.max() + 1
    size = min(math.ceil(round(share * n_units, 9)), n_units - 1)
    aside = np.isin(units, random.permutation(n_units)[:size])
    return np.flatnonzero(~aside), np.flatnonzero(aside)


def last_step(estimator: Any) -> tuple[str, Any]:
    """The learner at the end of any pipelines, and the prefix of its parameters."""
    if not isinstance(estimator, Pipeline):
        return "", estimator
    name, step = estimator.steps[-1]
    prefix, learner = last_step(step)
    return f"{name}__{prefix}", learner


def fit_clone(estimator: Any, X: Any, y: Array, weights: Array | None) -> Any:
    prefix = last_step(estimator)[0]
    extra = {} if weights is None else {f"{prefix}sample_weight": weights}
    try:
        return clone(estimator).fit(X, y, **extra)
    except ValueError:
        if len(set(y.tolist())) > 1:
            raise
    # The split left one class to learn from. Splitting again would void the bound.
    constant = DummyClassifier(strategy="most_frequent")
    if not prefix:
        return constant.fit(X, y)
    return Pipeline([*clone(estimator).steps[:-1], ("model", constant)]).fit(X, y)


class Blank(TransformerMixin, BaseEstimator):
    """Hides some columns from a model by zeroing them, so that the table keeps its shape."""

    _choices_are_counted = True  # a tree behind it is still a tree on the raw columns

    def __init__(self, columns: tuple[int, ...] = ()) -> None:
        self.columns = columns

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def transform(self, X: Any) -> Any:
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            zeros = [frame.get_column(frame.columns[index]) * 0 for index in self.columns]
            return frame.with_columns(zeros).to_native()
        X = np.array(X)
        X[:, list(self.columns)] = 0
        return X
