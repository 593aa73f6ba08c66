"""Axes and points for a kernel that holds no row: knots at quantiles, and made-up centres."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from surefit.data.dataset import UNSEEN, Feature
from surefit.data.duplicates import row_keys
from surefit.learners.quantiles import FEWEST_ROWS, UNSEEN_PLACE, knots_of, pooled_levels
from surefit.learners.span.kernel import SpanKernel
from surefit.learners.span.warping import Axis, column_axes
from surefit.numerics.arrays import Array, Floats, Indices

_KNOTS = 128
_CLUSTER, _AXES_TO_HALVE_BY = 10, 48


def coarse_axes(column: int, feature: Feature, cells: Floats, amounts: Array | None) -> list[Axis]:
    """The span machine's axes for a column, without anything that tells of only a few rows."""
    if feature.kind == "category":
        places, homes = pooled_levels(cells, len(feature.levels))
        codes = np.arange(len(homes), dtype=np.float64) + (UNSEEN - UNSEEN_PLACE)
        codes[0] = np.nan
        axes = column_axes(column, feature, codes[places], amounts)
        tables = ((axis, axis(codes[homes])) for axis in axes)
        return [replace(a, knots=codes[1:], values=t[1:], gap=float(t[0])) for a, t in tables]
    knots, gaps = knots_of(cells), np.isnan(cells)
    ends = knots[[0, -1]] if len(knots) else (0, 0)
    found = []
    for axis in column_axes(
        column, feature, cells if feature.kind == "date" else cells.clip(*ends), None
    ):
        if axis.nominal:
            found += [axis] if FEWEST_ROWS <= gaps.sum() <= len(cells) - FEWEST_ROWS else []
        elif len(own := knots_of(cells % axis.period) if axis.period else knots) > 1:
            values, most = np.interp(own, axis.knots, axis.values), len(cells) // FEWEST_ROWS
            if len(own) > (most := min(most, _KNOTS)):
                kept = np.unique(values.searchsorted(np.linspace(values[0], values[-1], most)))
                own, values = own[kept], values[kept]
            found.append(
                replace(axis, knots=own, values=values, gap=float(np.clip(0, *values[[0, -1]])))
            )
    return found


@dataclass(frozen=True)
class Clusters:
    """Disjoint sets of 10 to 19 neighbouring points."""

    axes: Sequence[Axis]
    points: Array
    members: Indices  # clusters by places

    @classmethod
    def of(cls, axes: Sequence[Axis], points: Array, kernel: SpanKernel) -> "Clusters":
        """Halves the points again and again, across the line between two that lie far apart."""
        halvings = max(len(points) // _CLUSTER, 1).bit_length() - 1
        members = np.arange(len(points) >> halvings << halvings)[None]
        leading = np.argsort(-kernel.spread(points[:2000]))[:_AXES_TO_HALVE_BY]
        some = np.ascontiguousarray(points[:, leading])
        caps = np.where(kernel.nominal, 1, np.inf)[leading].astype(np.float32)
        weights = (kernel.linear + kernel.quadratic)[leading].astype(np.float32)

        def distances(own: Array, places: Indices) -> Array:
            apart = own - own[np.arange(len(own)), places][:, None]
            return np.minimum(np.abs(apart, out=apart), caps, out=apart) @ weights

        for _ in range(halvings):
            own = some[members]
            first = distances(own, np.full(len(own), own.shape[1] // 2))
            order = np.argsort(first - distances(own, first.argmax(axis=1)), axis=1, kind="stable")
            members = np.take_along_axis(members, order, axis=1).reshape(2 * len(own), -1)
        return cls(axes, points, members)

    def centres(self, count: int, odds: Floats, rng: np.random.Generator) -> Array:
        """Each takes every column from another member of one cluster, rounded to a knot."""
        marks = (np.arange(count) + rng.random()) / count * odds.sum()
        drawn = rng.permuted(
            self.members[rng.permutation(np.cumsum(odds).searchsorted(marks))], axis=1
        )
        turns = np.unique([axis.column for axis in self.axes], return_inverse=True)[1]
        centres = self.points[drawn[:, turns % drawn.shape[1]], np.arange(len(turns))]
        for cells, axis in zip(centres.T, self.axes, strict=True):
            stops = np.unique(np.append(axis.values, axis.gap)).astype(np.float32)
            cells[:] = stops[(stops[:-1] / 2 + stops[1:] / 2).searchsorted(cells)]
        return centres


def rare_keys(points: Array) -> Array:
    """Of the points that too few rows share. Where columns are coarse, chance may make one."""
    keys, counts = np.unique(row_keys(points), return_counts=True)
    return keys[counts < FEWEST_ROWS]


def admissible(centres: Array, rare: Array, n_axes: int) -> Array:
    """In their order, without repeats or any that is a rare row on the first so many axes."""
    firsts = np.sort(np.unique(row_keys(centres), return_index=True)[1])
    return centres[firsts[~np.isin(row_keys(centres[firsts, :n_axes]), rare)]]
