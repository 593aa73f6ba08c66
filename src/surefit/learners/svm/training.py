"""From a training set to a fitted SVM: choose the hyperparameters, then solve each pair."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
from scipy.sparse import issparse

from surefit.learners.svm.gram import Gram, KernelOverflowError, Memory
from surefit.learners.svm.kernels import Kernel
from surefit.learners.svm.machine import SupportVectors
from surefit.learners.svm.one_vs_one import solve_pairs
from surefit.learners.svm.scores import CRITERIA, training_error, worst_by_row
from surefit.learners.svm.solver import NotSeparableError, PairProblem, PairSolution, Settings
from surefit.learners.svm.training_set import TrainingSet
from surefit.numerics.arrays import Floats, Indices, squared_norms, typical_row
from surefit.numerics.progress import announce
from surefit.numerics.threads import Mapper

SEARCH_ROWS = 4000  # for any two classes: the span's cost is cubic in them

Point = tuple[int, int, int]  # log2 of C, log2 of gamma (each in the data's own unit), degree

_START = (1, 0, 2)
_RANGES = {
    "rbf": (range(-3, 16), range(-9, 7), range(1)),
    "poly": (range(-3, 16), range(-6, 5), range(1, 11)),
    "linear": (range(-7, 16), range(1), range(1)),
    "precomputed": (range(-7, 16), range(1), range(1)),
}
_WORTH_A_MOVE = 1e-3
_SEARCH_TOLERANCE = 1e-2
_SEARCH_STEPS = 200_000

_NARROW = 200  # columns; up to here, a linear SVM's span is cheap on many rows
_PRIMAL_SEARCH_ROWS = 50_000
_USUAL_STEP_LIMIT = 5_000_000
_STEPS_PER_ROW = 200, 50_000  # the least and the most that the limit allows


@dataclass(frozen=True)
class SearchSpace:
    """The user's parameters. Those that are None are to be chosen."""

    family: str
    loss: str
    C: float | None
    gamma: float | None
    degree: int | None
    coef0: float
    units: TrainingSet  # the rows that give C and gamma their scale

    @property
    def ranges(self) -> list[range]:
        given = (self.C, self.gamma, self.degree)
        return [
            values if value is None else range(start, start + 1)
            for value, values, start in zip(given, _RANGES[self.family], _START, strict=True)
        ]

    @property
    def size(self) -> int:
        """How many settings the search could ever return."""
        return math.prod(map(len, self.ranges))

    def settings(self, point: Point = _START) -> Settings:
        (log_c, log_gamma, degree), data = point, self.units
        gamma = self.gamma or 2.0**log_gamma / (self._squared_length(data) or 1.0)
        kernel = Kernel(self.family, gamma, self.degree or degree, self.coef0)
        C = self.C or 2.0**log_c / (_spread(data, kernel) or 1.0) / float(data.weights.mean())
        return Settings(kernel, C, self.loss)

    def _squared_length(self, data: TrainingSet) -> float:
        if self.family == "rbf":
            return 2 * float(data.column_variances.sum())  # the mean squared distance
        return data.mean(squared_norms(data.X))


def _spread(data: TrainingSet, kernel: Kernel) -> float:
    """The kernel's scale, which C must be divided by to mean the same on any data."""
    if kernel.name == "rbf":
        return 1.0
    if kernel.name == "linear":
        return float(data.column_variances.sum())
    if kernel.name == "precomputed":
        values, shares = data.X[:, data.origin], data.weights / data.weights.sum()
        return abs(float(shares @ values.diagonal() - shares @ values @ shares))
    with np.errstate(over="ignore"):
        diagonal = (kernel.gamma * squared_norms(data.X) + kernel.coef0) ** kernel.degree
        return min(float(np.median(diagonal)), 1e300)


@dataclass(frozen=True)
class SearchPart:
    """Rows that one SVM is fitted to: a whole training set, or one cell of a large one."""

    gram: Gram
    space: SearchSpace


@dataclass
class Candidate:
    """One candidate, fitted to every part."""

    point: Point
    settings: list[Settings]
    score: float = math.inf
    solutions: list[list[PairSolution]] = field(default_factory=list)
    failure: Exception | None = None

    def describe(self, sets: list[TrainingSet], chosen: bool) -> dict[str, Any]:
        """This candidate as a row of `selection_`. The parameters are those of the first part."""
        kernel = self.settings[0].kernel
        fits = list(zip(sets, self.solutions, strict=False))
        used = (worst_by_row(data, [s.beta != 0 for s in solutions]) for data, solutions in fits)
        errors = [training_error(data, solutions) for data, solutions in fits]
        return {
            "C": self.settings[0].C,
            "gamma": kernel.gamma if kernel.has_gamma else None,
            "degree": kernel.degree if kernel.name == "poly" else None,
            "score": self.score if self.score < math.inf else None,
            "training_error": sum(errors) / len(errors) if errors else None,
            "n_support": sum(map(int, map(np.count_nonzero, used))) if errors else None,
            "chosen": chosen,
        }


Job = tuple[int, range, Settings, list[Floats]]  # a part, some pairs, and their warm starts


def _fit_and_measure(
    shared: tuple[list[SearchPart], str], job: Job
) -> list[tuple[PairSolution, Any]] | Exception:
    (parts, criterion), (part, pairs, settings, starts) = shared, job
    gram, fits = parts[part].gram, list[tuple[PairSolution, Any]]()
    try:
        solved = solve_pairs(
            gram, pairs, settings, _SEARCH_TOLERANCE, _SEARCH_STEPS, starts, criterion == "span"
        )
        for index, (solution, residuals, problem) in zip(pairs, solved, strict=True):
            if residuals is not None:
                fits.append((solution, (residuals, solution.margins)))
            else:
                problem = problem or PairProblem(gram, index, settings)
                fits.append((solution, CRITERIA[criterion].measure(problem, solution)))
    except (NotSeparableError, KernelOverflowError) as failure:
        return failure
    return fits


