"""Boosts one model for each fold, stops them together on their pooled loss, and averages them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from surefit.learners.boosting.binning import Binned, BinnedTable, blank_trees
from surefit.learners.boosting.forest import Forest
from surefit.learners.boosting.grower import DEEPEST, RUN, add_trees, grow
from surefit.learners.boosting.objectives import CrossEntropy, Objective
from surefit.learners.span.units import Points
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.progress import announce
from surefit.numerics.threads import Mapper, stop_if_cancelled

_ROUNDS_AT_ONCE = 5
_PATIENCE = 2, 4  # batches of rounds past the best: half as many as led to it, within these
_LEAST_ROUNDS, _MOST_ROUNDS, _MOST_TREES = 20, 600, 12_000
# More trees must lower the loss by these shares of what is left of it, and of what it was.
_PROGRESS, _NEGLIGIBLE = 2e-4, 1e-4
_ROWS_FOR_A_TREE, _FASTEST = 300_000, 0.25


@dataclass(frozen=True)
class Schedule:
    folds: int = 6
    models: int = 6  # the last so many folds are each left out once
    leaves: int = 40
    least: int = 5  # rows in a leaf
    l2: float = 1.0
    input_share: float = 0.4  # at each node
    row_share: float = 1.0  # for each tree; the folds differ enough without sampling
    rate: float = 0.08
    overshoots: bool = False  # the mean of the models still gains where each alone starts to lose

    doubling: float = 60  # rounds. A long run is mending fine detail, and loses nothing by haste.

    def rate_after(self, rounds: int) -> float:
        return min(self.rate * (1 + rounds / self.doubling), max(self.rate, _FASTEST))

    @classmethod
    def suiting(cls, n: int, n_outputs: int, of_classes: bool) -> Self:
        def at(rows: list[float], values: list[float]) -> float:
            return float(np.interp(np.log(n), np.log(rows), values))

        leaves = np.interp(np.sqrt(n), np.sqrt([256, 1600, 8000, 30_000, 2e5]), [6, 16, 40, 40, 63])
        rate = at([50_000, 1e6], [0.08, 0.16]) * max(n_outputs / 6, 1) ** 0.5
        doubling = at([8000, 25_000], [60, 300])
        own = cls(leaves=round(leaves), rate=min(rate, 0.3), doubling=doubling, overshoots=n > 3000)
        if n > 200_000:  # one fold is evidence enough, and averaging gains little
            return replace(own, folds=10, models=2, least=10, row_share=_ROWS_FOR_A_TREE / n)
        # A class tells less than a number does, so its models gain more by averaging.
        folds = 8 if of_classes and 3000 < n <= 20_000 else 6 if n <= 60_000 else 4
        return replace(own, folds=folds, models=folds, least=10 if n > 20_000 else 5)


class Boosted(NamedTuple):
    forest: Forest
    left_out: Array  # its outputs for the last rows, each from the model that did not see it
    gains: Floats  # by input


@dataclass(frozen=True)
class _Problem:
    table: BinnedTable
    targets: Array  # each output's are contiguous
    weights: Array
    objective: Objective
    schedule: Schedule


class _Fold(NamedTuple):
    held: tuple[int, int]
    raw: Array  # outputs by rows
    seed: int
    rounds: int = 0


def boost(
    columns: Sequence[Binned],
    sample: Points,
    objective: Objective,
    run: Mapper,
    schedule: Schedule | None = None,
) -> Boosted:
    """The forest's outputs are what it adds to the objective's best constant."""
    n, n_outputs = sample.targets.shape
    schedule = schedule or Schedule.suiting(n, n_outputs, isinstance(objective, CrossEntropy))
    start = objective.start(sample.targets, sample.weights)
    # In units of the noise, so that the penalty means the same under every loss.
    noise = objective.dispersion(np.tile(start, (n, 1)), sample.targets, sample.weights)
    problem = _Problem(
        BinnedTable.of(columns),
        np.asfortranarray(sample.targets, np.float32),
        (sample.weights / max(noise, 1)).astype(np.float32)[:, None],
        objective,
        schedule,
    )
    edges = sample.fold_edges(schedule.folds)[-schedule.models - 1 :]
    first = np.repeat(start.astype(np.float32)[:, None], n, axis=1)
    folds = [_Fold(held, first, k << 32) for k, held in enumerate(pairwise(edges))]
    targets, weights = sample.targets[edges[0] :], sample.weights[edges[0] :]

    def left_out() -> Array:
        return np.hstack([fold.raw[:, slice(*fold.held)] for fold in folds]).T

    best, kept = left_out(), 0
    least, grown = weights @ objective.losses(best, targets), list[tuple[Any, ...]]()
    negligible = _NEGLIGIBLE * least
    most = np.clip(_MOST_TREES // (len(folds) * n_outputs), _LEAST_ROUNDS, _MOST_ROUNDS)
    while len(grown) < min(kept + np.clip(kept // 2, *_PATIENCE), most / _ROUNDS_AT_ONCE):
        announce(f"Boosting the trees: round {len(grown) * _ROUNDS_AT_ONCE + 1}")
        folds, trees = zip(*run(_advance, problem, folds), strict=True)  # type: ignore[assignment]
        grown.append(trees)
        loss = weights @ objective.losses(outputs := left_out(), targets)
        if loss < least * (1 - _PROGRESS) - negligible or not kept:
            best, least, kept = outputs, loss, len(grown)
    if schedule.overshoots:
        kept += kept // 2
    parts = zip(*(trees for batch in grown[:kept] for trees in batch), strict=True)
    splits, values, sizes, gains = map(np.concatenate, parts)
    inputs = [each.input for each in columns]
    forest = Forest.of(inputs, splits, values / len(folds), sizes, n_outputs)
    return Boosted(forest, best - start, gains.sum(axis=0))


def _advance(problem: _Problem, fold: _Fold) -> tuple[_Fold, tuple[Array, ...]]:
    """A few more rounds. Gives the new trees' splits, values and sizes, and the inputs' gains."""
    plan, raw, n_outputs = problem.schedule, fold.raw.copy(), len(fold.raw)
    count, step = _ROUNDS_AT_ONCE * n_outputs, problem.objective.longest_step
    rate = plan.rate_after(fold.rounds)
    settings = np.array(
        [plan.least, plan.l2, plan.input_share, plan.row_share, step, rate, DEEPEST]
    )
    table, at = problem.table, np.empty(RUN, np.uint8)
    scratch, gains = table.scratch(plan.leaves), np.zeros((1, len(table.kinds)))
    splits, values, sizes = blank_trees(count, plan.leaves)
    for first in range(0, count, n_outputs):
        g, h = (
            np.ascontiguousarray((each * problem.weights).T)
            for each in problem.objective.derivatives(raw.T, problem.targets)
        )
        for k, t in enumerate(range(first, first + n_outputs)):
            stop_if_cancelled()
            tree = splits[t], values[t], sizes[t]
            grow(*table, g[k], h[k], fold.held, settings, fold.seed + t, scratch, tree, gains[0])
        own = slice(first, first + n_outputs)
        add_trees(table.by_input, splits[own], values[own], raw, at)
    return _Fold(fold.held, raw, fold.seed + count, fold.rounds + _ROUNDS_AT_ONCE), (
        splits,
        values,
        sizes,
        gains,
    )
