"""Hands the solver its kernel rows, within a memory budget."""

import threading
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse

from surefit.core.compilation import vectorised
from surefit.core.data import Array, Floats, Indices, Matrix
from surefit.core.errors import InputError
from surefit.core.rows import squared_norms
from surefit.core.threads import stop_if_cancelled
from surefit.svm import smo
from surefit.svm.kernels import Kernel, centred
from surefit.svm.training_set import Pair, TrainingSet

# From this many columns on, one BLAS product beats computing only the rows that are needed.
_WIDE_FOR_ONE_FIT = 96
_WIDE_FOR_A_SEARCH = 16  # or for a short table whose rows each serve several pairs
_SHORT = 1500
_STRIP = 256
_LARGEST_KERNEL_VALUE = 1e30
_DENSE = smo.SparseRows(*(np.empty(0, kind) for kind in [np.intp, np.intp, float] * 2 + [float]))


@dataclass(frozen=True)
class Memory:
    megabytes: float
    threads: int = 1


class Gram:
    """What all kernels of one family share on one training set. It is prepared on first use."""

    def __init__(
        self, data: TrainingSet, family: str, memory: Memory, searching: bool = False
    ) -> None:
        self.data, self._family, self._memory, self.searching = data, family, memory, searching
        self._buffers, self._lock = threading.local(), threading.Lock()
        self._features: Array | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Gram, (replace(self.data), self._family, self._memory, self.searching)

    @cached_property
    def X(self) -> Matrix:
        """The bias absorbs a shift, except in a polynomial kernel."""
        return self.data.X if self._family == "poly" else centred(self.data.X)

    def _prepare(self) -> None:
        (n, n_features), norms = self.X.shape, squared_norms(self.X)
        self._unit = float(norms.mean()) or 1.0
        self._norms, self._zeros = norms / self._unit, np.zeros(n)
        self._room = int(self._memory.megabytes * 2**20 / 4)
        self._products, self._sparse = np.empty((0, 0), np.float32), _DENSE
        if issparse(self.X):
            by_row = self.X / np.sqrt(self._unit)
            by_column = by_row.tocsc()
            arrays = [
                (m.indptr.astype(np.intp), m.indices.astype(np.intp), m.data)
                for m in (by_row, by_column)
            ]
            self._sparse = smo.SparseRows(*arrays[0], *arrays[1], self._norms)
            self._features = np.empty((0, 0), np.float32)
            return
        scaled = np.multiply(self.X, self._unit**-0.5, out=np.empty(self.X.shape, np.float32))
        reused = self.searching or (n < _SHORT and self.data.codes[-1] > 1)
        wide = n_features >= (_WIDE_FOR_A_SEARCH if reused else _WIDE_FOR_ONE_FIT)
        if wide and 2 * n * n <= self._room:
            self._room -= n * n
            self._products = np.empty((n, n), np.float32)
            for start in range(0, n, _STRIP):  # the lower half only
                rows, stop = slice(start, start + _STRIP), start + _STRIP
                np.matmul(scaled[rows], scaled[:stop].T, out=self._products[rows, :stop])
            if self._family == "rbf":
                _dots_to_distances(self._products, scaled)
            _mirror(self._products)
        self._features = np.ascontiguousarray(scaled.T)

    def buffer(self, name: str, size: int, dtype: type) -> Array:
        """This thread's working memory. Fresh pages would cost more than filling them does."""
        buffers = vars(self._buffers)
        if name not in buffers or len(buffers[name]) < size:
            buffers.pop(name, None)
            buffers[name] = np.empty(size, dtype)
        return buffers[name][:size]

    def scratch(self, n: int) -> Array:
        """Room for SMO's working set, in a problem of n rows."""
        return self.buffer("working set", min(n + 32, smo.WORKING_SET) ** 2, np.float32)

    def rows(self, kernel: Kernel, n: int) -> smo.KernelRows:
        """What `smo.restrict` needs for problems of up to n rows. One at a time on each thread."""
        with self._lock:
            if self._features is None:
                self._prepare()
        assert self._features is not None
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
        slots = min(max(self._room // self._memory.threads // n, 1), n)
        cache = self.buffer("cache", slots * n, np.float32).reshape(1, -1)
        shape = gamma, float(kernel.coef0), degree, diagonal
        spare, none = self.buffer("spare", len(diagonal), np.float32), _DENSE.rows
        return smo.KernelRows(
            self._features, self._sparse, self._products, none, *shape, cache, none, none, spare
        )


class KernelOverflowError(InputError):
    """The kernel's values do not fit in single precision."""


class KernelMatrix:
    """One problem's kernel matrix."""

    def __init__(self, gram: Gram, kernel: Kernel, pair: Pair) -> None:
        self.gram, self.rows = gram, smo.restrict(gram.rows(kernel, len(pair.rows)), pair.spans)

    @property
    def diagonal(self) -> Floats:
        return self.rows.diagonal + (self.rows.degree == 0)

    def subtract_product(self, beta: Floats, out: Floats) -> Floats:
        """out -= K beta, up to a constant that is zero where sum(beta) is."""
        indices = beta.nonzero()[0]
        batch = 1 + 10**9 // (len(beta) * max(len(self.rows.features), 20))
        for start in range(0, len(indices), batch):
            stop_if_cancelled()
            part = indices[start : start + batch]
            smo.subtract_product(self.rows, part, beta[part], out)
        return out

    def block(self, left: Indices, right: Indices) -> Floats:
        out = np.empty((len(left), len(right)))
        smo.copy_block(self.rows, left, right, False, out)
        return out

    def lower_triangle(self, indices: Indices) -> Floats:
        """The lower triangle of K[indices][:, indices], valid until the next call."""
        size = len(indices)
        out = self.gram.buffer("triangle", size * size, np.float64).reshape(size, size)
        smo.copy_block(self.rows, indices, indices, True, out)
        return out

    def descend(
        self,
        box: tuple[Floats, Floats, Floats],
        beta: Floats,
        gradient: Floats,
        tolerance: float,
        max_steps: int,
    ) -> tuple[int, bool]:
        """Run SMO on (ridge, lower, upper). Returns the steps taken, and whether it converged."""
        steps, scratch = 0, self.gram.scratch(len(beta))
        while True:
            stop_if_cancelled()
            taken, violation = smo.descend(
                self.rows, *box, beta, gradient, tolerance, max_steps - steps, scratch
            )
            steps += taken
            if steps >= max_steps or not tolerance < violation < np.inf:
                return steps, violation <= tolerance


@vectorised
def _dots_to_distances(products: Array, X: Array) -> None:
    norms = np.empty(len(X), np.float32)
    for i in range(len(X)):
        norms[i] = products[i, i]
    for i in range(len(X)):
        # Nearer than `close`, the subtraction has cancelled too many digits.
        row, own, close, n_close = products[i], norms[i], norms[i] / np.float32(16.0), 0
        for k in range(i):
            row[k] = own + norms[k] - np.float32(2.0) * row[k]
            n_close += row[k] <= close
        row[i] = 0.0
        for k in range(i if n_close else 0):
            if row[k] <= close:
                distance = np.float32(0.0)
                for f in range(X.shape[1]):
                    distance += (X[i, f] - X[k, f]) * (X[i, f] - X[k, f])
                row[k] = distance


@vectorised
def _mirror(matrix: Array) -> None:
    """Copy the lower triangle to the upper, in tiles that stay in the processor's cache."""
    n, tile = len(matrix), 64
    for top in range(0, n, tile):
        for left in range(top, n, tile):
            for i in range(top, min(top + tile, n)):
                for k in range(max(left, i + 1), min(left + tile, n)):
                    matrix[np.uintp(i), np.uintp(k)] = matrix[np.uintp(k), np.uintp(i)]
