"""Near-copies: small clumps of rows, set off from the rest by a gap, that share their target.

Among independent rows of a smooth density, the volumes that reach a row's first, second, ...
neighbour grow by exponential steps. A step far too long for that ends a clump.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from surefit.numerics.arrays import Array, Floats, Indices, first_rows, some_of
from surefit.validation.checks.probe import (
    ProbedDataset,
    is_measurement,
    narrowed,
    nearest,
    points,
    squared_distances,
)

_PROBES = 400
_LARGEST_CLUMP = 48
_LEAST_COARSE_COLUMNS = 10
_LONG_STEP = 4.0  # in mean steps
_CROWDED = 0.93
_LEAST_CLASS = 100
_CELL_ROWS = 4096


@dataclass(frozen=True)
class Embedding:
    """Distinct rows as points. Equal categories alone do not make a clump: measurements do."""

    places: Array
    fine: Array  # the measurements' part of them
    grain: float  # the squared distance that rounding hides
    largest: int  # a larger clump would be one of the population's own few kinds

    @classmethod
    def of(cls, data: ProbedDataset, shuffled: bool = False) -> "Embedding | None":
        fine = [column for column in data.used if is_measurement(column)]
        coarse = [column for column in data.used if not is_measurement(column)]
        if len(fine) < 2 and len(data.used) >= _LEAST_COARSE_COLUMNS:
            fine, coarse = data.used, []
        largest = min(_LARGEST_CLUMP, len(data) // max(20, 5 * data.kinds))
        if not fine or largest < 1 or len(data) < 40:
            return None
        if shuffled:
            random = np.random.default_rng(0)
            fine = [column.take(_shuffled_within(data.bands, random)) for column in fine]
        grain = float(np.median([3 / len(column.sizes) for column in fine])) ** 2
        measured = narrowed(points(fine, np.float32), 64).astype(np.float32, copy=False)
        places = (
            np.hstack([measured, narrowed(points(coarse), 32)], dtype=np.float32)
            if coarse
            else measured
        )
        return cls(places, measured, grain, largest)

    def clumps(self, rows: Indices) -> "Clumps":
        reach = min(max(2 * self.largest, 36), 64)
        near = nearest(self.places, rows, reach)
        distances = squared_distances(self.places, rows, near) + self.grain
        ranks = np.arange(1, reach)
        steps = np.diff(np.log(distances)) * ranks
        usual = max(float(np.median(steps[:, reach // 3 :].mean(axis=0))), 1e-9)
        scores = (steps / usual - np.log(ranks))[:, : self.largest]
        sizes = scores.argmax(axis=1) + 1
        gap = scores.max(axis=1) > _LONG_STEP
        if self.fine is not self.places:
            measured, k = (
                squared_distances(self.fine, rows[gap], near[gap]) + self.grain,
                sizes[gap],
            )
            gap[gap] = _mean(measured, 0, k) < 0.7 * _mean(measured, k, k + 4)
        return Clumps(rows, near, distances, np.where(gap, sizes, 0))


def _shuffled_within(strata: Indices, random: np.random.Generator) -> Indices:
    """Each column keeps its own bearing on the target, and loses its ties to the others."""
    rows = np.empty_like(strata)
    rows[np.argsort(strata, kind="stable")] = np.argsort(strata + random.random(len(strata)))
    return rows


@dataclass(frozen=True)
class Clumps:
    rows: Indices
    near: Indices
    distances: Floats
    sizes: Indices  # how many of each row's neighbours lie before a gap

    def gain_at_gaps(self, answers: Floats) -> Floats:
        """For each row, the sudden rise in disagreement at its gap, less the slow rise after it."""
        apart = squared_distances(answers, self.rows, self.near)
        k, reach = np.maximum(self.sizes, 1), self.near.shape[1]
        inside, beyond = _mean(apart, 0, k), _mean(apart, k, k + 4)
        far = _mean(apart, (k + reach) // 2, reach)
        return (self.sizes > 0) * (beyond - inside - (far - beyond))

    def gain_nearby(self, answers: Floats) -> Floats:
        """The same for clumps that touch, as if each row's gap lay after its first few."""
        apart = squared_distances(answers, self.rows, self.near)
        return (
            2 * apart[:, 6:14].mean(axis=1) - apart[:, :2].mean(axis=1) - apart[:, 30:].mean(axis=1)
        )

    @property
    def share(self) -> float:
        return float(np.mean(self.sizes > 0))

    @property
    def crowding(self) -> float:
        """How much longer the first steps are than later ones. Independent rows give under 1."""
        steps = np.diff(np.log(self.distances)) * np.arange(1, self.near.shape[1])
        return float(steps[:, :4].mean() / max(steps[:, 12:].mean(), 1e-9))


