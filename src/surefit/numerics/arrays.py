"""Names for the kinds of array, and small functions over them."""

from functools import cache
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from surefit.numerics.errors import MAX_FILLED_CELLS, InputError

Array = NDArray[Any]
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Matrix = Any  # dense Floats, or a scipy CSR array

_MANY = 1000


def is_sparse(X: Any) -> bool:
    """SciPy's parts are slow to import, so code that predicting needs loads them on first use."""
    return hasattr(X, "tocsr") and scipy.sparse.issparse(X)


def is_missing(value: Any) -> bool:
    return not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT")


def members_of(homes: Indices, n_cells: int) -> list[Indices]:
    """Each cell's rows in order, given each row's cells."""
    order = np.argsort(homes.ravel(), kind="stable") // homes.shape[1]
    return np.split(order, np.cumsum(np.bincount(homes.ravel(), minlength=n_cells))[:-1])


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
    return X.multiply(X).sum(axis=1) if is_sparse(X) else np.einsum("ij,ij->i", X, X)


def typical_row(X: Matrix) -> Floats:
    """A cheap centre that outliers do not move: the column medians of a few rows."""
    if is_sparse(X) or len(X) == 0:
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


def at(scores: Floats, classes: Indices) -> Floats:
    """Each row's score for its class: 0 if the model never saw that one."""
    return np.nan_to_num(scores[np.arange(len(scores)), classes], neginf=0.0)


def spaced(rows: Matrix, most: int) -> Matrix:
    """At most so many rows, evenly spaced."""
    return rows[:: -(-rows.shape[0] // most) or 1]


def dense(X: Matrix) -> Floats:
    if X.shape[0] * X.shape[1] > MAX_FILLED_CELLS and is_sparse(X):
        raise InputError(
            f"That would need {X.shape[0]:,} rows of {X.shape[1]:,} values, over the limit of "
            f"{MAX_FILLED_CELLS:,}. Explain fewer rows at a time, with a linear model."
        )
    return X.toarray() if is_sparse(X) else X


@cache
def gauss_legendre(count: int) -> tuple[Floats, Floats]:
    """Nodes and weights from 0 to 1."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def count_outliers(values: Floats) -> int:
    """How many lie ten times as far from the median as any other, if they are at most 1%."""
    top = np.sort(np.abs(values - np.median(values)))[::-1][: 2 + len(values) // 100]
    gaps = np.flatnonzero((top[:-1] > 10 * top[1:]) & (top[1:] > 0))
    return int(gaps[-1]) + 1 if len(values) >= 20 and len(gaps) else 0
