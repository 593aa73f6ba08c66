"""Lower bounds on a mean that has a floor but need have no ceiling, such as a profit.

Each bets against the mean being as low as m. The proofs are in docs/measure-proofs.md.
"""

import math
from collections.abc import Sequence

import numpy as np

from surefit.bounds._tails import last_true
from surefit.numerics.arrays import Floats

_BLIND = np.geomspace(0.01, 0.9, 10)[:, None]  # as shares of the largest stake that is safe
_DOUBT = np.array([[0.7], [1.0], [1.4]])  # about a guessed spread
_GAIN_SPREADS = (0.07, 0.2)  # of one row's gain in its share of wins
_MOST_DEALS, _MOST_DEALT_ROWS = 20, 10**6


def mean_lower(
    samples: Sequence[Floats], floor: float, delta: float, spreads: Sequence[float] = ()
) -> float:
    """Each sample holds as many independent values, of one mean and none below the floor.

    `spreads` guess their standard deviation, from other rows. With none, it holds at every n too.
    """
    tallies = [np.unique(values, return_counts=True) for values in samples]
    reach = math.sqrt(-2 * math.log(delta) / len(samples[0]))
    guided = [reach / (_DOUBT * spread) for spread in spreads if spread > 0]

    def refuted(mean: float) -> bool:
        if mean <= floor:
            return True
        safe = _BLIND / (mean - floor)
        stakes = np.minimum(np.vstack(guided), safe[-1]) if guided else safe
        wealths = np.ravel([np.log1p(stakes * (v - mean)) @ counts for v, counts in tallies])
        return bool(np.logaddexp.reduce(wealths) >= math.log(len(wealths) / delta))

    highest = max(float(values.mean()) for values in samples)
    return highest - last_true(lambda gap: not refuted(highest - gap), 0.0, max(highest - floor, 0))


def ratio_lower(actual: Floats, expected: Floats, cap: float, delta: float) -> float:
    """On the ratio of two means, where no value is negative and none expected is above the cap."""

    def refuted(ratio: float) -> bool:
        if ratio <= 0:
            return True
        wealths = np.log1p(_BLIND * (actual / ratio - expected) / cap).sum(axis=1)
        return bool(np.logaddexp.reduce(wealths) >= math.log(len(wealths) / delta))

    seen = float(actual.sum() / expected.sum())
    return seen - last_true(lambda gap: not refuted(seen - gap), 0.0, seen)


def auc_gain_limits(
    positives: Floats, negatives: Floats, delta: float, random: np.random.Generator
) -> tuple[float, float]:
    """On the first column's AUC less the second's, each at delta. Rows are dealt as for one AUC."""
    few, many = (side[np.lexsort(side.T)] for side in (positives, negatives))
    if len(few) > len(many):
        few, many = -many, -few
    owners, deals = np.arange(len(many)) % len(few), []
    for _ in range(np.clip(_MOST_DEALT_ROWS // len(many), 1, _MOST_DEALS)):
        wins = np.sign(random.permutation(few)[owners] - random.permutation(many))
        deals.append(np.bincount(owners, (wins[:, 0] - wins[:, 1]) / 2) / np.bincount(owners))
    losses = [-gains for gains in deals]
    return mean_lower(deals, -1, delta, _GAIN_SPREADS), -mean_lower(
        losses, -1, delta, _GAIN_SPREADS
    )
