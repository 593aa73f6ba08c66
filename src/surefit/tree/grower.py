"""Grows a tree fully, by information gain.

Each column is sorted once. A node owns one run of every sorted column, and a split partitions
those runs in place, keeping their order, so nothing is sorted again.
"""

from typing import NamedTuple

import numpy as np

from surefit.core.compilation import compiled
from surefit.core.data import UNSEEN, Array, Floats, Indices
from surefit.core.threads import stop_if_cancelled
from surefit.tree.structure import LEAF, Tree

MOST_LEVELS_TO_ENUMERATE = 10  # with three classes or more; beyond it, levels are ranked by class
_ROW = 2**32 - 1  # an entry holds a value's rank in its high bits and the row in its low bits
_MISSING = 2**31 - 1  # the rank of NaN
_TIE = 1e-11  # gains this close, for a node's weight, are equal; the first one found wins
_BATCH_ENTRIES = 2 * 10**7  # between returns to Python, where Ctrl-C is seen
_LARGEST_TABLE = 2**22


class _Rows(NamedTuple):
    X: Floats
    entries: Array  # for each column, int64 entries in sorted order
    is_category: Array
    codes: Array
    weights: Floats
    table: Floats  # x ln x for whole numbers; empty if the weights are not whole
    goes_yes: Array
    spare: Array


class _Nodes(NamedTuple):
    feature: Indices
    threshold: Floats
    missing_yes: Array
    no_child: Indices
    listed_starts: Indices
    weights: Floats
    pending: Indices  # a stack of (start, stop, the node whose "no" child this is)


def grow(X: Floats, is_category: Array, codes: Indices, weights: Floats) -> tuple[Tree, Indices]:
    """The full tree, and each column's number of cuts: one fewer than its distinct values.

    `codes` number the classes from 0, and every weight is positive.
    """
    n, n_features = X.shape
    entries = np.empty((n_features, n), np.int64)
    n_cuts, step = np.empty(n_features, np.intp), 1 + 2**20 // n
    for start in range(0, n_features, step):
        columns = np.ascontiguousarray(X[:, start : start + step].T)
        # numpy's vectorised sort cannot take NaN
        order = np.argsort(np.where(np.isnan(columns), np.inf, columns), axis=1)
        _rank(columns, order, entries[start : start + step])
        n_cuts[start : start + step] = np.count_nonzero(
            np.diff(entries[start : start + step] >> 32), axis=1
        )
    table = np.empty(0)
    if weights.sum() < _LARGEST_TABLE and not np.any(weights % 1):
        whole = np.arange(weights.sum() + 1)
        table = whole * np.log(np.maximum(whole, 1))
    scratch = np.empty(n, bool), np.empty(n + 1, np.int64)
    rows = _Rows(X, entries, is_category, codes.astype(np.int32), weights, table, *scratch)

    size = 2 * n
    nodes = _Nodes(
        np.empty(size, np.intp),
        np.zeros(size),
        np.zeros(size, bool),
        np.empty(size, np.intp),
        np.zeros(size + 1, np.intp),
        np.zeros((size, codes.max() + 1)),
        np.empty((n + 1, 3), np.intp),
    )
    nodes.pending[0] = 0, n, LEAF
    listed, count, n_pending = np.empty(0), 0, 1
    while n_pending:
        stop_if_cancelled()
        if len(listed) < nodes.listed_starts[count] + n:  # one split lists at most n codes
            listed = np.append(listed, np.empty(len(listed) + 2 * n))
        count, n_pending = _grow_batch(rows, nodes, listed, count, n_pending, _BATCH_ENTRIES)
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


@compiled
def _rank(columns: Floats, order: Indices, entries: Array) -> None:
    for f in range(len(columns)):
        rank, previous = 0, columns[f, order[f, 0]]
        for k in range(order.shape[1]):
            value = columns[f, order[f, k]]
            rank += value != previous
            previous = value
            entries[f, k] = (_MISSING if np.isnan(value) else rank) << 32 | order[f, k]


@compiled
def _x_log_x(x: float, table: Floats) -> float:
    if len(table):
        return table[np.uintp(x)]
    return x * np.log(x) if x > 0 else 0.0


@compiled
def _cost(yes: Floats, totals: Floats, table: Floats) -> float:
    """The two sides' entropies, each times its weight."""
    cost, yes_weight, no_weight = 0.0, 0.0, 0.0
    for c in range(len(totals)):
        no = totals[c] - yes[c]
        cost -= _x_log_x(yes[c], table) + _x_log_x(no, table)
        yes_weight, no_weight = yes_weight + yes[c], no_weight + no
    return cost + _x_log_x(yes_weight, table) + _x_log_x(no_weight, table)


