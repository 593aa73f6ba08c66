"""Bounds that are looked at again and again, and the AUC, against known truths."""

import itertools

import numpy as np
import pytest
from scipy.stats import binom, norm
from sklearn.metrics import roc_auc_score

from surefit import bounds
from surefit.bounds.betting import anytime_upper, auc, auc_lower, first_refutation, passing_counts

DELTA = 0.1


def chance_of_ever(passes, n, p):
    """The exact chance that passes(wrong counts, rows) comes true within n rows."""
    alive = np.ones(1)
    for rows in range(1, n + 1):
        alive = np.convolve(alive, [1 - p, p]) * ~passes(np.arange(rows + 1), rows)
    return 1 - alive.sum()


@pytest.mark.parametrize("p", [0.02, 0.3])
def test_labelling_until_the_bound_passes_is_safe(p):
    def most_allowed(upper, n):
        wrong = -1
        for rows in range(1, n + 1):
            wrong += upper(wrong + 1, rows, DELTA) < p
            yield wrong

    def risk(upper, n=700):
        allowed = list(most_allowed(upper, n))
        return chance_of_ever(lambda wrong, rows: wrong <= allowed[rows - 1], n, p)

    assert DELTA / 5 < risk(anytime_upper) <= DELTA < risk(bounds.binomial_upper) / 2


def test_the_anytime_bound_is_about_as_tight_as_equal_local_levels():
    for errors, n, local_level in [(0, 50, 0.003287), (10, 200, 0.00192), (50, 1000, 0.001217)]:
        limit = anytime_upper(errors, n, 0.05)
        assert bounds.binomial_upper(errors, n, 0.05) < limit
        assert limit < bounds.binomial_upper(errors, n, local_level)
    assert anytime_upper(0, 0, 0.05) == anytime_upper(7, 7, 0.05) == 1
    assert 0.05 < anytime_upper(5e7, 10**9, 0.05) < 0.0501


@pytest.mark.parametrize(("n", "risk"), [(1, 0.95), (60, 0.5), (900, 0.01), (2500, 0.9)])
def test_the_sequential_test_spends_its_delta_and_no_more(n, risk):
    needed = passing_counts(n, risk, DELTA, lambda looks: np.sqrt(looks / n))
    chance = chance_of_ever(lambda wrong, rows: rows - wrong >= needed[wrong], n, risk)
    assert DELTA / 2 <= chance <= DELTA


def test_one_look_is_the_binomial_test():
    n = 200_000
    needed = passing_counts(n, 0.3, DELTA, lambda looks: 1.0 * (looks == n))
    assert np.isfinite(needed).sum() == binom.ppf(DELTA, n, 0.3)


@pytest.mark.parametrize("rate", [0.01, 0.3])
@pytest.mark.parametrize("grouped", [False, True])
def test_a_kept_promise_is_seldom_refuted(rate, grouped):
    random, shape = np.random.default_rng(0), (150, 1500)
    losses = random.beta(rate, 1 - rate, shape) if grouped else random.random(shape) < rate
    alarms = [first_refutation(stream, rate, DELTA) is not None for stream in losses]
    limits = binom.isf(DELTA, np.arange(1, shape[1] + 1), rate)
    assert np.mean(alarms) <= DELTA < (losses.cumsum(axis=1) > limits).any(axis=1).mean()


def test_a_doubled_error_is_noticed_within_500_rows():
    rates = np.repeat([0.1, 0.2], [5000, 500])
    streams = np.random.default_rng(0).random((60, len(rates))) < rates
    found = [first_refutation(stream, 0.1, 0.05) for stream in streams]
    assert np.mean([at is not None and at >= 5000 for at in found]) > 0.85


def test_a_refutation_rests_on_the_rows_before_it():
    losses = np.random.default_rng(0).random(3000) < 0.14
    at = first_refutation(losses, 0.1, DELTA)
    assert first_refutation(losses[: at + 1], 0.1, DELTA) == at
    assert first_refutation(losses[:at], 0.1, DELTA) is None
    assert first_refutation(np.ones(10**5), 0.1, DELTA) < 5
    assert first_refutation(np.ones(50), 1.0, DELTA) is None
    assert first_refutation(np.ones(0), 0.1, DELTA) is None


def test_the_auc_counts_ties_as_scikit_learn_does():
    random = np.random.default_rng(0)
    y = random.random(500) < 0.2
    scores = np.round(random.normal(size=500) + y)
    assert auc(scores[y], scores[~y]) == pytest.approx(roc_auc_score(y, scores))


@pytest.mark.parametrize(("positives", "negatives"), [(12, 200), (150, 40)])
def test_the_auc_bound_holds_for_tied_scores(positives, negatives):
    random, high, low = np.random.default_rng(0), [0.06, 0.14, 0.8], [0.7, 0.25, 0.05]
    pairs = itertools.product(enumerate(high), enumerate(low))
    truth = sum(p * q * (np.sign(i - j) + 1) / 2 for (i, p), (j, q) in pairs)
    ours, normal = [], []
    for _ in range(150):
        a, b = random.choice(3, positives, p=high) * 1.0, random.choice(3, negatives, p=low) * 1.0
        wins = (np.sign(a[:, None] - b) + 1) / 2
        spread = np.sqrt(wins.mean(1).var(ddof=1) / len(a) + wins.mean(0).var(ddof=1) / len(b))
        ours.append(auc_lower(a, b, DELTA, random))
        normal.append(wins.mean() + norm.ppf(DELTA) * spread)  # DeLong's
    assert np.mean(np.greater(ours, truth)) <= DELTA < np.mean(np.greater(normal, truth))


def test_the_auc_bound_is_tight_with_a_rare_class():
    random, shift = np.random.default_rng(0), np.sqrt(2) * norm.ppf(0.85)
    limits = [
        auc_lower(random.normal(shift, size=100), random.normal(size=900), 0.05, random)
        for _ in range(150)
    ]
    assert np.mean(limits) >= 0.785
    assert np.mean(np.greater(limits, 0.85)) <= 0.05


def test_the_auc_bound_at_its_edges():
    random = np.random.default_rng(0)
    assert auc_lower(np.ones(0), np.ones(5), DELTA, random) == 0
    assert auc_lower(np.zeros(50), np.ones(50), DELTA, random) == 0
    assert 0.4 < auc_lower(np.ones(500), np.ones(500), DELTA, random) < 0.5
    assert 0.99 < auc_lower(np.ones(5000), np.zeros(5000), DELTA, random) < 1
