"""Local SVMs for large tables, after liquidSVM: time and memory grow in step with the rows.

Each row is predicted by the SVM of its nearest centre. It trains that SVM and the next nearest one
too, so that no SVM is blind at its cell's edge.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefit.data.dataset import Dataset
from surefit.learners.svm.diagnostics import Diagnostics, LazyDiagnostics
from surefit.learners.svm.gram import Gram
from surefit.learners.svm.kernels import Kernel
from surefit.learners.svm.link import Calibration, PairwiseCoupling
from surefit.learners.svm.machine import SupportVectors, pairs_expression
from surefit.learners.svm.neighbours import nearest, partition, telling_columns
from surefit.learners.svm.training import (
    Effort,
    Fit,
    Point,
    Search,
    SearchPart,
    SearchSpace,
    assemble,
    fit_pairs,
)
from surefit.learners.svm.training_set import TrainingSet
from surefit.model.shapley import DRAWS
from surefit.model.terms import Term
from surefit.numerics.arrays import Floats, Indices, members_of, spaced
from surefit.numerics.expression import Expression, lookup
from surefit.numerics.progress import announce
from surefit.numerics.saved import Saved, expect, expect_array
from surefit.numerics.threads import Mapper

ROWS_PER_CENTRE = 700
_FEW_CLASSES = 4
_CELLS_PER_ROW = 2
_TUNING_CELLS = 5
ABSENT_CLASS = 1e-4  # the probability shared by the classes that a cell never saw


@dataclass(frozen=True)
class Cell(Saved):
    classes: Indices
    machine: SupportVectors | None  # None where there is only one class


@dataclass(frozen=True)
class LocalSVMs(Term):
    columns: Indices
    centres: Floats
    cells: list[Cell]
    n_classes: int
    slopes: Floats  # one for every pair of classes
    first_wins_ties: bool

    @property
    def holds_rows(self) -> bool:
        return True

    def winners(self, X: Floats, first_wins_ties: bool) -> Indices:
        winners = np.empty(X.shape[0], np.intp)
        for cell, rows, part in self._visits(X):
            local = 0 if cell.machine is None else cell.machine.winners(part, first_wins_ties)
            winners[rows] = cell.classes[local]
        return winners

    def scores(self, X: Floats, first_wins_ties: bool) -> Floats:
        return self._by_class(X, lambda machine, part: machine.scores(part, first_wins_ties), -1.0)

    def outputs(self, rows: Dataset) -> Floats:
        """Probabilities."""

        def chances(machine: SupportVectors, X: Floats) -> Floats:
            link = PairwiseCoupling(self.slopes, len(machine.class_sizes), self.first_wins_ties)
            return link(machine.pair_values(X))

        shares = self._by_class(rows.values, chances, ABSENT_CLASS / self.n_classes)
        return shares / shares.sum(axis=1, keepdims=True)

    def expression(self, x: Expression) -> Expression:
        x, size, middle = x[self.columns], self.n_classes, np.median(self.centres, axis=0)
        centres = self.centres - middle
        home = ((x - middle) @ centres.T - np.square(centres).sum(axis=1) / 2).argmax()
        known = lookup([1.0 * np.isin(range(size), cell.classes) for cell in self.cells], home)
        values = pairs_expression(x, [(c.classes, c.machine) for c in self.cells], home, size)
        shares = PairwiseCoupling(self.slopes, size, self.first_wins_ties).expression(values, known)
        shares = shares + (1 - known) * (ABSENT_CLASS / size)
        return shares / shares.sum()

    def background(self, n_inputs: int) -> Floats:
        rows = np.zeros((len(centres := spaced(self.centres, DRAWS)), n_inputs))
        rows[:, self.columns] = centres
        return rows

    @property
    def class_sizes(self) -> Floats:
        """Each class's support vectors."""
        sizes = np.zeros(self.n_classes)
        for cell in self.cells:
            sizes[cell.classes] += cell.machine.class_sizes if cell.machine else 1
        return sizes

    def check_shapes(self, n_inputs: int, n_outputs: int) -> None:
        columns = expect_array(self.columns, "i", (None,), "columns")
        expect(
            0 <= columns.min() <= columns.max() < n_inputs and n_outputs == self.n_classes, "cells"
        )
        expect(
            len(expect_array(self.centres, "f", (len(self.cells), len(columns)), "centres")),
            "cells",
        )
        expect_array(self.slopes, "f", (1,), "calibration")
        for cell in self.cells:
            classes = expect_array(cell.classes, "i", (None if cell.machine else 1,), "cells")
            expect(0 <= classes.min() <= classes.max() < n_outputs, "cells")
            if cell.machine:
                cell.machine.check_shapes(len(columns), math.comb(len(classes), 2))

    def _by_class(
        self, X: Floats, values: Callable[[SupportVectors, Floats], Floats], absent: float
    ) -> Floats:
        table = np.full((X.shape[0], self.n_classes), absent)
        for cell, rows, part in self._visits(X):
            table[np.ix_(rows, cell.classes)] = (
                1.0 if cell.machine is None else values(cell.machine, part)
            )
        return table

    def _visits(self, X: Any) -> Iterator[tuple[Cell, Indices, Floats]]:
        X = X[:, self.columns]
        X = X.toarray() if hasattr(X, "toarray") else X
        for cell, rows in zip(
            self.cells, members_of(nearest(X, self.centres, 1), len(self.cells)), strict=True
        ):
            if len(rows):
                yield cell, rows, X[rows]


