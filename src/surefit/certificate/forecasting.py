"""Asks a fitted regressor of any make for its predictions, and for the scale of their errors."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from surefit.certificate.forecasts import Forecasts
from surefit.certificate.goals import Coverage, Goal
from surefit.certificate.ranges import RangeRule
from surefit.certificate.views import Anatomy
from surefit.data.frames import as_amounts
from surefit.learners.base import Scaled
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import DataWarning

_FEW_VALUES = 20
_LAST_PLACES = 32  # by which sums in another order may differ


def predicts_amounts(model: Any, X: Any, y: Array, goal: Goal | None = None) -> bool:
    """A model that names no classes may still give labels, or scores for two classes."""
    if np.size(getattr(model, "classes_", ())):  # CatBoost's regressors have an empty list
        return False
    if own_rule(model):
        return True
    if y.dtype.kind not in "iuf" or len(values := np.unique(y)) == 2:
        return False
    if len(values) > _FEW_VALUES and np.any(values % 1):
        return True
    output = np.asarray(model.predict(X))
    if output.size != len(y) or output.dtype.kind not in "iuf":
        return False
    strange = output[~np.isin(output, values)]
    mostly = len(values) > _FEW_VALUES and 2 * len(strange) > len(y)
    return isinstance(goal, Coverage) or mostly or bool(np.any(strange != strange.round()))


def own_rule(model: Any) -> RangeRule | None:
    """Its certified rule or, for a learner that scales its errors, one that lacks a threshold."""
    anatomy = Anatomy.of(model)
    if anatomy.ranges is None and isinstance(anatomy.learner, Scaled):
        return RangeRule(floor=anatomy.learner.floor(), own_scales=True)
    return anatomy.ranges


def forecast(model: Any, X: Any, rule: RangeRule) -> tuple[Floats, Floats]:
    """Each row's prediction, and its scale."""
    if rule.own_scales:
        anatomy = Anatomy.of(model)
        for step in anatomy.steps:
            X = step.transform(X)
        predicted, scales = anatomy.learner.predict(X, return_scale=True)
        return np.maximum(predicted, rule.floor), scales
    predicted = predictions(model, X, rule)
    return predicted, rule.spread(X, predicted) if rule.spread else np.ones(len(predicted))


def predictions(model: Any, X: Any, rule: RangeRule) -> Floats:
    return np.maximum(as_amounts(model.predict(X), "The model's output"), rule.floor)


def observe_amounts(
    model: Any, X: Any, y: Array, rule: RangeRule, groups: Any = None, by: Any = None
) -> Forecasts:
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        predicted, scales = forecast(model, X, rule)
    forecasts = Forecasts.of(
        as_amounts(y, "y", len(predicted)), predicted, scales, rule, groups, by
    )
    in_singles = np.all(np.frexp(predicted)[0] * 2**24 % 1 == 0)
    return replace(forecasts, rounding=_LAST_PLACES * 2.0 ** (-23 if in_singles else -52))
