"""What the scores are worth before any cut: how well they rank, and whether they are chances."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from surefit.bounds.betting import auc, auc_lower
from surefit.certificate.cuts import seeded_by
from surefit.certificate.outcomes import Outcomes
from surefit.certificate.statements import Statement, Terms
from surefit.core.data import Floats, Record

_MOST_BINS, _LEAST_BIN_ROWS, _CURVE_POINTS = 10, 30, 100


class Ranking:
    """The positive class's scores in rising order: of its own rows, of the others, and of all."""

    def __init__(self, outcomes: Outcomes, scores: Floats) -> None:
        self._outcomes, positive = outcomes, outcomes.truth == outcomes.focus
        self._hits, self._others = np.sort(scores[positive]), np.sort(scores[~positive])
        self._all = np.sort(np.append(self._hits, self._others), kind="stable")  # a quick merge

    @classmethod
    def of(cls, outcomes: Outcomes) -> Self | None:
        """None unless there is a positive class, and the model scores it."""
        if outcomes.scores is None or outcomes.focus < 0:
            return None
        scores = outcomes.scores[:, outcomes.focus]
        return cls(outcomes, scores) if scores[0] > -np.inf else None

    def statements(self, terms: Terms) -> Iterator[Statement]:
        outcomes, sides, n = self._outcomes, (self._hits, self._others), len(self._all)
        label = outcomes.labels[outcomes.focus]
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
