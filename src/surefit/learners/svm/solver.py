"""Fits one two-class SVM, by SMO or, where quicker, Newton's method or coordinate descent."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, issparse

from surefit.learners.svm import newton, smo
from surefit.learners.svm.gram import MAX_FACTORED_ROWS, Gram, KernelMatrix
from surefit.learners.svm.kernels import Kernel
from surefit.numerics.arrays import Array, Floats, Indices, Matrix, squared_norms
from surefit.numerics.compilation import vectorised
from surefit.numerics.errors import InputError
from surefit.numerics.threads import stop_if_cancelled

LOSSES = ("squared_hinge", "hinge")
_MOST_PRIMAL_COLUMNS = 1000
_MOST_STEPS_UNSEEN = 50_000
_MOST_ROWS_FOR_SMO = 20_000  # to finish what coordinate descent could not

# A squared gap between the classes' hulls below this share of the kernel's scale is rounding.
_TOUCHING = 1e-8

# For coordinate descent.
_MAX_PASSES = 500  # over all rows; passes over the rows still in play count for less
_PENALTY = 0.1  # on sum(beta), in mean squared row lengths, or in 1/C if that is larger


class NotSeparableError(InputError):
    def __init__(self, *_: object) -> None:  # pickle passes the message back in
        super().__init__(
            "C=inf asks for a hard margin, but the classes are not separable with this kernel "
            "(or only by a margin too thin to compute). Use a finite C, or leave C to be chosen."
        )


@dataclass(frozen=True)
class Settings:
    kernel: Kernel
    C: float
    loss: str

    @property
    def has_ridge(self) -> bool:
        """A squared hinge SVM is a hard-margin SVM on K + I/C."""
        return self.loss == "squared_hinge" and math.inf > self.C


@dataclass(frozen=True)
class PairSolution:
    beta: Floats  # sign times alpha, for each row of the pair
    bias: float  # on the Gram's centred rows
    margins: Floats  # sign times decision value
    converged: bool
    steps: int
    normal: Floats | None = None  # w itself, where the solver worked on it directly


class PairProblem:
    """One pair of classes under one setting. Use it on one thread, and one at a time."""

    def __init__(self, gram: Gram, index: int, settings: Settings) -> None:
        self.gram, self.pair, self.settings = gram, gram.data.pairs[index], settings
        costs = settings.C * self.pair.weights
        self.ridge = 1 / costs if settings.has_ridge else np.zeros(len(costs))
        self.caps = np.full(len(costs), np.inf) if settings.has_ridge else costs
        self.regression: newton.Factored | None = None
        self._newton_may_pay = settings.has_ridge

    @cached_property
    def kernel(self) -> KernelMatrix:
        return KernelMatrix(self.gram, self.settings.kernel, self.pair)

    @cached_property
    def box(self) -> tuple[Floats, Floats, Floats]:
        """The ridge, and the limits on beta."""
        positive = self.pair.signs > 0
        return self.ridge, np.where(positive, 0.0, -self.caps), np.where(positive, self.caps, 0.0)

    @cached_property
    def is_primal(self) -> bool:
        """Whether it is quicker to solve for w than for the rows' coefficients."""
        X = self.gram.data.X
        few_columns = not issparse(X) and X.shape[1] < min(len(self.ridge), _MOST_PRIMAL_COLUMNS)
        return self.settings.kernel.name == "linear" and self.settings.has_ridge and few_columns

    @cached_property
    def _rows(self) -> Floats:
        return self.gram.X[self.pair.rows]

    @cached_property
    def _nystrom(self) -> newton.NystromSolver:
        self.gram.release("triangle")
        return newton.NystromSolver(self.kernel, self.pair.signs, self.ridge)

    def factored(self, support: Indices) -> newton.Factored:
        if self.is_primal:
            return newton.LinearRegression(self._rows, self.pair.signs, self.ridge, support)
        return newton.KernelRegression(self.kernel, self.pair.signs, self.ridge, support)

    def _regress(self, support: Indices) -> newton.Regression:
        if self.is_primal or len(support) <= MAX_FACTORED_ROWS:
            return self.factored(support)
        return self._nystrom.regress(support)

    def solve(
        self, tolerance: float, max_steps: int, start: Floats | None = None, steps: int = 0
    ) -> PairSolution:
        """`start` is the beta of a similar problem or, after `steps` of SMO, of this one."""
        signs = self.pair.signs
        if self.is_primal:
            guess = signs if start is None or not start.any() else start
            return self._solve_by_newton(guess.nonzero()[0], steps, max_steps)

        if (
            self.settings.kernel.name == "linear"
            and math.inf > self.settings.C
            and not self.gram.searching
        ):
            X = self.gram.X[self.pair.rows]
            start, normal, bias, converged, steps = _coordinate_descent(
                X, signs, self.box, tolerance, max_steps
            )
            if converged or len(signs) > _MOST_ROWS_FOR_SMO:
                return PairSolution(
                    start, bias, signs * (X @ normal + bias), converged, steps, normal
                )

        beta = np.zeros(len(signs)) if start is None else start.copy()
        if solution := self._by_newton_if_it_pays(beta, steps, max_steps):
            return solution
        smo.make_feasible(signs, *self.box[1:], beta)
        gradient = self.kernel.subtract_product(beta, np.zeros(len(beta)))
        smo.warm_start(signs, self.ridge, bool(self.caps[0] == np.inf), beta, gradient)
        converged = False
        while steps < max_steps and not converged:
            wait = patience(int(np.count_nonzero(beta)), self.settings)
            batch = min(max_steps - steps, wait, _MOST_STEPS_UNSEEN)
            taken, converged = self.kernel.descend(self.box, beta, gradient, tolerance, batch)
            steps += taken
            if not converged:
                tolerance = max(tolerance, self._rounding(beta))
            if math.inf == self.settings.C:
                self._refuse_touching_hulls(beta, gradient)
            elif not converged and (solution := self._by_newton_if_it_pays(beta, steps, max_steps)):
                return solution

        return self._solution(beta, gradient, converged, steps)

    def refine(self, solution: PairSolution) -> PairSolution:
        """Correct for the single-precision kernel, against a gradient from the true one."""
        if self.is_primal:
            return solution
        X, signs = self.gram.X[self.pair.rows], self.pair.signs
        beta = solution.beta.copy()
        smo.make_feasible(signs, *self.box[1:], beta)
        for tolerance in (1e-8, 1e-11):
            gradient = signs - self.ridge * beta
            support = beta.nonzero()[0]
            for part in np.array_split(support, 1 + len(signs) * len(support) // 2**22):
                stop_if_cancelled()
                gradient -= self.settings.kernel.matrix(X, X[part]) @ beta[part]
            self.kernel.descend(self.box, beta, gradient, tolerance, 200_000)
        return self._solution(beta, gradient, solution.converged, solution.steps)

    def _solution(
        self, beta: Floats, gradient: Floats, converged: bool, steps: int
    ) -> PairSolution:
        margins = np.empty(len(beta))
        bias = smo.finish(self.pair.signs, *self.box, beta, gradient, margins)
        if math.inf == self.settings.C and not margins.min() > 0:
            raise NotSeparableError
        return PairSolution(beta, bias, margins, converged, steps)

    def _rounding(self, beta: Floats) -> float:
        """The violation that a single-precision kernel may cause by itself, while that is small."""
        return min(1e-7 * float(self.kernel.diagonal.max() * np.abs(beta).sum()), 1e-4)

    def _by_newton_if_it_pays(
        self, beta: Floats, steps: int, max_steps: int
    ) -> PairSolution | None:
        support = beta.nonzero()[0]
        if not (self._newton_may_pay and len(support)):
            return None
        if not patience(len(support), self.settings) <= steps < max_steps:
            return None
        if len(beta) > MAX_FACTORED_ROWS:
            support = self._nystrom.likely_support(support)
        try:
            return self._solve_by_newton(support, steps, max_steps)
        except newton.NotLowRankError:
            self._newton_may_pay = False
            return None

    def _solve_by_newton(self, support: Indices, steps: int, max_steps: int) -> PairSolution:
        signs = self.pair.signs
        fit, converged, taken = newton.minimise(
            self._regress, signs, self.ridge, support, max_steps - steps
        )
        self.regression = fit if isinstance(fit, newton.Factored) else None
        return PairSolution(
            fit.beta, fit.bias, signs * fit.values, converged, steps + taken, fit.normal
        )

    def _refuse_touching_hulls(self, beta: Floats, gradient: Floats) -> None:
        """Any feasible beta names a point in each class's hull, 2|w| / sum(alpha) apart."""
        total, squared_norm = np.abs(beta).sum(), beta @ (self.pair.signs - gradient)
        if not 4 * squared_norm > _TOUCHING * self.kernel.diagonal.mean() * total**2:
            raise NotSeparableError


def patience(rows: int, settings: Settings) -> int:
    """The SMO steps between looks at its progress: about the time of three Newton steps."""
    if not settings.has_ridge:
        return _MOST_STEPS_UNSEEN
    return 1000 + rows**3 // 10_000 if rows <= MAX_FACTORED_ROWS else 30 * rows


def _coordinate_descent(
    X: Matrix, signs: Floats, box: tuple[Floats, Floats, Floats], tolerance: float, max_sweeps: int
) -> tuple[Floats, Floats, float, bool, int]:
    """Dual coordinate descent for linear SVMs (Hsieh et al. 2008), on sparse or dense rows.

    One coordinate cannot move while sum(beta) stays 0. So that constraint is kept by the method of
    multipliers, whose multiplier is the bias. Unlike in LIBLINEAR, the bias is not penalised.

    Returns beta, w, the bias, whether they are optimal to the tolerance, and the sweeps.
    """
    X, n = csr_array(X), len(signs)
    rows = X.indptr.astype(np.intp), X.indices.astype(np.uint32), np.array(X.data)
    norms = squared_norms(X)
    ridge, lower, upper = box
    penalty = _PENALTY * max(float(norms.mean()), float(np.mean(ridge + 1 / (upper - lower))))
    beta, normal, order = np.zeros(n), np.zeros(X.shape[1]), np.arange(n)
    bias, in_play, slack, visits, sweeps = 0.0, n, np.inf, 0, 0
    while visits < _MAX_PASSES * n and sweeps < max_sweeps:
        stop_if_cancelled()
        saw_all, sweeps = in_play == n, sweeps + 1
        visits += max(in_play, n // 50)
        bias, in_play, violation = _sweep(
            *rows, signs, *box, norms, penalty, beta, normal, bias, order[:in_play], slack, visits
        )
        imbalance = penalty * float(beta.sum())
        bias, slack = bias + imbalance / 2, max(violation, abs(imbalance))
        if slack <= tolerance and saw_all:
            return beta, normal, bias, True, sweeps
        if slack <= tolerance or in_play == 0:  # with no row in play, only the bias would move
            in_play, slack = n, np.inf
    return beta, normal, bias, False, sweeps


@vectorised
def _sweep(
    starts: Indices,
    columns: Array,
    values: Floats,
    signs: Floats,
    ridge: Floats,
    lower: Floats,
    upper: Floats,
    norms: Floats,
    penalty: float,
    beta: Floats,
    normal: Floats,
    bias: float,
    order: Indices,
    slack: float,
    seed: int,
) -> tuple[float, int, float]:
    """Visit the rows in random order. Those pressed on a bound by over `slack` move to the end."""
    state, in_play, violation, k = np.uint64(seed), len(order), 0.0, 0
    while k < in_play:
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        pick = k + np.intp((state >> np.uint64(32)) * np.uint64(in_play - k) >> np.uint64(32))
        i, order[pick] = order[pick], order[k]
        order[k] = i
        row_columns = columns[starts[i] : starts[i + 1]]
        row_values = values[starts[i] : starts[i + 1]]
        slope = signs[i] - bias - ridge[i] * beta[i]
        for entry in range(len(row_values)):
            slope -= normal[row_columns[entry]] * row_values[entry]
        if beta[i] == (upper[i] if slope > 0 else lower[i]):
            if abs(slope) > slack:
                in_play -= 1
                order[k], order[in_play] = order[in_play], i
                continue
        else:
            violation = max(violation, abs(slope))
            moved = min(max(beta[i] + slope / (norms[i] + penalty + ridge[i]), lower[i]), upper[i])
            step, beta[i] = moved - beta[i], moved
            bias += penalty * step
            for entry in range(len(row_values)):
                normal[row_columns[entry]] += step * row_values[entry]
        k += 1
    return bias, in_play, violation
