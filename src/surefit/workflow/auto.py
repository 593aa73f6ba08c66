"""AutoClassifier: the simplest of a tree, a linear SVM and an RBF SVM that is about as good."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from surefit.certificate.outcomes import as_labels
from surefit.certificate.repeats import chance_explains
from surefit.core.data import Array, CodedTable, Floats, Indices
from surefit.core.rows import row_keys
from surefit.core.weights import sample_weights, weigh
from surefit.svm import SRMSVC
from surefit.tables.encoder import TableEncoder
from surefit.tables.sparse import SparseEncoder
from surefit.tables.table import as_table
from surefit.tree import SRMTreeClassifier
from surefit.workflow.all_rows import FullFit, fit_all_rows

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
        copies = sample_weights(sample_weight, len(y))
        models = self._candidates(y[copies > 0])
        encoder = next(iter(models.values()))[0]
        coded = scaled = encoder.fit_transform(table)
        for name, model in models.items():
            if name != "tree" and isinstance(scaled, CodedTable):  # the table is read only once
                encoder = encoder._with_output("scaled")
                scaled = encoder._encode(coded)
            model.steps[0] = "encoder", encoder
            model[-1].fit(scaled, y, copies)
        self._choose(models, coded, y, copies)
        return self

    def _fit_all_rows(self, X: Any, y: Array, weights: Array | None, design: Indices) -> FullFit:
        table, copies = as_table(X), sample_weights(weights, len(y))
        # The bound follows the number of support vectors, and the hinge loss needs far fewer.
        models = self._candidates(y[copies > 0], "hinge")
        fits = {
            name: fit_all_rows(model, table, y, weights, design) for name, model in models.items()
        }
        fitted = {name: fit.model for name, fit in fits.items()}
        coded = fitted["tree"][0]._read(table) if "tree" in fitted else None
        best = fits[self._choose(fitted, coded, y, copies)]
        return replace(best, model=self, share=best.share / 3)

    def _candidates(self, labels: Array, loss: str = "squared_hinge") -> dict[str, Pipeline]:
        """Unfitted, and the simplest first."""
        encoder = self.encoder or TableEncoder()
        shared: dict[str, Any] = {"class_weight": self.class_weight}
        learners: dict[str, Any] = {"tree": SRMTreeClassifier(**shared)}
        if len(set(labels.tolist())) > 1:
            learners["linear SVM"] = SRMSVC(
                kernel="linear", loss=loss, n_jobs=self.n_jobs, **shared
            )
            learners["RBF SVM"] = SRMSVC(loss=loss, n_jobs=self.n_jobs, **shared)
        if isinstance(encoder, SparseEncoder) and len(learners) > 1:
            del learners["tree"]
        pipelines = {
            n: Pipeline([("encoder", clone(encoder)), ("model", m)]) for n, m in learners.items()
        }
        for name, pipeline in pipelines.items():
            if isinstance(encoder, TableEncoder):
                pipeline[0].set_params(output="coded" if name == "tree" else "scaled")
        return pipelines

    def _choose(self, models: dict[str, Pipeline], coded: Any, y: Array, copies: Floats) -> str:
        _, codes, _, factors = weigh(y, copies, self.class_weight)
        weights = copies * factors[codes]
        errors = {
            name: _error_across_folds(coded, codes, weights)
            if name == "tree"
            else model[-1].diagnostics_["leave_one_out_error"]
            for name, model in models.items()
        }
        least, rows = min(errors.values()), weights.sum() ** 2 / (weights @ weights)
        slack = _CLEARLY * math.sqrt(max(least, 1 / rows) * max(1 - least, 0) / rows)
        chosen = next(name for name, error in errors.items() if error <= least + slack)
        self.comparison_ = [
            {"model": name, "estimated_error": error, "chosen": name == chosen}
            for name, error in errors.items()
        ]
        self.best_estimator_ = models[chosen]
        return chosen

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
