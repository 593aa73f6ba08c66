"""Which training rows the exact SVM could rest on, given the one that was computed.

Campi and Garatti's bound is about the exact optimum. The duality gap says how far the computed
decision values can be from the exact ones. While that distance is below 1, a row that the computed
SVM gets wrong is inside the exact one's margin, and the bound carries over. See docs/theory.md.
"""

import math

import numpy as np

from surefit.learners.svm.kernels import Kernel
from surefit.learners.svm.machine import SupportVectors
from surefit.learners.svm.smo import make_feasible
from surefit.learners.svm.solver import PairSolution, Settings
from surefit.learners.svm.training_set import Pair, TrainingSet
from surefit.numerics.arrays import Floats, Indices, Matrix, squared_norms

_ROUNDING = 1e-10  # for each unit of the dual variables; far above what double precision loses


def reach(kernel: Kernel, X: Matrix) -> float:
    """The greatest length of a row in the kernel's feature space."""
    if kernel.name == "rbf":
        return 1.0
    return math.sqrt((kernel.gamma * squared_norms(X).max() + kernel.coef0) ** kernel.degree)


def distance_to_exact(
    machine: SupportVectors,
    data: TrainingSet,
    settings: Settings,
    solutions: list[PairSolution],
    radius: float,
) -> Floats:
    """For each pair, how far a decision value can be off on any row of length at most `radius`."""
    values = machine.pair_values(data.X)
    distances = []
    for index, (pair, solution) in enumerate(zip(data.pairs, solutions, strict=True)):
        costs, slack = settings.C * pair.weights, 1 - pair.signs * values[pair.rows, index]
        beta, ends = solution.beta.copy(), pair.signs * (math.inf if settings.has_ridge else costs)
        make_feasible(pair.signs, np.minimum(ends, 0), np.maximum(ends, 0), beta)
        alpha, inside = np.abs(beta), np.maximum(slack, 0)
        if machine.normals is None:
            moved = radius * float(np.abs(beta - solution.beta).sum())
        else:
            moved = float(np.linalg.norm(machine.normals[index] - beta @ data.X[pair.rows]))
        losses = (
            (costs * inside**2 + alpha**2 / costs) / 2 if settings.has_ridge else costs * inside
        )
        rounding = _ROUNDING * (1 + alpha.sum()) * (1 + abs(machine.biases[index]))
        gap = max(float((losses - alpha * slack).sum()), 0.0) + moved**2 / 2 + rounding
        # |w - w*| <= sqrt(2 gap). So each value, and the best bias too, moves by at most this.
        shift = radius * math.sqrt(2 * gap)
        distances.append(2 * shift + _distance_to_best_bias(pair, slack, settings.has_ridge))
    return np.array(distances)


def _distance_to_best_bias(pair: Pair, slack: Floats, squared: bool) -> float:
    """A distance within which lies every bias that is optimal for the computed w."""

    def loss_rises(change: float) -> bool:
        moved = slack - pair.signs * change
        slopes = pair.weights * (np.maximum(moved, 0) if squared else moved > 0)
        return bool(-change * (pair.signs @ slopes) > abs(change) * 1e-12 * slopes.sum())

    distances = (2.0**power for power in range(-20, 0))
    return next((d for d in distances if loss_rises(d) and loss_rises(-d)), 1.0)


def possible_supports(
    machine: SupportVectors, X: Matrix, codes: Indices, distances: Floats
) -> Floats:
    """Marks the rows that may be on or inside a margin of the exact SVM. A code of -1 always is."""
    if not distances.max() < 1:
        return np.ones(len(codes), bool)
    first, second = np.triu_indices(len(machine.class_sizes), 1)
    signs = 1 * (codes[:, None] == second) - (codes[:, None] == first)
    close = (signs != 0) & (signs * machine.pair_values(X) <= 1 + distances)
    return close.any(axis=1) | (codes < 0)
