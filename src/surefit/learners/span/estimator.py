"""SpanClassifier: the scikit-learn face of the span machine."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from surefit.data.dataset import Dataset
from surefit.data.duplicates import RowHashes, row_keys
from surefit.data.weights import weigh
from surefit.learners.base import Card, Learner
from surefit.learners.out_of_fold import LeftOut, Training
from surefit.learners.span import inputs
from surefit.learners.span.base import SpanEstimator
from surefit.learners.span.link import LogLoss, calibrate
from surefit.learners.span.machine import Chances
from surefit.learners.span.matrix_scaling import mixed
from surefit.learners.span.texts import train
from surefit.learners.span.units import find_units
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.errors import InputError
from surefit.numerics.results import Record, bound_entry
from surefit.numerics.threads import single_threaded_blas

_RARE = 0.05  # tuning sees a class with a smaller share of the rows as if it had this one


class SpanClassifier(ClassifierMixin, SpanEstimator, Learner):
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

    predictor_: Chances
    left_out_error_: float
    _left_out: LeftOut | None = None  # a model file does not hold it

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
        units = find_units(table.values, codes, copies, inputs.group_codes(groups, len(y)))
        loss = LogLoss(totals[present] / totals[present].sum())
        targets = units.means(loss.targets(codes), copies)
        sizes = np.bincount(codes[units.rows]) / len(targets)
        odds = np.maximum(_RARE / sizes[codes[units.rows]], 1)
        known = like.predictor_.machine if like else None
        trained = train(table, units, targets, loss, odds, self.n_jobs, known)

        first = len(targets) - len(trained.left_out)
        last = trained.left_out, targets[first:], units.weights[first:]
        with single_threaded_blas:
            link = mixed(loss.link(calibrate(loss, *last)), *last)
        link = replace(link, offsets=link.offsets + np.log(factors[present]))
        rows = np.flatnonzero(units.of_row >= first)
        self._left_out = LeftOut(rows, link(trained.left_out)[units.of_row[rows] - first])
        wrong = self._left_out.probabilities.argmax(axis=1) != codes[rows]
        costs = copies[rows] * factors[present][codes[rows]]
        self.left_out_error_ = float(np.average(wrong, weights=costs))
        self.classes_, self.predictor_ = classes[present], Chances(trained.machine, link)
        self.selection_ = like.selection_ if like else trained.selection
        self.row_hashes_ = RowHashes(row_keys(table.values))
        return self

    def left_out(self, seen: Training, wanted: Indices | None = None) -> LeftOut:
        return self._left_out or super().left_out(seen, wanted)

    def predict_proba(self, X: Any) -> Floats:
        """Estimates, calibrated on the left-out outputs of the training rows."""
        rows = self._rows(X)
        return self.predictor_.probabilities(rows)

    def predict(self, X: Any) -> Array:
        """The likeliest class."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def class_sizes(self) -> Floats:
        return self.predictor_.link.shares

    def card(self) -> Card:
        facts = {"left_out_error": self.left_out_error_, "selection": self.selection_}
        return self.predictor_.machine.card(facts)

    def training_bounds(self, confidence: float = 0.95) -> list[Record]:
        """What the training rows say of the error, for a certificate. It is no guarantee."""
        check_is_fitted(self)
        return [bound_entry("span_estimate", "heuristic", self.left_out_error_)]
