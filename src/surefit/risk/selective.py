"""The cut behind a goal of precision, or of error among the answered rows.

The share of wrong rows above a cut need not rise as the cut is lowered, so no order statistic will
do. The proofs are in docs/goal-proofs.md.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import scipy

from surefit import bounds
from surefit.bounds.betting import passing_counts
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.risk.thresholds import ROUNDING, SEARCH_COST, Cut, seeded_by

_GUIDING_SHARE = 0.2
_GROUP_CUTS = 120


@dataclass(frozen=True)
class ScoredRows:
    """Each row's score, and whether it would be a mistake to keep the row."""

    scores: Floats
    wrong: Array
    groups: Indices | None = None
    share: float = 1.0  # of delta, for its test

    def take(self, rows: Array) -> "ScoredRows":
        groups = None if self.groups is None else self.groups[rows]
        return ScoredRows(self.scores[rows], self.wrong[rows], groups, self.share)

    @property
    def units(self) -> int:
        return len(self.scores if self.groups is None else np.unique(self.groups))

    def at(self, cuts: Floats) -> tuple[Floats, Floats]:
        """The loss, and the rows or groups, that each of these cuts keeps."""
        own, losses, kept = self.curve
        if cuts is own:
            return losses, kept
        places = (-own).searchsorted(-cuts, "right")
        return np.append(0, losses)[places], np.append(0, kept)[places]

    @cached_property
    def curve(self) -> tuple[Floats, Floats, Floats]:
        """Each distinct score, highest first, with the loss and the rows or groups it keeps."""
        if self.groups is None:  # sorting values is far quicker than sorting rows
            falling, mistaken = np.sort(-self.scores), np.sort(-self.scores[self.wrong])
            ends = np.flatnonzero(np.append(falling[1:] > falling[:-1], True))
            lost = mistaken.searchsorted(falling[ends], "right")
            return -falling[ends], lost.astype(np.float64), ends.astype(np.float64) + 1
        rows = self.take(np.argsort(-self.scores))
        assert rows.groups is not None
        losses, units = rows.wrong.astype(np.float64), np.ones(len(rows.scores))
        order = np.argsort(rows.groups, kind="stable")  # each row moves the rate of its own group
        first = rows.groups[order].searchsorted(rows.groups[order])
        seen, wrong = np.arange(1, len(order) + 1) - first, losses[order].cumsum()
        rates = (wrong - (wrong - losses[order])[first]) / seen
        losses[order], units[order] = rates - np.roll(rates, 1) * (seen > 1), seen == 1
        last = np.append(rows.scores[1:] < rows.scores[:-1], True)
        kept = units.cumsum()[last]
        return rows.scores[last], np.clip(losses.cumsum()[last], 0, kept), kept


def selective_cut(
    samples: Sequence[ScoredRows], risk: float, delta: float, guide: ScoredRows | None = None
) -> Cut:
    """The lowest cut at which every sample proves at most `risk` of the new rows it keeps wrong.

    The samples are ways to count the same rows; those with groups number them alike. `guide` holds
    other rows, such as training rows with their left-out scores. A poor guide costs power, never
    truth.
    """
    if not all(len(rows.scores) and rows.scores.max() > -np.inf for rows in samples):
        return Cut(math.inf, False)
    if grouped := [rows for rows in samples if rows.groups is not None]:
        cuts, tested = _sequence(grouped, risk, guide)
        for rows in tested:
            cuts = _passing_in_order(rows, cuts, risk, delta * rows.share)
    else:
        cuts = samples[0].curve[0]
    for rows in samples:
        if rows.groups is None:
            cuts = _passing(rows, cuts, risk, delta * rows.share, guide)
    if len(cuts):
        return Cut(float(cuts[-1]), True)
    unmet = (_unmet(rows, risk, delta * rows.share) for rows in samples)
    return max(unmet, key=lambda cut: cut.best_risk or 1)


def _passing(
    rows: ScoredRows, cuts: Floats, risk: float, delta: float, guide: ScoredRows | None
) -> Floats:
    """Those that pass the sequential test, which covers every cut at once."""
    wrong, kept = rows.at(cuts)
    needed = passing_counts(len(rows.scores), risk, delta, partial(_schedule, risk, delta, guide))
    return cuts[kept - wrong >= needed[wrong.astype(np.intp)]]


