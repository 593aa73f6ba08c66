"""Ridge regression on features of the rows, with exact left-out outputs from the leverages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from surefit.learners.boosting.objectives import Objective
from surefit.learners.span.units import Points
from surefit.numerics import lapack
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.threads import Mapper, stop_if_cancelled

_CHUNK, _CHUNKS_AT_ONCE = 2048, 16
_CONVERGED = 0.03  # the typical step, in raw outputs


@dataclass(frozen=True)
class Basis:
    """A fit with weights w is penalised by ridge * w' penalty w."""

    features: Callable[[Array], Array]  # of points, as a new array in single precision
    penalty: Array  # its lower triangle


@dataclass(frozen=True)
class RidgeFit:
    """It holds the fit to every number of leading features."""

    basis: Basis
    sample: Points  # it fits the `residuals`
    gram: Array
    moments: Floats
    ridge: float

    @classmethod
    def of(cls, basis: Basis, sample: Points, ridge: float, run: Mapper) -> "RidgeFit":
        chunks, gram = _chunks(sample), np.zeros_like(basis.penalty)
        moments = np.zeros((len(gram), sample.residuals.shape[1]))
        for first in range(0, len(chunks), _CHUNKS_AT_ONCE):
            for part in run(_moments, basis, chunks[first : first + _CHUNKS_AT_ONCE]):
                gram += part[0]
                moments += part[1]
        return cls(basis, sample, gram, moments, ridge)

    @cached_property
    def _solved(self) -> tuple[Array, Array]:
        """What makes the features orthonormal, and the targets' coordinates in those."""
        ridge = self.ridge
        while True:
            lower = self.basis.penalty * np.float32(ridge)
            lower += self.gram
            try:
                lapack.factor(lower)
                break
            except np.linalg.LinAlgError:  # rounding has defeated the ridge
                if not np.isfinite(ridge := 8 * ridge):
                    raise
        lapack.invert(lower)
        return lower, lower @ self.moments.astype(np.float32)

    def coefficients(self, count: int | None = None) -> Array:
        """Of the leading features, for a fit to those alone."""
        lower, coordinates = self._solved
        return lower[:count, :count].T @ coordinates[:count]

    def outputs(self, run: Mapper) -> Array:
        chunks = [chunk.points for chunk in _chunks(self.sample)]
        return np.concatenate(run(_outputs, (self.basis.features, self.coefficients()), chunks))

    def left_out(self, first: int, counts: Sequence[int], run: Mapper) -> Array:
        """For each count of features: from row `first` on, the outputs with each group left out."""
        chunks = _chunks(self.sample.take(slice(first, None)))
        shared = self.basis.features, *self._solved, counts
        return np.concatenate(run(_left_out, shared, chunks), axis=1)


def newton_fit(
    basis: Basis,
    sample: Points,
    ridge: float,
    objective: Objective,
    outputs: Array,
    steps: int,
    run: Mapper,
) -> tuple[RidgeFit, Array]:
    """Reweighted least squares, from these outputs, which add to the objective's best constant.

    The ridge is for the weights at that constant. Also gives the outputs of the last step.
    """
    start = objective.start(sample.targets, sample.weights)
    typical = objective.derivatives(start[None], start[None])[1].item()
    for _ in range(steps):
        gradient, curvature = objective.derivatives(start + outputs, sample.targets)
        weights = sample.weights * curvature[:, 0] / typical
        working = (outputs - gradient / curvature).astype(np.float32)
        fit = RidgeFit.of(basis, replace(sample, residuals=working, weights=weights), ridge, run)
        step = (fit.outputs(run) - outputs).clip(-objective.longest_step, objective.longest_step)
        outputs = outputs + step
        if np.sqrt(np.mean(step**2)) < _CONVERGED or type(objective) is Objective:
            break
    return fit, outputs


def _chunks(sample: Points) -> list[Points]:
    """An even number, of like size and whole groups, so that two threads finish together."""
    edges = sample.fold_edges(2 * -(-len(sample) // (2 * _CHUNK)))
    return [sample.take(slice(*ends)) for ends in pairwise(edges)]


def _moments(basis: Basis, chunk: Points) -> tuple[Array, Array]:
    stop_if_cancelled()
    features, roots = basis.features(chunk.points), np.sqrt(chunk.weights, dtype=np.float32)
    features *= roots[:, None]
    gram = np.zeros_like(basis.penalty)
    lapack.add_gram(gram, features)
    return gram, features.T @ (chunk.residuals * roots[:, None])


def _outputs(shared: tuple[Callable[[Array], Array], Array], points: Array) -> Array:
    return shared[0](points) @ shared[1]


def _left_out(
    shared: tuple[Callable[[Array], Array], Array, Array, Sequence[int]], chunk: Points
) -> Array:
    stop_if_cancelled()
    features_of, lower, coordinates, counts = shared
    features, found = features_of(chunk.points), []
    lapack.times_transposed(features, lower)
    roots = np.sqrt(chunk.weights, dtype=np.float32)[:, None]
    for count in counts:
        own = features[:, :count]
        outputs = own @ coordinates[:count]
        misses = chunk.residuals - outputs
        if chunk.groups is None:
            leverages = np.minimum(np.einsum("ij,ij->i", own, own)[:, None] * roots**2, 0.999)
            found.append(outputs - misses * (leverages / (1 - leverages)))
        else:
            found.append(outputs - _pulls(own * roots, misses * roots, chunk.groups) / roots)
    return np.array(found)


def _pulls(features: Array, misses: Array, groups: Indices) -> Array:
    """How far each group drew its own outputs: (I - H)⁻¹ H misses, for its block H of leverages."""
    _, starts, sizes = np.unique(groups, return_index=True, return_counts=True)
    pulls = np.empty_like(misses)
    for size in np.unique(sizes):
        members = starts[sizes == size, None] + np.arange(size)
        own, across = features[members], features[members].transpose(0, 2, 1)
        room = 1.0001 * np.eye(min(own.shape[1:]))
        if size <= features.shape[1]:
            hat = own @ across
            pulls[members] = np.linalg.solve(room - hat, hat @ misses[members])
        else:
            pulls[members] = own @ np.linalg.solve(room - across @ own, across @ misses[members])
    return pulls
