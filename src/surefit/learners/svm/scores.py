"""What VC theory says of a fitted SVM. The search and the diagnostics both score fits here.

With several classes, a score that judges a whole pair of classes is summed over the pairs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit.learners.svm.solver import Problem, Settings, Solution
from surefit.learners.svm.spans import left_out_residuals
from surefit.learners.svm.sphere import squared_radius
from surefit.learners.svm.training_set import TrainingSet
from surefit.numerics.arrays import Floats


def worst_by_row(data: TrainingSet, by_pair: Sequence[Floats]) -> Floats:
    if len(by_pair) == 1:
        return by_pair[0]
    return np.concatenate(by_pair)[data.by_row].max(axis=1)


def training_error(data: TrainingSet, solutions: Sequence[Solution]) -> float:
    """The share of rows that lose one of their class's duels."""
    return data.mean(worst_by_row(data, [-solution.margins for solution in solutions]) >= 0)


def slacks(solution: Solution) -> Floats:
    return np.maximum(1 - solution.margins, 0.0)


def squared_norm(solution: Solution) -> float:
    """|w|^2, under the plain kernel."""
    if solution.normal is not None:
        return float(solution.normal @ solution.normal)
    return max(float(np.abs(solution.beta) @ solution.margins), 0.0)


def plain_squared_radius(problem: Problem) -> float:
    return squared_radius(problem.kernel, np.zeros(len(problem.ridge)))


def measure_spans(problem: Problem, solution: Solution) -> tuple[Floats, Floats]:
    """Each row's residual with all its copies left out, and its margin with none left out."""
    return left_out_residuals(problem, solution), solution.margins


def mean_left_out_loss(
    data: TrainingSet, by_pair: Sequence[Any], loss: Callable[[Floats], Any]
) -> float:
    """The mean loss on a new row, which may or may not repeat a training row.

    `loss` takes each row's residuals in all its duels, and gives one value for the row.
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
    """A row's duels are averaged: on noisy classes, its worst duel favours learning nothing."""
    if settings.has_ridge:
        return mean_left_out_loss(data, by_pair, lambda r: np.square(r).mean(axis=1))
    # Hinge residuals have heavy tails, so they are counted, with a soft edge to guide the search.
    return mean_left_out_loss(data, by_pair, lambda r: (1 + np.tanh(2 * r - 2)).mean(axis=1) / 2)


def _radius_margin(problem: Problem, solution: Solution) -> float:
    """R^2 |w|^2 in the space where the margin is hard; for the hinge loss, plus squared slacks."""
    radius = squared_radius(problem.kernel, problem.ridge)
    if problem.settings.has_ridge:
        return radius * float(np.abs(solution.beta).sum())
    return radius * squared_norm(solution) + float(problem.pair.weights @ slacks(solution) ** 2)


def _soft_margin(problem: Problem, solution: Solution) -> float:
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

    measure: Callable[[Problem, Solution], Any]
    combine: Callable[[TrainingSet, Settings, Sequence[Any]], float]


CRITERIA = {
    "span": Criterion(measure_spans, _span_score),
    "radius_margin": Criterion(_radius_margin, _per_row),
    "soft_margin": Criterion(_soft_margin, _per_row),
    "support_vectors": Criterion(lambda _, solution: 1.0 * (solution.beta != 0), _share_of_rows),
}
