"""A fitted one-versus-one SVM as plain arrays, and how it predicts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.sparse import csr_array, issparse

from surefit.data.dataset import Dataset
from surefit.learners.svm.kernels import Kernel
from surefit.learners.svm.link import vote
from surefit.learners.svm.screening import Screen
from surefit.model.product_kernel import Products
from surefit.model.shapley import BACKGROUND, DRAWS
from surefit.model.terms import Attribution, Linear, Term
from surefit.numerics.arrays import Floats, Indices, Matrix, dense, spaced
from surefit.numerics.saved import expect, expect_array

_BLOCK_VALUES = 2**20
_WORTH_SCREENING = 20_000  # kernel values


@dataclass(frozen=True)
class SupportVectors(Term):
    """Its outputs are the pairs of classes, which come as (0, 1), (0, 2), ...

    Each is positive for its second class.
    """

    kernel: Kernel
    vectors: Matrix  # the support vectors, class by class
    class_sizes: Indices  # support vectors in each class
    coefficients: Floats  # [j, v]: vector v's weight against the j-th of the other classes
    biases: Floats
    normals: Floats | None  # each pair's w, for a linear or precomputed kernel

    def outputs(self, rows: Dataset) -> Floats:
        return self.pair_values(rows.values)

    @cached_property
    def simplest(self) -> Term:
        """A linear kernel needs no support vectors."""
        if self.kernel.name != "linear" or self.normals is None:
            return self
        return Linear(self.normals, self.biases, np.ravel(self.vectors.mean(axis=0)))

    def attribution(self, rows: Dataset, sources: Indices) -> Attribution | None:
        """Against the support vectors, which are the only rows that it keeps."""
        if self.kernel.name != "rbf":
            return None
        vectors = dense(self.vectors)
        middle, metric = np.median(vectors, axis=0), [np.inf, 0, self.kernel.gamma]
        shape = np.tile(metric, (len(sources), 1)), sources, spaced(vectors, BACKGROUND) - middle
        products = Products(vectors - middle, self.by_pair(), *shape)
        points = np.clip(dense(rows.values) - middle, -1e15, 1e15)
        return Attribution(products.mean + self.biases, partial(products.values, points))

    def background(self, n_inputs: int) -> Floats | None:
        return dense(spaced(self.vectors, DRAWS)) if self.kernel.has_gamma else None

    def by_pair(self) -> csr_array:
        """The coefficients as support vectors by pairs of classes."""
        size = len(self.class_sizes)
        pairs, upper = np.zeros((size, size), np.intp), np.triu_indices(size, 1)
        pairs[upper] = pairs.T[upper] = np.arange(len(upper[0]))
        own = pairs[~np.eye(size, dtype=bool)].reshape(size, -1).repeat(self.class_sizes, axis=0)
        entries = self.coefficients.T.ravel(), (np.indices(own.shape)[0].ravel(), own.ravel())
        return csr_array(entries, (len(own), len(upper[0])))

    def check_shapes(self, n_inputs: int, n_outputs: int) -> None:
        sizes, count = (
            expect_array(self.class_sizes, "i", (None,), "classes"),
            self.vectors.shape[0],
        )
        expect(0 < n_outputs == math.comb(len(sizes), 2), "classes")
        expect(sizes.min() >= 0 and sum(sizes.tolist()) == count, "classes")
        expect(
            self.vectors.shape[1:] == (0 if self.kernel.name == "precomputed" else n_inputs,),
            "vectors",
        )
        expect_array(
            np.ravel(self.vectors.data if issparse(self.vectors) else self.vectors),
            "f",
            (None,),
            "vectors",
        )
        expect_array(self.coefficients, "f", (len(sizes) - 1, count), "coefficients")
        expect_array(self.biases, "f", (n_outputs,), "biases")
        if self.normals is not None or not self.kernel.has_gamma:
            expect_array(self.normals, "f", (n_outputs, n_inputs), "normals")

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
            scores[rows] = vote(self.pair_values(X[rows]), len(self.class_sizes), first_wins_ties)
        return scores

    def winners(self, X: Matrix, first_wins_ties: bool) -> Indices:
        dense_rbf = self.kernel.name == "rbf" and not issparse(X) and not issparse(self.vectors)
        if not dense_rbf or X.shape[0] * self.vectors.shape[0] < _WORTH_SCREENING:
            return self.scores(X, first_wins_ties).argmax(axis=1)
        winners = self._screen.clear_winners(X)
        if len(close := np.flatnonzero(winners < 0)):
            winners[close] = self.scores(X[close], first_wins_ties).argmax(axis=1)
        return winners

    @cached_property
    def _screen(self) -> Screen:
        return Screen(
            self.kernel.gamma, self.vectors, self.class_sizes, self.coefficients, self.biases
        )

    def _like_vectors(self, X: Matrix) -> Matrix:
        if issparse(self.vectors):
            return csr_array(X)
        return X.toarray() if issparse(X) else X


def _blocks(X: Matrix, values_per_row: int) -> Iterator[slice]:
    size = max(_BLOCK_VALUES // max(values_per_row, 1), 64)
    return (slice(start, start + size) for start in range(0, X.shape[0], size))
