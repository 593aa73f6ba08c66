"""Shapley values of f(x) = sum_i a_i prod_j k_ij(x_j), against independently drawn columns.

With m_ij the mean of k_ij over background rows, and g_ij(t) = m_ij + t (k_ij - m_ij), column j gets
sum_i a_i (k_ij - m_ij) times the integral from 0 to 1 of prod_{l != j} g_il(t). That is a
polynomial, which Gauss-Legendre nodes integrate exactly if there is one for every two columns.
"""

from typing import Any

import numpy as np

from surefit.numerics.arrays import Array, Floats, Indices, Matrix, gauss_legendre
from surefit.numerics.compilation import vectorised

_f32: Any = np.float32
_TILE, _ROWS_AT_ONCE = 256, 128
_FIRST_NODES = 6
_ROUNDING = 1e-6  # in single precision, relative to the coefficients' norm


class Products:
    """k_ij is exp(-sum of t (linear + quadratic t)) over column j's axes, at distances t <= cap.

    `metric` holds cap, linear and quadratic for each axis, and `columns` names its column.
    """

    def __init__(
        self, vectors: Array, coefficients: Matrix, metric: Array, columns: Indices, seen: Array
    ) -> None:
        self._coefficients, self._order = coefficients, np.argsort(columns, kind="stable")
        self.columns, starts = np.unique(columns[self._order], return_index=True)
        tiles = _tiled(vectors[:, self._order].T)
        self._shape = tiles, metric[self._order].astype(_f32), np.append(starts, len(columns))
        sums = np.zeros((len(tiles), len(starts), _TILE))
        _add_factors(self._points(seen), *self._shape, sums)
        self._means = (sums / len(seen)).astype(_f32)
        self._expected = (1 + sums / len(seen)).prod(axis=1).ravel()[: len(vectors)]
        self.mean: Floats = self._expected @ coefficients

    def values(self, points: Array, slopes: Floats) -> Floats:
        """Rows by `columns`. A row's function is the sum of the outputs times its slopes."""
        values, points = np.empty((len(points), len(self.columns))), self._points(points)
        enough = (len(self.columns) + 1) // 2
        for start in range(0, len(points), _ROWS_AT_ONCE):
            rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(points)))
            weights, count = (self._coefficients @ slopes[rows].T).T, min(_FIRST_NODES, enough)
            # A few nodes mostly do. Rows whose values fail to add up are given twice as many.
            while len(rows):
                found, totals = np.zeros((len(rows), len(self.columns))), np.zeros(len(rows))
                rule = np.array(gauss_legendre(count), _f32)
                terms = self._means, _tiled(weights), rule
                _integrate(points[rows], *self._shape, *terms, found, totals)
                values[rows] = found
                missed = np.abs(totals - weights @ self._expected - found.sum(axis=1))
                again = (missed > _ROUNDING * np.linalg.norm(weights, axis=1)) & (count < enough)
                rows, weights, count = rows[again], weights[again], min(2 * count, enough)
        return values

    def _points(self, points: Array) -> Array:
        return np.array(points[:, self._order], _f32, order="C")


def _tiled(rows: Array) -> Array:
    """Tiles by rows by _TILE places, padded with zeros."""
    padded = np.zeros((len(rows), rows.shape[1] + -rows.shape[1] % _TILE), _f32)
    padded[:, : rows.shape[1]] = rows
    return padded.reshape(len(rows), -1, _TILE).transpose(1, 0, 2).copy()


@vectorised
def _factors(point: Array, tile: Array, metric: Array, starts: Indices, out: Array) -> None:
    """k - 1, which keeps its digits under a wide kernel. k stays clear of 0, to be divided by."""
    for j in range(len(out)):
        for i in range(_TILE):
            out[j, i] = 0
        for axis in range(starts[j], starts[j + 1]):
            x, cap, a, b = point[axis], metric[axis, 0], metric[axis, 1], metric[axis, 2]
            for i in range(_TILE):
                t = abs(x - tile[axis, i])
                t = t if t < cap else cap
                out[j, i] += t * (a + b * t)
        for i in range(_TILE):
            power = (out[j, i] if out[j, i] < _f32(15) else _f32(15)) * _f32(-1 / np.log(2.0))
            whole = np.int32(power + _f32(127.5))
            r = (power - _f32(np.int32(whole - 127))) * _f32(np.log(2.0))
            tail = _f32(1 / 24) + r * (_f32(1 / 120) + r * _f32(1 / 720))
            series = r * (_f32(1) + r * (_f32(1 / 2) + r * (_f32(1 / 6) + r * tail)))
            scale = np.int32(whole << 23).view(np.float32)
            out[j, i] = scale * series + (scale - _f32(1))


@vectorised
def _add_factors(points: Array, tiles: Array, metric: Array, starts: Indices, sums: Floats) -> None:
    factors = np.empty((sums.shape[1], _TILE), _f32)
    for tile in range(len(tiles)):
        for row in range(len(points)):
            _factors(points[row], tiles[tile], metric, starts, factors)
            for j in range(len(factors)):
                for i in range(_TILE):
                    sums[tile, j, i] += factors[j, i]


@vectorised
def _integrate(
    points: Array,
    tiles: Array,
    metric: Array,
    starts: Indices,
    means: Array,
    weights: Array,
    rule: Array,
    values: Floats,
    totals: Floats,
) -> None:
    """Adds each row's values, and to its total the function itself."""
    gaps, product = np.empty((values.shape[1], _TILE), _f32), np.empty(_TILE, _f32)
    for tile in range(len(tiles)):
        mean = means[tile]
        for row in range(len(points)):
            _factors(points[row], tiles[tile], metric, starts, gaps)
            for j in range(len(gaps)):
                for i in range(_TILE):
                    gaps[j, i] -= mean[j, i]
            for node in range(rule.shape[1] + 1):
                t = rule[0, node] if node < rule.shape[1] else _f32(1)
                for i in range(_TILE):
                    product[i] = 1
                for j in range(len(gaps)):
                    for i in range(_TILE):  # the floor keeps it from going subnormal, and slow
                        term = product[i] * (_f32(1) + (mean[j, i] + t * gaps[j, i]))
                        product[i] = term if term > _f32(1e-15) else _f32(1e-15)
                total = 0.0
                for i in range(_TILE):
                    product[i] *= weights[tile, row, i]
                    total += product[i]
                if node == rule.shape[1]:
                    totals[row] += total
                    break
                for j in range(len(gaps)):
                    part = _f32(0)
                    for i in range(_TILE):
                        part += product[i] * gaps[j, i] / (_f32(1) + (mean[j, i] + t * gaps[j, i]))
                    values[row, j] += rule[1, node] * part
