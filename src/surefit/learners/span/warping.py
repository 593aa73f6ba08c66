"""Feature warping: each axis is a piecewise-linear function of one column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from surefit.data.dataset import UNSEEN, Feature
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.expression import Expression, interpolate, where
from surefit.numerics.saved import SINGLE, Saved, expect, expect_array

_KNOTS = 256
_ROOM_POWER = 0.3
_MANY_LEVELS = 30
_KNOWN_LEVEL = 15  # rows
_PLAIN_LEAN = 6  # times the variance that chance gives
_DAY = 86_400.0
_PERIODS = (_DAY, 7 * _DAY, 365.2425 * _DAY)


@dataclass(frozen=True)
class Axis(Saved):
    """interp(x, knots, values), where x is the column, modulo `period` unless that is 0.

    A missing cell becomes `gap`. The values of a `nominal` axis are only compared for equality.
    """

    column: int
    knots: Floats
    values: Floats
    gap: float
    nominal: bool = False
    period: float = 0.0

    def check(self) -> None:
        knots = expect_array(self.knots, "f", (None,), "knots")
        expect_array(np.append(self.values, self.gap), "f", (len(knots) + 1,), "axes", SINGLE)
        expect(len(knots) and np.all(knots[1:] > knots[:-1]) and self.period >= 0, "axes")

    def __call__(self, cells: Floats) -> Floats:
        x = cells % self.period if self.period else cells
        return np.where(np.isnan(cells), self.gap, np.interp(x, self.knots, self.values))


def place(axes: Sequence[Axis], X: Floats, rows: Indices | slice = slice(None)) -> Array:
    """These rows as points, with one coordinate in single precision for each axis."""
    points = np.empty((len(X[rows, 0]), len(axes)), np.float32)
    for own, axis in zip(points.T, axes, strict=True):
        cells = X[rows, axis.column]
        own[:] = (
            axis(cells)
            if axis.period or len(axis.knots) < 2
            else np.interp(cells, axis.knots, axis.values)
        )
    np.copyto(points, np.array([axis.gap for axis in axes], np.float32), where=np.isnan(points))
    return points


def place_expression(axes: Sequence[Axis], x: Expression) -> Expression:
    """As `place`."""
    return warp_expression(axes, x).single()


def warp_expression(axes: Sequence[Axis], x: Expression) -> Expression:
    """Each axis's value, in double precision."""
    cells, periods = x[[axis.column for axis in axes]], np.array([axis.period for axis in axes])
    known = cells.fill_gaps(0)
    if periods.any():
        known = where(periods > 0, known % np.where(periods > 0, periods, 1), known)
    values = interpolate(known, [axis.knots for axis in axes], [axis.values for axis in axes])
    return where(cells.isnan(), [axis.gap for axis in axes], values)


def find_axes(
    X: Floats, rows: Indices, features: Sequence[Feature], amounts: Array | None
) -> tuple[Axis, ...]:
    """The axes on which these rows differ, and one at the least. `amounts` are their targets."""
    found = (column_axes(k, feature, X[rows, k], amounts) for k, feature in enumerate(features))
    return tuple(chain.from_iterable(found)) or (Axis(0, np.zeros(1), np.zeros(1), gap=0.0),)


def column_axes(
    column: int, feature: Feature, cells: Floats, amounts: Array | None
) -> Iterator[Axis]:
    if feature.kind == "category":
        yield from _category_axes(column, cells, amounts)
    elif feature.kind != "text":  # its scores are columns of their own
        known = cells[~np.isnan(cells)]
        yield from _number_axis(column, known)
        for period in periods_of(feature, known):
            yield from _number_axis(column, known % period, period)
        if 0 < len(known) < len(cells):
            yield Axis(column, np.zeros(1), np.zeros(1), gap=1.0, nominal=True)


def periods_of(feature: Feature, cells: Floats) -> list[float]:
    """The day, the week and the year, as far as these dates span two of each."""
    if feature.kind != "date" or np.isnan(cells).all():
        return []
    return [period for period in _PERIODS if np.nanmax(cells) - np.nanmin(cells) > 2 * period]


def _number_axis(column: int, known: Floats, period: float = 0.0) -> Iterator[Axis]:
    """The mean of a rank and a softened z-score, so that one wild cell does no harm."""
    distinct, counts = np.unique(known, return_counts=True)
    if len(distinct) < 2:
        return
    shares = counts / counts.sum()
    # A value that fills the column, often 0, must leave the other values room to differ.
    room = counts**_ROOM_POWER
    rank = _standardised(np.cumsum(room) - room / 2, shares)
    z = _standardised(distinct / np.abs(distinct).max(), shares)
    values = (rank + z / np.sqrt(1 + z**2 / 16)) / 2
    if len(distinct) > _KNOTS:
        marks = np.searchsorted(values, np.linspace(values[0], values[-1], _KNOTS))
        kept = np.unique(np.clip([marks - 1, marks], 0, len(values) - 1))
        distinct, values = distinct[kept], values[kept]
    yield Axis(column, distinct, values, gap=float(np.clip(0, *values[[0, -1]])), period=period)


def _standardised(values: Floats, shares: Floats) -> Floats:
    centred = values - shares @ values
    return centred / np.sqrt(shares @ centred**2)


def _category_axes(column: int, cells: Floats, amounts: Array | None) -> Iterator[Axis]:
    # Place 0 is for a gap, and place 1 for a level that training never saw.
    places = (np.nan_to_num(cells, nan=UNSEEN - 1) - (UNSEEN - 1)).astype(np.intp)
    counts = np.bincount(places, minlength=2)
    if np.count_nonzero(counts) < 2:
        return
    counts = np.append(counts, 0)  # for the levels past the last one seen
    knots = np.arange(len(counts) - 1, dtype=np.float64) + UNSEEN
    # Numbered by their size, the rare levels and the unseen fall on one side of a cell's wall.
    order = np.argsort(np.argsort(counts, kind="stable")).astype(np.float64)
    yield Axis(column, knots, order[1:], gap=order[0], nominal=True)
    if amounts is not None and (means := _target_encoding(places, counts, amounts)) is not None:
        yield Axis(column, knots, means[1:], gap=means[0])
    if np.count_nonzero(counts) > _MANY_LEVELS and counts.max() > 2:
        # How common a level is often says something where the level itself is too rare to.
        sizes = np.log(np.maximum(counts, 1))
        if spread := sizes[places].std():
            yield Axis(column, knots, sizes[1:] / spread, gap=sizes[0] / spread)


def _target_encoding(places: Indices, counts: Indices, amounts: Array) -> Floats | None:
    """Each common level's mean target, so that levels with like targets can share their evidence.

    A row's own target is in its level's mean, so they must stand far out from the noise. Classes
    are too noisy for this: they gain nothing.
    """
    known = counts >= _KNOWN_LEVEL
    if known.sum() < 3:
        return None
    means = np.bincount(places, amounts, len(counts)) * known / (counts + _KNOWN_LEVEL)
    spread, noise = means[places].std(), np.var(amounts - means[places])
    plain = spread**2 * len(places) > _PLAIN_LEAN * (known.sum() - 1) * noise + 1e-9
    return means / spread if plain else None
