"""Training rows in the solver's form: distinct, weighted, and grouped by class."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from surefit._arrays import Array, Floats, Indices
from surefit._rows import merge_rows, repeat_chance


@dataclass(frozen=True)
class Pair:
    """The two-class problem between two classes. The second is the positive one."""

    spans: Indices
    rows: Indices
    signs: Floats
    weights: Floats


@dataclass(frozen=True)
class TrainingSet:
    """The rows as `merge_rows` leaves them. Any run within a class is a random sample of it."""

    X: Floats
    codes: Indices  # each row's class, numbered from 0 without gaps
    copies: Floats  # summed sample weights
    weights: Floats  # copies times the class weight
    origin: Indices  # where each row first stood in the user's data

    @classmethod
    def merge(cls, X: Floats, codes: Indices, copies: Floats, weights: Floats) -> "TrainingSet":
        return cls(*merge_rows(X, codes, copies, weights))

    @cached_property
    def class_starts(self) -> Indices:
        return np.searchsorted(self.codes, np.arange(self.codes[-1] + 2))

    @cached_property
    def pairs(self) -> list[Pair]:
        starts, pairs = self.class_starts, []
        for a, b in combinations(range(len(starts) - 1), 2):
            spans = starts[[a, a + 1, b, b + 1]]
            rows = np.concatenate([np.arange(*spans[:2]), np.arange(*spans[2:])])
            signs = np.where(self.codes[rows] == b, 1.0, -1.0)
            pairs.append(Pair(spans, rows, signs, self.weights[rows]))
        return pairs

    @cached_property
    def column_variances(self) -> Floats:
        shares = self.weights / self.weights.sum()
        return shares @ (self.X - shares @ self.X) ** 2

    @cached_property
    def repeat_chance(self) -> float:
        return repeat_chance(self.X, self.copies)

    def mean(self, values: Array) -> float:
        """The weighted mean of one value for each row."""
        return float(self.weights @ values / self.weights.sum())

    def sample(self, pair_rows: int) -> "TrainingSet":
        """At most `pair_rows` for any two classes. Rare classes keep their rows and their share."""
        sizes = np.diff(self.class_starts)
        second, first = np.sort(sizes)[-2:]
        if first + second <= pair_rows:
            return self
        limit = max(pair_rows // 2, pair_rows - second)
        kept = np.arange(len(self.X)) - self.class_starts[self.codes] < limit
        codes, weights = self.codes[kept], self.weights[kept]
        shares = np.bincount(self.codes, self.weights) / self.weights.sum()
        weights = weights * (shares * weights.sum() / np.bincount(codes, weights))[codes]
        copies, origin = self.copies[kept], self.origin[kept]
        return replace(
            self, X=self.X[kept], codes=codes, copies=copies, weights=weights, origin=origin
        )
