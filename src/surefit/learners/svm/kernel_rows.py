"""The kernel matrix of one problem, computed a few rows at a time and kept in a bounded cache.

An RBF kernel is stored as K - 1. The problem is the same, as sum(beta) is fixed, and a wide kernel
keeps the digits that would otherwise be spent on the leading 1.
"""

from typing import NamedTuple

import numpy as np

from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.compilation import inner, inner_fused, lean

AT_ONCE = 4  # rows, which share each pass over the features
FEWEST_SLOTS = 2 * AT_ONCE  # so that any AT_ONCE rows can be brought in together
FEATURES_AT_ONCE = 3
_TILE = 1024  # values of each row, so that they stay in the nearest cache

_f32 = np.float32
_LN2 = float(np.log(2.0))


class SparseFeatures(NamedTuple):
    """The columns that are mostly zero, by row and by column. With none, every array is empty."""

    row_starts: Indices
    columns: Indices
    row_values: Floats
    column_starts: Indices
    rows: Indices
    column_values: Floats
    squared_norms: Floats
    dots: Floats  # working memory, one entry for each row


class KernelRows(NamedTuple):
    """What compiled code needs for any problem on one training set, under one kernel."""

    source: Array  # float32 features, one row each; or all squared distances (RBF) or dot products
    has_products: bool  # which of the two that is
    sparse: SparseFeatures  # the features that `source` leaves out
    gamma: float
    coef0: float
    degree: int  # 0 for RBF
    diagonal: Floats  # for each row of the data
    cache: Array  # float32 and flat, one kernel row after another
    spare: Array  # float32, AT_ONCE rows as long as the data
    book: Indices  # an index of the cache; its rows are named below


# The problem's rows are two runs of the data. The index's first row holds these counts.
_SIZE, _SPLIT, _FIRST, _SECOND, _SLOTS, _COMPUTED = range(6)
COUNTS, SLOT_OF_ROW, ROW_IN_SLOT, WANTED = range(4)
INDEX_ROWS = 4


