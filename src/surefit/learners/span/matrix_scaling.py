"""Lets each class's probability draw on the other classes' outputs.

Least squares on one class against the rest hides a class that lies between others, as a middle
grade does. The outputs of its neighbours show where it is.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from surefit.learners.span.link import Link, softmax
from surefit.numerics.arrays import Array, Floats

_DEVIATIONS = 1.5, 5.0, 15.0, 50.0  # of the prior
_WORTH_A_STEP = 0.995
_ROWS_PER_CLASS = 20
_CONSTANT = 0.3  # an input, for the offsets


def mixed(link: Link, outputs: Array, targets: Array, weights: Floats) -> Link:
    """Loosens the prior for as long as each half of the left-out rows gains from the other."""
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
        shares = softmax(factor * self.logits + self.inputs @ matrix)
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
            units * minimize(objective, start / units, jac=True, bounds=bounds, options=options).x
        )
