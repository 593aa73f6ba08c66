"""The kernel, and the compiled loops for its values and its derivatives.

With t_j the distance on axis j, D = sum_j (linear_j t_j + quadratic_j t_j^2), and the kernel is
exp(-D) + detail exp(-SHARPNESS D). Each of the two terms is a product over the axes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surefit.numerics.arrays import Array, Floats
from surefit.numerics.compilation import vectorised, widest_vectors
from surefit.numerics.expression import Expression
from surefit.numerics.saved import Saved
from surefit.numerics.threads import stop_if_cancelled

SHARPNESS = 8
_f32: Any = np.float32
_RUN = 64  # values in one pass of a vectorised loop
_TILE = 512  # points whose coordinates stay in the processor's cache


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
        _sharpen(broad, _f32(self.detail), whole)

    def expand(self, points: Array, vectors: Array, coefficients: Array) -> Floats:
        """between(points, vectors) @ coefficients, summed in double precision."""
        sums = np.zeros((len(points), coefficients.shape[1]))
        for first in range(0, len(vectors), _TILE):
            tile, weights = vectors[first : first + _TILE], coefficients[first : first + _TILE]
            for start in range(0, len(points), _TILE // 2):
                rows = slice(start, start + _TILE // 2)
                sums[rows] += self.between(points[rows], tile) @ weights.astype(np.float64)
        return sums

    def _fill(self, points: Array, others: Array, detail: float, lead: int, out: Array) -> None:
        points = np.require(points, _f32, ["C", "W"])
        row = _by_axis(np.zeros((_TILE, 1)))[0]
        for start in range(0, len(others), _TILE):
            stop_if_cancelled()
            tile = _by_axis(others[start : start + _TILE])
            _fill(points, tile, self._metric, _f32(detail), lead, out, start, row)


def _by_axis(points: Array) -> Array:
    """One axis in each row, aligned and padded with zeros, so that no loop has a scalar end."""
    shape = points.shape[1], len(points) + -len(points) % _RUN
    room = np.zeros(shape[0] * shape[1] + 16, _f32)
    axes = room[-room.ctypes.data % 64 // 4 :][: shape[0] * shape[1]]
    axes = axes.reshape(shape)
    axes[:, : len(points)] = points.T
    return axes


@vectorised
def _sharp(broad: float) -> float:
    """To the power SHARPNESS. The floor keeps later products from going subnormal, and slow."""
    square = broad * broad if broad > _f32(0.05) else _f32(0.0025)
    return (square * square) * (square * square)


@vectorised
def _fill(
    points: Array,
    tile: Array,
    metric: Array,
    detail: float,
    lead: int,
    out: Array,
    start: int,
    row: Array,
) -> None:
    """Fill the tile's columns, which begin at `start`. Row i ends before column i + lead."""
    widest_vectors()
    last = len(tile) - 1
    for i in range(len(points)):
        kept = out[i, start : min(i + lead, start + _TILE)]
        n = (len(kept) + _RUN - 1) & -_RUN
        for k in range(n):
            row[k] = 0
        # Four axes at a time, or the loop waits on loads and stores. Axes past the last weigh 0.
        for j in range(0, last + 1, 4):
            j1, j2, j3 = min(j + 1, last), min(j + 2, last), min(j + 3, last)
            a0, a1, a2, a3 = points[i, j], points[i, j1], points[i, j2], points[i, j3]
            b0, b1, b2, b3 = tile[j], tile[j1], tile[j2], tile[j3]
            c0, c1, c2, c3 = metric[j, 0], metric[j + 1, 0], metric[j + 2, 0], metric[j + 3, 0]
            w0, w1, w2, w3 = metric[j, 1], metric[j + 1, 1], metric[j + 2, 1], metric[j + 3, 1]
            v0, v1, v2, v3 = metric[j, 2], metric[j + 1, 2], metric[j + 2, 2], metric[j + 3, 2]
            for k in range(n):
                t0, t1 = abs(a0 - b0[k]), abs(a1 - b1[k])
                t2, t3 = abs(a2 - b2[k]), abs(a3 - b3[k])
                t0, t1 = t0 if t0 < c0 else c0, t1 if t1 < c1 else c1
                t2, t3 = t2 if t2 < c2 else c2, t3 if t3 < c3 else c3
                first = t0 * (w0 + v0 * t0) + t1 * (w1 + v1 * t1)
                row[k] += first + t2 * (w2 + v2 * t2) + t3 * (w3 + v3 * t3)
        # exp by a polynomial, which vectorises.
        for k in range(n):
            power = (row[k] if row[k] < _f32(20) else _f32(20)) * _f32(-1 / np.log(2.0))
            whole = np.int32(power + _f32(127.5))
            r = (power - _f32(np.int32(whole - 127))) * _f32(np.log(2.0))
            tail = _f32(1 / 24) + r * (_f32(1 / 120) + r * _f32(1 / 720))
            series = _f32(1) + r * (_f32(1) + r * (_f32(1 / 2) + r * (_f32(1 / 6) + r * tail)))
            broad = np.int32(whole << 23).view(np.float32) * series
            row[k] = broad + detail * _sharp(broad)
        for k in range(len(kept)):
            kept[k] = row[k]


@vectorised
def _sharpen(broad: Array, detail: float, whole: Array) -> None:
    for i in range(len(broad)):
        for k in range(i + 1):
            whole[i, k] = broad[i, k] + detail * _sharp(broad[i, k])


@vectorised
def mirror(matrix: Array) -> None:
    """Copy the lower triangle to the upper one."""
    for i in range(len(matrix)):
        for k in range(i):
            matrix[k, i] = matrix[i, k]


@vectorised
def by_distance(pairs: Array, broad: Array, detail: float) -> float:
    """A gradient in the kernel becomes one in D, each pair once. Returns that in log(detail)."""
    by_detail = 0.0
    for i in range(len(pairs)):
        total = _f32(0)
        for k in range(i):
            sharp = detail * _sharp(broad[i, k])
            total += pairs[i, k] * sharp
            pairs[i, k] *= _f32(-2) * (broad[i, k] + _f32(SHARPNESS) * sharp)
        by_detail += 2 * total + pairs[i, i] * detail
        pairs[i, i] = 0
    return by_detail


@vectorised
def pulls(axes: Array, nominal: Array, pairs: Array, out: Array) -> None:
    """Add up the strict lower triangle of `pairs` by axis. `axes` holds one axis in each row.

    On a number axis each pair adds its value to its higher point and takes it from its lower one.
    On a nominal axis, a pair that differs adds its value to its later point.
    """
    for j in range(len(axes)):
        b, pull = axes[j], out[j]
        for i in range(len(b)):
            a, row, total = b[i], pairs[i], _f32(0)
            if nominal[j]:
                for k in range(i):
                    total += row[k] if b[k] != a else _f32(0)
            else:
                for k in range(i):
                    signed = row[k] if b[k] < a else -row[k]
                    total += signed
                    pull[k] -= signed
            pull[i] += total
