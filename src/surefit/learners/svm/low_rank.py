"""Newton's regression on more rows than can be factored, by conjugate gradients.

SMO stalls where the kernel is wide, and just there a few rows' kernel values explain nearly all the
others'. A linear regression on those (Nyström's features) is the preconditioner.
"""

from dataclasses import dataclass

import numpy as np

from surefit.learners.svm import newton
from surefit.learners.svm.gram import KernelMatrix
from surefit.numerics import lapack
from surefit.numerics.arrays import Floats, Indices, squared_norms

_FEATURE_VALUES, _FEWEST_FEATURES, _MOST_FEATURES = 2**22, 100, 600
_MOST_ITERATIONS, _PRECISION = 40, 1e-5


class NotLowRankError(Exception):
    """Conjugate gradients would be slower than SMO."""


@dataclass
class _Fit:
    support: Indices
    beta: Floats
    bias: float
    values: Floats
    precision: float = _PRECISION
    normal: Floats | None = None


class Sketch:
    """Features whose dot products are nearly the kernel's values."""

    def __init__(self, kernel: KernelMatrix, signs: Floats, ridge: Floats) -> None:
        self._kernel, self._signs, self._ridge, n = kernel, signs, ridge, len(signs)
        count = min(max(_FEATURE_VALUES // n, _FEWEST_FEATURES), _MOST_FEATURES, n)
        marks = np.arange(count) * n // count
        values = kernel.block(marks, np.arange(n))
        lower = newton.factor_with_jitter(lambda: values.take(marks, axis=1), ridge[marks] / 100)
        lapack.solve(lower, values)
        self._features, self._beta = np.ascontiguousarray(values.T), np.zeros(n)
        self._rough_ridge = ridge + np.maximum(kernel.diagonal - squared_norms(self._features), 0)
        self._passes = 0

    def likely_support(self, guess: Indices) -> Indices:
        """That of the features' own SVM."""
        return newton.minimise(self._roughly, self._signs, self._rough_ridge, guess)[0].support

    def _roughly(self, support: Indices) -> newton.LinearRegression:
        return newton.LinearRegression(self._features, self._signs, self._rough_ridge, support)

    def _times_kernel(self, beta: Floats) -> Floats:
        self._passes += 1  # to and fro, so that each pass starts on rows that are still cached
        return self._kernel.subtract_product(-beta, np.zeros(len(beta)), self._passes % 2 == 0)

    def regress(self, support: Indices) -> newton.Regression:
        """Each call starts from the last one's answer."""
        signs, ridge, rough = self._signs, self._ridge, self._roughly(support)
        beta, direction = np.zeros((2, len(signs)))
        beta[support] = self._beta[support] - self._beta[support].mean()
        self._beta, values, previous = beta, self._times_kernel(beta), np.inf
        for _ in range(_MOST_ITERATIONS):
            residuals = (signs - values - ridge * beta)[support]
            step, bias = rough.coefficients(residuals)  # they sum to zero, and so beta does
            residuals -= bias
            # While these are plainly the wrong rows, a rough answer will do.
            wrong_by = newton.violation(signs, values + bias, support)
            if np.abs(residuals).max() < max(_PRECISION / 2, wrong_by / 20):
                return _Fit(support, beta, bias, values + bias)
            size = float(residuals @ step)
            direction[support], previous = step + size / previous * direction[support], size
            change = self._times_kernel(direction)
            length = size / (direction @ (change + ridge * direction))
            beta += length * direction
            values += length * change
        raise NotLowRankError
