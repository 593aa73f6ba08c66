"""Plain data that every layer shares: arrays, coded tables and read-only records."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

Array = NDArray[Any]
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Matrix = Any  # dense Floats, or a scipy CSR array


def is_missing(value: Any) -> bool:
    return not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT")


def members_of(homes: Indices, n_cells: int) -> list[Indices]:
    """Each cell's rows in order, given each row's cells."""
    order = np.argsort(homes.ravel(), kind="stable") // homes.shape[1]
    return np.split(order, np.cumsum(np.bincount(homes.ravel(), minlength=n_cells))[:-1])


_MANY = 1000


def numbered(values: Array) -> Indices:
    """Each value's place among the distinct ones. Missing values share the last."""
    values, head = np.asarray(values), np.asarray(values[:200])
    if values.ndim == 1 and values.dtype.kind in "fiub" and 2 * len(np.unique(head)) < len(head):
        # Sorting indices is slow among ties, and counting is quicker still than sorting values.
        if values.dtype.kind == "f" or not 0 <= values.min() <= values.max() < _MANY:
            return np.searchsorted(np.unique(values), values)
        places = values.astype(np.intp, copy=False)
        return (np.cumsum(np.bincount(places) > 0) - 1)[places]
    return np.unique(values, return_inverse=True)[1]


def first_rows(levels: Indices) -> Indices:
    """For each level, the row where it first occurs."""
    first = np.full(levels.max() + 1, len(levels))
    np.minimum.at(first, levels, np.arange(len(levels)))
    return first


def squared_norms(X: Matrix) -> Floats:
    return X.multiply(X).sum(axis=1) if issparse(X) else np.einsum("ij,ij->i", X, X)


def typical_row(X: Matrix) -> Floats:
    """A cheap centre that outliers do not move: the column medians of a few rows."""
    if issparse(X) or len(X) == 0:
        return np.zeros(X.shape[1])
    sample = np.sort(X[:: 1 + len(X) // 32], axis=0)
    return sample[len(sample) // 2]


def first_of_each(keys: Array) -> Array:
    first = np.zeros(len(keys), bool)
    first[np.unique(keys, return_index=True)[1]] = True
    return first


def rarest(sizes: Array) -> int:
    """The place of the smallest class that has a row. Of equals, the last, as "yes" and 1 are."""
    return len(sizes) - 1 - int(np.where(sizes > 0, sizes, np.inf)[::-1].argmin())


def some_of(n: int, most: int) -> Indices:
    """At most so many of n places, in order."""
    return np.sort(np.random.default_rng(0).choice(n, min(n, most), replace=False))
