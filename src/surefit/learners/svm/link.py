"""Probabilities from decision values, calibrated on the leave-one-out margins: no extra fits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from surefit.model.links import Link
from surefit.numerics.arrays import Floats, Indices
from surefit.numerics.expression import Expression, constant, where
from surefit.numerics.saved import Saved

_MARGIN_EDGES = (-0.5, 0.0, 0.5, 1.0)
_FARTHEST_MARGIN = 3.0  # on the wrong side; a span can overshoot where few rows hold the margin
_STEEPEST = 1000.0


@dataclass(frozen=True)
class Calibration(Saved):
    """A class wins its pair with the chance expit(slope * value). An offset would move the cut."""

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


@dataclass(frozen=True)
class PairwiseCoupling(Link):
    """From each pair's decision value to probabilities, whose largest is the vote's winner."""

    slopes: Floats  # for each pair, or one for all
    n_classes: int
    first_wins_ties: bool  # as in SVC; otherwise the summed decision values break ties

    def __call__(self, outputs: Floats) -> Floats:
        winners = vote(outputs, self.n_classes, self.first_wins_ties).argmax(axis=1)
        return agreeing(couple(self.slopes * outputs, self.n_classes), winners)

    def expression(self, outputs: Expression, known: Expression | None = None) -> Expression:
        """`known` has 1 for each class that takes part, if not all do."""
        size, log_odds = self.n_classes, outputs * self.slopes
        if size == 2 and known is None:
            return 1 / (1 + (log_odds.clip(-700, 700) * [1, -1]).exp())
        known = constant(np.ones(size)) if known is None else known
        pairs, upper = np.zeros((size, size), np.intp), np.triu_indices(size, 1)
        pairs[upper] = pairs.T[upper] = np.arange(len(upper[0]))
        is_second = np.tri(size, k=-1)  # [i, j] is about class i against class j

        limit = where(known.sum() > 2, 16, 700)
        chances = (1 / (1 + (-log_odds.clip(-limit, limit)).exp()))[pairs]
        wins = where(is_second > 0, chances, 1 - chances) * (1 - np.eye(size))
        shares = _couple_expression(wins * (known[:, None] * known), known)

        values = outputs[pairs] * (is_second - is_second.T)
        beats = (values > 0) * is_second + (values >= 0) * is_second.T
        votes = (beats * known).sum() + known * size
        if not self.first_wins_ties:
            strength = values.sum()
            votes = votes + strength / (3 * (abs(strength) + 1))
        return _agreeing_expression(shares, votes.argmax())

    def n_outputs(self, n_classes: int) -> int:
        return math.comb(n_classes, 2)

    def gradient(self, outputs: Floats, classes: Indices) -> Floats:
        """As if a class's odds against each rival were those of their own pair."""
        first, second = np.triu_indices(self.n_classes, 1)
        sides = 1.0 * (second == classes[:, None]) - (first == classes[:, None])
        shares = couple(self.slopes * outputs, self.n_classes)
        return sides * self.slopes * shares[:, first] * shares[:, second]


def vote(values: Floats, n_classes: int, first_wins_ties: bool) -> Floats:
    """Each class's wins, plus a fraction that grows with its summed decision values."""
    if n_classes == 2:
        return np.hstack([-values, values])
    first, second = np.eye(n_classes)[np.array(np.triu_indices(n_classes, 1))]
    votes = (values > 0) @ (second - first) + first.sum(axis=0)
    strength = values @ (second - first)
    scores = votes + strength / (3 * (np.abs(strength) + 1))
    if first_wins_ties:
        tied = np.flatnonzero(scores.argmax(axis=1) != votes.argmax(axis=1))
        scores[tied, votes[tied].argmax(axis=1)] = scores[tied].max(axis=1) + 1e-6
    return scores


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


def _couple_expression(wins: Expression, known: Expression) -> Expression:
    """As `couple`, by Gauss-Jordan elimination."""
    units = np.eye(known.shape[0])
    diagonal = (wins * wins).sum(axis=0) + (1 - known)
    system, shares = known[:, None] * known - wins * wins.transpose() + units * diagonal, known
    for place, unit in enumerate(units):
        pivot, column = system[place, place], system[:, place] - unit
        shares = shares - column * (shares[place] / pivot)
        system = system - column[:, None] * (system[place] / pivot)
    shares = shares.clip(1e-12) * known
    return shares / shares.sum()


def agreeing(shares: Floats, winners: Indices) -> Floats:
    """Where another class is likelier than the vote's winner, level them and tip the balance."""
    rows = np.flatnonzero(shares.argmax(axis=1) != winners)
    part, own = shares[rows], (np.arange(len(rows)), winners[rows])
    rivals = part >= part[own][:, None]
    levelled = np.where(rivals, ((part * rivals).sum(axis=1) / rivals.sum(axis=1))[:, None], part)
    levelled[own] *= 1 + 1e-9
    shares[rows] = levelled / levelled.sum(axis=1, keepdims=True)
    return shares


def _agreeing_expression(shares: Expression, winner: Expression) -> Expression:
    """As `agreeing`."""
    rivals = shares >= shares[winner]
    is_tipped = (winner == np.arange(shares.shape[0])) & (shares.argmax() != winner)
    levelled = where(rivals, shares @ rivals / rivals.sum(), shares) * where(is_tipped, 1 + 1e-9, 1)
    return levelled / levelled.sum()
