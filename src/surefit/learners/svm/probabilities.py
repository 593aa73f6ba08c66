"""Probabilities from decision values, calibrated on the leave-one-out margins: no extra fits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from surefit.numerics.arrays import Floats, Indices

_MARGIN_EDGES = (-0.5, 0.0, 0.5, 1.0)
_FARTHEST_MARGIN = 3.0  # on the wrong side; a span can overshoot where few rows hold the margin
_STEEPEST = 1000.0


@dataclass(frozen=True)
class Calibration:
    """A duel is won with the chance expit(slope * value). An offset would move the boundary."""

    slopes: Floats
    margin_shares: Floats  # of the rows, between the edges above

    @classmethod
    def of(
        cls, by_pair: Sequence[tuple[Floats, Floats]], worst: Floats, weights: Floats
    ) -> "Calibration":
        shares = (
            np.bincount(np.digitize(worst, _MARGIN_EDGES, right=True), weights, 5) / weights.sum()
        )
        return cls(np.array([_fit_slope(*pair) for pair in by_pair]), shares)


def _fit_slope(margins: Floats, weights: Floats) -> float:
    """The most likely slope, with Platt's softened targets so that it stays finite."""
    margins, target = np.maximum(margins, -_FARTHEST_MARGIN), 1 - 1 / (len(margins) + 2)
    pulls = weights * margins
    low, high = 1e-3, _STEEPEST
    for _ in range(16):
        middle = (low * high) ** 0.5
        low, high = (
            (middle, high) if pulls @ (target - expit(middle * margins)) > 0 else (low, middle)
        )
    return low


def couple(log_odds: Floats, n_classes: int) -> Floats:
    """Class probabilities from each pair's odds for its second class (Wu, Lin and Weng 2004)."""
    if n_classes == 2:
        return expit(np.hstack([-log_odds, log_odds]))
    first, second = np.triu_indices(n_classes, 1)
    wins = np.zeros((len(log_odds), n_classes, n_classes))
    wins[:, second, first] = expit(np.clip(log_odds, -16, 16))
    wins[:, first, second] = 1 - wins[:, second, first]
    # Minimise the sum of (p[i] wins[j, i] - p[j] wins[i, j])^2, with p summing to 1.
    system = 1 - wins * wins.transpose(0, 2, 1)
    system[:, range(n_classes), range(n_classes)] += np.square(wins).sum(axis=1)
    shares = np.maximum(np.linalg.solve(system, np.ones((len(wins), n_classes, 1)))[..., 0], 1e-12)
    return shares / shares.sum(axis=1, keepdims=True)


def agreeing(shares: Floats, winners: Indices) -> Floats:
    """Where another class is likelier than the vote's winner, level them and tip the balance."""
    rows = np.flatnonzero(shares.argmax(axis=1) != winners)
    part, own = shares[rows], (np.arange(len(rows)), winners[rows])
    rivals = part >= part[own][:, None]
    levelled = np.where(rivals, ((part * rivals).sum(axis=1) / rivals.sum(axis=1))[:, None], part)
    levelled[own] *= 1 + 1e-9
    shares[rows] = levelled / levelled.sum(axis=1, keepdims=True)
    return shares
