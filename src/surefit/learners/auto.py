"""AutoClassifier: a tree, the span machine or an SVM, by their left-out probabilities."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NotRequired, Self, TypedDict

from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from surefit.data.dataset import Dataset
from surefit.data.encoder import TableEncoder
from surefit.data.frames import group_codes, rows_and_labels, sample_weights, targets_for, weigh
from surefit.data.sparse import SparseEncoder
from surefit.data.table import as_table
from surefit.learners.all_rows import Chooser, FullFit, fit_all_rows
from surefit.learners.base import Classifier, Learner, Provable, training_set
from surefit.learners.selection import OutOfFoldLosses, compare, hold_contest
from surefit.learners.span.estimators import SpanClassifier
from surefit.learners.svm.estimator import SRMSVC
from surefit.learners.tree.estimator import SRMTreeClassifier
from surefit.learners.wrapping import MetaClassifier
from surefit.model.external import as_model, pipeline_parts
from surefit.model.model import Model
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.errors import quietly
from surefit.numerics.saved import Saved, expect


class Compared(TypedDict):
    model: str
    estimated_error: float
    brier_score: NotRequired[float]
    chosen: bool


class AutoClassifier(Saved, Chooser, MetaClassifier):
    """Compares a tree, a linear SVM, the span machine and an RBF SVM on a raw table, and keeps one.

    It keeps the first, in that order, whose left-out probabilities have a Brier score within half a
    standard error of the best. The tree must rank the rows as well, too. A rival that falls behind
    the span machine in a short trial is never fitted to all the rows. Beyond 600 rows, the SVMs get
    no trial where the classes overlap and a few columns matter most. Where free text bears on the
    labels, the span machine is kept, as the others cannot read it.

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
        Each `model` that was tried, its `estimated_error` and `brier_score`, and whether it was
        `chosen`. These are no guarantees. After a trial alone, they are the span machine's plus
        the trial's gap.
    """

    takes_groups = True
    best_estimator_: Pipeline
    comparison_: list[Compared]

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

    def candidates(self, all_rows: bool) -> dict[str, Classifier]:
        """Unfitted learners by name, the simplest first. A subclass may add its own.

        With `all_rows`, only those with a theorem are tried, and they share delta equally.
        """
        # That bound follows the number of support vectors, and the hinge loss needs far fewer.
        svm = SRMSVC(loss="hinge" if all_rows else "squared_hinge", n_jobs=self.n_jobs)
        svm.set_params(class_weight=self.class_weight)
        return {
            "tree": SRMTreeClassifier(class_weight=self.class_weight),
            "linear SVM": clone(svm).set_params(kernel="linear"),
            "span machine": SpanClassifier(class_weight=self.class_weight, n_jobs=self.n_jobs),
            "RBF SVM": svm,
        }

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows with the same label in `groups` are left out together in every estimate."""
        table, y = rows_and_labels(as_table(X), targets_for(X, y))
        copies = sample_weights(sample_weight, len(y))
        groups = group_codes(groups, len(y))
        learners = self._possible(self.candidates(False), y[copies > 0])
        readers = {name: each for name, each in learners.items() if each.takes == "worded"}
        reader = self._encoder("worded" if readers else "coded")
        seen = training_set(reader.fit_transform(table), y, copies, groups)
        if readers and seen.texts:
            # Where the texts say something, the learners that cannot read them are not tried.
            best, texts = self._compare(readers, reader, seen), list(seen.texts)
            if not isinstance(best, SpanClassifier) or best.column_weights_[texts].any():
                return self
            reader = self._encoder("coded")
            seen = training_set(reader.fit_transform(table), y, copies, groups)
        self._compare(learners, reader, seen)
        return self

    def _compare(
        self, learners: Mapping[str, Classifier], reader: Any, seen: Dataset
    ) -> Classifier:
        """Keeps the best. All take their rows from one reading of the table."""

        @cache
        def encoded(output: str) -> tuple[Any, Dataset]:
            if isinstance(reader, SparseEncoder) or output == "worded":
                return reader, seen
            encoder = reader.with_output(output)
            return encoder, training_set(encoder.encode(seen), seen.y, seen.weights, seen.groups)

        costs = self._costs(seen.y, seen.weights)
        self.comparison_ = hold_contest(learners, lambda m: encoded(m.takes)[1], costs)
        best = learners[self._chosen]
        self.best_estimator_ = _joined(encoded(best.takes)[0], best)
        return best

    def fit_all_rows(self, X: Any, y: Array, weights: Array | None, design: Indices) -> FullFit:
        table, copies = as_table(X), sample_weights(weights, len(y))
        provable = {k: v for k, v in self.candidates(True).items() if isinstance(v, Provable)}
        fits = {
            name: fit_all_rows(_joined(self._encoder(m.takes), m), table, y, weights, design)
            for name, m in self._possible(provable, y[copies > 0]).items()
        }
        losses = {
            name: OutOfFoldLosses.of(
                fit.model[-1], training_set(_encoded(fit.model, table), y, copies)
            )
            for name, fit in fits.items()
        }
        self.comparison_ = compare(losses, self._costs(y, copies), next(iter(provable)))
        best = fits[self._chosen]
        self.best_estimator_ = best.model
        return replace(best, model=self, share=best.share / len(provable))

    def _encoder(self, output: str) -> Any:
        encoder = clone(self.encoder or TableEncoder())
        return encoder.with_output(output) if isinstance(encoder, TableEncoder) else encoder

    def _possible(
        self, learners: Mapping[str, Classifier], labels: Array
    ) -> Mapping[str, Classifier]:
        if len(set(labels.tolist())) == 1:  # the simplest will do
            return dict([next(iter(learners.items()))])
        sparse = isinstance(self.encoder, SparseEncoder)
        return {k: v for k, v in learners.items() if v.takes == "scaled" or not sparse}

    def _costs(self, y: Array, copies: Floats) -> Floats:
        _, codes, _, factors = weigh(y, copies, self.class_weight)
        return copies * factors[codes]

    @property
    def _chosen(self) -> str:
        return next((row["model"] for row in self.comparison_ if row["chosen"]), "")

    def inner(self) -> Pipeline:
        return vars(self).get("best_estimator_") or _joined(TableEncoder(), SRMTreeClassifier())

    @property
    def model_(self) -> Model:
        check_is_fitted(self)
        return replace(as_model(self.best_estimator_), searched=True, comparison=self.comparison_)

    def saved_parameters(self) -> dict[str, Any]:
        return self.get_params(deep=False) | {"encoder": None}

    def check(self) -> None:
        self.encoder = clone(self.best_estimator_[0])
        expect(isinstance(self.best_estimator_, Pipeline) and self._chosen, "comparison")

    @property
    def classes_(self) -> Array:
        return self.best_estimator_.classes_


def _joined(encoder: Any, learner: Classifier) -> Pipeline:
    return Pipeline([("encoder", encoder), ("model", learner)])


@quietly()
def _encoded(pipeline: Any, X: Any) -> Any:
    return pipeline_parts(pipeline)[0].transform(X)


def refitted(estimator: Any, X: Any, y: Array, weights: Array | None) -> Any:
    """It, fitted to more rows. It keeps its encoding and capacity, so that it changes little."""
    if isinstance(estimator, AutoClassifier):
        again = clone(estimator)
        again.best_estimator_ = refitted(estimator.best_estimator_, X, y, weights)
        again.comparison_ = estimator.comparison_
        return again
    if isinstance(estimator, Pipeline):
        *before, (name, last) = estimator.steps
        X = _encoded(Pipeline([*before, (name, None)]), X)
        return Pipeline([*before, (name, refitted(last, X, y, weights))])
    if isinstance(estimator, Learner):
        return estimator.refitted(X, y, weights)
    return clone(estimator).fit(X, y, **({} if weights is None else {"sample_weight": weights}))
