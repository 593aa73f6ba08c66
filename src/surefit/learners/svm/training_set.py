"""Training rows in the solver's form: distinct, weighted, and grouped by class."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np
from scipy.sparse import issparse

from surefit.data.duplicates import merge_rows, repeat_chance
from surefit.numerics.arrays import Array, Floats, Indices, Matrix

_BATCH_ROWS = 4000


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

    X: Matrix
    codes: Indices  # each row's class, numbered from 0 without gaps
    copies: Floats  # summed sample weights
    weights: Floats  # copies times the class weight
    origin: Indices  # where each row first stood in the user's data

    @classmethod
    def merge(cls, X: Matrix, codes: Indices, copies: Floats, weights: Floats) -> "TrainingSet":
        return cls(*merge_rows(X, codes, copies, weights))

    @cached_property
    def class_starts(self) -> Indices:
        return np.searchsorted(self.codes, np.arange(self.codes[-1] + 2))

    @property
    def largest_pair(self) -> int:
        return int(np.sort(np.diff(self.class_starts))[-2:].sum())

    @cached_property
    def pairs(self) -> list[Pair]:
        members = np.split(np.arange(len(self.codes)), self.class_starts[1:-1])
        spans = list(pairwise(self.class_starts.tolist()))
        pairs = []
        for a, b in combinations(range(len(members)), 2):
            rows = np.concatenate([members[a], members[b]])
            signs = np.ones(len(rows))
            signs[: len(members[a])] = -1
            pairs.append(Pair(np.array(spans[a] + spans[b]), rows, signs, self.weights[rows]))
        return pairs

    @cached_property
    def batches(self) -> list[range]:
        """The pairs in runs, each with enough rows to be worth a task of its own."""
        step = max(_BATCH_ROWS * (len(self.class_starts) - 1) // (2 * len(self.codes)), 1)
        return [range(len(self.pairs))[i : i + step] for i in range(0, len(self.pairs), step)]

    @cached_property
    def by_row(self) -> Indices:
        """For each row, its places among all pairs' rows laid end to end."""
        rows = np.concatenate([pair.rows for pair in self.pairs])
        return np.argsort(rows, kind="stable").reshape(len(self.codes), -1)

    @cached_property
    def column_variances(self) -> Floats:
        shares = self.weights / self.weights.sum()
        if issparse(self.X):
            return np.maximum(shares @ self.X.multiply(self.X) - (shares @ self.X) ** 2, 0.0)
        return shares @ (self.X - shares @ self.X) ** 2

    @cached_property
    def repeat_chance(self) -> float:
        return repeat_chance(self.X, self.copies)

    def mean(self, values: Array) -> float:
        """The weighted mean of one value for each row."""
        return float(self.weights @ values / self.weights.sum())

    def subset(self, rows: Indices) -> "TrainingSet":
        """These rows, given in rising order, with their classes numbered anew."""
        codes = np.unique(self.codes[rows], return_inverse=True)[1]
        return TrainingSet(
            self.X[rows], codes, self.copies[rows], self.weights[rows], self.origin[rows]
        )

    def sample(self, pair_rows: int) -> "TrainingSet":
        """At most `pair_rows` for any two classes. Rare classes keep their rows and their share."""
        sizes = np.diff(self.class_starts)
        second, first = np.sort(sizes)[-2:]
        if first + second <= pair_rows:
            return self
        limit = max(pair_rows // 2, pair_rows - second)
        kept = np.arange(len(self.codes)) - self.class_starts[self.codes] < limit
        codes, weights = self.codes[kept], self.weights[kept]
        shares = np.bincount(self.codes, self.weights) / self.weights.sum()
        weights = weights * (shares * weights.sum() / np.bincount(codes, weights))[codes]
        copies, origin = self.copies[kept], self.origin[kept]
        return replace(
            self, X=self.X[kept], codes=codes, copies=copies, weights=weights, origin=origin
        )
