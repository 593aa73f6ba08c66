"""Grows a tree as far as its limits allow, on dense or sparse rows.

Each column is sorted once. A node owns one run of every sorted column, and a split partitions
those runs, keeping their order, so nothing is sorted again.
"""

from typing import NamedTuple

import numpy as np

from surefit.data.dataset import UNSEEN
from surefit.learners.tree import cuts
from surefit.learners.tree.cuts import MISSING, ROW
from surefit.learners.tree.structure import LEAF, Tree
from surefit.numerics.arrays import Array, Floats, Indices, Matrix
from surefit.numerics.compilation import compiled_with, inner
from surefit.numerics.threads import stop_if_cancelled

_BATCH_ENTRIES = 2 * 10**7  # between returns to Python, where Ctrl-C is seen

_ZERO = MISSING // 2  # the rank of 0 in sparse rows


class Limits(NamedTuple):
    depth: int = 2**31
    leaf_size: int = 1
    sizes: Floats | None = None  # of the rows, if not 1


class _Nodes(NamedTuple):
    feature: Indices
    no_child: Indices
    listed_starts: Indices
    missing_yes: Array
    threshold: Floats
    weights: Floats
    pending: Indices  # a stack of (start, stop, depth, the node whose "no" child this is)


class _Work(NamedTuple):
    tallies: Floats  # three, and then one for each level of a category
    order: Indices  # of those levels
    members: Array
    goes_yes: Array  # for each row
    spare: Array


def grow(
    X: Floats, is_category: Array, codes: Indices, weights: Floats, limits: Limits | None = None
) -> tuple[Tree, Indices]:
    """The full tree, and each column's number of cuts: one fewer than its distinct values.

    `codes` number the classes from 0, and every weight is positive.
    """
    (entries, n_cuts), (depth, least, sizes) = _sorted_columns(X), limits or Limits()
    n, n_classes, n_levels = len(X), codes.max() + 1, n_cuts[is_category].max(initial=0) + 1
    rows = cuts.weighed(codes, weights, sizes, least)
    nodes = _Nodes(
        np.empty(2 * n, np.intp),
        np.empty(2 * n, np.intp),
        np.zeros(2 * n + 1, np.intp),
        np.zeros(2 * n, bool),
        np.zeros(2 * n),
        np.zeros((2 * n, n_classes)),
        np.empty((n + 1, 4), np.intp),
    )
    work = _Work(
        np.empty((3 + n_levels, n_classes + 2)),
        np.empty(n_levels, np.intp),
        np.empty(n_levels, bool),
        np.empty(n, bool),
        np.empty(n + 1, np.int64),
    )
    nodes.pending[0] = 0, n, depth, LEAF
    X, listed, count, n_pending = np.require(X, requirements=["C", "W"]), np.empty(0), 0, 1
    while n_pending:
        stop_if_cancelled()
        if len(listed) < nodes.listed_starts[count] + n:  # one split lists at most n codes
            listed = np.append(listed, np.empty(len(listed) + 2 * n))
        count, n_pending = _grow_batch(
            X, entries, is_category, rows, nodes, work, listed, count, n_pending, _BATCH_ENTRIES
        )
    tree = Tree(
        nodes.feature[:count],
        nodes.threshold[:count],
        nodes.missing_yes[:count],
        nodes.no_child[:count],
        nodes.listed_starts[: count + 1],
        listed[: nodes.listed_starts[count]],
        nodes.weights[:count],
    )
    return tree, n_cuts


def _sorted_columns(X: Floats) -> tuple[Array, Indices]:
    entries, n_cuts = np.zeros(X.shape[::-1], np.int64), np.empty(X.shape[1], np.intp)
    step = 1 + 2**17 // len(X)
    for start in range(0, X.shape[1], step):
        stop_if_cancelled()
        # numpy's vectorised sort cannot take NaN
        columns = np.fmin(X[:, start : start + step].T, np.inf, order="C")
        order, ranks = np.argsort(columns, axis=1), entries[start : start + step]
        columns.sort(axis=1)
        np.cumsum(columns[:, 1:] != columns[:, :-1], axis=1, out=ranks[:, 1:])
        n_cuts[start : start + step] = ranks[:, -1]
        ranks[columns == np.inf] = MISSING
        ranks <<= 32
        ranks |= order
    return entries, n_cuts


