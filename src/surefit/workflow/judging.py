"""Compares learners by the Brier score of their left-out probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from surefit.certificate.views import Anatomy
from surefit.data.weights import sample_weights
from surefit.learners.base import Learner
from surefit.learners.out_of_fold import LeftOut, Training
from surefit.numerics.arrays import Array, Floats, Indices

_CLEARLY = 0.5  # standard errors of the difference
_LITTLE_SKILL, _PRICE_OF_SIMPLICITY = 0.05, 0.02
_SMALL_AUC = 0.02


def left_out(
    model: Any, X: Any, y: Array, weights: Any = None, groups: Array | None = None
) -> LeftOut | None:
    """For the rows that a model was fitted to. None unless it ends in one of our learners."""
    anatomy = Anatomy.of(model)
    if not isinstance(anatomy.learner, Learner) or anatomy.resampled:
        return None
    seen = Training(anatomy.transform(X), y, sample_weights(weights, len(y)), groups)
    return anatomy.learner.left_out(seen)


@dataclass(frozen=True)
class Losses:
    """One learner's, on some of the training rows."""

    rows: Indices
    probabilities: Floats
    codes: Indices  # of the true classes

    @classmethod
    def of(cls, learner: Learner, seen: Training) -> "Losses":
        return cls.scoring(learner.left_out(seen), seen.y, learner.classes_)

    @classmethod
    def scoring(cls, found: LeftOut, y: Array, classes: Array) -> "Losses":
        return cls(found.rows, found.probabilities, (y[found.rows, None] == classes).argmax(axis=1))

    def on(self, rows: Indices) -> "Losses":
        places = np.searchsorted(self.rows, rows)
        return Losses(rows, self.probabilities[places], self.codes[places])

    @property
    def brier(self) -> Floats:
        truth = self.codes[:, None] == np.arange(self.probabilities.shape[1])
        return np.square(self.probabilities - truth).sum(axis=1)

    @property
    def wrong(self) -> Array:
        return self.probabilities.argmax(axis=1) != self.codes

    @property
    def misranked(self) -> float:
        """1 - AUC, averaged over the classes."""
        parts, present = [], np.unique(self.codes)
        for code in present if len(present) > 1 else ():
            own, scores = self.codes == code, self.probabilities[:, code]
            others = np.sort(scores[~own])
            below = others.searchsorted(scores[own]) + others.searchsorted(scores[own], "right")
            parts.append(1 - below.mean() / (2 * len(others)))
        return float(np.mean(parts or 0))


@dataclass(frozen=True)
class Gap:
    """One learner's mean losses less another's, on the rows that both have answered for."""

    error: float
    brier: float
    noise: float  # the standard error of `brier`
    skill: float  # how far the second is ahead of a model that knows only the classes' shares
    ranks_worse: bool

    @classmethod
    def between(cls, first: Losses, second: Losses, weights: Floats) -> "Gap":
        rows = np.intersect1d(first.rows, second.rows)
        first, second, shares = first.on(rows), second.on(rows), _shares(weights[rows])
        excess = first.brier - second.brier
        noise = np.linalg.norm(shares * (excess - shares @ excess))
        error = float(shares @ first.wrong - shares @ second.wrong)
        skill = 1 - np.square(np.bincount(second.codes, shares)).sum() - shares @ second.brier
        own, other = first.misranked, second.misranked
        # Folds cost a tree about 0.01: a leaf leans away from the rows that it did not see.
        ranks_worse = own > _SMALL_AUC and own - other > min(_SMALL_AUC, own / 3)
        return cls(error, float(shares @ excess), float(noise), max(skill, 0.0), ranks_worse)

    @property
    def is_noise(self) -> bool:
        """Where classes are rare, so is evidence: a constant would pass on the noise alone."""
        return self.brier <= min(_CLEARLY * self.noise, _LITTLE_SKILL * self.skill)

    @property
    def is_worth_simplicity(self) -> bool:
        return self.error <= 1e-12 and self.brier <= _PRICE_OF_SIMPLICITY * self.skill

    @property
    def is_clear_lead(self) -> bool:
        return self.brier < -_CLEARLY * self.noise


def _shares(weights: Floats) -> Floats:
    return weights / (weights.sum() or 1.0)


def compare(losses: Mapping[str, Losses], weights: Floats, simplest: str) -> list[dict[str, Any]]:
    """The first that is about as good as the best is `chosen`.

    The `simplest` gets more slack. But a few tied scores make poor rules for a goal, so without a
    clear lead it must also rank the rows as well as the best of the others.
    """
    rows = reduce(np.intersect1d, (each.rows for each in losses.values()))
    losses, shares = {name: each.on(rows) for name, each in losses.items()}, _shares(weights[rows])
    briers = {name: float(shares @ each.brier) for name, each in losses.items()}
    others = [name for name in losses if name != simplest] or [simplest]
    best = losses[min(others, key=briers.__getitem__)]

    def is_as_good(name: str) -> bool:
        gap = Gap.between(losses[name], best, weights)
        if name != simplest:
            return gap.is_noise
        is_level = gap.is_noise or gap.is_worth_simplicity
        return gap.is_clear_lead or (is_level and not gap.ranks_worse)

    chosen = next(filter(is_as_good, losses))
    return [
        {
            "model": name,
            "estimated_error": float(shares @ each.wrong),
            "brier_score": briers[name],
            "chosen": name == chosen,
        }
        for name, each in losses.items()
    ]