@dataclass(frozen=True)
class CellFit:
    machine: LocalSVMs
    support: Indices
    C: float
    kernel: Kernel
    selection: list[dict[str, Any]]
    diagnostics: Diagnostics
    calibration: Calibration
    converged: bool
    steps: int  # the most of any pair


def train_cells(whole: TrainingSet, space: SearchSpace, effort: Effort, run: Mapper) -> CellFit:
    announce("Dividing the rows into cells")
    columns = telling_columns(whole.X, whole.codes, whole.weights)
    data = whole
    if len(columns) < whole.X.shape[1]:
        data = TrainingSet.merge(whole.X[:, columns], whole.codes, whole.copies, whole.weights)
        data = replace(data, origin=whole.origin[data.origin])
    # The work lies in pairs of classes, so many classes can have larger cells at the same cost.
    shares = np.bincount(data.codes) / len(data.codes)
    growth = max(1 / float(shares @ shares) / _FEW_CLASSES, 1.0)
    n_cells = math.ceil(len(data.codes) / (growth * ROWS_PER_CENTRE))
    centres, members = partition(data.X, n_cells, _CELLS_PER_ROW)

    # Mistakes are made where classes meet, so tuning cells are picked by their minority's weight.
    totals = [np.bincount(data.codes[rows], data.weights[rows]) for rows in members]
    minorities = np.array(
        [total.sum() - total.max() if np.count_nonzero(total) > 1 else 0 for total in totals]
    )
    n_picks = math.ceil(_TUNING_CELLS / growth)
    marks = (np.arange(n_picks) + 0.5) / n_picks * minorities.sum()
    picks = np.unique(np.searchsorted(np.cumsum(minorities), marks))
    probes = (
        [data.subset(members[k]) for k in picks]
        if minorities.any()
        else [data.sample(ROWS_PER_CENTRE)]
    )
    probes = [probe.sample(4 * ROWS_PER_CENTRE) for probe in probes]
    memory = replace(effort.memory, megabytes=effort.memory.megabytes / n_picks)
    parts = [
        SearchPart(Gram(probe, space.family, memory, searching=True), replace(space, units=probe))
        for probe in probes
    ]
    search = Search(parts, effort.criterion, run)
    best = search.best()
    figures = [
        LazyDiagnostics(*fit, memory.megabytes)
        for fit in zip(probes, best.settings, best.solutions, strict=True)
    ]
    selection = search.table(best)
    del search, parts

    fits, shared = [], (data, replace(space, units=probes[0]), best.point, effort)
    for start in range(0, len(members), 100):
        announce(f"Fitting local SVMs: {start:,} of {len(members):,} cells done")
        fits += run(_fit_cell, shared, members[start : start + 100])
    cells, supports, converged, steps = zip(*fits, strict=True)
    calibration, n_classes = _pooled_calibration(figures), int(data.codes[-1]) + 1
    return CellFit(
        LocalSVMs(
            columns, centres, list(cells), n_classes, calibration.slopes, space.loss == "hinge"
        ),
        np.unique(np.concatenate(supports)),
        best.settings[0].C,
        best.settings[0].kernel,
        selection,
        _pooled(figures, probes, minorities.sum() / sum(total.sum() for total in totals)),
        calibration,
        all(converged),
        max(steps),
    )


def _fit_cell(
    shared: tuple[TrainingSet, SearchSpace, Point, Effort], rows: Indices
) -> tuple[Cell, Indices, bool, int]:
    whole, space, point, effort = shared
    classes = np.unique(whole.codes[rows])
    if len(classes) == 1:
        return Cell(classes, None), rows[:0], True, 0
    data = whole.subset(rows)
    settings, pairs = replace(space, units=data).settings(point), range(len(data.pairs))
    gram = Gram(data, space.family, effort.memory)
    solutions = fit_pairs(gram, (pairs, settings, effort, []))
    machine, support = assemble(data, Fit(settings, solutions, []))
    converged, steps = all(s.converged for s in solutions), max(s.steps for s in solutions)
    return Cell(classes, machine), support, converged, steps


def _pooled(
    figures: list[LazyDiagnostics], probes: list[TrainingSet], minority_share: float
) -> Diagnostics:
    """Means over the tuning cells. Error rates are reweighted for how those were picked."""
    minorities = [
        1 - np.bincount(probe.codes, probe.weights).max() / probe.weights.sum() for probe in probes
    ]
    pooled = {
        name: float(np.mean([part[name] for part in figures])) for name in LazyDiagnostics.NAMES
    }
    for name in ("training_error", "leave_one_out_error"):
        pooled[name] = float(
            minority_share
            * np.mean([part[name] / share for part, share in zip(figures, minorities, strict=True)])
        )
    return Diagnostics(**pooled)


def _pooled_calibration(figures: list[LazyDiagnostics]) -> Calibration:
    pairs = [pair for part in figures for pair in part.left_out_margins]
    margins, weights = (np.concatenate(values) for values in zip(*pairs, strict=True))
    shares = np.mean([part.calibration.margin_shares for part in figures], axis=0)
    return replace(Calibration.of([(margins, weights)], margins, weights), margin_shares=shares)
