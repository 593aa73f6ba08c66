"""The rows under examination, and what a quick linear fit leaves of their target."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefit.certificate.dependence.geometry import AXES, points, target_points
from surefit.data.untyped import RawColumn, row_numbers
from surefit.numerics.arrays import Array, Floats, Indices, first_rows

LEAST_ROWS = 30
_MOST_AXES = 48
_BANDS = 8


@dataclass(frozen=True)
class Evidence:
    columns: Sequence[RawColumn]
    target: Array  # whole numbers for classes, floats for a quantity

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Indices) -> "Evidence":
        """Some of the rows, in their own order."""
        if len(rows) == len(self):
            return self
        return Evidence([column.take(rows) for column in self.columns], self.target[rows])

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
    def target_column(self) -> RawColumn:
        return RawColumn.of("", "category" if self.has_classes else "number", self.target)

    @cached_property
    def used(self) -> list[RawColumn]:
        return [c for c in self.columns if c.used and c.kind != "text" and len(c.sizes) > 1]

    @cached_property
    def cells(self) -> Indices:
        """The same number for rows that the model cannot tell apart."""
        return row_numbers([c for c in self.columns if c.used], len(self))

    def distinct(self) -> "Evidence":
        return self.take(one_of_each(self.cells))

    @cached_property
    def answers(self) -> Floats:
        return target_points(self.target)

    @cached_property
    def features(self) -> Floats:
        """Without dates and many-valued categories, which could soak up what is looked for."""
        plain = [c for c in self.used if c.kind == "number" or len(c.sizes) <= AXES]
        features = narrowed(points(plain)) if plain else np.zeros((len(self), 1))
        return features - features.mean(axis=0)

    @cached_property
    def whitened(self) -> Floats:
        """The features with each direction counted once, however many columns measure it."""
        variances, directions = np.linalg.eigh(self.features.T @ self.features / len(self))
        kept = variances >= min(0.01, variances[-1])
        return self.features @ (directions[:, kept] / np.sqrt(variances[kept] + 1e-12))

    @cached_property
    def residuals(self) -> Floats:
        """The fit knows nothing of blocks or of row order, so any test of these stays fair."""
        return self._left_by_fit(slice(None), slice(None))

    def residuals_across(self, order: Indices) -> Floats:
        """In this order, each half's under the other's fit. Its own would soak up slow noise."""
        early, late = np.array_split(order, 2)
        return np.vstack([self._left_by_fit(late, early), self._left_by_fit(early, late)])

    def _left_by_fit(self, fitted: Indices | slice, rows: Indices | slice) -> Floats:
        X = self.features - self.features[fitted].mean(axis=0)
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
