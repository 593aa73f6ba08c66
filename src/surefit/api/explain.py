"""Looks inside a fitted model: the reasons for a row's output, and an SVM's diagnostics."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from sklearn.svm import SVC
from sklearn.utils.validation import check_is_fitted

from surefit.data.pairing import paired
from surefit.learners.svm.diagnostics import LazyDiagnostics
from surefit.learners.svm.estimator import SRMSVC
from surefit.learners.svm.kernels import KERNELS
from surefit.model.external import as_model
from surefit.model.model import Model
from surefit.model.shapley import Explainer, Explanation
from surefit.numerics.errors import InputError
from surefit.report.effects import by_source


@paired
def diagnose(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Mapping[str, float]:
    """The radius, margin, span and the rest of `SRMSVC.diagnostics_`, for a fitted `SVC`.

    `model` may end a Pipeline or be a search's best. X and y are the rows it was trained on.
    """
    parts = as_model(model)
    svc, X = parts.learner, parts.encoder.transform(X)
    if not isinstance(svc, SVC) or svc.kernel not in KERNELS:
        raise InputError("diagnose needs a scikit-learn SVC with a linear, poly or rbf kernel.")
    check_is_fitted(svc)
    rows = np.asarray(X, dtype=np.float64)
    if rows.shape != svc.shape_fit_ or not (
        sample_weight is not None or np.allclose(rows[svc.support_], svc.support_vectors_)
    ):
        raise InputError("X is not what this SVC was trained on. Pass its training rows, in order.")
    named = {"scale": 1 / (rows.shape[1] * rows.var() or 1.0), "auto": 1 / rows.shape[1]}
    twin = SRMSVC(
        C=svc.C,
        kernel=svc.kernel,
        gamma=named.get(svc.gamma, svc.gamma),
        degree=svc.degree,
        coef0=svc.coef0 if svc.kernel == "poly" else None,
        loss="hinge",
        class_weight=dict(zip(svc.classes_.tolist(), svc.class_weight_, strict=True)),
        tol=min(svc.tol, 1e-3),
    )
    # The same problem, so the same solution.
    return cast(LazyDiagnostics, twin.fit(rows, y, sample_weight).diagnostics_)


def explain(model: Any, X: Any) -> Explanation:
    """Split each row's output among its columns, by their Shapley values.

    The output is the positive class's probability, the predicted class's where there are several
    and no goal names one, or the predicted number. Reasons describe the model, not causes.

    surefit's own models compare a row with their training rows, so its values do not depend on the
    other rows of X. For a model from another library, the rows of X take that part.

    Returns
    -------
    columns : list of str
        The training table's columns, in its order. One that the model does not use gets zeros.
    values : array, rows by columns
    baseline, output : array, one value for each row
        The output is the baseline plus the row's values.
    labels : array or None
        The class that each row's output is about.
    caveat : str
        Empty for exact Shapley values of the output. Otherwise it says what they are.
    words : dict
        For each text column and row, up to three words that most account for its value.
    """
    if not isinstance(model, Model) and not hasattr(model, "__sklearn_tags__"):
        raise InputError(
            f"explain needs a fitted scikit-learn estimator, not a {type(model).__name__}. "
            "Open a file with load, and give any other model a goal with calibrate."
        )
    model = as_model(model)
    return by_source(Explainer(model, X, model.positive_class).explain(), model)
