"""The user's X as rows for the solver. Under a kernel of the user's own, they are its values."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.utils.validation import check_array, check_consistent_length, validate_data

from surefit.data.frames import as_frame, check_order, non_text_names
from surefit.learners.svm.kernels import KERNELS
from surefit.numerics.arrays import Array, Floats, Matrix
from surefit.numerics.errors import InputError

_LARGEST_VALUE = 1e150  # its square must be finite


def training_rows(model: Any, X: Any, y: Any) -> tuple[Matrix, Array]:
    model.non_text_names_ = non_text_names(X)
    if callable(model.kernel):  # X may be anything that it takes, such as texts
        y = validate_data(model, y=y)
        validate_data(model, X, skip_check_array=True)
        check_consistent_length(X, y)
        model.training_rows_ = X.copy() if hasattr(X, "copy") else X
        X = _called(model, X)
    else:
        X, y = validate_data(model, as_frame(X), y, accept_sparse=_sparse(model), dtype=np.float64)
        X = _tidied(X)
    if (largest := max(X.max(), -X.min())) > _LARGEST_VALUE:
        raise InputError(f"X has values beyond {_LARGEST_VALUE:g}. Scale the columns first.")
    if model.kernel not in KERNELS:
        if X.shape[0] != X.shape[1]:
            raise InputError(
                f"A precomputed kernel must be a square matrix, not {X.shape[0]}x{X.shape[1]}. "
                "To hold rows out, as CertifiedClassifier does, give the kernel as a function."
            )
        if not np.allclose(X[::16], X.T[::16], 0, 1e-4 * largest):
            raise InputError("The kernel is not symmetric. Give its rows and columns one order.")
    return X, y


def new_rows(model: Any, X: Any) -> Matrix:
    check_order(model.non_text_names_, X)
    if callable(model.kernel):
        validate_data(model, X, reset=False, skip_check_array=True)
        return _called(model, X)
    X = as_frame(X, getattr(model, "feature_names_in_", ()))
    X = validate_data(model, X, accept_sparse=_sparse(model), dtype=np.float64, reset=False)
    return _tidied(X)


def _sparse(model: Any) -> str | bool:
    return model.kernel != "precomputed" and "csr"


def _called(model: Any, X: Any) -> Floats:
    values = model.kernel(X, model.training_rows_)
    values = values.toarray() if issparse(values) else values
    values = check_array(values, dtype=np.float64, input_name="kernel")
    expected = tuple(Z.shape[0] if issparse(Z) else len(Z) for Z in (X, model.training_rows_))
    if values.shape != expected:
        raise InputError(
            f"The kernel returned shape {values.shape}, not {expected}. "
            "It must give one value for each pair of rows."
        )
    return values


def _tidied(X: Any) -> Matrix:
    if not issparse(X):
        return X
    X = csr_array(X, copy=True)
    X.sum_duplicates()
    return X
