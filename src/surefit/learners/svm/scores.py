"""Scores of a fitted SVM, for the search and the diagnostics: span, radius-margin and others.

With several classes, a score that judges a whole pair of classes is summed over the pairs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit.learners.svm.gram import MAX_FACTORED_ROWS, KernelMatrix
from surefit.learners.svm.kernels import dots
from surefit.learners.svm.newton import BorderedSystem
from surefit.learners.svm.solver import PairProblem, PairSolution, Settings
from surefit.learners.svm.training_set import TrainingSet
from surefit.numerics import lapack
from surefit.numerics.arrays import Floats, Indices, squared_norms

# Below this condition number, single precision ranks candidates as well, in half the time.
_CONDITION = 1e5

_SPHERE_TOLERANCE = 1e-6
_SPHERE_STEPS = 2_000_000


def worst_by_row(data: TrainingSet, by_pair: Sequence[Floats]) -> Floats:
    if len(by_pair) == 1:
        return by_pair[0]
    return np.concatenate(by_pair)[data.by_row].max(axis=1)


def training_error(data: TrainingSet, solutions: Sequence[PairSolution]) -> float:
    """The share of rows that some one-vs-one classifier of their class gets wrong."""
    return data.mean(worst_by_row(data, [-solution.margins for solution in solutions]) >= 0)


def slacks(solution: PairSolution) -> Floats:
    return np.maximum(1 - solution.margins, 0.0)


def squared_norm(solution: PairSolution) -> float:
    """|w|^2, under the plain kernel."""
    if solution.normal is not None:
        return float(solution.normal @ solution.normal)
    return max(float(np.abs(solution.beta) @ solution.margins), 0.0)


def plain_squared_radius(problem: PairProblem) -> float:
    return squared_radius(problem.kernel, np.zeros(len(problem.ridge)))


def measure_spans(problem: PairProblem, solution: PairSolution) -> tuple[Floats, Floats]:
    """Each row's residual with all its copies left out, and its margin with none left out."""
    return left_out_residuals(problem, solution), solution.margins


def mean_left_out_loss(
    data: TrainingSet, by_pair: Sequence[Any], loss: Callable[[Floats], Any]
) -> float:
    """The mean loss on a new row, which may or may not repeat a training row.

    `loss` takes each row's residuals in all its pairs, and gives one value for the row.
    """
    unseen = np.concatenate([residuals for residuals, _ in by_pair])[data.by_row]
    if data.repeat_chance == 0:
        return data.mean(loss(unseen))
    slack = np.maximum(1 - np.concatenate([margins for _, margins in by_pair])[data.by_row], 0.0)
    leverage, copies = 1 - np.minimum(slack / np.maximum(unseen, 1e-12), 1.0), data.copies[:, None]
    one_copy_out = np.where(copies > 1, slack / np.maximum(1 - leverage / copies, 1e-12), unseen)
    chance = data.repeat_chance
    return data.mean(chance * loss(one_copy_out) + (1 - chance) * loss(unseen))


def _span_score(data: TrainingSet, settings: Settings, by_pair: Sequence[Any]) -> float:
    """Averages over a row's pairs: on noisy classes, its worst pair favours learning nothing."""
    if settings.has_ridge:
        return mean_left_out_loss(data, by_pair, lambda r: np.square(r).mean(axis=1))
    # Hinge residuals have heavy tails, so they are counted, with a soft edge to guide the search.
    return mean_left_out_loss(data, by_pair, lambda r: (1 + np.tanh(2 * r - 2)).mean(axis=1) / 2)


def _radius_margin(problem: PairProblem, solution: PairSolution) -> float:
    """R^2 |w|^2 in the space where the margin is hard; for the hinge loss, plus squared slacks."""
    radius = squared_radius(problem.kernel, problem.ridge)
    if problem.settings.has_ridge:
        return radius * float(np.abs(solution.beta).sum())
    return radius * squared_norm(solution) + float(problem.pair.weights @ slacks(solution) ** 2)


def _soft_margin(problem: PairProblem, solution: PairSolution) -> float:
    """(D^2 + (sum of slacks)^2) / M^2, for the diameter D and the full margin M."""
    total_slack = float(problem.pair.weights @ slacks(solution))
    return (plain_squared_radius(problem) + total_slack**2 / 4) * squared_norm(solution)


def _per_row(data: TrainingSet, _: Settings, by_pair: Sequence[float]) -> float:
    return float(sum(by_pair) / data.weights.sum())


def _share_of_rows(data: TrainingSet, _: Settings, by_pair: Sequence[Floats]) -> float:
    return data.mean(worst_by_row(data, by_pair))


@dataclass(frozen=True)
class Criterion:
    """A score to minimise: what to measure on each pair, and how to combine the measurements."""

    measure: Callable[[PairProblem, PairSolution], Any]
    combine: Callable[[TrainingSet, Settings, Sequence[Any]], float]


CRITERIA = {
    "span": Criterion(measure_spans, _span_score),
    "radius_margin": Criterion(_radius_margin, _per_row),
    "soft_margin": Criterion(_soft_margin, _per_row),
    "support_vectors": Criterion(lambda _, solution: 1.0 * (solution.beta != 0), _share_of_rows),
}


def left_out_residuals(problem: PairProblem, solution: PairSolution) -> Floats:
    """Leave-one-out residuals without refitting: the span of Vapnik and Chapelle (2000).

    A row's residual is 1 minus the margin it would have, had it been left out. It is exact if the
    other support vectors stay as they are, and at least 1 where the row would be misclassified.
    """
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


def _squared_spans(problem: PairProblem, rows: Indices, alpha: Floats) -> Floats:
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


def _neighbourhoods(problem: PairProblem, rows: Indices) -> list[Indices]:
    """Cut too many support vectors into nearby blocks. A span within a block errs long."""
    if len(rows) <= MAX_FACTORED_ROWS:
        return [rows]
    X = problem.gram.X[problem.pair.rows[rows]]
    direction = X[[0]] - X[[int(np.argmax(squared_norms(X) - 2 * dots(X, X[[0]])[:, 0]))]]
    halves = np.array_split(rows[np.argsort(dots(X, direction)[:, 0], kind="stable")], 2)
    return [block for half in halves for block in _neighbourhoods(problem, half)]


def squared_radius(kernel: KernelMatrix, ridge: Floats) -> float:
    """R^2 of the smallest enclosing sphere, under the kernel K + diag(ridge). It never errs low.

    The centre is the mixture of rows that maximises sum(mix * K_ii) - mix'K mix, and R^2 is the
    farthest row's squared distance from it.
    """
    n = len(ridge)
    targets = (kernel.stored_diagonal + ridge) / 2
    mix = np.zeros(n)
    mix[0] = 1.0
    gradient = kernel.subtract_product(mix, targets - ridge * mix)
    tolerance = _SPHERE_TOLERANCE * (gradient.max() - gradient[0])  # the gap is on the scale of R^2
    box = ridge, np.zeros(n), np.full(n, np.inf)
    kernel.descend(box, mix, gradient, float(tolerance), _SPHERE_STEPS)
    return max(float(2 * gradient.max() + mix @ (targets - gradient)), 0.0)
