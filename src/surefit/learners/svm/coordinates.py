"""Dual coordinate descent for linear SVMs (Hsieh et al. 2008), on sparse or dense rows.

One coordinate cannot move while sum(beta) stays 0. So that constraint is kept by the method of
multipliers, whose multiplier is the bias. Unlike in LIBLINEAR, the bias is not penalised.
"""

import numpy as np
from scipy.sparse import csr_array

from surefit.numerics.arrays import Array, Floats, Indices, Matrix, squared_norms
from surefit.numerics.compilation import vectorised
from surefit.numerics.threads import stop_if_cancelled

_MAX_PASSES = 500  # over all rows; passes over the rows still in play count for less
_PENALTY = 0.1  # on sum(beta), in mean squared row lengths, or in 1/C if that is larger


def descend(
    X: Matrix, signs: Floats, box: tuple[Floats, Floats, Floats], tolerance: float, max_sweeps: int
) -> tuple[Floats, Floats, float, bool, int]:
    """Returns beta, w, the bias, whether they are optimal to the tolerance, and the sweeps."""
    X, n = csr_array(X), len(signs)
    rows = X.indptr.astype(np.intp), X.indices.astype(np.uint32), np.array(X.data)
    norms = squared_norms(X)
    ridge, lower, upper = box
    penalty = _PENALTY * max(float(norms.mean()), float(np.mean(ridge + 1 / (upper - lower))))
    beta, normal, order = np.zeros(n), np.zeros(X.shape[1]), np.arange(n)
    bias, in_play, slack, visits, sweeps = 0.0, n, np.inf, 0, 0
    while visits < _MAX_PASSES * n and sweeps < max_sweeps:
        stop_if_cancelled()
        saw_all, sweeps = in_play == n, sweeps + 1
        visits += max(in_play, n // 50)
        bias, in_play, violation = _sweep(
            *rows, signs, *box, norms, penalty, beta, normal, bias, order[:in_play], slack, visits
        )
        imbalance = penalty * float(beta.sum())
        bias, slack = bias + imbalance / 2, max(violation, abs(imbalance))
        if slack <= tolerance and saw_all:
            return beta, normal, bias, True, sweeps
        if slack <= tolerance or in_play == 0:  # with no row in play, only the bias would move
            in_play, slack = n, np.inf
    return beta, normal, bias, False, sweeps


@vectorised
def _sweep(
    starts: Indices,
    columns: Array,
    values: Floats,
    signs: Floats,
    ridge: Floats,
    lower: Floats,
    upper: Floats,
    norms: Floats,
    penalty: float,
    beta: Floats,
    normal: Floats,
    bias: float,
    order: Indices,
    slack: float,
    seed: int,
) -> tuple[float, int, float]:
    """Visit the rows in random order. Those pressed on a bound by over `slack` move to the end."""
    state, in_play, violation, k = np.uint64(seed), len(order), 0.0, 0
    while k < in_play:
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        pick = k + np.intp((state >> np.uint64(32)) * np.uint64(in_play - k) >> np.uint64(32))
        i, order[pick] = order[pick], order[k]
        order[k] = i
        row_columns, row_values = (
            columns[starts[i] : starts[i + 1]],
            values[starts[i] : starts[i + 1]],
        )
        slope = signs[i] - bias - ridge[i] * beta[i]
        for entry in range(len(row_values)):
            slope -= normal[row_columns[entry]] * row_values[entry]
        if beta[i] == (upper[i] if slope > 0 else lower[i]):
            if abs(slope) > slack:
                in_play -= 1
                order[k], order[in_play] = order[in_play], i
                continue
        else:
            violation = max(violation, abs(slope))
            moved = min(max(beta[i] + slope / (norms[i] + penalty + ridge[i]), lower[i]), upper[i])
            step, beta[i] = moved - beta[i], moved
            bias += penalty * step
            for entry in range(len(row_values)):
                normal[row_columns[entry]] += step * row_values[entry]
        k += 1
    return bias, in_play, violation
