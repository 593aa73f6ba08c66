"""Goals whose rule other rows settle, so that the certifying rows meet a fixed one."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy

from surefit.data.privacy import inner_range
from surefit.model.profit import Profitable, log_odds, read_stakes
from surefit.model.rules import BudgetFlag, Flag, Rule
from surefit.numerics import parameters
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import InputError
from surefit.risk.gains import earnings
from surefit.risk.goals import ClassGoal, Coverage, Goal, MaxError, Precision, Recall, Request
from surefit.risk.outcomes import Outcomes

_CAP = 0.99  # quantile


class FixedGoal(ClassGoal):
    is_fixed = True

    @abstractmethod
    def fixed_rule(self, guide: Outcomes, is_ours: bool) -> Flag:
        """Our own learners' probabilities need no calibration."""

    def rule(self, o: Outcomes, threshold: float) -> Rule:
        return Flag(threshold, o.positive)

    def choose(
        self, o: Outcomes, samples: Sequence[Outcomes], request: Request, guide: Outcomes | None
    ) -> Outcomes:
        assert guide is not None
        o = o.under(self.fixed_rule(guide, guide.origins is None))
        if o.rival_scores is not None:  # the rival is given the same goal
            rule = self.fixed_rule(_as_rivals(guide), False)
            o = replace(o, rival=_as_rivals(o).under(rule).answers)
        return replace(o, share=1 / o.guesses, guesses=1)


def _as_rivals(o: Outcomes) -> Outcomes:
    scores, own = o.scores.copy(), np.asarray(o.rival_scores)
    scores[:, o.focus] = own
    return replace(o, scores=scores, probable=bool(own.min() >= 0 and own.max() <= 1))


class Budget(FixedGoal):
    """Flag about `level` of the rows: those most likely to have the `positive` class."""

    name = "budget"

    def fixed_rule(self, guide: Outcomes, is_ours: bool) -> Flag:
        scores, sizes = np.unique(guide.scores[:, guide.focus], return_counts=True)
        place = np.abs(1 - (sizes.cumsum() - sizes) / len(guide) - self.level).argmin()
        # Midway, so that no tie lies at the cut.
        return BudgetFlag(
            float(scores[max(place - 1, 0) : place + 1].clip(-1e300).mean()), guide.positive
        )


@dataclass(frozen=True, init=False)
class Profit(FixedGoal):
    """Flag the rows where acting is expected to pay.

    `benefit` is what catching a row of the `positive` class earns, and `spend` is what acting on
    any row costs. Each is a number, or a column's name.
    """

    name = "profit"
    level: float = field(default=0.0, repr=False)
    benefit: float | str = 0.0
    spend: float | str = 0.0

    def __init__(
        self, benefit: float | str, spend: float | str, positive: Any = None, level: float = 0.0
    ) -> None:
        for name, amount in {"benefit": benefit, "spend": spend}.items():
            valid = isinstance(amount, str) or (
                parameters.is_number(amount) and 0 <= amount < math.inf
            )
            parameters.require(valid, name, amount, "an amount of 0 or more, or a column's name")
        if not isinstance(benefit, str) and not isinstance(spend, str) and benefit <= spend:
            raise InputError(
                f"Acting never pays: the benefit, {benefit:g}, is no more than the spend, "
                f"{spend:g}. Are they swapped?"
            )
        vars(self).update(level=0.0, positive=positive, benefit=benefit, spend=spend)

    def stakes(self, *tables: Any) -> Floats:
        return read_stakes((self.benefit, self.spend), *tables)

    def fixed_rule(self, guide: Outcomes, is_ours: bool) -> Flag:
        assert guide.stakes is not None
        odds = log_odds(guide.scores[:, guide.focus], guide.probable)
        line = (1.0, 0.0) if is_ours else _platt(odds, guide.hits, guide.probable)
        caps = [
            min(np.quantile(v, _CAP), (inner_range(v) or (0, np.median(v)))[1])
            for v in guide.stakes.T
        ]
        amounts = self.benefit, self.spend
        rule = Profitable(
            0.0, guide.positive, amounts, (float(caps[0]), float(caps[1])), guide.probable, line
        )
        gains = [(guide.under(rule).flagged - 1.0 * k) * earnings(guide) for k in (0, 1)]
        spreads = [float(v.clip(None, 3 * max(caps)).std()) for v in gains]
        typical = float(rule.cuts_for(*np.median(guide.stakes, axis=0)))
        return replace(rule, threshold=typical, spreads=(spreads[0], spreads[1]))


def _platt(odds: Floats, hits: Array, probable: bool) -> tuple[float, float]:
    """Platt's scaling, by Newton's method. Probabilities are drawn towards staying as they are."""
    centre, size = (0.0, 1.0) if probable else (float(odds.mean()), float(odds.std()) or 1.0)
    X = np.column_stack([((odds - centre) / size).clip(-12, 12), np.ones(len(odds))])
    start, pull = np.array([1.0, 0.0]), 4.0 if probable else 0.1
    line = np.zeros(2)
    for _ in range(30):
        chances = scipy.special.expit(X @ line)
        curvature = X.T @ (X * (chances * (1 - chances))[:, None]) + pull * np.eye(2)
        line += np.linalg.solve(curvature, X.T @ (hits - chances) - pull * (line - start)).clip(
            -1, 1
        )
    slope = max(line[0], 1e-3) / size
    return float(slope), float(line[1] - slope * centre)


GOALS = {kind.name: kind for kind in (Recall, Precision, MaxError, Coverage, Budget)}


def goal_named(name: str, level: float, positive: Any = None) -> Goal:
    kind: Any = GOALS[name]
    return kind(level, positive) if issubclass(kind, ClassGoal) else kind(level)
