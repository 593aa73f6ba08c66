"""From a machine's outputs to class probabilities, and the loss that tuning lowers."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import scipy

from surefit.model.links import Link, Softmax
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.expression import Expression, where
from surefit.numerics.saved import SINGLE, expect, expect_array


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
class SoftplusLink(Link):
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
        return scipy.special.softmax(self.logits(outputs), axis=1)

    def expression(self, outputs: Expression) -> Expression:
        return Softmax().expression(self.logits_expression(outputs))

    def logits_expression(self, outputs: Expression) -> Expression:
        signs = [-1, 1] if len(self.mixing) < len(self.shares) else 1
        z = ((outputs * signs + self.shares) / self.widths).clip(-200)
        small = (-abs(z)).clip(-200).exp()  # there is no log1p, and 1 + small would lose a tiny one
        soft = z.clip(0) + where(small < 1e-8, small, (1 + small).log())
        return self.power * soft.log() + self.offsets + outputs @ self.mixing

    def rounding(self, errors: Floats) -> float:
        return float(np.max(errors * self.power / self.widths + errors @ np.abs(self.mixing)))

    def n_outputs(self, n_classes: int) -> int:
        expect(n_classes == len(self.shares), "probabilities")
        return len(self.mixing)

    def check(self) -> None:
        size = len(self.shares)
        for values in (self.shares, self.widths, self.offsets):
            expect_array(values, "f", (size,), "probabilities", SINGLE)
        expect_array(self.mixing, "f", (1 if size == 2 else size, size), "probabilities", SINGLE)
        expect(self.widths.min() > 0 and 0 <= self.power < 1e3, "probabilities")

    def logits(self, outputs: Array) -> Floats:
        own = self.power * np.log(_softplus(self.scaled(outputs))) + self.offsets
        return own + outputs @ self.mixing

    def scaled(self, outputs: Array) -> Floats:
        return np.maximum(_by_class(outputs, self.shares) / self.widths, -200)


def _by_class(outputs: Array, shares: Floats) -> Floats:
    """Plus the shares. Each class's are contiguous, as NumPy is slow along a short row."""
    own = np.array([-outputs[:, 0], outputs[:, 0]]) if len(shares) == 2 else outputs.T
    return np.add(own, shares[:, None], order="C").T


def _softplus(z: Floats) -> Floats:
    return np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))


@dataclass(frozen=True)
class LogLoss:
    shares: Floats
    n_parameters: int = 3
    least_steps: int = 22

    def targets(self, codes: Indices) -> Array:
        columns = np.arange(len(self.shares) == 2, len(self.shares))
        return (codes[:, None] == columns) - self.shares[columns].astype(np.float32)

    def link(self, parameters: Floats) -> SoftplusLink:
        """At 0, a probability is its output, but for a soft floor."""
        power, roots = float(np.exp(parameters[0])), np.sqrt(self.shares)
        offsets = (power + 2 * parameters[2]) * np.log(roots)
        mixing = np.zeros((1 if len(roots) == 2 else len(roots), len(roots)))
        return SoftplusLink(self.shares, np.exp(parameters[1] - 2) * roots, power, offsets, mixing)

    def __call__(
        self, outputs: Array, targets: Array, weights: Floats, parameters: Floats
    ) -> tuple[float, Floats, Floats]:
        link = self.link(parameters)
        z, truth = link.scaled(outputs), _by_class(targets, self.shares)
        soft = _softplus(z)
        logs = np.log(soft)
        excess = scipy.special.softmax(link.power * logs + link.offsets, axis=1)
        value = -weights @ (truth * np.log(excess + 1e-30)).sum(axis=1)
        excess -= truth
        excess *= weights[:, None]
        by_z = excess * np.expm1(-soft) / soft * (z > -200) * -link.power
        by_share = excess.sum(axis=0) @ np.log(self.shares)
        by_power = link.power * ((excess * logs).sum() + by_share / 2)
        by_output = by_z / link.widths
        by_output = by_output[:, 1:] - by_output[:, :1] if len(self.shares) == 2 else by_output
        return float(value), by_output, np.array([by_power, -(by_z * z).sum(), by_share])


@dataclass(frozen=True)
class PowerLoss:
    """exp(-|residual / scale|^power) at its best scale. With squares, a few rows would steer."""

    power: float = 1.25
    n_parameters, least_steps = 0, 16

    def __call__(
        self, outputs: Array, targets: Array, weights: Floats, parameters: Floats
    ) -> tuple[float, Floats, Floats]:
        residuals = (outputs - targets)[:, 0].astype(np.float64)
        sizes = residuals**2 + 1e-10
        powers = weights * sizes ** (self.power / 2)
        total, mass = powers.sum(), weights.sum()
        slopes = mass / total * powers * residuals / sizes
        return float(mass / self.power * np.log(total / mass)), slopes[:, None], parameters[:0]


