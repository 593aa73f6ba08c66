"""Sequential minimal optimisation, compiled, with the kernel rows that it runs on.

It solves

    minimise  beta'(K + diag(ridge))beta / 2 - targets'beta
    subject to  lower <= beta <= upper,  and sum(beta) staying as it starts.

An SVM (beta = y alpha) and the smallest enclosing sphere both have this form. Pairs are chosen by
the second-order rule of Fan, Chen and Lin (2005).

Shrinking is done in rounds. A round sets aside the variables that rest at a bound, copies the
others into a contiguous single-precision problem, improves that, and then brings the whole
double-precision gradient up to date. Rounding in the inner loop therefore never piles up.
"""

from typing import NamedTuple

import numpy as np

from surefit.core.compilation import compiled, fused, vectorised
from surefit.core.data import Array, Floats, Indices

# The inner loops find an argmax as one integer maximum, which vectorises: positive floats order
# as their bits do, and the lowest bits carry the index.
WORKING_SET = 1024
_INDEX = np.int32(WORKING_SET - 1)
_VALUE = np.int32(-WORKING_SET)

_VIOLATORS_PER_SIDE = 128
_ROUND_GAIN = 0.1  # a round ends when it has cut the violation to this share
_STEPS_PER_ROUND = 20  # for each variable in the working set
_BATCH_WORK = 2e8  # multiplications between returns to Python, where Ctrl-C is seen
_FLAT = 1e-12  # stands in for a curvature of zero

_f32 = np.float32
_BLOCKED = _f32(-1e30)


class SparseRows(NamedTuple):
    """Sparse data, by row and by column. Every array is empty if the data is dense."""

    row_starts: Indices
    columns: Indices
    row_values: Floats
    column_starts: Indices
    rows: Indices
    column_values: Floats
    squared_norms: Floats


class KernelRows(NamedTuple):
    """The kernel matrix of one problem, computed a row at a time and kept in a bounded cache.

    An RBF kernel is stored as K - 1. The problem is the same, as sum(beta) is fixed, and a
    wide kernel keeps the digits that would otherwise be spent on the leading 1.
    """

    features: Array  # float32, one row for each feature and one column for each data row
    sparse: SparseRows
    products: Array  # float32 squared distances (RBF) or dot products; empty if not precomputed
    spans: Indices  # the problem's rows are two runs of the data: start, stop, start, stop
    gamma: float
    coef0: float
    degree: int  # 0 for RBF
    diagonal: Floats
    cache: Array  # float32, one kernel row in each slot
    slot_of_row: Indices  # -1 where not cached
    row_in_slot: Indices  # the extra last entry counts the rows computed so far
    spare: Array  # float32, one entry for each data row


