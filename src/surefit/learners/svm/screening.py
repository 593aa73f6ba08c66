"""Fast RBF prediction: single precision settles each row whose winner is beyond doubt.

The rest are left to double precision, so the answers are those of `decision_function`.
"""

import numpy as np

from surefit.numerics.arrays import Array, Floats, Indices, typical_row
from surefit.numerics.compilation import compiled, vectorised

_ROWS, _VECTORS = 256, 384  # a tile of kernel values, which stays in the processor's cache
_f32 = np.float32


class Screen:
    def __init__(
        self,
        gamma: float,
        vectors: Floats,
        class_sizes: Indices,
        coefficients: Floats,
        biases: Floats,
    ) -> None:
        self._centre, self._scale = typical_row(vectors), float(np.sqrt(2 * gamma / np.log(2)))
        self._n_classes, self._biases = len(class_sizes), np.array(biases)
        lifted = self._lift(vectors, 1)
        # One more row of weights sums up how much rounding the other rows' sums may hold.
        rounding = 2.0**-23 * (8 + np.sqrt(vectors.shape[1])) * (1 - lifted[:, -1])
        with np.errstate(over="ignore", invalid="ignore"):
            weights = np.vstack([coefficients, np.abs(coefficients).max(axis=0) * rounding]).astype(
                _f32
            )
        self._tiles = []
        for owner, stop in enumerate(np.cumsum(class_sizes)):
            for start in range(stop - class_sizes[owner], stop, _VECTORS):
                part = slice(start, min(start + _VECTORS, stop))
                self._tiles.append((owner, lifted[part], np.ascontiguousarray(weights[:, part])))

    def _lift(self, X: Floats, side: int) -> Array:
        """Rows whose dot product, between the two sides, is the log2 of their kernel value."""
        lifted = np.empty((len(X), X.shape[1] + 2), _f32)
        _lift(
            np.require(X, requirements=["C", "W"]),
            np.array(self._centre),
            self._scale,
            side,
            lifted,
        )
        return lifted

    def clear_winners(self, X: Floats) -> Indices:
        """For each row, the class that wins all its pairs by more than rounding; else -1."""
        winners, space = np.empty(len(X), np.intp), np.empty(_ROWS * _VECTORS, _f32)
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(X), _ROWS):
                rows = self._lift(X[start : start + _ROWS], 0)
                sums = np.zeros((self._n_classes, self._n_classes, len(rows)), _f32)
                for owner, vectors, weights in self._tiles:
                    flat = space[: len(vectors) * len(rows)]
                    kernel = np.dot(vectors, rows.T, out=flat.reshape(len(vectors), -1))
                    _exp2(flat)
                    sums[owner] += np.dot(weights, kernel)
                _pick_winners(sums, self._biases, rows, winners[start : start + _ROWS])
        return winners


@vectorised
def _lift(X: Floats, centre: Floats, scale: float, side: int, out: Array) -> None:
    width = X.shape[1]
    for i in range(len(X)):
        norm = 0.0
        for f in range(width):
            value = (X[i, f] - centre[f]) * scale
            out[i, f] = value
            norm += value * value
        out[i, width + side], out[i, width + 1 - side] = -norm / 2, 1.0


@vectorised
def _exp2(values: Array) -> None:
    """2^x in place, by a polynomial: unlike the library's function, it vectorises."""
    for k in range(len(values)):
        exponent = min(max(values[k], _f32(-60.0)), _f32(1.0))
        whole = np.int32(exponent + _f32(127.5))
        r = (exponent - _f32(np.int32(whole - 127))) * _f32(np.log(2.0))
        tail = _f32(1 / 24) + r * (_f32(1 / 120) + r * _f32(1 / 720))
        series = _f32(1.0) + r * (_f32(1.0) + r * (_f32(1 / 2) + r * (_f32(1 / 6) + r * tail)))
        values[k] = np.int32(whole << 23).view(np.float32) * series


@compiled
def _lead(sums: Array, biases: Floats, row: int, ours: int, theirs: int) -> float:
    a, b = min(ours, theirs), max(ours, theirs)
    pair = a * (2 * len(sums) - a - 1) // 2 + b - a - 1
    value = sums[a, b - 1, row] + biases[pair] + sums[b, a, row]
    return value if ours == b else -value


@compiled
def _pick_winners(sums: Array, biases: Floats, rows: Array, winners: Indices) -> None:
    last = len(sums) - 1
    for row in range(len(winners)):
        best, length = 0, 1 - rows[row, -2]
        for rival in range(1, len(sums)):
            best = best if _lead(sums, biases, row, best, rival) > 0 else rival
        winners[row] = best if length < 1e4 else -1  # farther out, the exponent is all rounding
        for rival in range(len(sums)):
            doubt = (sums[best, last, row] + sums[rival, last, row]) * length
            if rival != best and not _lead(sums, biases, row, best, rival) > doubt:
                winners[row] = -1
