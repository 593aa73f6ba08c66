"""Each guarantee's failure rate, by enumeration where possible and else by simulation.

A scenario returns, for each possible or simulated sample: its chance, the observed rate, the bound
and the truth. The same scenarios must expose a bound that keeps only part of its allowance.
"""

import numpy as np
import pytest
from scipy.stats import binom, multinomial, norm

from surefit import bounds

DELTA, TRIALS = 0.1, 600


def simulated(trial):
    random = np.random.default_rng(0)
    return (np.full(TRIALS, 1 / TRIALS), *np.array([trial(random) for _ in range(TRIALS)]).T)


def fixed_model(bound, p=0.23, n=60):
    k = np.arange(n + 1)
    return binom.pmf(k, n, p), k / n, bound(k, n, DELTA), p


def best_of_many(bound, p=0.3, n=80, m=40):
    k = np.arange(n + 1)
    return -np.diff(binom.sf(np.arange(-1, n + 1), n, p) ** m), k / n, bound(k, n, m), p


def lower_bound():
    chance, rate, limit, p = fixed_model(bounds.binomial_lower)
    return chance, -rate, -limit, -p


def paired(n=40, a=0.2, b=0.1):
    i, j = np.array([(i, j) for i in range(n + 1) for j in range(n + 1 - i)]).T
    chance = multinomial.pmf(np.column_stack([i, j, n - i - j]), n, [a, b, 1 - a - b])
    return chance, (i - j) / n, bounds.paired_difference_upper(i, j, n, DELTA), a - b


def mcnemar(n=30):
    k = np.arange(n + 1)
    return binom.pmf(k, n, 0.5), 0 * k, bounds.mcnemar_p_value(k, n - k), DELTA


def per_class(random):
    sizes, rates = random.multinomial(200, [0.7, 0.2, 0.1]), np.array([0.1, 0.3, 0.5])
    errors = random.binomial(sizes, rates)
    limits = bounds.per_class_upper(errors, sizes, DELTA)
    worst = np.argmin(limits - rates)
    return errors[worst] / sizes[worst], limits[worst], rates[worst]


def stratified(random):
    """Classes come in pairs that look alike, and the model answers the one it saw more often."""
    totals = random.multinomial(1000, np.full(26, 1 / 26))
    sizes = totals * 3 // 10
    wrong = np.repeat(totals[::2] >= totals[1::2], 2) == np.tile([False, True], 13)
    errors = sizes * wrong
    return errors.sum() / sizes.sum(), bounds.stratified_upper(errors, sizes, totals, DELTA), 0.5


def grouped(bound):
    def trial(random):
        sizes = random.integers(1, 30, 40)
        errors = random.binomial(sizes, random.beta(0.1, 0.3, 40))
        return np.mean(errors / sizes), bound(errors, sizes, DELTA), 0.25

    return simulated(trial)


def threshold_errors(random, n, noise=0.2):
    """Rows on a line, the best threshold on them, its mistakes and its true error."""
    x = np.sort(random.random(n))
    y = (x > 0.5) ^ (random.random(n) < noise)
    mistakes = np.cumsum(y) + (~y).sum() - np.cumsum(~y)
    best = mistakes.argmin()
    return int(mistakes[best]), noise + (1 - 2 * noise) * abs(x[best] - 0.5)


def thresholds(bound, n=300):
    def trial(random):
        errors, truth = threshold_errors(random, n)
        return errors / n, bound(errors, n), truth

    return simulated(trial)


def folds(bound):
    def trial(random):
        """Each fold's model answers the majority label of the other folds."""
        ones = random.binomial(30, 0.45, 5)
        says_one = ones.sum() - ones > 60
        errors = np.where(says_one, 30 - ones, ones)
        return (
            errors.mean() / 30,
            bound(errors, [30] * 5, DELTA),
            np.where(says_one, 0.55, 0.45).mean(),
        )

    return simulated(trial)


def realizable(n=50, m=200):
    """Of m models, the worst that happens to fit every row."""

    def trial(random):
        truths = np.linspace(0, 0.3, m)
        worst = truths[random.binomial(n, truths) == 0].max()
        return 0, bounds.finite_realizable_upper(n, DELTA, m), worst

    return simulated(trial)


def bounding_box(bound, n=60, d=3):
    """The box around the rows keeps 2d of them, and misses what lies outside."""

    def trial(random):
        return 0, bound(n, 2 * d), 1 - np.prod(np.ptp(random.random((n, d)), axis=0))

    return simulated(trial)


def linear_margins(random, n):
    """A linear classifier's margins on rows of unit length, and its true error."""
    signs = random.choice([-1, 1], n)
    X = random.normal(size=(n, 20)) + 0.25 * signs[:, None]
    w = signs @ X / np.linalg.norm(signs @ X)
    return signs * (X @ w) / np.linalg.norm(X, axis=1), norm.cdf(-0.25 * w.sum())


def rademacher(random):
    margins, truth = linear_margins(random, 200)
    return np.mean(margins <= 0), bounds.rademacher_margin_upper(margins, DELTA), truth


