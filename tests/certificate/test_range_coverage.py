"""Ranges, judged on populations whose truth is known: heavy tails, ties and uneven noise."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom
from sklearn.linear_model import LinearRegression

from surefit import CertifiedRegressor, Coverage, audit, calibrate
from surefit.model.rules import Interval, Predictions
from surefit.risk import goals
from surefit.risk.goals import Request
from surefit.risk.outcomes import Outcomes
from surefit.risk.risk_bounds import count, prove
from surefit.risk.thresholds import Cut
from surefit.validation import residual_scale

LEVEL, CONFIDENCE, ROWS = 0.8, 0.9, 8000


def population(kind):
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=(ROWS, 2)), random.random(ROWS) < 0.3])
    if kind == "ties":
        return X.round(), X[:, 0].round() + random.integers(-2, 3, ROWS)
    if kind == "rarely negative":
        y = 3 + X[:, 0] + random.normal(size=ROWS)
        return X, np.where(random.random(ROWS) < 0.005, -0.01, np.abs(y))
    noise = random.standard_cauchy(ROWS) if kind == "heavy" else np.exp(X[:, 1] + X[:, 2])
    return X, X[:, 0] + noise * random.normal(size=ROWS)


class FirstColumn:
    def predict(self, X):
        return X[:, 0]


def allowed(trials):
    return binom.ppf(0.999, trials, 1 - CONFIDENCE)


def shortfalls(kind, trials, n=200, visits=1):
    """How often the coverage fell short, overall and in any subgroup; and its mean."""
    (X, y), random = population(kind), np.random.default_rng(1)
    terms, false, reached = Request(CONFIDENCE, goal=Coverage(LEVEL)), Counter(), []
    everyone = Outcomes.of(
        y, Predictions(answers=X[:, 0], scales=np.exp(X[:, 1] / 2), rule=Interval()), by=X[:, 2]
    )
    for _ in range(trials):
        sample = everyone.take(random.integers(ROWS, size=n).repeat(visits))
        groups = np.arange(n).repeat(visits) if visits > 1 else None
        draft = prove(replace(sample, groups=groups), terms)
        reach = draft.outcomes.rule.threshold * everyone.scales
        missed = np.abs(y - X[:, 0]) > reach
        limits = [s for s in draft.statements if s.column and s.proved]
        assert draft.outcomes.cut.met
        assert len(limits) == 2
        false["goal"] += missed.mean() > 1 - LEVEL
        false["by"] += any(missed[X[:, 2] == s.level].mean() > s.limit for s in limits)
        reached.append(1 - missed.mean())
    return max(false.values()), np.mean(reached)


@pytest.mark.parametrize("kind", ["heavy", "ties", "uneven"])
def test_coverage_falls_short_in_at_most_delta_of_draws(kind):
    false, reached = shortfalls(kind, trials=200)
    assert false <= allowed(200)
    assert reached < 0.87


def test_groups_count_once():
    assert shortfalls("uneven", trials=100, n=100, visits=8)[0] <= allowed(100)


def test_the_simulation_catches_a_plain_conformal_quantile(monkeypatch):
    def conformal(scores, risk, *_):
        return Cut(np.sort(scores)[int(risk * (len(scores) + 1)) - 1], True)

    monkeypatch.setattr(goals, "covering_cut", conformal)
    assert shortfalls("heavy", trials=100)[0] > allowed(100)


def test_the_bound_on_given_ranges_holds():
    (X, y), random = population("heavy"), np.random.default_rng(1)
    given = np.column_stack([X[:, 0] - 1, X[:, 0] + 3])
    everyone = Outcomes.of(y, Predictions(given=given, rule=Interval()))
    truth = np.mean((y < given[:, 0]) | (y > given[:, 1]))
    samples = (everyone.take(random.integers(ROWS, size=150)) for _ in range(300))
    limits = np.array([count(sample, Request(CONFIDENCE)).headline.limit for sample in samples])
    assert 10 < np.sum(limits < truth) <= allowed(300)


@pytest.mark.parametrize(
    ("kind", "n", "trials"), [("rarely negative", 100, 40), ("uneven", 200, 12)]
)
def test_calibrate_may_choose_its_floor_and_scales_on_its_own_rows(monkeypatch, kind, n, trials):
    monkeypatch.setattr(residual_scale, "_LEAST_UNITS", 60)
    (X, y), random, false, choices = population(kind), np.random.default_rng(1), 0, set()
    for _ in range(trials):
        rows = random.integers(ROWS, size=n)
        asked = Coverage(LEVEL), CONFIDENCE
        model = calibrate(FirstColumn(), X[rows], y[rows], *asked, repeats="natural")
        low, high = model.predict_interval(X).T
        false += np.mean((low <= y) & (y <= high)) < LEVEL
        choices.add((model.rule_.floor, model.scale_ is not None))
    assert false <= allowed(trials)
    assert len(choices) == 2 if kind == "rarely negative" else (-np.inf, True) in choices


def test_the_whole_pipeline_passes_its_audit():
    result = audit("prices", n=150, trials=15, confidence=0.8, goal=Coverage(0.8))
    assert (result.passed, result.met) == (True, 15)
    assert result.bounds[0].mean_bound == pytest.approx(0.8)
    assert 0.8 < result.bounds[0].mean_error < 0.93


def test_the_audit_catches_ranges_that_are_too_narrow(monkeypatch):
    monkeypatch.setattr(goals, "covering_cut", lambda scores, *_: Cut(np.median(scores), True))
    result = audit("prices", None, LinearRegression(), n=100, trials=8)
    assert not result.passed
    assert "BROKEN" in repr(result)


def test_held_out_targets_move_only_the_threshold(same_positions):
    X, y = (part[:400] for part in population("uneven"))
    first = CertifiedRegressor(LinearRegression()).fit(X, y)
    held = np.isin(y, first.certificate_.curves.true)
    second = CertifiedRegressor(LinearRegression()).fit(X, np.where(held, -50 * y, y))
    assert held.sum() == 160
    assert first.scale_
    assert second.rule_.threshold > 10 * first.rule_.threshold
    second.rule_ = replace(second.rule_, threshold=first.rule_.threshold)
    assert np.array_equal(first.predict_interval(X), second.predict_interval(X))


def test_tied_rows_stay_inside_when_single_precision_rounds_another_way():
    class Wobbly:
        def predict(self, X):
            exact = X[:, 0].astype(np.float32)
            return exact if len(X) > 1 else np.nextafter(exact, np.float32(0))

    X = np.tile([[300.0], [400.0], [500.0]], (40, 1))
    model = calibrate(Wobbly(), X, X[:, 0] + 0.5, Coverage(0.9), repeats="natural")
    for row in X[:3]:
        assert 0.5 <= model.predict_interval(row[None])[0, 1] - row[0] < 0.51


def test_a_held_out_copy_does_not_move_the_scales():
    X, y = (part[:500] for part in population("uneven"))
    first, second = (
        CertifiedRegressor(LinearRegression()).fit(rows, y, order=np.arange(500))
        for rows in (X, X[[*range(499), 498]])
    )
    assert np.array_equal(*(m.scale_(X, m.predict(X)) for m in (first, second)))
