"""Cuts rows into boxes by random splits across the axes on which they lie far apart."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.expression import Expression, Splits, descend
from surefit.numerics.saved import SINGLE, Saved, expect, expect_array

Spread = Callable[[Array], Floats]  # for some points, how far apart they lie on each axis
_LOOKED_AT = 200


@dataclass(frozen=True)
class PartitionTree(Saved):
    """A binary tree whose root is split 0. With no split, there is one cell.

    A point goes to `children[split, 1]` if its coordinate on `axes[split]` is above
    `thresholds[split]`, and else to `children[split, 0]`. A negative child c is the cell ~c.
    """

    axes: Indices
    thresholds: Array
    children: Indices

    @classmethod
    def none(cls) -> "PartitionTree":
        return cls(np.empty(0, np.intp), np.empty(0, np.float32), np.empty((0, 2), np.intp))

    def check(self) -> None:
        size = len(expect_array(self.axes, "i", (None,), "cells"))
        expect_array(self.thresholds, "f", (size,), "cells", SINGLE)
        children = np.sort(expect_array(self.children, "i", (size, 2), "cells"), axis=None)
        every = [*range(-size - 1, 0), *range(1, size)] if size else []
        expect(self.axes.min(initial=0) >= 0 and np.array_equal(children, every), "cells")

    def cells_of(self, points: Array) -> Indices:
        nodes = np.full(len(points), 0 if len(self.axes) else -1)
        moving = np.flatnonzero(nodes >= 0)
        while len(moving):
            at = nodes[moving]
            above = points[moving, self.axes[at]] > self.thresholds[at]
            nodes[moving] = self.children[at, above.view(np.uint8)]
            moving = moving[nodes[moving] >= 0]
        return ~nodes

    def expression(self, point: Expression) -> Expression:
        """As `cells_of`."""
        size, thresholds = len(self.axes), self.thresholds.astype(float)
        no_gaps, no_codes = np.zeros(size, bool), [np.empty(0)] * size
        return descend(point, Splits(self.axes, thresholds, self.children, no_gaps, no_codes))


def divide(
    points: Array, size: int, spread: Spread, rng: np.random.Generator
) -> tuple[PartitionTree, list[Indices]]:
    """The tree, and each cell's rows in order: at most `size`, the last if no split parts them."""
    cuts: list[tuple[int, float]] = []
    children: list[list[int]] = []
    cells: list[Indices] = []
    waiting = [(np.arange(len(points)), [0], 0)]
    while waiting:
        rows, parent, side = waiting.pop()
        if len(rows) > size and (split := _split(points, rows, spread, rng)):
            parent[side], above = len(cuts), points[rows, split[0]] > split[1]
            cuts.append(split)
            children.append([0, 0])
            waiting += [(rows[~above], children[-1], 0), (rows[above], children[-1], 1)]
        else:
            parent[side] = ~len(cells)
            cells.append(rows[-size:])
    if not cuts:
        return PartitionTree.none(), cells
    axes, thresholds = zip(*cuts, strict=True)
    return PartitionTree(
        np.array(axes), np.array(thresholds, np.float32), np.array(children)
    ), cells


def random_cell(
    points: Array, rows: Indices, size: int, spread: Spread, rng: np.random.Generator
) -> Indices:
    """The cell that `divide` might make around a random one of these rows."""
    inside = points[rng.choice(rows)]
    while len(rows) > size and (split := _split(points, rows, spread, rng)):
        axis, threshold = split
        rows = rows[(points[rows, axis] > threshold) == (inside[axis] > threshold)]
    return rows[-size:]


def _split(
    points: Array, rows: Indices, spread: Spread, rng: np.random.Generator
) -> tuple[int, float] | None:
    """Near the middle of an axis, which is drawn with odds of its spread squared."""
    some = points[rows[rng.integers(len(rows), size=_LOOKED_AT)]]
    odds = np.cumsum(spread(some) ** 2)
    if not odds[-1]:
        return None
    axis = int(np.searchsorted(odds, odds[-1] * (1 - rng.random())))
    values = np.sort(some[:, axis])
    place = min(int(_LOOKED_AT * rng.uniform(0.35, 0.65)), values.searchsorted(values[-1]) - 1)
    return axis, values[place]
