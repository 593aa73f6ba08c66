"""Grows one tree from histograms of gradients, the best leaf first, and applies trees.

A tree is a list of splits (leaf, input, low, high). Split s moves the rows of `leaf` whose bin on
`input` lies from `low` to `high` into the new leaf s + 1. Bin 0 is a gap, and never moves, so a
`low` of 0 ends the list. In that form a tree is applied to many rows at once, with no branch.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from surefit.learners.boosting.inputs import TOP
from surefit.numerics.arrays import Array
from surefit.numerics.compilation import inner, lean, widest_vectors

DEEPEST = 12
NOMINAL = 2  # among the inputs' kinds; -1 and 1 are monotone, and 0 is free
RUN = 1024  # rows that go through the trees together
# What is known of each leaf: its rows, its sums, its bounds, and its best split.
_START, _STOP, _DEPTH, _G, _H, _FLOOR, _CEILING, _GAIN, _INPUT, _LOW, _HIGH, _MOVED_G, _MOVED_H = (
    range(13)
)
LEAF_FIELDS = 13
_u8: Any = np.uint8
_i64: Any = np.int64
_u64: Any = np.uint64


@intrinsic
def _tally(_: Any, cells: Any, place: Any, g: Any, h: Any) -> Any:
    """Adds (g, h, 1, 0) to cells[place] in one instruction, which numba would not do itself."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        four = ir.VectorType(ir.FloatType(), 4)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.gep(builder.bitcast(data, four.as_pointer()), [arguments[1]])
        step = ir.Constant(four, [0.0, 0.0, 1.0, 0.0])
        for lane in range(2):
            step = builder.insert_element(step, arguments[2 + lane], ir.IntType(32)(lane))
        builder.store(builder.fadd(builder.load(address, align=4), step), address, align=4)
        return context.get_dummy_value()

    return types.void(cells, types.uint64, types.float32, types.float32), emit


@inner
def _lot(seed: int, item: int) -> float:
    """Uniform from 0 to 1, and the same whenever it is asked."""
    state = (_u64(seed) * _u64(0xD1342543DE82EF95) + _u64(item)) * _u64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> _u64(32))) * _u64(0xBF58476D1CE4E5B9)
    return np.int64(state >> _u64(40)) / 2.0**24


@inner
def _fill(cells: Array, rows: Array, by_row: Array, g: Array, h: Array) -> None:
    for k in range(len(cells)):
        cells[k] = 0
    width = _u64(by_row.shape[1])
    for row in rows:
        places, own_g, own_h, j = by_row[row], g[row], h[row], _u64(0)
        while j + _u64(4) <= width:  # four loads before any store, which might alias them
            a, b, c, d = places[j], places[j + _u64(1)], places[j + _u64(2)], places[j + _u64(3)]
            for place in (a, b, c, d):
                _tally(cells, _u64(place), own_g, own_h)
            j += _u64(4)
        while j < width:
            _tally(cells, _u64(places[j]), own_g, own_h)
            j += _u64(1)


@inner
def _value(g: float, h: float, leaf: Array) -> float:
    return min(max(-g / h, leaf[_FLOOR]), leaf[_CEILING])


@inner
def _drop(g: float, h: float, value: float) -> float:
    """Twice the fall in the loss."""
    return -value * (2 * g + h * value)


@inner
def _choose(
    leaf: Array, cells: Array, starts: Array, kinds: Array, settings: Array, seed: int
) -> None:
    """Notes the leaf's best split on a random share of the inputs."""
    least, l2, size = settings[0], settings[1], leaf[_STOP] - leaf[_START]
    total_g, total_h, leaf[_GAIN] = leaf[_G], leaf[_H] + 2 * l2, 0.0
    if size < 2 * least or leaf[_DEPTH] >= settings[6]:
        return
    unsplit = _drop(total_g, total_h - l2, _value(total_g, total_h - l2, leaf))
    best, wanted = unsplit + 1e-7, np.ceil(settings[2] * len(kinds))
    for j in range(len(kinds)):
        if _lot(seed, j) * (len(kinds) - j) >= wanted:
            continue
        wanted -= 1
        own, kind = cells[4 * starts[j] : 4 * starts[j + 1]], kinds[j]
        last = len(own) // 4 - 1
        # What moves is the bins up to b, or from b on, which differs only by the gaps; or b alone.
        for way in range(3):
            if (way == 1 and own[2] == 0) or (way == 2 and kind != NOMINAL):
                continue
            g, h, n = 0.0, l2, 0.0
            for step in range(last):
                b = _u64(last - step if way == 1 else step + 1)
                if way == 2:
                    g, h, n = 0.0, l2, 0.0
                at = _u64(4) * b
                g, h, n = g + own[at], h + own[at + _u64(1)], n + own[at + _u64(2)]
                rest_g, rest_h = total_g - g, total_h - h
                if g * g * rest_h + rest_g * rest_g * h <= best * h * rest_h:
                    continue
                if n < least or size - n < least or min(h, rest_h) < l2 / 2:
                    continue
                moved, rest = _value(g, h, leaf), _value(rest_g, rest_h, leaf)
                if kind != NOMINAL and kind * (moved - rest) * (2 * way - 1) < 0:
                    continue
                drop = _drop(g, h, moved) + _drop(rest_g, rest_h, rest)
                if drop > best:
                    best, leaf[_GAIN], leaf[_INPUT] = drop, drop - unsplit, j
                    leaf[_LOW], leaf[_HIGH] = b if way else _u64(1), _u64(TOP) if way == 1 else b
                    leaf[_MOVED_G], leaf[_MOVED_H] = g, h - l2
                    if way == 0 and own[2] == 0 and 2 * n > size:  # new gaps stay with most rows
                        leaf[_LOW], leaf[_HIGH] = b + _u64(1), TOP
                        leaf[_MOVED_G], leaf[_MOVED_H] = rest_g, rest_h - l2