@inner
def _apply_subset(
    X: Floats, weights: Floats, nodes: _Nodes, work: _Work, listed: Floats, node: int, run: Array
) -> None:
    """List the lighter side, so that a category never seen follows most rows."""
    goes_yes, f, level, balance = work.goes_yes, nodes.feature[node], 0, 0.0
    for k in range(len(run)):
        level += k > 0 and run[k] >> 32 != run[k - 1] >> 32
        row = run[k] & ROW
        goes_yes[row] = work.members[level]
        balance += weights[row] if goes_yes[row] else -weights[row]
    # The rare categories share one code, which has no name and so cannot be listed.
    flip = work.members[0] if X[run[0] & ROW, f] == UNSEEN else balance > 0
    nodes.threshold[node] = np.nan
    nodes.missing_yes[node] = balance < 0 if flip else balance > 0
    for k in range(len(run)):
        row = run[k] & ROW
        goes_yes[row] = goes_yes[row] != flip
        if run[k] >> 32 == MISSING:
            nodes.missing_yes[node] = goes_yes[row]
        elif goes_yes[row] and (k == 0 or run[k] >> 32 != run[k - 1] >> 32):
            listed[nodes.listed_starts[node + 1]] = X[row, f]
            nodes.listed_starts[node + 1] += 1


@inner
def _partition(entries: Array, start: int, stop: int, goes_yes: Array, spare: Array) -> int:
    """Move the "yes" rows of every column's run to its front. Returns where the others begin."""
    kept = 0
    for f in range(len(entries)):
        run, kept, moved = entries[f, start:stop], 0, 0
        for k in range(len(run)):  # both stores, and no branch to mispredict
            entry = run[k]
            yes = goes_yes[np.uintp(entry & ROW)]
            run[np.uintp(kept)] = spare[np.uintp(moved)] = entry
            kept, moved = kept + yes, moved + 1 - yes
        for k in range(moved):
            run[np.uintp(kept + k)] = spare[k]
    return start + kept


@compiled_with(cuts)
def _grow_batch(
    X: Floats,
    entries: Array,
    is_category: Array,
    rows: cuts.Rows,
    nodes: _Nodes,
    work: _Work,
    listed: Floats,
    count: int,
    n_pending: int,
    budget: int,
) -> tuple[int, int]:
    feature, no_child, listed_starts, missing_yes, threshold, weights, pending = nodes
    tallies, order, members, goes_yes, spare = work
    totals, yes, terms, levels = tallies[0], tallies[1], tallies[2], tallies[3:]
    while n_pending and budget > 0 and listed_starts[count] + len(X) <= len(listed):
        node, count, n_pending = count, count + 1, n_pending - 1
        start, stop, depth, parent = pending[n_pending]
        if parent != LEAF:
            no_child[parent] = node
        feature[node] = no_child[node] = LEAF
        listed_starts[node + 1], n_present = listed_starts[node], 0
        cuts.tally(entries[0, start:stop], rows, totals)
        for c in range(len(totals) - 2):
            weights[node, c], n_present = totals[c], n_present + (totals[c] > 0)

        best, place, sends_missing = np.inf, -1, False
        for f in range(len(entries) if n_present > 1 and depth else 0):
            run = entries[f, start:stop]
            if run[0] >> 32 == run[-1] >> 32:
                continue
            if is_category[f]:
                cost = cuts.best_subset(run, rows, totals, yes, levels, order, members, best)
                cut, side = -1, False
            else:
                cost, cut, side = cuts.best_threshold(run, rows, totals, yes, terms, best)
            if cost < best:
                best, place, sends_missing, feature[node] = cost, cut, side, f
        if best == np.inf:
            continue

        run, balance = entries[feature[node], start:stop], 0.0
        if place < 0:
            _apply_subset(X, rows.weights, nodes, work, listed, node, run)
        else:
            for k in range(len(run)):
                row = run[k] & ROW
                goes_yes[row] = k <= place or (sends_missing and run[k] >> 32 == MISSING)
                balance += rows.weights[row] if goes_yes[row] else -rows.weights[row]
            value = X[run[place] & ROW, feature[node]]
            threshold[node] = np.inf if run[place + 1] >> 32 == MISSING else value
            missing_yes[node] = sends_missing if run[-1] >> 32 == MISSING else balance > 0
        middle = _partition(entries, start, stop, goes_yes, spare)
        no, first = pending[n_pending], pending[n_pending + 1]
        no[0], no[2], no[3] = middle, depth - 1, node
        first[0], first[1], first[2], first[3] = start, middle, depth - 1, LEAF
        n_pending, budget = n_pending + 2, budget - (stop - start) * len(entries)
    return count, n_pending


def grow_sparse(X: Matrix, codes: Indices, weights: Floats, limits: Limits) -> tuple[Tree, Indices]:
    """As `grow`, for numbers alone, in time and memory that follow the values that are not zero.

    In a column's run, all the zeros of one class enter as a single stand-in row, so the cuts are
    those that dense rows would give.
    """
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
        goes_yes[members] = rank >= _ZERO
        goes_yes[own & ROW] = np.where(gaps, sends_missing, own >> 32 <= rank)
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
