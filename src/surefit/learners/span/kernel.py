"""The span machine's kernel.

With t_j the distance on axis j, D = sum_j (linear_j t_j + quadratic_j t_j^2), and the kernel is
exp(-D) + detail exp(-SHARPNESS D). Each of the two terms is a product over the axes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surefit.numerics.arrays import Array, Floats
from surefit.numerics.expression import Expression
from surefit.numerics.saved import Saved
from surefit.numerics.startup import is_small_job

SHARPNESS = 8
_f32: Any = np.float32
TILE = 512  # points whose coordinates stay in the processor's cache


@dataclass(frozen=True)
class SpanKernel(Saved):
    """On an axis that is `nominal`, the distance is 0 between equal values and 1 otherwise."""

    nominal: Array
    linear: Floats
    quadratic: Floats
    detail: float

    @cached_property
    def _metric(self) -> Array:
        metric = np.zeros((len(self.nominal) + 3, 3), _f32)
        caps = np.where(self.nominal, 1.0, np.inf)
        metric[:-3] = np.column_stack([caps, self.linear, self.quadratic])
        return metric

    def spread(self, points: Array) -> Floats:
        """Each axis's part in the mean distance between these points."""
        apart = np.abs(points - np.roll(points, len(points) // 2, axis=0))
        apart = np.minimum(apart, self._metric[:-3, 0])
        return apart.mean(axis=0) * self.linear + np.square(apart).mean(axis=0) * self.quadratic

    def between(self, points: Array, others: Array) -> Array:
        """Kernel values in single precision. Points are rows of coordinates."""
        if is_small_job(10 * points.size * len(others)):
            return _plain_values(points, others, self._metric, self.detail)
        out = np.empty((len(points), len(others)), _f32)
        self._fill(points, others, self.detail, len(others), out)
        return out

    def expression(self, point: Expression, other: Expression) -> Expression:
        """As `between`. The weights are rounded as they are there; only the sums are finer."""
        caps, linear, quadratic = self._metric[:-3].T
        apart = abs(other - point).clip(high=caps)
        distance = (apart @ linear + (apart * apart) @ quadratic).clip(0, 20)
        return (-distance).exp() + (distance * -SHARPNESS).exp() * _f32(self.detail)

    def within(self, points: Array) -> Array:
        """The lower triangle of `between(points, points)`, with zeros above it."""
        out = np.zeros((len(points), len(points)), _f32)
        self._fill(points, points, self.detail, 1, out)
        return out

    def fill_both(self, points: Array, whole: Array, broad: Array) -> None:
        """The lower triangles of `within`, and of its first term alone."""
        self._fill(points, points, 0.0, 1, broad)
        _loops().sharpen(broad, _f32(self.detail), whole)

    def expand(self, points: Array, vectors: Array, coefficients: Array) -> Floats:
        """between(points, vectors) @ coefficients, summed in double precision."""
        sums = np.zeros((len(points), coefficients.shape[1]))
        for first in range(0, len(vectors), TILE):
            tile, weights = vectors[first : first + TILE], coefficients[first : first + TILE]
            for start in range(0, len(points), TILE // 2):
                rows = slice(start, start + TILE // 2)
                sums[rows] += self.between(points[rows], tile) @ weights.astype(np.float64)
        return sums

    def _fill(self, points: Array, others: Array, detail: float, lead: int, out: Array) -> None:
        _loops().fill(points, others, self._metric, detail, lead, out)


def _loops() -> Any:
    from surefit.learners.span import loops  # compiled, and so slow to load

    return loops


def _plain_values(points: Array, others: Array, metric: Array, detail: float) -> Array:
    """In NumPy, with each rounding where the compiled loop has it."""

    def fused(a: Any, b: Any, c: Any) -> Array:
        return (np.multiply(a, b, dtype=np.float64) + _f32(c)).astype(_f32)

    distances = np.zeros((len(points), len(others)), _f32)
    for own, theirs, (cap, linear, quadratic) in zip(points.T, others.T, metric, strict=False):
        apart = np.minimum(np.abs(np.subtract.outer(own, theirs, dtype=_f32)), cap)
        distances = fused(apart, fused(quadratic, apart, linear), distances)
    power = np.minimum(distances, _f32(20)) * _f32(-1 / np.log(2.0))
    whole = (power + _f32(127.5)).astype(np.int32)
    r, series = (power - (whole - 127).astype(_f32)) * _f32(np.log(2.0)), _f32(1 / 720)
    for factorial in (120, 24, 6, 2, 1, 1):
        series = fused(series, r, 1 / factorial)
    broad = (whole << 23).view(_f32) * series
    square = np.where(broad > _f32(0.05), broad * broad, _f32(0.0025))
    return broad + _f32(detail) * np.square(np.square(square))