def _schedule(risk: float, delta: float, guide: ScoredRows | None, looks: Indices) -> Floats:
    """The share of delta to spend by each look: most of it where the guide expects a pass."""
    n = int(looks[-1])
    least = min(math.log(delta) / math.log1p(-risk), n / 2)  # fewer rows prove nothing
    blind = 0.75 * np.log(np.maximum(looks / least, 1)) / math.log(n / least) + 0.25 * looks / n
    if guide is None or len(guide.scores) == 0:
        return blind
    _, wrong, kept = ScoredRows(guide.scores, guide.wrong).curve
    scale = n / kept[-1]
    surplus = _margins(wrong, kept, risk) * math.sqrt(scale) + scipy.special.ndtri(delta / 2)
    log_chances = scipy.special.log_ndtr(surplus / math.sqrt(1 + scale))
    weights = scipy.special.softmax(
        3 * log_chances + np.log(np.sqrt(kept) * np.diff(kept, prepend=0))
    )
    guided = np.interp(looks, np.append(0, kept * scale), np.append(0, weights.cumsum()))
    trust = 0.95 / (1 + scale / 10)
    return trust * guided + (1 - trust) * blind


def _margins(losses: Floats, kept: Floats, risk: float) -> Floats:
    """By how many standard errors each cut's rate lies below the risk."""
    return (risk * kept - losses - 0.5) / np.sqrt(kept * risk * (1 - risk))


def _sequence(
    samples: list[ScoredRows], risk: float, guide: ScoredRows | None
) -> tuple[Floats, list[ScoredRows]]:
    """The guide's cuts from its likeliest one downwards, and the rows that may test them."""
    whole = max(samples, key=lambda rows: len(rows.scores))
    assert whole.groups is not None
    if guide is None or guide.units < _GUIDING_SHARE * whole.units:
        random = seeded_by(np.sort(whole.scores), np.sort(whole.scores[whole.wrong]))
        size = math.ceil(_GUIDING_SHARE * whole.units)
        aside = random.choice(np.unique(whole.groups), size, replace=False)
        guide = whole.take(np.isin(whole.groups, aside))
        samples = [rows.take(~np.isin(np.asarray(rows.groups), aside)) for rows in samples]
    marks, losses, kept = guide.curve
    some = _spaced(np.arange(1.0, len(marks) + 1), _GROUP_CUTS)
    marks = marks[some[_margins(losses[some], kept[some], risk).argmax() :]]
    return marks - ROUNDING * np.abs(marks), samples


def _passing_in_order(rows: ScoredRows, cuts: Floats, risk: float, delta: float) -> Floats:
    """Those before the first that fails its own test."""
    if len(rows.scores) == 0:
        return cuts[:0]
    return cuts[np.logical_and.accumulate(_evidence(*rows.at(cuts), risk) >= -math.log(delta))]


def _spaced(sizes: Floats, count: int) -> Indices:
    """Places in a rising array whose values are spaced geometrically."""
    return np.unique(sizes.searchsorted(np.geomspace(1, sizes[-1], count).round()))


def _evidence(losses: Floats, kept: Floats, risk: float) -> Floats:
    """-ln of Hoeffding's p-value for a mean loss below the risk."""
    rates = np.minimum(losses / np.maximum(kept, 1), risk)
    return kept * (
        scipy.special.rel_entr(rates, risk) + scipy.special.rel_entr(1 - rates, 1 - risk)
    )


def _unmet(rows: ScoredRows, risk: float, delta: float) -> Cut:
    if rows.groups is None:
        some, delta = _spaced(rows.curve[2], 1000), delta / SEARCH_COST
        cuts, losses, kept = (part[some] for part in rows.curve)
        uppers = scipy.special.betainccinv(losses + 1, np.maximum(kept - losses, 1), delta)
        uppers[losses == kept] = 1
    else:
        some = _spaced(np.arange(1.0, len(rows.curve[0]) + 1), _GROUP_CUTS)
        cuts, losses, kept = (part[some] for part in rows.curve)
        delta /= SEARCH_COST**2  # a sequence that starts in the wrong place proves nothing
        uppers = bounds.kl_upper(losses, kept, delta)
    safest = len(cuts) - 1 - int(uppers[::-1].argmin())
    # The cut that looks best was partly lucky, so each is charged half a loss more.
    evidence = float(_evidence(losses + 0.5 * (losses > 0), kept, risk).max())
    wanted = (scipy.special.ndtri(delta) + scipy.special.ndtri(0.2)) ** 2 / 2
    growth = max(wanted / evidence, 1.25) if evidence > wanted / 1000 else None
    # These rows did not prove the risk itself, whatever the estimate says.
    return Cut(float(cuts[safest]), False, min(max(float(uppers[safest]), 1.05 * risk), 1), growth)
