"""Gains: on the best rule that needs no model, and on a rival. Their loss is minus the gain."""

from dataclasses import replace
from typing import Any, Self, cast

import numpy as np

import surefit.risk.gaps  # noqa: F401 (statements come in the order of these imports)
from surefit.bounds.betting import auc
from surefit.bounds.gains import auc_gain_limits, mean_lower
from surefit.model.profit import Profitable
from surefit.model.rules import BudgetFlag, LeastCost, Rule
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.errors import InputError
from surefit.risk.outcomes import Outcomes
from surefit.risk.risks import Auc, Overall
from surefit.risk.statements import Bounder, Statement, by_unit
from surefit.risk.thresholds import seeded_by

_LONG_TAIL = 3  # caps, beyond which a row's gain is not counted
TOP_SHARE, _RARE = 0.1, 0.15


class Gain(Overall):
    is_floor, is_gain, is_share = True, True, False

    def has_ceiling(self, o: Outcomes) -> bool:
        """Else a gain beyond its span is counted only so far, and there is no upper limit."""
        return not (
            isinstance(o.rule, Profitable) and any(isinstance(a, str) for a in o.rule.amounts)
        )

    def spreads(self, o: Outcomes) -> tuple[float, ...]:
        return ()

    def counted(self, o: Outcomes) -> Array | bool:
        return True if o.compared is None else o.compared

    def statement(self, o: Outcomes, plain: Bounder, among: Array | bool = True) -> Statement:
        rows, (least, worst) = np.broadcast_to(self.counted(o) & among, len(o)), self.span(o)
        groups, seen = None if plain.groups is None else plain.groups[rows], self.losses(o)[rows]
        losses = by_unit(np.maximum(seen, least), groups)
        found = self.stating(float(by_unit(seen, groups).sum()), len(losses), worst).replace(
            worst=worst
        )
        if self.bounder(o, plain, False) is None:
            return found.unproved()
        if not len(losses):
            return found
        spreads = () if plain.anytime else self.spreads(o)
        found = found.replace(limit=-mean_lower([-losses], -worst, plain.delta, spreads))
        if not self.has_ceiling(o):
            return found
        return found.replace(least=mean_lower([losses], least, plain.delta))

    def in_turn(self, o: Outcomes, rows: Indices) -> tuple[Indices, Array]:
        rows, losses = super().in_turn(o, rows)
        return rows, np.maximum(losses, self.span(o)[0])


class Profit(Gain):
    """On the best of the rules that give every row one answer. `against` is that answer's place."""

    name = "profit"
    claim = "{acting} {amount} for each 1,000 new rows{scope}{over}, beyond {no_model}"

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        if isinstance(o.rule, LeastCost):
            return len(o.rule.costs) == len(o.labels)
        return isinstance(o.rule, Profitable)

    leads = applies

    def has_ceiling(self, o: Outcomes) -> bool:
        return False

    @classmethod
    def family(cls, o: Outcomes) -> list[Self]:
        label = o.positive if isinstance(o.rule, Profitable) else None
        rivals = [cls(label, k) for k in range(2 if label is not None else len(o.labels))]
        return [max(rivals, key=lambda risk: float(o.shares @ risk.losses(o)))]

    def statement(self, o: Outcomes, plain: Bounder, among: Array | bool = True) -> Statement:
        """A minimum is above a level only if every term is, so none pays for the others."""
        rivals = range(2 if isinstance(o.rule, Profitable) else len(o.labels))
        found = [Gain.statement(replace(self, against=k), o, plain, among) for k in rivals]
        limit, worst = (max(getattr(s, name) for s in found) for name in ("limit", "worst"))
        return found[self.against].replace(limit=limit, worst=worst)

    def losses(self, o: Outcomes) -> Array:
        if not self.applies(o):
            raise InputError("Some rows have a label that no cost was given for. Leave them out.")
        if isinstance(o.rule, LeastCost):
            return o.rule.costs[o.truth, o.answers] - o.rule.costs[o.truth, self.against]
        return (self.against - 1.0 * o.flagged) * earnings(o)

    def span(self, o: Outcomes) -> tuple[float, float]:
        if isinstance(o.rule, LeastCost):
            gaps = o.rule.costs - o.rule.costs[:, [self.against]]
            return float(gaps.min()), float(gaps.max())
        caps = cast(Profitable, o.rule).caps
        return -_LONG_TAIL * max(caps), caps[1 - self.against]

    def spreads(self, o: Outcomes) -> tuple[float, ...]:
        return (o.rule.spreads[self.against],) if isinstance(o.rule, Profitable) else ()

    def counted(self, o: Outcomes) -> Array | bool:
        return (
            ~np.all(o.stakes > np.array(o.rule.caps), axis=1)
            if isinstance(o.rule, Profitable)
            else True
        )


def earnings(o: Outcomes) -> Floats:
    """Of acting on each row."""
    assert o.stakes is not None
    return o.hits * o.stakes[:, 0] - o.stakes[:, 1]


