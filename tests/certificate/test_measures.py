"""Profit, budgets, rivals, gaps and totals: each limit holds, and the naive figure does not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binom
from sklearn.metrics import roc_auc_score

from surefit import Budget, Profit, Recall, certify_predictions
from surefit.bounds.gains import auc_gain_limits, mean_lower, ratio_lower
from surefit.model.rules import Interval, Predictions
from surefit.risk.goals import Request
from surefit.risk.outcomes import Outcomes
from surefit.risk.risk_bounds import prove
from surefit.risk.totals import tenths_of

DELTA, DRAWS = 0.1, 100


def assert_holds(limits, seen, truths):
    """For lower limits. The figure seen is the naive one."""
    limits, seen, most = np.array(limits), np.array(seen), binom.isf(0.001, len(limits), DELTA)
    assert np.sum(limits > truths) <= most < np.sum(seen > truths)


def customers(random, n, tied=False, size=1):
    """In groups of `size` equal rows."""
    rows = np.arange(n * size) // size
    odds = -1.9 + 1.6 * random.normal(size=n)
    y, other = random.random(n) < expit(odds), odds + 1.5 * random.normal(size=n)
    scores = expit(odds).round(1 if tied else 9)
    table = {"y": 1 * y, "score": scores, "other": expit(other).round(9), "group": np.arange(n)}
    return pd.DataFrame(table | {"value": random.lognormal(4.5, 1, n)}).iloc[rows]


def outcomes(rows, goal, grouped=False, rival=False):
    said = Predictions.of_scores([0, 1], rows["score"].to_numpy())
    o = Outcomes.of(rows["y"].to_numpy(), said, rows["group"] if grouped else None).focused(1)
    o = o.beside(rows["other"].to_numpy() if rival else None)
    return replace(o, stakes=goal.stakes(rows))


EVERYONE = customers(np.random.default_rng(99), 40_000)
TIED = customers(np.random.default_rng(99), 40_000, tied=True)


@pytest.mark.parametrize(
    ("benefit", "tied", "size"), [(150, False, 1), ("value", False, 1), ("value", True, 3)]
)
def test_a_profit_holds(benefit, tied, size):
    goal, random, found = Profit(benefit, 20, 1), np.random.default_rng(0), []
    everyone = outcomes(TIED if tied else EVERYONE, goal)
    earned = everyone.hits * everyone.stakes[:, 0] - 20
    for _ in range(DRAWS):
        o = outcomes(customers(random, 600, tied, size), goal, size > 1)
        draft = prove(o, Request(1 - DELTA, goal=goal))
        truth = np.mean(everyone.under(draft.outcomes.rule).flagged * earned) - max(
            earned.mean(), 0
        )
        found.append((draft.headline.value, draft.headline.observed, truth))
    assert_holds(*np.transpose(found))
    assert np.mean(found, axis=0)[0] > 1 or tied


@pytest.mark.parametrize(("tied", "size"), [(False, 1), (True, 1), (False, 4)])
def test_a_budgets_precision_lift_and_gain_on_a_rival_hold(tied, size):
    goal, random, found = Budget(0.15, 1), np.random.default_rng(0), []
    everyone = outcomes(TIED if tied else EVERYONE, goal)
    for _ in range(DRAWS):
        o = outcomes(customers(random, 600, tied, size), goal, size > 1, rival=True)
        draft = prove(o, Request(1 - DELTA, goal=goal))
        flagged = everyone.under(draft.outcomes.rule).flagged
        precision = everyone.hits[flagged].mean()
        cut = o.rival_scores[
            np.isin(o.rival_scores, draft.outcomes.rival_scores[draft.outcomes.rival == 1])
        ].min()
        gain = flagged[everyone.hits].mean() - np.mean(EVERYONE["other"][EVERYONE["y"] == 1] >= cut)
        truths = precision, precision / everyone.hits.mean(), gain
        stated = draft.headline, *draft.named("lift"), *draft.named("recall_gain")
        found.append(
            [(s.value, s.observed, truth) for s, truth in zip(stated, truths, strict=True)]
        )
        assert flagged.mean() == pytest.approx(0.15, abs=0.11)
    for each in np.transpose(found, (1, 2, 0)):
        assert_holds(*each)


@pytest.mark.parametrize("tied", [False, True])
def test_the_top_tenths_precision_holds(tied):
    random, everyone, found = np.random.default_rng(0), TIED if tied else EVERYONE, []
    rare = everyone[(everyone["y"] == 0) | (everyone.index % 3 == 0)]
    for _ in range(DRAWS):
        rows = rare.iloc[random.integers(len(rare), size=500)]
        o = outcomes(rows, Budget(0.1))
        draft = prove(replace(o, answers=0 * o.truth), Request(1 - DELTA))
        (top,) = draft.named("top_precision")
        found.append(
            (top.value, top.observed, rare["y"][rare["score"] > draft.outcomes.top_cut].mean())
        )
    assert_holds(*np.transpose(found))


@pytest.mark.parametrize("tied", [False, True])
def test_both_limits_on_a_gain_in_auc_hold(tied):
    random, everyone, found = np.random.default_rng(0), TIED if tied else EVERYONE, []
    truth = np.subtract(*(roc_auc_score(everyone["y"], everyone[k]) for k in ("score", "other")))
    for _ in range(60):
        rows = customers(random, 300, tied)
        both, y = rows[["score", "other"]].to_numpy(), rows["y"].to_numpy() == 1
        seen = np.subtract(*(roc_auc_score(y, scores) for scores in both.T))
        found.append((*auc_gain_limits(both[y], both[~y], DELTA, random), seen))
    lower, upper, seen = np.transpose(found)
    assert_holds(lower, seen, truth)
    assert_holds(-upper, -seen, -truth)


@pytest.mark.parametrize("spreads", [(), (3.0,), (0.01,)])
def test_the_bet_holds_for_long_tails_and_any_guess(spreads):
    values = np.random.default_rng(0).lognormal(0, 1.2, (200, 80)) - 1
    limits = [mean_lower([sample], -1, DELTA, spreads) for sample in values]
    assert_holds(limits, values.mean(axis=1), np.exp(0.72) - 1)


def test_the_limit_on_a_total_holds():
    random = np.random.default_rng(0)
    expected = random.uniform(0.05, 0.5, (200, 400))
    actual = random.poisson(1.2 * expected) * random.lognormal(-0.5, 1, expected.shape)
    limits = [ratio_lower(*pair, 0.5, DELTA) for pair in zip(actual, expected, strict=True)]
    assert_holds(limits, actual.sum(axis=1) / expected.sum(axis=1), 1.2)
    assert np.mean(limits) > 0.75


def test_totals_are_proved_only_under_a_cap_that_was_fixed():
    random = np.random.default_rng(0)
    expected = random.uniform(0.05, 1, 4000)
    actual = 1.0 * random.poisson(expected)
    given = certify_predictions(actual, expected, task="regress")
    assert given.statement("total_ratio").kind == "estimate"
    assert given.statement("total_ratio").value == pytest.approx(actual.sum() / expected.sum())
    assert given.statement("nonzero_coverage").observed < 0.8 < given.headline.observed
    said = Predictions(answers=expected, rule=Interval(1.0, 0.0, tenths_of(expected)))
    totals = [
        s
        for s in prove(Outcomes.of(actual, said), Request(0.95)).statements
        if s.name == "total_ratio"
    ]
    assert (len(totals), {s.kind for s in totals}) == (11, {"guarantee"})
    assert 0.9 < totals[0].value < 1


@pytest.mark.parametrize("goal", [None, Recall(0.6, 1)])
@pytest.mark.parametrize("shift", [0.0, 0.15])
def test_both_limits_on_each_gap_hold(goal, shift):
    def drawn(random, n):
        rows = customers(random, n).assign(side=random.integers(3, size=n))
        return rows.assign(score=rows["score"] + shift * (rows["side"] == 0))

    random, everyone, false = np.random.default_rng(0), drawn(np.random.default_rng(1), 60_000), []
    for _ in range(40):
        rows = drawn(random, 900)
        c = certify_predictions(
            rows["y"],
            scores=rows["score"],
            by=rows["side"],
            confidence=1 - DELTA,
            goal=goal,
            threshold=None if goal else 0.3,
            positive=1,
            independent=True,
        )
        flagged = everyone["score"] >= (c.goal.threshold if goal else 0.3)
        shares, recalls, alarms = (
            flagged[rows].groupby(everyone["side"]).mean()
            for rows in (flagged | True, everyone["y"] == 1, everyone["y"] == 0)
        )
        truths = {
            "flagged_ratio": shares.min() / shares.max(),
            "recall_gap": np.ptp(recalls),
            "false_alarm_gap": np.ptp(alarms),
        }
        gaps = [s for s in c.statements if s.name in truths]
        false.append(
            [
                (
                    s.lower > truths[s.name],
                    s.upper < truths[s.name],
                    s.turned(s.observed) > s.turned(truths[s.name]),
                )
                for s in gaps
            ]
        )
    counts = np.sum(false, axis=0)
    assert counts[:, :2].max() <= binom.isf(0.001, 40, DELTA) < counts[:, 2].min()


def test_a_model_never_beats_itself_at_another_cut():
    rows = customers(np.random.default_rng(0), 3000)
    c = certify_predictions(
        rows["y"], scores=rows["score"], rival=rows["score"] ** 2, goal=Recall(0.8, 1)
    )
    gain = c.statement("auc_gain")
    assert (gain.observed, gain.lower < 0 < gain.upper, gain.lower > -0.01) == (0, True, True)
    assert "do not show which model is better" in " ".join(repr(c).split())


def test_the_order_of_the_rows_does_not_move_a_budgets_cut():
    rows, goal = customers(np.random.default_rng(0), 400), Budget(0.1, 1)
    cuts = {
        certify_predictions(d["y"], scores=d["score"], goal=goal).goal.threshold
        for d in (rows, rows[::-1])
    }
    assert len(cuts) == 1


def test_under_a_profit_a_model_ties_with_itself():
    rows = customers(np.random.default_rng(0), 4000)
    for benefit, has_upper in [(150, True), ("value", False)]:
        goal, scores = Profit(benefit, 20, 1), rows["score"]
        gain = certify_predictions(
            rows["y"], scores=scores, rival=scores, goal=goal, ignored=rows[["value"]]
        ).statement("profit_gain")
        assert (gain.observed, "upper" in dict(gain)) == (0, has_upper)


def test_gaps_that_leave_out_many_rows_are_estimates():
    by = ["a"] * 300 + ["b"] * 300 + [f"s{k // 9}" for k in range(90)]
    c = certify_predictions([0, 1] * 345, [0, 1] * 345, by=by, independent=True)
    assert {s.kind for s in c.statements if s.name == "flagged_ratio"} == {"estimate"}
