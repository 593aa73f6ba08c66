"""What each mistake costs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from surefit.numerics.arrays import Floats
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import listed


def cost_matrix(costs: Any, labels: list[Any]) -> Floats:
    if isinstance(costs, Mapping):
        if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in costs):
            raise InputError("costs must map (true label, predicted label) to a number.")
        if unknown := {label for pair in costs for label in pair} - set(labels):
            raise InputError(f"costs names {listed(unknown)}, but the labels are {listed(labels)}.")
        rows = [[costs.get((t, p), float(t != p)) for p in labels] for t in labels]
    else:
        rows = costs
    matrix = np.array(rows, dtype=np.float64)
    if matrix.shape != (len(labels), len(labels)):
        raise InputError(f"costs needs one row and one column for each of {listed(labels)}.")
    if not np.all(np.isfinite(matrix) & (matrix >= 0)):
        raise InputError("costs must be finite numbers, none of them negative.")
    return matrix
