"""Sequential tests and anytime-valid bounds, most of them from betting martingales.

By Ville's inequality, wealth that starts at 1 in a fair game ever reaches 1/delta with a chance of
at most delta. The proofs are in docs/goal-proofs.md.
"""

import math
from collections.abc import Callable

import numpy as np
import scipy

from surefit.bounds._tails import last_true
from surefit.numerics.arrays import Array, Floats, Indices

# By what share of itself a rate may lie below the one that is tested, under the arcsine law.
_DROPS = 1 / (1 + np.exp(-np.linspace(-12, 4, 33)))
_DROP_WEIGHTS = np.sqrt(_DROPS * (1 - _DROPS)) / np.sqrt(_DROPS * (1 - _DROPS)).sum()
# By what factor the odds of a loss may have risen.
_RISES = (1.03, 1.1, 1.25, 1.5, 2.0, 3.0, 6.0, 30.0)
_SPREADS = np.array([0.12, 0.2, 0.33])  # of one row's share of wins
_NARROWER = np.array([[0.9], [0.45]])  # a loss's spread, as a share of the most that it can have
_MOST_DEALS, _MOST_DEALT_ROWS = 30, 10**6

_LOOKS_PER_NAT = 100  # one look for each 1% more rows
_NEGLIGIBLE = 1e-30  # far below the rounding of the chances that are kept


def anytime_upper(errors: float, n: int, delta: float) -> float:
    """The bound on the mean of losses in [0, 1] that holds at every n at once.

    `errors` is their sum. For a fixed n, it holds instead at every cut on a score at once.
    """
    lost = np.log(_DROP_WEIGHTS * delta) + errors * np.log1p(-_DROPS)

    def plausible(rate: float) -> bool:
        return np.logaddexp.reduce(lost + (n - errors) * np.log1p(_DROPS * rate / (1 - rate))) < 0

    return last_true(plausible, errors / n, 1.0) if errors < n else 1.0


def mean_upper(losses: Floats, delta: float) -> float:
    """The bound on the mean of n independent losses in [0, 1]. It gains where they vary little."""
    values, counts = np.unique(losses, return_counts=True)
    reach = math.sqrt(-2 * math.log(delta) / len(losses)) / _NARROWER

    def plausible(rate: float) -> bool:
        if not 0 < rate < 1:
            return rate <= 0
        stakes = np.minimum(reach / math.sqrt(rate * (1 - rate)), 0.999 / (1 - rate))
        wealths = np.log1p(stakes * (rate - values)) @ counts
        return np.logaddexp.reduce(wealths) < math.log(len(wealths) / delta)

    return last_true(plausible, mean, 1.0) if (mean := float(losses.mean())) < 1 else 1.0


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


def passing_counts(
    n: int, risk: float, delta: float, schedule: Callable[[Indices], Floats]
) -> Floats:
    """The boundary of an exact sequential binomial test, which spends delta on a schedule.

    For each count of wrong rows from 0 to n, it is the count of right ones that proves the risk.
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
    ways = (
        scipy.special.gammaln(n + 1)
        - scipy.special.gammaln(k + 1)
        - scipy.special.gammaln(n - k + 1)
    )
    chances = np.exp(ways + k * math.log(p) + (n - k) * math.log1p(-p))
    likely = chances > _NEGLIGIBLE
    return int(likely.argmax()), chances[likely]
