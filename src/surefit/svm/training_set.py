"""Training rows in the solver's form: distinct, weighted, and grouped by class."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from surefit._arrays import Array, Floats, Indices
from surefit._compile import compiled
from surefit._rows import attributes, hash_rows, row_keys

_FEW_ROWS = 50


@dataclass(frozen=True)
class Pair:
    """The two-class problem between two classes. The second is the positive one."""

    spans: Indices
    rows: Indices
    signs: Floats
    weights: Floats


@dataclass(frozen=True)
class TrainingSet:
    """Equal rows are merged, so that weights and repeats give the very same model.

    Within a class, rows are ordered by a hash of their values. The order in which they were given
    has no effect, and any run of them is as good as a random sample.
    """

    X: Floats
    codes: Indices  # each row's class, numbered from 0 without gaps
    copies: Floats  # summed sample weights
    weights: Floats  # copies times the class weight
    origin: Indices  # where each row first stood in the user's data

    @classmethod
    def merge(cls, X: Floats, codes: Indices, copies: Floats, weights: Floats) -> "TrainingSet":
        kept = np.flatnonzero(weights > 0)
        X = np.add(X, 0.0, order="C")  # -0.0 becomes 0.0, which hashes alike
        bits = X.view(np.uint64)
        order = kept[np.lexsort((hash_rows(bits)[kept], codes[kept]))]
        starts = np.flatnonzero(_starts_run(bits, codes, order))
        origin = order[starts]
        dense_codes = np.cumsum(np.bincount(codes[origin]) > 0)[codes[origin]] - 1
        totals = (np.add.reduceat(values[order], starts) for values in (copies, weights))
        return cls(X[origin], dense_codes, next(totals), next(totals), origin)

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
        """Roughly, the chance that a new row repeats one of these.

        Leaving out a row with all its copies keeps repeats from flattering a model. But where
        only a few rows are possible, new rows are repeats, and it would reward learning nothing.
        """
        if self.copies.max() <= 1:
            return 0.0
        chance = 1.0 if len(self.X) <= _FEW_ROWS else _mass_of_rows(self.X, self.copies)
        return min(chance, 0.95)  # the rest breaks ties between models that fit every row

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


def _mass_of_rows(X: Floats, copies: Floats) -> float:
    """The total probability of the distinct rows of X, if its attributes were independent."""
    probability = np.ones(len(X))
    for columns in attributes(X):
        levels = np.unique(row_keys(X[:, columns]), return_inverse=True)[1]
        probability *= (np.bincount(levels, copies) / copies.sum())[levels]
        if probability.sum() < 1e-3:
            return 0.0
    return float(probability[np.unique(row_keys(X), return_index=True)[1]].sum())


@compiled
def _starts_run(bits: Array, codes: Indices, order: Indices) -> Array:
    """For each row in `order`, whether it differs from the row before it."""
    differs = np.ones(len(order), np.bool_)
    for t in range(1, len(order)):
        i, previous, column = order[t], order[t - 1], 0
        while column < bits.shape[1] and bits[i, column] == bits[previous, column]:
            column += 1
        differs[t] = column < bits.shape[1] or codes[i] != codes[previous]
    return differs
