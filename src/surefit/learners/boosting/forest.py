"""Boosted trees as a model's term."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from surefit.data.dataset import Dataset
from surefit.learners.boosting.inputs import TOP, Input, bins_of
from surefit.model.terms import Attribution, Term
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.expression import Expression, Trees, stack, sum_of_trees
from surefit.numerics.saved import expect, expect_array
from surefit.numerics.startup import is_small_job

_LARGEST_LEAF, _LARGEST_SUM = 9999, 2**23
_ROWS_AT_ONCE = 2**15
_CROSSED = "two crossed columns share their part equally"


@dataclass(frozen=True)
class Forest(Term):
    """Tree t adds `unit` times its leaf's value to output t % n_outputs.

    The values are whole numbers, whose sum is exact in any order and in single precision. So every
    export gets the same one, and rounding cannot bend a monotone column's effect.
    """

    inputs: tuple[Input, ...]
    splits: Array  # trees by splits by 4, as the grower writes them
    values: Array  # trees by leaves
    sizes: Array  # the training rows in each leaf
    unit: float
    n_outputs: int

    @classmethod
    def of(
        cls, inputs: Sequence[Input], splits: Array, values: Array, sizes: Array, n_outputs: int
    ) -> Self:
        """It keeps only the inputs and the cuts that are split on."""
        used = np.unique(splits[..., 1][splits[..., 2] > 0]).tolist() or [0]
        splits = splits.copy()
        splits[..., 1] = np.searchsorted(used, splits[..., 1]) * (splits[..., 2] > 0)
        kept = tuple(_pruned(inputs[k], splits, place) for place, k in enumerate(used))
        peaks = np.abs(values).max(axis=1).astype(float)
        unit = float(max(peaks.max() / _LARGEST_LEAF, peaks.sum() / _LARGEST_SUM, 1e-30))
        whole = np.round(values / unit).astype(np.int16)
        return cls(kept, splits, whole, sizes, unit, n_outputs)

    @cached_property
    def _arrays(self) -> tuple[Array, Array]:
        return np.array(self.splits, np.uint8, order="C"), self.values.astype(np.float32, order="C")

    def outputs(self, rows: Dataset) -> Floats:
        if is_small_job(len(rows) * self.splits.size):
            return self._plain_sums(bins_of(self.inputs, rows.values)) * self.unit
        from surefit.learners.boosting.grower import RUN, add_trees  # compiled, and slow to load

        outputs, at = np.empty((len(rows), self.n_outputs)), np.empty(RUN, np.uint8)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            bins = bins_of(self.inputs, rows.values[start : start + _ROWS_AT_ONCE])
            sums = np.zeros((self.n_outputs, bins.shape[1]), np.float32)
            add_trees(bins, *self._arrays, sums, at)
            outputs[start : start + _ROWS_AT_ONCE] = sums.T
        return outputs * self.unit

    def _plain_sums(self, bins: Array) -> Floats:
        """As `add_trees`, in NumPy, for all trees at once."""
        at = np.zeros((len(self.splits), bins.shape[1]), np.uint8)
        for s, split in enumerate(self._arrays[0].transpose(1, 2, 0)):
            (leaf, _, low, high), cells = split[:, :, None], bins[split[1]]
            at[(at == leaf) & (low > 0) & (low <= cells) & (cells <= high)] = s + 1
        values = np.take_along_axis(self.values, at, axis=1)
        return values.reshape(len(at) // self.n_outputs, self.n_outputs, -1).sum(0, float).T

    def expression(self, x: Expression) -> Expression:
        trees = Trees(
            [each.edges for each in self.inputs], self.splits, self.values, self.n_outputs
        )
        return sum_of_trees(stack(each.expression(x) for each in self.inputs), trees) * self.unit

    def attribution(self, rows: Dataset, sources: Indices) -> Attribution:
        from surefit.learners.boosting.shapley import shapley_values

        owners = [tuple(np.unique(sources[list(each.columns)])) for each in self.inputs]
        players = sorted(set(owners))
        shares = np.zeros((len(players), sources.max() + 1))
        for place, columns in enumerate(players):
            shares[place, list(columns)] = self.unit / len(columns)
        sizes = np.maximum(self.sizes, 0).astype(np.float32)
        sizes[:, 0] = np.maximum(sizes[:, 0], 1)
        means = (self.values * (sizes / sizes.sum(axis=1, dtype=float)[:, None])).sum(axis=1)
        given = (
            bins_of(self.inputs, rows.values),
            np.array(list(map(players.index, owners))),
            *self._arrays,
        )
        return Attribution(
            self.unit * means.reshape(-1, self.n_outputs).sum(axis=0),
            lambda slopes: shapley_values(*given, sizes, slopes) @ shares,
            _CROSSED if max(map(len, players)) > 1 else "",
        )

    def check_shapes(self, n_inputs: int, n_outputs: int) -> None:
        splits = expect_array(self.splits, "u", (None, None, 4), "trees")
        count, most = splits.shape[:2]
        for leaves in (self.values, self.sizes):
            expect_array(leaves, "i", (count, most + 1), "trees")
        expect(self.n_outputs == n_outputs and count and count % n_outputs == 0, "trees")
        expect(0 < most < TOP and splits.max() <= TOP and 0 < self.unit < np.inf, "trees")
        expect(np.all(splits[..., 0] <= np.arange(most)), "trees")
        expect(splits[..., 1].max() < len(self.inputs), "trees")
        expect(all(0 <= k < n_inputs for each in self.inputs for k in each.columns), "trees")


def _pruned(source: Input, splits: Array, place: int) -> Input:
    """Drops the cuts that no split uses, and numbers the splits' bins anew."""
    if source.bins is not None:
        return source
    own = (splits[..., 1] == place) & (splits[..., 2] > 0)
    low, high = splits[own, 2].astype(int), splits[own, 3].astype(int)
    used = np.intersect1d(np.append(low - 2, high - 1), range(len(source.cuts)))
    splits[own, 2] = used.searchsorted(low - 1) + 1
    splits[own, 3] = np.where(high == TOP, TOP, used.searchsorted(high - 1) + 1)
    return replace(source, cuts=source.cuts[used])
