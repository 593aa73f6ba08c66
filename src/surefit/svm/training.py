"""From a training set to a fitted machine: search if need be, then solve each pair."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit._arrays import Indices
from surefit._progress import announce
from surefit._threads import Mapper
from surefit.svm.gram import Gram
from surefit.svm.kernels import typical_row
from surefit.svm.machine import Machine
from surefit.svm.scores import Criterion
from surefit.svm.selection import SEARCH_ROWS, Search, SearchSpace, Trial
from surefit.svm.solver import Problem, Settings, Solution
from surefit.svm.training_set import TrainingSet

_MIN_STEP_LIMIT = 5_000_000
_STEP_LIMIT_PER_ROW = 200


@dataclass(frozen=True)
class Fit:
    settings: Settings
    solutions: list[Solution]
    selection: list[dict[str, Any]]


def train(
    data: TrainingSet,
    space: SearchSpace,
    criterion: Criterion,
    tolerance: float,
    megabytes: float,
    run: Mapper,
    precise: bool = False,
) -> Fit:
    gram, starts, selection = None, None, []
    if space.size == 1:
        settings = space.settings()
    else:
        sample = data.sample(SEARCH_ROWS)
        shared = Gram(sample.X, space.family, megabytes, searching=True)
        search = Search(sample, shared, space, criterion, run)
        best = search.best()
        settings = best.settings
        selection = [trial.describe(sample, trial is best) for trial in search.trials.values()]
        if sample is data:
            gram, starts = shared, best.solutions
        del search, shared

    announce("Fitting the SVM")
    gram = gram or Gram(data.X, space.family, megabytes, searching=False)

    def solve(index: int) -> Solution:
        pair = data.pairs[index]
        limit = max(_MIN_STEP_LIMIT, _STEP_LIMIT_PER_ROW * len(pair.rows))
        start = starts[index].beta if starts else None
        problem = Problem(gram, pair, settings)
        solution = problem.solve(tolerance, limit, start)
        return problem.refine(solution) if precise else solution

    solutions = run(solve, range(len(data.pairs)))
    only = Trial(settings, solutions=solutions)
    return Fit(settings, solutions, selection or [only.describe(data, True)])


def assemble(data: TrainingSet, fit: Fit) -> tuple[Machine, Indices]:
    """The fitted machine, and where its support vectors stood in the user's data."""
    n_classes = len(data.class_starts) - 1
    coefficients = np.zeros((n_classes - 1, len(data.X)))
    duels = zip(*np.triu_indices(n_classes, 1), data.pairs, fit.solutions, strict=True)
    for first, second, pair, solution in duels:
        coefficients[np.where(pair.signs > 0, first, second - 1), pair.rows] = solution.beta
    support = np.flatnonzero(coefficients.any(axis=0))
    support = support[np.lexsort((data.origin[support], data.codes[support]))]

    biases, normals = np.array([solution.bias for solution in fit.solutions]), None
    if fit.settings.kernel.name == "linear":
        centre = typical_row(data.X)
        normals = np.array(
            [
                s.beta @ (data.X[pair.rows] - centre) if s.normal is None else s.normal
                for pair, s in zip(data.pairs, fit.solutions, strict=True)
            ]
        )
        biases -= normals @ centre
    sizes = np.bincount(data.codes[support], minlength=n_classes)
    kept = np.ascontiguousarray(coefficients[:, support])
    machine = Machine(fit.settings.kernel, data.X[support], sizes, kept, biases, normals)
    return machine, data.origin[support]
