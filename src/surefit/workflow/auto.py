"""AutoClassifier: the simplest of a tree, a linear SVM and an RBF SVM that is about as good."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Self

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from surefit.certificate.views import Anatomy
from surefit.core.data import Array, Floats, Indices
from surefit.core.protocols import Learner, Provable
from surefit.core.targets import targets_for
from surefit.core.weights import sample_weights, weigh
from surefit.svm import SRMSVC
from surefit.tables.encoder import TableEncoder
from surefit.tables.sparse import SparseEncoder
from surefit.tables.table import as_table
from surefit.tree import SRMTreeClassifier
from surefit.workflow.all_rows import Chooser, FullFit, fit_all_rows
from surefit.workflow.splitting import rows_and_labels
from surefit.workflow.wrapping import WrappingClassifier

_CLEARLY = 0.5  # standard errors of the best estimate


class AutoClassifier(Chooser, WrappingClassifier):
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

    def candidates(self, all_rows: bool) -> dict[str, Learner]:
        """Unfitted learners by name, the simplest first. A subclass may add its own.

        With `all_rows`, only those with a theorem are tried, and they share delta equally.
        """
        # That bound follows the number of support vectors, and the hinge loss needs far fewer.
        svm = SRMSVC(loss="hinge" if all_rows else "squared_hinge", n_jobs=self.n_jobs)
        svm.set_params(class_weight=self.class_weight)
        return {
            "tree": SRMTreeClassifier(class_weight=self.class_weight),
            "linear SVM": clone(svm).set_params(kernel="linear"),
            "RBF SVM": svm,
        }

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        table, y = rows_and_labels(as_table(X), targets_for(X, y))
        copies = sample_weights(sample_weight, len(y))
        learners = self._possible(self.candidates(False), y[copies > 0])
        encoder = self._encoder("coded")
        coded, models = encoder.fit_transform(table), {}  # the table is read only once
        inputs = {"coded": coded} | (
            {"scaled": coded} if isinstance(encoder, SparseEncoder) else {}
        )
        for name, learner in learners.items():
            if isinstance(encoder, TableEncoder):
                encoder = encoder.with_output(learner.takes)
            if learner.takes not in inputs:
                inputs[learner.takes] = encoder.encode(coded)
            models[name] = _joined(encoder, learner.fit(inputs[learner.takes], y, copies))
        self._choose(models, lambda model: inputs[model[-1].takes], y, copies)
        return self

    def fit_all_rows(self, X: Any, y: Array, weights: Array | None, design: Indices) -> FullFit:
        table, copies = as_table(X), sample_weights(weights, len(y))
        provable = {k: v for k, v in self.candidates(True).items() if isinstance(v, Provable)}
        fits = {
            name: fit_all_rows(_joined(self._encoder(m.takes), m), table, y, weights, design)
            for name, m in self._possible(provable, y[copies > 0]).items()
        }
        models = {name: fit.model for name, fit in fits.items()}
        best = fits[
            self._choose(models, lambda model: Anatomy.of(model).transform(table), y, copies)
        ]
        return replace(best, model=self, share=best.share / len(provable))

    def _encoder(self, output: str) -> Any:
        encoder = clone(self.encoder or TableEncoder())
        return encoder.with_output(output) if isinstance(encoder, TableEncoder) else encoder

    def _possible(self, learners: Mapping[str, Learner], labels: Array) -> Mapping[str, Learner]:
        if len(set(labels.tolist())) == 1:  # the simplest will do
            return dict([next(iter(learners.items()))])
        sparse = isinstance(self.encoder, SparseEncoder)
        return {k: v for k, v in learners.items() if v.takes == "scaled" or not sparse}

    def _choose(
        self, models: dict[str, Pipeline], rows: Callable[[Pipeline], Any], y: Array, copies: Floats
    ) -> str:
        _, codes, _, factors = weigh(y, copies, self.class_weight)
        weights = copies * factors[codes]
        errors = {k: m[-1].left_out_error(rows(m), codes, weights) for k, m in models.items()}
        least, size = min(errors.values()), weights.sum() ** 2 / (weights @ weights)
        slack = _CLEARLY * math.sqrt(max(least, 1 / size) * max(1 - least, 0) / size)
        chosen = next(name for name, error in errors.items() if error <= least + slack)
        self.comparison_ = [
            {"model": name, "estimated_error": error, "chosen": name == chosen}
            for name, error in errors.items()
        ]
        self.best_estimator_ = models[chosen]
        return chosen

    def inner(self) -> Pipeline:
        return vars(self).get("best_estimator_") or _joined(TableEncoder(), SRMTreeClassifier())

    def anatomy(self) -> Anatomy:
        return replace(Anatomy.of(self.best_estimator_), chosen=True, comparison=self.comparison_)

    @property
    def classes_(self) -> Array:
        return self.best_estimator_.classes_


def _joined(encoder: Any, learner: Learner) -> Pipeline:
    return Pipeline([("encoder", encoder), ("model", learner)])