def _mean(by_rank: Floats, start: Array | int, stop: Array | int) -> Floats:
    ranks = np.arange(by_rank.shape[1])[:, None]
    return np.mean(by_rank, axis=1, where=((start <= ranks) & (ranks < stop)).T)


def find_clumps(data: ProbedDataset, declared: bool = False) -> bool:
    """Whether there are more clumps than chance makes, and memorising them would pay.

    Once the user has `declared` that there are copies, less evidence will do.
    """
    if (space := Embedding.of(data)) is None:
        return False
    clumps, ease = space.clumps(some_of(len(data), _PROBES)), 1 + declared
    return _at_gaps(data, space, clumps, ease) or _touching(data, space, clumps, ease)


def _at_gaps(data: ProbedDataset, space: Embedding, clumps: Clumps, ease: int) -> bool:
    by_chance = np.exp(-_LONG_STEP) * (1 / np.arange(1, space.largest + 1)).sum()
    share, gains = max(clumps.share, by_chance), clumps.gain_at_gaps(data.answers)
    if not _is_clear(
        (1 - by_chance / share) * gains.mean(), gains, 0.025 / ease, 4 - ease - 1.5 * share
    ):
        return False
    # Categories and rounding make clumps too, and still do among shuffled measurements.
    shuffled = (Embedding.of(data, shuffled=True) or space).clumps(clumps.rows)
    explained = shuffled.gain_at_gaps(data.answers).mean() >= gains.mean() / 3
    return not explained or shuffled.share < share - 0.4


def _touching(data: ProbedDataset, space: Embedding, clumps: Clumps, ease: int) -> bool:
    n, kinds = len(data), data.kinds
    # Where many classes have few rows each, the classes themselves are such clumps.
    if n < min(25 * kinds, _LEAST_CLASS) * kinds or clumps.crowding < _CROWDED:
        return False
    gains = clumps.gain_nearby(data.answers)
    if n > _PROBES and _is_clear(gains.mean(), gains, 0.03, 1.5):  # worth a closer look
        clumps = space.clumps(some_of(n, 4 * _PROBES))
        gains = clumps.gain_nearby(data.answers)
    if not _is_clear(gains.mean(), gains, 0.06 / ease, 4.6 - ease + 300 / n):
        return False
    shuffled = (Embedding.of(data, shuffled=True) or space).clumps(clumps.rows)
    explained = shuffled.gain_nearby(data.answers).mean() >= gains.mean() / 3
    return not explained and clumps.crowding > max(_CROWDED, shuffled.crowding + 0.04)


def _is_clear(gain: float, by_row: Floats, least: float, deviations: float) -> bool:
    return bool(gain >= max(least, deviations * by_row.std() / np.sqrt(len(by_row))))


def clump_numbers(data: ProbedDataset) -> Indices:
    """For every row, its clump, by average linkage up to a usual clump's gap.

    Joining two cases only costs a little tightness, and parting one would leak; so the cut lies
    near the gap's far end.
    """
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import, and seldom needed

    space, n = Embedding.of(data), len(data)
    if space is None or not (probed := space.clumps(some_of(n, _PROBES))).sizes.any():
        return np.arange(n)
    rows = np.flatnonzero(probed.sizes)
    inside, beyond = (probed.distances[rows, probed.sizes[rows] - step] for step in (1, 0))
    cut = np.median(inside**0.25 * beyond**0.75)
    may_touch = probed.share < 0.85 and cut > np.median(probed.distances[:, 0])
    if probed.share < 0.65 and not _touching(data, space, probed, 2):
        # Only some rows have copies, and a wider cut would join the others into false cases.
        cut = min(cut, np.quantile(probed.distances[:, 0], probed.share + 0.2))
    elif may_touch:
        reach = np.clip(2.5 * np.median(probed.sizes[rows] + 1), 12, probed.near.shape[1] - 1)
        cut = max(cut, np.median(probed.distances[:, int(min(reach, n / 20))]))
    links = sparse.csr_array((n, n))
    for cell in _cells(space.places):
        clumps = fcluster(linkage(space.places[cell], "average"), np.sqrt(cut), "distance")
        links += sparse.csr_array(
            (np.ones(len(cell)), (cell, cell[first_rows(clumps)[clumps]])), (n, n)
        )
    return connected_components(links, directed=False)[1].astype(np.intp)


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
