"""Near-copies: small clumps of rows, set off from the rest by a gap, that share their target.

Among independent rows of a smooth density, the volumes that reach a row's first, second, ...
neighbour grow by exponential steps. A step far too long for that ends a clump.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from surefit.certificate.dependence.evidence import Evidence, narrowed
from surefit.certificate.dependence.geometry import (
    is_measurement,
    nearest,
    points,
    some_of,
    squared_distances,
)
from surefit.core.data import Array, Floats, Indices

_PROBES = 500
_LARGEST_CLUMP = 48
_LEAST_COARSE_COLUMNS = 10
_LONG_STEP = 4.0  # in mean steps
_LEAST_GAIN = 0.025
_CELL_ROWS = 8192


@dataclass(frozen=True)
class Space:
    """Distinct rows as points. Equal categories alone do not make a clump: measurements do."""

    places: Floats
    fine: Floats  # the measurements' part of them
    grain: float  # the squared distance that rounding hides
    largest: int  # a larger clump would be one of the population's own few kinds

    @classmethod
    def of(cls, evidence: Evidence, shuffled: bool = False) -> "Space | None":
        fine = [column for column in evidence.used if is_measurement(column)]
        coarse = [column for column in evidence.used if not is_measurement(column)]
        if len(fine) < 2 and len(evidence.used) >= _LEAST_COARSE_COLUMNS:
            fine, coarse = evidence.used, []
        kinds = 5 * (evidence.target.max() + 1) if evidence.has_classes else 0
        largest = min(_LARGEST_CLUMP, len(evidence) // max(20, kinds))
        if not fine or largest < 1 or len(evidence) < 40:
            return None
        if shuffled:
            random = np.random.default_rng(0)
            fine = [column.take(random.permutation(len(evidence))) for column in fine]
        grain = float(np.median([3 / len(column.sizes) for column in fine])) ** 2
        measured = narrowed(points(fine), 64)
        places = np.hstack([measured, narrowed(points(coarse), 32)]) if coarse else measured
        return cls(places, measured, grain, largest)

    def clumps(self, rows: Indices) -> "Clumps":
        reach = min(max(2 * self.largest, 24), 64)
        near = nearest(self.places, rows, reach)
        distances = squared_distances(self.places, rows, near) + self.grain
        ranks = np.arange(1, reach)
        steps = np.diff(np.log(distances)) * ranks
        usual = max(float(np.median(steps[:, reach // 3 :].mean(axis=0))), 1e-9)
        scores = (steps / usual - np.log(ranks))[:, : self.largest]
        sizes = scores.argmax(axis=1) + 1
        gap = scores.max(axis=1) > _LONG_STEP
        if self.fine is not self.places:
            measured = squared_distances(self.fine, rows, near) + self.grain
            gap &= _mean(measured, 0, sizes) < 0.7 * _mean(measured, sizes, sizes + 4)
        return Clumps(rows, near, distances, np.where(gap, sizes, 0))


@dataclass(frozen=True)
class Clumps:
    rows: Indices
    near: Indices
    distances: Floats
    sizes: Indices  # how many of each row's neighbours lie before a gap

    def gains(self, answers: Floats) -> Floats:
        """For each row, the sudden rise in disagreement at its gap, less the slow rise after it."""
        apart, k = squared_distances(answers, self.rows, self.near), np.maximum(self.sizes, 1)
        reach = self.near.shape[1]
        inside, beyond = _mean(apart, 0, k), _mean(apart, k, k + 4)
        far = _mean(apart, (k + reach) // 2, reach)
        return (self.sizes > 0) * (beyond - inside - (far - beyond))

    def pairs(self) -> tuple[Indices, Indices]:
        row, rank = np.nonzero(np.arange(self.near.shape[1]) < self.sizes[:, None])
        return self.rows[row], self.near[row, rank]


def _mean(by_rank: Floats, start: Array | int, stop: Array | int) -> Floats:
    ranks = np.arange(by_rank.shape[1])[:, None]
    return np.mean(by_rank, axis=1, where=((start <= ranks) & (ranks < stop)).T)


def find_clumps(evidence: Evidence, declared: bool = False) -> Clumps | None:
    """Some rows' clumps, if they are more than chance makes and memorising them would pay.

    Once the user has `declared` that there are copies, less evidence will do.
    """
    if (space := Space.of(evidence)) is None:
        return None
    rows = some_of(len(evidence), _PROBES)
    clumps = space.clumps(rows)
    gains, share = clumps.gains(evidence.answers), np.mean(clumps.sizes > 0)
    by_chance = np.exp(-_LONG_STEP) * (1 / np.arange(1, space.largest + 1)).sum()
    if share <= by_chance:
        return None
    gain, doubt = gains.mean() * (1 - by_chance / share), gains.std() / np.sqrt(len(rows))
    if gain < max(_LEAST_GAIN / (1 + declared), (3 - declared) * doubt):
        return None
    # Categories and rounding make clumps too, and still do once the measurements are shuffled.
    shuffled = Space.of(evidence, shuffled=True)
    assert shuffled is not None
    explained = shuffled.clumps(rows).gains(evidence.answers).mean()
    return clumps if explained < gains.mean() / 3 else None


def clump_numbers(evidence: Evidence) -> Indices:
    """For every row, its clump. Rows as close as a usual clump's are joined even with no gap."""
    space, n = Space.of(evidence), len(evidence)
    assert space is not None
    probed = space.clumps(some_of(n, _PROBES))
    if not (found := probed.sizes > 0).any():
        return np.arange(n)
    sizes, distances = probed.sizes[found], probed.distances[found]
    radius = np.median(distances[np.arange(len(sizes)), sizes])
    most = int(np.median(sizes))
    links = sparse.csr_array((n, n))
    for cell in _cells(space.places):
        places = space.places[cell]
        fine = places if space.fine is space.places else space.fine[cell]
        clumps = replace(space, places=places, fine=fine).clumps(np.arange(len(cell)))
        close = np.minimum((clumps.distances < radius).sum(axis=1), most)
        nearby = _links(replace(clumps, sizes=close), cell, n)
        links += _links(clumps, cell, n) + nearby.multiply(nearby.T)
    return connected_components(links, directed=False)[1].astype(np.intp)


def _links(clumps: Clumps, cell: Indices, n: int) -> sparse.csr_array:
    ours, theirs = clumps.pairs()
    return sparse.csr_array((np.ones(len(ours)), (cell[ours], cell[theirs])), (n, n))


def _cells(places: Floats) -> list[Indices]:
    """Parts small enough to search in full. Three different cuts leave few clumps always split."""
    random, cells = np.random.default_rng(0), []
    pending = [np.arange(len(places))] * (1 if len(places) <= _CELL_ROWS else 3)
    while pending:
        if len(rows := pending.pop()) <= _CELL_ROWS:
            cells.append(rows)
        else:
            along = places[rows] @ random.normal(size=places.shape[1])
            pending += np.array_split(rows[along.argsort()], 2)
    return cells
