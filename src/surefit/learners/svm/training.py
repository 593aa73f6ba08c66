"""From a training set to a fitted machine: search if need be, then solve each pair."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from surefit.learners.svm.gram import Gram, Memory
from surefit.learners.svm.machine import SupportVectors
from surefit.learners.svm.one_vs_one import solve_pairs
from surefit.learners.svm.selection import SEARCH_ROWS, Part, Search, SearchSpace, Trial
from surefit.learners.svm.solver import Problem, Settings, Solution
from surefit.learners.svm.training_set import TrainingSet
from surefit.numerics.arrays import Floats, Indices, typical_row
from surefit.numerics.progress import announce
from surefit.numerics.threads import Mapper

_NARROW = 200  # columns; up to here, a linear SVM's span is cheap on many rows
_PRIMAL_SEARCH_ROWS = 50_000
_USUAL_STEP_LIMIT = 5_000_000
_STEPS_PER_ROW = 200, 50_000  # the least and the most that the limit allows


@dataclass(frozen=True)
class Fit:
    settings: Settings
    solutions: list[Solution]
    selection: list[dict[str, Any]]


@dataclass(frozen=True)
class Effort:
    criterion: str
    tolerance: float
    memory: Memory
    precise: bool = False
    max_steps: int | None = None


def train(data: TrainingSet, space: SearchSpace, effort: Effort, run: Mapper) -> Fit:
    gram, selection = Gram(data, space.family, effort.memory), []
    starts: list[Floats] = []
    if space.size == 1:
        settings = space.settings()
    else:
        by_rows = space.family != "linear" or space.loss == "hinge" or issparse(data.X)
        by_rows |= data.X.shape[1] > _NARROW
        sample = data.sample(SEARCH_ROWS if by_rows else _PRIMAL_SEARCH_ROWS)
        part = Part(Gram(sample, space.family, effort.memory, searching=True), space)
        search = Search([part], effort.criterion, run)
        best = search.best()
        settings, selection = best.settings[0], search.table(best)
        if sample is data:
            gram, starts = part.gram, [solution.beta for solution in best.solutions[0]]
        del search, part

    announce("Fitting the SVM")
    jobs = [(pairs, settings, effort, starts[pairs.start : pairs.stop]) for pairs in data.batches]
    solutions = [solution for batch in run(fit_pairs, gram, jobs) for solution in batch]
    only = Trial((0, 0, 0), [settings], solutions=[solutions])
    return Fit(settings, solutions, selection or [only.describe([data], True)])


def fit_pairs(gram: Gram, job: tuple[range, Settings, Effort, list[Floats]]) -> list[Solution]:
    pairs, settings, effort, starts = job
    least, most = (steps * len(gram.data.codes) for steps in _STEPS_PER_ROW)
    limit = min(max(_USUAL_STEP_LIMIT, least), most)
    limit = limit if effort.max_steps is None else effort.max_steps
    solved = solve_pairs(gram, pairs, settings, effort.tolerance, limit, starts)
    return [
        (problem or Problem(gram, index, settings)).refine(solution)
        if effort.precise and (solution.converged or effort.max_steps is None)
        else solution
        for index, (solution, _, problem) in zip(pairs, solved, strict=True)
    ]


def assemble(data: TrainingSet, fit: Fit) -> tuple[SupportVectors, Indices]:
    """The fitted machine, and where its support vectors stood in the user's data."""
    n_classes = len(data.class_starts) - 1
    # Each row's places in the pairs come in the order of the other classes.
    coefficients = np.concatenate([solution.beta for solution in fit.solutions])[data.by_row].T
    support = np.flatnonzero(coefficients.any(axis=0))
    support = support[np.lexsort((data.origin[support], data.codes[support]))]

    biases, normals = np.array([solution.bias for solution in fit.solutions]), None
    if fit.settings.kernel.name == "linear":
        centre, rows = typical_row(data.X), data.X
        normals = np.array(
            [
                s.beta @ (rows[pair.rows] if issparse(rows) else rows[pair.rows] - centre)
                if s.normal is None
                else s.normal
                for pair, s in zip(data.pairs, fit.solutions, strict=True)
            ]
        )
        biases -= normals @ centre
    vectors = data.X[support]
    if fit.settings.kernel.name == "precomputed":  # a linear function of the kernel's values
        vectors, normals = np.empty((len(support), 0)), np.zeros((len(biases), data.X.shape[1]))
        for normal, pair, solution in zip(normals, data.pairs, fit.solutions, strict=True):
            normal[data.origin[pair.rows]] = solution.beta
    sizes = np.bincount(data.codes[support], minlength=n_classes)
    kept = np.ascontiguousarray(coefficients[:, support])
    machine = SupportVectors(fit.settings.kernel, vectors, sizes, kept, biases, normals)
    return machine, data.origin[support]
