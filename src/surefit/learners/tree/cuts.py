"""The best cut of one column among a node's rows, by information gain.

A run lists those rows in the column's order. Each entry holds a value's rank in its high bits and
the row in its low bits.
"""

from typing import NamedTuple

import numpy as np

from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.compilation import inner

MOST_LEVELS_TO_ENUMERATE = 10  # with three classes or more; beyond it, levels are ranked by class
ROW = 2**32 - 1
MISSING = 2**31 - 1  # the rank of NaN
_TIE = 1e-11  # gains this close, for a node's weight, are equal; the first one found wins
_LARGEST_TABLE = 2**22


class Rows(NamedTuple):
    """A tally of rows is the weight of each class, then all the weight, then their sizes."""

    codes: Array
    weights: Floats
    sizes: Floats  # how many of the user's rows each stands for
    least: int  # the smallest size of a leaf
    table: Floats  # x ln x for whole numbers; empty if the weights are not whole


def weighed(codes: Indices, weights: Floats, sizes: Floats | None, least: int) -> Rows:
    table = np.empty(0)
    if weights.sum() < _LARGEST_TABLE and not np.any(weights % 1):
        whole = np.arange(weights.sum() + 1)
        table = whole * np.log(np.maximum(whole, 1))
    sizes = np.ones(len(codes)) if sizes is None else np.ascontiguousarray(sizes)
    return Rows(codes.astype(np.int32), weights, sizes, least, table)


@inner
def _x_log_x(x: float, table: Floats) -> float:
    if len(table):
        return table[np.uintp(x)]
    return x * np.log(x) if x > 0 else 0.0


@inner
def tally(run: Array, rows: Rows, out: Floats) -> None:
    for c in range(len(out)):
        out[c] = 0.0
    for k in range(len(run)):
        row = run[k] & ROW
        out[rows.codes[row]] += rows.weights[row]
        out[-2] += rows.weights[row]
        out[-1] += rows.sizes[row]


@inner
def best_threshold(
    run: Array, rows: Rows, totals: Floats, yes: Floats, terms: Floats, best: float
) -> tuple[float, int, bool]:
    """If a cut of this run costs less than `best`: its cost, last "yes" place and NaN's side.

    The cost is the two sides' entropies, each times its weight.
    """
    codes, weights, sizes, least, table = rows
    known, total, most = len(run), totals[-2], totals[-1] - least
    while known and run[known - 1] >> 32 == MISSING:
        known -= 1
    place, missing_yes, tie = -1, False, _TIE * total
    tally(run[known:], rows, yes)
    gaps = yes[-1]
    for send_missing in range(1 + (known < len(run))):
        tally(run[known if send_missing else len(run) :], rows, yes)
        weight, size, cost = yes[-2], yes[-1], 0.0
        for c in range(len(totals) - 2):
            terms[c] = _x_log_x(yes[c], table) + _x_log_x(totals[c] - yes[c], table)
            cost -= terms[c]
        for k in range(known - 1 if send_missing or known == len(run) else known):
            row = np.uintp(run[k] & ROW)
            code = np.uintp(codes[row])
            yes[code] += weights[row]
            weight += weights[row]
            size += sizes[row] if least > 1 else 1.0
            term = _x_log_x(yes[code], table) + _x_log_x(totals[code] - yes[code], table)
            cost += terms[code] - term
            terms[code] = term
            whole = cost + _x_log_x(weight, table) + _x_log_x(total - weight, table)
            if whole < best - tie and run[k] >> 32 != run[k + 1] >> 32 and least <= size <= most:
                # Gaps do not count here: a threshold must not give away an extreme value.
                below = size - gaps * send_missing
                if k == known - 1 or least <= below <= most - gaps:
                    best, place, missing_yes = whole, k, send_missing == 1
    return best, place, missing_yes


@inner
def _rank_levels(levels: Floats, by_class: int, order: Indices) -> None:
    """By one class's share, and then by place. Shell's sort: numba's takes seconds to compile."""
    gap = len(order)
    while gap > 1:
        gap = (gap + 1) // 3
        for start in range(gap, len(order)):
            k, moved = start, order[start]
            share = levels[moved, by_class] / levels[moved, -2]
            while k >= gap:
                other = order[k - gap]
                other_share = levels[other, by_class] / levels[other, -2]
                if other_share < share or (other_share == share and other < moved):
                    break
                order[k], k = other, k - gap
            order[k] = moved


@inner
def best_subset(
    run: Array,
    rows: Rows,
    totals: Floats,
    yes: Floats,
    levels: Floats,
    order: Indices,
    members: Array,
    best: float,
) -> float:
    """If a subset of this run's levels costs less than `best`: its cost, with `members` marked."""
    n_levels = start = n_present = 0
    for stop in range(1, len(run) + 1):
        if stop == len(run) or run[stop] >> 32 != run[start] >> 32:
            tally(run[start:stop], rows, levels[n_levels])
            order[n_levels], n_levels, start = n_levels, n_levels + 1, stop
    for c in range(len(totals) - 2):
        n_present += totals[c] > 0

    # With two classes, the best subset is a prefix of the levels ranked by one class's share.
    try_all = n_present > 2 and n_levels <= MOST_LEVELS_TO_ENUMERATE
    for by_class in range(len(totals) - 2):
        if totals[by_class] == 0:
            continue
        if not try_all:
            _rank_levels(levels, by_class, order[:n_levels])
        chosen = 0
        for subset in range(1, 1 << (n_levels - 1) if try_all else n_levels):
            cost = 0.0
            for c in range(len(totals)):
                if try_all:
                    yes[c] = 0.0
                    for level in range(n_levels):
                        yes[c] += levels[level, c] * (subset >> level & 1)
                else:
                    yes[c] = (yes[c] if subset > 1 else 0.0) + levels[order[subset - 1], c]
            for c in range(len(totals) - 1):
                term = _x_log_x(yes[c], rows.table) + _x_log_x(totals[c] - yes[c], rows.table)
                cost += term if c == len(totals) - 2 else -term
            if cost < best - _TIE * totals[-2] and rows.least <= yes[-1] <= totals[-1] - rows.least:
                best, chosen = cost, subset
        for k in range(n_levels if chosen else 0):
            members[order[k]] = chosen >> k & 1 == 1 if try_all else k < chosen
        if try_all or n_present == 2:
            break
    return best
