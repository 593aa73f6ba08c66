"""Newton's method for the squared hinge loss (Keerthi and DeCoste 2005).

Given its support vectors, such an SVM is a ridge regression on them. Each step solves that
regression exactly, so a large C or a wide kernel, which stall SMO, cost nothing extra. The
regression's Cholesky factor also gives the spans.
"""

import itertools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from surefit.learners.svm import newton
from surefit.learners.svm.gram import KernelMatrix
from surefit.numerics import lapack
from surefit.numerics.arrays import Array, Floats, Indices, squared_norms
from surefit.numerics.errors import InputError
from surefit.numerics.threads import stop_if_cancelled

_MAX_STEPS = 60
_ON_THE_MARGIN = 1e-9

_FEATURE_VALUES, _FEWEST_FEATURES, _MOST_FEATURES = 2**22, 100, 600
_MOST_ITERATIONS, _PRECISION = 40, 1e-5


class Regression(Protocol):
    """A ridge regression of the signs on some rows. Its arrays cover all rows."""

    support: Indices
    beta: Floats
    bias: float
    normal: Floats | None
    values: Floats
    precision: float  # of the values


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
    raise InputError(
        "The kernel is not positive semi-definite, which the squared hinge, tuning and "
        "probabilities need. Use another kernel, or loss='hinge' with a C of your own."
    )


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
    precision = _ON_THE_MARGIN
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
        """For each support row, sign minus prediction, had it been left out. Call it once."""
        return self._system.beta * self._system.squared_spans()


class LinearRegression:
    """The same regression for the linear kernel, in as many unknowns as there are columns."""

    precision = _ON_THE_MARGIN
    normal: Floats | None

    def __init__(self, X: Floats, signs: Floats, ridge: Floats, support: Indices) -> None:
        stop_if_cancelled()
        self.support, costs = support, 1 / ridge[support]
        self._shares, self._roots = costs / costs.sum(), np.sqrt(costs)
        self._design = design = X[support]
        self._centre = self._shares @ design
        design -= self._centre
        design *= self._roots[:, None]
        self._lower = factor_with_jitter(lambda: design.T @ design, np.ones(X.shape[1]))
        self.normal, self.bias = self._solve(signs[support])
        self.values = X @ self.normal + self.bias
        self._residuals = (signs - self.values)[support]
        self.beta = np.zeros(len(signs))
        self.beta[support] = costs * self._residuals

    def _solve(self, targets: Floats) -> tuple[Floats, float]:
        normal = lapack.solve_vector(self._lower, (targets * self._roots) @ self._design)
        return normal, float(self._shares @ targets - self._centre @ normal)

    def coefficients(self, targets: Floats) -> tuple[Floats, float]:
        """The support rows' beta, and the bias, for other targets."""
        (normal, bias), roots = self._solve(targets), self._roots
        beta = roots * (roots * (targets - self._shares @ targets) - self._design @ normal)
        return beta - self._shares * beta.sum(), bias

    def left_out_residuals(self) -> Floats:
        lapack.invert(self._lower)
        whitened = self._design @ np.tril(self._lower).T
        leverage = self._shares + np.einsum("ij,ij->i", whitened, whitened)
        return self._residuals / np.maximum(1 - leverage, 1e-12)


Factored = KernelRegression | LinearRegression


def violation(signs: Floats, values: Floats, support: Indices) -> float:
    """How far a support row lies beyond the margin, or another row inside it."""
    slack = 1 - signs * values
    slack[support] *= -1
    return float(slack.max())


def minimise(
    regress: Callable[[Indices], Regression],
    signs: Floats,
    ridge: Floats,
    support: Indices,
    max_steps: int = _MAX_STEPS,
) -> tuple[Regression, bool, int]:
    """From a guess: the support vectors' regression, whether it is optimal, and the steps taken."""
    fit = regress(support)
    beta, values = fit.beta, fit.values
    for steps in itertools.count(1):
        converged = violation(signs, fit.values, fit.support) <= fit.precision
        if converged or steps >= min(max_steps, _MAX_STEPS):
            break
        inside = np.flatnonzero(signs * values < 1)
        if len(inside) == 0:
            inside = np.argsort(signs * values)[:2]
        fit = regress(inside)
        length = _step_length(signs, ridge, values, fit.beta - beta, fit.values - values)
        beta, values = beta + length * (fit.beta - beta), values + length * (fit.values - values)
    return fit, converged, steps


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


class NotLowRankError(Exception):
    """Conjugate gradients would be slower than SMO."""


@dataclass
class _IterativeFit:
    support: Indices
    beta: Floats
    bias: float
    values: Floats
    precision: float = _PRECISION
    normal: Floats | None = None


class NystromSolver:
    """Newton's regression on more rows than can be factored, by conjugate gradients.

    SMO stalls where the kernel is wide, and just there a few rows' kernel values explain nearly all
    the others'. A linear regression on those (Nyström's features) is the preconditioner.
    """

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
        """The support vectors of a linear SVM on the features."""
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
                return _IterativeFit(support, beta, bias, values + bias)
            size = float(residuals @ step)
            direction[support], previous = step + size / previous * direction[support], size
            change = self._times_kernel(direction)
            length = size / (direction @ (change + ridge * direction))
            beta += length * direction
            values += length * change
        raise NotLowRankError