class Search:
    """A pattern search for C, gamma and degree, on a score that needs no held-out rows."""

    def __init__(self, parts: list[SearchPart], criterion: str, run: Mapper) -> None:
        self._parts, self._criterion, self._run = parts, criterion, run
        self._shared, self._space = (parts, criterion), parts[0].space
        self.candidates: dict[Point, Candidate] = {}

    def table(self, best: Candidate) -> list[dict[str, Any]]:
        sets = [part.gram.data for part in self._parts]
        return [
            candidate.describe(sets, candidate is best) for candidate in self.candidates.values()
        ]

    def best(self) -> Candidate:
        log_c, log_gamma, degrees = self._space.ranges
        # Degrees are not alike as neighbouring widths are: parity needs its own and no lower one.
        first = [(*_START[:2], degree) for degree in degrees[:5]]
        # A lone start would leave the other threads idle, so its neighbours start cold beside it.
        self._try(first + (self._moves(first[0], 2) if len(first) == 1 else []), None)
        if self._space.loss == "hinge":  # its counts can be flat around a small C, so look further
            self._try([(a, *first[0][1:]) for a in (7, 11) if a in log_c], None)
        if self._score(self._lowest()) == math.inf:  # nothing separates the classes here
            self._try(product(log_c[::6], log_gamma[::-3], degrees[::3]), None)
        here = self._lowest()
        if failure := self.candidates[here].failure:
            raise failure
        for step in (2, 1):
            while True:
                self._try(self._moves(here, step), self.candidates[here])
                if not self._score(self._lowest()) < self._score(here) * (1 - _WORTH_A_MOVE):
                    break
                here = self._lowest()
        return self.candidates[self._lowest()]

    def _score(self, point: Point) -> float:
        return self.candidates[point].score

    def _lowest(self) -> Point:
        return min(self.candidates, key=self._score)

    def _moves(self, here: Point, step: int) -> list[Point]:
        directions = [(2, 0, 0), (0, step, 0), (2, -step, 0), (0, 0, 1)]
        ranges = self._space.ranges
        moves = []
        for direction, sign in product(directions, (1, -1)):
            a, g, d = (value + sign * change for value, change in zip(here, direction, strict=True))
            if a in ranges[0] and g in ranges[1] and d in ranges[2]:
                moves.append((a, g, d))
        return moves

    def _try(self, points: Iterable[Point], warm: Candidate | None) -> None:
        announce(f"Choosing the SVM's capacity: {len(self.candidates)} candidates tried")
        # A small C has the most support vectors: its long fits go first, so threads end together.
        points = sorted(points, key=lambda point: point[0])
        fresh = [
            Candidate(p, [part.space.settings(p) for part in self._parts])
            for p in points
            if p not in self.candidates
        ]
        batches = [
            (k, pairs) for k, part in enumerate(self._parts) for pairs in part.gram.data.batches
        ]
        jobs = [
            (
                k,
                pairs,
                candidate.settings[k],
                [warm.solutions[k][i].beta for i in pairs] if warm else [],
            )
            for candidate in fresh
            for k, pairs in batches
        ]
        results = iter(self._run(_fit_and_measure, self._shared, jobs))
        for candidate in fresh:
            self.candidates[candidate.point] = candidate
            fits: list[list[tuple[PairSolution, Any]]] = [[] for _ in self._parts]
            for (k, _), result in zip(batches, results, strict=False):
                if isinstance(result, Exception):
                    candidate.failure = result
                else:
                    fits[k] += result
            if not candidate.failure:
                candidate.solutions = [[solution for solution, _ in fit] for fit in fits]
                combine = CRITERIA[self._criterion].combine
                scores = [
                    combine(part.gram.data, settings, [measured for _, measured in fit])
                    for part, settings, fit in zip(
                        self._parts, candidate.settings, fits, strict=True
                    )
                ]
                candidate.score = sum(scores) / len(scores)


@dataclass(frozen=True)
class Fit:
    settings: Settings
    solutions: list[PairSolution]
    selection: list[dict[str, Any]]


@dataclass(frozen=True)
class Effort:
    """The solver's options."""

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
        part = SearchPart(Gram(sample, space.family, effort.memory, searching=True), space)
        search = Search([part], effort.criterion, run)
        best = search.best()
        settings, selection = best.settings[0], search.table(best)
        if sample is data:
            gram, starts = part.gram, [solution.beta for solution in best.solutions[0]]
        del search, part

    announce("Fitting the SVM")
    jobs = [(pairs, settings, effort, starts[pairs.start : pairs.stop]) for pairs in data.batches]
    solutions = [solution for batch in run(fit_pairs, gram, jobs) for solution in batch]
    only = Candidate((0, 0, 0), [settings], solutions=[solutions])
    return Fit(settings, solutions, selection or [only.describe([data], True)])


def fit_pairs(gram: Gram, job: tuple[range, Settings, Effort, list[Floats]]) -> list[PairSolution]:
    pairs, settings, effort, starts = job
    least, most = (steps * len(gram.data.codes) for steps in _STEPS_PER_ROW)
    limit = min(max(_USUAL_STEP_LIMIT, least), most)
    limit = limit if effort.max_steps is None else effort.max_steps
    solved = solve_pairs(gram, pairs, settings, effort.tolerance, limit, starts)
    return [
        (problem or PairProblem(gram, index, settings)).refine(solution)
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
