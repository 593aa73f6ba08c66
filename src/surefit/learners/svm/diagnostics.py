"""What theory says of a fitted SVM, and the card that reports show."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from surefit import bounds
from surefit.data.dataset import Dataset
from surefit.data.duplicates import row_keys
from surefit.learners.base import Card, Classifier, OutOfFold, SearchPath, across_folds
from surefit.learners.svm import scores
from surefit.learners.svm.gram import Gram, Memory
from surefit.learners.svm.link import Calibration, couple
from surefit.learners.svm.machine import SupportVectors
from surefit.learners.svm.solver import PairProblem, PairSolution, Settings
from surefit.learners.svm.training_set import TrainingSet
from surefit.model.terms import Term
from surefit.numerics.arrays import Floats, Indices
from surefit.numerics.results import Result
from surefit.numerics.threads import single_threaded_blas


class Diagnostics(Result, frozen=True):
    """Read each figure as a key or as an attribute. None of them is a guarantee."""

    training_error: float
    leave_one_out_error: float
    span: float
    radius_margin: float
    soft_margin: float
    support_vectors: float
    margin: float
    radius: float
    margin_vc_dim: float


class LazyDiagnostics(Mapping[str, float]):
    """The same figures, each worked out when it is first read.

    With several classes, `margin` is the narrowest over all pairs of classes, and `radius` and
    `margin_vc_dim` are the largest.
    """

    NAMES = Diagnostics.__struct_fields__

    def __init__(
        self, data: TrainingSet, settings: Settings, solutions: list[PairSolution], megabytes: float
    ) -> None:
        self.data, self._settings, self._solutions = data, settings, solutions
        self._megabytes = megabytes

    def __getitem__(self, name: str) -> float:
        if name not in self.NAMES:
            raise KeyError(name)
        return getattr(self, name)

    def __contains__(self, name: object) -> bool:
        return name in self.NAMES

    def __iter__(self) -> Iterator[str]:
        return iter(self.NAMES)

    def __len__(self) -> int:
        return len(self.NAMES)

    def __repr__(self) -> str:
        return f"Diagnostics({', '.join(f'{name}={value:.4g}' for name, value in self.items())})"

    @cached_property
    def training_error(self) -> float:
        """The share of training rows that lose to another class in their own pair."""
        return scores.training_error(self.data, self._solutions)

    @cached_property
    def leave_one_out_error(self) -> float:
        """The span's estimate of the leave-one-out error."""
        return scores.mean_left_out_loss(self.data, self._residuals, lambda r: r.max(axis=1) >= 1)

    @cached_property
    def span(self) -> float:
        """The mean loss of the rows, each as if it had been left out."""
        return scores.CRITERIA["span"].combine(self.data, self._settings, self._residuals)

    @cached_property
    def radius_margin(self) -> float:
        """R^2 |w|^2 / n, on K + I/C for the squared hinge; plus squared slacks for the hinge."""
        return self._criterion("radius_margin")

    @cached_property
    def soft_margin(self) -> float:
        """(D^2 + (sum of slacks)^2) / (M^2 n). It is often far above 1."""
        return self._criterion("soft_margin")

    @cached_property
    def support_vectors(self) -> float:
        """The share of training rows that are support vectors."""
        return self._criterion("support_vectors")

    @cached_property
    def margin(self) -> float:
        """The full width of the gap between two classes, 2 / |w|."""
        return 2 * min(self._half_margins)

    @cached_property
    def radius(self) -> float:
        """The radius of the smallest sphere around the rows, in the kernel's feature space."""
        return max(self._radii)

    @cached_property
    def margin_vc_dim(self) -> float:
        """min(ceil(R^2 |w|^2), dimension) + 1. It holds for the training rows only."""
        dimension = self._settings.kernel.dimension(self.data.X.shape[1])
        return float(bounds.margin_vc_dim(self._radii, self._half_margins, dimension).max())

    @cached_property
    def left_out_margins(self) -> list[tuple[Floats, Floats]]:
        """For each pair, the margins that its rows would have if left out, and their weights."""
        chance, margins = self.data.repeat_chance, []
        for pair, solution, both in zip(
            self.data.pairs, self._solutions, self._residuals, strict=True
        ):
            unseen = np.where(solution.beta != 0, 1 - both[0], solution.margins)
            margins.append((chance * solution.margins + (1 - chance) * unseen, pair.weights))
        return margins

    @cached_property
    def calibration(self) -> Calibration:
        margins = self.left_out_margins
        worst = -scores.worst_by_row(self.data, [-values for values, _ in margins])
        return Calibration.of(margins, worst, self.data.weights)

    @cached_property
    def _residuals(self) -> list[Any]:
        return self._measure(scores.measure_spans)

    @cached_property
    def _half_margins(self) -> list[float]:
        norms = map(scores.squared_norm, self._solutions)
        return [1 / math.sqrt(norm) if norm else math.inf for norm in norms]

    @cached_property
    def _radii(self) -> list[float]:
        return self._measure(lambda problem, _: math.sqrt(scores.plain_squared_radius(problem)))

    def _criterion(self, name: str) -> float:
        criterion = scores.CRITERIA[name]
        return criterion.combine(self.data, self._settings, self._measure(criterion.measure))

    def _measure(self, measure: Callable[[PairProblem, PairSolution], Any]) -> list[Any]:
        with single_threaded_blas:
            gram = Gram(self.data, self._settings.kernel.name, Memory(self._megabytes))
            problems = (PairProblem(gram, i, self._settings) for i in range(len(self._solutions)))
            return list(map(measure, problems, self._solutions))


