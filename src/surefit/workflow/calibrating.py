"""calibrate: a goal's rule, and its certificate, for a model that is already fitted."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_regressor

from surefit.certificate.drift import Profile
from surefit.certificate.forecasting import predicts_amounts
from surefit.certificate.goals import Goal
from surefit.certificate.models import assess
from surefit.certificate.scoring import with_classes
from surefit.certificate.statements import Terms
from surefit.certificate.views import Anatomy
from surefit.data.frames import as_labels, targets_for
from surefit.numerics import parameters
from surefit.numerics.arrays import Array
from surefit.numerics.results import Record
from surefit.workflow.certified import CertifiedClassifier
from surefit.workflow.certified_regressor import CertifiedRegressor, read_amounts
from surefit.workflow.certifying import CertifiedModel
from surefit.workflow.profiling import profiled_columns, score_profile
from surefit.workflow.spread import shaped


def calibrate(
    model: Any,
    X: Any,
    y: Any,
    goal: Goal,
    confidence: float = 0.95,
    *,
    groups: Any = None,
    by: Any = None,
    costs: Any = None,
    models_tried: int = 1,
    repeats: str = "check",
    X_train: Any = None,
) -> Any:
    """Choose the rule that meets a goal, on labelled rows that played no part in the model.

    The model is neither refitted nor changed. A classifier needs `predict_proba` or
    `decision_function`, or a `predict` that gives scores. A regressor needs only `predict`, and its
    goal is a `Coverage`. Given 600 rows or more, up to a third of them teach another library's
    regressor where its ranges must widen. The other arguments are those of `certify`.

    Returns
    -------
    A fitted `CertifiedClassifier` or `CertifiedRegressor`. Its `certificate_.goal.met` says
    whether the goal was proved.
    """
    parameters.require(goal is not None, "goal", goal, "a goal, such as Recall(0.8)")
    terms = Terms(confidence, models_tried, costs, goal)
    return certified(model, X, y, terms, groups=groups, by=by, repeats=repeats, X_train=X_train)


def certified(model: Any, X: Any, y: Any, terms: Terms, **given: Any) -> Any:
    """The fitted model with a new certificate, and with any rule that the terms ask for."""
    y, amounts = as_labels(targets_for(X, y), "y"), False
    if isinstance(model, BaseEstimator) and is_regressor(model) and y.dtype.kind in "OU":
        y = read_amounts(y) if len(set(y.tolist())) > 2 else y  # two labels may have a score
    if hasattr(model, "predict"):
        amounts = predicts_amounts(model, X, y, terms.goal)
        model = model if amounts else with_classes(model, X, y)
    shape = partial(shaped, model, X, terms)
    certificate, outcomes, footprint = assess(model, X, y, terms, shape=shape, **given)
    anatomy = Anatomy.of(model)
    inner = model.estimator_ if isinstance(model, CertifiedModel) else model
    result: Any = (CertifiedRegressor if amounts else CertifiedClassifier)(
        inner,
        confidence=terms.confidence,
        repeats=given["repeats"],
        models_tried=terms.models_tried,
        goal=terms.goal,
    )
    result.estimator_, result.rule_, result.certificate_ = inner, outcomes.rule, certificate
    if not amounts:
        result.decide, result.classes_ = terms.decide, _classes(model, outcomes.labels)
    result.row_hashes_, result.origin_ = footprint, anatomy.origin or Record(rows=certificate.n)
    columns = profiled_columns(anatomy, X)
    result.profile_ = None if columns is None else Profile.of(columns, certificate.n)
    result.score_profile_ = score_profile(result, X, len(y))
    return result


def _classes(model: Any, labels: list[Any]) -> Array:
    known = np.asarray(model.classes_)
    if labels == known.tolist():
        return known
    return np.array(labels, object if known.dtype == object else None)
