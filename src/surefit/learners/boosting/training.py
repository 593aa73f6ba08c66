"""Boosts one model for each fold, stops them together on their pooled loss, and averages them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from surefit.learners.boosting.binning import Binned
from surefit.learners.boosting.forest import Forest
from surefit.learners.boosting.grower import LEAF_FIELDS, RUN, add_trees, grow
from surefit.learners.boosting.objectives import Objective
from surefit.learners.span.units import Points
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.progress import announce
from surefit.numerics.threads import Mapper, stop_if_cancelled

_ROUNDS_AT_ONCE, _PATIENCE = 5, 20
_MOST_ROUNDS, _MOST_TREES = 600, 12_000
# More trees must lower the loss by these shares of what is left of it, and of what it was.
_PROGRESS, _NEGLIGIBLE = 2e-4, 1e-4
_ROWS_FOR_A_TREE = 300_000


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

    @classmethod
    def suiting(cls, n: int, n_outputs: int) -> Self:
        leaves = np.interp(np.sqrt(n), np.sqrt([256, 1600, 8000, 30_000]), [6, 16, 40, 63])
        rate = (
            np.interp(np.log(n), np.log([50_000, 1e6]), [0.08, 0.16]) * max(n_outputs / 6, 1) ** 0.5
        )
        own = cls(leaves=round(leaves), rate=min(float(rate), 0.3))
        if n > 200_000:  # one fold is evidence enough, and averaging gains little
            return replace(own, folds=10, models=2, least=10, row_share=_ROWS_FOR_A_TREE / n)
        return replace(own, folds=4, models=4, least=10) if n > 20_000 else own


class Boosted(NamedTuple):
    forest: Forest
    left_out: Array  # its outputs for the last rows, each from the model that did not see it
    gains: Floats  # by input


@dataclass(frozen=True)
class _Problem:
    by_row: Array
    by_input: Array
    starts: Array
    kinds: Array
    targets: Array  # each output's are contiguous
    weights: Array
    objective: Objective
    schedule: Schedule


class _Fold(NamedTuple):
    held: tuple[int, int]
    raw: Array  # outputs by rows
    seed: int


def boost(
    columns: Sequence[Binned],
    sample: Points,
    objective: Objective,
    run: Mapper,
    schedule: Schedule | None = None,
) -> Boosted:
    """The forest's outputs are what it adds to the objective's best constant."""
    n, n_outputs = sample.targets.shape
    schedule = schedule or Schedule.suiting(n, n_outputs)
    start = objective.start(sample.targets, sample.weights)
    # In units of the noise, so that the penalty means the same under every loss.
    noise = objective.dispersion(np.tile(start, (n, 1)), sample.targets, sample.weights)
    by_input = np.array([each.bins for each in columns])
    starts = np.cumsum([0, *(by_input.max(axis=1).astype(int) + 1)], dtype=np.uint32)
    problem = _Problem(
        np.add(by_input.T, starts[:-1], dtype=np.uint16, order="C", casting="unsafe"),
        by_input,
        starts,
        np.array([each.kind for each in columns], np.int64),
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
    most = min(_MOST_ROUNDS, max(_MOST_TREES // (len(folds) * n_outputs), _PATIENCE))
    while (done := len(grown) * _ROUNDS_AT_ONCE) < min(kept * _ROUNDS_AT_ONCE + _PATIENCE, most):
        announce(f"Boosting the trees: round {done + 1}")
        folds, trees = zip(*run(_advance, problem, folds), strict=True)  # type: ignore[assignment]
        grown.append(trees)
        loss = weights @ objective.losses(outputs := left_out(), targets)
        if loss < least * (1 - _PROGRESS) - negligible or not kept:
            best, least, kept = outputs, loss, len(grown)
    parts = zip(*(trees for batch in grown[:kept] for trees in batch), strict=True)
    splits, values, sizes, gains = map(np.concatenate, parts)
    inputs = [each.input for each in columns]
    forest = Forest.of(inputs, splits, values / len(folds), sizes, n_outputs)
    return Boosted(forest, best - start, gains.sum(axis=0))


def _advance(problem: _Problem, fold: _Fold) -> tuple[_Fold, tuple[Array, ...]]:
    """A few more rounds. Gives the new trees' splits, values and sizes, and the inputs' gains."""
    plan, raw, (n_outputs, n) = problem.schedule, fold.raw.copy(), fold.raw.shape
    count, step = _ROUNDS_AT_ONCE * n_outputs, problem.objective.longest_step
    settings = np.array([plan.least, plan.l2, plan.input_share, plan.row_share, step, plan.rate])
    scratch = (
        np.empty((2, n + 1), np.uint32),
        np.empty((plan.leaves, 4 * problem.starts[-1]), np.float32),
        np.empty(plan.leaves, np.int64),
        np.empty((plan.leaves, LEAF_FIELDS)),
    )
    splits, at = np.zeros((count, plan.leaves - 1, 4), np.uint8), np.empty(RUN, np.uint8)
    values, sizes = (np.zeros((count, plan.leaves), kind) for kind in (np.float32, np.int32))
    gains = np.zeros((1, len(problem.kinds)))
    table = problem.by_row, problem.by_input, problem.starts, problem.kinds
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
        add_trees(problem.by_input, splits[own], values[own], raw, at)
    return _Fold(fold.held, raw, fold.seed + count), (splits, values, sizes, gains)
