"""Bounds and tests from fair bets: wealth that starts at 1 ever reaches 1/delta with chance delta.

The proofs are in docs/goal-proofs.md.
"""

import math

import numpy as np
from scipy.special import expit

from surefit.bounds._tails import last_true
from surefit.numerics.arrays import Array, Floats

# By what share of itself a rate may lie below the one that is tested, under the arcsine law.
_DROPS = expit(np.linspace(-12, 4, 33))
_DROP_WEIGHTS = np.sqrt(_DROPS * (1 - _DROPS)) / np.sqrt(_DROPS * (1 - _DROPS)).sum()
# By what factor the odds of a loss may have risen.
_RISES = (1.03, 1.1, 1.25, 1.5, 2.0, 3.0, 6.0, 30.0)
_SPREADS = np.array([0.12, 0.2, 0.33])  # of one row's share of wins
_MOST_DEALS, _MOST_DEALT_ROWS = 30, 10**6


def anytime_upper(errors: float, n: int, delta: float) -> float:
    """The bound on the mean of losses in [0, 1] that holds at every n at once.

    `errors` is their sum. For a fixed n, it holds instead at every cut on a score at once.
    """
    lost = np.log(_DROP_WEIGHTS * delta) + errors * np.log1p(-_DROPS)

    def plausible(rate: float) -> bool:
        return np.logaddexp.reduce(lost + (n - errors) * np.log1p(_DROPS * rate / (1 - rate))) < 0

    return last_true(plausible, errors / n, 1.0) if errors < n else 1.0


def first_refutation(losses: Array, rate: float, delta: float) -> int | None:
    """The index at which losses in [0, 1] first refute a mean of at most `rate`, if they do.

    The verdict at each index rests on the losses up to it alone, and notices a late change.
    """
    if rate >= 1 or len(losses) == 0:
        return None
    rate = max(rate, 1e-12)
    unstaked = np.arange(1.0, len(losses) + 2) ** -0.25  # kept for bets that start later
    log_stakes = np.log(-np.diff(unstaked) / len(_RISES))
    wealth = unstaked[1:].copy()
    for rise in _RISES:
        gains = np.log1p((rise - 1) * losses) - math.log1p((rise - 1) * rate)
        growth = np.cumsum(gains)
        staked = growth + np.logaddexp.accumulate(log_stakes - growth + gains)
        wealth += np.exp(np.minimum(staked, 1 - math.log(delta)))
    refuted = wealth >= 1 / delta
    return int(refuted.argmax()) if refuted.any() else None


def _rising(scores: Floats) -> Floats:
    return np.sort(scores, kind="stable")  # which takes one pass if they are sorted already


def auc(positives: Floats, negatives: Floats) -> float:
    """The share of pairs in which the positive row scores higher. A tie counts half."""
    high, low = _rising(positives), _rising(negatives)
    wins = low.searchsorted(high, "left") + low.searchsorted(high, "right")
    return int(wins.sum()) / (2 * len(high) * len(low))


def auc_lower(
    positives: Floats, negatives: Floats, delta: float, random: np.random.Generator
) -> float:
    """The lower bound on the AUC, from the scores of independent rows of each class."""
    few, many = _rising(positives), _rising(negatives)  # so that the rows' order does not matter
    if len(few) > len(many):
        few, many = -many, -few
    if len(few) == 0:
        return 0.0
    owners = np.arange(len(many)) % len(few)
    hands = np.bincount(owners)
    tallies = []
    for _ in range(np.clip(_MOST_DEALT_ROWS // len(many), 1, _MOST_DEALS)):
        ours, theirs = random.permutation(few)[owners], random.permutation(many)
        wins = np.bincount(owners, (ours > theirs) + 0.5 * (ours == theirs))
        tallies.append(np.unique(wins / hands, return_counts=True))
    shares, counts = (np.concatenate(part) for part in zip(*tallies, strict=True))
    starts = np.cumsum([0] + [len(values) for values, _ in tallies[:-1]])
    stakes = math.sqrt(-2 * math.log(delta) / len(few)) / _SPREADS[:, None]

    def refuted(level: float) -> bool:
        gains = counts * np.log1p(np.minimum(stakes, 0.9 / level) * (shares - level))
        wealths = np.add.reduceat(gains, starts, axis=1).ravel()
        return np.logaddexp.reduce(wealths) >= math.log(len(wealths) / delta)

    return 1 - last_true(lambda gap: not refuted(1 - gap), 0.0, 1.0)
