"""Places along a column that a model may store, because none describes fewer than 5 rows."""

import numpy as np

from surefit.data.dataset import UNSEEN
from surefit.numerics.arrays import Floats, Indices

FEWEST_ROWS = 5
GAP_PLACE, UNSEEN_PLACE = 0, 1  # a category's levels follow these


def between(low: Floats, high: Floats) -> Floats:
    """Round numbers from the middle half of each interval, or `low` where there is no room."""
    with np.errstate(all="ignore"):
        middle, digits = low / 2 + high / 2, -np.floor(np.log10(high / 2 - low / 2))
        scale = 10.0 ** np.abs(digits)
        found = np.where(
            digits > 0, np.round(middle * scale) / scale, np.round(middle / scale) * scale
        )
    return np.where((low <= found) & (found < high), found, low)


def cuts_of(cells: Floats, most: int) -> Floats:
    """At most so many thresholds, near quantiles, with enough rows on each side."""
    distinct, counts = np.unique(cells[np.isfinite(cells)], return_counts=True)
    below = np.cumsum(counts)[:-1]
    places = np.flatnonzero((below >= FEWEST_ROWS) & (counts.sum() - below >= FEWEST_ROWS))
    if len(places) > (most := min(most, counts.sum() // FEWEST_ROWS)):
        # A value that fills the column must leave the others their share of the cuts.
        room = np.cumsum(np.minimum(counts, counts.sum() / most))[places]
        places = np.unique(places[room.searchsorted(np.linspace(room[0], room[-1], most))])
    return between(distinct[places], distinct[places + 1])


def knots_of(cells: Floats) -> Floats:
    """The values that enough rows share, and a cut beside each of the others but the outermost."""
    distinct, counts = np.unique(cells[np.isfinite(cells)], return_counts=True)
    below, shared = np.cumsum(counts)[:-1], counts >= FEWEST_ROWS
    inner = (below >= FEWEST_ROWS) & (counts.sum() - below >= FEWEST_ROWS)
    places = np.flatnonzero(inner & ~shared[:-1] & ~shared[1:])
    return np.union1d(distinct[shared], between(distinct[places], distinct[places + 1]))


def level_places(cells: Floats, n_places: int | Indices) -> Indices:
    """For a category's codes. Any past the last place count as unseen."""
    places = np.where(np.isnan(cells), GAP_PLACE, cells + (UNSEEN_PLACE - UNSEEN)).astype(np.intp)
    return np.where((places >= 0) & (places < n_places), places, UNSEEN_PLACE)


def pooled_levels(cells: Floats, n_levels: int) -> tuple[Indices, Indices]:
    """Each cell's place, and where each place went: rare levels join the unseen."""
    places = level_places(cells, n_levels + 2)
    counts = np.bincount(places, minlength=n_levels + 2)
    homes = np.where(counts >= FEWEST_ROWS, np.arange(len(counts)), UNSEEN_PLACE)
    return homes[places], homes
