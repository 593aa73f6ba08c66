"""Threshold calibration: cuts on a score, chosen on the very rows that prove them.

A cut keeps the rows that score at or above it. With groups, a rate is the mean of the groups' own
rates, over those groups that have a row for it to count. The proofs are in docs/goal-proofs.md.
"""

import hashlib
import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context, Decimal

import numpy as np

from surefit import bounds
from surefit.bounds._tails import binomial_cdf, kl, last_true, least_whole
from surefit.bounds.sample_sizes import most_errors
from surefit.numerics.arrays import Array, Floats, Indices

ROUNDING = 1e-6  # rows tied with a cut must stay inside, even with scores in single precision
SEARCH_COST = 10  # a search over cuts proves about what one fixed cut does at delta over this


@dataclass(frozen=True)
class Cut:
    """If the goal is not met, this is the safest cut instead, with two estimates."""

    threshold: float
    met: bool
    best_risk: float | None = None  # the least risk that these rows would support
    growth: float | None = None  # how many times as many rows the goal needs; None if none would do
    samples: int = 1  # how many ways of counting the rows it had to suit
    printed: float | None = None  # a shorter number that keeps the same rows


def seeded_by(*arrays: Array) -> np.random.Generator:
    """As for the split, a digest is the seed, so that no layout of data draws badly for ever."""
    digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).digest()
    return np.random.default_rng(int.from_bytes(digest))


def complement(level: float) -> float:
    """1 - level as it is written, so that 0.8 gives 0.2 and 0.2 gives 0.8."""
    return float(1 - Decimal(str(level)))


def shortest_cut(cut: float, below: float) -> float:
    """The number of fewest digits, from four on, that is above `below` and no more than `cut`."""
    rounded = (
        float(Context(digits, ROUND_FLOOR).create_decimal(str(cut))) for digits in range(4, 17)
    )
    return next((number for number in rounded if number > below), cut)


def covering_cut(scores: Floats, risk: float, delta: float, groups: Indices | None = None) -> Cut:
    """The highest cut that leaves out at most `risk` of new rows. No cut keeps a score of -inf."""
    if groups is None:
        rising, n, left_out = np.sort(scores), len(scores), np.arange(1.0, len(scores) + 1)
        allowed: float = most_errors(n, risk, delta)
    else:
        order, sizes = np.argsort(scores), np.bincount(groups)
        rising = scores[order]
        n, left_out = int(np.count_nonzero(sizes)), np.cumsum(1 / sizes[groups[order]])
        allowed = -1
        if n * kl(0, risk) >= -math.log(delta):
            gap = last_true(lambda gap: n * kl(risk - gap, risk) < -math.log(delta), 0, risk)
            allowed = n * (risk - gap)
    lost = int(np.count_nonzero(scores == -np.inf))
    loss = min(float(left_out[lost - 1]), n) if lost else 0.0
    if loss <= allowed:
        return Cut(float(rising[left_out.searchsorted(allowed, "right")]), True)
    if loss == n:
        return Cut(math.inf, False, 1.0)
    upper = bounds.binomial_upper if groups is None else bounds.kl_upper
    needed = rows_needed(risk, delta, loss / n)
    growth = needed and max(needed, n + 1) / n
    return Cut(float(rising[lost]), False, upper(loss, n, delta), growth)


def rows_needed(
    risk: float, delta: float, expected: float = 0.0, power: float = 0.8, *, searched: bool = False
) -> int | None:
    """About how many counted rows prove `risk` if it is truly `expected`; None if too many.

    `searched` is for `selective_cut`, whose counted rows are those that the cut keeps.
    """
    if expected >= risk or kl(expected, risk) < 1e-8:
        return None
    return bounds.holdout_stable_sample_size(risk, delta / SEARCH_COST**searched, expected, power)


def risk_supported(
    n: int, delta: float, expected: float = 0.0, power: float = 0.8, *, searched: bool = False
) -> float:
    """About what risk n counted rows prove if it is truly `expected`. Inverts `rows_needed`."""
    wrong = least_whole(lambda k: binomial_cdf(k, n, expected) >= power, 0)
    return bounds.binomial_upper(wrong, n, delta / SEARCH_COST**searched) if n else 1.0
