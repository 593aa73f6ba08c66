"""Sequential minimal optimisation, compiled.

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

from surefit.learners.svm import kernel_rows
from surefit.learners.svm.kernel_rows import (
    AT_ONCE,
    SLOT_OF_ROW,
    WANTED,
    KernelRows,
    compute_wanted,
    data_row,
    place,
    subtract_product,
)
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.compilation import compiled_with, inner, inner_fused, lean

# The inner loops find an argmax as one integer maximum, which vectorises: positive floats order
# as their bits do, and the lowest bits carry the index.
WORKING_SET = 1024
_INDEX = np.int32(WORKING_SET - 1)
_VALUE = np.int32(-WORKING_SET)

_VIOLATORS_PER_SIDE = 128
_ROUND_GAIN = 0.1  # a round ends when it has cut the violation to this share
_STEPS_PER_ROUND = 20  # for each variable in the working set
_BATCH_WORK = 2e9  # multiplications between returns to Python, where Ctrl-C is seen
_BINS = 256
_FLAT = 1e-12  # stands in for a curvature of zero

_f32 = np.float32
_BLOCKED = _f32(-1e30)


class Workspace(NamedTuple):
    """A round's working memory. Each row has an entry for every variable of the working set."""

    block: Array  # float32 and flat: the kernel among the working set
    floats: Array  # float32, 4 rows
    integers: Indices  # 4 rows
    change: Floats


@inner
def _extremes(lower: Floats, upper: Floats, beta: Floats, gradient: Floats) -> tuple[float, float]:
    """The largest gradient that can rise and the least that can fall; they meet at the optimum."""
    top, bottom = -np.inf, np.inf
    for k in range(len(beta)):
        top = max(top, gradient[k] if beta[k] < upper[k] else -np.inf)
        bottom = min(bottom, gradient[k] if beta[k] > lower[k] else np.inf)
    return top, bottom


@lean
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


@lean
def warm_start(
    signs: Floats, ridge: Floats, uncapped: bool, beta: Floats, gradient: Floats
) -> None:
    """Adapt the feasible beta of a similar SVM to this one. `gradient` comes in as -K beta."""
    gain, curvature = 0.0, 0.0
    for k in range(len(beta)):
        gradient[k] -= ridge[k] * beta[k]
        gain, curvature = gain + signs[k] * beta[k], curvature - beta[k] * gradient[k]
    scale = gain / curvature if uncapped and curvature > 0 else 1.0  # the best multiple
    for k in range(len(beta)):
        beta[k], gradient[k] = scale * beta[k], signs[k] + scale * gradient[k]


@lean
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


@inner
def _level(gradient: float, bottom: float, scale: float) -> int:
    return int(min(max((gradient - bottom) * scale + 1.5, 0.0), _BINS + 1.0))


@inner
def _choose_working_set(
    lower: Floats,
    upper: Floats,
    beta: Floats,
    gradient: Floats,
    top: float,
    bottom: float,
    integers: Indices,
) -> int:
    """The worst violators on each side, and then as many free variables as there is room for.

    They go into the first row of `integers`. Returns how many there are.
    """
    # Variables are ranked by a histogram of their gradients. Within a bin, any will do.
    chosen, rising, falling = integers[0], integers[1], integers[2]
    for level in range(_BINS + 2):
        rising[level] = falling[level] = 0
    scale = (_BINS - 1) / (top - bottom)
    for k in range(len(beta)):
        level = _level(gradient[k], bottom, scale)
        rising[level] += beta[k] < upper[k]
        falling[level] += beta[k] > lower[k]
    high, room_high = _BINS, _VIOLATORS_PER_SIDE
    while high > 1 and rising[high] < room_high:
        room_high -= rising[high]
        high -= 1
    low, room_low = 1, _VIOLATORS_PER_SIDE
    while low < _BINS and falling[low] < room_low:
        room_low -= falling[low]
        low += 1

    size, room_free = 0, WORKING_SET - 2 * _VIOLATORS_PER_SIDE
    for k in range(len(beta)):
        can_rise, can_fall = beta[k] < upper[k], beta[k] > lower[k]
        level = _level(gradient[k], bottom, scale)
        if can_rise and level >= high + (room_high == 0):
            room_high -= level == high
        elif can_fall and level <= low - (room_low == 0):
            room_low -= level == low
        elif can_rise and can_fall and room_free > 0:
            room_free -= 1
        else:
            continue
        chosen[size] = k
        size += 1
    return size


@inner_fused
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


@inner_fused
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


