"""Diagnostics for an SVM that scikit-learn fitted."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.svm import SVC
from sklearn.utils.validation import check_is_fitted

from surefit.certificate.views import Anatomy
from surefit.learners.svm.estimator import SRMSVC
from surefit.learners.svm.kernels import KERNELS
from surefit.numerics.errors import InputError


def diagnose(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Mapping[str, float]:
    """The radius, margin, span and the rest of `SRMSVC.diagnostics_`, for a fitted `SVC`.

    `model` may end a Pipeline or be a search's best. X and y are the rows it was trained on.
    """
    anatomy = Anatomy.of(model)
    svc, X = anatomy.learner, anatomy.transform(X)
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
    return twin.fit(rows, y, sample_weight).diagnostics_  # the same problem, so the same solution
