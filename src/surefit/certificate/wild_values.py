"""Targets that lie so far from all the others that they may be slips."""

import numpy as np

from surefit.numerics.arrays import Floats
from surefit.numerics.results import Record, notice

_GAP, _RARE = 10, 0.01


def wild_notices(targets: Floats) -> list[Record]:
    """They are few, and ten times as far from the median as any other."""
    distances = np.abs(targets - np.median(targets))
    top = np.sort(distances)[::-1][: 2 + int(_RARE * len(targets))]
    gaps = np.flatnonzero((top[:-1] > _GAP * top[1:]) & (top[1:] > 0))
    if len(targets) < 20 or not len(gaps):
        return []
    count, worst = gaps[-1] + 1, int(distances.argmax())
    some = "One target lies" if count == 1 else f"{count:,} targets lie"
    message = (
        f"{some} far beyond all the others, out to {targets[worst]:.15g}. The promise still holds, "
        "but mean errors and some models suffer. Mend any slip, and pass a code for a missing "
        "value to --missing."
    )
    return [notice("wild_target", message)]