def with_top_cut(o: Outcomes, counted: Outcomes) -> Outcomes:
    """Where a class is rare, an error rate says little, and the highest scores are bounded too."""
    is_plain = type(o.rule) is Rule and o.has_classes and o.ranking is not None
    if not is_plain or counted.groups is not None or o.anytime or counted.hits.mean() >= _RARE:
        return o
    scores = np.sort(counted.scores[:, o.focus])
    cut = float(scores[-1 - int(TOP_SHARE * len(scores))])
    return replace(o, top_cut=cut) if cut < scores[-1] and counted.hits.any() else o


class TopPrecision(Overall):
    """Given the cut, the rows strictly above it are independent draws from above it."""

    name, is_floor = "top_precision", True

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return o.top_cut is not None

    @classmethod
    def family(cls, o: Outcomes) -> list[Self]:
        return [cls(o.positive, o.top_cut)]

    def losses(self, o: Outcomes) -> Array:
        return ~o.hits

    def counted(self, o: Outcomes) -> Array:
        return o.flagged if o.top_cut is None else o.scores[:, o.focus] > o.top_cut

    def bounder(self, o: Outcomes, plain: Bounder, in_subgroup: bool) -> Bounder | None:
        if o.top_cut is None:
            return plain
        return plain.shared(o.guesses) if o.groups is None else None


class Lift(TopPrecision):
    """The precision, as a multiple of that of picking rows at random."""

    name, is_gain, is_share, worst = "lift", True, False, 0.0

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return o.top_cut is not None or isinstance(o.rule, BudgetFlag)

    def statement(self, o: Outcomes, plain: Bounder, among: Array | bool = True) -> Statement:
        half = ((bounder := self.bounder(o, plain, False)) or plain).shared(2)
        (wrong, n, most_wrong), (hits, m, most) = (
            half.mean(~o.hits, self.counted(o)),
            half.mean(o.hits),
        )
        limit = -(1 - most_wrong) / most if bounder else None
        return self.stating(-(n - wrong) * m / hits if hits else 0.0, n, limit)


class ErrorGain(Gain):
    """Its rival's error less its own."""

    name, unproved_because = "error_gain", "these rows chose the cut"

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return o.has_classes and o.has_rival and o.rival is not None

    def losses(self, o: Outcomes) -> Array:
        return 1.0 * o.wrong - (o.rival != o.truth)

    def span(self, o: Outcomes) -> tuple[float, float]:
        return -1.0, 1.0

    def bounder(self, o: Outcomes, plain: Bounder, in_subgroup: bool) -> Bounder | None:
        return None if o.flags_at_own_cut else plain


class AucGain(ErrorGain):
    name, unproved_because = "auc_gain", "its proof needs independent rows, of a fixed number"

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return o.has_rival and o.rival_scores is not None and Auc.applies(o)

    def statement(self, o: Outcomes, plain: Bounder, among: Array | bool = True) -> Statement:
        o = o if o.compared is None else o.take(o.compared)
        both = np.column_stack([o.scores[:, o.focus], cast(Floats, o.rival_scores)])
        if not 0 < o.hits.sum() < len(o):
            return self.stating(0.0, 0)
        ours, theirs = (auc(scores[o.hits], scores[~o.hits]) for scores in both.T)
        found = self.stating((theirs - ours) * len(o), len(o))
        if plain.groups is not None or plain.anytime:
            return found
        delta = plain.delta / (o.guesses if len(o.labels) > 2 else 1)
        random = seeded_by(np.sort(both[o.hits], axis=0))
        lower, upper = auc_gain_limits(both[o.hits], both[~o.hits], delta, random)
        return found.replace(limit=-lower, least=-upper, proved=True)


class RecallGain(ErrorGain):
    name = "recall_gain"

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return isinstance(o.rule, BudgetFlag) and o.rival_scores is not None and super().applies(o)

    def losses(self, o: Outcomes) -> Array:
        return 1.0 * (o.rival == o.focus) - o.flagged

    def counted(self, o: Outcomes) -> Array:
        return o.hits & super().counted(o)


class ProfitGain(ErrorGain):
    """Its rule's caps floor this too, whatever the rival flags."""

    name = "profit_gain"

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return Profit.applies(o) and super().applies(o)

    def losses(self, o: Outcomes) -> Array:
        if isinstance(o.rule, LeastCost):
            theirs = np.where(o.rival == -1, o.rule.costs.max(), o.rule.costs[o.truth, o.rival])
            return o.rule.costs[o.truth, o.answers] - theirs
        return (1.0 * (o.rival == o.focus) - o.flagged) * earnings(o)

    def span(self, o: Outcomes) -> tuple[float, float]:
        if isinstance(o.rule, LeastCost):
            return -float(np.ptp(o.rule.costs)), float(np.ptp(o.rule.costs))
        return -_LONG_TAIL * (most := max(cast(Profitable, o.rule).caps)), most

    def counted(self, o: Outcomes) -> Any:
        return Profit().counted(o) & super().counted(o)


class AbsoluteErrorGain(ErrorGain):
    name = "absolute_error_gain"
    unproved_because = "nothing limits how far apart two predictions can be"

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return not o.labels and o.answers is not None and o.has_rival

    def losses(self, o: Outcomes) -> Array:
        return np.abs(o.truth - o.answers) - np.abs(o.truth - o.rival)

    def bounder(self, o: Outcomes, plain: Bounder, in_subgroup: bool) -> None:
        return None
