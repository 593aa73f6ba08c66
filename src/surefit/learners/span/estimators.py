"""SpanClassifier and SpanRegressor: the span machine as scikit-learn estimators."""

import copy
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self, TypedDict

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from surefit.data.dataset import Dataset
from surefit.data.duplicates import RowHashes, row_keys
from surefit.data.encoder import TableEncoder
from surefit.data.frames import (
    group_codes,
    has_names,
    holds_plain_numbers,
    sample_weights,
    targets_for,
    weigh,
)
from surefit.learners.base import Card, Classifier, Learner, OutOfFold
from surefit.learners.span.link import LogLoss, PowerLoss, SoftplusLink, fitted_link
from surefit.learners.span.machine import SpanTerm
from surefit.learners.span.scale_training import learn_scale
from surefit.learners.span.texts import train
from surefit.learners.span.units import merge_duplicates
from surefit.model.links import Affine
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import printable
from surefit.numerics.results import Bound
from surefit.numerics.threads import single_threaded_blas


class TuningStep(TypedDict):
    step: int
    score: float
    ridge: float


class SpanEstimator(Learner):
    takes, takes_groups = "worded", True
    selection_: list[TuningStep]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Tune and fit. A weight of k equals k copies of the row.

        Rows with the same label in `groups` are left out together, so that they cannot flatter
        the tuning.
        """
        y = validate_data(self, y=targets_for(X, y))
        is_raw = has_names(X) or not holds_plain_numbers(X)
        table = self.learn_columns(X, TableEncoder(output="worded") if is_raw else None)
        return self._fit(table, y, sample_weight, groups)

    @abstractmethod
    def _fit(
        self, table: Dataset, y: Array, weights: Any, groups: Any, like: Self | None = None
    ) -> Self:
        """Given a model to be `like`, it keeps that one's kernel."""

    def refitted(self, X: Any, y: Any, sample_weight: Any) -> Self:
        rows = self.read(X), np.asarray(y), sample_weight
        return copy.copy(self)._fit(*rows, None, like=self)  # noqa: SLF001

    @property
    def term(self) -> SpanTerm:
        check_is_fitted(self)
        (term,) = self.terms_
        assert isinstance(term, SpanTerm)
        return term

    @property
    def column_weights_(self) -> Floats:
        return self.by_given_column(self.term.column_weights())

    @property
    def method_(self) -> str:
        return self.term.method

    def _card(self, **facts: Any) -> Card:
        names = (feature.name for feature in self.features_)
        weights = dict(zip(names, self.term.column_weights(), strict=True))
        ranked = ", ".join(map(printable, sorted(weights, key=lambda name: -weights[name])[:3]))
        where = " on cells" if self.method_ == "cells" else ""
        facts = {"method": self.method_, "column_weights": weights, **facts}
        sentence = f"span machine{where} that weighs {ranked} most, tuned by its spans"
        return Card("span", sentence, facts | {"selection": self.selection_})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


_RARE = 0.05  # tuning sees a class with a smaller share of the rows as if it had this one


class SpanClassifier(Classifier, SpanEstimator):
    """A least-squares SVM that learns a weight and a shape for each column, with no search.

    It takes raw tables: numbers, dates, gaps, and categories with any number of levels. It tunes
    itself by gradient descent on its own left-out loss, which the span gives without folds. It is
    exact up to 6,000 rows, and beyond that its time grows in step with the rows.

    Parameters
    ----------
    class_weight : dict, "balanced" or None
        Multiplies each class's odds.
    n_jobs : int or None
        Threads; -1 uses every core. Inside `joblib.parallel_config(backend="dask")` the cluster
        takes the work. The model is the same.

    Attributes
    ----------
    classes_
    column_weights_ : array
        Each column's share of the distance between rows, in the order of the columns given.
    left_out_error_ : float
        An estimate of the error on new rows. Tuning makes it a little hopeful on small tables.
    selection_ : list of dict
        Each `step` of the tuning, with its `ridge` and the left-out log loss of its rows, `score`.
    method_ : str
        "exact" or "cells".
    encoder_ : TableEncoder or None
        What reads a data frame's columns. An array of numbers needs none.
    """

    link_: SoftplusLink
    left_out_error_: float
    _out_of_fold: OutOfFold | None = None  # a model file does not hold it

    def __init__(
        self, *, class_weight: Mapping[Any, float] | str | None = None, n_jobs: int | None = None
    ) -> None:
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def _fit(
        self, table: Dataset, y: Array, weights: Any, groups: Any, like: Self | None = None
    ) -> Self:
        check_consistent_length(table.values, y)
        check_classification_targets(y)
        classes, codes, copies, factors = weigh(y, weights, self.class_weight)
        totals = np.bincount(codes, copies)
        present = totals * factors > 0
        if not present.any():
            raise InputError("Every class has a weight of zero. Give some a positive weight.")
        copies, codes = copies * present[codes], np.maximum(present.cumsum() - 1, 0)[codes]
        units = merge_duplicates(table.values, codes, copies, group_codes(groups, len(y)))
        loss = LogLoss(totals[present] / totals[present].sum())
        targets = units.means(loss.targets(codes), copies)
        sizes = np.bincount(codes[units.rows]) / len(targets)
        odds = np.maximum(_RARE / sizes[codes[units.rows]], 1)
        known = like.term if like else None
        trained = train(table, units, targets, loss, odds, self.n_jobs, known)

        first = len(targets) - len(trained.left_out)
        last = trained.left_out, targets[first:], units.weights[first:]
        with single_threaded_blas:
            link = fitted_link(loss, *last)
        link = replace(link, offsets=link.offsets + np.log(factors[present]))
        rows = np.flatnonzero(units.of_row >= first)
        self._out_of_fold = OutOfFold(rows, link(trained.left_out)[units.of_row[rows] - first])
        wrong = self._out_of_fold.probabilities.argmax(axis=1) != codes[rows]
        costs = copies[rows] * factors[present][codes[rows]]
        self.left_out_error_ = float(np.average(wrong, weights=costs))
        self.classes_, self.terms_, self.link_ = classes[present], (trained.machine,), link
        self.selection_ = like.selection_ if like else trained.selection
        self.row_hashes_ = RowHashes(row_keys(table.values))
        return self

    def out_of_fold(self, seen: Dataset, wanted: Indices | None = None) -> OutOfFold:
        return self._out_of_fold or super().out_of_fold(seen, wanted)

    def class_sizes(self) -> Floats:
        return self.link_.shares

    def card(self) -> Card:
        return self._card(left_out_error=self.left_out_error_)

    def training_bounds(self, confidence: float = 0.95) -> list[Bound]:
        """What the training rows say of the error, for a certificate. It is no guarantee."""
        check_is_fitted(self)
        return [Bound("span_estimate", "heuristic", self.left_out_error_)]


