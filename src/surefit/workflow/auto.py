"""AutoClassifier: the simplest of a tree, a linear SVM and an RBF SVM that is about as good."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from surefit._arrays import Array, Floats
from surefit._coded import CodedTable
from surefit._rows import row_keys
from surefit._weights import weigh
from surefit.certificate.outcomes import as_labels
from surefit.certificate.repeats import chance_explains
from surefit.svm import SRMSVC
from surefit.tables.encoder import TableEncoder
from surefit.tables.table import as_table
from surefit.tree import SRMTreeClassifier

_FOLDS = 5
_ENOUGH_SCORED_ROWS = 10_000
_CLEARLY = 0.5  # standard errors of the best estimate


class AutoClassifier(ClassifierMixin, BaseEstimator):
    """Fits a tree, a linear SVM and an RBF SVM to a raw table, and keeps one.

    It keeps the first, in that order, whose estimated error is within half a standard error of the
    lowest. The SVMs' estimates are their spans; the tree's comes from five folds of the rows given.

    Parameters
    ----------
    encoder : TableEncoder or None
    class_weight : dict, "balanced" or None
    n_jobs : int or None

    Attributes
    ----------
    best_estimator_ : Pipeline
        The fitted encoder and the chosen model.
    comparison_ : list of dict
        Each `model`, its `estimated_error` and whether it was `chosen`. These are no guarantees.
    """

    best_estimator_: Pipeline
    comparison_: list[dict[str, Any]]

    def __init__(
        self,
        encoder: TableEncoder | None = None,
        *,
        class_weight: Mapping[Any, float] | str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.encoder = encoder
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        table = as_table(X)
        y = as_labels(y, "y", len(table))
        _, codes, copies, factors = weigh(y, sample_weight, self.class_weight)
        weights = copies * factors[codes]
        coder = clone(self.encoder or TableEncoder()).set_params(output="coded")
        coded = coder.fit_transform(table)
        tree = SRMTreeClassifier(class_weight=self.class_weight).fit(coded, y, copies)
        candidates = {"tree": (coder, tree, _error_across_folds(coded, codes, weights))}
        if len(set(codes[weights > 0])) > 1:
            scaler = coder.with_output("scaled")
            scaled = scaler.encode(coded)
            for name, kernel in (("linear SVM", "linear"), ("RBF SVM", "rbf")):
                svm = SRMSVC(kernel=kernel, class_weight=self.class_weight, n_jobs=self.n_jobs)
                svm.fit(scaled, y, copies)
                candidates[name] = scaler, svm, svm.diagnostics_["leave_one_out_error"]

        errors = {name: error for name, (_, _, error) in candidates.items()}
        least, effective_rows = min(errors.values()), weights.sum() ** 2 / (weights @ weights)
        slack = _CLEARLY * math.sqrt(max(least, 1 / effective_rows) * (1 - least) / effective_rows)
        chosen = next(name for name, error in errors.items() if error <= least + slack)
        self.comparison_ = [
            {"model": name, "estimated_error": error, "chosen": name == chosen}
            for name, error in errors.items()
        ]
        encoder, learner, _ = candidates[chosen]
        self.best_estimator_ = Pipeline([("encoder", encoder), ("model", learner)])
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.best_estimator_.predict(X)

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.best_estimator_.predict_proba(X)

    @property
    def classes_(self) -> Array:
        return self.best_estimator_.classes_


def _error_across_folds(table: CodedTable, codes: Array, weights: Floats) -> float:
    keys = row_keys(table.values)
    if chance_explains(table.values, keys):
        folds = np.random.default_rng(0).permutation(len(keys)) % _FOLDS
    else:  # copies stay together, as they do in the SVMs' estimates
        folds = (keys % np.uint64(_FOLDS)).astype(np.int64)
    wrong, scored = np.zeros(len(codes), bool), np.zeros(len(codes), bool)
    for fold in range(_FOLDS):
        held = folds == fold
        if held.any() and weights[~held].any() and scored.sum() < _ENOUGH_SCORED_ROWS:
            rest = replace(table, values=table.values[~held])
            tree = SRMTreeClassifier().fit(rest, codes[~held], weights[~held])
            wrong[held] = tree.predict(replace(table, values=table.values[held])) != codes[held]
            scored |= held
    return float(weights @ wrong / (weights @ scored)) if weights @ scored else 1.0
