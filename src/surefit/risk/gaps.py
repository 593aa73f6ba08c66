"""How far the subgroups of one column lie apart: in the share flagged, recall and false alarms."""

from itertools import permutations
from typing import ClassVar, Self

import numpy as np

from surefit.data.subgroups import Subgroups
from surefit.risk.outcomes import Outcomes
from surefit.risk.risks import FalseAlarmRate, FlaggedShare, MissRate, OfPositive, Risk
from surefit.risk.statements import Bounder, Statement

_MOST_POOLED = 0.05  # of the rows


class Gap(OfPositive):
    """The highest rate less the lowest. Its limits lie on both sides."""

    rate: ClassVar[type[Risk]]
    subject: ClassVar[str]
    unproved_because = "too many rows are in small groups, or more rows may be added"

    @classmethod
    def family(cls, o: Outcomes) -> list[Self]:
        return []

    @classmethod
    def apart(cls, high: float, low: float) -> float:
        return max(high - low, 0.0)

    @classmethod
    def across(cls, o: Outcomes, by: Subgroups, plain: Bounder) -> list[Statement]:
        risk, levels = cls.rate(o.positive), [k for k in range(len(by.levels)) if k != by.pooled]
        if len(levels) < 2:
            return []
        bounder, losses = risk.bounder(o, plain, True), risk.losses(o)
        assert bounder
        counted = [(by.codes == level) & risk.counted(o) for level in levels]

        def widest(parts: int, outwards: bool) -> float:
            each = bounder.shared(parts)
            ends = [
                (each.mean(losses, rows)[2], 1 - each.mean(~losses, rows)[2]) for rows in counted
            ]
            side = 0 if outwards else 1
            return max(cls.apart(a[side], b[1 - side]) for a, b in permutations(ends, 2))

        rates = [total / n for total, n, _ in (bounder.mean(losses, rows) for rows in counted) if n]
        seen = cls.apart(max(rates, default=0), min(rates, default=0))
        # At a fixed cut the widest pair is one fixed pair, and no other need be paid for.
        limit = widest(2 * len(levels) if o.cut else 2, True)
        found = cls(o.positive).stating(seen * o.n_units, o.n_units, limit)
        found = found.replace(column=by.column, least=widest(2 * len(levels), False))
        return [found.unproved() if np.mean(by.codes == by.pooled) > _MOST_POOLED else found]


class FlaggedRatio(Gap):
    """The lowest share flagged over the highest."""

    name, rate, is_floor = "flagged_ratio", FlaggedShare, True
    subject = "the lowest share flagged, over the highest,"

    @classmethod
    def apart(cls, high: float, low: float) -> float:
        return float(np.clip(1 - low / high, 0, 1)) if high else 0.0


class RecallGap(Gap):
    name, rate, subject = "recall_gap", MissRate, "the gap in recall"


class FalseAlarmGap(Gap):
    name, rate, subject = "false_alarm_gap", FalseAlarmRate, "the gap in false alarms"
