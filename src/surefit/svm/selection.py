"""Chooses C, gamma and degree by a pattern search on a score that needs no held-out rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from surefit._progress import announce
from surefit._threads import Mapper
from surefit.svm.gram import Gram, KernelOverflowError
from surefit.svm.kernels import Kernel, squared_norms
from surefit.svm.scores import Criterion, training_error, worst_by_row
from surefit.svm.solver import NotSeparableError, Problem, Settings, Solution
from surefit.svm.training_set import TrainingSet

SEARCH_ROWS = 4000  # for any two classes: the span's cost is cubic in them

Point = tuple[int, int, int]  # log2 of C, log2 of gamma (each in the data's own unit), degree

_START = (1, 0, 2)
_RANGES = {
    "rbf": (range(-3, 16), range(-9, 7), range(1)),
    "poly": (range(-3, 16), range(-6, 5), range(1, 11)),
    "linear": (range(-7, 16), range(1), range(1)),
}
_WORTH_A_MOVE = 1e-3
_TOLERANCE = 1e-2
_MAX_STEPS = 200_000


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
    with np.errstate(over="ignore"):
        diagonal = (kernel.gamma * squared_norms(data.X) + kernel.coef0) ** kernel.degree
        return min(float(np.median(diagonal)), 1e300)


@dataclass
class Trial:
    settings: Settings
    score: float = math.inf
    solutions: list[Solution] = field(default_factory=list)
    failure: Exception | None = None

    def describe(self, data: TrainingSet, chosen: bool) -> dict[str, Any]:
        """This trial as a row of `selection_`."""
        kernel = self.settings.kernel
        row: dict[str, Any] = {
            "C": self.settings.C,
            "gamma": None if kernel.name == "linear" else kernel.gamma,
            "degree": kernel.degree if kernel.name == "poly" else None,
            "score": self.score if self.score < math.inf else None,
            "training_error": None,
            "n_support": None,
            "chosen": chosen,
        }
        if self.solutions:
            row["training_error"] = training_error(data, self.solutions)
            used = worst_by_row(data, [np.abs(solution.beta) for solution in self.solutions])
            row["n_support"] = int(np.count_nonzero(used))
        return row


class Search:
    def __init__(
        self, data: TrainingSet, gram: Gram, space: SearchSpace, criterion: Criterion, run: Mapper
    ) -> None:
        self._data, self._gram, self._space = data, gram, space
        self._criterion, self._run = criterion, run
        self.trials: dict[Point, Trial] = {}

    def best(self) -> Trial:
        log_c, log_gamma, degrees = self._space.ranges
        # Degrees are not alike as neighbouring widths are: parity needs its own and no lower one.
        self._try([(*_START[:2], degree) for degree in degrees[:5]], None)
        if self._score(self._lowest()) == math.inf:  # nothing separates the classes here
            self._try(product(log_c[::6], log_gamma[::-3], degrees[::3]), None)
        here = self._lowest()
        if failure := self.trials[here].failure:
            raise failure
        for step in (2, 1):
            while True:
                self._try(self._moves(here, step), self.trials[here])
                if not self._score(self._lowest()) < self._score(here) * (1 - _WORTH_A_MOVE):
                    break
                here = self._lowest()
        return self.trials[self._lowest()]

    def _score(self, point: Point) -> float:
        return self.trials[point].score

    def _lowest(self) -> Point:
        return min(self.trials, key=self._score)

    def _moves(self, here: Point, step: int) -> list[Point]:
        directions = [(2, 0, 0), (0, step, 0), (2, -step, 0), (0, 0, 1)]
        ranges = self._space.ranges
        moves = []
        for direction, sign in product(directions, (1, -1)):
            a, g, d = (value + sign * change for value, change in zip(here, direction, strict=True))
            if a in ranges[0] and g in ranges[1] and d in ranges[2]:
                moves.append((a, g, d))
        return moves

    def _try(self, points: Iterable[Point], warm: Trial | None) -> None:
        data = self._data
        fresh = {p: Trial(self._space.settings(p)) for p in points if p not in self.trials}
        announce(f"Choosing the SVM's capacity: {len(self.trials)} candidates tried")

        def fit_pair(task: tuple[Trial, int]) -> tuple[Solution, Any] | None:
            trial, index = task
            if trial.failure:
                return None
            problem = Problem(self._gram, data.pairs[index], trial.settings)
            start = warm.solutions[index].beta if warm else None
            try:
                solution = problem.solve(_TOLERANCE, _MAX_STEPS, start)
            except (NotSeparableError, KernelOverflowError) as failure:
                trial.failure = failure
                return None
            return solution, self._criterion.measure(problem, solution)

        results = iter(self._run(fit_pair, product(fresh.values(), range(len(data.pairs)))))
        for trial in fresh.values():
            fits = [next(results) for _ in data.pairs]
            if not trial.failure:
                trial.solutions = [solution for solution, _ in fits]
                measured = [measurement for _, measurement in fits]
                trial.score = self._criterion.combine(data, trial.settings, measured)
        self.trials.update(fresh)
