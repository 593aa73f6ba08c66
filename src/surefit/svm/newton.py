"""Newton's method for the squared hinge loss (Keerthi and DeCoste 2005).

Given its support vectors, such an SVM is a ridge regression on them. Each step solves that
regression exactly, so a large C or a wide kernel, which stall SMO, cost nothing extra. The
regression's Cholesky factor also gives the spans.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

import numpy as np

from surefit.core import lapack
from surefit.core.data import Array, Floats, Indices
from surefit.core.threads import stop_if_cancelled
from surefit.svm.gram import KernelMatrix

_MAX_STEPS = 60
_ON_THE_MARGIN = 1e-9


class Regression(Protocol):
    """A ridge regression of the signs on some rows. Its arrays cover all rows."""

    support: Indices
    beta: Floats
    bias: float
    normal: Floats | None
    values: Floats

    def left_out_residuals(self) -> Floats:
        """For each support row, sign minus prediction, had it been left out. Call it once."""


def factor_with_jitter(build: Callable[[], Array], extra: Floats) -> Array:
    """The Cholesky factor of build() + diag(extra), nudged if rounding has made it indefinite."""
    for jitter in (0.0, 1e-6, 1e-4, 1e-2):
        stop_if_cancelled()
        matrix = build()
        diagonal = matrix.reshape(-1)[:: len(matrix) + 1]
        diagonal += extra + jitter * (diagonal + diagonal.mean()) if jitter else extra
        with suppress(np.linalg.LinAlgError):
            lapack.factor(matrix)
            return matrix
    raise np.linalg.LinAlgError("the kernel matrix is not positive semi-definite")


class BorderedSystem:
    """The equations (K + ridge) beta + bias = targets and sum(beta) = 0, on some rows."""

    def __init__(
        self,
        kernel: KernelMatrix,
        rows: Indices,
        ridge: Floats,
        targets: Floats,
        dtype: type = np.float64,
    ) -> None:
        self.lower = factor_with_jitter(lambda: kernel.lower_triangle(rows, dtype), ridge)
        solved = lapack.solve_vector(self.lower, targets)
        self.ones_solution = lapack.solve_vector(self.lower, np.ones(len(rows)))
        self.bias = float(solved.sum() / self.ones_solution.sum())
        self.beta = solved - self.bias * self.ones_solution

    def squared_spans(self) -> Floats:
        """Each row's squared distance to the affine hull of the others. Call it last."""
        lapack.invert(self.lower)
        diagonal = np.einsum("ij,ij->j", self.lower, self.lower).astype(np.float64)
        bordered = diagonal - self.ones_solution**2 / self.ones_solution.sum()
        return 1 / np.maximum(bordered, 1e-12 * diagonal)


class KernelRegression:
    normal: Floats | None = None

    def __init__(
        self, kernel: KernelMatrix, signs: Floats, ridge: Floats, support: Indices
    ) -> None:
        self._kernel, self.support = kernel, support
        self._system = BorderedSystem(kernel, support, ridge[support], signs[support])
        self.bias = self._system.bias
        self.beta = np.zeros(len(signs))
        self.beta[support] = self._system.beta
        self.values = kernel.subtract_product(-self.beta, np.full(len(signs), self.bias))

    def left_out_residuals(self) -> Floats:
        return self._system.beta * self._system.squared_spans()


class LinearRegression:
    """The same regression for the linear kernel, in as many unknowns as there are columns."""

    normal: Floats | None

    def __init__(self, X: Floats, signs: Floats, ridge: Floats, support: Indices) -> None:
        self.support = support
        costs = 1 / ridge[support]
        self._shares = costs / costs.sum()
        rows, roots = X[support], np.sqrt(costs)
        centre = self._shares @ rows
        self._design = design = (rows - centre) * roots[:, None]
        self._lower = factor_with_jitter(lambda: design.T @ design, np.ones(X.shape[1]))
        self.normal = lapack.solve_vector(self._lower, (signs[support] * roots) @ design)
        self.bias = float(self._shares @ signs[support] - centre @ self.normal)
        self.values = X @ self.normal + self.bias
        self._residuals = (signs - self.values)[support]
        self.beta = np.zeros(len(signs))
        self.beta[support] = costs * self._residuals

    def left_out_residuals(self) -> Floats:
        lapack.invert(self._lower)
        whitened = self._design @ np.tril(self._lower).T
        leverage = self._shares + np.einsum("ij,ij->i", whitened, whitened)
        return self._residuals / np.maximum(1 - leverage, 1e-12)


def minimise(
    regress: Callable[[Indices], Regression], signs: Floats, ridge: Floats, support: Indices
) -> tuple[Regression, bool]:
    """Find the support vectors, from a guess. Returns their regression, and if it is optimal."""
    fit = regress(support)
    beta, values = fit.beta, fit.values
    for _ in range(_MAX_STEPS):
        slack = 1 - signs * fit.values
        slack[fit.support] *= -1
        if slack.max() <= _ON_THE_MARGIN:
            return fit, True
        inside = np.flatnonzero(signs * values < 1)
        if len(inside) == 0:
            inside = np.argsort(signs * values)[:2]
        fit = regress(inside)
        length = _step_length(signs, ridge, values, fit.beta - beta, fit.values - values)
        beta, values = beta + length * (fit.beta - beta), values + length * (fit.values - values)
    return fit, False


def _step_length(
    signs: Floats, ridge: Floats, values: Floats, beta_change: Floats, value_change: Floats
) -> float:
    """The share of a step that minimises the primal objective, whose slope is piecewise linear."""
    slack, shrink = 1 - signs * values, signs * value_change
    start, curvature, pull = beta_change @ values, beta_change @ value_change, shrink / ridge
    low, high, length = 0.0, 1.0, 1.0
    for _ in range(30):
        active = pull * (slack > length * shrink)
        constant, rate = float(start - active @ slack), float(curvature + active @ shrink)
        low, high = (length, high) if constant + rate * length < 0 else (low, length)
        root = -constant / rate if rate > 0 else high
        if abs(root - length) < 1e-6 or low == 1.0:
            break
        length = root if low < root < high else (low + high) / 2
    return float(length)
