"""Equal rows: their hashes, merging them, and whether chance explains them."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Annotated, Any, cast

import msgspec
import numpy as np

from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.saved import Saved, expect_array
from surefit.numerics.startup import is_small_job

_FEW_ROWS = 50
_KEPT_BITS = np.uint64(2**64 - 2**10)  # so that rounding in a transformer does not hide a copy


def _hash_rows(bits: Array) -> Array:
    """Model files hold these hashes, so the function must never change."""
    states, multiplier = np.ones(len(bits), np.uint64), np.uint64(0x9E3779B97F4A7C15)
    if is_small_job(10 * bits.size):
        for words in bits.T:
            states = (states ^ words ^ (words >> np.uint64(32))) * multiplier
            states ^= states >> np.uint64(29)
    else:
        from surefit.data.hash_loop import mix_rows  # compiled, and so slow to load

        mix_rows(np.require(bits, requirements=["C", "W"]), multiplier, states)
    return states


def _canonical(X: Floats) -> Floats:
    """A copy in which equal values have equal bits: one zero, and one NaN."""
    X = np.add(X, 0.0, order="C", dtype=np.float64)
    X[np.isnan(X)] = np.nan
    return X


def comparable(X: Any) -> Floats:
    """Dense rows that are equal just where the rows of X are: for sparse X, a hash of each."""
    if not hasattr(X, "tocsr"):
        return X
    X = X.tocsr().astype(np.float64)
    X.sum_duplicates()
    cells = _hash_rows(np.column_stack([X.indices.astype(np.uint64), X.data.view(np.uint64)]))
    totals = np.append(np.uint64(0), np.cumsum(cells * (X.data != 0)))
    hashes = np.diff(totals[X.indptr])
    return np.column_stack([hashes >> np.uint64(32), hashes & np.uint64(2**32 - 1)]).astype(
        np.float64
    )


def row_keys(X: Any) -> Array:
    """One 64-bit key for each row, the same for rows that agree to about 13 digits."""
    X = comparable(X)
    keys = np.empty(len(X), np.uint64)
    step = 1 + 2**18 // max(X.shape[1], 1)
    for rows in (slice(start, start + step) for start in range(0, len(X), step)):
        bits = _canonical(X[rows]).view(np.uint64)
        bits += np.uint64(2**9)
        bits &= _KEPT_BITS
        keys[rows] = _hash_rows(bits)
    return keys


def _starts_run(bits: Array, codes: Indices, hashes: Array, order: Indices) -> Array:
    """For each row in `order`, whether it differs from the row before it."""
    differs = np.append(True, (np.diff(hashes[order]) != 0) | (np.diff(codes[order]) != 0))
    alike = np.flatnonzero(~differs)
    differs[alike] = (bits[order[alike]] != bits[order[alike - 1]]).any(axis=1)
    return differs


def merge_rows(
    X: Any, codes: Indices, copies: Floats, weights: Floats
) -> tuple[Any, Indices, Floats, Floats, Indices]:
    """Merge equal rows of one class, drop rows of no weight, and order the rest by class and hash.

    A learner then gives one model for weights and for repeats, whatever the order of the rows.
    Returns X, the classes numbered anew, both sums of weights, and where each row first stood.
    """
    kept = np.flatnonzero(weights > 0)
    X = X if hasattr(X, "tocsr") else _canonical(X)
    bits = comparable(X).view(np.uint64)
    hashes = _hash_rows(bits)
    order = kept[np.lexsort((hashes[kept], codes[kept]))]
    starts = np.flatnonzero(_starts_run(bits, codes, hashes, order))
    origin = order[starts]
    dense_codes = np.cumsum(np.bincount(codes[origin]) > 0)[codes[origin]] - 1
    copies, weights = (np.add.reduceat(values[order], starts) for values in (copies, weights))
    return X[origin], dense_codes, copies, weights, origin


def attributes(X: Floats) -> list[slice]:
    """The columns of X one by one, but with each run of one-hot columns together."""
    hot = X.min(axis=0) < X
    binary = hot.any(axis=0) & np.all(~hot | (X.max(axis=0) == X), axis=0)
    starts, taken = [], None
    for index, column in enumerate(np.ascontiguousarray(hot.T)):
        if binary[index] and taken is not None and not (taken & column).any():
            taken = taken | column
        else:
            starts.append(index)
            taken = column if binary[index] else None
    return [slice(*ends) for ends in pairwise([*starts, X.shape[1]])]


def repeat_chance(X: Any, copies: Floats) -> float:
    """Roughly, the chance that a new row repeats one of these merged rows.

    Counting a row's copies as one keeps them from flattering a model. But where only a few rows
    are possible, new rows are repeats too, and it would reward learning nothing.
    """
    if copies.max() <= 1:
        return 0.0
    chance = 1.0 if len(copies) <= _FEW_ROWS else _mass_of_rows(comparable(X), copies)
    return min(chance, 0.95)  # the rest breaks ties between models that fit every row


def _mass_of_rows(X: Floats, copies: Floats) -> float:
    """The total probability of the distinct rows of X, if its attributes were independent."""
    probability = np.ones(len(X))
    for columns in attributes(X):
        levels = np.unique(row_keys(X[:, columns]), return_inverse=True)[1]
        probability *= (np.bincount(levels, copies) / copies.sum())[levels]
        if probability.sum() < 1e-3:
            return 0.0
    return float(probability[np.unique(row_keys(X), return_index=True)[1]].sum())


def shuffled_keys(X: Floats) -> Array:
    """The keys of rows whose every attribute is drawn by itself."""
    random = np.random.default_rng(0)
    return row_keys(np.hstack([X[random.permutation(len(X)), part] for part in attributes(X)]))


def chance_explains(X: Floats, keys: Array) -> bool:
    """Whether so few rows are possible that these would repeat about as often by chance."""
    n, distinct = len(keys), len(np.unique(keys))
    if distinct == n:
        return False
    by_chance = len(np.unique(shuffled_keys(X)))
    few_possible = 4 * by_chance <= n
    return few_possible or (by_chance <= 1.25 * distinct and n - distinct <= 2 * (n - by_chance))


@dataclass(frozen=True)
class RowHashes(Saved):
    """Hashes of a model's training rows: enough to know them again, and no more."""

    keys: Array
    held_out_keys: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    group_keys: Array = field(default_factory=lambda: np.empty(0))
    chose_rule: bool = False  # whether the held-out rows did
    # By column: the cases that training saw, and the levels that the promise is narrowed to.
    cases: dict[str, Array] = field(default_factory=dict)
    levels: dict[str, Array] = field(default_factory=dict)
    salt: Annotated[int, msgspec.Meta(ge=0, le=2**53)] = 0  # 0 until they are saved

    def saved_state(self) -> dict[str, Any]:
        """A file does not keep the rows' order, and shares no hash with another table's file."""
        if self.salt:
            state = super().saved_state()
            return {k: np.sort(v) if isinstance(v, np.ndarray) else v for k, v in state.items()}
        salted = replace(self, salt=int(self.keys.sum() >> np.uint64(12)) + 1)
        arrays = {k: salted.own(vars(self)[k]) for k in ("keys", "held_out_keys", "group_keys")}
        columns = {
            kind: {name: np.sort(salted.own(keys)) for name, keys in vars(self)[kind].items()}
            for kind in ("cases", "levels")
        }
        return replace(salted, **cast(Any, arrays | columns)).saved_state()

    def own(self, keys: Array) -> Array:
        """Other rows' keys, or cells' keys with their fractions, salted as these are."""
        if not self.salt:
            return keys
        whole = keys if keys.dtype.kind == "u" else np.nan_to_num(keys).astype(np.uint64)
        # Adding the input back keeps the mixing from being undone.
        mixed = _hash_rows(np.column_stack([np.full_like(whole, self.salt), whole])) + whole
        return mixed if keys.dtype.kind == "u" else (mixed >> np.uint64(20)) + keys % 1

    def spent(self) -> "RowHashes":
        """Counts the rows that chose the rule as training rows."""
        if not self.chose_rule:
            return self
        return replace(self, keys=np.append(self.keys, self.held_out_keys), chose_rule=False)

    def check(self) -> None:
        for keys, kind in ((self.keys, "u"), (self.held_out_keys, "u"), (self.group_keys, "f")):
            expect_array(keys, kind, (None,), "hashes")
        for keys in (*self.cases.values(), *self.levels.values()):
            expect_array(keys, "f", (None,), "hashes")
