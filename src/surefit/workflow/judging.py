"""Compares learners by the Brier score of their left-out probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from surefit.certificate.views import Anatomy
from surefit.core.data import Array, Floats, Indices
from surefit.core.left_out import LeftOut, Training
from surefit.core.protocols import Learner
from surefit.core.weights import sample_weights

_CLEARLY = 0.5  # standard errors of the difference
_LITTLE_SKILL, _PRICE_OF_SIMPLICITY = 0.05, 0.02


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
    brier: Floats
    wrong: Array
    codes: Indices  # of the true classes

    @classmethod
    def of(cls, learner: Learner, seen: Training) -> "Losses":
        return cls.scoring(learner.left_out(seen), seen.y, learner.classes_)

    @classmethod
    def scoring(cls, found: LeftOut, y: Array, classes: Array) -> "Losses":
        truth, shares = y[found.rows, None] == classes, found.probabilities
        wrong = ~truth[np.arange(len(truth)), shares.argmax(axis=1)]
        return cls(found.rows, np.square(shares - truth).sum(axis=1), wrong, truth.argmax(axis=1))

    def on(self, rows: Indices) -> "Losses":
        places = np.searchsorted(self.rows, rows)
        return Losses(rows, self.brier[places], self.wrong[places], self.codes[places])


@dataclass(frozen=True)
class Gap:
    """One learner's mean losses less another's, on the rows that both have answered for."""

    error: float
    brier: float
    noise: float  # the standard error of `brier`
    skill: float  # how far the second is ahead of a model that knows only the classes' shares

    @classmethod
    def between(cls, first: Losses, second: Losses, weights: Floats) -> "Gap":
        rows = np.intersect1d(first.rows, second.rows)
        first, second, shares = first.on(rows), second.on(rows), _shares(weights[rows])
        excess = first.brier - second.brier
        noise = np.linalg.norm(shares * (excess - shares @ excess))
        error = shares @ first.wrong - shares @ second.wrong
        skill = 1 - np.square(np.bincount(second.codes, shares)).sum() - shares @ second.brier
        return cls(float(error), float(shares @ excess), float(noise), max(float(skill), 0.0))

    @property
    def is_noise(self) -> bool:
        """Where classes are rare, so is evidence: a constant would pass on the noise alone."""
        return self.brier <= min(_CLEARLY * self.noise, _LITTLE_SKILL * self.skill)

    @property
    def is_worth_simplicity(self) -> bool:
        return self.error <= 1e-12 and self.brier <= _PRICE_OF_SIMPLICITY * self.skill


def _shares(weights: Floats) -> Floats:
    return weights / (weights.sum() or 1.0)


def compare(losses: Mapping[str, Losses], weights: Floats, simplest: str) -> list[dict[str, Any]]:
    """The first that is about as good as the best is `chosen`. The `simplest` gets more slack."""
    rows = reduce(np.intersect1d, (each.rows for each in losses.values()))
    losses, shares = {name: each.on(rows) for name, each in losses.items()}, _shares(weights[rows])
    best = min(losses.values(), key=lambda each: shares @ each.brier)

    def is_as_good(name: str) -> bool:
        gap = Gap.between(losses[name], best, weights)
        return gap.is_noise or (name == simplest and gap.is_worth_simplicity)

    chosen = next(filter(is_as_good, losses))
    return [
        {
            "model": name,
            "estimated_error": float(shares @ each.wrong),
            "brier_score": float(shares @ each.brier),
            "chosen": name == chosen,
        }
        for name, each in losses.items()
    ]
