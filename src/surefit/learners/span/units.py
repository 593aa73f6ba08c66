"""Rows as the solvers take them: with duplicates merged, and in a random order."""

from dataclasses import dataclass

import numpy as np

from surefit.data.duplicates import repeat_chance, row_keys
from surefit.numerics.arrays import Array, Floats, Indices

_ROOM = 3000  # a table of few distinct rows is spread over about this many units


@dataclass(frozen=True)
class MergedRows:
    """Each unit stands for one or more rows with equal cells."""

    rows: Indices  # of the table: one for each unit
    weights: Floats  # their mean is 1
    groups: Indices | None  # in rising order
    of_row: Indices  # each row's unit, or -1 for a row of no weight
    merged: bool  # whether a unit holds all rows with its cells, whatever their targets
    echoes: bool  # whether rows often repeat, and with the same target

    def means(self, values: Array, weights: Floats, kind: type = np.float32) -> Array:
        """Values by row, as values by unit."""
        if not self.merged:
            return values[self.rows].astype(kind)
        totals = np.bincount(self.of_row + 1, weights)[1:]
        means = (np.bincount(self.of_row + 1, weights * each)[1:] / totals for each in values.T)
        return np.column_stack([mean.astype(kind) for mean in means])


def merge_duplicates(X: Floats, y: Array, weights: Floats, groups: Indices | None) -> MergedRows:
    """Merge the rows that have equal cells, unless chance explains them.

    A copy left in would flatter every left-out estimate. But where rows repeat by chance, new rows
    will too. The signs of that are that few rows are possible, or that repeats often disagree.
    """
    kept = np.flatnonzero(weights > 0)
    keys = row_keys(X)[kept]
    order = np.lexsort((y[kept], keys))
    kept, keys = kept[order], keys[order]
    new_cells = np.append(True, keys[1:] != keys[:-1])
    new_pair = new_cells | np.append(True, y[kept][1:] != y[kept][:-1])
    starts = np.flatnonzero(new_cells)
    copies = np.add.reduceat(weights[kept], starts)
    contested = np.add.reduceat(new_pair, starts, dtype=np.intp) > 1
    repeated = contested | (copies >= 2)
    shares = np.bincount(np.unique(y[kept], return_inverse=True)[1], weights[kept]) / copies.sum()
    natural = bool(repeated.any()) and (
        4 * contested.sum() > repeated.sum() * (1 - shares @ shares)
        or repeat_chance(X[kept[starts]], copies) > 0.8
    )
    echoes = contested.mean() < 0.002 and repeated.mean() > 0.02 and not np.any(copies % 1)

    counts = np.ones(len(starts), np.intp)
    if natural:
        starts = np.flatnonzero(new_pair)
        copies = np.add.reduceat(weights[kept], starts)
        draws = np.maximum(np.floor(copies), 1)
        counts = np.ceil(draws * min(1, max(_ROOM, 2 * len(draws)) / draws.sum())).astype(np.intp)
    # The rows of a run are dealt out among its units.
    sizes, firsts = np.diff(starts, append=len(kept)), np.cumsum(counts) - counts
    run_of_row, run = (np.repeat(np.arange(len(starts)), each) for each in (sizes, counts))
    units = firsts[run_of_row] + (np.arange(len(kept)) - starts[run_of_row]) % counts[run_of_row]
    rows = kept[starts[run] + (np.arange(len(run)) - firsts[run]) % sizes[run]]

    order, ranks = _shuffled(len(rows), None if groups is None else groups[rows])
    of_row = np.full(len(y), -1)
    of_row[kept] = np.argsort(order)[units]
    shares = (copies / counts)[run[order]]
    shares = np.maximum(shares / shares.mean(), 1e-6)
    return MergedRows(rows[order], shares, ranks, of_row, not natural, echoes and not natural)


def _shuffled(size: int, groups: Indices | None) -> tuple[Indices, Indices | None]:
    """A random order that keeps each group together, and the groups numbered in that order."""
    rng = np.random.default_rng(0)
    order = rng.permutation(size)
    if groups is None:
        return order, None
    _, firsts, codes = np.unique(groups[order], return_index=True, return_inverse=True)
    if not 1 < len(firsts) < size:
        return order, None
    ranks = rng.permutation(len(firsts))[np.argsort(np.argsort(firsts))][codes]
    return order[np.argsort(ranks, kind="stable")], np.sort(ranks)


@dataclass(frozen=True)
class Points:
    points: Array
    targets: Array  # rows by outputs, centred, in single precision
    residuals: Array  # what earlier layers leave of the targets
    weights: Floats
    groups: Indices | None  # in rising order

    def __len__(self) -> int:
        return len(self.points)

    def take(self, rows: Indices | slice) -> "Points":
        arrays = self.points[rows], self.targets[rows], self.residuals[rows], self.weights[rows]
        return Points(*arrays, None if self.groups is None else self.groups[rows])

    def group_start(self, row: int) -> int:
        return row if self.groups is None else int(self.groups.searchsorted(self.groups[row]))

    def fold_edges(self, count: int) -> list[int]:
        """Where each of about so many runs of whole groups starts, and where the last one ends."""
        starts = {self.group_start(k * len(self) // count) for k in range(count)}
        if len(starts) == 1 and self.groups is not None:  # one group has nearly all the rows
            starts.add(self.group_start(len(self) - 1))
        return [*sorted(starts), len(self)]
