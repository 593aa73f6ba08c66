"""A link turns raw outputs into each class's probability, or into a number."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from surefit.numerics.arrays import Floats, Indices, at, gauss_legendre
from surefit.numerics.expression import Expression, refuse_export
from surefit.numerics.saved import Saved

_STEP = 1e-5
_LARGEST_LOG = 300  # PostgreSQL stops at a result that is too large, or too small


class Link(Saved, ABC):
    @abstractmethod
    def __call__(self, outputs: Floats) -> Floats:
        """Rows by classes or, for a number, by 1."""

    def expression(self, outputs: Expression) -> Expression:
        """The same, for one row. Without it, exports are refused."""
        refuse_export(self)

    def rounding(self, errors: Floats) -> float:
        """How far these errors in the outputs may move a class's log odds."""
        return float(errors.max())

    def n_outputs(self, n_classes: int) -> int:
        """The raw outputs that it takes for so many classes; a number counts as one."""
        return n_classes

    def is_linear_on(self, outputs: Floats) -> bool:
        return False

    def gradient(self, outputs: Floats, classes: Indices) -> Floats:
        """Of each row's value for its class."""
        moved = [at(self(outputs + step), classes) for step in _STEP * np.eye(outputs.shape[1])]
        return (np.column_stack(moved) - at(self(outputs), classes)[:, None]) / _STEP

    def mean_slopes(self, start: Floats, end: Floats, classes: Indices) -> Floats:
        """The mean gradient on the line between two raw outputs, mended to give the exact rise.

        With one output, that is the rise over the run.
        """
        run, nodes = end - start, zip(*gauss_legendre(3), strict=True)
        slopes = sum(weight * self.gradient(start + t * run, classes) for t, weight in nodes)
        missed = at(self(end), classes) - at(self(start), classes) - (slopes * run).sum(axis=1)
        return slopes + run * (missed / (np.square(run).sum(axis=1) + 1e-12))[:, None]


@dataclass(frozen=True)
class Identity(Link):
    """For terms whose outputs are already probabilities, or the number itself."""

    def __call__(self, outputs: Floats) -> Floats:
        return outputs

    def expression(self, outputs: Expression) -> Expression:
        return outputs

    def is_linear_on(self, outputs: Floats) -> bool:
        return True

    def mean_slopes(self, start: Floats, end: Floats, classes: Indices) -> Floats:
        return np.eye(end.shape[1])[classes]


@dataclass(frozen=True)
class Affine(Link):
    """centre + unit * output, but no less than `lowest`."""

    centre: float
    unit: float
    lowest: float

    def __call__(self, outputs: Floats) -> Floats:
        return np.maximum(self.centre + self.unit * outputs.astype(np.float64), self.lowest)

    def expression(self, outputs: Expression) -> Expression:
        return (self.centre + self.unit * outputs).clip(self.lowest)

    def is_linear_on(self, outputs: Floats) -> bool:
        return bool(self(outputs).min() > self.lowest)


@dataclass(frozen=True)
class Exponential(Link):
    """The log link: unit * exp(output)."""

    unit: float

    def __call__(self, outputs: Floats) -> Floats:
        return self.unit * np.exp(outputs.clip(-_LARGEST_LOG, _LARGEST_LOG))

    def expression(self, outputs: Expression) -> Expression:
        return self.unit * outputs.clip(-_LARGEST_LOG, _LARGEST_LOG).exp()


@dataclass(frozen=True)
class Softmax(Link):
    """From logits. Two classes need only the second one's."""

    def __call__(self, outputs: Floats) -> Floats:
        logits = np.hstack([0 * outputs, outputs]) if outputs.shape[1] == 1 else outputs
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def expression(self, outputs: Expression) -> Expression:
        logits = outputs * [0, 1] if outputs.shape == (1,) else outputs
        odds = (logits - logits.max()).clip(-_LARGEST_LOG).exp()
        return odds / odds.sum()

    def n_outputs(self, n_classes: int) -> int:
        return 1 if n_classes == 2 else n_classes
