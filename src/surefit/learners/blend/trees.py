"""The blend's boosted trees, and the crossed columns that they are given."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from surefit.learners.blend.problem import Part, Problem
from surefit.learners.boosting.binning import Binned, binned_column, binned_number
from surefit.learners.boosting.inputs import Input
from surefit.learners.boosting.objectives import CrossEntropy
from surefit.learners.boosting.training import boost
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.threads import Mapper, stop_if_cancelled

_MOST_INPUTS = 250  # a split names its input in one byte
_CROSSED, _CROSSES, _BINS, _ROWS = 12, 12, 16, 6000
_EVIDENCE_FOR_CLASSES, _EVIDENCE = 22, 27  # the misses of a number have longer tails


def boosted_trees(problem: Problem, weights: Floats, pilot: Array, run: Mapper) -> Part | None:
    """`weights` rank the columns, and `pilot` has a small model's left-out outputs."""
    table, rows, sample = problem.table, problem.rows, problem.sample
    ranked = sorted(problem.directions, key=lambda k: (not problem.directions[k], -weights[k]))
    known = sample.targets, sample.weights, sample.groups
    columns: list[Binned] = []
    for k in ranked:
        if table.features[k].kind != "text" and len(columns) < _MOST_INPUTS:
            stop_if_cancelled()
            own = binned_column(
                k, table.features[k], table.values, rows, problem.directions[k], known
            )
            columns += [each for each in own if each.bins.min() < each.bins.max()]
    numbers = [
        each.input.column
        for each in columns
        if not each.kind and len(each.input.cuts) > 3 and not each.input.period
    ]
    crosses = _crosses(problem, numbers[:_CROSSED], pilot)
    columns = [binned_number(each, table.values, rows) for each in crosses] + columns
    if not (columns := columns[:_MOST_INPUTS]):
        return None
    forest, left_out, gains = boost(columns, sample, problem.objective, run)
    owners = [each.input.columns[end] for end in (0, -1) for each in columns]
    shares = problem.spread(np.tile(gains, 2), owners)
    return Part(forest, left_out[-len(problem.probe) :], shares, len(forest.splits))


def _crosses(problem: Problem, columns: list[int], pilot: Array) -> list[Input]:
    """Those whose quantile bins best explain what the pilot missed."""
    probe, X = problem.probe, problem.table.values[problem.rows[problem.first :][-_ROWS:]]
    misses = (problem.misses(pilot) * probe.weights[:, None])[-_ROWS:]
    if len(X) < 4 * _BINS:
        return []
    misses = misses[:, np.argsort(-misses.var(axis=0))[:4]]
    misses = (misses - misses.mean(axis=0)) / (misses.std(axis=0) + 1e-12)
    edges = np.arange(_BINS) * len(X) // _BINS

    def evidence(cross: Input) -> float:
        """χ², on the scale of one output's."""
        sums = np.add.reduceat(misses[np.argsort(cross.numbers(X).astype(np.float32))], edges)
        excess = np.square(sums).sum(axis=0) / (len(X) / _BINS) - (_BINS - 1)
        return float(excess.sum() / np.sqrt(len(excess))) + _BINS - 1

    with np.errstate(all="ignore"):
        scored = [(evidence(cross), cross) for cross in _candidates(np.asfortranarray(X), columns)]
    scored.sort(key=lambda pair: -pair[0])
    least = _EVIDENCE_FOR_CLASSES if isinstance(problem.objective, CrossEntropy) else _EVIDENCE
    return [cross for score, cross in scored[:_CROSSES] if score > least]


def _candidates(X: Floats, columns: list[int]) -> Iterator[Input]:
    known = {k: cells for k in columns if len(cells := X[np.isfinite(X[:, k]), k])}
    spreads = {k: spread for k, cells in known.items() if 0 < (spread := cells.std()) < np.inf}
    for a, b in combinations(spreads, 2):
        factor = float(f"{spreads[a] / spreads[b]:.2g}")
        if 0 < factor < np.inf:
            for each in {factor, -factor, *([-1.0] if 1 / 3 < factor < 3 else [])}:
                yield Input(a, other=b, factor=each)
        if min(known[a].min(), known[b].min()) >= 0:
            yield Input(a, other=b)
