"""BlendClassifier and BlendRegressor: the learners behind the Auto estimators."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from surefit.data.dataset import Dataset
from surefit.data.duplicates import RowHashes, row_keys
from surefit.data.frames import group_codes, sample_weights, weigh
from surefit.learners.base import Card, Classifier, Learner, OutOfFold
from surefit.learners.blend.amounts import multiplies, standardised
from surefit.learners.blend.options import (
    directions_of,
    exposures_of,
    loss_for,
)
from surefit.learners.blend.problem import Problem
from surefit.learners.blend.residual_scale import learn_scale
from surefit.learners.blend.terms import LogExposure
from surefit.learners.blend.training import Blend, Ingredient, train
from surefit.learners.boosting.objectives import CrossEntropy, Objective
from surefit.learners.span.estimators import as_amounts, winsorised
from surefit.learners.span.units import MergedRows, Points, merge_duplicates
from surefit.model.links import Softmax
from surefit.model.monotone import column_named
from surefit.model.terms import Constant
from surefit.numerics.arrays import Array, Floats, Indices, rarest
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import counted, listed, printable, quoted
from surefit.numerics.results import Bound
from surefit.numerics.saved import expect_array
from surefit.numerics.threads import workers

_PARTS = {
    "words": lambda _: "a linear SVM on words",
    "kernel": lambda size: f"a kernel on {counted(size, 'made-up centre')}",
    "smooth": lambda size: f"a Gaussian kernel on {counted(size, 'made-up centre')}",
    "trees": lambda size: counted(size, "boosted tree"),
    "linear": lambda _: "a linear term",
}
_LOSS_NAMES = {"poisson": "Poisson", "gamma": "gamma", "tweedie": "Tweedie"}


class BlendEstimator(Learner):
    takes, takes_groups = "worded", True
    monotone: Mapping[str, int] | None
    n_jobs: int | None

    parts_: list[Ingredient]
    shares_: Floats  # of the columns in use

    def _problem(
        self,
        table: Dataset,
        labels: Array,
        weights: Floats,
        groups: Any,
        targets: Array,
        objective: Objective,
    ) -> tuple[Problem, MergedRows]:
        # A weight is no number of rows: it must not let one row pass for five.
        counted_once, codes = (weights > 0).astype(float), group_codes(groups, len(labels))
        units = merge_duplicates(table.values, labels, counted_once, codes)
        totals = np.bincount(units.of_row + 1, weights)[1:]
        means, blank = units.means(targets, weights, np.float64), np.empty((len(totals), 0))
        sample = Points(blank, means, means, np.maximum(totals / totals.mean(), 1e-6), units.groups)
        directions = directions_of(self.monotone, table.features)
        return Problem(table, units.rows, sample, objective, directions), units

    def _keep(self, blend: Blend, table: Dataset) -> None:
        self.terms_, self.parts_, self.shares_ = blend.terms, blend.ingredients, blend.shares
        self.row_hashes_ = RowHashes(row_keys(table.values))

    @property
    def feature_importances_(self) -> Floats:
        check_is_fitted(self)
        return self.by_given_column(self.shares_)

    @property
    def reads_words(self) -> bool:
        return any(part["part"] == "words" for part in self.parts_)

    def _card(self, about: str, ending: str = "", **facts: Any) -> Card:
        weights = dict(zip((f.name for f in self.features_), self.shares_, strict=True))
        ranked = [k for k in sorted(weights, key=lambda name: -weights[name])[:3] if weights[k]]
        *others, last = [_PARTS[p["part"]](p["size"]) for p in self.parts_ if p["weight"]] or [""]
        sentence = f"blend of {', '.join(others)} and {last}" if others else last or "a constant"
        if ranked:
            sentence += f", which weighs {', '.join(map(printable, ranked))} most"
        for sign, verb in ((1, "falls"), (-1, "rises")):
            if names := [name for name, own in (self.monotone or {}).items() if own == sign]:
                ending += f"; {about} never {verb} with {listed(names)}"
        facts |= {"column_weights": weights, "parts": self.parts_, "monotone": self.monotone or {}}
        return Card("blend", sentence + ending, facts)

    def check(self) -> None:
        super().check()
        expect_array(self.shares_, "f", (len(self.features_),), "columns")


class BlendClassifier(Classifier, BlendEstimator):
    """The blend alone. Its parameters are those of `AutoClassifier`."""

    class_shares_: Floats
    left_out_error_: float
    _out_of_fold: OutOfFold | None = None  # a model file does not hold it

    def __init__(
        self,
        *,
        monotone: Mapping[str, int] | None = None,
        positive: Any = None,
        class_weight: Mapping[Any, float] | str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.monotone = monotone
        self.positive = positive
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        table, y = self.learn_columns(X), np.asarray(y)
        check_consistent_length(table.values, y)
        check_classification_targets(y)
        classes, codes, copies, factors = weigh(y, sample_weight, self.class_weight)
        present = np.bincount(codes, copies) * factors > 0
        if present.sum() < 2:
            raise InputError("Only one class has any weight. A classifier needs two or more.")
        copies, codes = copies * present[codes], np.maximum(present.cumsum() - 1, 0)[codes]
        self.classes_, factors = classes[present], factors[present]
        self.class_shares_ = np.bincount(codes, copies > 0) / np.count_nonzero(copies)
        targets = codes[:, None] == np.arange(len(factors) == 2, len(factors))
        problem, units = self._problem(table, codes, copies, groups, targets, CrossEntropy())
        if self.monotone and self._positive_place() == 0:
            problem = replace(problem, directions={k: -d for k, d in problem.directions.items()})
        with workers(self.n_jobs) as run:
            blend = train(problem, run)
        self._keep(blend, table)
        leaning = np.log(factors) if len(factors) > 2 else np.diff(np.log(factors))
        self.terms_ += (Constant(leaning),) if leaning.any() else ()
        self.link_ = Softmax()

        rows = np.flatnonzero(units.of_row >= problem.first)
        chances = self.link_(blend.left_out + leaning)[units.of_row[rows] - problem.first]
        self._out_of_fold, wrong = OutOfFold(rows, chances), chances.argmax(axis=1) != codes[rows]
        self.left_out_error_ = float(np.average(wrong, weights=(copies * factors[codes])[rows]))
        return self

    def _positive_place(self) -> int:
        if len(labels := self.classes_.tolist()) > 2:
            raise InputError(
                f"A monotone column needs two classes, and there are {len(labels)}. Leave it "
                "out, or predict one class against the rest."
            )
        if self.positive is not None and self.positive not in labels:
            raise InputError(
                f"The positive class {self.positive!r} is none of the labels, {listed(labels)}."
            )
        return rarest(self.class_shares_) if self.positive is None else labels.index(self.positive)

    def out_of_fold(self, seen: Dataset, wanted: Indices | None = None) -> OutOfFold:
        return self._out_of_fold or super().out_of_fold(seen, wanted)

    def class_sizes(self) -> Floats:
        return self.class_shares_

    def card(self) -> Card:
        label = self.classes_.tolist()[self._positive_place()] if self.monotone else ""
        return self._card(f"the chance of {quoted(label)}", left_out_error=self.left_out_error_)

    def training_bounds(self, confidence: float = 0.95) -> list[Bound]:
        """What the training rows say of the error, for a certificate. It is no guarantee."""
        check_is_fitted(self)
        return [Bound("left_out_estimate", "heuristic", self.left_out_error_)]


class BlendRegressor(RegressorMixin, BlendEstimator):
    """The blend alone. Its parameters are those of `AutoRegressor`."""

    loss_: str
    exposure_: str | None  # the column, if it was given one
    left_out_rmse_: float
    left_out_mae_: float

    def __init__(
        self,
        *,
        loss: str = "auto",
        monotone: Mapping[str, int] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.loss = loss
        self.monotone = monotone
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, exposure: Any = None
    ) -> Self:
        table, y = self.learn_columns(X), as_amounts(np.asarray(y), "AutoClassifier")
        check_consistent_length(table.values, y)
        copies, exposures = sample_weights(sample_weight, len(y)), exposures_of(exposure, table, y)
        # An offset of log(exposure) is the same as the rate for a target, weighed by exposure.
        rates, weights = y / np.where(exposures > 0, exposures, 1), copies * exposures
        self.loss_ = loss_for(self.loss, y[weights > 0], exposure is not None)
        if self.loss_ == "squared":
            rates = winsorised(rates, rates[weights > 0])
        problem, units = self._problem(table, rates, weights, groups, rates[:, None], Objective())
        column = None
        if isinstance(exposure, str):
            column = column_named(exposure, table.features, "exposure")
            if problem.directions.pop(column) < 0:
                raise InputError(
                    f"Predictions rise with the exposure. {quoted(exposure)} cannot lower them."
                )
        self.exposure_ = None if column is None else table.features[column].name

        with workers(self.n_jobs) as run:
            if self.loss == "auto" and self.loss_ == "squared" and multiplies(problem, run):
                self.loss_ = "poisson"
            problem, self.link_, unit = standardised(problem, self.loss_)
            self._keep(blend := train(problem, run), table)
            probes, raw = problem.rows[problem.first :], blend.left_out
            errors = rates[probes] - self.link_(raw)[:, 0]
            if column is not None:
                self.terms_ += (LogExposure(column, float(exposures.mean())),)
                raw, errors = raw + np.log(exposures[probes, None]), errors * exposures[probes]
            self.scale_ = learn_scale(problem, raw, errors, unit, run)

        rows = np.flatnonzero(units.of_row >= problem.first)
        said = self.link_(blend.left_out)[units.of_row[rows] - problem.first, 0] * exposures[rows]
        self.left_out_rmse_ = float(
            np.sqrt(np.average((said - y[rows]) ** 2, weights=copies[rows]))
        )
        self.left_out_mae_ = float(np.average(np.abs(said - y[rows]), weights=copies[rows]))
        return self

    def predict(self, X: Any) -> Floats:
        return self.model_.predict(X)

    def card(self) -> Card:
        ending = "" if self.loss_ == "squared" else f", under the {_LOSS_NAMES[self.loss_]} loss"
        if self.exposure_:
            ending += f", in proportion to {printable(self.exposure_)}"
        facts = {"left_out_rmse": self.left_out_rmse_, "left_out_mae": self.left_out_mae_}
        return self._card(
            "the prediction", ending, loss=self.loss_, exposure=self.exposure_, **facts
        )
