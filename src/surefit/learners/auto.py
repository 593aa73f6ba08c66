"""AutoClassifier and AutoRegressor: the default models, which take a raw table."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NotRequired, Self, TypedDict

import numpy as np
from sklearn.base import RegressorMixin, clone
from sklearn.pipeline import Pipeline

from surefit.data.dataset import Dataset
from surefit.data.encoder import TableEncoder
from surefit.data.frames import group_codes, rows_and_labels, sample_weights, targets_for, weigh
from surefit.data.labels import read_amounts
from surefit.data.sparse_encoder import SparseEncoder
from surefit.data.steps import require_fitted
from surefit.data.table import as_table
from surefit.learners.all_rows import Chooser, FullFit, fit_all_rows
from surefit.learners.base import Classifier, Learner, Provable, training_set
from surefit.learners.blend.estimators import BlendClassifier, BlendRegressor
from surefit.learners.blend.options import given_exposures
from surefit.learners.selection import OutOfFoldLosses, compare, hold_contest
from surefit.learners.svm.estimator import SRMSVC
from surefit.learners.tree.estimator import SRMTreeClassifier
from surefit.learners.wrapping import MetaClassifier, MetaEstimator
from surefit.model.external import as_model, pipeline_parts
from surefit.model.model import Model
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.errors import InputError, quietly
from surefit.numerics.formatting import quoted
from surefit.numerics.saved import Saved, expect


class Compared(TypedDict):
    model: str
    estimated_error: float
    brier_score: NotRequired[float]
    chosen: bool


class AutoEstimator(Saved, MetaEstimator):
    takes_groups, _fitted_part = True, "best_estimator_"
    encoder: TableEncoder | None
    monotone: Mapping[str, int] | None
    best_estimator_: Pipeline

    def encoder_for(self, output: str, *named: Any) -> Any:
        """A column that is `named` or monotone is kept, even if it looks like an identifier."""
        encoder = clone(self.encoder or TableEncoder())
        if not isinstance(encoder, TableEncoder):
            return encoder
        names = [*named, *(self.monotone if isinstance(self.monotone, Mapping) else ())]
        if names := [name for name in names if isinstance(name, str)]:
            encoder.set_params(include=list(dict.fromkeys([*encoder.include, *names])))
        return encoder.with_output(output)

    def inner(self) -> Pipeline:
        return vars(self).get("best_estimator_") or _joined(TableEncoder(), SRMTreeClassifier())

    @property
    def feature_importances_(self) -> Floats:
        require_fitted(self, self._fitted_part)
        encoder, learner = self.best_estimator_[0], self.best_estimator_[-1]
        if isinstance(encoder, SparseEncoder):
            raise AttributeError("A wide sparse table has none. See the linear SVM's coef_.")
        if isinstance(learner, SRMSVC):
            shares = np.bincount(encoder.sources(), np.square(learner.coef_).sum(axis=0)) ** 0.5
        else:
            shares = learner.feature_importances_
        whole = copy.copy(learner)  # as if it had read the table itself
        whole.encoder_, whole.n_features_in_ = encoder, self.n_features_in_
        return whole.by_given_column(shares / (shares.sum() or 1.0))

    def saved_parameters(self) -> dict[str, Any]:
        return self.get_params(deep=False) | {"encoder": None}

    def check(self) -> None:
        expect(isinstance(self.best_estimator_, Pipeline), "pipeline")
        self.encoder = clone(self.best_estimator_[0])


class AutoClassifier(Chooser, MetaClassifier, AutoEstimator):
    """The default model for classes: the blend, unless a tree or a linear SVM is as good.

    The blend mixes a tuned kernel on made-up centres, boosted trees and a linear term, by their
    left-out loss. It takes a raw table of any size, with free text, and holds none of its rows.

    Of the tree, the linear SVM and the blend, it keeps the first whose left-out probabilities have
    a Brier score within half a standard error of the best. The tree must rank the rows as well,
    too. With monotone columns, or text that bears on the labels, it keeps the blend.

    Parameters
    ----------
    encoder : TableEncoder or None
    monotone : dict or None
        Column names, each with 1 or -1: as that column rises, the positive class's probability
        never falls, or never rises. It needs two classes. An array's columns are x0, x1 and so on.
    positive : a label or None
        The class that `monotone` is about; by default the rarer.
    class_weight : dict, "balanced" or None
    n_jobs : int or None
        Threads; -1 uses every core. Inside `joblib.parallel_config(backend="dask")` the cluster
        takes the work. The model is the same.

    Attributes
    ----------
    best_estimator_ : Pipeline
        The fitted encoder and the chosen model.
    comparison_ : list of dict
        Each `model` that was tried, its `estimated_error` and `brier_score`, and whether it was
        `chosen`. These are no guarantees. After a trial alone, they are the blend's plus the
        trial's gap.
    feature_importances_ : array
        Each column's share of what the model has learnt, in the order of the columns given.
    """

    comparison_: list[Compared]

    def __init__(
        self,
        encoder: TableEncoder | None = None,
        *,
        monotone: Mapping[str, int] | None = None,
        positive: Any = None,
        class_weight: Mapping[Any, float] | str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.encoder = encoder
        self.monotone = monotone
        self.positive = positive
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def candidates(self, all_rows: bool) -> dict[str, Classifier]:
        """Unfitted learners by name, the simplest first. A subclass may add its own.

        With `all_rows`, only those with a theorem are tried, and they share delta equally.
        """
        shared: dict[str, Any] = {"class_weight": self.class_weight, "n_jobs": self.n_jobs}
        blend = BlendClassifier(monotone=self.monotone, positive=self.positive, **shared)
        if self.monotone:
            return {"blend": blend}
        # That bound follows the number of support vectors, and the hinge loss needs far fewer.
        loss = "hinge" if all_rows else "squared_hinge"
        return {
            "tree": SRMTreeClassifier(class_weight=self.class_weight),
            "linear SVM": SRMSVC(kernel="linear", loss=loss, **shared),
            "blend": blend,
        }

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows with the same label in `groups` are left out together in every estimate."""
        table, y = rows_and_labels(as_table(X), targets_for(X, y))
        copies = sample_weights(sample_weight, len(y))
        groups = group_codes(groups, len(y))
        learners = self._possible(self.candidates(False), y[self._costs(y, copies) > 0])
        readers = {name: each for name, each in learners.items() if each.takes == "worded"}
        reader = self.encoder_for("worded" if readers else "coded")
        seen = training_set(reader.fit_transform(table), y, copies, groups)
        if readers and seen.texts:
            # Where the texts say something, the learners that cannot read them are not tried.
            best = self._compare(readers, reader, seen)
            if not isinstance(best, BlendClassifier) or best.reads_words:
                return self
            reader = self.encoder_for("coded")
            seen = training_set(reader.fit_transform(table), y, copies, groups)
        self._compare(learners, reader, seen)
        return self

    def _compare(
        self, learners: Mapping[str, Classifier], reader: Any, seen: Dataset
    ) -> Classifier:
        """Keeps the best. All take their rows from one reading of the table."""

        def encoder_of(learner: Classifier) -> Any:
            is_ready = isinstance(reader, SparseEncoder) or learner.takes == "worded"
            return reader if is_ready else reader.with_output(learner.takes)

        def encoded(learner: Classifier, rows: Dataset) -> Dataset:
            if (encoder := encoder_of(learner)) is reader:
                return rows
            return training_set(encoder.encode(rows), rows.y, rows.weights, rows.groups)

        self.comparison_ = hold_contest(learners, seen, encoded, self._costs(seen.y, seen.weights))
        best = learners[self._chosen]
        self.best_estimator_ = _joined(encoder_of(best), best)
        return best

    def fit_all_rows(self, X: Any, y: Array, weights: Array | None, design: Indices) -> FullFit:
        table, copies = as_table(X), sample_weights(weights, len(y))
        provable = {k: v for k, v in self.candidates(True).items() if isinstance(v, Provable)}
        if not provable:
            raise InputError(
                f"Monotone columns need the blend, and no theorem covers that with "
                f"{argument('holdout', 0)}. Keep a hold-out."
            )
        fits = {
            name: fit_all_rows(_joined(self.encoder_for(m.takes), m), table, y, weights, design)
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

    def _possible(
        self, learners: Mapping[str, Classifier], labels: Array
    ) -> Mapping[str, Classifier]:
        if len(set(labels.tolist())) < 2:  # the simplest will do
            return dict([next(iter(learners.items()))])
        if not isinstance(self.encoder, SparseEncoder):
            return learners
        if self.monotone:
            raise InputError("Monotone columns need the blend, which takes no wide sparse file.")
        return {name: each for name, each in learners.items() if each.takes == "scaled"}

    def _costs(self, y: Array, copies: Floats) -> Floats:
        _, codes, _, factors = weigh(y, copies, self.class_weight)
        return copies * factors[codes]

    def predict_proba(self, X: Any) -> Floats:
        """Each class's estimated probability."""
        require_fitted(self, self._fitted_part)
        (_, encoder), (_, learner) = self.best_estimator_.steps  # a Pipeline's checks are slow
        return learner.predict_proba(encoder.transform(X))

    @property
    def _chosen(self) -> str:
        return next((row["model"] for row in self.comparison_ if row["chosen"]), "")

    @property
    def model_(self) -> Model:
        require_fitted(self, self._fitted_part)
        return replace(as_model(self.best_estimator_), searched=True, comparison=self.comparison_)

    def check(self) -> None:
        super().check()
        expect(self._chosen, "comparison")

    @property
    def classes_(self) -> Array:
        return self.best_estimator_.classes_


class AutoRegressor(RegressorMixin, AutoEstimator):
    """The default model for a number: the blend, or its linear term alone if that is as good.

    It predicts the mean. It takes a raw table of any size, with free text, and holds none of its
    rows. A target that is never negative gets no negative prediction.

    Parameters
    ----------
    encoder : TableEncoder or None
    loss : {"auto", "squared", "poisson", "gamma", "tweedie"}
        The last three have a log link, and so positive predictions. "auto" takes one of them where
        there is an exposure, or where no target is negative and a fifth or more are 0: "poisson"
        for counts, "tweedie" for amounts with zeros, and else "gamma". It also takes "poisson"
        for a skewed target on which the columns act as factors.
    monotone : dict or None
        Column names, each with 1 or -1: as that column rises, the prediction never falls, or never
        rises. An array's columns are x0, x1 and so on.
    exposure : str or None
        A column of X, such as the years insured, that predictions are proportional to.
        Certificates, reasons and exports then follow it.
    n_jobs : int or None
        As for `AutoClassifier`.

    Attributes
    ----------
    best_estimator_ : Pipeline
        The fitted encoder and the blend.
    loss_ : str
    feature_importances_ : array
        Each column's share of what the model has learnt, in the order of the columns given.
    """

    def __init__(
        self,
        encoder: TableEncoder | None = None,
        *,
        loss: str = "auto",
        monotone: Mapping[str, int] | None = None,
        exposure: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.encoder = encoder
        self.loss = loss
        self.monotone = monotone
        self.exposure = exposure
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None, groups: Any = None
    ) -> Self:
        """`exposure` is one number for each row, or a column's name.

        Rows with the same label in `groups` are left out together in every estimate.
        """
        if exposure is not None and self.exposure is not None:
            raise InputError("The exposure is given twice. Give it to the estimator, or to fit.")
        exposure = self.exposure if exposure is None else exposure
        table, y = rows_and_labels(as_table(X), targets_for(X, y))
        encoder = self.encoder_for("worded", exposure)
        blend = BlendRegressor(loss=self.loss, monotone=self.monotone, n_jobs=self.n_jobs)
        blend.fit(encoder.fit_transform(table), read_amounts(y), sample_weight, groups, exposure)
        self.best_estimator_ = _joined(encoder, blend)
        return self

    def predict(self, X: Any, exposure: Any = None) -> Floats:
        """Each row's mean, for its `exposure`: by default 1, or that in the model's own column."""
        means, blend = self.model_.predict(X), self.best_estimator_[-1]
        if exposure is None:
            return means
        if blend.exposure_:
            raise InputError(
                f"This model reads its exposure from column {quoted(blend.exposure_)}."
            )
        return means * given_exposures(exposure, len(means))

    @property
    def loss_(self) -> str:
        return self.best_estimator_[-1].loss_

    @property
    def model_(self) -> Model:
        require_fitted(self, self._fitted_part)
        return as_model(self.best_estimator_)


def _joined(encoder: Any, learner: Learner) -> Pipeline:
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
