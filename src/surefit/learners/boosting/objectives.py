"""Losses of raw outputs, with their derivatives. Arrays are rows by outputs."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from surefit.numerics.arrays import Array, Floats

_LARGEST_LOG = 30


class Objective:
    """Half the squared error."""

    longest_step: ClassVar[float] = np.inf  # Newton's method overshoots where a loss is flat

    def start(self, targets: Array, weights: Array) -> Floats:
        """The best constant."""
        return np.average(targets, axis=0, weights=weights).astype(np.float64)

    def derivatives(self, raw: Array, targets: Array) -> tuple[Array, Array]:
        """The gradient, and the expected curvature."""
        return raw - targets, np.ones_like(raw)

    def losses(self, raw: Array, targets: Array) -> Array:
        """By row."""
        return np.square(raw - targets)[:, 0] / 2

    def dispersion(self, raw: Array, targets: Array, weights: Array) -> float:
        """What the losses are divided by to give a log likelihood."""
        gradient, curvature = self.derivatives(raw, targets)
        return float(np.mean(weights * (gradient**2 / curvature)[:, 0])) + 1e-12


class CrossEntropy(Objective):
    """The targets are the classes' shares. Two classes have one output, for the second."""

    longest_step = 4.0

    def start(self, targets: Array, weights: Array) -> Floats:
        shares = super().start(targets, weights).clip(1e-7, 1 - 1e-7)
        return np.log(shares if len(shares) > 1 else shares / (1 - shares))

    def derivatives(self, raw: Array, targets: Array) -> tuple[Array, Array]:
        if raw.shape[1] == 1:
            chances = 0.5 + 0.5 * np.tanh(0.5 * raw)
        else:
            chances = np.exp(np.maximum(raw - raw.max(axis=1, keepdims=True), -_LARGEST_LOG))
            chances /= chances.sum(axis=1, keepdims=True)
        return chances - targets, chances * (1 - chances) + 1e-6

    def losses(self, raw: Array, targets: Array) -> Array:
        if raw.shape[1] == 1:
            return (np.maximum(raw, 0) + np.log1p(np.exp(-np.abs(raw))) - targets * raw)[:, 0]
        raw = raw - raw.max(axis=1, keepdims=True)
        return np.log(np.exp(raw).sum(axis=1)) - (targets * raw).sum(axis=1)

    def dispersion(self, raw: Array, targets: Array, weights: Array) -> float:
        return 1.0


@dataclass(frozen=True)
class Tweedie(Objective):
    """Half the deviance, under a log link. A power of 1 is Poisson's, and 2 the gamma's."""

    power: float
    longest_step = 3.0

    def start(self, targets: Array, weights: Array) -> Floats:
        return np.log(super().start(targets, weights) + 1e-12)

    def derivatives(self, raw: Array, targets: Array) -> tuple[Array, Array]:
        mean = np.exp(raw.clip(-_LARGEST_LOG, _LARGEST_LOG))
        curvature = mean ** (2 - self.power)
        return curvature * (1 - targets / mean), curvature

    def losses(self, raw: Array, targets: Array) -> Array:
        raw, y = raw[:, 0].clip(-_LARGEST_LOG, _LARGEST_LOG), targets[:, 0].astype(np.float64)
        own = np.log(np.maximum(y, 1e-300))

        def rise(exponent: float) -> Array:
            return (np.exp(exponent * raw) - np.exp(exponent * own)) / exponent

        first = raw - own if self.power == 2 else rise(2 - self.power)
        return first - y * (raw - own if self.power == 1 else rise(1 - self.power))
