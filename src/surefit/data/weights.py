"""Sample and class weights, checked in the same way for every learner."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.errors import InputError


def sample_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.array(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(
            f"sample_weight has shape {weights.shape}; give one weight for each of {n_rows} rows."
        )
    if not np.all(np.isfinite(weights) & (weights >= 0)):
        raise InputError("sample_weight must hold finite numbers, none of them negative.")
    if not weights.any():
        raise InputError("Every sample weight is zero. Give some rows a positive weight.")
    return weights


def weigh(
    y: Array, sample_weight: Any, class_weight: Any, part: Indices | None = None
) -> tuple[Array, Indices, Floats, Floats]:
    """The classes, each row's place among them, its sample weight, and each class's factor.

    Balanced factors are worked out on the rows `part`, if it is given.
    """
    classes, codes = np.unique(y, return_inverse=True)
    copies, rows = sample_weights(sample_weight, len(y)), slice(None) if part is None else part
    return classes, codes, copies, _class_weights(class_weight, classes, codes[rows], copies[rows])


def _class_weights(class_weight: Any, classes: Array, codes: Indices, weights: Floats) -> Floats:
    """One factor for each class. `codes` index `classes`."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        labels = classes.tolist()
        unknown = [label for label in class_weight if label not in labels]
        # A rare class may be missing from a fold, so an unknown key alone is no mistake.
        if unknown and any(label not in class_weight for label in labels):
            raise InputError(f"class_weight names {unknown}, but the classes are {labels}.")
        factors = np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)
        if not np.all(np.isfinite(factors) & (factors >= 0)):
            raise InputError("class_weight must hold finite numbers, none of them negative.")
        return factors
    if class_weight != "balanced":
        raise InputError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
    totals = np.bincount(codes, weights, len(classes))
    present = totals > 0
    return np.divide(
        totals.sum() / max(present.sum(), 1), totals, out=np.ones(len(totals)), where=present
    )