@compiled
def _best_threshold(
    run: Array,
    codes: Array,
    weights: Floats,
    table: Floats,
    totals: Floats,
    work: Floats,
    best: float,
) -> tuple[float, int, bool]:
    """If a cut of this run costs less than `best`: its cost, last "yes" place and NaN's side."""
    known, total = len(run), totals.sum()
    while known and run[known - 1] >> 32 == _MISSING:
        known -= 1
    place, missing_yes, tie = -1, False, _TIE * total
    yes, terms = work[0], work[1]
    for send_missing in range(1 + (known < len(run))):
        weight, cost = 0.0, 0.0
        for c in range(len(totals)):
            yes[c] = 0.0
        for k in range(known if send_missing else len(run), len(run)):
            yes[codes[run[k] & _ROW]] += weights[run[k] & _ROW]
            weight += weights[run[k] & _ROW]
        for c in range(len(totals)):
            terms[c] = _x_log_x(yes[c], table) + _x_log_x(totals[c] - yes[c], table)
            cost -= terms[c]
        for k in range(known - 1 if send_missing or known == len(run) else known):
            row = np.uintp(run[k] & _ROW)
            code = np.uintp(codes[row])
            yes[code] += weights[row]
            weight += weights[row]
            term = _x_log_x(yes[code], table) + _x_log_x(totals[code] - yes[code], table)
            cost += terms[code] - term
            terms[code] = term
            whole = cost + _x_log_x(weight, table) + _x_log_x(total - weight, table)
            if whole < best - tie and run[k] >> 32 != run[k + 1] >> 32:
                best, place, missing_yes = whole, k, send_missing == 1
    return best, place, missing_yes


@compiled
def _order_by(keys: Floats) -> Indices:
    """A stable argsort: numba's own takes seconds to compile."""
    order, merged, width = np.arange(len(keys)), np.empty(len(keys), np.intp), 1
    while width < len(keys):
        for start in range(0, len(keys), 2 * width):
            middle, stop = min(start + width, len(keys)), min(start + 2 * width, len(keys))
            a, b = start, middle
            for k in range(start, stop):
                if b == stop or (a < middle and keys[order[a]] <= keys[order[b]]):
                    merged[k], a = order[a], a + 1
                else:
                    merged[k], b = order[b], b + 1
        order, merged, width = merged, order, 2 * width
    return order


@compiled
def _best_subset(
    run: Array, codes: Array, weights: Floats, table: Floats, totals: Floats, best: float
) -> tuple[float, Array]:
    """If a subset of this run's levels costs less than `best`: its cost, and its members."""
    n_levels, n_classes = 1, len(totals)
    for k in range(1, len(run)):
        n_levels += run[k] >> 32 != run[k - 1] >> 32
    counts, sizes, level = np.zeros((n_levels, n_classes)), np.zeros(n_levels), 0
    for k in range(len(run)):
        level += k > 0 and run[k] >> 32 != run[k - 1] >> 32
        counts[level, codes[run[k] & _ROW]] += weights[run[k] & _ROW]
        sizes[level] += weights[run[k] & _ROW]

    members, yes, tie = np.zeros(n_levels, np.bool_), np.zeros(n_classes), _TIE * totals.sum()
    present = np.nonzero(totals)[0]
    if len(present) > 2 and n_levels <= MOST_LEVELS_TO_ENUMERATE:
        for subset in range(1, 1 << (n_levels - 1)):
            for c in present:
                yes[c] = 0.0
                for level in range(n_levels):
                    yes[c] += counts[level, c] * (subset >> level & 1)
            cost = _cost(yes, totals, table)
            if cost < best - tie:
                best = cost
                for level in range(n_levels):
                    members[level] = subset >> level & 1
        return best, members

    # With two classes, the best subset is a prefix of the levels ranked by one class's share.
    shares = np.empty(n_levels)
    n_rankings = 1 if len(present) == 2 else len(present)
    for ranking_class in present[:n_rankings]:
        for level in range(n_levels):
            shares[level] = counts[level, ranking_class] / sizes[level]
        order, cut = _order_by(shares), -1
        for c in present:
            yes[c] = 0.0
        for k in range(n_levels - 1):
            for c in present:
                yes[c] += counts[order[k], c]
            cost = _cost(yes, totals, table)
            if cost < best - tie:
                best, cut = cost, k
        if cut >= 0:
            for k in range(n_levels):
                members[order[k]] = k <= cut
    return best, members


