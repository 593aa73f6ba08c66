"""Finds the trees' inputs and their bins, from the training rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surefit.data.dataset import Feature
from surefit.learners.boosting.grower import LEAF_FIELDS, NOMINAL
from surefit.learners.boosting.inputs import TOP, Input, bins_of
from surefit.learners.quantiles import (
    FEWEST_ROWS,
    UNSEEN_PLACE,
    cuts_of,
    pooled_levels,
)
from surefit.learners.span.warping import periods_of
from surefit.numerics.arrays import Array, Floats, Indices

_ROWS, _CUTS = (1500, 8000, 50_000), (80, 160, 200)
_ROWS_FOR_CUTS = 100_000
_FEW_LEVELS, _ROWS_FOR_A_RANK, _MOST_MEANS = 12, 100, 8
_PRIOR_ROWS, _MEAN_FOLDS, _MEAN_CUTS = 10, 5, 24


class Binned(NamedTuple):
    input: Input
    kind: int  # for the grower
    bins: Array  # of the training rows


class BinnedTable(NamedTuple):
    """As the grower takes it."""

    by_row: Array
    by_input: Array
    starts: Array
    kinds: Array

    @classmethod
    def of(cls, columns: Sequence[Binned]) -> "BinnedTable":
        by_input = np.array([each.bins for each in columns])
        starts = np.cumsum([0, *(by_input.max(axis=1).astype(int) + 1)], dtype=np.uint32)
        by_row = np.add(by_input.T, starts[:-1], dtype=np.uint16, order="C", casting="unsafe")
        return cls(by_row, by_input, starts, np.array([each.kind for each in columns], np.int64))

    def scratch(self, leaves: int) -> tuple[Array, Array, Array, Array]:
        return (
            np.empty((2, len(self.by_row) + 1), np.uint32),
            np.empty((leaves, 4 * self.starts[-1]), np.float32),
            np.empty(leaves, np.int64),
            np.empty((leaves, LEAF_FIELDS)),
        )


def blank_trees(count: int, leaves: int) -> tuple[Array, Array, Array]:
    """Splits, values and sizes for the grower to fill."""
    values, sizes = (np.zeros((count, leaves), kind) for kind in (np.float32, np.int32))
    return np.zeros((count, leaves - 1, 4), np.uint8), values, sizes


@np.errstate(all="ignore")
def binned_number(
    unfitted: Input, X: Floats, rows: Indices, direction: int = 0, most: int | None = None
) -> Binned:
    most = most or round(np.interp(np.log(len(rows)), np.log(_ROWS), _CUTS))
    fitted = replace(unfitted, cuts=cuts_of(unfitted.numbers(X, rows[:_ROWS_FOR_CUTS]), most))
    return Binned(fitted, direction, bins_of([fitted], X, rows)[0])


def binned_column(
    column: int,
    feature: Feature,
    X: Floats,
    rows: Indices,
    direction: int,
    sample: tuple[Array, Floats, Indices | None],
    most_cuts: int | None = None,
) -> Sequence[Binned]:
    """The rows are in random order. `sample` has their targets, weights and groups."""
    if feature.kind == "category":
        return list(_category(column, len(feature.levels), X[rows, column], *sample))
    periods = () if direction else periods_of(feature, X[rows, column])
    inputs = (Input(column, period=period) for period in (0.0, *periods))
    return [binned_number(each, X, rows, direction, most_cuts) for each in inputs]


def _category(
    column: int,
    n_levels: int,
    cells: Floats,
    targets: Array,
    weights: Floats,
    groups: Indices | None,
) -> Iterator[Binned]:
    """A few levels are ranked by their targets. Many become their mean target and their count."""
    places, homes = pooled_levels(cells, n_levels)
    counts = np.bincount(places, minlength=len(homes))
    centred = targets - np.average(targets, axis=0, weights=weights)
    folds = (np.arange(len(places)) if groups is None else groups) % _MEAN_FOLDS

    def means(values: Array) -> tuple[Floats, Floats]:
        """By place, and for each row from the other folds, so that it cannot see its target."""
        sums, sizes = (
            np.bincount(places * _MEAN_FOLDS + folds, each, len(homes) * _MEAN_FOLDS).reshape(
                -1, _MEAN_FOLDS
            )
            * (counts >= FEWEST_ROWS)[:, None]
            for each in (weights * values, weights)
        )
        total, size = sums.sum(axis=1), sizes.sum(axis=1) + _PRIOR_ROWS
        others = (total[:, None] - sums) / (size[:, None] - sizes)
        return total / size, others[places, folds]

    def by_value(of_place: Floats, of_row: Floats) -> Binned:
        cuts = cuts_of(of_row, _MEAN_CUTS)
        table, bins = ((cuts.searchsorted(x) + 1).astype(np.uint8) for x in (of_place, of_row))
        return Binned(Input(column, bins=table[homes]), 0, bins)

    leading = np.argsort(-centred.var(axis=0), kind="stable")[:_MOST_MEANS]
    if np.count_nonzero(counts) <= np.clip(len(cells) / _ROWS_FOR_A_RANK, _FEW_LEVELS, TOP - 2):
        ranks = np.unique(means(centred[:, leading[0]])[0][homes], return_inverse=True)[1]
        ranks = np.unique(ranks * len(homes) + homes, return_inverse=True)[1]  # ties stay apart
        table = (ranks + 1).astype(np.uint8)
        yield Binned(Input(column, bins=table), NOMINAL, table[places])
        return
    for output in leading:
        yield by_value(*means(centred[:, output]))
    sizes = np.where(np.arange(len(counts)) == UNSEEN_PLACE, 0.0, counts)
    yield by_value(sizes, sizes[places])