_KERNEL_NAMES = {
    "rbf": "RBF",
    "linear": "linear",
    "poly": "polynomial",
    "precomputed": "custom-kernel",
}
_DIAGNOSTICS = {"margin": "length", "radius": "length", "margin_vc_dim": "transductive"}


def describe(calibration: Calibration, facts: dict[str, Any]) -> Card:
    kernel, tried = _KERNEL_NAMES[facts["kernel"]], len(facts["selection"])
    chosen = "".join(f", {key}={facts[key]:.3g}" for key in ("C", "gamma", "degree") if facts[key])
    sentence = f"{kernel} SVM{chosen}"
    if facts["method"] == "cells":
        sentence = f"local {kernel} SVMs on cells, as the table is large"
    if tried > 1:
        sentence += f", chosen from {tried} candidates"
    grid = [["diagnostic", "kind", "value"]]
    grid.append(["support vectors", "count", f"{facts['support_vectors']:,}"])
    for name, kind in _DIAGNOSTICS.items():
        value = facts["diagnostics"][name]
        grid.append([name, kind, f"{value:,.6g}" if math.isfinite(value) else "infinite"])
    margins, candidates = calibration.margin_shares, _candidates(facts["selection"])
    return Card("svm", sentence, facts, candidates, margins=margins, diagnostics=grid)


def _candidates(selection: list[dict[str, Any]]) -> SearchPath | None:
    rows = [row for row in selection if row["score"] is not None and math.isfinite(row["score"])]
    rows.sort(key=lambda row: (-row["training_error"], row["C"]))
    title = "candidates, from the loosest fit to the closest"
    places, scores = np.linspace(0, 1, len(rows)).tolist(), [row["score"] for row in rows]
    return SearchPath(title, places, scores, rows) if len(rows) > 1 else None


_FEW_REPEATS = 0.05
_MOST_VALUES = 2**23  # rows times pairs of classes


def from_spans(
    model: Classifier, machine: Term, figures: Any, seen: Dataset, wanted: Indices | None = None
) -> OutOfFold:
    """Cells, groups, natural repeats and a model from a file have no spans that serve."""
    if (
        seen.groups is not None
        or not (isinstance(machine, SupportVectors) and isinstance(figures, LazyDiagnostics))
        or figures.data.repeat_chance > _FEW_REPEATS
    ):
        return across_folds(model.refitted, model.classes_, seen, wanted)
    data, margins = figures.data, figures.left_out_margins
    merged = _merged_places(seen, data.origin)
    rows = np.flatnonzero(merged >= 0) if wanted is None else wanted[merged[wanted] >= 0]
    if len(rows) > (most := _MOST_VALUES // len(margins)):
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:most])
    # A pair of two other classes never saw the row.
    values: Floats = machine.pair_values(data.X[merged[rows]])
    for index, (pair, (unseen, _)) in enumerate(zip(data.pairs, margins, strict=True)):
        own = np.full(len(data.codes), np.nan)
        own[pair.rows] = pair.signs * unseen
        values[:, index] = np.where(
            np.isnan(own[merged[rows]]), values[:, index], own[merged[rows]]
        )
    log_odds = figures.calibration.slopes * values
    return OutOfFold(rows, couple(log_odds, len(model.classes_)))


def _merged_places(seen: Dataset, origin: Indices) -> Indices:
    """For each row, the place of its equal among the merged rows, or -1."""
    codes = np.unique(seen.y, return_inverse=True)[1]
    kinds = np.unique(row_keys(seen.values) + codes.astype(np.uint64), return_inverse=True)[1]
    places = np.full(len(kinds), -1)
    places[kinds[origin]] = np.arange(len(origin))
    return places[kinds]
