"""The left-out loss of least squares on a block of rows, and its gradient in the kernel."""

import numpy as np
from scipy.sparse import csr_array

from surefit.learners.span import algebra
from surefit.learners.span.kernel import mirror
from surefit.learners.span.link import Loss
from surefit.learners.span.sample import Sample
from surefit.numerics import lapack
from surefit.numerics.arrays import Array, Floats, Indices

_NEGLIGIBLE = 1e-9  # smaller gradients would make subnormal products, which are slow


def left_out_loss(
    matrix: Array, block: Sample, loss: Loss, own: Floats, by_pair: Array, spare: Array
) -> tuple[float, Floats]:
    """The loss, and its gradient in the loss's `own` parameters. That in `matrix` fills `by_pair`.

    `matrix` is the lower triangle of the kernel plus the ridge, and is overwritten by its inverse
    A. The coefficients are a = A y and the left-out residuals r = S a, where S holds the spans.
    With u = S dloss/dr, the gradient is the symmetric part of A B A - A u a', where B has
    u_i . r_k for rows i and k of one group. Only its lower triangle is set.
    """
    lapack.factor(matrix)
    lapack.invert(matrix)
    algebra.square(matrix)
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
            algebra.add_gram(by_pair, scaled, sign)
    else:
        pushes, (rows, columns) = spans @ by_residual, spans.tocoo().coords
        middle = csr_array(((pushes[rows] * residuals[columns]).sum(axis=1), (rows, columns)))
        algebra.add_symmetric_product(by_pair, matrix, middle @ matrix, 0.5)
    algebra.add_symmetric_product(by_pair, pushes.T @ matrix, alphas.T.copy(), -0.5)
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