_TAIL, _WILD = 0.01, 3.0
_LARGEST = 1e150


class SpanRegressor(RegressorMixin, SpanEstimator):
    """A least-squares SVM for a number, which learns a weight and a shape for each column.

    Like `SpanClassifier`, it takes raw tables of any size and needs no search. It predicts the
    mean. Wild target values are pulled in first, and a target that is never negative gets no
    negative prediction.

    Parameters
    ----------
    n_jobs : int or None
        Threads; -1 uses every core. Inside `joblib.parallel_config(backend="dask")` the cluster
        takes the work. The model is the same.

    Attributes
    ----------
    column_weights_ : array
        Each column's share of the distance between rows, in the order of the columns given.
    left_out_rmse_, left_out_mae_ : float
        Estimates of the root mean squared error and the mean absolute error on new rows.
    selection_ : list of dict
        Each `step` of the tuning, with its `ridge` and `score`, the logarithm of its rows' typical
        left-out error in standard deviations of the target.
    method_ : str
        "exact" or "cells".
    encoder_ : TableEncoder or None
        What reads a data frame's columns. An array of numbers needs none.
    """

    left_out_rmse_: float
    left_out_mae_: float

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def _fit(
        self, table: Dataset, y: Array, weights: Any, groups: Any, like: Self | None = None
    ) -> Self:
        check_consistent_length(table.values, y)
        y, copies = as_amounts(y), sample_weights(weights, len(y))
        units = merge_duplicates(table.values, y, copies, group_codes(groups, len(y)))
        pulled_in = winsorised(y, y[units.rows])
        centre = float(np.average(pulled_in, weights=copies))
        unit = float(np.sqrt(np.average((pulled_in - centre) ** 2, weights=copies)))
        targets = units.means((pulled_in - centre)[:, None] / (unit or 1.0), copies)
        known = like.term if like else None
        trained = train(
            table, units, targets, PowerLoss(), np.ones(len(targets)), self.n_jobs, known
        )

        first = len(targets) - len(trained.left_out)
        errors = (pulled_in[units.rows] - centre)[first:] / (unit or 1.0) - trained.left_out[:, 0]
        scale = learn_scale(table, units, trained.left_out, errors, self.n_jobs)
        lowest = 0.0 if y[copies > 0].min() >= 0 else -_LARGEST
        self.terms_, self.link_ = (trained.machine,), Affine(centre, unit, lowest)
        self.scale_ = replace(scale, typical=scale.typical * (unit or max(abs(centre), 1.0)))

        rows = np.flatnonzero(units.of_row >= first)
        misses = self.link_(trained.left_out)[units.of_row[rows] - first, 0] - y[rows]
        self.left_out_rmse_ = float(np.sqrt(np.average(misses**2, weights=copies[rows])))
        self.left_out_mae_ = float(np.average(np.abs(misses), weights=copies[rows]))
        self.selection_ = like.selection_ if like else trained.selection
        self.row_hashes_ = RowHashes(row_keys(table.values))
        return self

    def predict(self, X: Any, return_scale: bool = False) -> Any:
        """Estimates of the mean. With `return_scale`, also the likely size of each row's error.

        A scale is positive and in the target's unit. It is no bound: `CertifiedRegressor` finds
        the multiple of it that makes one.
        """
        said = self.model_.predictions(X, scores=return_scale)
        return (said.answers, said.scales) if return_scale else said.answers

    def card(self) -> Card:
        return self._card(left_out_rmse=self.left_out_rmse_, left_out_mae=self.left_out_mae_)


def as_amounts(y: Array, other: str = "SpanClassifier") -> Floats:
    if y.dtype.kind == "M":
        raise InputError("y holds dates. Give numbers, such as days since a start.")
    try:
        amounts = y.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"y must hold numbers: {error}. For classes, use {other}.") from None
    if not np.all(np.abs(amounts) < _LARGEST):
        raise InputError(f"y must hold finite numbers below {_LARGEST:g}. Drop or mend the others.")
    return amounts


def winsorised(y: Floats, among: Floats) -> Floats:
    """Pulls in the values that lie several times the range of all the rest beyond it."""
    ordered, tail = np.sort(among), int(np.ceil(_TAIL * len(among)))
    if len(ordered) < 10:
        return np.clip(y, ordered[0], ordered[-1])
    low, high = ordered[tail], ordered[-1 - tail]
    if low == high:  # nearly all are equal, so the others are all that there is to learn
        low, high = ordered[0], ordered[-1]
    return np.clip(y, low - _WILD * (high - low), high + _WILD * (high - low))
