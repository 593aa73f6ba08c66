"""All that tuning may change, as one vector, and the gradient of the left-out loss in it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from surefit.learners.span.kernel import SpanKernel
from surefit.learners.span.link import Loss
from surefit.learners.span.loops import by_distance, mirror, pulls
from surefit.learners.span.units import Points
from surefit.learners.span.warping import Axis
from surefit.numerics import lapack
from surefit.numerics.arrays import Array, Floats, Indices

_f32: Any = np.float32
_SHARED = 4  # the ridge, both scales of distance, and the detail
_RIDGE, _LINEAR, _QUADRATIC, _DETAIL = 0.37, 0.37, 0.08, 0.135  # where they start
_LEAST_RIDGE = 1.5e-3  # single precision gives out below it
_ROUGHNESS = 4  # how fast pieces cease to stretch alike, over the length of an axis
_LOCAL_FREEDOM = 2.0

# At these numbers of rows, and in between by interpolation:
_ROWS = 200, 1500, 8000
_PIECES = 4, 6, 12
_BENDING = 0.1, 0.8, 1.0
_FREEDOM = 1.0, 1.0, 1.5

# For the shared parameters, the loss's own, the axes' weights and their pieces:
_PRECISIONS = 0.3, 1.0, 1.0, 1.0
_STRIDES = 0.35, 0.14, 0.35, 0.35


@dataclass(frozen=True)
class Setting:
    kernel: SpanKernel
    ridge: float
    slopes: Floats  # pieces by axes: how far each piece of an axis is stretched
    own: Floats  # the loss's parameters


@dataclass(frozen=True)
class Hyperparameters:
    """The vector holds logarithms of factors on a starting point. Its prior is normal around 0.

    Each number axis is cut in pieces of equal length, and neighbouring pieces stretch alike.
    """

    kernel: SpanKernel
    ridge: float
    loss: Loss
    freedom: float  # the prior's deviation for the logarithm of an axis's weight
    bends: Floats  # a square root of the prior's covariance among pieces
    low: Array
    length: Array  # of each axis's pieces

    @classmethod
    def first(cls, points: Array, nominal: Array, loss: Loss) -> "Hyperparameters":
        """Starts with equal weights. More rows earn more pieces and a looser prior."""
        n_pieces, bending, freedom = (
            float(np.interp(np.log(len(points)), np.log(_ROWS), values))
            for values in (_PIECES, _BENDING, _FREEDOM)
        )
        some, unit = points[:: 1 + len(points) // 2000], np.where(nominal, 2.0, 1.0)
        linear, quadratic = (
            unit / max(SpanKernel(nominal, *weights, 0.0).spread(some).sum(), 0.1)
            for weights in ((unit, 0 * unit), (0 * unit, unit))
        )
        kernel = SpanKernel(nominal, _LINEAR * linear, _QUADRATIC * quadratic, _DETAIL)
        steps = np.arange(round(n_pieces))
        likeness = np.exp(-_ROUGHNESS * np.abs(steps[:, None] - steps) / len(steps))
        low = points.min(axis=0)
        length = np.maximum(points.max(axis=0) - low, _f32(1e-6)) / len(steps)
        bends = bending * np.linalg.cholesky(likeness)
        return cls(kernel, _RIDGE, loss, freedom, bends, low, length)

    @classmethod
    def around(cls, kernel: SpanKernel, ridge: float, loss: Loss) -> "Hyperparameters":
        """Starts from a tuned kernel, and stretches nothing."""
        return cls(kernel, ridge, loss, _LOCAL_FREEDOM, np.zeros((0, 0)), *np.zeros((2, 1), _f32))

    @cached_property
    def _sizes(self) -> list[int]:
        n_axes = len(self.kernel.nominal)
        return [_SHARED, self.loss.n_parameters, n_axes, len(self.bends) * n_axes]

    @property
    def precisions(self) -> Floats:
        return np.repeat(_PRECISIONS, self._sizes)

    @property
    def strides(self) -> Floats:
        return np.repeat(_STRIDES, self._sizes)

    def setting(self, vector: Floats) -> Setting:
        shared, own, weights, bends = np.split(vector, np.cumsum(self._sizes)[:-1])
        ridge, linear, quadratic, detail = np.exp(shared).tolist()
        start, weights = self.kernel, np.exp(self.freedom * weights)
        linear, quadratic = linear * weights * start.linear, quadratic * weights * start.quadratic
        kernel = SpanKernel(start.nominal, linear, quadratic, detail * start.detail)
        slopes = np.exp(self.bends @ bends.reshape(len(self.bends), len(weights)))
        return Setting(kernel, max(ridge * self.ridge, _LEAST_RIDGE), slopes, own)

    def stretched(self, axis: Axis, index: int, setting: Setting) -> Axis:
        if axis.nominal:
            return axis
        marks = self.low[index] + np.arange(len(self.bends) + 1.0) * self.length[index]
        moved = np.append(0, np.cumsum(setting.slopes[:, index])) * self.length[index]
        values, gap = np.interp(axis.values, marks, moved), np.interp(axis.gap, marks, moved)
        return replace(axis, values=values, gap=float(gap))

    def gradient(self, vector: Floats, block: Points) -> tuple[float, Floats]:
        """The block's left-out loss, and its gradient."""
        setting, points = self.setting(vector), block.points
        kernel, nominal = setting.kernel, self.kernel.nominal
        # Pieces by points by axes: how much of each piece lies below each coordinate.
        pieces = np.arange(len(self.bends), dtype=_f32)[:, None, None]
        covered = points - (self.low + pieces * self.length)
        np.minimum(np.maximum(covered, 0, out=covered), self.length, out=covered)
        if len(pieces):
            stretched = np.einsum("bij,bj->ij", covered, setting.slopes.astype(_f32))
            points = np.where(nominal, points, stretched)

        # One allocation, which the allocator keeps for the next step. Several would be paged anew.
        matrix, broad, by_pair, spare = np.empty((4, len(points), len(points)), _f32)
        kernel.fill_both(points, matrix, broad)
        noise = np.maximum(setting.ridge / block.weights, _LEAST_RIDGE / 4)
        matrix.flat[:: len(points) + 1] += noise
        value, by_own = left_out_loss(matrix, block, self.loss, setting.own, by_pair, spare)
        by_ridge = by_pair.diagonal() @ noise
        by_detail = by_distance(by_pair, broad, _f32(kernel.detail))

        axes = np.array(points.T, order="C")
        pull = np.zeros_like(axes)
        pulls(axes, nominal, by_pair, pull)
        ends = np.vstack([axes - axes.mean(axis=1, keepdims=True), np.ones(len(points), _f32)])
        sums, centred = lapack.times_symmetric(ends, by_pair), ends[:-1]
        spring = centred * sums[-1] - sums[:-1]  # like the pull, for squared distances
        by_linear, by_quadratic = (
            weights * np.where(nominal, pull.sum(axis=1), (force * centred).sum(axis=1))
            for weights, force in ((kernel.linear, pull), (kernel.quadratic, spring))
        )
        by_point = (pull.T * kernel.linear + spring.T * 2 * kernel.quadratic) * ~nominal
        by_slope = np.einsum("bij,ij->bj", covered, by_point.astype(_f32, order="C"))
        shared = [by_ridge, by_linear.sum(), by_quadratic.sum(), by_detail]
        by_weight = self.freedom * (by_linear + by_quadratic)
        by_bend = self.bends.T @ (by_slope * setting.slopes)
        return value, np.concatenate([shared, by_own, by_weight, by_bend.ravel()])


