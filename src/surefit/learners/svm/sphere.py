"""The smallest sphere around the rows, in the kernel's feature space."""

import numpy as np

from surefit.learners.svm.gram import KernelMatrix
from surefit.numerics.arrays import Floats

_TOLERANCE = 1e-6
_MAX_STEPS = 2_000_000


def squared_radius(kernel: KernelMatrix, ridge: Floats) -> float:
    """R^2 under the kernel K + diag(ridge). It never errs on the small side.

    The centre is the mixture of rows that maximises sum(mix * K_ii) - mix'K mix, and R^2 is the
    farthest row's squared distance from it.
    """
    n = len(ridge)
    targets = (kernel.stored_diagonal + ridge) / 2
    mix = np.zeros(n)
    mix[0] = 1.0
    gradient = kernel.subtract_product(mix, targets - ridge * mix)
    tolerance = _TOLERANCE * (gradient.max() - gradient[0])  # the gap is on the scale of R^2
    box = ridge, np.zeros(n), np.full(n, np.inf)
    kernel.descend(box, mix, gradient, float(tolerance), _MAX_STEPS)
    return max(float(2 * gradient.max() + mix @ (targets - gradient)), 0.0)
