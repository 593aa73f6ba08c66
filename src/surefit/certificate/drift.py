"""Notices when new rows look unlike the certified ones, one column at a time."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import ndtri, rel_entr

from surefit.core.data import Array, CodedTable, Floats, Indices, Record, notice
from surefit.core.words import listed, percent

_QUANTILES = np.linspace(0, 1, 11)
_COMMON_LEVELS = 12
_FALSE_ALARMS = 0.01  # for a whole table
_LEAST_SHIFT = 0.1  # in the share of rows, so that a huge table is not flagged for a trifle


@dataclass(frozen=True)
class Profile:
    """For each column, some yes/no questions, and how many certified rows answered yes.

    The questions are "missing?", and "below this?" or "this category?" for each landmark.
    """

    landmarks: Floats  # the columns' landmarks, end to end
    starts: Indices
    counts: Indices
    rows: int
    rows_per_group: float

    @classmethod
    def of(cls, table: CodedTable, n_groups: int) -> "Profile":
        marks = []
        for feature, values in zip(table.features, table.values.T, strict=True):
            known = values[~np.isnan(values)]
            if feature.kind == "category" or len(known) == 0:
                levels, sizes = np.unique(known, return_counts=True)
                marks.append(levels[np.argsort(-sizes, kind="stable")[:_COMMON_LEVELS]])
            else:
                edges = np.unique(np.quantile(known, _QUANTILES, method="nearest"))
                marks.append(np.append(edges, np.nextafter(edges[-1], np.inf)))
        starts = np.cumsum([0, *map(len, marks)])
        landmarks = np.concatenate(marks)
        counts = _answers(landmarks, starts, table)
        return cls(landmarks, starts, counts, len(table), len(table) / n_groups)

    def answers(self, table: CodedTable) -> Indices:
        """Counts that can be summed over the parts of a long table."""
        return _answers(self.landmarks, self.starts, table)

    def compare(self, counts: Array, rows: int, names: list[str]) -> list[Record]:
        old, new = self.counts / self.rows, counts / rows
        # Rows of one group count as one draw. Each question gets a likelihood-ratio test.
        sizes = self.rows / self.rows_per_group, max(rows / self.rows_per_group, 1.0)
        pooled = (sizes[0] * old + sizes[1] * new) / sum(sizes)
        evidence = sizes[0] * _kl(old, pooled) + sizes[1] * _kl(new, pooled)
        limit = ndtri(_FALSE_ALARMS / (2 * len(counts))) ** 2 / 2
        shifts = np.where(
            (evidence > limit) & (np.abs(new - old) > _LEAST_SHIFT), np.abs(new - old), 0
        )
        by_column = np.maximum.reduceat(shifts, self.starts[:-1] + np.arange(len(names)))
        if not by_column.any():
            return []
        moved = [names[index] for index in np.argsort(-by_column) if by_column[index]]
        message = (
            f"These rows look unlike the certified ones in {listed(moved, 5)} (up to "
            f"{percent(by_column.max())} of rows have shifted), so the certificate may not apply. "
            "Certify the model again on labelled rows like these."
        )
        return [notice("drift", message)]


def _answers(landmarks: Floats, starts: Indices, table: CodedTable) -> Indices:
    counts = []
    for feature, values, (start, stop) in zip(
        table.features, table.values.T, pairwise(starts), strict=True
    ):
        ask = np.equal if feature.kind == "category" else np.less
        counts.append(np.count_nonzero(np.isnan(values)))
        counts += [np.count_nonzero(ask(values, mark)) for mark in landmarks[start:stop]]
    return np.array(counts)


def _kl(shares: Floats, others: Floats) -> Floats:
    return rel_entr(shares, others) + rel_entr(1 - shares, np.maximum(1 - others, 1e-300))
