"""From a machine's outputs to class probabilities, and the loss that tuning lowers."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.optimize import minimize

from surefit.numerics.arrays import Array, Floats, Indices

_POWER = 1.25


class Loss(Protocol):
    """A negative log likelihood of left-out outputs, with parameters of its own that start at 0."""

    @property
    def n_parameters(self) -> int: ...

    @property
    def least_steps(self) -> int:
        """Of tuning, on a small table."""

    def __call__(
        self, outputs: Array, targets: Array, weights: Floats, parameters: Floats
    ) -> tuple[float, Floats, Floats]:
        """The weighted sum, and its gradients in the outputs and in the parameters."""


@dataclass(frozen=True)
class Link:
    """Outputs estimate each class's probability less its share; two classes need only the second.

    With f = output + share, a class's logit is power log softplus(f / width) + offset, plus its
    column of outputs @ mixing.
    """

    shares: Floats
    widths: Floats
    power: float
    offsets: Floats
    mixing: Floats

    def __call__(self, outputs: Array) -> Floats:
        return softmax(self.logits(outputs))

    def logits(self, outputs: Array) -> Floats:
        own = self.power * np.log(_softplus(self.scaled(outputs))) + self.offsets
        return own + outputs @ self.mixing

    def scaled(self, outputs: Array) -> Floats:
        if outputs.shape[1] < len(self.shares):
            outputs = np.column_stack([-outputs, outputs])
        return np.maximum((outputs + self.shares) / self.widths, -200)


def _softplus(z: Floats) -> Floats:
    return np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class LogLoss:
    shares: Floats
    n_parameters: int = 3
    least_steps: int = 22

    def targets(self, codes: Indices) -> Array:
        columns = np.arange(len(self.shares) == 2, len(self.shares))
        return (codes[:, None] == columns) - self.shares[columns].astype(np.float32)

    def link(self, parameters: Floats) -> Link:
        """At 0, a probability is its output, but for a soft floor."""
        power, roots = float(np.exp(parameters[0])), np.sqrt(self.shares)
        offsets = (power + 2 * parameters[2]) * np.log(roots)
        mixing = np.zeros((1 if len(roots) == 2 else len(roots), len(roots)))
        return Link(self.shares, np.exp(parameters[1] - 2) * roots, power, offsets, mixing)

    def __call__(
        self, outputs: Array, targets: Array, weights: Floats, parameters: Floats
    ) -> tuple[float, Floats, Floats]:
        link, two = self.link(parameters), len(self.shares) == 2
        truth = (np.column_stack([-targets, targets]) if two else targets) + self.shares
        z = link.scaled(outputs)
        soft = _softplus(z)
        logs = np.log(soft)
        excess = softmax(link.power * logs + link.offsets)
        value = -weights @ (truth * np.log(excess + 1e-30)).sum(axis=1)
        excess -= truth
        excess *= weights[:, None]
        by_z = excess * link.power * -np.expm1(-soft) / soft * (z > -200)
        by_share = excess.sum(axis=0) @ np.log(self.shares)
        by_power = link.power * (np.vdot(excess, logs) + by_share / 2)
        by_output = by_z / link.widths
        by_output = by_output[:, 1:] - by_output[:, :1] if two else by_output
        return float(value), by_output, np.array([by_power, -np.vdot(by_z, z), by_share])


class PowerLoss:
    """exp(-|residual / scale|^_POWER) at its best scale. With squares, a few rows would steer."""

    n_parameters, least_steps = 0, 16

    def __call__(
        self, outputs: Array, targets: Array, weights: Floats, parameters: Floats
    ) -> tuple[float, Floats, Floats]:
        residuals = (outputs - targets)[:, 0].astype(np.float64)
        sizes = residuals**2 + 1e-10
        powers = weights * sizes ** (_POWER / 2)
        total, mass = powers.sum(), weights.sum()
        slopes = mass / total * powers * residuals / sizes
        return float(mass / _POWER * np.log(total / mass)), slopes[:, None], parameters[:0]


def calibrate(loss: Loss, outputs: Array, targets: Array, weights: Floats) -> Floats:
    """The loss's own parameters that suit these left-out outputs best, under a unit prior."""

    def objective(parameters: Floats) -> tuple[float, Floats]:
        value, _, gradient = loss(outputs, targets, weights, parameters)
        size, prior = len(outputs), float(parameters @ parameters) / 2
        return (value + prior) / size, (gradient + parameters) / size

    start, options = np.zeros(loss.n_parameters), {"maxiter": 20, "ftol": 1e-5}
    return minimize(objective, start, jac=True, bounds=[(-3, 3)] * len(start), options=options).x
