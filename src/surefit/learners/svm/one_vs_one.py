"""Fits a run of class pairs in one compiled call.

Most pairs are small, and Python would spend longer on each than the solver does, holding the GIL
all the while. A pair that needs more than plain SMO is handed on to `PairProblem`.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from surefit.learners.svm import kernel_rows, smo
from surefit.learners.svm.gram import Gram
from surefit.learners.svm.solver import PairProblem, PairSolution, Settings, patience
from surefit.numerics import lapack
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.compilation import compiled_with, inner
from surefit.numerics.threads import stop_if_cancelled

_MOST_ROWS, _MOST_STEPS = 4000, 50_000  # so that a call ends soon enough for Ctrl-C
_MOST_ROWS_FOR_SPANS = 300  # beyond it, Python's share is small, and single precision pays


def solve_pairs(
    gram: Gram,
    pairs: range,
    settings: Settings,
    tolerance: float,
    max_steps: int,
    starts: Sequence[Floats] | None,
    with_spans: bool = False,
) -> Iterator[tuple[PairSolution, Floats | None, PairProblem | None]]:
    """Yield each pair's solution, its leave-one-out residuals if at hand, and its open problem."""
    stop_if_cancelled()
    members = [gram.data.pairs[index] for index in pairs]
    ends = np.cumsum([0, *(len(pair.rows) for pair in members)])
    largest = max(len(pair.rows) for pair in members)
    is_plain = settings.kernel.name != "linear" and math.inf > settings.C
    most = _MOST_ROWS_FOR_SPANS if with_spans else _MOST_ROWS
    if not is_plain or len(gram.data.pairs) == 1 or largest > most:
        for place, index in enumerate(pairs):
            problem = PairProblem(gram, index, settings)
            start = starts[place] if starts else None
            yield problem.solve(tolerance, max_steps, start), None, problem
        return

    figures = np.zeros((3, ends[-1]))  # beta, margins and residuals
    if starts:
        np.concatenate(starts, out=figures[0])
    steps = min(patience(largest, settings), _MOST_STEPS, max_steps)
    with_spans &= settings.has_ridge
    biases, taken = np.full(len(members), np.nan), np.zeros(len(members), np.intp)
    figures[2] = np.nan
    _solve_run(
        gram.rows(settings.kernel, largest),
        np.array([pair.spans for pair in members]),
        settings.C * gram.data.weights,
        settings.has_ridge,
        tolerance,
        steps,
        figures,
        biases,
        taken,
        gram.workspace(largest),
        np.empty((5, largest)),
        np.empty(largest, np.intp),
        gram.buffer("triangle", largest * largest if with_spans else 0, np.float64),
        np.empty(4, np.int32),
    )
    for place, index in enumerate(pairs):
        beta, margins, residuals = figures[:, ends[place] : ends[place + 1]]
        if math.isnan(biases[place]):
            problem = PairProblem(gram, index, settings)
            yield problem.solve(tolerance, max_steps, beta, steps), None, problem
        else:
            solution = PairSolution(beta, biases[place], margins, True, int(taken[place]))
            yield solution, None if math.isnan(residuals[0]) else residuals, None


@inner
def _left_out_residuals(
    rows: kernel_rows.KernelRows,
    support: Indices,
    work: Floats,
    triangle: Floats,
    numbers: Array,
    out: Floats,
) -> None:
    """As `scores.left_out_residuals`, for the squared hinge. `out` stays as it is on a failure."""
    signs, ridge, size = work[0], work[1], len(support)
    matrix = triangle[: size * size].reshape(size, size)
    constant, width = 1.0 * (rows.degree == 0), min(size, 1)
    if (
        kernel_rows.copy_cached(rows.cache, rows.book, support, support, width, constant, matrix)
        < size
    ):
        return
    for t in range(size):
        matrix[t, t] += ridge[support[t]]
    if not lapack.inverse_factor(matrix, numbers):
        return

    solved, ones_solution, diagonal, both, total = work[2], work[3], work[4], 0.0, 0.0
    for t in range(size):
        a = b = solved[t] = ones_solution[t] = diagonal[t] = 0.0
        for k in range(t + 1):
            a, b = a + matrix[t, k] * signs[np.uintp(support[k])], b + matrix[t, k]
        for k in range(t + 1):
            solved[k] += a * matrix[t, k]
            ones_solution[k] += b * matrix[t, k]
            diagonal[k] += matrix[t, k] * matrix[t, k]
        both, total = both + a * b, total + b * b
    out[:] = 0.0
    for t in range(size):
        beta = solved[t] - both / total * ones_solution[t]
        bordered = max(
            diagonal[t] - ones_solution[t] * ones_solution[t] / total, 1e-12 * diagonal[t]
        )
        out[support[t]] = max(signs[support[t]] * beta / bordered, 0.0)


@compiled_with(kernel_rows, lapack, smo)
def _solve_run(
    rows: kernel_rows.KernelRows,
    spans: Indices,
    costs: Floats,
    has_ridge: bool,
    tolerance: float,
    max_steps: int,
    figures: Floats,
    biases: Floats,
    steps_taken: Indices,
    space: smo.Workspace,
    work: Floats,
    support: Indices,
    triangle: Floats,
    numbers: Array,
) -> None:
    """A pair's bias stays NaN if SMO did not finish it."""
    end = 0
    for pair in range(len(spans)):
        n, split = kernel_rows.restrict(rows, spans[pair]), spans[pair, 1] - spans[pair, 0]
        signs, ridge, lower, upper = work[0, :n], work[1, :n], work[2, :n], work[3, :n]
        start, end = end, end + n
        beta, gradient, margins = figures[0, start:end], work[4, :n], figures[1, start:end]
        for k in range(n):
            cost = costs[kernel_rows.data_row(rows.book, k)]
            ridge[k], cap = (1 / cost, np.inf) if has_ridge else (0.0, cost)
            signs[k], lower[k], upper[k] = (-1.0, -cap, 0.0) if k < split else (1.0, 0.0, cap)
            gradient[k] = 0.0
        smo.make_feasible(signs, lower, upper, beta)
        count = _list_support(beta, support)
        for t in range(count):
            margins[t] = beta[support[t]]
        kernel_rows.subtract_product(rows, support[:count], margins, gradient)
        smo.warm_start(signs, ridge, has_ridge, beta, gradient)
        steps, violation = 0, np.inf
        while steps < max_steps and violation > tolerance:
            taken, violation = smo.descend(
                rows, ridge, lower, upper, beta, gradient, tolerance, max_steps - steps, space
            )
            steps += max(taken, 1)
        steps_taken[pair] = steps
        if violation <= tolerance:
            biases[pair] = smo.finish(signs, ridge, lower, upper, beta, gradient, margins)
            count = _list_support(beta, support)
            if len(triangle) and count:
                residuals = figures[2, start:end]
                _left_out_residuals(rows, support[:count], work, triangle, numbers, residuals)


@inner
def _list_support(beta: Floats, support: Indices) -> int:
    count = 0
    for k in range(len(beta)):
        support[count] = k
        count += beta[k] != 0
    return count
