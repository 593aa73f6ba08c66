"""Sparse tables. A narrow one becomes ordinary columns; a wide one stays sparse."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import scipy

from surefit.data.table import Table
from surefit.numerics.arrays import Indices
from surefit.numerics.errors import DataWarning, InputError
from surefit.numerics.formatting import listed

_NARROW = 200


def _index_range(table: Table) -> range:
    """The indices that a file spans. It counts from 1 unless any of its rows has an index 0."""
    return range(table.first_index, int(table.sparse.indices.max(initial=1)) + 1)


def matrix_within(table: Table, known: range) -> Any:
    if not table.is_libsvm:
        raise InputError(f"The model was trained on a LIBSVM file, and {table.source} is not one.")
    found = _index_range(table)
    if found.start < known.start:
        raise InputError(
            f"{table.source} counts its indices from 0, but the training file counted from 1. "
            "Save it with indices from 1."
        )
    if found.stop > known.stop:
        message = f"Ignored indices above {known[-1]:,} in {table.source}: training never saw them."
        warnings.warn(message, DataWarning, stacklevel=2)
    return table.sparse


def selected(matrix: Any, indices: Indices) -> Any:
    """These sorted columns. scipy's own indexing would allocate the full width."""
    places = np.minimum(np.searchsorted(indices, matrix.indices), len(indices) - 1)
    kept = indices[places] == matrix.indices
    starts = np.append(0, np.cumsum(kept))[matrix.indptr]
    return scipy.sparse.csr_array(
        (matrix.data[kept], places[kept], starts), (matrix.shape[0], len(indices))
    )


def by_name(table: Table, names: Sequence[str]) -> Any:
    """The columns of these names, from a file whose indices have names."""
    places = {name: place for place, name in enumerate(table.sparse_names)}
    if table.sparse is None or not places:
        raise InputError(
            f"The model was trained on a sparse ARFF file, and {table.source} is not one."
        )
    if absent := [name for name in names if name not in places]:
        raise InputError(f"The model needs {listed(absent)}, which {table.source} does not have.")
    indices = np.array([places[name] for name in names])
    order = np.argsort(indices)
    return selected(table.sparse, indices[order])[:, np.argsort(order)]


def as_columns(table: Table, names: Sequence[str] | None = None) -> Table:
    """A sparse table with one column for each index: those named, or all if they are few."""
    if table.sparse is None:
        return table
    if table.sparse_names:
        wanted = sorted(set(names or ()) & set(table.sparse_names) - set(table.columns))
        return _with_columns(table, wanted, by_name(table, wanted)) if wanted else table
    if names is None:
        known = _index_range(table)
        if len(known) > _NARROW:
            return table
    elif all(name.isascii() and name.isdigit() for name in names):
        known = range(min(map(int, names)), max(map(int, names)) + 1)
    else:
        raise InputError(
            f"{table.source} is a LIBSVM file, but the model needs columns with names."
        )
    matrix = selected(matrix_within(table, known), np.array(known))
    return _with_columns(table, list(map(str, known)), matrix)


def _with_columns(table: Table, names: list[str], matrix: Any) -> Table:
    columns = dict(zip(names, map(pa.array, matrix.toarray(order="F").T), strict=True))
    return replace(table.with_columns(columns), sparse=None)
