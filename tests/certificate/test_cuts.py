"""Cuts chosen on the certifying rows keep their promise, where the best cut seen does not."""

import numpy as np
import pytest
from scipy.stats import norm

from surefit import bounds
from surefit.risk.selective import ScoredRows, selective_cut
from surefit.risk.statements import Bounder
from surefit.risk.thresholds import complement, covering_cut, risk_supported, rows_needed

DELTA = 0.1


def test_levels_are_taken_as_written():
    assert [complement(level) for level in (0.8, 0.2, 0.93, 0.999)] == [0.2, 0.8, 0.07, 0.001]


@pytest.mark.parametrize("n", [14, 22, 100, 1001])
def test_the_covering_cut_leaves_out_as_many_as_the_binomial_bound_allows(n):
    cut = covering_cut(np.random.default_rng(0).permutation(n) * 1.0, 0.2, 0.05)
    assert cut.met
    assert bounds.binomial_upper(cut.threshold, n, 0.05) <= 0.2
    assert bounds.binomial_upper(cut.threshold + 1, n, 0.05) > 0.2


@pytest.mark.parametrize("step", [1e-9, 0.1])
def test_the_covering_cut_holds_with_few_rows_and_ties(step):
    random, missed, naive = np.random.default_rng(0), [], []
    for _ in range(1000):
        scores = np.floor(random.normal(size=40) / step) * step
        missed.append(norm.cdf(covering_cut(scores, 0.2, DELTA).threshold))
        naive.append(norm.cdf(np.quantile(scores, 0.2, method="lower")))
    assert DELTA / 3 < np.mean(np.greater(missed, 0.2)) <= DELTA < np.mean(np.greater(naive, 0.2))


