"""How well a single tree could do, in a few milliseconds and with no more code to compile."""

from itertools import pairwise

import numpy as np

from surefit.data.dataset import Dataset
from surefit.learners.boosting.binning import BinnedTable, binned_column, blank_trees
from surefit.learners.boosting.grower import RUN, add_trees, grow
from surefit.learners.span.units import Points
from surefit.numerics.arrays import Floats, Indices
from surefit.numerics.threads import stop_if_cancelled

_SIZES = 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 250  # in leaves
_FOLDS, _ENOUGH_ROWS, _ROWS_FOR_A_LEAF, _CUTS = 6, 1000, 10, 250
_SETTINGS = np.array([1, 0.1, 1, 1, np.inf, 1, np.inf])  # no limits


def left_out_shares(
    table: Dataset, columns: list[int], rows: Indices, sample: Points
) -> Floats | None:
    """For the last rows, from a tree for each target, of the size that suits those rows best.

    That flatters a tree. It is None if they want a larger one than any that was tried.
    """
    known = sample.targets, sample.weights, sample.groups
    binned = [
        each
        for k in columns
        for each in binned_column(k, table.features[k], table.values, rows, 0, known, _CUTS)
    ]
    edges = sample.fold_edges(_FOLDS)[-min(_FOLDS * _ENOUGH_ROWS // len(rows), _FOLDS) - 2 :]
    sizes = [size for size in _SIZES if size <= max(len(rows) / _ROWS_FOR_A_LEAF, 2)]
    bins, probe = BinnedTable.of(binned[:250]), sample.take(slice(edges[0], None))
    by_target = [
        np.hstack([_by_size(bins, own, sample.weights, held, sizes) for held in pairwise(edges)])
        for own in sample.targets.T
    ]
    found = np.stack(by_target, axis=2)
    best = (np.square(found - probe.targets).sum(axis=2) @ probe.weights).argmin()
    return None if best == len(sizes) - 1 else found[best]


def _by_size(
    bins: BinnedTable, targets: Floats, weights: Floats, held: tuple[int, int], sizes: list[int]
) -> Floats:
    """The held rows' outputs. The best leaf splits first, so one tree holds all smaller ones."""
    stop_if_cancelled()
    mean, most = np.average(targets, weights=weights), sizes[-1]
    g, h = (each.astype(np.float32) for each in (weights * (mean - targets), weights))
    splits, values, counts = blank_trees(1, most)
    tree, gains = (splits[0], values[0], counts[0]), np.zeros(len(bins.kinds))
    grow(*bins, g, h, held, _SETTINGS, 0, bins.scratch(most), tree, gains)
    values[0], found = np.arange(most), np.zeros((1, len(g)), np.float32)
    add_trees(bins.by_input, splits, values, found, np.empty(RUN, np.uint8))
    leaves, outputs = found[0].astype(np.intp), []
    g[slice(*held)] = h[slice(*held)] = 0
    by_leaf = [np.bincount(leaves, each, most) for each in (g, h)]
    for size in sizes:
        homes = np.append(np.arange(size), splits[0, size - 1 :, 0])
        while homes.max() >= size:
            homes = homes[homes]
        sums, masses = (np.bincount(homes, each) for each in by_leaf)
        outputs.append((mean - sums / (masses + 1))[homes[leaves[slice(*held)]]])
    return np.array(outputs)
