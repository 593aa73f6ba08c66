"""SpanRegressor: the span machine for a number, with a scale for each row's error."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_consistent_length

from surefit.data.dataset import Dataset
from surefit.data.duplicates import RowHashes, row_keys
from surefit.data.weights import sample_weights
from surefit.learners.base import Card, Scaled
from surefit.learners.span import inputs, texts
from surefit.learners.span.base import SpanEstimator
from surefit.learners.span.link import PowerLoss
from surefit.learners.span.machine import Amounts
from surefit.learners.span.residual_scale import learn_doubt
from surefit.learners.span.units import find_units
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import InputError

_TAIL, _WILD = 0.01, 3.0
_LARGEST = 1e150


class SpanRegressor(RegressorMixin, Scaled, SpanEstimator):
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

    predictor_: Amounts
    left_out_rmse_: float
    left_out_mae_: float

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def _fit(
        self, table: Dataset, y: Array, weights: Any, groups: Any, like: Self | None = None
    ) -> Self:
        check_consistent_length(table.values, y)
        y, copies = _as_amounts(y), sample_weights(weights, len(y))
        units = find_units(table.values, y, copies, inputs.group_codes(groups, len(y)))
        tamed = _winsorised(y, y[units.rows])
        centre = float(np.average(tamed, weights=copies))
        unit = float(np.sqrt(np.average((tamed - centre) ** 2, weights=copies)))
        targets = units.means((tamed - centre)[:, None] / (unit or 1.0), copies)
        known = like.predictor_.machine if like else None
        trained = texts.train(
            table, units, targets, PowerLoss(), np.ones(len(targets)), self.n_jobs, known
        )

        first = len(targets) - len(trained.left_out)
        errors = (tamed[units.rows] - centre)[first:] / (unit or 1.0) - trained.left_out[:, 0]
        doubt, typical = learn_doubt(table, units, trained.left_out, errors, self.n_jobs)
        lowest = 0.0 if y[copies > 0].min() >= 0 else -_LARGEST
        typical *= unit or max(abs(centre), 1.0)
        self.predictor_ = Amounts(trained.machine, centre, unit, lowest, doubt, typical)

        rows = np.flatnonzero(units.of_row >= first)
        misses = self.predictor_.amounts(trained.left_out)[units.of_row[rows] - first] - y[rows]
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
        rows = self._rows(X)
        return (self.predictor_.with_scales if return_scale else self.predictor_.predictions)(rows)

    def floor(self) -> float:
        return 0.0 if self.predictor_.lowest == 0 else -np.inf

    def card(self) -> Card:
        facts = {"left_out_rmse": self.left_out_rmse_, "left_out_mae": self.left_out_mae_}
        return self.predictor_.machine.card(facts | {"selection": self.selection_})


def _as_amounts(y: Array) -> Floats:
    try:
        amounts = y.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"y must hold numbers: {error}. For classes, use SpanClassifier."
        ) from None
    if not np.all(np.abs(amounts) < _LARGEST):
        raise InputError(f"y must hold finite numbers below {_LARGEST:g}. Drop or mend the others.")
    return amounts


def _winsorised(y: Floats, among: Floats) -> Floats:
    """Pulls in the values that lie several times the range of all the rest beyond it."""
    ordered, tail = np.sort(among), int(np.ceil(_TAIL * len(among)))
    if len(ordered) < 10:
        return np.clip(y, ordered[0], ordered[-1])
    low, high = ordered[tail], ordered[-1 - tail]
    if low == high:  # nearly all are equal, so the others are all that there is to learn
        low, high = ordered[0], ordered[-1]
    return np.clip(y, low - _WILD * (high - low), high + _WILD * (high - low))
