"""The compiled loops for the kernel's values and its derivatives."""

from typing import Any

import numpy as np

from surefit.learners.span.kernel import SHARPNESS, TILE
from surefit.numerics.arrays import Array
from surefit.numerics.compilation import fused, inner, lean, lean_vectorised, widest_vectors
from surefit.numerics.threads import stop_if_cancelled

_f32: Any = np.float32
_SERIES = tuple(map(_f32, (1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2)))
_RUN = 64  # values in one pass of a vectorised loop


def fill(points: Array, others: Array, metric: Array, detail: float, lead: int, out: Array) -> None:
    """Row i of `out` ends before column i + lead."""
    points, row = np.require(points, _f32, ["C", "W"]), _by_axis(np.zeros((TILE, 1)))[0]
    for start in range(0, len(others), TILE):
        stop_if_cancelled()
        tile = _by_axis(others[start : start + TILE])
        _fill(points, tile, metric, _f32(detail), lead, out, start, row)


def _by_axis(points: Array) -> Array:
    """One axis in each row, aligned and padded with zeros, so that no loop has a scalar end."""
    shape = points.shape[1], len(points) + -len(points) % _RUN
    room = np.zeros(shape[0] * shape[1] + 16, _f32)
    axes = room[-room.ctypes.data % 64 // 4 :][: shape[0] * shape[1]]
    axes = axes.reshape(shape)
    axes[:, : len(points)] = points.T
    return axes


@inner
def _sharp(broad: float) -> float:
    """To the power SHARPNESS. The floor keeps later products from going subnormal, and slow."""
    square = broad * broad if broad > _f32(0.05) else _f32(0.0025)
    return (square * square) * (square * square)


@lean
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
    """The tile's columns begin at `start`. `kernel._plain_values` must round just as this does."""
    widest_vectors()
    last, (e6, e5, e4, e3, e2) = len(tile) - 1, _SERIES
    for i in range(len(points)):
        kept = out[i, start : min(i + lead, start + TILE)]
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
                total = fused(t1, fused(v1, t1, w1), fused(t0, fused(v0, t0, w0), row[k]))
                row[k] = fused(t3, fused(v3, t3, w3), fused(t2, fused(v2, t2, w2), total))
        # exp by a polynomial, which vectorises.
        for k in range(n):
            power = (row[k] if row[k] < _f32(20) else _f32(20)) * _f32(-1 / np.log(2.0))
            whole = np.int32(power + _f32(127.5))
            r = (power - _f32(np.int32(whole - 127))) * _f32(np.log(2.0))
            tail = fused(fused(fused(e6, r, e5), r, e4), r, e3)
            series = fused(fused(fused(tail, r, e2), r, _f32(1)), r, _f32(1))
            broad = np.int32(whole << 23).view(np.float32) * series
            row[k] = broad + detail * _sharp(broad)
        for k in range(len(kept)):
            kept[k] = row[k]


@lean_vectorised
def sharpen(broad: Array, detail: float, whole: Array) -> None:
    for i in range(len(broad)):
        for k in range(i + 1):
            whole[i, k] = broad[i, k] + detail * _sharp(broad[i, k])


@lean_vectorised
def mirror(matrix: Array) -> None:
    """Copy the lower triangle to the upper one."""
    for i in range(len(matrix)):
        for k in range(i):
            matrix[k, i] = matrix[i, k]


@lean_vectorised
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


@lean_vectorised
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
