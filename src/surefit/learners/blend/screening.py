"""How much each column says of the targets by itself."""

import numpy as np

from surefit.numerics.arrays import Array, Floats

_BINS, _MOST_ROWS, _MOST_TARGETS = 8, 8000, 8


def marginal_evidence(columns: Array, nominal: Array, targets: Array) -> Floats:
    """χ² above chance, of the targets' means in each column's levels or quantile bins."""
    columns, targets = columns[-_MOST_ROWS:], targets[-_MOST_ROWS:]
    targets = targets[:, np.argsort(-targets.var(axis=0), kind="stable")[:_MOST_TARGETS]]
    scaled = ((targets - targets.mean(axis=0)) / (targets.std(axis=0) + 1e-9)).T
    found, marks = [], np.arange(1, _BINS) * len(columns) // _BINS
    for cells, is_nominal in zip(columns.T, nominal, strict=True):
        edges = np.unique(cells) if is_nominal else np.sort(cells)[marks]
        bins = edges.searchsorted(cells) + edges.searchsorted(cells, "right")
        sizes = np.bincount(bins)
        sums = np.array([np.bincount(bins, each) for each in scaled])
        explained = np.mean(np.square(sums) @ (1 / np.maximum(sizes, 1)))
        found.append(max(explained - np.count_nonzero(sizes) + 1, 0))
    return np.array(found)
