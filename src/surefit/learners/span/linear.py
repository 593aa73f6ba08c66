"""A linear SVM on sparse terms, for many outputs, folds and ridges in one pass over the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.compilation import vectorised
from surefit.numerics.threads import stop_if_cancelled

_f32 = np.float32
FOLDS = 5
_RIDGES = (0.15, 0.4, 1.0, 3.0, 10.0)
_ENOUGH_OUTPUTS = 3000  # left out, to choose the ridge by
_PASSES, _LANES, _ROWS_AT_ONCE = 5, 32, 4096
_PRIOR_TEXTS = 4


@dataclass(frozen=True)
class TermRegression:
    """The last term is a constant. A miss on a target's `side`, 1 or -1, costs nothing."""

    terms: csr_array
    targets: Array
    sides: Array
    weights: Floats
    folds: Indices

    def best_ridge(self) -> float:
        """By the left-out loss of a few folds, which has one lowest point."""
        n_folds = min(1 + FOLDS * _ENOUGH_OUTPUTS // self.targets.size, FOLDS)
        fits = self.solve([(fold, ridge) for ridge in _RIDGES for fold in range(n_folds)])
        best, least = _RIDGES[0], np.inf
        for ridge in _RIDGES:
            if (loss := sum(self._loss(fold, next(fits)) for fold in range(n_folds))) > least:
                break
            best, least = ridge, loss
        # The loss counts scores that are too small against a ridge, but classes' are rescaled.
        return best * (2 if self.sides.any() else 1)

    def _loss(self, fold: int, weights: Array) -> float:
        own = self.folds == fold
        misses = self.targets[own] - self.terms[own] @ weights
        misses[misses * self.sides[own] < 0] = 0
        return float(self.weights[own] @ np.square(misses).sum(axis=1))

    def cross_fitted(self, ridge: float) -> tuple[Array, Floats]:
        """The weights from all rows, and each row's scores from the other folds."""
        fits, scores = (
            self.solve([(k, ridge) for k in range(FOLDS + 1)]),
            np.empty(self.targets.shape),
        )
        for own in self.folds == np.arange(FOLDS)[:, None]:
            scores[own] = self.terms[own] @ next(fits)
        return next(fits).copy(), scores

    def solve(self, jobs: Sequence[tuple[int, float]]) -> Iterator[Array]:
        """For each fold to leave out and ridge, the weights: terms by outputs."""
        step = max(_LANES // self.targets.shape[1], 1)
        for start in range(0, len(jobs), step):
            yield from self._side_by_side(jobs[start : start + step])

    def _side_by_side(self, jobs: Sequence[tuple[int, float]]) -> list[Array]:
        folds, ridges = map(np.array, zip(*jobs, strict=True))
        priors = {fold: self._prior(self.folds != fold) for fold in set(folds)}
        variances = np.column_stack([priors[fold] for fold in folds])
        folds, ridges = (np.repeat(each, self.targets.shape[1]) for each in (folds, ridges))
        noise = (ridges / self.weights[:, None]).astype(_f32)
        steps = (self.folds[:, None] != folds) / (self._squares @ variances + noise)
        targets, sides = np.tile(self.targets, len(jobs)), np.tile(self.sides, len(jobs))
        rows = targets, sides, noise, steps, np.zeros_like(targets)
        weights, X = np.zeros_like(variances), self.terms
        sparse = X.indptr.astype(np.int64), X.indices.astype(np.int32, copy=False), X.data
        rng = np.random.default_rng(0)
        for _ in range(_PASSES):
            order = rng.permutation(np.flatnonzero(steps.any(axis=1)))
            for some in np.array_split(order, 1 + len(order) // _ROWS_AT_ONCE):
                stop_if_cancelled()
                _descend(*sparse, some, *rows, variances, weights)
        return np.hsplit(weights, len(jobs))

    @cached_property
    def _squares(self) -> csr_array:
        X = self.terms
        return csr_array((np.square(X.data), X.indices, X.indptr), X.shape)

    def _prior(self, counted: Array) -> Array:
        """Terms whose texts have unusual targets may weigh more (after Wang and Manning 2012).

        A class's own rows get nearly all of that room, so each of many classes is given little.
        """
        X, counted = self.terms, counted.astype(_f32)[:, None]
        holds = csr_array((np.ones_like(X.data), X.indices, X.indptr), X.shape).T
        bearing = np.square(holds @ (self.targets * counted) / (holds @ counted + _PRIOR_TEXTS))
        telling = 1 / (1 + self.targets.shape[1])
        scale = telling / np.maximum(self._squares.mean(axis=0) @ bearing, 1e-12)
        return np.ascontiguousarray(bearing * scale + (1 - telling), _f32)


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
    duals: Array,
    variances: Array,
    weights: Array,
) -> None:
    """Dual coordinate descent (Hsieh et al. 2008), with one output of one job in each lane."""
    lanes = weights.shape[1]
    outputs, moves, moved = np.empty(lanes, _f32), np.empty(lanes, _f32), np.empty(lanes, np.uint32)
    for i in order:
        outputs[:] = 0
        for place in range(starts[i], starts[i + 1]):
            term, value = np.uint32(terms[place]), values[place]
            for k in range(lanes):
                outputs[k] += value * weights[term, k]
        count = 0
        for k in range(lanes):
            miss = targets[i, k] - outputs[k] - noise[i, k] * duals[i, k]
            dual = duals[i, k] + steps[i, k] * miss
            dual = dual if dual * sides[i, k] >= 0 else _f32(0)
            if dual != duals[i, k]:  # few lanes move, as a row is far from most classes
                moved[count], moves[count], duals[i, k] = k, dual - duals[i, k], dual
                count += 1
        for place in range(starts[i], starts[i + 1] if count else 0):
            term, value = np.uint32(terms[place]), values[place]
            for m in range(count):
                weights[term, moved[m]] += value * moves[m] * variances[term, moved[m]]