@compiled
def restrict(whole: KernelRows, spans: Indices) -> KernelRows:
    """The matrix of two runs of the rows. It takes over the memory of `whole`'s cache."""
    split = spans[1] - spans[0]
    n = split + spans[3] - spans[2]
    diagonal, slots = np.empty(n), min(whole.cache.size // n, n)
    for k in range(n):
        diagonal[k] = whole.diagonal[spans[0] + k if k < split else spans[2] + k - split]
    return KernelRows(
        whole.features,
        whole.sparse,
        whole.products,
        spans,
        whole.gamma,
        whole.coef0,
        whole.degree,
        diagonal,
        whole.cache[0, : slots * n].reshape(slots, n),
        np.full(n, -1, np.intp),
        np.zeros(slots + 1, np.intp),
        whole.spare,
    )


@vectorised
def _products(features: Array, row: int, start: int, distances: bool, out: Array) -> None:
    n_features = len(features)
    whole = n_features - n_features % 4
    for k in range(len(out)):
        out[k] = 0.0
    first = np.uintp(start)  # unsigned, so that numba adds no test for negative indices
    for f in range(0, whole, 4):  # four at a time, to load and store `out` less often
        p, q = features[f, row], features[f + 1, row]
        r, s = features[f + 2, row], features[f + 3, row]
        for k in range(len(out)):
            at = first + np.uintp(k)
            a, b = features[f, at], features[f + 1, at]
            c, d = features[f + 2, at], features[f + 3, at]
            if distances:
                a, b, c, d = a - p, b - q, c - r, d - s
                out[k] += a * a + b * b + c * c + d * d
            else:
                out[k] += a * p + b * q + c * r + d * s
    for f in range(whole, n_features):
        p = features[f, row]
        for k in range(len(out)):
            a = features[f, first + np.uintp(k)]
            out[k] += (a - p) * (a - p) if distances else a * p


@compiled
def _sparse_products(data: SparseRows, row: int, distances: bool) -> Array:
    dots, out = np.zeros(len(data.squared_norms)), np.empty(len(data.squared_norms), np.float32)
    for entry in range(data.row_starts[row], data.row_starts[row + 1]):
        column, value = data.columns[entry], data.row_values[entry]
        for other in range(data.column_starts[column], data.column_starts[column + 1]):
            dots[np.uintp(data.rows[other])] += value * data.column_values[other]
    for k in range(len(out)):
        distance = max(data.squared_norms[row] + data.squared_norms[k] - 2 * dots[k], 0.0)
        out[k] = distance if distances else dots[k]
    return out


@fused
def _rbf_minus_one(distances: Array, gamma: float, out: Array) -> None:
    """expm1(-gamma d), by a polynomial: unlike the library's exp, it vectorises."""
    scale = _f32(-gamma / np.log(2.0))
    for k in range(len(out)):
        exponent = max(distances[k] * scale, _f32(-40.0))
        whole = np.rint(exponent)
        r = (exponent - whole) * _f32(np.log(2.0))
        square = r * r
        tail = (_f32(1 / 24) + r * _f32(1 / 120)) + square * (_f32(1 / 720) + r * _f32(1 / 5040))
        series = r + square * ((_f32(1 / 2) + r * _f32(1 / 6)) + square * tail)
        power = np.int32(np.int32(whole + _f32(127.0)) << 23).view(np.float32)
        out[k] = power * series + (power - _f32(1.0))


@vectorised
def _polynomial(dots: Array, gamma: float, coef0: float, degree: int, out: Array) -> None:
    for k in range(len(out)):
        base, value = gamma * dots[k] + coef0, 1.0
        for bit in range(6):
            value *= base if degree >> bit & 1 else 1.0
            base *= base
        out[k] = value


@compiled
def _compute_row(rows: KernelRows, i: int) -> None:
    computed = rows.row_in_slot[-1]
    slot = computed % len(rows.cache)  # the oldest row makes way
    if computed >= len(rows.cache):
        rows.slot_of_row[rows.row_in_slot[slot]] = -1
    rows.row_in_slot[slot], rows.slot_of_row[i], rows.row_in_slot[-1] = i, slot, computed + 1

    split = rows.spans[1] - rows.spans[0]
    row = rows.spans[0] + i if i < split else rows.spans[2] + i - split
    if len(rows.products):
        whole = rows.products[row]
    elif len(rows.sparse.row_starts):
        whole = _sparse_products(rows.sparse, row, rows.degree == 0)
    else:
        whole = rows.spare[:0]
    for run in range(2):
        start, stop = rows.spans[2 * run], rows.spans[2 * run + 1]
        out = rows.cache[slot, run * split : run * split + stop - start]
        if len(whole):
            products = whole[start:stop]
        else:
            products = rows.spare[: stop - start]
            _products(rows.features, row, start, rows.degree == 0, products)
        if rows.degree == 0:
            _rbf_minus_one(products, rows.gamma, out)
        else:
            _polynomial(products, rows.gamma, rows.coef0, rows.degree, out)


@vectorised
def subtract_product(rows: KernelRows, indices: Indices, weights: Floats, out: Floats) -> None:
    """out -= K[:, indices] @ weights."""
    cache, slot_of_row = rows.cache, rows.slot_of_row
    for t in range(len(indices)):
        weight = weights[t]
        if weight != 0.0:
            if slot_of_row[indices[t]] < 0:
                _compute_row(rows, indices[t])
            slot = slot_of_row[indices[t]]
            for k in range(len(out)):
                out[k] -= weight * cache[slot, k]


@compiled
def copy_block(rows: KernelRows, left: Indices, right: Indices, lower: bool, out: Floats) -> None:
    """out = K[left][:, right], or only its lower triangle, with the RBF kernel's 1 put back."""
    cache, slot_of_row = rows.cache, rows.slot_of_row
    constant = 1.0 if rows.degree == 0 else 0.0
    for t in range(len(left)):
        if slot_of_row[left[t]] < 0:
            _compute_row(rows, left[t])
        slot = slot_of_row[left[t]]
        for k in range(t + 1 if lower else len(right)):
            out[t, k] = cache[slot, np.uintp(right[k])] + constant


@compiled
def _extremes(lower: Floats, upper: Floats, beta: Floats, gradient: Floats) -> tuple[float, float]:
    """The largest gradient that can rise and the least that can fall; they meet at the optimum."""
    top, bottom = -np.inf, np.inf
    for k in range(len(beta)):
        top = max(top, gradient[k] if beta[k] < upper[k] else -np.inf)
        bottom = min(bottom, gradient[k] if beta[k] > lower[k] else np.inf)
    return top, bottom


@compiled
def make_feasible(signs: Floats, lower: Floats, upper: Floats, beta: Floats) -> None:
    """Move an SVM's beta to a nearby point that keeps to the box and sums to zero."""
    excess, up, down = 1.0, 0.0, 0.0
    for k in range(len(beta)):
        excess = max(excess, signs[k] * beta[k] / (upper[k] - lower[k]))
    for k in range(len(beta)):
        beta[k] = min(max(beta[k] / excess, lower[k]), upper[k])
        up, down = up + max(beta[k], 0.0), down + max(-beta[k], 0.0)
    if abs(up - down) > 1e-12 * up:
        for k in range(len(beta)):
            if (beta[k] > 0) == (up > down):
                beta[k] *= min(up, down) / max(up, down)


@compiled
def warm_start(
    rows: KernelRows, signs: Floats, ridge: Floats, lower: Floats, upper: Floats, beta: Floats
) -> Floats:
    """Adapt the beta of a similar SVM to this one, in place. Returns the gradient there."""
    make_feasible(signs, lower, upper, beta)
    gradient, gain, curvature = np.zeros(len(beta)), 0.0, 0.0
    subtract_product(rows, np.arange(len(beta)), beta, gradient)
    for k in range(len(beta)):
        gradient[k] -= ridge[k] * beta[k]
        gain, curvature = gain + signs[k] * beta[k], curvature - beta[k] * gradient[k]
    # With no caps to keep to, take the best multiple of it.
    scale = gain / curvature if upper[0] - lower[0] == np.inf and curvature > 0 else 1.0
    for k in range(len(beta)):
        beta[k], gradient[k] = scale * beta[k], signs[k] + scale * gradient[k]
    return gradient


@compiled
def finish(
    signs: Floats,
    ridge: Floats,
    lower: Floats,
    upper: Floats,
    beta: Floats,
    gradient: Floats,
    margins: Floats,
) -> float:
    """Fill in an SVM's margins, and return its bias."""
    total, free = 0.0, 0
    for k in range(len(beta)):
        if lower[k] < beta[k] < upper[k]:
            total, free = total + gradient[k], free + 1
    top, bottom = _extremes(lower, upper, beta, gradient)
    bias = total / free if free else (top + bottom) / 2
    for k in range(len(beta)):
        margins[k] = 1 - signs[k] * (gradient[k] + ridge[k] * beta[k] - bias)
    return bias


@compiled
def _choose_working_set(
    lower: Floats, upper: Floats, beta: Floats, gradient: Floats, top: float, bottom: float
) -> Indices:
    """The worst violators on each side, and then as many free variables as there is room for."""
    n, bins = len(beta), 256
    # Variables are ranked by a histogram of their gradients. Within a bin, any will do.
    level = np.empty(n, np.intp)
    rising, falling = np.zeros(bins + 2, np.intp), np.zeros(bins + 2, np.intp)
    scale = (bins - 1) / (top - bottom)
    for k in range(n):
        level[k] = int(min(max((gradient[k] - bottom) * scale + 1.5, 0.0), bins + 1.0))
        rising[level[k]] += beta[k] < upper[k]
        falling[level[k]] += beta[k] > lower[k]
    high, room_high = bins, _VIOLATORS_PER_SIDE
    while high > 1 and rising[high] < room_high:
        room_high -= rising[high]
        high -= 1
    low, room_low = 1, _VIOLATORS_PER_SIDE
    while low < bins and falling[low] < room_low:
        room_low -= falling[low]
        low += 1

    chosen, size = np.empty(WORKING_SET, np.intp), 0
    room_free = WORKING_SET - 2 * _VIOLATORS_PER_SIDE
    for k in range(n):
        can_rise, can_fall = beta[k] < upper[k], beta[k] > lower[k]
        if can_rise and level[k] >= high + (room_high == 0):
            room_high -= level[k] == high
        elif can_fall and level[k] <= low - (room_low == 0):
            room_low -= level[k] == low
        elif can_rise and can_fall and room_free > 0:
            room_free -= 1
        else:
            continue
        chosen[size] = k
        size += 1
    return chosen[:size]


@vectorised
def _best_partner(
    slopes: Array, fall: Array, curvatures: Array, row: Array, i: int
) -> tuple[np.int32, np.float32]:
    """The variable whose fall gains most as variable i rises, and the largest violation."""
    best, violation = np.int32(0), np.int32(0)
    slope, own = slopes[i], curvatures[i]
    for k in range(len(slopes)):
        drop = max(slope - slopes[k] + fall[k], _f32(0.0))
        curvature = max(own + curvatures[k] - _f32(2.0) * row[k], _f32(_FLAT))
        gain = _f32(drop * drop / curvature).view(np.int32)
        best = max(best, np.int32(gain & _VALUE | np.int32(k)))
        violation = max(violation, _f32(drop).view(np.int32))
    return best & _INDEX, np.int32(violation).view(np.float32)


@vectorised
def _move(slopes: Array, rise: Array, row_i: Array, row_j: Array, step: float, j: int) -> np.int32:
    """Update the slopes after a step, and return the steepest variable that can rise."""
    best, length = np.int32(j), _f32(step)
    reference = slopes[j] - length * (row_i[j] - row_j[j])  # j has fallen, so it can rise
    for k in range(len(slopes)):
        slope = slopes[k] - length * (row_i[k] - row_j[k])
        slopes[k] = slope
        height = _f32(slope - reference + rise[k]).view(np.int32)
        best = max(best, np.int32(height & _VALUE | np.int32(k)))
    return best & _INDEX


@compiled
def _gather(rows: KernelRows, chosen: Indices, t: int, own: float, out: Array) -> None:
    if rows.slot_of_row[chosen[t]] < 0:
        _compute_row(rows, chosen[t])
    row = rows.cache[rows.slot_of_row[chosen[t]]]
    for k in range(len(chosen)):
        out[k] = row[np.uintp(chosen[k])]
    out[t] = own


@compiled
def _run_round(
    rows: KernelRows,
    ridge: Floats,
    lower: Floats,
    upper: Floats,
    beta: Floats,
    gradient: Floats,
    top: float,
    bottom: float,
    tolerance: float,
    scratch: Array,
) -> tuple[int, int]:
    """Improve one working set. Returns the steps taken and the variables touched."""
    chosen = _choose_working_set(lower, upper, beta, gradient, top, bottom)
    size, gap = len(chosen), top - bottom
    width = min((size + 31) // 32 * 32, WORKING_SET)  # padded, so that no loop has a slow tail
    block = scratch[: size * width].reshape(size, width)
    slot, touched = np.full(size, -1), 0
    slopes, curvatures = np.zeros(width, np.float32), np.zeros(width, np.float32)
    rise, fall = np.full(width, _BLOCKED), np.full(width, _BLOCKED)
    change = np.empty(size)
    i = 0
    for t in range(size):
        k = chosen[t]
        slopes[t] = (gradient[k] - bottom) / gap  # in units of the gap, to keep every digit
        curvatures[t] = rows.diagonal[k] + ridge[k]
        rise[t] = 0.0 if beta[k] < upper[k] else _BLOCKED
        fall[t] = 0.0 if beta[k] > lower[k] else _BLOCKED
        change[t] = -beta[k]
        if slopes[t] + rise[t] > slopes[i] + rise[i]:
            i = t

    enough = max(_ROUND_GAIN, 0.9 * tolerance / gap)
    steps = 0
    while steps < _STEPS_PER_ROUND * size:
        if slot[i] < 0:
            slot[i], touched = touched, touched + 1
            block[slot[i], size:] = 0.0
            _gather(rows, chosen, i, curvatures[i], block[slot[i]])
        partner, violation = _best_partner(slopes, fall, curvatures, block[slot[i]], i)
        j = int(partner)
        if violation < enough or j >= size or fall[j] < 0 or slopes[j] >= slopes[i]:
            break
        if slot[j] < 0:
            slot[j], touched = touched, touched + 1
            block[slot[j], size:] = 0.0
            _gather(rows, chosen, j, curvatures[j], block[slot[j]])

        p, q = chosen[i], chosen[j]
        curvature = np.float64(curvatures[i]) + curvatures[j] - 2.0 * block[slot[i], j]
        room_up, room_down = upper[p] - beta[p], beta[q] - lower[q]
        step = min((slopes[i] - slopes[j]) * gap / max(curvature, _FLAT), room_up, room_down)
        beta[p] = upper[p] if step == room_up else beta[p] + step
        beta[q] = lower[q] if step == room_down else beta[q] - step
        rise[i], fall[i] = (0.0 if beta[p] < upper[p] else _BLOCKED), 0.0
        rise[j], fall[j] = 0.0, (0.0 if beta[q] > lower[q] else _BLOCKED)
        i = int(_move(slopes, rise, block[slot[i]], block[slot[j]], step / gap, j))
        steps += 1

    for t in range(size):
        change[t] += beta[chosen[t]]
        gradient[chosen[t]] -= ridge[chosen[t]] * change[t]
    subtract_product(rows, chosen, change, gradient)
    return steps, touched


@compiled
def descend(
    rows: KernelRows,
    ridge: Floats,
    lower: Floats,
    upper: Floats,
    beta: Floats,
    gradient: Floats,
    tolerance: float,
    max_steps: int,
    scratch: Array,
) -> tuple[int, float]:
    """Run one batch of rounds, updating beta and gradient = targets - (K + ridge) beta in place.

    Returns the steps taken and the violation that remains.
    """
    steps, work = 0, 0.0
    while True:
        top, bottom = _extremes(lower, upper, beta, gradient)
        if not tolerance < top - bottom < np.inf or steps >= max_steps or work > _BATCH_WORK:
            return steps, top - bottom
        taken, touched = _run_round(
            rows, ridge, lower, upper, beta, gradient, top, bottom, tolerance, scratch
        )
        if taken == 0:
            return max_steps, top - bottom  # single precision can go no further
        steps += taken
        work += taken * WORKING_SET + touched * len(beta) * max(len(rows.features), 20)
