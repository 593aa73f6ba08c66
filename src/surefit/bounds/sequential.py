"""The exact sequential test of a coin, which spends its delta on a schedule."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import gammaln

from surefit.numerics.arrays import Floats, Indices

_LOOKS_PER_NAT = 100  # one look for each 1% more rows
_NEGLIGIBLE = 1e-30  # far below the rounding of the chances that are kept


def passing_counts(
    n: int, risk: float, delta: float, schedule: Callable[[Indices], Floats]
) -> Floats:
    """For each count of wrong rows from 0 to n, the count of right ones that proves the risk.

    Rows that are each wrong with chance `risk` ever reach such a pair with chance at most delta.
    `schedule` gives the share of delta that may be spent by each number of rows.
    """
    looks = np.unique(
        np.geomspace(1, n, 1 + int(_LOOKS_PER_NAT * math.log(n))).round().astype(np.intp)
    )
    steps = np.diff(looks, prepend=0)
    kernels = {step: _binomial(step, risk) for step in set(steps.tolist())}
    needed = np.full(n + 1, np.inf)
    # The chance of each count of wrong rows from `least` on, with no pass so far.
    chances, least, spent = np.ones(1), 0, 0.0
    for rows, step, budget in zip(looks, steps, delta * schedule(looks), strict=True):
        fewest, kernel = kernels[step]
        chances, least = np.convolve(chances, kernel), least + fewest
        below = chances.cumsum()
        if passes := int(below[:-1].searchsorted(budget - spent, "right")):
            spent += below[passes - 1]
            least += passes
            needed[least - 1] = rows - least + 1
        chances = chances[passes : np.flatnonzero(chances > _NEGLIGIBLE)[-1] + 1]
    return np.minimum.accumulate(needed[::-1])[::-1]


def _binomial(n: int, p: float) -> tuple[int, Floats]:
    """The least count that may occur, and the chances from it on."""
    k = np.arange(n + 1)
    ways = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    chances = np.exp(ways + k * math.log(p) + (n - k) * math.log1p(-p))
    likely = chances > _NEGLIGIBLE
    return int(likely.argmax()), chances[likely]
