"""calibrate: a goal's rule, and its certificate, for a model that is already fitted."""

from typing import Any

import numpy as np

from surefit.certificate.drift import Profile
from surefit.certificate.goals import Goal
from surefit.certificate.models import assess
from surefit.certificate.outcomes import as_labels
from surefit.certificate.scoring import with_classes
from surefit.certificate.statements import Terms
from surefit.certificate.views import Anatomy
from surefit.core import parameters
from surefit.core.data import Record
from surefit.workflow.certified import CertifiedClassifier
from surefit.workflow.monitoring import profiled_columns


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
) -> CertifiedClassifier:
    """Choose the rule that meets a goal, on labelled rows that played no part in the model.

    The model is neither refitted nor changed. It needs `predict_proba` or `decision_function`, or
    a `predict` that gives scores. The other arguments are those of `certify`.

    Returns
    -------
    A fitted `CertifiedClassifier`. Its `certificate_.goal.met` says whether the goal was proved.
    """
    parameters.require(goal is not None, "goal", goal, "a goal, such as Recall(0.8)")
    terms = Terms(confidence, models_tried, costs, goal)
    return certified(model, X, y, terms, groups=groups, by=by, repeats=repeats, X_train=X_train)


def certified(model: Any, X: Any, y: Any, terms: Terms, **given: Any) -> CertifiedClassifier:
    """The fitted model with a new certificate, and with any rule that the terms ask for."""
    if hasattr(model, "predict"):
        model = with_classes(model, X, as_labels(y, "y"))
    certificate, outcomes, footprint = assess(model, X, y, terms, **given)
    anatomy, inner = Anatomy.of(model), model
    if isinstance(model, CertifiedClassifier):
        inner = model.estimator_
    result = CertifiedClassifier(
        inner,
        confidence=terms.confidence,
        repeats=given["repeats"],
        models_tried=terms.models_tried,
        goal=terms.goal,
        decide=terms.decide,
    )
    result.estimator_, result.rule_, result.certificate_ = inner, outcomes.rule, certificate
    known = np.asarray(model.classes_)
    is_new = outcomes.labels != known.tolist()
    result.classes_ = (
        np.array(outcomes.labels, object if known.dtype == object else None) if is_new else known
    )
    result.footprint_, result.origin_ = footprint, anatomy.origin or Record(rows=certificate.n)
    columns = profiled_columns(anatomy, X)
    result.profile_ = None if columns is None else Profile.of(columns, certificate.n)
    return result
