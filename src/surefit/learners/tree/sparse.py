"""Grows a tree on sparse rows, in time and memory that follow the values that are not zero.

A node owns its cells, sorted by column and value. In a column's run, all the zeros of one class
enter as a single stand-in row, so the cuts are those that dense rows would give.
"""

import numpy as np

from surefit.learners.tree import cuts
from surefit.learners.tree.cuts import MISSING, ROW
from surefit.learners.tree.grower import Limits
from surefit.learners.tree.structure import LEAF, Tree
from surefit.numerics.arrays import Array, Floats, Indices, Matrix
from surefit.numerics.compilation import compiled_with
from surefit.numerics.threads import stop_if_cancelled

_ZERO = MISSING // 2  # its rank


def grow_sparse(X: Matrix, codes: Indices, weights: Floats, limits: Limits) -> tuple[Tree, Indices]:
    """As `grow`, for numbers alone."""
    X, (n, width), n_classes = X.tocoo(), X.shape, codes.max() + 1
    values = np.unique(np.append(X.data, 0.0))
    places = np.searchsorted(values, X.data) - (zero := np.searchsorted(values, 0.0))
    ranks = np.where(np.isnan(X.data), MISSING, places + _ZERO)
    order = np.lexsort((ranks, X.col))
    columns, entries = X.col[order].astype(np.int64), (ranks << 32 | X.row)[order]
    n_values = np.bincount(np.unique(columns << 32 | entries >> 32) >> 32, minlength=width)
    n_cuts = n_values - (np.bincount(columns, minlength=width) == n)

    sizes, none = np.ones(n) if limits.sizes is None else limits.sizes, np.zeros(n_classes)
    all_codes = np.append(codes, np.arange(n_classes))
    rows = cuts.weighed(
        all_codes, np.append(weights, none), np.append(sizes, none), limits.leaf_size
    )
    work, run = np.empty((4, n_classes + 2)), np.empty(n + n_classes + 1, np.int64)
    goes_yes, no_child = np.empty(n, bool), np.full(2 * n, LEAF)
    nodes: list[tuple[int, float, bool, Array]] = []
    pending = [(np.arange(n), columns, entries, limits.depth, LEAF)]
    while pending:
        stop_if_cancelled()
        (members, columns, entries, depth, parent), node = pending.pop(), len(nodes)
        if parent != LEAF:
            no_child[parent] = node
        totals, counts = (
            np.bincount(codes[members], v[members], n_classes) for v in (weights, sizes)
        )
        work[0], work[1, :-2], f = (*totals, totals.sum(), counts.sum()), counts, LEAF
        if depth and np.count_nonzero(totals) > 1:
            f, rank, sends_missing = _best_cut(columns, entries, rows, work, run)
        if f == LEAF:
            nodes.append((LEAF, 0.0, False, totals))
            continue
        own = entries[slice(*np.searchsorted(columns, [f, f + 1]))]
        gaps = own >> 32 == MISSING
        goes_yes[members], goes_yes[own & ROW] = (
            rank >= _ZERO,
            np.where(gaps, sends_missing, own >> 32 <= rank),
        )
        yes, cell_yes = goes_yes[members], goes_yes[entries & ROW]
        heavier = weights[members[yes]].sum() > weights[members[~yes]].sum()
        threshold = np.inf if rank == MISSING - 1 else values[rank - _ZERO + zero]
        nodes.append((f, threshold, sends_missing if gaps.any() else heavier, totals))
        for side, cells, owner in ((~yes, ~cell_yes, node), (yes, cell_yes, LEAF)):
            pending.append((members[side], columns[cells], entries[cells], depth - 1, owner))
    feature, thresholds, missing_yes, by_class = map(np.array, zip(*nodes, strict=True))
    no_lists = np.zeros(len(nodes) + 1, np.intp), np.empty(0)
    return Tree(
        feature, thresholds, missing_yes, no_child[: len(nodes)], *no_lists, by_class
    ), n_cuts


@compiled_with(cuts)
def _best_cut(
    columns: Array, entries: Array, rows: cuts.Rows, work: Floats, run: Array
) -> tuple[int, int, bool]:
    """The column, the last "yes" rank and NaN's side. `work` starts with two tallies."""
    totals, counts, n_classes = work[0], work[1], work.shape[1] - 2
    best, found, start, first = np.inf, (LEAF, 0, False), 0, len(rows.codes) - n_classes
    for stop in range(1, len(columns) + 1):
        if stop < len(columns) and columns[stop] == columns[start]:
            continue
        for c in range(n_classes):
            rows.weights[first + c], rows.sizes[first + c] = totals[c], counts[c]
        size = 0
        for entry in entries[start:stop]:
            stand_in = first + rows.codes[entry & ROW]
            rows.weights[stand_in] -= rows.weights[entry & ROW]
            rows.sizes[stand_in] -= rows.sizes[entry & ROW]
            run[size] = entry
            size += entry >> 32 < _ZERO
        negatives = size
        for c in range(n_classes):
            run[size] = _ZERO << 32 | first + c
            size += rows.sizes[first + c] > 0
        for entry in entries[start + negatives : stop]:
            run[size], size = entry, size + 1
        cost, k, side = cuts.best_threshold(run[:size], rows, totals, work[2], work[3], best)
        if cost < best:
            rank = MISSING - 1 if run[k + 1] >> 32 == MISSING else run[k] >> 32
            best, found = cost, (columns[start], rank, side)
        start = stop
    return found