_NEGLIGIBLE = 1e-9  # smaller gradients would make subnormal products, which are slow


def left_out_loss(
    matrix: Array, block: Points, loss: Loss, own: Floats, by_pair: Array, spare: Array
) -> tuple[float, Floats]:
    """The loss, and its gradient in the loss's `own` parameters. That in `matrix` fills `by_pair`.

    `matrix` is the lower triangle of the kernel plus the ridge, and is overwritten by its inverse
    A. The coefficients are a = A y and the left-out residuals r = S a, where S holds the spans.
    With u = S dloss/dr, the gradient is the symmetric part of A B A - A u a', where B has
    u_i . r_k for rows i and k of one group. Only its lower triangle is set.
    """
    lapack.factor(matrix)
    lapack.invert(matrix)
    lapack.square(matrix)
    mirror(matrix)
    alphas, diagonal = matrix @ block.residuals, matrix.diagonal()[:, None]
    spans = None if block.groups is None else _group_spans(matrix, block.groups)
    residuals = alphas / diagonal if spans is None else spans @ alphas
    value, by_output, by_own = loss(block.targets - residuals, block.targets, block.weights, own)
    by_residual = np.where(np.abs(by_output) > _NEGLIGIBLE, -by_output, 0).astype(np.float32)
    by_pair[:] = 0
    if spans is None:
        pushes = by_residual / diagonal
        middle = (pushes * residuals).sum(axis=1)
        for sign in (1.0, -1.0):  # B is diagonal, so two Gram matrices do it in half the work
            rows = np.flatnonzero(sign * middle > _NEGLIGIBLE)
            scaled = matrix.take(rows, axis=0, out=spare[: len(rows)], mode="clip")
            scaled *= np.sqrt(sign * middle[rows, None])
            lapack.add_gram(by_pair, scaled, sign)
    else:
        pushes, (rows, columns) = spans @ by_residual, spans.tocoo().coords
        middle = csr_array(((pushes[rows] * residuals[columns]).sum(axis=1), (rows, columns)))
        lapack.add_symmetric_product(by_pair, matrix, middle @ matrix, 0.5)
    lapack.add_symmetric_product(by_pair, pushes.T @ matrix, alphas.T.copy(), -0.5)
    return value, by_own


def _group_spans(inverse: Array, groups: Indices) -> csr_array:
    """For each group, the inverse of its block. For a lone row, that is its squared span."""
    _, starts, sizes = np.unique(groups, return_index=True, return_counts=True)
    parts = []
    for size in np.unique(sizes):
        members = starts[sizes == size, None] + np.arange(size)
        rows, columns = np.broadcast_arrays(members[:, :, None], members[:, None, :])
        parts.append((np.linalg.inv(inverse[rows, columns]).ravel(), rows.ravel(), columns.ravel()))
    values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    return csr_array((values, (rows, columns)), shape=inverse.shape)