@compiled
def _apply_subset(
    rows: _Rows, nodes: _Nodes, listed: Floats, node: int, run: Array, members: Array
) -> None:
    """List the lighter side, so that a category never seen follows most rows."""
    X, weights, goes_yes, f = rows.X, rows.weights, rows.goes_yes, nodes.feature[node]
    level, balance = 0, 0.0
    for k in range(len(run)):
        level += k > 0 and run[k] >> 32 != run[k - 1] >> 32
        goes_yes[run[k] & _ROW] = members[level]
        balance += weights[run[k] & _ROW] if members[level] else -weights[run[k] & _ROW]
    # The rare categories share one code, which has no name and so cannot be listed.
    flip = members[0] if X[run[0] & _ROW, f] == UNSEEN else balance > 0
    nodes.threshold[node] = np.nan
    nodes.missing_yes[node] = balance < 0 if flip else balance > 0
    for k in range(len(run)):
        row = run[k] & _ROW
        goes_yes[row] = goes_yes[row] != flip
        if run[k] >> 32 == _MISSING:
            nodes.missing_yes[node] = goes_yes[row]
        elif goes_yes[row] and (k == 0 or run[k] >> 32 != run[k - 1] >> 32):
            listed[nodes.listed_starts[node + 1]] = X[row, f]
            nodes.listed_starts[node + 1] += 1


@compiled
def _apply_threshold(
    rows: _Rows, nodes: _Nodes, node: int, run: Array, place: int, missing_yes: bool
) -> None:
    weights, goes_yes, balance = rows.weights, rows.goes_yes, 0.0
    for k in range(len(run)):
        row = run[k] & _ROW
        goes_yes[row] = k <= place or (missing_yes and run[k] >> 32 == _MISSING)
        balance += weights[row] if goes_yes[row] else -weights[row]
    only_missing_left = run[place + 1] >> 32 == _MISSING
    value = rows.X[run[place] & _ROW, nodes.feature[node]]
    nodes.threshold[node] = np.inf if only_missing_left else value
    nodes.missing_yes[node] = missing_yes if run[-1] >> 32 == _MISSING else balance > 0


@compiled
def _partition(entries: Array, start: int, stop: int, goes_yes: Array, spare: Array) -> int:
    """Move the "yes" rows of every column's run to its front. Returns where the others begin."""
    kept = 0
    for f in range(len(entries)):
        run, kept, moved = entries[f, start:stop], 0, 0
        for k in range(len(run)):  # both stores, and no branch to mispredict
            entry = run[k]
            yes = goes_yes[np.uintp(entry & _ROW)]
            run[np.uintp(kept)] = spare[np.uintp(moved)] = entry
            kept, moved = kept + yes, moved + 1 - yes
        for k in range(moved):
            run[np.uintp(kept + k)] = spare[k]
    return start + kept


@compiled
def _grow_batch(
    rows: _Rows, nodes: _Nodes, listed: Floats, count: int, n_pending: int, budget: int
) -> tuple[int, int]:
    entries, codes, weights, table = rows.entries, rows.codes, rows.weights, rows.table
    pending, work, done = nodes.pending, np.empty((2, nodes.weights.shape[1])), 0
    while n_pending and done < budget:
        if nodes.listed_starts[count] + entries.shape[1] > len(listed):
            break
        node, count, n_pending = count, count + 1, n_pending - 1
        start, stop, parent = pending[n_pending, 0], pending[n_pending, 1], pending[n_pending, 2]
        if parent != LEAF:
            nodes.no_child[parent] = node
        nodes.feature[node] = nodes.no_child[node] = LEAF
        nodes.listed_starts[node + 1] = nodes.listed_starts[node]
        totals, n_present = nodes.weights[node], 0
        for k in range(start, stop):
            row = entries[0, k] & _ROW
            n_present += totals[codes[row]] == 0
            totals[codes[row]] += weights[row]
        if n_present == 1:
            continue

        best, place, missing_yes, members = np.inf, -1, False, rows.goes_yes[:0]
        for f in range(len(entries)):
            if entries[f, start] >> 32 == entries[f, stop - 1] >> 32:
                continue
            run = entries[f, start:stop]
            if rows.is_category[f]:
                cost, subset = _best_subset(run, codes, weights, table, totals, best)
                if cost < best:
                    best, members, nodes.feature[node] = cost, subset, f
            else:
                cost, cut, side = _best_threshold(run, codes, weights, table, totals, work, best)
                if cost < best:
                    best, place, missing_yes, nodes.feature[node] = cost, cut, side, f
        if best == np.inf:
            continue

        run = entries[nodes.feature[node], start:stop]
        if rows.is_category[nodes.feature[node]]:
            _apply_subset(rows, nodes, listed, node, run, members)
        else:
            _apply_threshold(rows, nodes, node, run, place, missing_yes)
        middle = _partition(entries, start, stop, rows.goes_yes, rows.spare)
        pending[n_pending, 0], pending[n_pending, 1], pending[n_pending, 2] = middle, stop, node
        n_pending += 1
        pending[n_pending, 0], pending[n_pending, 1], pending[n_pending, 2] = start, middle, LEAF
        n_pending += 1
        done += (stop - start) * len(entries)
    return count, n_pending
