"""Setting rows aside without looking at their labels, and fitting on the rest."""

import math
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, assert_all_finite, column_or_1d, indexable

from surefit.data.frames import as_labels, targets_for
from surefit.data.table import Table
from surefit.learners.base import Step, TunesByGroup
from surefit.numerics.arrays import Array, Indices, first_rows
from surefit.numerics.errors import InputError


@dataclass(frozen=True)
class Split:
    """Which rows train and which certify. `kind` names the assumption that this brings."""

    train: Indices
    held: Indices
    kind: str = "random"


def rows_and_labels(X: Any, y: Any) -> tuple[Any, Array]:
    """X in a form whose rows can be taken, and one class for each row."""
    if y is None:
        raise InputError("This model requires y to be passed, but the target y is None.")
    (X,) = [X] if isinstance(X, Table) else indexable(X)
    if isinstance(X, dict) or not (hasattr(X, "shape") or hasattr(X, "__len__")):
        raise InputError("X must be a data frame or an array, with one row for each case.")
    y = np.asarray(targets_for(X, y))
    y = column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y
    y = as_labels(y, "y", X.shape[0] if hasattr(X, "shape") else len(X))
    assert_all_finite(y, input_name="y")
    return X, y


def take_rows(X: Any, rows: Indices) -> Any:
    if isinstance(X, Table) or type(X).__module__.startswith("pyarrow"):
        return X.take(rows)
    return _safe_indexing(X, rows)


def set_aside(units: Indices, share: float, random: Any) -> Split:
    """A random split, with each side's rows in their own order. Units stay whole."""
    n_units = units.max() + 1
    size = min(math.ceil(round(share * n_units, 9)), n_units - 1)
    # Units take their turn as they first occur, whatever they are called.
    aside = np.isin(units, np.argsort(first_rows(units))[random.permutation(n_units)[:size]])
    return Split(np.flatnonzero(~aside), np.flatnonzero(aside))


def last_step(estimator: Any) -> tuple[str, Any]:
    """The learner at the end of any pipelines, and the prefix of its parameters."""
    if not isinstance(estimator, Pipeline):
        return "", estimator
    name, step = estimator.steps[-1]
    prefix, learner = last_step(step)
    return f"{name}__{prefix}", learner


def refuse_frozen(estimator: Any) -> None:
    """A frozen model ignores `fit`, and may have been trained on the rows that get held out."""
    inner = estimator.get_params().values() if isinstance(estimator, BaseEstimator) else ()
    for part in (estimator, *inner):
        if isinstance(part, FrozenEstimator) and hasattr(part, "predict"):
            raise InputError(
                "A FrozenEstimator is already trained, perhaps on these very rows. Give an "
                "unfitted model, or use certify(model, X, y) with rows that it has never seen."
            )


def has_rows(value: Any, n: int) -> bool:
    """Whether a parameter of `fit` has one entry for each row."""
    return (len(value) if isinstance(value, list) else getattr(value, "shape", ())[:1]) in (n, (n,))


def tables_in(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [table for part in value for table in tables_in(part)]
    return [value] * (len(getattr(value, "shape", ())) == 2)


def unfitted(estimator: Any) -> Any:
    try:
        return clone(estimator)
    except RuntimeError:  # CatBoost copies its list parameters, which `clone` takes for a fault
        if isinstance(estimator, Pipeline):
            *before, (name, last) = estimator.steps
            return Pipeline([*clone(before, safe=False), (name, unfitted(last))])
        return type(estimator)(**estimator.get_params(deep=False))


def fit_clone(
    estimator: Any,
    X: Any,
    y: Array,
    weights: Array | None,
    groups: Array | None = None,
    **given: Any,
) -> Any:
    prefix, learner = last_step(estimator)
    given |= {"groups": groups} if groups is not None and isinstance(learner, TunesByGroup) else {}
    given |= {} if weights is None else {"sample_weight": weights}
    extra = {name if "__" in name else prefix + name: value for name, value in given.items()}
    try:
        # These are for the last step, whether or not it has asked for them.
        with config_context(enable_metadata_routing=False) if extra else nullcontext():
            return unfitted(estimator).fit(X, y, **extra)
    except ValueError:
        if len(set(y.tolist())) > 1:
            raise
    # The split left one class to learn from. Splitting again would void the bound.
    constant = DummyClassifier(strategy="most_frequent")
    if not prefix:
        return constant.fit(X, y)
    return Pipeline([*unfitted(estimator).steps[:-1], ("model", constant)]).fit(X, y)


class Blank(Step, TransformerMixin, BaseEstimator):
    """Hides some columns from a model by zeroing them, so that the table keeps its shape."""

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
            zeros = [frame.get_column(frame.columns[index]) * 0 for index in self.columns]
            return frame.with_columns(zeros).to_native()
        if hasattr(X, "tocsr"):
            X = X.tocsr(copy=True)
            X.data[np.isin(X.indices, self.columns)] = 0
            return X
        X = np.array(X)
        X[:, list(self.columns)] = 0
        return X