@inner
def restrict(rows: KernelRows, spans: Indices) -> int:
    """Start on two runs of the data, given as start, stop, start, stop. Returns their size."""
    index, split = rows.book, spans[1] - spans[0]
    n = split + spans[3] - spans[2]
    index[COUNTS, _SIZE], index[COUNTS, _SPLIT], index[COUNTS, _COMPUTED] = n, split, 0
    index[COUNTS, _FIRST], index[COUNTS, _SECOND] = spans[0], spans[2]
    index[COUNTS, _SLOTS] = min(len(rows.cache) // n, n)
    index[SLOT_OF_ROW] = -1
    return n


@inner
def data_row(index: Indices, i: int) -> int:
    split = index[COUNTS, _SPLIT]
    return index[COUNTS, _FIRST] + i if i < split else index[COUNTS, _SECOND] + i - split


@inner
def place(index: Indices, i: int) -> int:
    """Where row i begins in the cache."""
    return index[SLOT_OF_ROW, i] * index[COUNTS, _SIZE]


@inner_fused
def _products(
    features: Array, rows: tuple[int, ...], start: int, stop: int, distances: bool, out: Array
) -> None:
    """Each of four rows against rows start to stop, added to the same columns of `out`."""
    a, b, c, d = rows
    for tile in range(start, stop, _TILE):
        columns = range(np.uintp(tile), np.uintp(min(tile + _TILE, stop)))  # unsigned vectorises
        for f in range(0, len(features), FEATURES_AT_ONCE):
            x, y, z = features[f], features[f + 1], features[f + 2]
            p, q = (x[a], y[a], z[a]), (x[b], y[b], z[b])
            r, s = (x[c], y[c], z[c]), (x[d], y[d], z[d])
            for k in columns:
                other = x[k], y[k], z[k]
                out[0, k] = _add_product(out[0, k], p, other, distances)
                out[1, k] = _add_product(out[1, k], q, other, distances)
                out[2, k] = _add_product(out[2, k], r, other, distances)
                out[3, k] = _add_product(out[3, k], s, other, distances)


@inner_fused
def _add_product(total: float, p: tuple[float, ...], q: tuple[float, ...], distance: bool) -> float:
    if distance:
        x, y, z = p[0] - q[0], p[1] - q[1], p[2] - q[2]
        return total + x * x + y * y + z * z
    return total + p[0] * q[0] + p[1] * q[1] + p[2] * q[2]


@inner
def _sparse_products(data: SparseFeatures, row: int, distances: bool, out: Array) -> None:
    row_starts, columns, row_values, column_starts, rows, column_values, norms, dots = data
    for entry in range(row_starts[row], row_starts[row + 1]):
        column, value = columns[entry], row_values[entry]
        for other in range(np.uintp(column_starts[column]), np.uintp(column_starts[column + 1])):
            dots[np.uintp(rows[other])] += value * column_values[other]
    own = norms[row]
    for k in range(len(dots)):
        out[k] = max(own + norms[k] - 2 * dots[k], 0.0) if distances else dots[k]
        dots[k] = 0.0


@inner_fused
def _rbf_minus_one(distances: Array, gamma: float, out: Array) -> None:
    """expm1(-gamma d), by a polynomial: unlike the library's exp, it vectorises."""
    scale = _f32(-gamma / _LN2)
    for k in range(len(distances)):
        exponent = max(distances[k] * scale, _f32(-40.0))
        whole = np.rint(exponent)
        r = (exponent - whole) * _f32(_LN2)
        square = r * r
        tail = (_f32(1 / 24) + r * _f32(1 / 120)) + square * (_f32(1 / 720) + r * _f32(1 / 5040))
        series = r + square * ((_f32(1 / 2) + r * _f32(1 / 6)) + square * tail)
        power = np.int32(np.int32(whole + _f32(127.0)) << 23).view(np.float32)
        out[k] = power * series + (power - _f32(1.0))


@inner_fused
def _polynomial(dots: Array, gamma: float, coef0: float, degree: int, out: Array) -> None:
    for k in range(len(dots)):
        base, value = gamma * dots[k] + coef0, 1.0
        for bit in range(6):
            value *= base if degree >> bit & 1 else 1.0
            base *= base
        out[k] = value


@inner
def compute_wanted(rows: KernelRows, count: int) -> None:
    """Bring in the first `count` rows that the index lists as wanted. The oldest rows make way."""
    index, spare, is_rbf = rows.book, rows.spare, rows.degree == 0
    n, split, slots = index[COUNTS, _SIZE], index[COUNTS, _SPLIT], index[COUNTS, _SLOTS]
    wanted, has_sparse = index[WANTED], len(rows.sparse.dots) > 0
    for t in range(AT_ONCE):
        wanted[AT_ONCE + t] = data_row(index, wanted[t if t < count else 0])
    for t in range(count):
        slot = index[COUNTS, _COMPUTED] % slots
        if index[COUNTS, _COMPUTED] >= slots:
            index[SLOT_OF_ROW, index[ROW_IN_SLOT, slot]] = -1
        index[ROW_IN_SLOT, slot], index[SLOT_OF_ROW, wanted[t]] = wanted[t], slot
        index[COUNTS, _COMPUTED] += 1
        if has_sparse:
            _sparse_products(rows.sparse, wanted[AT_ONCE + t], is_rbf, spare[t])
    for run in range(2):
        start = index[COUNTS, _FIRST + run]
        stop = start + (n - split if run else split)
        if len(rows.source) and not rows.has_products:
            for t in range(count if has_sparse else 0, AT_ONCE):
                for k in range(np.uintp(start), np.uintp(stop)):
                    spare[t, k] = 0.0
            four = wanted[4], wanted[5], wanted[6], wanted[7]
            _products(rows.source, four, start, stop, is_rbf, spare)
        for t in range(count):
            products = rows.source[wanted[AT_ONCE + t]] if rows.has_products else spare[t]
            out = rows.cache[place(index, wanted[t]) + run * split :]
            if is_rbf:
                _rbf_minus_one(products[start:stop], rows.gamma, out)
            else:
                _polynomial(products[start:stop], rows.gamma, rows.coef0, rows.degree, out)


@inner_fused
def subtract_product(rows: KernelRows, indices: Indices, weights: Floats, out: Floats) -> None:
    """out -= K[:, indices] @ weights. With an empty `out`, it only brings those rows in."""
    cache, index, last = rows.cache, rows.book, len(indices) - 1
    for t in range(0, len(indices), AT_ONCE):
        count = 1
        while count:  # bringing some in may push others out
            count = 0
            for i in indices[t : t + AT_ONCE]:
                index[WANTED, count] = i
                count += index[SLOT_OF_ROW, i] < 0
            if count:
                compute_wanted(rows, count)
        a = cache[place(index, indices[t]) :]
        b = cache[place(index, indices[min(t + 1, last)]) :]
        c = cache[place(index, indices[min(t + 2, last)]) :]
        d = cache[place(index, indices[min(t + 3, last)]) :]
        p, q = weights[t], weights[t + 1] if t < last else 0.0
        r, s = weights[t + 2] if t + 1 < last else 0.0, weights[t + 3] if t + 2 < last else 0.0
        for k in range(len(out)):
            out[k] = out[k] - p * a[k] - q * b[k] - r * c[k] - s * d[k]


@lean
def subtract_from_python(rows: KernelRows, indices: Indices, weights: Floats, out: Floats) -> None:
    subtract_product(rows, indices, weights, out)


@lean
def copy_cached(
    cache: Array, index: Indices, left: Indices, right: Indices, width: int, add: float, out: Array
) -> int:
    """out = K[left][:, right] + add, but zero after `width` columns, and one more in each row.

    Returns how many rows it copied: it stops at one that is not in the cache.
    """
    for t in range(len(left)):
        if index[SLOT_OF_ROW, left[t]] < 0:
            return t
        row, filled = cache[place(index, left[t]) :], min(width + t, len(right))
        for k in range(filled):
            out[t, k] = row[np.uintp(right[k])] + add
        for k in range(np.uintp(filled), np.uintp(len(right))):
            out[t, k] = 0.0
    return len(left)
