"""No value that is saved or reported may describe fewer than a few rows."""

import numpy as np

from surefit.numerics.arrays import Floats

LEAST_ROWS = 5


def inner_range(values: Floats) -> tuple[float, float] | None:
    """The lowest and the highest value that have LEAST_ROWS others on each side, if any has."""
    if len(values) <= 2 * LEAST_ROWS:
        return None
    ordered = np.sort(values)
    return float(ordered[LEAST_ROWS]), float(ordered[-1 - LEAST_ROWS])
