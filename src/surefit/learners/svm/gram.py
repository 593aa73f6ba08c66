"""Hands the solver its kernel rows, within a memory budget."""

import threading
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from surefit.learners.svm import kernel_rows, smo
from surefit.learners.svm.kernels import Kernel, centred
from surefit.learners.svm.training_set import Pair, TrainingSet
from surefit.numerics.arrays import Array, Floats, Indices, Matrix, squared_norms
from surefit.numerics.errors import InputError
from surefit.numerics.threads import stop_if_cancelled

MAX_FACTORED_ROWS = 4000  # a Cholesky factor of this size takes 128 MB and under a second
# From this many columns on, one BLAS product beats computing only the rows that are needed.
_WIDE_FOR_ONE_FIT = 160
_WIDE_FOR_A_SEARCH = 24
_SPARSE_COST, _LEAST_SAVING = 15, 16  # of a sparse product, and of having any, in dense products
_STRIP = 128
_LARGEST_KERNEL_VALUE = 1e30
_BATCH_WORK = 10**9  # multiplications for each of AT_ONCE rows, between looks at Ctrl-C


@dataclass(frozen=True)
class Memory:
    """The budget for all threads' kernel values and factors."""

    megabytes: float
    threads: int = 1

    @classmethod
    def shared(cls, megabytes: float, threads: int, pair_rows: int) -> "Memory":
        """With no more threads than have room for a factor and some kernel rows, but two."""
        room = int(megabytes * 2**18 / (1.25 * _factor_size(pair_rows)))
        return cls(megabytes, min(threads, max(room, 2)))


def _factor_size(n: int) -> int:
    """In single-precision values."""
    return 2 * min(n, MAX_FACTORED_ROWS) ** 2


