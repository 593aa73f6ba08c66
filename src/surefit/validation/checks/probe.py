"""The rows under examination: as points, and with the residuals of a quick linear fit."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from surefit.data.dataset import Dataset, Variable, row_numbers
from surefit.numerics.arrays import Array, Floats, Indices, first_rows, numbered

LEAST_ROWS = 30
_MOST_AXES = 48
_BANDS = 8


class ProbedDataset(Dataset):
    """Its target has whole numbers for classes, and floats for a quantity."""

    @classmethod
    def of(cls, variables: Sequence[Variable], target: Array, **known: Any) -> Self:
        """The checks read only its variables, so it keeps no second copy as a matrix."""
        probed = cls(np.empty((len(target), 0)), target=target, **known)
        vars(probed)["variables"] = list(variables)
        return probed

    def take(self, rows: Indices) -> Self:
        """Some of the rows, in their own order."""
        return self if len(rows) == len(self) else super().take(rows)

    @property
    def has_classes(self) -> bool:
        return self.target.dtype.kind != "f"

    @property
    def kinds(self) -> int:
        """The number of classes. A quantity is like two: high and low."""
        return int(self.target.max()) + 1 if self.has_classes else 2

    @cached_property
    def bands(self) -> Indices:
        """The classes, or a quantity cut into a few bands of one size."""
        if self.has_classes:
            return self.target
        column = self.target_column
        return ((np.cumsum(column.sizes) - column.sizes) * _BANDS // len(self))[column.levels]

    @property
    def target_column(self) -> Variable:
        return Variable.of("", "category" if self.has_classes else "number", self.target)

    @cached_property
    def used(self) -> list[Variable]:
        return [c for c in self.variables if c.used and c.kind != "text" and len(c.sizes) > 1]

    @property
    def inputs(self) -> list[Variable]:
        return [column for column in self.variables if column.used]

    @cached_property
    def cells(self) -> Indices:
        """The same number for rows that the model cannot tell apart."""
        return row_numbers(self.inputs, len(self))

    def distinct(self) -> "ProbedDataset":
        return self.take(one_of_each(self.cells))

    @cached_property
    def answers(self) -> Floats:
        return target_points(self.target)

    @cached_property
    def design(self) -> Floats:
        """Without dates and many-valued categories, which could soak up what is looked for."""
        plain = [c for c in self.used if c.kind == "number" or len(c.sizes) <= AXES]
        features = narrowed(points(plain)) if plain else np.zeros((len(self), 1))
        features -= features.mean(axis=0)
        return features

    @cached_property
    def whitened(self) -> Floats:
        """The design with each direction counted once, however many columns measure it."""
        variances, directions = np.linalg.eigh(self.design.T @ self.design / len(self))
        kept = variances >= min(0.01, variances[-1])
        return self.design @ (directions[:, kept] / np.sqrt(variances[kept] + 1e-12))

    @cached_property
    def residuals(self) -> Floats:
        """The fit knows nothing of blocks or of row order, so any test of these stays fair."""
        return self._left_by_fit(slice(None), slice(None))

    def residuals_across(self, order: Indices) -> Floats:
        """In this order, each half's under the other's fit. Its own would soak up slow noise."""
        early, late = np.array_split(order, 2)
        return np.vstack([self._left_by_fit(late, early), self._left_by_fit(early, late)])

    def _left_by_fit(self, fitted: Indices | slice, rows: Indices | slice) -> Floats:
        X = self.design - self.design[fitted].mean(axis=0)
        answers = self.answers - self.answers[fitted].mean(axis=0)
        gram = X[fitted].T @ X[fitted] + X.shape[1] * np.eye(X.shape[1])
        return answers[rows] - X[rows] @ np.linalg.solve(gram, X[fitted].T @ answers[fitted])


def one_of_each(levels: Indices) -> Indices:
    """A row for each level, in the file's order. In a sorted file, the first is biased."""
    rows = np.random.default_rng(0).permutation(len(levels))
    return np.sort(rows[first_rows(levels[rows])])


def narrowed(places: Array, most: int = _MOST_AXES) -> Array:
    """A random projection, which keeps distances roughly and the work bounded."""
    if (width := places.shape[1]) <= most:
        return places
    return places @ np.random.default_rng(0).normal(scale=most**-0.5, size=(width, most))


AXES = 8  # the most that a category, or the target, takes up
_FEW_VALUES = 12


def ranked(column: Variable) -> Floats:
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
        return ranked(Variable.of("", "number", target))[:, None] / 2
    levels = numbered(target)
    return levels[:, None].astype(float) if levels.max() < 2 else corners(levels) / np.sqrt(2)


def is_measurement(column: Variable) -> bool:
    return column.has_order and len(column.sizes) > _FEW_VALUES


def points(columns: Sequence[Variable], kind: type = np.float64) -> Array:
    widths = [1 if c.has_order else min(len(c.sizes), AXES) for c in columns]
    places: Array = np.empty((len(columns[0].levels), sum(widths)), kind)
    for own, column in zip(np.hsplit(places, np.cumsum(widths)[:-1]), columns, strict=True):
        own[:] = ranked(column)[:, None] if column.has_order else corners(column.levels)
    return places


def nearest(places: Floats, rows: Indices, k: int) -> Indices:
    """For each of these rows, the k nearest others, nearest first."""
    places = places.astype(np.float32, copy=False)
    half_lengths = np.einsum("ij,ij->i", places, places) / 2
    found = []
    at_once = max(min(2**18 // min(len(places), 2**14), 2**23 // len(places)), 1)
    for part in np.split(rows, range(at_once, len(rows), at_once)):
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
