"""What the scores are worth before any cut: how well they rank, and whether they are chances."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from surefit.numerics.arrays import Array, Floats

_MOST_BINS, _LEAST_BIN_ROWS, _CURVE_POINTS = 10, 30, 100


class Bin(NamedTuple):
    n: int
    predicted: float
    observed: float


class Ranking:
    """Scores in rising order: of the rows that are hits, of the others, and of all."""

    def __init__(self, scores: Floats, hits: Array, label: Any = None) -> None:
        self.label, self.hits, self.others = label, np.sort(scores[hits]), np.sort(scores[~hits])
        self._all = np.sort(np.append(self.hits, self.others), kind="stable")  # a quick merge

    def curves(self) -> tuple[Floats, Floats, Floats]:
        """The share flagged, the recall and the precision, from the highest cut down."""
        n = len(self._all)
        cuts = np.unique(self._all[n - np.ceil(np.linspace(1, n, _CURVE_POINTS)).astype(np.intp)])
        kept, right = (len(side) - side.searchsorted(cuts[::-1]) for side in (self._all, self.hits))
        return kept / n, right / max(right[-1], 1), right / kept

    def bins(self) -> list[Bin]:
        """Rows of like score, in bins of about one size. Tied rows stay together."""
        count = int(np.clip(len(self._all) // _LEAST_BIN_ROWS, 1, _MOST_BINS))
        edges = np.unique(self._all[(len(self._all) - 1) * np.arange(1, count + 1) // count])
        ends, hits = (
            np.append(0, side.searchsorted(edges, "right")) for side in (self._all, self.hits)
        )
        sums = zip(np.diff(ends), np.add.reduceat(self._all, ends[:-1]), np.diff(hits), strict=True)
        return [Bin(int(n), float(p / n), float(y / n)) for n, p, y in sums]


@dataclass(frozen=True)
class ScoreCurves:
    """Points for the report's charts, from the highest cut down."""

    label: Any  # None where the charts are about being right
    flagged: Floats
    recall: Floats
    precision: Floats
    calibration: list[Bin]
    rival: tuple[Floats, Floats] | None = None  # its shares flagged, and its recalls
    # Shares flagged, from the highest expected gain down; the mean profit; the rule's own pair.
    profit: tuple[Floats, Floats, tuple[float, float]] | None = None


@dataclass(frozen=True)
class RangeCurves:
    """Some rows, and bins of rows by the width of their range, for the report's charts."""

    true: Floats
    predicted: Floats | None
    ranges: Floats
    widths: Floats
    coverages: Floats
