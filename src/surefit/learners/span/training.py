"""From a coded table to a machine, for any loss. The table's size decides the method."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import parallel_config

from surefit.data.dataset import Dataset
from surefit.learners.span.hyperparameters import Hyperparameters
from surefit.learners.span.kernel import SpanKernel
from surefit.learners.span.link import LogLoss, Loss
from surefit.learners.span.machine import KernelExpansion, Layer
from surefit.learners.span.partition_tree import PartitionTree, divide
from surefit.learners.span.solving import LeastSquaresFit, solve_exactly, solve_on_centres
from surefit.learners.span.tuning import thinned, tune
from surefit.learners.span.units import MergedRows, Points
from surefit.learners.span.warping import find_axes, place
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.progress import announce
from surefit.numerics.threads import Mapper, n_threads, workers

EXACT_ROWS = 6000
_LEFT_OUT_ROWS, _PROBE_ROWS = 3000, 8000
_CENTRES, _PARTITIONS, _CELL_ROWS = 1000, 6, 1000
_FEW_CENTRES = 100
_CELLS_AT_ONCE = 64
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Trained:
    machine: Any  # a SpanTerm
    left_out: Array  # the outputs of the last units, each with its group left out
    selection: list[Any]


def train(
    table: Dataset,
    units: MergedRows,
    targets: Array,
    loss: Loss,
    odds: Floats,
    n_jobs: int | None,
    like: KernelExpansion | None = None,
    effort: float = 1.0,
) -> Trained:
    """`targets` and `odds` are by unit. The odds say which units tuning should see more often.

    Given a machine to be `like`, it keeps that one's axes and kernel.
    """
    amounts = None if isinstance(loss, LogLoss) else targets[:, 0]
    axes = like.axes if like else find_axes(table.values, units.rows, table.features, amounts)
    points = place(axes, table.values, units.rows)
    sample = Points(points, targets, targets, units.weights, units.groups)
    selection: list[Any] = []
    with workers(n_jobs) as run:
        if like:
            kernel, ridge = like.layers[0].kernel, like.ridge
        else:
            space = Hyperparameters.first(points, np.array([axis.nominal for axis in axes]), loss)
            setting, selection = tune(space, sample, odds, run, local=False, effort=effort)
            kernel, ridge = setting.kernel, setting.ridge
            axes = tuple(space.stretched(axis, k, setting) for k, axis in enumerate(axes))
            sample = replace(sample, points=place(axes, table.values, units.rows))
        if len(sample) <= EXACT_ROWS:
            layers, last = _exact_layer(kernel, ridge, sample, n_threads(n_jobs))
        else:
            layers, last = _layers_on_cells(kernel, ridge, sample, loss, odds, run)
    if units.echoes:
        # A new row that repeats a training row gets that row's target.
        echo = SpanKernel(kernel.nominal, np.full(len(axes), 1e6), np.zeros(len(axes)), 0.0)
        coefficients = last.unexplained[layers[-1].members]
        layers.append(replace(layers[-1], kernel=echo, coefficients=coefficients))
    machine = KernelExpansion(table.shape[1], axes, sample.points, tuple(layers), ridge)
    return Trained(machine, targets[-len(last.left_out) :] - last.left_out, selection)


def _exact_layer(
    kernel: SpanKernel, ridge: float, sample: Points, threads: int
) -> tuple[list[Layer], LeastSquaresFit]:
    announce("Fitting the span machine")
    first = sample.group_start(max(len(sample) - _LEFT_OUT_ROWS, 0))
    # The tiles of one matrix are work for threads, even where there is a cluster.
    with parallel_config(backend="threading"), workers(threads) as run:
        solution = solve_exactly(kernel, ridge, sample, len(sample) - first, run)
    everyone = np.arange(len(sample))
    return [Layer.of(kernel, PartitionTree.none(), [everyone], [solution.coefficients])], solution


def _layers_on_cells(
    kernel: SpanKernel, ridge: float, sample: Points, loss: Loss, odds: Floats, run: Mapper
) -> tuple[list[Layer], LeastSquaresFit]:
    """A machine on centres, and the mean of several partitions' machines on its residuals.

    The last rows train only the cells, so that their left-out residuals are exact and cheap.
    """
    rng, n = np.random.default_rng(0), len(sample)
    first = sample.group_start(n - min(n // 6, _PROBE_ROWS))
    drawn = rng.permutation(thinned(odds, _CENTRES, rng))[:_CENTRES]
    # Many centres would follow each row's noise, and its neighbours' residuals would give it away.
    _, rough = _on_centres(kernel, ridge, sample, first, drawn[:_FEW_CENTRES], run)
    setting, _ = tune(Hyperparameters.around(kernel, ridge, loss), rough, odds, run, local=True)
    broad, sample = _on_centres(kernel, ridge, sample, first, np.sort(drawn), run)
    layers = [broad]

    kernel, shared = setting.kernel, (setting.kernel, setting.ridge, sample, first)
    unexplained, left_out = sample.residuals.copy(), sample.residuals[first:].copy()
    for index in range(_PARTITIONS):
        tree, cells = divide(sample.points, _CELL_ROWS, kernel.spread, rng)
        solutions: list[LeastSquaresFit] = []
        for start in range(0, len(cells), _CELLS_AT_ONCE):
            announce(f"Fitting the detail: {(index + start / len(cells)) / _PARTITIONS:.0%} done")
            solutions += run(_solve_cell, shared, cells[start : start + _CELLS_AT_ONCE])
        for rows, solution in zip(cells, solutions, strict=True):
            probes = rows[rows >= first]
            unexplained[rows] -= (sample.residuals[rows] - solution.unexplained) / _PARTITIONS
            left_out[probes - first] -= (sample.residuals[probes] - solution.left_out) / _PARTITIONS
        parts = [solution.coefficients / _PARTITIONS for solution in solutions]
        layers.append(Layer.of(kernel, tree, cells, parts))
    return layers, LeastSquaresFit(broad.coefficients, unexplained, left_out)


def _on_centres(
    kernel: SpanKernel, ridge: float, sample: Points, n_rows: int, centres: Indices, run: Mapper
) -> tuple[Layer, Points]:
    """A layer fitted to the first rows, and all the rows with what it leaves of their targets."""
    vectors = sample.points[centres]
    coefficients = solve_on_centres(kernel, ridge, sample.take(slice(n_rows)), vectors, run)
    chunks = np.array_split(sample.points, 2 + len(sample) // _ROWS_AT_ONCE)
    outputs = np.concatenate(run(_expand, (kernel, vectors, coefficients), chunks))
    layer = Layer.of(kernel, PartitionTree.none(), [centres], [coefficients])
    return layer, replace(sample, residuals=sample.targets - outputs)


def _expand(shared: tuple[SpanKernel, Array, Array], points: Array) -> Array:
    kernel, vectors, coefficients = shared
    return kernel.expand(points, vectors, coefficients).astype(np.float32)


def _solve_cell(shared: tuple[SpanKernel, float, Points, int], rows: Indices) -> LeastSquaresFit:
    kernel, ridge, sample, first_probe = shared
    return solve_exactly(kernel, ridge, sample.take(rows), int(np.sum(rows >= first_probe)))
