"""A fitted one-versus-one SVM as plain arrays, and how it predicts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, issparse

from surefit.learners.svm import probabilities
from surefit.learners.svm.kernels import Kernel
from surefit.learners.svm.screening import Screen
from surefit.numerics.arrays import Floats, Indices, Matrix

_BLOCK_VALUES = 2**20
_WORTH_SCREENING = 20_000  # kernel values


@dataclass(frozen=True)
class Machine:
    """Pairs of classes come in the order (0, 1), (0, 2), ..., and are positive for the second."""

    kernel: Kernel
    vectors: Matrix  # the support vectors, class by class
    class_sizes: Indices  # support vectors in each class
    coefficients: Floats  # [j, v]: vector v's weight against the j-th of the other classes
    biases: Floats
    normals: Floats | None  # each pair's w, for a linear or precomputed kernel

    def pair_values(self, X: Matrix) -> Floats:
        if self.normals is not None:
            return X @ self.normals.T + self.biases
        first, second = np.triu_indices(len(self.class_sizes), 1)
        stops = np.cumsum(self.class_sizes)
        classes = [slice(*ends) for ends in zip(stops - self.class_sizes, stops, strict=True)]
        values = np.empty((X.shape[0], len(first)))
        for rows in _blocks(X, self.vectors.shape[0]):
            kernel = self.kernel.matrix(self._like_vectors(X[rows]), self.vectors)
            sums = np.stack([self.coefficients[:, part] @ kernel[:, part].T for part in classes])
            values[rows] = (sums[first, second - 1] + sums[second, first]).T
        return values + self.biases

    def scores(self, X: Matrix, first_wins_ties: bool) -> Floats:
        """One score for each class. The winner's is the largest."""
        scores = np.empty((X.shape[0], len(self.class_sizes)))
        for rows in _blocks(X, len(self.biases)):
            scores[rows] = self._vote(self.pair_values(X[rows]), first_wins_ties)
        return scores

    def winners(self, X: Matrix, first_wins_ties: bool) -> Indices:
        dense_rbf = self.kernel.name == "rbf" and not issparse(X) and not issparse(self.vectors)
        if not dense_rbf or X.shape[0] * self.vectors.shape[0] < _WORTH_SCREENING:
            return self.scores(X, first_wins_ties).argmax(axis=1)
        winners = self._screen.clear_winners(X)
        if len(close := np.flatnonzero(winners < 0)):
            winners[close] = self.scores(X[close], first_wins_ties).argmax(axis=1)
        return winners

    def probabilities(self, X: Matrix, first_wins_ties: bool, slopes: Floats) -> Floats:
        shares = np.empty((X.shape[0], len(self.class_sizes)))
        for rows in _blocks(X, 2 * len(self.biases)):
            values = self.pair_values(X[rows])
            coupled = probabilities.couple(slopes * values, len(self.class_sizes))
            shares[rows] = probabilities.agreeing(
                coupled, self._vote(values, first_wins_ties).argmax(axis=1)
            )
        return shares

    @cached_property
    def _screen(self) -> Screen:
        return Screen(
            self.kernel.gamma, self.vectors, self.class_sizes, self.coefficients, self.biases
        )

    def _like_vectors(self, X: Matrix) -> Matrix:
        if issparse(self.vectors):
            return csr_array(X)
        return X.toarray() if issparse(X) else X

    def _vote(self, values: Floats, first_wins_ties: bool) -> Floats:
        """Each class's duels won, plus a fraction that grows with its summed decision values."""
        n_classes = len(self.class_sizes)
        if n_classes == 2:
            return np.hstack([-values, values])
        first, second = np.eye(n_classes)[np.array(np.triu_indices(n_classes, 1))]
        votes = (values > 0) @ (second - first) + first.sum(axis=0)
        strength = values @ (second - first)
        scores = votes + strength / (3 * (np.abs(strength) + 1))
        if first_wins_ties:
            tied = np.flatnonzero(scores.argmax(axis=1) != votes.argmax(axis=1))
            scores[tied, votes[tied].argmax(axis=1)] = scores[tied].max(axis=1) + 1e-6
        return scores


def _blocks(X: Matrix, values_per_row: int) -> Iterator[slice]:
    size = max(_BLOCK_VALUES // max(values_per_row, 1), 64)
    return (slice(start, start + size) for start in range(0, X.shape[0], size))
