"""AutoClassifier: a tree, the span machine or an SVM, by their left-out probabilities."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any, Self

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from surefit.certificate.views import Anatomy
from surefit.data.encoder import TableEncoder
from surefit.data.frames import as_labels, targets_for
from surefit.data.sparse import SparseEncoder
from surefit.data.table import as_table
from surefit.data.weights import sample_weights, weigh
from surefit.learners.base import Learner, Provable, TunesByGroup
from surefit.learners.out_of_fold import Training
from surefit.learners.span import SpanClassifier
from surefit.learners.svm import SRMSVC
from surefit.learners.tree import SRMTreeClassifier
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.workflow.all_rows import Chooser, FullFit, fit_all_rows
from surefit.workflow.contest import hold_contest
from surefit.workflow.judging import Losses, compare
from surefit.workflow.splitting import rows_and_labels
from surefit.workflow.wrapping import WrappingClassifier


class AutoClassifier(Chooser, TunesByGroup, WrappingClassifier):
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
            "span machine": SpanClassifier(class_weight=self.class_weight, n_jobs=self.n_jobs),
            "RBF SVM": svm,
        }

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows with the same label in `groups` are left out together in every estimate."""
        table, y = rows_and_labels(as_table(X), targets_for(X, y))
        copies = sample_weights(sample_weight, len(y))
        groups = None if groups is None else as_labels(groups, "groups", len(y))
        learners = self._possible(self.candidates(False), y[copies > 0])
        readers = {name: each for name, each in learners.items() if each.takes == "worded"}
        reader = self._encoder("worded" if readers else "coded")
        seen = Training(reader.fit_transform(table), y, copies, groups)
        if readers and seen.X.texts:
            # Where the texts say something, the learners that cannot read them are not tried.
            best, texts = self._compare(readers, reader, seen), list(seen.X.texts)
            if not isinstance(best, SpanClassifier) or best.column_weights_[texts].any():
                return self
            reader = self._encoder("coded")
            seen = replace(seen, X=reader.fit_transform(table))
        self._compare(learners, reader, seen)
        return self

    def _compare(self, learners: Mapping[str, Learner], reader: Any, seen: Training) -> Learner:
        """Keeps the best. All take their rows from one reading of the table."""

        @cache
        def encoded(output: str) -> tuple[Any, Training]:
            if isinstance(reader, SparseEncoder) or output == "worded":
                return reader, seen
            encoder = reader.with_output(output)
            return encoder, replace(seen, X=encoder.encode(seen.X))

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
            name: Losses.of(
                fit.model[-1], Training(Anatomy.of(fit.model).transform(table), y, copies)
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

    def _possible(self, learners: Mapping[str, Learner], labels: Array) -> Mapping[str, Learner]:
        if len(set(labels.tolist())) == 1:  # the simplest will do
            return dict([next(iter(learners.items()))])
        sparse = isinstance(self.encoder, SparseEncoder)
        return {k: v for k, v in learners.items() if v.takes == "scaled" or not sparse}

    def _costs(self, y: Array, copies: Floats) -> Floats:
        _, codes, _, factors = weigh(y, copies, self.class_weight)
        return copies * factors[codes]

    @property
    def _chosen(self) -> str:
        return next(row["model"] for row in self.comparison_ if row["chosen"])

    def inner(self) -> Pipeline:
        return vars(self).get("best_estimator_") or _joined(TableEncoder(), SRMTreeClassifier())

    def anatomy(self) -> Anatomy:
        return replace(Anatomy.of(self.best_estimator_), chosen=True, comparison=self.comparison_)

    @property
    def classes_(self) -> Array:
        return self.best_estimator_.classes_


def _joined(encoder: Any, learner: Learner) -> Pipeline:
    return Pipeline([("encoder", encoder), ("model", learner)])
