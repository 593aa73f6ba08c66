"""Least squares with a tuned kernel: exactly, on centres, and on cells."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from surefit.learners.span.kernel import SpanKernel
from surefit.learners.span.units import Points
from surefit.numerics import lapack
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.progress import announce
from surefit.numerics.threads import Mapper, Task, stop_if_cancelled

_TILE, _PANEL, _CHUNK = 384, 256, 2048
_CHUNKS_AT_ONCE = 16
JITTER = 1e-3  # single precision cannot tell centres apart that are closer than this


@dataclass(frozen=True)
class LeastSquaresFit:
    coefficients: Array
    unexplained: Array  # each row's residual
    left_out: Array  # the residuals of the last rows, each with its group left out


def in_turn(task: Task, shared: Any, items: Iterable[Any]) -> list[Any]:
    return [task(shared, item) for item in items]


def solve_exactly(
    kernel: SpanKernel, ridge: float, sample: Points, n_left_out: int, run: Mapper = in_turn
) -> LeastSquaresFit:
    """`run` must share memory. The last `n_left_out` rows must be whole groups."""
    noise = (ridge / sample.weights).astype(np.float32)
    lower = factored(kernel, sample.points, noise, run)
    coefficients = sample.residuals.copy()
    lapack.solve(lower, coefficients)
    lapack.solve(lower, coefficients, transposed=True)
    # The last rows of the inverse need only the last rows of the factor.
    first = len(sample) - n_left_out
    cuts = np.unique([sample.group_start(row) for row in range(first, len(sample), _PANEL)])
    panels = pairwise([*cuts.tolist(), len(sample)])
    left_out = run(_left_out_panel, (lower, coefficients, sample.groups), panels)
    unexplained = coefficients * noise[:, None]
    return LeastSquaresFit(coefficients, unexplained, np.concatenate([coefficients[:0], *left_out]))


def factored(kernel: SpanKernel, points: Array, noise: Array, run: Mapper = in_turn) -> Array:
    """The Cholesky factor of K + diag(noise). If rounding defeats it, `noise` is raised."""
    for _ in range(8):
        try:
            return _factored(kernel, points, noise, run)
        except np.linalg.LinAlgError:
            noise[:] = np.maximum(noise, 8 * max(noise.min(), 1e-5))
    return _factored(kernel, points, noise, run)


def _factored(kernel: SpanKernel, points: Array, noise: Array, run: Mapper) -> Array:
    """Tile by tile, so that threads can share the work and Ctrl-C is heard."""
    lower = np.zeros((len(points),) * 2, np.float32)
    for start in range(0, len(points), _TILE):
        tiles = [slice(row, row + _TILE) for row in range(start, len(points), _TILE)]
        run(_reduce_tile, (lower, kernel, points, noise, tiles[0]), tiles)
        run(_finish_tile, (lower, tiles[0]), tiles[1:])
    return lower


def _reduce_tile(shared: tuple[Array, SpanKernel, Array, Array, slice], rows: slice) -> None:
    stop_if_cancelled()
    lower, kernel, points, noise, columns = shared
    tile, done = lower[rows, columns], lower[:, : columns.start]
    if rows == columns:
        tile[:] = kernel.within(points[rows])
        tile[np.diag_indices_from(tile)] += noise[rows]
        lapack.subtract_gram(tile, done[rows])
        lapack.factor(tile)
    else:
        tile[:] = kernel.between(points[rows], points[columns])
        lapack.subtract_product(tile, done[rows], done[columns])


def _finish_tile(shared: tuple[Array, slice], rows: slice) -> None:
    lower, columns = shared
    lapack.over_transposed(lower[rows, columns], lower[columns, columns])


def _left_out_panel(shared: tuple[Array, Array, Indices | None], ends: tuple[int, int]) -> Array:
    """With A the inverse, a group's left-out residuals r solve A[group, group] r = coefficients."""
    (lower, coefficients, groups), (start, stop) = shared, ends
    columns = np.eye(len(lower) - start, stop - start, dtype=np.float32)
    lapack.solve(lower[start:, start:], columns)
    if groups is None:
        return coefficients[start:stop] / np.einsum("ij,ij->j", columns, columns)[:, None]
    cuts = np.flatnonzero(np.diff(groups[start:stop])) + 1
    parts = zip(np.hsplit(columns, cuts), np.split(coefficients[start:stop], cuts), strict=True)
    return np.concatenate([np.linalg.solve(part.T @ part, own) for part, own in parts])


def whitening(kernel: SpanKernel, centres: Array) -> Array:
    """The inverse of the Cholesky factor of the centres' own kernel values."""
    lower = factored(kernel, centres, np.full(len(centres), JITTER, np.float32))
    lapack.invert(lower)
    return lower


def solve_on_centres(
    kernel: SpanKernel, ridge: float, sample: Points, centres: Array, run: Mapper
) -> Array:
    """The coefficients of the best expansion on these centres alone (Nyström's method)."""
    gram = np.diag(np.full(len(centres), ridge))
    moments = np.zeros((len(centres), sample.targets.shape[1]))
    shared = kernel, centres, whitening(kernel, centres)
    for first in range(0, len(sample), _CHUNK * _CHUNKS_AT_ONCE):
        announce(f"Fitting the broad shape: {first:,} of {len(sample):,} rows done")
        starts = range(first, len(sample), _CHUNK)[:_CHUNKS_AT_ONCE]
        for part in run(_moments, shared, [sample.take(slice(k, k + _CHUNK)) for k in starts]):
            gram += part[0]
            moments += part[1]
    solved = np.linalg.solve(gram + np.tril(gram, -1).T, moments)
    return (shared[2].T @ solved).astype(np.float32)


def _moments(shared: tuple[SpanKernel, Array, Array], chunk: Points) -> tuple[Array, Floats]:
    kernel, centres, lower = shared
    basis, roots = kernel.between(chunk.points, centres), np.sqrt(chunk.weights, dtype=np.float32)
    lapack.times_transposed(basis, lower)
    basis *= roots[:, None]
    gram = np.zeros_like(lower)
    lapack.add_gram(gram, basis)
    return gram, basis.T @ (chunk.residuals * roots[:, None])