class Gram:
    """What all kernels of one family share on one training set. It is prepared on first use."""

    def __init__(
        self, data: TrainingSet, family: str, memory: Memory, searching: bool = False
    ) -> None:
        self.data, self._family, self._memory, self.searching = data, family, memory, searching
        self._buffers, self._lock = threading.local(), threading.Lock()
        self._source: Array | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Gram, (replace(self.data), self._family, self._memory, self.searching)

    @cached_property
    def X(self) -> Matrix:
        """The bias absorbs a shift, except in a polynomial kernel."""
        return self.data.X if self._family in ("poly", "precomputed") else centred(self.data.X)

    def _prepare(self) -> Array:
        self._room = int(self._memory.megabytes * 2**20 / 4)
        self._has_products, self._sparse = self._family == "precomputed", _NO_SPARSE_ROWS
        if self._has_products:
            values = self.X.take(self.data.origin, axis=1)
            self._unit = float(np.abs(values).max()) or 1.0
            values /= self._unit
            self._norms = values.diagonal().copy()
            return values.astype(np.float32)
        (n, n_features), norms = self.X.shape, squared_norms(self.X)
        self._unit = float(norms.mean()) or 1.0
        self._norms, self._zeros = norms / self._unit, np.zeros(n)
        if issparse(self.X):
            self._sparse = _sparse_rows(self.X, self._unit)
            return np.empty((0, 0), np.float32)
        X, n_classes = self.X, len(self.data.class_starts) - 1
        savings = _sparse_savings(X, n_classes)
        wide = _WIDE_FOR_A_SEARCH if self.searching else _WIDE_FOR_ONE_FIT + savings.sum()
        if n_features >= wide and 2 * n * n <= self._room:
            self._room, self._has_products = self._room - n * n, True
            scaled = np.multiply(X, self._unit**-0.5, out=np.empty(X.shape, np.float32))
            return _all_products(scaled, self._family == "rbf")
        if savings.sum() > _LEAST_SAVING * n_classes / 2:
            thin = savings > 0
            rows, columns = np.divmod(np.flatnonzero((X != 0) & thin), n_features)
            cells = X[rows, columns], columns, np.searchsorted(rows, np.arange(n + 1))
            X, self._sparse = X[:, ~thin], _sparse_rows(csr_array(cells, X.shape), self._unit)
        features = np.zeros(
            (X.shape[1] + -X.shape[1] % kernel_rows.FEATURES_AT_ONCE, n), np.float32
        )
        np.multiply(X.T, self._unit**-0.5, out=features[: X.shape[1]])
        return features

    def buffer(self, name: str, size: int, dtype: type) -> Array:
        """This thread's working memory. Fresh pages would cost more than filling them does."""
        buffers = vars(self._buffers)
        if name not in buffers or len(buffers[name]) < size:
            self.release(name)
            buffers[name] = np.empty(size, dtype)
        return buffers[name][:size]

    def release(self, name: str) -> None:
        vars(self._buffers).pop(name, None)

    def rows(self, kernel: Kernel, n: int) -> kernel_rows.KernelRows:
        """For problems of up to n rows, one at a time on each thread."""
        with self._lock:
            if self._source is None:
                self._source = self._prepare()
        gamma = kernel.gamma * self._unit
        if kernel.name == "rbf":
            degree, diagonal, gamma = 0, self._zeros, min(gamma, _LARGEST_KERNEL_VALUE)
        else:
            with np.errstate(over="ignore"):
                degree, diagonal = (
                    kernel.degree,
                    (gamma * self._norms + kernel.coef0) ** kernel.degree,
                )
            if not diagonal.max() < _LARGEST_KERNEL_VALUE:
                raise KernelOverflowError(
                    "The kernel's values are too large to compute with. "
                    "Scale the columns first, for instance with StandardScaler."
                )
        share = self._room // self._memory.threads
        slots = min(max(max(share - _factor_size(n), share // 5) // n, kernel_rows.FEWEST_SLOTS), n)
        size, four = len(diagonal), kernel_rows.AT_ONCE
        return kernel_rows.KernelRows(
            self._source,
            self._has_products,
            self._sparse._replace(dots=np.zeros(len(self._sparse.squared_norms))),
            gamma,
            float(kernel.coef0),
            degree,
            diagonal,
            self.buffer("cache", slots * n, np.float32),
            self.buffer("spare", four * size, np.float32).reshape(four, size),
            np.empty((kernel_rows.INDEX_ROWS, max(n, 2 * four)), np.intp),
        )

    def workspace(self, n: int) -> smo.Workspace:
        """Room for SMO's working set, in a problem of n rows."""
        size = smo.WORKING_SET
        return smo.Workspace(
            self.buffer("block", min(n + 32, size) ** 2, np.float32),
            np.empty((4, size), np.float32),
            np.empty((4, size), np.intp),
            np.empty(size),
        )


def _sparse_savings(X: Floats, n_classes: int) -> Floats:
    """The share of each column's work that goes if it is kept sparse, as a category's may be.

    Sparse columns are multiplied for all rows, and dense ones only for a pair of classes.
    """
    shares = (X[:: 1 + len(X) // 128] != 0).mean(axis=0)
    return np.maximum(1 - _SPARSE_COST * shares**2 * n_classes / 2, 0)


def _sparse_rows(X: Any, unit: float) -> kernel_rows.SparseFeatures:
    def entries(X: Any) -> tuple[Indices, Indices, Floats]:
        return X.indptr.astype(np.intp), X.indices.astype(np.intp), X.data * unit**-0.5

    by_row, by_column = entries(X), entries(X.tocsc())
    norms = np.bincount(by_column[1], by_column[2] ** 2, X.shape[0]).astype(np.float64)
    return kernel_rows.SparseFeatures(*by_row, *by_column, norms, np.empty(0))


_NO_SPARSE_ROWS = _sparse_rows(csr_array((0, 1)), 1.0)


def _all_products(X: Array, distances: bool) -> Array:
    """Every two rows' squared distance, or their dot product."""
    products, norms = np.empty((len(X), len(X)), np.float32), np.einsum("ij,ij->i", X, X)
    for start in range(0, len(X), _STRIP):
        stop_if_cancelled()
        rows, stop = slice(start, start + _STRIP), start + _STRIP
        strip = (-2 * X[rows] if distances else X[rows]) @ X[:stop].T
        if distances:
            strip += norms[rows, None] + norms[:stop]
            # Between close rows, the subtraction has cancelled too many digits.
            close = np.flatnonzero(strip <= norms[rows, None] / 16)
            for part in np.array_split(close, 1 + len(close) * X.shape[1] // 2**20):
                first, second = np.divmod(part, strip.shape[1])
                gaps = X[start + first] - X[second]
                strip[first, second] = np.einsum("ij,ij->i", gaps, gaps)
        products[rows, :stop], products[:start, rows] = strip, strip[:, :start].T
    return products


class KernelOverflowError(InputError):
    """The kernel's values do not fit in single precision."""


class KernelMatrix:
    """One problem's kernel matrix."""

    def __init__(self, gram: Gram, kernel: Kernel, pair: Pair) -> None:
        self.gram, self.rows = gram, gram.rows(kernel, len(pair.rows))
        kernel_rows.restrict(self.rows, pair.spans)
        self.stored_diagonal = self.rows.diagonal[pair.rows]
        self._constant = float(self.rows.degree == 0)
        self.diagonal = self.stored_diagonal + self._constant

    def subtract_product(self, beta: Floats, out: Floats, backwards: bool = False) -> Floats:
        """out -= K beta, up to a constant that is zero where sum(beta) is."""
        indices = beta.nonzero()[0][:: -1 if backwards else 1].copy()
        row_work = len(beta) * max(self.gram.X.size // self.gram.X.shape[0], 20)
        batch = kernel_rows.AT_ONCE * (1 + _BATCH_WORK // row_work)
        for start in range(0, len(indices), batch):
            stop_if_cancelled()
            part = indices[start : start + batch]
            kernel_rows.subtract_from_python(self.rows, part, beta[part], out)
        return out

    def block(self, left: Indices, right: Indices) -> Floats:
        return self._copy(left, right, len(right), np.empty((len(left), len(right))))

    def lower_triangle(self, indices: Indices, dtype: type = np.float64) -> Array:
        """The lower triangle of K[indices][:, indices], valid until the next call."""
        size = len(indices)
        space: Array = self.gram.buffer("triangle", size * size, np.float64).view(dtype)
        return self._copy(indices, indices, 1, space[: size * size].reshape(size, size))

    def _copy(self, left: Indices, right: Indices, width: int, out: Array) -> Array:
        cache, index, done = self.rows.cache, self.rows.book, 0
        ahead = min(len(cache) // len(self.diagonal) // 2 + 1, _STRIP)
        while True:
            done += kernel_rows.copy_cached(
                cache, index, left[done:], right, width + done, self._constant, out[done:]
            )
            if done == len(left):
                return out
            stop_if_cancelled()
            missing = left[done : done + ahead]
            missing = missing[index[kernel_rows.SLOT_OF_ROW, missing] < 0]
            kernel_rows.subtract_from_python(self.rows, missing, self.diagonal, np.empty(0))

    def descend(
        self,
        box: tuple[Floats, Floats, Floats],
        beta: Floats,
        gradient: Floats,
        tolerance: float,
        max_steps: int,
    ) -> tuple[int, bool]:
        """Run SMO on (ridge, lower, upper). Returns the steps taken, and whether it converged."""
        steps, space = 0, self.gram.workspace(len(beta))
        while True:
            stop_if_cancelled()
            taken, violation = smo.descend(
                self.rows, *box, beta, gradient, tolerance, max_steps - steps, space
            )
            steps += taken
            if steps >= max_steps or not tolerance < violation < np.inf:
                return steps, violation <= tolerance
