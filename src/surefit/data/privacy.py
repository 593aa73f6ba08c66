"""No value that is saved or reported may describe fewer than a few rows."""

import numpy as np

from surefit.numerics.arrays import Floats

LEAST_ROWS = 5
_SAMPLE = 10_000


def inner_range(values: Floats) -> tuple[float, float] | None:
    """The lowest and the highest value that have LEAST_ROWS others on each side, if any has."""
    if len(values) <= 2 * LEAST_ROWS:
        return None
    if len(values) > _SAMPLE:  # only those beyond a sample's own range need sorting
        low, high = np.sort(values[:_SAMPLE])[[LEAST_ROWS, -1 - LEAST_ROWS]]
        values = values[(values <= low) | (values >= high)]
    ordered = np.sort(values)
    return float(ordered[LEAST_ROWS]), float(ordered[-1 - LEAST_ROWS])
