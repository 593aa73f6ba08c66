"""One test for many kinds of dependence: are the rows of a block more alike than chance allows?

A block is a level of a column, a stretch of the file, or a row and its repeats.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from surefit.numerics.arrays import Floats, Indices

_NARROW = 12  # columns that are summed sooner than a sparse matrix is built


@dataclass(frozen=True)
class Intraclass:
    share: float  # of the signal's variance: the correlation between two rows of a block
    chance: float  # of as much in blocks dealt at random


def block_sums(signal: Floats, blocks: Indices) -> Floats:
    if signal.shape[1] <= _NARROW:
        return np.transpose([np.bincount(blocks, column) for column in signal.T])
    n = len(blocks)
    return sparse.csc_array((np.ones(n), blocks, np.arange(n + 1)), (blocks.max() + 1, n)) @ signal


def centred(signal: Floats, blocks: Indices) -> Floats:
    return signal - (block_sums(signal, blocks) / np.bincount(blocks)[:, None])[blocks]


def intraclass(signal: Floats, blocks: Indices, strata: Indices | None = None) -> Intraclass:
    """An analysis of variance that leaves out each row's product with itself.

    `signal` has a row of numbers for each row. Blocks lie within `strata`, whose own differences
    do not count. Both are numbered without gaps.
    """
    signal = signal - np.ones(len(signal)) @ signal / len(signal)
    total = np.vdot(signal, signal) / len(signal)
    strata = np.zeros_like(blocks) if strata is None else strata
    signal = centred(signal, strata) if strata.any() else signal
    sizes, lengths = np.bincount(blocks), np.einsum("ij,ij->i", signal, signal)
    variance, partners = lengths.mean(), len(blocks) - len(sizes)
    if variance < 1e-18 or partners == 0 or len(sizes) < strata.max() + 2:
        return Intraclass(0.0, 1.0)
    own = np.bincount(blocks, lengths)
    products = np.square(block_sums(signal, blocks)).sum(axis=1) - own
    # Centring makes the rows of a stratum slightly unlike each other.
    overlap = (sizes[blocks] - 1) / np.maximum(np.bincount(strata)[strata] - 1, 1)
    excess = (products / sizes).sum() + (lengths * overlap / sizes[blocks]).sum()
    # Where a few large rows meet in a block, as a rare class's do, they widen the spread.
    met = ((own**2 - np.bincount(blocks, lengths**2)) / sizes**2).sum() / variance**2
    spread = max(met, (1 - 1 / sizes).sum())
    dimensions = (variance * len(blocks)) ** 2 / np.square(signal.T @ signal).sum()
    chance = chdtrc(dimensions * spread, dimensions * max(spread + excess / variance, 0.0))
    return Intraclass(float(excess / partners / total), float(chance))
