"""Fits a run of class pairs in one compiled call.

Most pairs are small, and Python would spend longer on each than the solver does, holding the GIL
all the while. A pair that needs more than plain SMO is handed on to `Problem`.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from surefit.core import lapack
from surefit.core.compilation import compiled_with
from surefit.core.data import Array, Floats, Indices
from surefit.core.threads import stop_if_cancelled
from surefit.svm import smo
from surefit.svm.gram import Gram
from surefit.svm.solver import Problem, Settings, Solution, patience

_MOST_ROWS, _MOST_STEPS = 4000, 50_000  # so that a call ends soon enough for Ctrl-C
# Below this condition number, single precision ranks candidates as well, in half the time.
_CONDITION = 1e5


def solve_pairs(
    gram: Gram,
    pairs: range,
    settings: Settings,
    tolerance: float,
    max_steps: int,
    starts: Sequence[Floats] | None,
    with_spans: bool = False,
) -> Iterator[tuple[Solution, Floats | None, Problem | None]]:
    """Yield each pair's solution, its leave-one-out residuals if at hand, and its open problem."""
    stop_if_cancelled()
    members = [gram.data.pairs[index] for index in pairs]
    ends = np.cumsum([0, *(len(pair.rows) for pair in members)])
    largest = max(len(pair.rows) for pair in members)
    if settings.kernel.name == "linear" or math.inf == settings.C or largest > _MOST_ROWS:
        for place, index in enumerate(pairs):
            problem = Problem(gram, index, settings)
            yield (
                problem.solve(tolerance, max_steps, starts[place] if starts else None),
                None,
                problem,
            )
        return

    figures = np.zeros((3, ends[-1]))  # beta, margins and residuals
    if starts:
        np.concatenate(starts, out=figures[0])
    steps = min(patience(largest, settings), _MOST_STEPS)
    with_spans &= settings.has_ridge
    biases, has_residuals = _solve_run(
        gram.rows(settings.kernel, largest),
        np.array([pair.spans for pair in members]),
        settings.C * gram.data.weights,
        settings.has_ridge,
        tolerance,
        steps,
        figures,
        gram.scratch(largest),
        gram.buffer("triangle", largest * largest * with_spans, np.float64),
    )
    for place, index in enumerate(pairs):
        beta, margins, residuals = figures[:, ends[place] : ends[place + 1]]
        if math.isnan(biases[place]):
            problem = Problem(gram, index, settings)
            yield problem.solve(tolerance, max_steps, beta, steps), None, problem
        else:
            solution = Solution(beta, biases[place], margins, True)
            yield solution, residuals if has_residuals[place] else None, None


@compiled_with(smo, lapack)
def _left_out_residuals(
    rows: smo.KernelRows, support: Indices, ridge: Floats, signs: Floats, space: Array, out: Floats
) -> bool:
    size = len(support)
    matrix, targets = space[: size * size].reshape(size, size), np.empty(size)
    smo.copy_block(rows, support, support, True, matrix)
    for t in range(size):
        matrix[t, t] += ridge[support[t]]
        targets[t] = signs[support[t]]
    if not lapack.factor(matrix):
        return False
    beta, _, ones_solution = lapack.solve_bordered(matrix, targets)
    spans = lapack.squared_spans(matrix, ones_solution)
    for t in range(size):
        out[support[t]] = max(targets[t] * beta[t] * spans[t], 0.0)
    return True


@compiled_with(smo, lapack)
def _solve_run(
    whole: smo.KernelRows,
    spans: Indices,
    costs: Floats,
    has_ridge: bool,
    tolerance: float,
    max_steps: int,
    figures: Floats,
    scratch: Array,
    triangle: Floats,
) -> tuple[Floats, Array]:
    """A pair's bias is NaN if SMO did not finish it."""
    biases, has_residuals, end = np.full(len(spans), np.nan), np.zeros(len(spans), np.bool_), 0
    for pair in range(len(spans)):
        rows = smo.restrict(whole, spans[pair])
        n, split = len(rows.diagonal), spans[pair, 1] - spans[pair, 0]
        signs, ridge, lower, upper = np.ones(n), np.zeros(n), np.zeros(n), np.zeros(n)
        for k in range(n):
            cost = costs[spans[pair, 0] + k if k < split else spans[pair, 2] + k - split]
            if has_ridge:
                ridge[k], cost = 1 / cost, np.inf
            if k < split:
                signs[k], lower[k] = -1.0, -cost
            else:
                upper[k] = cost
        start, end = end, end + n
        beta = figures[0, start:end]
        gradient = smo.warm_start(rows, signs, ridge, lower, upper, beta)
        steps, violation = 0, np.inf
        while steps < max_steps and violation > tolerance:
            taken, violation = smo.descend(
                rows, ridge, lower, upper, beta, gradient, tolerance, max_steps - steps, scratch
            )
            steps += max(taken, 1)
        if not violation <= tolerance:
            continue
        biases[pair] = smo.finish(signs, ridge, lower, upper, beta, gradient, figures[1, start:end])

        support, trace, least = np.nonzero(beta)[0], 0.0, np.inf
        for row in support:
            trace, least = trace + rows.diagonal[row] + (rows.degree == 0), min(least, ridge[row])
        if len(triangle) and len(support):
            out = figures[2, start:end]
            if trace < _CONDITION * least:
                done = _left_out_residuals(
                    rows, support, ridge, signs, triangle.view(np.float32), out
                )
            else:
                done = _left_out_residuals(rows, support, ridge, signs, triangle, out)
            has_residuals[pair] = done
    return biases, has_residuals
