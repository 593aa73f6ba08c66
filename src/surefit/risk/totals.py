"""For counts and amounts, whose ranges the zeros alone can meet: do the totals come out right?"""

from typing import Self, cast

import numpy as np
import scipy

from surefit.bounds.gains import ratio_lower
from surefit.model.rules import Interval
from surefit.numerics.arrays import Array, Floats, numbered
from surefit.numerics.formatting import amount
from surefit.risk.outcomes import Outcomes
from surefit.risk.risks import Miscoverage, Overall, Unbounded
from surefit.risk.statements import Bounder, Statement

TENTH = "tenth of the predictions"  # the column of the statements about each
_MANY_ZEROS = 0.1


def has_totals(truth: Floats, predicted: Floats, has_log_link: bool = False) -> bool:
    is_amount = truth.min() >= 0 < truth.max() and predicted.min() >= 0 < predicted.max()
    return bool(is_amount and (has_log_link or np.mean(truth == 0) >= _MANY_ZEROS))


def tenths_of(predicted: Floats) -> tuple[float, ...]:
    """The top of each. The last lies well beyond them all, and is the cap."""
    tops = np.quantile(predicted, np.arange(1, 11) / 10) * [*[1] * 9, 2]
    return tuple(np.unique([float(f"{top:.3g}") for top in tops if top > 0]).tolist())


class TotalRatio(Overall):
    """Actual over expected. No limit is known to the actual, so it has no upper bound."""

    name, is_floor, is_gain, is_share, worst = "total_ratio", True, True, False, 0.0
    heading = "actual over expected"
    unproved_because = "no cap on a row's or a group's prediction was fixed beforehand"

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        if o.labels or o.answers is None:
            return False
        return has_totals(o.truth, o.answers, bool(cast(Interval, o.rule).tenths))

    @classmethod
    def by_tenth(cls, o: Outcomes, plain: Bounder) -> list[Statement]:
        tops = cast(Interval, o.rule).tenths or tenths_of(o.answers)
        places, found = np.searchsorted(tops, o.answers), []
        for place, top in enumerate(tops):
            own = cls().below(top, o, plain.shared(len(tops)), places == place)
            level = f"up to {amount(top)}" if top < tops[-1] else "the highest"
            found.append(own.replace(column=TENTH, level=level))
        return found

    def statement(self, o: Outcomes, plain: Bounder, among: Array | bool = True) -> Statement:
        cap = (cast(Interval, o.rule).tenths or (np.inf,))[-1]
        return self.below(cap, o, plain, (o.answers <= cap) & among)

    def below(self, cap: float, o: Outcomes, plain: Bounder, rows: Array) -> Statement:
        actual, expected = o.truth[rows], o.answers[rows]
        seen = float(actual.sum() / expected.sum()) if expected.any() else 0.0
        if plain.groups is not None or not cast(Interval, o.rule).tenths:
            return self.stating(-seen * len(actual), len(actual))
        limit = ratio_lower(actual, expected, cap, plain.delta) if seen else 0.0
        return self.stating(-seen * len(actual), len(actual), -limit)


class NonzeroCoverage(Miscoverage, Overall):
    name = "nonzero_coverage"

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return TotalRatio.applies(o) and bool(np.any(o.truth == 0))

    @classmethod
    def in_subgroups(cls, o: Outcomes) -> list[Self]:
        return []

    def counted(self, o: Outcomes) -> Array:
        return o.truth > 0


class Gini(Unbounded, Overall):
    """Twice the area between the diagonal and the share of the total, as the predictions rise."""

    name = "gini"

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return TotalRatio.applies(o)

    def figure(self, o: Outcomes) -> float:
        levels = numbered(o.answers)
        sizes, totals = np.bincount(levels, o.shares), np.bincount(levels, o.shares * o.truth)
        return float(1 - sizes @ (2 * totals.cumsum() - totals) / totals.sum())


class DevianceRatio(Gini):
    """Its Poisson deviance, as a share of that of always answering the mean."""

    name = "deviance_ratio"

    def figure(self, o: Outcomes) -> float:
        y, mean = o.truth, o.shares @ o.truth
        ours, theirs = (
            o.shares @ (scipy.special.xlogy(y, y / m) - y + m)
            for m in (np.maximum(o.answers, 1e-9 * mean), mean)
        )
        return float(ours / theirs) if theirs > 0 else 1.0
