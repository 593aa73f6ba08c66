"""CertifiedRegressor: any regressor, with a range for each row and a proof of their coverage."""

from dataclasses import replace
from typing import Any, Self

import narwhals as nw
from sklearn.base import BaseEstimator, RegressorMixin, is_classifier
from sklearn.utils.validation import check_is_fitted

from surefit.certificate.certificate import naming
from surefit.certificate.covering import require_ranges
from surefit.certificate.forecasting import forecast, predictions
from surefit.certificate.goals import DEFAULT_COVERAGE, Goal
from surefit.certificate.ranges import RangeRule
from surefit.certificate.statements import Terms
from surefit.certificate.views import Anatomy
from surefit.certificate.wild_values import wild_notices
from surefit.data.frames import as_amounts
from surefit.data.labels import filled_amounts_in
from surefit.data.table import as_table
from surefit.numerics import parameters
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import InputError
from surefit.workflow.certifying import CertifiedModel, Given
from surefit.workflow.schemes import on_a_hold_out
from surefit.workflow.splitting import rows_and_labels


class CertifiedRegressor(RegressorMixin, CertifiedModel):
    """Fits a regressor on some rows. The others set the width of its ranges, and certify them.

    Ranges widen where the model is less sure. `SpanRegressor` knows where that is. Another
    library's regressor is fitted up to three more times, to parts of the training rows, to find
    out. If no training target is negative, no prediction or range is.

    Parameters
    ----------
    estimator : a scikit-learn regressor
    holdout : float
        The share of rows, or of groups, that is set aside to certify.
    goal : Coverage, optional
        The share of new rows whose range must hold the truth; `Coverage(0.9)` unless given.
    confidence, random_state, repeats, identifiers, models_tried
        As for `CertifiedClassifier`.

    Attributes
    ----------
    estimator_ : the fitted model
    certificate_ : Certificate
        Its `goal.met` is false if too few rows were held out to prove the coverage.
    """

    rule_: RangeRule

    def __init__(
        self,
        estimator: Any,
        holdout: float = 0.2,
        confidence: float = 0.95,
        random_state: Any = 0,
        *,
        repeats: str = "check",
        identifiers: str = "hide",
        models_tried: int = 1,
        goal: Goal | None = None,
    ) -> None:
        self.estimator = estimator
        self.holdout = holdout
        self.confidence = confidence
        self.random_state = random_state
        self.repeats = repeats
        self.identifiers = identifiers
        self.models_tried = models_tried
        self.goal = goal

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        by: Any = None,
        order: Any = None,
        ignored: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Fit and certify, as `CertifiedClassifier.fit` does. y may be text such as "$1,250"."""
        goal = DEFAULT_COVERAGE if self.goal is None else self.goal
        require_ranges(terms := Terms(self.confidence, self.models_tried, goal=goal))
        valid = parameters.is_number(self.holdout) and 0 < self.holdout < 1
        expected = "a share such as 0.2, as only held-out rows can prove a range"
        parameters.require(valid, "holdout", self.holdout, expected)
        if isinstance(self.estimator, BaseEstimator) and is_classifier(self.estimator):
            raise InputError("This estimator predicts classes. Put it in a CertifiedClassifier.")
        column = nw.from_native(y, series_only=True, pass_through=True)
        X, y = rows_and_labels(X, y)
        y = read_amounts(y)
        plan = self._plan(X, y, y, Given(sample_weight, groups, by, order, ignored, fit_params))
        result = on_a_hold_out(plan.estimator, plan.sample, terms, plan.split)
        self.rule_ = result.draft.samples[0].rule
        self._keep(result, plan, wild_notices(y))
        if isinstance(column, nw.Series):
            self.certificate_ = naming(self.certificate_, column.name)
        return self

    def anatomy(self) -> Anatomy:
        return replace(super().anatomy(), ranges=self.rule_, read_targets=read_amounts)

    def predict(self, X: Any) -> Floats:
        """The model's estimates. Each lies within its row's range."""
        check_is_fitted(self)
        return predictions(self.estimator_, X, self.rule_)

    def predict_interval(self, X: Any) -> Floats:
        """Rows by 2: the low and the high end of each row's range. Both ends belong to it."""
        check_is_fitted(self)
        return self.rule_.around(*forecast(self.estimator_, X, self.rule_))


def read_amounts(y: Array) -> Floats:
    return as_amounts(
        filled_amounts_in(as_table({"y": y}), "y") if y.dtype.kind in "OU" else y, "y"
    )
