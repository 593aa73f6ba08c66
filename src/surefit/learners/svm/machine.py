"""A fitted one-versus-one SVM as plain arrays, and how it predicts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.sparse import csr_array, issparse

from surefit.data.dataset import Dataset
from surefit.learners.quantiles import FEWEST_ROWS
from surefit.learners.svm.kernels import KERNELS, Kernel
from surefit.learners.svm.link import vote
from surefit.learners.svm.screening import Screen
from surefit.model.product_kernel import Products
from surefit.model.shapley import DRAWS
from surefit.model.terms import BACKGROUND, Attribution, Linear, Term
from surefit.numerics.arrays import Array, Floats, Indices, Matrix, dense, spaced
from surefit.numerics.errors import InputError
from surefit.numerics.expression import (
    Expression,
    concatenate,
    constant,
    lookup,
    stack,
    weighted_sum,
)
from surefit.numerics.formatting import listed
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

    @property
    def holds_rows(self) -> bool:
        return self.kernel.name != "precomputed"

    def outputs(self, rows: Dataset) -> Floats:
        return self.pair_values(rows.values)

    def expression(self, x: Expression) -> Expression:
        if self.kernel.name not in KERNELS:
            raise InputError(f"An export cannot compute your own kernel. Use {listed(KERNELS)}.")
        size = len(self.class_sizes)
        return pairs_expression(x, [(np.arange(size), self)], constant(0), size)

    @cached_property
    def simplest(self) -> Term:
        """A linear kernel needs no support vectors."""
        if self.kernel.name != "linear" or self.normals is None:
            return self
        return Linear(self.normals, self.biases, np.ravel(self.vectors.mean(axis=0)))

    def without_rows(self) -> "SupportVectors":
        """A linear machine, with one row in place of its support vectors: their mean, if enough."""
        count = self.vectors.shape[0]
        if self.kernel.name != "linear" or count < self.class_sizes.sum():
            return self
        mean = np.reshape(self.vectors.mean(axis=0), (1, -1)) * (count >= FEWEST_ROWS)
        return replace(self, vectors=mean, coefficients=self.coefficients[:, :0])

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
        is_bare = self.kernel.name == "linear" and count == 1 and not self.coefficients.size
        expect(sizes.min() >= 0 and (is_bare or sum(sizes.tolist()) == count), "classes")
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
        expect_array(
            self.coefficients, "f", (len(sizes) - 1, 0 if is_bare else count), "coefficients"
        )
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


def pairs_expression(
    x: Expression,
    machines: Sequence[tuple[Indices, SupportVectors | None]],
    chosen: Expression,
    size: int,
) -> Expression:
    """As `pair_values`, by the chosen machine. Each comes with its own among `size` classes."""
    kernel = next((machine.kernel for _, machine in machines if machine), Kernel("linear"))
    gamma = lookup([machine.kernel.gamma if machine else 1.0 for _, machine in machines], chosen)
    *parts, biases = zip(*(_by_owner(*each, size, x.shape[0]) for each in machines), strict=True)
    vectors, owners, weights = map(np.concatenate, parts)
    homes = np.repeat(range(len(machines)), list(map(len, parts[0])))
    if kernel.name == "rbf":
        middle = np.median(vectors[weights.any(axis=1)], axis=0) if weights.any() else 0
        x, vectors = x - middle, vectors - middle  # or a large offset would cancel the distances
        vectors = np.column_stack([vectors, np.square(vectors).sum(axis=1), np.ones(len(vectors))])
        x = concatenate([2 * x, [-1], -(x @ x)[None]])
    x = x * gamma if kernel.has_gamma else x

    def value(vector: Expression) -> Expression:
        if kernel.name == "rbf":
            return (x @ vector).clip(high=0).exp()
        return (x @ vector + kernel.coef0) ** kernel.degree if kernel.has_gamma else x @ vector

    def of_class(own: Array) -> Expression:
        starts = np.searchsorted(homes[own], np.arange(len(machines) + 1))
        return weighted_sum(value, vectors[own], weights[own], starts, chosen)

    sums, (first, second) = (
        stack(of_class(owners == k) for k in range(size)),
        np.triu_indices(size, 1),
    )
    return sums[first, second] + sums[second, first] + lookup(biases, chosen)


def _by_owner(
    classes: Indices, machine: SupportVectors | None, size: int, width: int
) -> tuple[Floats, Indices, Floats, Floats]:
    """Vectors, their classes, their weights against each class, and each pair's bias."""
    biases, units = np.zeros((size, size)), np.eye(size)
    vectors, owners, weights = np.zeros((0, width)), classes[:0], units[:0]
    if machine:
        first, second = (classes[each] for each in np.triu_indices(len(classes), 1))
        biases[first, second] = machine.biases
        if machine.normals is not None:  # each pair's normal stands as its only vector
            vectors, owners, weights = machine.normals, first, units[second]
        else:
            vectors, owners = dense(machine.vectors), classes.repeat(machine.class_sizes)
            weights = np.zeros((len(owners), size))
            rivals = np.isin(range(size), classes) & (np.arange(size) != owners[:, None])
            weights[rivals] = machine.coefficients.T.ravel()
    absent = np.setdiff1d(range(size), owners)  # each gets a vector of no weight, to sum over
    vectors, weights = (np.pad(each, [(0, len(absent)), (0, 0)]) for each in (vectors, weights))
    return vectors, np.append(owners, absent), weights, biases[np.triu_indices(size, 1)]


def _blocks(X: Matrix, values_per_row: int) -> Iterator[slice]:
    size = max(_BLOCK_VALUES // max(values_per_row, 1), 64)
    return (slice(start, start + size) for start in range(0, X.shape[0], size))
