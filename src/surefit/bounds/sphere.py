"""The smallest sphere around some points, from their kernel matrix."""

import math

import numpy as np

from surefit.bounds._catalogue import MATRIX, formula
from surefit.numerics.arrays import Floats
from surefit.numerics.errors import InputError


@formula(
    "transductive",
    "The sphere is around these points, and says nothing of others.",
    "Miao and Liao, section 3.2",
    kernel_matrix=MATRIX,
)
def enclosing_sphere(kernel_matrix: Floats) -> float:
    """The radius of the smallest sphere around the points in feature space. It never errs low."""
    from scipy.optimize import nnls  # slow to import, and seldom needed

    K, n = kernel_matrix, len(kernel_matrix)
    if (
        K.shape != (n, n)
        or not np.allclose(K, K.T)
        or np.linalg.eigvalsh(K)[0] < -1e-8 * np.abs(K).sum()
    ):
        raise InputError("kernel_matrix must be square, symmetric and positive semi-definite.")
    K = K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()
    scale = float(K.diagonal().max())
    if scale <= 0:
        return 0.0
    # A heavy penalty stands in for sum(mix) = 1, which makes this a non-negative least squares.
    penalty = 1e4
    lower = np.linalg.cholesky(K / scale + penalty + 1e-7 * np.eye(n))
    target = np.linalg.solve(lower, K.diagonal() / (2 * scale) + penalty)
    mix = nnls(lower.T, target, maxiter=100 * n)[0]
    mix /= mix.sum()
    return math.sqrt(float((K.diagonal() - 2 * K @ mix).max() + mix @ K @ mix))
