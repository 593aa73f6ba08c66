"""A fitted one-versus-one SVM as plain arrays, and how it predicts."""

from dataclasses import dataclass

import numpy as np

from surefit._arrays import Floats, Indices
from surefit.svm.kernels import Kernel

_BLOCK_VALUES = 2**18  # kernel values at a time: few enough to stay in the processor's cache


@dataclass(frozen=True)
class Machine:
    """Pairs of classes come in the order (0, 1), (0, 2), ..., and are positive for the second."""

    kernel: Kernel
    vectors: Floats  # the support vectors, class by class
    class_sizes: Indices  # support vectors in each class
    coefficients: Floats  # [j, v]: vector v's weight against the j-th of the other classes
    biases: Floats
    normals: Floats | None  # each pair's w, for the linear kernel

    def pair_values(self, X: Floats) -> Floats:
        if self.normals is not None:
            return X @ self.normals.T + self.biases
        n_classes = len(self.class_sizes)
        first, second = np.triu_indices(n_classes, 1)
        stops = np.cumsum(self.class_sizes)
        values = np.empty((len(X), len(first)))
        rows = max(_BLOCK_VALUES // max(len(self.vectors), 1), 64)
        for start in range(0, len(X), rows):
            kernel = self.kernel.matrix(X[start : start + rows], self.vectors)
            sums = np.stack(
                [
                    self.coefficients[:, stop - size : stop] @ kernel[:, stop - size : stop].T
                    for size, stop in zip(self.class_sizes, stops, strict=True)
                ]
            )
            values[start : start + rows] = (sums[first, second - 1] + sums[second, first]).T
        return values + self.biases

    def class_scores(self, X: Floats, first_wins_ties: bool) -> Floats:
        """Each class's duels won, plus a fraction that grows with its summed decision values."""
        n_classes = len(self.class_sizes)
        first, second = np.eye(n_classes)[np.array(np.triu_indices(n_classes, 1))]
        scores = np.empty((len(X), n_classes))
        rows = max(16 * _BLOCK_VALUES // len(first), 64)
        for start in range(0, len(X), rows):
            values = self.pair_values(X[start : start + rows])
            votes = (values > 0) @ (second - first) + first.sum(axis=0)
            strength = values @ (second - first)
            block = votes + strength / (3 * (np.abs(strength) + 1))
            if first_wins_ties:
                tied = np.flatnonzero(block.argmax(axis=1) != votes.argmax(axis=1))
                block[tied, votes[tied].argmax(axis=1)] = block[tied].max(axis=1) + 1e-6
            scores[start : start + rows] = block
        return scores
