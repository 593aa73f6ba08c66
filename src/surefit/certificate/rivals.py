"""An exact paired comparison of two models on the same rows."""

import math

from surefit import bounds
from surefit.bounds._tails import kl
from surefit.certificate.outcomes import Outcomes
from surefit.certificate.statements import Statement, Tally, Terms
from surefit.numerics.errors import InputError


def comparison(outcomes: Outcomes, terms: Terms) -> list[Statement]:
    assert outcomes.rival is not None
    if terms.goal or terms.anytime:
        raise InputError(
            "A rival is compared with a fixed rule on a fixed number of rows. Leave it out."
        )
    ours, theirs = outcomes.wrong & ~outcomes.rival, ~outcomes.wrong & outcomes.rival
    a, b, delta = int(ours.sum()), int(theirs.sum()), terms.delta
    if outcomes.groups is None:
        p_value = bounds.mcnemar_p_value(a, b)
        high = bounds.paired_difference_upper(a, b, len(ours), delta / 2)
        low = -bounds.paired_difference_upper(b, a, len(ours), delta / 2)
        leaning = float(a - b)
    else:  # a sign test would judge the median group; Hoeffding's inequality judges the mean
        shifted = (1 + 1.0 * ours - theirs) / 2
        tally = Tally(outcomes.groups, delta / 2)
        up, down = tally.rate("excess", shifted), tally.rate("excess", 1 - shifted)
        high, low = 2 * up.limit - 1, 1 - 2 * down.limit
        leaning = up.errors - down.errors
        p_value = min(2 * math.exp(-up.n * kl(up.errors / up.n, 0.5)), 1.0)
    return [
        Statement("excess", a, len(ours), high, "model"),
        Statement("excess", b, len(ours), -low, "rival"),
        Statement("p_value", b, a + b, p_value if leaning < 0 else 1.0, "better"),
        Statement("p_value", a, a + b, p_value if leaning > 0 else 1.0, "worse"),
    ]