def calibrate(loss: Loss, outputs: Array, targets: Array, weights: Floats) -> Floats:
    """The loss's own parameters that suit these left-out outputs best, under a unit prior."""

    def objective(parameters: Floats) -> tuple[float, Floats]:
        value, _, gradient = loss(outputs, targets, weights, parameters)
        size, prior = len(outputs), float(parameters @ parameters) / 2
        return (value + prior) / size, (gradient + parameters) / size

    start, options = np.zeros(loss.n_parameters), {"maxiter": 20, "ftol": 1e-5}
    return scipy.optimize.minimize(
        objective, start, jac=True, bounds=[(-3, 3)] * len(start), options=options
    ).x


def fitted_link(loss: LogLoss, outputs: Array, targets: Array, weights: Floats) -> SoftplusLink:
    given = outputs, targets, weights
    return matrix_scaled(loss.link(calibrate(loss, *given)), *given)


_DEVIATIONS = 1.5, 5.0, 15.0, 50.0  # of the prior
_WORTH_A_STEP = 0.995
_ROWS_PER_CLASS = 20
_CONSTANT = 0.3  # an input, for the offsets


def matrix_scaled(
    link: SoftplusLink, outputs: Array, targets: Array, weights: Floats
) -> SoftplusLink:
    """Lets each class's probability draw on the other classes' outputs.

    Least squares on one class against the rest hides a class that lies between others, as a middle
    grade does. The prior is loosened for as long as each half of the rows gains from the other.
    """
    n, n_classes = outputs.shape
    if n_classes < 3 or n < _ROWS_PER_CLASS * n_classes:
        return link
    scales = 1 / np.sqrt(n_classes * link.shares)
    inputs = np.column_stack([outputs * scales, np.full(n, _CONSTANT)])
    columns = inputs, link.logits(outputs), targets + link.shares, weights
    whole, first, second = (
        _Regression(*(each[rows] for each in columns))
        for rows in (slice(n), slice(n // 2), slice(n // 2, n))
    )
    found = [np.zeros(1 + (n_classes + 1) * n_classes)] * 2
    least, chosen = whole.loss(found[0])[0], None
    for deviation in _DEVIATIONS:
        tried = [first.solve(deviation, found[0]), second.solve(deviation, found[1])]
        value = second.loss(tried[0])[0] + first.loss(tried[1])[0]
        if value > _WORTH_A_STEP * least:
            break
        found, least, chosen = tried, value, deviation
    if chosen is None:
        return link
    factor, matrix = whole.parts(whole.solve(chosen, np.mean(found, axis=0)))
    offsets, mixing = factor * link.offsets + _CONSTANT * matrix[-1], scales[:, None] * matrix[:-1]
    return replace(link, power=factor * link.power, offsets=offsets, mixing=mixing)


@dataclass(frozen=True)
class _Regression:
    """Logistic, with logits of factor * logits + inputs @ matrix."""

    inputs: Floats
    logits: Floats
    truth: Floats
    weights: Floats

    def parts(self, vector: Floats) -> tuple[float, Floats]:
        return 1 + float(vector[0]), vector[1:].reshape(-1, self.logits.shape[1])

    def loss(self, vector: Floats) -> tuple[float, Floats]:
        factor, matrix = self.parts(vector)
        shares = scipy.special.softmax(factor * self.logits + self.inputs @ matrix, axis=1)
        value = -self.weights @ (self.truth * np.log(shares + 1e-30)).sum(axis=1)
        excess = (shares - self.truth) * self.weights[:, None]
        return float(value), np.append(np.vdot(excess, self.logits), self.inputs.T @ excess)

    def solve(self, deviation: float, start: Floats) -> Floats:
        units = np.append(0.3, np.full(len(start) - 1, deviation))

        def objective(scaled: Floats) -> tuple[float, Floats]:
            (value, gradient), size = self.loss(scaled * units), len(self.weights)
            return float(value + scaled @ scaled / 2) / size, (gradient * units + scaled) / size

        bounds = [(-1 / units[0], 10)] + [(None, None)] * (len(start) - 1)
        options = {"maxiter": 30, "ftol": 1e-4}
        return (
            units
            * scipy.optimize.minimize(
                objective, start / units, jac=True, bounds=bounds, options=options
            ).x
        )
