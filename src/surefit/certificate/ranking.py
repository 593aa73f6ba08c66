"""What the scores are worth before any cut: how well they rank, and whether they are chances."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from surefit.bounds.betting import auc, auc_lower
from surefit.certificate.cuts import seeded_by
from surefit.certificate.outcomes import Outcomes
from surefit.certificate.statements import Statement, Terms
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.results import Record

_MOST_BINS, _LEAST_BIN_ROWS, _CURVE_POINTS = 10, 30, 100


class Ranking:
    """Scores in rising order: of the rows that are hits, of the others, and of all."""

    def __init__(self, outcomes: Outcomes, scores: Floats, hits: Array, label: Any = None) -> None:
        self._outcomes, self._label = outcomes, label
        self._hits, self._others = np.sort(scores[hits]), np.sort(scores[~hits])
        self._all = np.sort(np.append(self._hits, self._others), kind="stable")  # a quick merge

    @classmethod
    def of(cls, outcomes: Outcomes) -> Self | None:
        """Of the positive class, if there is one and the model scores it."""
        focus, scores = outcomes.focus, outcomes.scores
        if scores is None or focus < 0 or scores[0, focus] == -np.inf:
            return None
        return cls(outcomes, scores[:, focus], outcomes.truth == focus, outcomes.labels[focus])

    def statements(self, terms: Terms) -> Iterator[Statement]:
        outcomes, sides, n = self._outcomes, (self._hits, self._others), len(self._all)
        label = self._label
        if 0 < len(self._hits) < n:
            found = Statement("auc", (1 - auc(*sides)) * n, n, 1.0, label).unproved()
            if outcomes.groups is None and not terms.anytime:
                # Either of two classes has the same AUC.
                delta = terms.delta / (outcomes.guesses if len(outcomes.labels) > 2 else 1)
                floor = auc_lower(*sides, delta, seeded_by(*sides))
                found = Statement("auc", found.errors, n, 1 - floor, label)
            yield found
        if outcomes.probable:
            gap = sum(b.n * abs(b.predicted - b.observed) for b in self._bins())
            yield Statement("calibration_error", gap, n, 1.0, label).unproved()

    def curves(self) -> Record:
        """Points for the report's charts."""
        n = len(self._all)
        cuts = np.unique(self._all[n - np.ceil(np.linspace(1, n, _CURVE_POINTS)).astype(np.intp)])
        kept, right = (
            len(side) - side.searchsorted(cuts[::-1]) for side in (self._all, self._hits)
        )
        return Record(
            label=self._label,
            flagged=kept / n,
            recall=right / max(right[-1], 1),
            precision=right / kept,
            calibration=self._bins() if self._outcomes.probable else (),
        )

    def _bins(self) -> list[Record]:
        """Rows of like score, in bins of about one size. Tied rows stay together."""
        count = int(np.clip(len(self._all) // _LEAST_BIN_ROWS, 1, _MOST_BINS))
        edges = np.unique(self._all[(len(self._all) - 1) * np.arange(1, count + 1) // count])
        ends, hits = (
            np.append(0, side.searchsorted(edges, "right")) for side in (self._all, self._hits)
        )
        sums = zip(np.diff(ends), np.add.reduceat(self._all, ends[:-1]), np.diff(hits), strict=True)
        return [Record(n=n, predicted=p / n, observed=y / n) for n, p, y in sums]


def curves(outcomes: Outcomes, ranking: Ranking | None) -> Record | None:
    """With no class to flag, the charts are about being right."""
    if outcomes.scores is None:
        return None
    if ranking is None or (outcomes.rule and outcomes.rule.name == "max_error"):
        ranking = Ranking(outcomes, outcomes.scores.max(axis=1), ~outcomes.wrong)
    return ranking.curves()
