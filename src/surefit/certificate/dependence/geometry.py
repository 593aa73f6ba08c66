"""Raw columns and targets as points, and each point's nearest neighbours."""

from collections.abc import Sequence

import numpy as np

from surefit.data.untyped import RawColumn
from surefit.numerics.arrays import Array, Floats, Indices, numbered

AXES = 8  # the most that a category, or the target, takes up
_FEW_VALUES = 12


def ranked(column: RawColumn) -> Floats:
    """Standardised ranks, which no outlier distorts. A missing value ranks last."""
    sizes, n = column.sizes, len(column.levels)
    ranks = np.cumsum(sizes) - (sizes + n) / 2
    return (ranks / (np.sqrt(sizes @ ranks**2 / n) or 1.0))[column.levels]


def corners(levels: Indices) -> Floats:
    """An axis for each level or, if they are many, a random direction."""
    if (count := levels.max() + 1) <= AXES:
        return np.eye(count)[levels]
    directions = np.random.default_rng(0).normal(size=(count, AXES))
    return (directions / np.linalg.norm(directions, axis=1)[:, None])[levels]


def target_points(target: Array) -> Floats:
    """Classes are whole numbers and lie 1 apart. Real numbers spread like two equal classes."""
    if target.dtype.kind == "f":
        return ranked(RawColumn.of("", "number", target))[:, None] / 2
    levels = numbered(target)
    return levels[:, None].astype(float) if levels.max() < 2 else corners(levels) / np.sqrt(2)


def is_measurement(column: RawColumn) -> bool:
    return column.has_order and len(column.sizes) > _FEW_VALUES


def points(columns: Sequence[RawColumn]) -> Floats:
    return np.column_stack([ranked(c) if c.has_order else corners(c.levels) for c in columns])


def nearest(places: Floats, rows: Indices, k: int) -> Indices:
    """For each of these rows, the k nearest others, nearest first."""
    places = places.astype(np.float32)
    half_lengths = np.einsum("ij,ij->i", places, places) / 2
    found = []
    for part in np.array_split(rows, 1 + len(rows) * min(len(places), 2**14) // 2**18):
        distances = places[part] @ places.T
        np.subtract(half_lengths, distances, out=distances)
        distances[np.arange(len(part)), part] = np.inf
        near = np.argpartition(distances, k - 1)[:, :k]
        found.append(np.take_along_axis(near, np.take_along_axis(distances, near, 1).argsort(), 1))
    return np.concatenate(found)


def squared_distances(places: Floats, rows: Indices, others: Indices) -> Floats:
    """From each row to each of its others, free of the cancellation that `nearest` allows."""
    steps = places[others] - places[rows, None]
    return np.einsum("ijk,ijk->ij", steps, steps)
