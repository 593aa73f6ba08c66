"""Divides rows among centres, so that a model of each cell stays small."""

import numpy as np

from surefit.core.data import Floats, Indices
from surefit.local.neighbours import nearest

_LLOYD_STEPS, _LLOYD_ROWS_PER_CENTRE = 3, 50


def partition(X: Floats, n_cells: int, cells_per_row: int) -> tuple[Floats, list[Indices]]:
    """The centres, and each one's rows. A row belongs to its nearest few, and no cell is empty."""
    centres = _centres(X, n_cells)
    members = members_of(nearest(X, centres, min(cells_per_row, len(centres))), len(centres))
    return centres[[len(rows) > 0 for rows in members]], [rows for rows in members if len(rows)]


def _centres(X: Floats, count: int) -> Floats:
    """A few of Lloyd's steps from random rows: more would chase outliers."""
    sample = X[np.random.default_rng(0).permutation(len(X))[: count * _LLOYD_ROWS_PER_CENTRE]]
    centres = sample[:count].copy()
    for _ in range(_LLOYD_STEPS):
        for index, rows in enumerate(members_of(nearest(sample, centres, 1), count)):
            if len(rows):
                centres[index] = sample[rows].mean(axis=0)
    return centres


def members_of(homes: Indices, n_cells: int) -> list[Indices]:
    """Each cell's rows in order, given each row's cells."""
    order = np.argsort(homes.ravel(), kind="stable") // homes.shape[1]
    return np.split(order, np.cumsum(np.bincount(homes.ravel(), minlength=n_cells))[:-1])
