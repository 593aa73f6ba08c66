"""What the scores are worth before any cut: how well they rank, and whether they are chances."""

from collections.abc import Iterator

import numpy as np

from surefit.bounds.betting import auc, auc_lower
from surefit.certificate.cuts import seeded_by
from surefit.certificate.outcomes import Outcomes
from surefit.certificate.selective import Scored
from surefit.certificate.statements import Statement, Terms
from surefit.core.data import Array, Floats, Record

_MOST_BINS, _LEAST_BIN_ROWS, _CURVE_POINTS = 10, 30, 100


def _sides(outcomes: Outcomes) -> tuple[Floats, Array] | None:
    """The positive class's scores and its rows, if the model scores that class."""
    if outcomes.scores is None or outcomes.focus < 0:
        return None
    scores = outcomes.scores[:, outcomes.focus]
    return (scores, outcomes.truth == outcomes.focus) if scores[0] > -np.inf else None


def ranking(outcomes: Outcomes, terms: Terms) -> Iterator[Statement]:
    if not (focused := _sides(outcomes)):
        return
    scores, positive = focused
    label, n = outcomes.labels[outcomes.focus], len(scores)
    if 0 < positive.sum() < n:
        sides = np.sort(scores[positive]), np.sort(scores[~positive])
        found = Statement("auc", (1 - auc(*sides)) * n, n, 1.0, label).unproved()
        if outcomes.groups is None and not terms.anytime:
            # Either of two classes has the same AUC.
            delta = terms.delta / (outcomes.guesses if len(outcomes.labels) > 2 else 1)
            floor = auc_lower(*sides, delta, seeded_by(*sides))
            found = Statement("auc", found.errors, n, 1 - floor, label)
        yield found
    if outcomes.probable:
        gap = sum(b.n * abs(b.predicted - b.observed) for b in _bins(scores, positive))
        yield Statement("calibration_error", gap, n, 1.0, label).unproved()


def curves(outcomes: Outcomes) -> Record | None:
    """Points for the report's charts. With no class to flag, they are about being right."""
    if outcomes.scores is None:
        return None
    label, abstains = None, outcomes.rule and outcomes.rule.name == "max_error"
    if not abstains and (focused := _sides(outcomes)):
        label, (scores, positive) = outcomes.labels[outcomes.focus], focused
    else:
        scores, positive = outcomes.scores.max(axis=1), ~outcomes.wrong
    _, wrong, kept = Scored(scores, ~positive).curve
    some = np.unique(kept.searchsorted(np.linspace(1, kept[-1], _CURVE_POINTS)))
    right, kept = (kept - wrong)[some], kept[some]
    return Record(
        label=label,
        flagged=kept / len(scores),
        recall=right / max(right[-1], 1),
        precision=right / kept,
        calibration=_bins(scores, positive) if outcomes.probable else (),
    )


def _bins(chances: Floats, positive: Array) -> list[Record]:
    """Rows of like score, in bins of about one size. Tied rows stay together."""
    count = int(np.clip(len(chances) // _LEAST_BIN_ROWS, 1, _MOST_BINS))
    edges = np.quantile(chances, np.arange(1, count) / count, method="lower")
    places = np.unique(edges).searchsorted(chances)
    sums = (np.bincount(places, values) for values in (None, chances, positive))
    return [
        Record(n=n, predicted=p / n, observed=y / n) for n, p, y in zip(*sums, strict=True) if n
    ]
