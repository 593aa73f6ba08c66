"""The parts for a wide table, where choosing among the columns flatters every left-out loss.

All of that choosing is done anew without each fold, which then judges it. The fits are averaged.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from surefit.learners.blend.problem import Part, Problem
from surefit.learners.blend.terms import Mixture
from surefit.numerics.arrays import Array, Floats

_LEAST_COLUMNS, _LEAST_ROWS, _ROWS_FOR_A_COLUMN = 20, 40, 12
_FOLDS = 4
_KEPT_COLUMNS, _ROWS_FOR_A_KEPT_ONE = (64, 240), 4
_BINS, _MOST_ROWS, _MOST_TARGETS = 8, 8000, 8
_FACTORS = np.linspace(0.05, 1.25, 25)


def is_wide(problem: Problem) -> bool:
    columns, rows = len(problem.directions), len(problem.rows)
    return columns >= _LEAST_COLUMNS and _LEAST_ROWS <= rows < _ROWS_FOR_A_COLUMN * columns


def cross_fitted(problem: Problem, fit: Callable[[Problem], dict[str, Part]]) -> dict[str, Part]:
    folds = []
    for ends in pairwise(problem.probe.fold_edges(_FOLDS)):
        held = slice(*(problem.first + end for end in ends))
        parts, rows = fit(_screened(problem.without(held))), problem.table.take(problem.rows[held])
        folds.append(
            {k: part._replace(left_out=part.term.outputs(rows)) for k, part in parts.items()}
        )
    names = [name for name in folds[0] if all(name in fold for fold in folds)]
    return {name: _averaged(problem, [fold[name] for fold in folds]) for name in names}


def _screened(problem: Problem) -> Problem:
    """With its monotone columns, and the free ones that say most by themselves."""
    most, free = (
        int(np.clip(len(problem.rows) / _ROWS_FOR_A_KEPT_ONE, *_KEPT_COLUMNS)),
        problem.free,
    )
    if len(free) <= most:
        return problem
    nominal = np.array([problem.table.features[k].kind == "category" for k in free])
    cells = problem.table.values[problem.rows[-_MOST_ROWS:, None], free]
    evidence = _marginal_evidence(cells, nominal, problem.sample.targets[-_MOST_ROWS:])
    dropped = {free[place] for place in np.argsort(-evidence, kind="stable")[most:]}
    return replace(
        problem, directions={k: d for k, d in problem.directions.items() if k not in dropped}
    )


def _averaged(problem: Problem, parts: list[Part]) -> Part:
    """Each was too sure of itself, by a factor that the folds show."""
    left_out: Array = np.concatenate([part.left_out for part in parts])
    factor = min(_FACTORS, key=lambda each: problem.losses(each * left_out).sum())
    term = Mixture(tuple(part.term for part in parts), np.full(len(parts), factor / len(parts)))
    shares = np.mean([part.shares for part in parts], axis=0)
    return Part(term, factor * left_out, shares, sum(part.size for part in parts))


def _marginal_evidence(columns: Array, nominal: Array, targets: Array) -> Floats:
    """χ² above chance, of the targets' means in each column's levels or quantile bins."""
    targets = targets[:, np.argsort(-targets.var(axis=0), kind="stable")[:_MOST_TARGETS]]
    scaled = ((targets - targets.mean(axis=0)) / (targets.std(axis=0) + 1e-9)).T
    found, marks = [], np.arange(1, _BINS) * len(columns) // _BINS
    for cells, is_nominal in zip(columns.T, nominal, strict=True):
        edges = np.unique(cells) if is_nominal else np.sort(cells)[marks]
        bins = edges.searchsorted(cells) + edges.searchsorted(cells, "right")
        sizes = np.bincount(bins)
        sums = np.array([np.bincount(bins, each) for each in scaled])
        explained = np.mean(np.square(sums) @ (1 / np.maximum(sizes, 1)))
        found.append(max(explained - np.count_nonzero(sizes) + 1, 0))
    return np.array(found)
