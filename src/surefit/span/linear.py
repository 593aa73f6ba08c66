"""A linear SVM on sparse terms, for many outputs, folds and ridges in one pass over the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from surefit.core.compilation import vectorised
from surefit.core.data import Array, Floats, Indices
from surefit.core.threads import stop_if_cancelled

_f32 = np.float32
_PASSES, _LANES, _ROWS_AT_ONCE = 6, 48, 4096
_TELLING = 0.5  # the part of a term's prior variance that follows its bearing on the target
_PRIOR_TEXTS = 4


@dataclass(frozen=True)
class Problem:
    """The last term is a constant. A miss on a target's `side`, 1 or -1, costs nothing."""

    terms: csr_array
    targets: Array
    sides: Array
    weights: Floats
    folds: Indices

    def solve(self, jobs: Sequence[tuple[int, float]]) -> list[Array]:
        """For each fold to leave out and ridge, the weights: terms by outputs."""
        step = max(_LANES // self.targets.shape[1], 1)
        batches = (jobs[start : start + step] for start in range(0, len(jobs), step))
        return [
            part for batch in batches for part in np.hsplit(self._side_by_side(batch), len(batch))
        ]

    def _side_by_side(self, jobs: Sequence[tuple[int, float]]) -> Array:
        folds, ridges = (np.repeat(each, self.targets.shape[1]) for each in zip(*jobs, strict=True))
        targets, sides = np.tile(self.targets, len(jobs)), np.tile(self.sides, len(jobs))
        counted = (self.folds[:, None] != folds).astype(_f32)
        variances, lengths = self._prior(targets, counted)
        noise = (ridges / self.weights[:, None]).astype(_f32)
        rows = targets, sides, noise, counted / (lengths + noise)
        duals, weights, X = np.zeros_like(targets), np.zeros_like(variances), self.terms
        rng, work = np.random.default_rng(0), np.empty(len(folds), _f32)
        for _ in range(_PASSES):
            order = rng.permutation(len(targets))
            for start in range(0, len(order), _ROWS_AT_ONCE):
                stop_if_cancelled()
                some = order[start : start + _ROWS_AT_ONCE]
                _descend(X.indptr, X.indices, X.data, some, *rows, variances, duals, weights, work)
        return weights

    def _prior(self, targets: Array, counted: Array) -> tuple[Array, Array]:
        """Terms whose texts have unusual targets may weigh more (after Wang and Manning 2012).

        Also each row's squared length under those variances.
        """
        X = self.terms
        holds = csr_array((np.ones_like(X.data), X.indices, X.indptr), X.shape).T
        variances = np.square(holds @ (targets * counted) / (holds @ counted + _PRIOR_TEXTS))
        squares = csr_array((np.square(X.data), X.indices, X.indptr), X.shape)
        lengths = squares @ variances
        scale = _TELLING / np.maximum(lengths.mean(axis=0), 1e-12)
        plain = (1 - _TELLING) * squares.sum(axis=1)[:, None]
        return variances * scale + (1 - _TELLING), lengths * scale + plain


@vectorised
def _descend(
    starts: Indices,
    terms: Indices,
    values: Array,
    order: Indices,
    targets: Array,
    sides: Array,
    noise: Array,
    steps: Array,
    variances: Array,
    duals: Array,
    weights: Array,
    work: Array,
) -> None:
    """Dual coordinate descent (Hsieh et al. 2008), with one problem in each lane."""
    lanes = len(work)
    for i in order:
        for k in range(lanes):
            work[k] = 0
        for place in range(starts[i], starts[i + 1]):
            weight, value = weights[terms[place]], values[place]
            for k in range(lanes):
                work[k] += value * weight[k]
        for k in range(lanes):
            dual = duals[i, k] + steps[i, k] * (targets[i, k] - work[k] - noise[i, k] * duals[i, k])
            dual = dual if dual * sides[i, k] >= 0 else _f32(0)
            work[k], duals[i, k] = dual - duals[i, k], dual
        for place in range(starts[i], starts[i + 1]):
            weight, variance, value = weights[terms[place]], variances[terms[place]], values[place]
            for k in range(lanes):
                weight[k] += value * work[k] * variance[k]
