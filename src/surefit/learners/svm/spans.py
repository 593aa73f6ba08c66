"""Leave-one-out residuals without refitting: the span of Vapnik and Chapelle (2000).

A row's residual is 1 minus the margin it would have, had it been left out. It is exact if the
other support vectors stay as they are, and at least 1 where the row would be misclassified.
"""

import numpy as np

from surefit.learners.svm.gram import MAX_FACTORED_ROWS
from surefit.learners.svm.kernels import dots
from surefit.learners.svm.newton import BorderedSystem
from surefit.learners.svm.solver import Problem, Solution
from surefit.numerics import lapack
from surefit.numerics.arrays import Floats, Indices, squared_norms

# Below this condition number, single precision ranks candidates as well, in half the time.
_CONDITION = 1e5


def left_out_residuals(problem: Problem, solution: Solution) -> Floats:
    signs, support = problem.pair.signs, solution.beta.nonzero()[0]
    residuals = np.zeros(len(signs))
    if problem.regression or problem.is_primal:
        fit, problem.regression = problem.regression or problem.factored(support), None
        residuals[fit.support] = signs[fit.support] * fit.left_out_residuals()
    elif problem.settings.has_ridge and len(support) <= MAX_FACTORED_ROWS:
        kernel, ridge = problem.kernel, problem.ridge[support]
        rough = problem.gram.searching and kernel.diagonal[support].sum() < _CONDITION * ridge.min()
        dtype = np.float32 if rough else np.float64
        system = BorderedSystem(kernel, support, ridge, signs[support], dtype)
        residuals[support] = signs[support] * system.beta * system.squared_spans()
    else:
        for rows in _neighbourhoods(problem, support):
            alpha = np.abs(solution.beta[rows])
            slack = 1 - solution.margins[rows] - problem.ridge[rows] * alpha
            residuals[rows] = slack + alpha * _squared_spans(problem, rows, alpha)
    return np.maximum(residuals, 0.0)


def _squared_spans(problem: Problem, rows: Indices, alpha: Floats) -> Floats:
    """Each row's squared distance to the affine hull of the other free support vectors."""
    kernel = problem.kernel
    is_free = alpha < problem.caps[rows]
    free, capped = rows[is_free], rows[~is_free]
    spans = 2 * kernel.diagonal[rows]  # with no hull to measure to, the distance to a far row
    if len(free) < 2:
        return spans
    # A low-rank kernel may have more free support vectors than dimensions.
    ridge = problem.ridge[free] + 1e-7 * kernel.diagonal[free].mean()
    system = BorderedSystem(kernel, free, ridge, problem.pair.signs[free])
    if len(capped):
        cross = kernel.block(capped, free)
        solved = cross.T.copy()
        lapack.solve(system.lower, solved)
        to_subspace = kernel.diagonal[capped] - np.einsum("ij,ij->j", solved, solved)
        spans[~is_free] = (
            to_subspace + (1 - cross @ system.ones_solution) ** 2 / system.ones_solution.sum()
        )
    spans[is_free] = system.squared_spans()
    return np.maximum(spans, 0.0)


def _neighbourhoods(problem: Problem, rows: Indices) -> list[Indices]:
    """Cut too many support vectors into nearby blocks. A span within a block errs long."""
    if len(rows) <= MAX_FACTORED_ROWS:
        return [rows]
    X = problem.gram.X[problem.pair.rows[rows]]
    direction = X[[0]] - X[[int(np.argmax(squared_norms(X) - 2 * dots(X, X[[0]])[:, 0]))]]
    halves = np.array_split(rows[np.argsort(dots(X, direction)[:, 0], kind="stable")], 2)
    return [block for half in halves for block in _neighbourhoods(problem, half)]
