"""An exact paired comparison of two models on the same rows."""

import math
from typing import Any, Literal, Self

from surefit import bounds
from surefit.bounds._tails import kl
from surefit.numerics.results import Result
from surefit.risk.goals import Request
from surefit.risk.outcomes import Outcomes
from surefit.risk.statements import Bounder


class Comparison(Result, frozen=True):
    only_model_wrong: int
    only_rival_wrong: int
    p_value: float
    difference_lower: float
    difference_upper: float
    verdict: Literal["better", "worse", "undecided"]

    def loosened(self, other: Self | None) -> Self:
        """What both samples support."""
        if other is None:
            return self.replace(
                p_value=1.0, difference_lower=-1.0, difference_upper=1.0, verdict="undecided"
            )
        ours, theirs = (c.only_model_wrong - c.only_rival_wrong for c in (self, other))
        return self.replace(
            p_value=max(self.p_value, other.p_value) if ours * theirs > 0 else 1.0,
            difference_lower=min(self.difference_lower, other.difference_lower),
            difference_upper=max(self.difference_upper, other.difference_upper),
            verdict=self.verdict if self.verdict == other.verdict else "undecided",
        )


def compare_with_rival(o: Outcomes, request: Request) -> Comparison:
    o = o if o.compared is None else o.take(o.compared)
    ours, theirs = o.wrong & (o.rival == o.truth), ~o.wrong & (o.rival != o.truth)
    a, b, delta = int(ours.sum()), int(theirs.sum()), request.delta * o.share
    if o.groups is None:
        p_value, leaning = bounds.mcnemar_p_value(a, b), float(a - b)
        high = bounds.paired_difference_upper(a, b, len(ours), delta / 2)
        low = -bounds.paired_difference_upper(b, a, len(ours), delta / 2)
    else:  # a sign test would judge the median group; Hoeffding's inequality judges the mean
        shifted, bounder = (1 + 1.0 * ours - theirs) / 2, Bounder(o.groups, delta / 2)
        (up, n, upper), (down, _, lower) = bounder.mean(shifted), bounder.mean(1 - shifted)
        high, low, leaning = 2 * upper - 1, 1 - 2 * lower, up - down
        p_value = min(2 * math.exp(-n * kl(up / n, 0.5)), 1.0)
    verdict: Any = (
        "undecided" if p_value > delta or not leaning else "better" if leaning < 0 else "worse"
    )
    return Comparison(a, b, min(p_value * request.models_tried, 1.0), low, high, verdict)
