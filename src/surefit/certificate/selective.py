"""The cut behind a goal of precision, or of error among the answered rows.

The share of wrong rows above a cut need not rise as the cut is lowered, so no order statistic will
do. The proofs are in docs/goal-proofs.md.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import betainccinv, log_ndtr, ndtri, rel_entr, softmax

from surefit import bounds
from surefit.bounds.sequential import passing_counts
from surefit.certificate.cuts import SEARCH_COST, Cut
from surefit.core.data import Array, Floats, Indices

_GUIDING_SHARE = 0.2
_GROUP_CUTS = 120


@dataclass(frozen=True)
class Scored:
    """Each row's score, and whether it would be a mistake to keep the row."""

    scores: Floats
    wrong: Array
    groups: Indices | None = None

    def take(self, rows: Array) -> "Scored":
        groups = None if self.groups is None else self.groups[rows]
        return Scored(self.scores[rows], self.wrong[rows], groups)

    def curve(self) -> tuple[Floats, Floats, Floats]:
        """Each distinct score, highest first, with the loss and the rows or groups it keeps."""
        rows = self.take(np.argsort(-self.scores))
        losses, units = rows.wrong.astype(np.float64), np.ones(len(rows.scores))
        if rows.groups is not None:  # each row moves the rate of its own group
            order = np.argsort(rows.groups, kind="stable")
            first = rows.groups[order].searchsorted(rows.groups[order])
            seen, wrong = np.arange(1, len(order) + 1) - first, losses[order].cumsum()
            rates = (wrong - (wrong - losses[order])[first]) / seen
            losses[order], units[order] = rates - np.roll(rates, 1) * (seen > 1), seen == 1
        last = np.append(rows.scores[1:] < rows.scores[:-1], True)
        kept = units.cumsum()[last]
        return rows.scores[last], np.clip(losses.cumsum()[last], 0, kept), kept


def selective_cut(
    rows: Scored,
    risk: float,
    delta: float,
    random: np.random.Generator,
    guide: Scored | None = None,
) -> Cut:
    """The lowest cut at which at most `risk` of the new rows that it keeps are proved wrong.

    `guide` holds other rows, such as training rows with their left-out scores. A poor guide costs
    power, never truth. `random` serves only to set some groups aside when they have no guide.
    """
    if rows.groups is not None:
        return _cut_for_groups(rows, risk, delta, random, guide)
    cuts, wrong, kept = rows.curve()
    needed = passing_counts(len(rows.scores), risk, delta, partial(_schedule, risk, delta, guide))
    proved = cuts[kept - wrong >= needed[wrong.astype(np.intp)]]
    if len(proved):
        return Cut(float(proved[-1]), True)
    some = _spaced(kept, 1000)
    cuts, wrong, kept, delta = cuts[some], wrong[some], kept[some], delta / SEARCH_COST
    uppers = np.where(wrong < kept, betainccinv(wrong + 1, np.maximum(kept - wrong, 1), delta), 1)
    return _unmet(cuts, wrong, kept, uppers, risk, delta)


def _schedule(risk: float, delta: float, guide: Scored | None, looks: Indices) -> Floats:
    """The share of delta to spend by each look: most of it where the guide expects a pass."""
    n = int(looks[-1])
    least = min(math.log(delta) / math.log1p(-risk), n / 2)  # fewer rows prove nothing
    blind = 0.75 * np.log(np.maximum(looks / least, 1)) / math.log(n / least) + 0.25 * looks / n
    if guide is None or len(guide.scores) == 0:
        return blind
    _, wrong, kept = Scored(guide.scores, guide.wrong).curve()
    scale = n / kept[-1]
    surplus = _margins(wrong, kept, risk) * math.sqrt(scale) + ndtri(delta / 2)
    log_chances = log_ndtr(surplus / math.sqrt(1 + scale))
    weights = softmax(3 * log_chances + np.log(np.sqrt(kept) * np.diff(kept, prepend=0)))
    guided = np.interp(looks, np.append(0, kept * scale), np.append(0, weights.cumsum()))
    trust = 0.95 / (1 + scale / 10)
    return trust * guided + (1 - trust) * blind


def _margins(losses: Floats, kept: Floats, risk: float) -> Floats:
    """By how many standard errors each cut's rate lies below the risk."""
    return (risk * kept - losses - 0.5) / np.sqrt(kept * risk * (1 - risk))


def _cut_for_groups(
    rows: Scored, risk: float, delta: float, random: np.random.Generator, guide: Scored | None
) -> Cut:
    """Test the guide's cuts in a fixed sequence, from its likeliest one downwards."""
    assert rows.groups is not None
    names, tested = np.unique(rows.groups), rows
    if guide is None or len(guide.scores) < _GUIDING_SHARE * len(rows.scores):
        chosen = random.choice(names, math.ceil(_GUIDING_SHARE * len(names)), replace=False)
        aside = np.isin(rows.groups, chosen)
        guide, tested = rows.take(aside), rows.take(~aside)
    if len(tested.scores):
        marks, losses, kept = guide.curve()
        some = _spaced(np.arange(1.0, len(marks) + 1), _GROUP_CUTS)
        marks = marks[some[_margins(losses[some], kept[some], risk).argmax() :]]
        cuts, losses, kept = tested.curve()
        places = (-cuts).searchsorted(-marks, "right") - 1
        evidence = _evidence(losses[places], kept[places], risk) * (places >= 0)
        if passed := int(np.cumprod(evidence >= -math.log(delta)).sum()):
            return Cut(float(marks[passed - 1]), True)
    cuts, losses, kept = rows.curve()
    some = _spaced(np.arange(1.0, len(cuts) + 1), _GROUP_CUTS)
    delta /= SEARCH_COST**2  # a sequence that starts in the wrong place proves nothing
    cuts, losses, kept = cuts[some], losses[some], kept[some]
    return _unmet(cuts, losses, kept, bounds.kl_upper(losses, kept, delta), risk, delta)


def _spaced(sizes: Floats, count: int) -> Indices:
    """Places in a rising array whose values are spaced geometrically."""
    return np.unique(sizes.searchsorted(np.geomspace(1, sizes[-1], count).round()))


def _evidence(losses: Floats, kept: Floats, risk: float) -> Floats:
    """-ln of Hoeffding's p-value for a mean loss below the risk."""
    rates = np.minimum(losses / kept, risk)
    return kept * (rel_entr(rates, risk) + rel_entr(1 - rates, 1 - risk))


def _unmet(
    cuts: Floats, losses: Floats, kept: Floats, uppers: Floats, risk: float, delta: float
) -> Cut:
    safest = len(cuts) - 1 - int(uppers[::-1].argmin())
    # The cut that looks best was partly lucky, so each is charged half a loss more.
    evidence = float(_evidence(losses + 0.5 * (losses > 0), kept, risk).max())
    wanted = (ndtri(delta) + ndtri(0.2)) ** 2 / 2
    growth = max(wanted / evidence, 1.25) if evidence > wanted / 1000 else None
    # These rows did not prove the risk itself, whatever the estimate says.
    return Cut(float(cuts[safest]), False, min(max(float(uppers[safest]), 1.05 * risk), 1), growth)