def test_the_covering_cut_holds_over_groups_of_uneven_size():
    random, missed, naive = np.random.default_rng(0), [], []
    for _ in range(300):
        centres = random.normal(0, 0.96, 50)
        groups = np.repeat(np.arange(50) * 2, np.where(centres > 0, 12, 2))
        scores = np.floor(10 * (centres[groups // 2] + random.normal(0, 0.28, len(groups)))) / 10
        missed.append(norm.cdf(covering_cut(scores, 0.2, DELTA, groups).threshold))
        naive.append(norm.cdf(covering_cut(scores, 0.2, DELTA).threshold))
    assert np.mean(np.greater(missed, 0.2)) <= DELTA < np.mean(np.greater(naive, 0.2))
    cut = covering_cut(scores, 0.2, DELTA, groups).threshold
    inside, outside = (
        bounds.group_kl_upper(np.bincount(groups // 2, out), np.bincount(groups // 2), DELTA)
        for out in (scores < cut, scores <= cut)
    )
    assert inside <= 0.2 < outside


@pytest.mark.parametrize("groups", [None, np.arange(10)])
def test_too_few_rows_say_what_they_would_support(groups):
    cut = covering_cut(np.arange(10.0), 0.2, 0.05, groups)
    assert (cut.met, cut.threshold, cut.growth) == (False, 0, 1.4)
    assert cut.best_risk == pytest.approx(1 - 0.05**0.1)


def test_rows_that_no_cut_keeps_count_as_missed():
    scores = np.append(np.full(8, -np.inf), np.arange(92.0))
    assert covering_cut(scores, 0.2, 0.05).threshold == 5
    near, hopeless = covering_cut(scores, 0.1, 0.05), covering_cut(scores, 0.05, 0.05)
    assert (near.met, near.threshold) == (False, 0)
    assert near.best_risk == bounds.binomial_upper(8, 100, 0.05)
    assert near.growth > 10
    assert hopeless.growth is None
    assert not covering_cut(np.ones(0), 0.2, 0.05).met


class Source:
    """Tied scores, each with its own chance of being wrong."""

    def __init__(self, chances):
        self.chances = np.asarray(chances)

    def draw(self, random, n, copies=None):
        scores = random.integers(len(self.chances), size=n)
        rows = ScoredRows(scores * 1.0, random.random(n) < self.chances[scores], np.arange(n))
        return (
            rows.take(np.arange(n).repeat(copies))
            if copies
            else ScoredRows(rows.scores, rows.wrong)
        )

    def risk(self, threshold):
        return self.chances[int(threshold) :].mean()


SOURCES = {
    "just too risky everywhere": Source(np.full(500, 0.201)),
    "a rare class": Source(np.r_[np.ones(340), np.linspace(0.45, 0, 60)]),
    "not monotone": Source(np.tile([0.0, 0.0, 0.402, 0.402], 5)),
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
@pytest.mark.parametrize("copies", [None, 4])
def test_the_selective_cut_holds(source, copies):
    random, false, naive = np.random.default_rng(0), [], []
    for draw in range(200):
        rows = source.draw(random, 300, copies)
        guide = source.draw(random, 300) if draw % 2 else None
        cut = selective_cut([rows], 0.2, DELTA, guide)
        false.append(cut.met and source.risk(cut.threshold) > 0.2)
        cuts, wrong, kept = ScoredRows(rows.scores, rows.wrong).curve
        seen = cuts[wrong <= 0.2 * kept]
        naive.append(len(seen) > 0 and source.risk(seen[-1]) > 0.2)
    assert np.mean(false) <= DELTA < np.mean(naive)


def test_testing_every_cut_at_the_full_delta_would_not_hold():
    random, source = np.random.default_rng(1), SOURCES["just too risky everywhere"]
    allowed = np.array([bounds.sample_sizes.most_errors(n, 0.2, DELTA) for n in range(301)])
    ours, naive = [], []
    for _ in range(400):
        rows = source.draw(random, 300)
        _, wrong, kept = rows.curve
        ours.append(selective_cut([rows], 0.2, DELTA).met)
        naive.append((wrong <= allowed[kept.astype(int)]).any())
    # This source is the worst case, where all of delta is spent: allow for the simulation's noise.
    assert DELTA / 2 < np.mean(ours) < DELTA + 0.03 < np.mean(naive) / 2


@pytest.mark.parametrize(("copies", "least"), [(None, 0.55), (3, 0.47)])
def test_the_selective_cut_keeps_most_of_what_it_could(copies, least):
    random, source = np.random.default_rng(0), Source(np.linspace(0.3, 0, 100))  # 67% at best
    for guide in (None, source.draw(random, 9000)):
        cuts = [
            selective_cut([source.draw(random, 6000, copies)], 0.1, 0.05, guide) for _ in range(10)
        ]
        assert all(cut.met for cut in cuts)
        assert np.mean([1 - cut.threshold / 100 for cut in cuts]) > least


def test_a_guide_helps_whatever_its_scale():
    random, source = np.random.default_rng(0), Source(np.r_[np.ones(90), np.full(10, 0.1)])
    guide = source.draw(random, 5000)
    samples = [source.draw(random, 700) for _ in range(60)]
    blind, guided, shifted = (
        [selective_cut([rows], 0.2, 0.05, hint).met for rows in samples]
        for hint in (None, guide, ScoredRows(guide.scores / 7 - 3, guide.wrong))
    )
    assert guided == shifted
    assert np.mean(guided) > np.mean(blind) + 0.1


def test_the_curve_averages_over_the_groups_that_a_cut_reaches():
    random = np.random.default_rng(0)
    rows = ScoredRows(
        random.integers(20, size=90) * 1.0, random.random(90) < 0.4, np.arange(90) % 13
    )
    for cut, loss, kept in zip(*rows.curve, strict=True):
        above = rows.take(rows.scores >= cut)
        rates = [above.wrong[above.groups == group].mean() for group in set(above.groups)]
        assert (loss, kept) == pytest.approx((sum(rates), len(rates)))


@pytest.mark.parametrize("copies", [None, 2])
def test_an_unmet_goal_says_what_would_do(copies):
    random, source = np.random.default_rng(0), Source(np.r_[np.ones(80), np.full(20, 0.12)])
    eased, grown = [], []
    for _ in range(40):
        rows = source.draw(random, 200, copies)
        if not (cut := selective_cut([rows], 0.2, 0.05)).met:
            assert 0.2 < cut.best_risk < 0.8
            eased.append(selective_cut([rows], cut.best_risk, 0.05).met)
            more = source.draw(random, int(200 * min(cut.growth or 30, 30)), copies)
            grown.append(selective_cut([more], 0.2, 0.05).met)
    assert len(eased) > 20
    assert np.mean(eased) > 0.5
    assert 0.4 < np.mean(grown) < 1
    hopeless = selective_cut([Source([1.0]).draw(random, 1, copies)], 0.2, 0.05)
    assert (hopeless.met, hopeless.best_risk, hopeless.growth) == (False, 1, None)


@pytest.mark.parametrize("copies", [1, 5])
def test_a_rate_holds_at_the_most_flattering_cut(copies):
    random, n, false, naive = np.random.default_rng(0), 60, [], []
    groups = np.arange(n).repeat(copies) if copies > 1 else None
    limits = np.array(
        [
            Bounder(groups, DELTA, any_cut=True).mean((np.arange(n) < k).repeat(copies))[2]
            for k in range(n)
        ]
    )
    plain = bounds.binomial_upper(np.arange(n), n, DELTA)
    for step in (1e-9, 0.05):
        scores = np.sort(np.floor(random.random((4000, n)) / step) * step)
        false.append((scores > limits).any(axis=1).mean())  # k rows lie below score k, at most
        naive.append((scores > plain).any(axis=1).mean())
    assert DELTA / 10 < max(false) <= DELTA < min(naive)


def test_the_error_holds_at_the_cut_that_makes_it_least():
    random, false, naive = np.random.default_rng(0), [], []
    for _ in range(200):
        y, scores = random.random(150) < 0.5, random.random(150)  # every cut errs by half
        wrong = (scores >= scores[:, None]) != y
        wrong = wrong[wrong.sum(axis=1).argmin()]
        false.append(Bounder(None, DELTA, any_cut=True, rising=~y).mean(wrong)[2] < 0.5)
        naive.append(bounds.binomial_upper(wrong.sum(), 150, DELTA) < 0.5)
    assert np.mean(false) <= DELTA < np.mean(naive)


def test_planned_rows_prove_the_goal_about_as_often_as_planned():
    assert rows_needed(0.2, 0.05) == 14
    assert rows_needed(0.2, 0.05, 0.2) is None
    kept = rows_needed(0.2, 0.05, 0.1, searched=True)
    assert 0.18 < risk_supported(kept, 0.05, 0.1, searched=True) <= 0.2
    random, source = np.random.default_rng(0), Source([1, 1, 1, 1, 0.1])
    met = [selective_cut([source.draw(random, 5 * kept)], 0.2, 0.05).met for _ in range(80)]
    assert 0.7 < np.mean(met) < 0.95