@inner
def _part(rows: Array, spare: Array, bins: Array, low: int, high: int) -> int:
    """Puts the rows that stay first, and counts them."""
    stay, moved = _u64(0), _u64(0)
    for place in range(len(rows)):
        row = rows[stay] = spare[moved] = rows[place]
        moves = _u64(_u8(bins[row] - low) <= _u8(high - low))
        stay, moved = stay + _u64(1) - moves, moved + moves
    for k in range(moved):
        rows[stay + _u64(k)] = spare[k]
    return _i64(stay)


@lean
def grow(
    by_row: Array,
    by_input: Array,
    starts: Array,
    kinds: Array,
    g: Array,
    h: Array,
    held: tuple[int, int],
    settings: Array,
    seed: int,
    scratch: tuple[Array, Array, Array, Array],
    tree: tuple[Array, Array, Array],
    gains: Array,
) -> None:
    """Fills the `tree`'s splits, values and sizes, which start as zeros, and adds to `gains`.

    It learns from a share of the rows outside the range `held`. `starts` are the inputs' places in
    a histogram, and `by_row` has the bins plus those.
    `settings` are the fewest rows in a leaf, the L2 penalty, the shares of inputs and of rows, the
    longest step, the learning rate and the greatest depth.
    """
    widest_vectors()
    (order, histograms, slots, leaves), (splits, values, sizes) = scratch, tree
    rows, spare, count, l2, share = order[0], order[1], 0, settings[1], settings[3]
    for row in range(len(g)):
        rows[count] = row
        count += (share >= 1 or _lot(seed, row) < share) & ((row < held[0]) | (row >= held[1]))
    _fill(histograms[0], rows[:count], by_row, g, h)
    root, slots[0] = leaves[0], 0
    root[_START] = root[_DEPTH] = root[_G] = root[_H] = 0
    root[_STOP], root[_FLOOR], root[_CEILING] = count, -settings[4], settings[4]
    for b in range(starts[1]):
        root[_G] += histograms[0, 4 * b]
        root[_H] += histograms[0, 4 * b + 1]
    _choose(root, histograms[0], starts, kinds, settings, ~(256 * seed))

    made = 1
    while made < len(values):
        parent = 0
        for k in range(made):
            parent = k if leaves[k, _GAIN] > leaves[parent, _GAIN] else parent
        old, new = leaves[parent], leaves[made]
        if old[_GAIN] <= 0:
            break
        j, low, high = int(old[_INPUT]), int(old[_LOW]), int(old[_HIGH])
        split, start, stop = splits[made - 1], int(old[_START]), int(old[_STOP])
        split[0], split[1], split[2], split[3] = parent, j, low, high
        gains[j] += old[_GAIN]
        middle = start + _part(rows[start:stop], spare, by_input[j], low, high)
        new[_START], new[_STOP], old[_STOP] = middle, stop, middle
        new[_G], new[_H] = old[_MOVED_G], old[_MOVED_H]
        old[_G], old[_H], old[_DEPTH] = old[_G] - new[_G], old[_H] - new[_H], old[_DEPTH] + 1
        new[_DEPTH], new[_FLOOR], new[_CEILING] = old[_DEPTH], old[_FLOOR], old[_CEILING]
        if abs(kinds[j]) == 1:  # all that grows from the one must stay below all from the other
            wall = (_value(old[_G], old[_H] + l2, old) + _value(new[_G], new[_H] + l2, new)) / 2
            if (kinds[j] > 0) == (high == TOP):
                old[_CEILING] = new[_FLOOR] = wall
            else:
                old[_FLOOR] = new[_CEILING] = wall
        if made + 1 < len(values):
            # The smaller side is counted, and the larger is what remains of their parent.
            small, large = (made, parent) if stop - middle < middle - start else (parent, made)
            slots[large] = slots[parent]
            slots[small] = made
            part, whole = histograms[made], histograms[slots[large]]
            own = rows[int(leaves[small, _START]) : int(leaves[small, _STOP])]
            _fill(part, own, by_row, g, h)
            for k in range(len(whole)):
                whole[k] -= part[k]
            _choose(leaves[small], part, starts, kinds, settings, ~(256 * seed + 2 * made))
            _choose(leaves[large], whole, starts, kinds, settings, ~(256 * seed + 2 * made + 1))
        made += 1
    for k in range(made):
        leaf = leaves[k]
        values[k] = settings[5] * _value(leaf[_G], leaf[_H] + l2, leaf)
        sizes[k] = leaf[_STOP] - leaf[_START]


@lean
def add_trees(by_input: Array, splits: Array, values: Array, sums: Array, at: Array) -> None:
    """Tree t adds to sums[t % len(sums)]. `at` has room for the leaves of RUN rows."""
    widest_vectors()
    for start in range(0, by_input.shape[1], RUN):
        stop = min(start + RUN, by_input.shape[1])
        for t in range(len(splits)):
            for i in range(stop - start):
                at[i] = 0
            for s in range(splits.shape[1]):
                leaf, low, new = splits[t, s, 0], splits[t, s, 2], _u8(s + 1)
                if low == 0:
                    break
                bins, width = by_input[splits[t, s, 1], start:stop], _u8(splits[t, s, 3] - low)
                for i in range(len(bins)):
                    moves = (at[i] == leaf) & (_u8(bins[i] - low) <= width)
                    at[i] = max(at[i], _u8(new * moves))
            own, out = values[t], sums[t % len(sums), start:stop]
            for i in range(len(out)):
                out[i] += own[at[i]]
