"""Hands the solver its kernel rows, within a memory budget."""

import threading
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse

from surefit._arrays import Array, Floats, Indices, Matrix
from surefit._compile import vectorised
from surefit._errors import InputError
from surefit._threads import stop_if_cancelled
from surefit.svm import smo
from surefit.svm.kernels import Kernel, centred, squared_norms
from surefit.svm.training_set import TrainingSet

# From this many columns on, one BLAS product beats computing only the rows that are needed.
_WIDE_FOR_ONE_FIT = 96
_WIDE_FOR_A_SEARCH = 12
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
        self._norms = norms / self._unit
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
        wide = n_features >= (_WIDE_FOR_A_SEARCH if self.searching else _WIDE_FOR_ONE_FIT)
        if wide and 2 * n * n <= self._room:
            self._room -= n * n
            self._products = scaled @ scaled.T
            if self._family == "rbf":
                _dots_to_distances(self._products, scaled)
        self._features = np.ascontiguousarray(scaled.T)

    def buffer(self, name: str, size: int, dtype: type) -> Array:
        """This thread's working memory. Fresh pages would cost more than filling them does."""
        buffers = vars(self._buffers)
        if name not in buffers or len(buffers[name]) < size:
            buffers.pop(name, None)
            buffers[name] = np.empty(size + size // 8, dtype)
        return buffers[name][:size]

    def matrix(self, kernel: Kernel, spans: Indices, members: Indices) -> "KernelMatrix":
        """The kernel matrix of two runs of rows, valid until this thread asks for another."""
        with self._lock:
            if self._features is None:
                self._prepare()
        assert self._features is not None
        n, gamma = len(members), kernel.gamma * self._unit
        if kernel.name == "rbf":
            degree, diagonal, gamma = 0, np.zeros(n), min(gamma, _LARGEST_KERNEL_VALUE)
        else:
            with np.errstate(over="ignore"):
                diagonal = (gamma * self._norms[members] + kernel.coef0) ** kernel.degree
            degree = kernel.degree
            if not diagonal.max() < _LARGEST_KERNEL_VALUE:
                raise KernelOverflowError(
                    "The kernel's values are too large to compute with. "
                    "Scale the columns first, for instance with StandardScaler."
                )
        slots = min(max(self._room // self._memory.threads // n, 1), n)
        cache = self.buffer("cache", slots * n, np.float32).reshape(slots, n)
        bookkeeping = np.full(n, -1, np.intp), np.zeros(slots + 1, np.intp)
        shape = gamma, float(kernel.coef0), degree, diagonal
        rows = smo.KernelRows(
            self._features, self._sparse, self._products, spans, *shape, cache, *bookkeeping
        )
        return KernelMatrix(self, rows)


class KernelOverflowError(InputError):
    """The kernel's values do not fit in single precision."""


class KernelMatrix:
    """One problem's kernel matrix."""

    def __init__(self, gram: Gram, rows: smo.KernelRows) -> None:
        self.gram, self.rows = gram, rows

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

    def lower_triangle(self, indices: Indices, dtype: type) -> Array:
        """The lower triangle of K[indices][:, indices], valid until the next call."""
        size = len(indices)
        out: Array = self.gram.buffer("triangle", size * size, np.float64).view(dtype)
        out = out[: size * size].reshape(size, size)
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
        size = min(len(beta) + 32, smo.WORKING_SET)
        scratch = self.gram.buffer("working set", size * size, np.float32)
        steps = 0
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
        row = products[i]
        for k in range(len(X)):
            row[k] = norms[i] + norms[k] - np.float32(2.0) * row[k]
        close = norms[i] / 16  # nearer than this, the subtraction has cancelled too many digits
        for k in range(len(X)):
            if row[k] <= close:
                distance = np.float32(0.0)
                for f in range(X.shape[1]):
                    distance += (X[i, f] - X[k, f]) * (X[i, f] - X[k, f])
                row[k] = distance