def pac_bayes(random, n=100, m=30):
    truths = np.linspace(0.3, 0.35, m)
    rates = random.binomial(n, truths) / n
    posterior = np.exp(-n * rates) / np.exp(-n * rates).sum()
    divergence = posterior @ np.log(posterior * m)
    return (
        posterior @ rates,
        bounds.pac_bayes_upper(posterior @ rates, divergence, n, DELTA),
        posterior @ truths,
    )


def transductive(random, n=200):
    wrong = random.permutation(np.arange(2 * n) < 80)
    errors = int(wrong[:n].sum())
    return (
        errors / n,
        bounds.transductive_margin_upper(errors, n, n, DELTA, 1, 0.8, 5),
        wrong[n:].mean(),
    )


SCENARIOS = {
    "binomial_upper": lambda: fixed_model(bounds.binomial_upper),
    "binomial_lower": lower_bound,
    "kl_upper": lambda: fixed_model(bounds.kl_upper),
    "hoeffding_upper": lambda: fixed_model(bounds.hoeffding_upper),
    "finite_class_upper": lambda: best_of_many(
        lambda k, n, m: bounds.finite_class_upper(k, n, DELTA, m)
    ),
    "occam_upper": lambda: best_of_many(lambda k, n, m: bounds.occam_upper(k, n, DELTA, 1 / m)),
    "finite_realizable_upper": realizable,
    "paired_difference_upper": paired,
    "mcnemar_p_value": mcnemar,
    "per_class_upper": lambda: simulated(per_class),
    "stratified_upper": lambda: simulated(stratified),
    "group_kl_upper": lambda: grouped(bounds.group_kl_upper),
    "group_hoeffding_upper": lambda: grouped(bounds.group_hoeffding_upper),
    "kfold_upper": lambda: folds(bounds.kfold_upper),
    "kfold_kl_upper": lambda: folds(bounds.kfold_kl_upper),
    "compression_upper": lambda: bounding_box(
        lambda n, k: bounds.compression_upper(0, n, DELTA, k)
    ),
    "stable_compression_upper": lambda: bounding_box(
        lambda n, k: bounds.stable_compression_upper(k, n, DELTA)
    ),
    "vc_upper": lambda: thresholds(lambda k, n: bounds.vc_upper(k, n, DELTA, 1)),
    "vc_relative_upper": lambda: thresholds(lambda k, n: bounds.vc_relative_upper(k, n, DELTA, 1)),
    "vc_hypergeometric_upper": lambda: thresholds(
        lambda k, n: bounds.vc_hypergeometric_upper(k, n, DELTA, 1)
    ),
    "tree_occam_upper": lambda: best_of_many(
        lambda k, n, m: bounds.tree_occam_upper(k, n, DELTA, 1, m, 2)
    ),
    "tree_compression_upper": lambda: thresholds(
        lambda k, n: bounds.tree_compression_upper(k, n, DELTA, 1, 1, 2)
    ),
    "rademacher_margin_upper": lambda: simulated(rademacher),
    "pac_bayes_upper": lambda: simulated(pac_bayes),
    "transductive_margin_upper": lambda: simulated(transductive),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_bound_holds_and_a_shrunken_one_is_caught(name):
    chance, rate, limit, truth = SCENARIOS[name]()
    assert chance.sum() == pytest.approx(1)
    assert chance @ (limit < truth) <= DELTA
    assert chance @ (rate + 0.02 * (limit - rate) < truth) > DELTA


def test_no_bound_lacks_a_scenario():
    assert {name for name in bounds.__all__ if name.endswith("_upper")} <= set(SCENARIOS)


@pytest.mark.parametrize(
    ("size", "bound"),
    [
        (bounds.hoeffding_sample_size(0.05, DELTA), lambda n: bounds.hoeffding_upper(0, n, DELTA)),
        (bounds.zero_error_sample_size(0.05, DELTA), lambda n: bounds.binomial_upper(0, n, DELTA)),
        (
            bounds.finite_class_sample_size(0.05, DELTA, 99),
            lambda n: bounds.finite_class_upper(0, n, DELTA, 99),
        ),
        (
            bounds.finite_realizable_sample_size(0.05, DELTA, 99),
            lambda n: bounds.finite_realizable_upper(n, DELTA, 99),
        ),
        (bounds.vc_sample_size(0.05, DELTA, 4), lambda n: bounds.vc_upper(0, n, DELTA, 4)),
    ],
)
def test_a_sample_size_is_the_least_that_its_bound_needs(size, bound):
    assert bound(size) <= 0.05 < bound(size - 1)


def test_blumer_is_enough_and_ehrenfeucht_is_needed():
    enough = bounds.blumer_sample_size(0.05, DELTA, 4)
    assert bounds.vc_hypergeometric_upper(0, enough, DELTA, 4) <= 0.05
    too_few = bounds.ehrenfeucht_sample_size(0.05, DELTA, 4) - 1
    assert (1 - 0.05) ** too_few > DELTA  # the chance of never seeing a point of mass epsilon