@inner
def _gather(rows: KernelRows, chosen: Indices, t: int, floats: Array, i: int, out: Array) -> None:
    """Variable t's kernel row, among the working set.

    If it has to be computed, so are those that seem to be needed next: the furthest from the
    slope of variable i, in a direction in which they can move.
    """
    index, slopes, rise, fall = rows.book, floats[0], floats[2], floats[3]
    if index[SLOT_OF_ROW, chosen[t]] < 0:
        index[WANTED, 0], count, share = chosen[t], 1, len(chosen) // (AT_ONCE - 1)
        for part in range(AT_ONCE - 1 if len(rows.source) and not rows.has_products else 0):
            furthest = _f32(0.0)
            for k in range(part * share, (part + 1) * share):
                height = max(slopes[k] - slopes[i] + rise[k], slopes[i] - slopes[k] + fall[k])
                if height > furthest and k != t and index[SLOT_OF_ROW, chosen[k]] < 0:
                    furthest, index[WANTED, count] = height, chosen[k]
            count += 1 if furthest > 0 else 0
        compute_wanted(rows, count)
    row = rows.cache[place(index, chosen[t]) :]
    for k in range(len(chosen)):
        out[k] = row[np.uintp(chosen[k])]
    for k in range(len(chosen), len(out)):
        out[k] = 0.0
    out[t] = floats[1, t]


@inner
def _improve(
    rows: KernelRows,
    lower: Floats,
    upper: Floats,
    beta: Floats,
    chosen: Indices,
    gap: float,
    enough: float,
    most_rows: float,
    most_steps: int,
    space: Workspace,
) -> int:
    """Take steps within the working set, until its violation is `enough`. Returns their number."""
    size, floats, slot = len(chosen), space.floats, space.integers[1]
    width = min((size + 31) // 32 * 32, WORKING_SET)  # padded, so that no loop has a slow tail
    slopes, curvatures, rise, fall = floats[0, :width], floats[1], floats[2], floats[3]
    i = j = steps = touched = 0
    for t in range(width):
        slot[t] = -1
        if t >= size:
            slopes[t], curvatures[t], rise[t], fall[t] = 0.0, 0.0, _BLOCKED, _BLOCKED
        elif slopes[t] + rise[t] > slopes[i] + rise[i]:
            i = t
    last, t = i, i
    while steps < most_steps and touched < most_rows:
        if slot[t] < 0:  # t is i and its partner in turn
            slot[t], touched = touched * width, touched + 1
            _gather(rows, chosen, t, floats, last, space.block[slot[t] : slot[t] + width])
        row = space.block[slot[i] :]
        if t == i:
            partner, violation = _best_partner(slopes, fall, curvatures, row, i)
            t = j = int(partner)
            if violation < enough or j >= size or fall[j] < 0 or slopes[j] >= slopes[i]:
                break
            continue
        p, q = chosen[i], chosen[j]
        curvature = np.float64(curvatures[i]) + curvatures[j] - 2.0 * row[j]
        room_up, room_down = upper[p] - beta[p], beta[q] - lower[q]
        step = min(min((slopes[i] - slopes[j]) * gap / max(curvature, _FLAT), room_up), room_down)
        beta[p] = upper[p] if step == room_up else beta[p] + step
        beta[q] = lower[q] if step == room_down else beta[q] - step
        rise[i], fall[i] = (0.0 if beta[p] < upper[p] else _BLOCKED), 0.0
        rise[j], fall[j] = 0.0, (0.0 if beta[q] > lower[q] else _BLOCKED)
        t = i = int(_move(slopes, rise, row, space.block[slot[j] :], step / gap, j))
        last, steps = j, steps + 1
    return steps


@compiled_with(kernel_rows)
def descend(
    rows: KernelRows,
    ridge: Floats,
    lower: Floats,
    upper: Floats,
    beta: Floats,
    gradient: Floats,
    tolerance: float,
    max_steps: int,
    space: Workspace,
) -> tuple[int, float]:
    """Run one batch of rounds, updating beta and gradient = targets - (K + ridge) beta in place.

    Returns the steps taken and the violation that remains.
    """
    floats, change, moved = space.floats, space.change, space.integers[3]
    row_work = len(beta) * (20 if rows.has_products else max(len(rows.source), 20))
    steps, work = 0, 0.0
    while True:
        top, bottom = _extremes(lower, upper, beta, gradient)
        gap = top - bottom
        if not tolerance < gap < np.inf or steps >= max_steps or work > _BATCH_WORK:
            return steps, gap
        size = _choose_working_set(lower, upper, beta, gradient, top, bottom, space.integers)
        chosen = space.integers[0, :size]
        for t in range(size):
            k = chosen[t]
            floats[0, t] = (gradient[k] - bottom) / gap  # in units of the gap, to keep every digit
            floats[1, t] = rows.diagonal[data_row(rows.book, k)] + ridge[k]
            floats[2, t] = 0.0 if beta[k] < upper[k] else _BLOCKED
            floats[3, t] = 0.0 if beta[k] > lower[k] else _BLOCKED
            change[t] = beta[k]
        enough, most_rows = max(_ROUND_GAIN, 0.9 * tolerance / gap), 16 + 4 * _BATCH_WORK / row_work
        most_steps = min(_STEPS_PER_ROUND * size, max_steps - steps)
        taken = _improve(
            rows, lower, upper, beta, chosen, gap, enough, most_rows, most_steps, space
        )
        if taken == 0:
            return max_steps, gap  # single precision can go no further
        count = 0
        for t in range(size):
            k = moved[count] = chosen[t]
            change[count] = beta[k] - change[t]
            gradient[k] -= ridge[k] * change[count]
            count += change[count] != 0
        subtract_product(rows, moved[:count], change, gradient)
        steps, work = steps + taken, work + taken * WORKING_SET + count * row_work
