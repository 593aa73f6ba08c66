"""The formulas, beside exact arithmetic and plain scans."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq, minimize_scalar
from scipy.special import rel_entr
from scipy.stats import beta, binom, binomtest, hypergeom

from surefit import bounds
from surefit.bounds._catalogue import CATALOGUE

deltas = st.sampled_from([0.3, 0.05, 1e-3, 1e-12])


@st.composite
def counts(draw, most=200):
    n = draw(st.integers(1, most))
    return draw(st.integers(0, n)), n


def exact_cdf(k, n, p):
    p = Fraction(p)
    return sum(math.comb(n, j) * p**j * (1 - p) ** (n - j) for j in range(k + 1))


def upper(k, n, delta):
    return beta.isf(delta, k + 1, n - k) if k < n else 1


def lower(k, n, delta):
    return beta.ppf(delta, k, n - k + 1) if k else 0


def kl_root(rate, budget):
    def excess(p):
        return rel_entr(rate, p) + rel_entr(1 - rate, 1 - p) - budget

    return brentq(excess, rate, 1 - 1e-12, xtol=1e-15) if rate < 1 and excess(1 - 1e-12) > 0 else 1


def vc_term(n, delta, h):
    return (h * math.log(2 * math.e * n / h) + math.log(4 / delta)) / n


def first(holds):
    return next(n for n in itertools.count(1) if holds(n))


@given(counts(20_000), deltas, st.integers(1, 9))
def test_bounds_on_one_count_equal_their_textbook_forms(count, delta, m):
    k, n = count
    rate, log = k / n, math.log
    trees = math.comb(2 * m, m) // (m + 1) * 7**m * 3 ** (m + 1)
    width = 4 * vc_term(n, delta, m) if m < n else math.inf
    cases = [
        (bounds.binomial_upper(k, n, delta), upper(k, n, delta)),
        (bounds.binomial_lower(k, n, delta), lower(k, n, delta)),
        (bounds.kl_upper(k, n, delta), kl_root(rate, log(1 / delta) / n)),
        (bounds.hoeffding_upper(k, n, delta), rate + math.sqrt(log(1 / delta) / (2 * n))),
        (bounds.finite_class_upper(k, n, delta, m), rate + math.sqrt(log(m / delta) / (2 * n))),
        (bounds.finite_realizable_upper(n, delta, m), log(m / delta) / n),
        (bounds.occam_upper(k, n, delta, 1 / m), upper(k, n, delta / m)),
        (
            bounds.compression_upper(k, n + m, delta, m),
            upper(k, n, delta / (n + m) / math.comb(n + m, m)),
        ),
        (
            bounds.tree_occam_upper(k, n, delta, m, 7, 3),
            upper(k, n, delta / ((m + 1) * (m + 2) * trees)),
        ),
        (
            bounds.pac_bayes_upper(rate, m, n, delta),
            kl_root(rate, (m + log(2 * math.sqrt(n) / delta)) / n),
        ),
        (bounds.vc_upper(k, n, delta, m), rate + math.sqrt(width / 4)),
        (
            bounds.vc_relative_upper(k, n, delta, m),
            rate + width / 2 + math.sqrt(width**2 / 4 + rate * width) if m < n else 1,
        ),
    ]
    for place, (value, expected) in enumerate(cases):
        assert value == pytest.approx(min(expected, 1), rel=1e-8, abs=0), place


@given(st.lists(counts(), min_size=1, max_size=40), deltas)
def test_bounds_on_groups_and_folds_equal_their_textbook_forms(parts, delta):
    errors, sizes = map(list, zip(*parts, strict=True))
    rate, nats = np.mean([k / n for k, n in parts]), math.log(1 / delta)
    cases = {
        bounds.group_kl_upper: kl_root(rate, nats / len(parts)),
        bounds.group_hoeffding_upper: rate + math.sqrt(nats / (2 * len(parts))),
        bounds.kfold_upper: rate + math.sqrt(nats / (2 * min(sizes))),
        bounds.kfold_kl_upper: kl_root(rate, (nats + math.log(4 * max(sizes)) / 2) / min(sizes)),
    }
    for formula, expected in cases.items():
        assert formula(errors, sizes, delta) == pytest.approx(min(expected, 1), rel=1e-8)


@given(counts(), st.integers(0, 500), deltas)
def test_paired_comparisons_equal_scipys(disagreements, agreements, delta):
    a, b = disagreements[0], disagreements[1] - disagreements[0]
    n = a + b + agreements
    assert bounds.mcnemar_p_value(a, b) == pytest.approx(binomtest(a, a + b).pvalue, rel=1e-8)
    gap = upper(a, n, delta / 2) - lower(b, n, delta / 2)
    assert bounds.paired_difference_upper(a, b, n, delta) == pytest.approx(gap, abs=1e-10)


@pytest.mark.parametrize(("epsilon", "delta", "h"), [(0.1, 0.05, 3), (0.05, 1e-3, 10)])
def test_each_sample_size_is_the_first_that_meets_its_inequality(epsilon, delta, h):
    def hoeffding(n):
        return math.exp(-2 * n * epsilon**2)

    conditions = {
        "finite_class": lambda n: h * hoeffding(n) <= delta,
        "finite_realizable": lambda n: h * math.exp(-n * epsilon) <= delta,
        "vc": lambda n: n > h and vc_term(n, delta, h) <= epsilon**2,
        "mount": lambda n: (n + 1) ** h * hoeffding(n) <= delta,
        "blumer": lambda n: 2 * (13 / epsilon) ** (2 * h) * 2 ** (-n * epsilon / 4) <= delta,
        "ehrenfeucht": lambda n: (
            32 * n * epsilon >= h - 1 and math.exp(-n * epsilon / (1 - epsilon)) <= delta
        ),
    }
    for name, holds in conditions.items():
        assert getattr(bounds, f"{name}_sample_size")(epsilon, delta, h) == first(holds), name
    assert bounds.hoeffding_sample_size(epsilon, delta) == first(lambda n: hoeffding(n) <= delta)
    assert bounds.zero_error_sample_size(epsilon, delta) == first(
        lambda n: (1 - epsilon) ** n <= delta
    )


@given(st.integers(0, 60), st.integers(0, 70))
def test_sauer_shelah_counts_the_small_subsets(n, h):
    assert bounds.sauer_shelah(n, h) == sum(math.comb(n, size) for size in range(h + 1))


@pytest.mark.parametrize("n", range(2, 10))
def test_the_simplex_margin_is_half_the_least_gap_between_opposite_faces(n):
    corners = (np.eye(n) - 1 / n) / math.sqrt(1 - 1 / n) * 3
    gaps = [np.linalg.norm(corners[:k].mean(0) - corners[k:].mean(0)) for k in range(1, n)]
    assert bounds.simplex_half_margin(n, 3) == pytest.approx(min(gaps) / 2)


@pytest.mark.parametrize(("n", "C"), [(1000, 1), (50, 0.5)])
def test_the_soft_margin_score_on_a_line_is_taken_at_the_optimum(n, C):
    # For x uniform on [-1, 1] and w >= 1, the mean hinge loss is 1 / (2 w).
    w = minimize_scalar(lambda w: w * w / 2 + C * n / (2 * w), bounds=(1, n)).x
    assert bounds.mount_soft_margin_score(n, C) == pytest.approx(1 / w + (1 + w * w) / n, 1e-4)


@given(counts(60), st.sampled_from([0.05, 1e-12, 1e-290]))
def test_the_binomial_bound_is_exact_and_errs_on_the_safe_side(count, prior):
    k, n = count
    limit, delta = bounds.occam_upper(k, n, 1e-40, prior), Fraction(1e-40) * Fraction(prior)
    assert k == n or exact_cdf(k, n, min(limit * (1 + 1e-12), 1)) <= delta
    assert exact_cdf(k, n, limit * (1 - 1e-9)) > delta


@given(st.integers(1, 10**9), st.floats(0, 1), deltas)
def test_bounds_are_ordered_at_any_size(n, rate, delta):
    k = int(rate * n)
    names = ("binomial_lower", "binomial_upper", "kl_upper", "hoeffding_upper")
    least, *uppers = (getattr(bounds, name)(k, n, delta) for name in names)
    chain = [least, k / n, *uppers, 1]
    assert np.all(np.diff(chain) >= -1e-12)
    assert least == pytest.approx(1 - bounds.binomial_upper(n - k, n, delta), abs=1e-12)


@given(counts(80), deltas, st.integers(0, 6), st.integers(20, 200))
def test_the_hypergeometric_bound_equals_a_plain_scan(count, delta, h, ghosts):
    k, n = count
    limit = delta / (4 * bounds.sauer_shelah(n + ghosts, h))
    chances = hypergeom.cdf(k, n + ghosts, np.arange(min(k + ghosts, n + ghosts) + 1), n)
    least = int(np.argmax(np.append(chances, 0) <= limit))
    expected = 1 if k == n else max(1, least - 1 - k) / ghosts
    assert bounds.vc_hypergeometric_upper(k, n, delta, h, ghosts) == pytest.approx(expected)


@given(counts(150), deltas)
def test_stable_compression_solves_the_published_equation(count, delta):
    k, n = count
    limit = bounds.stable_compression_upper(k, n, delta)
    if limit < 1 - 1e-6:
        terms = (math.comb(m, k) / math.comb(n, k) * (1 - limit) ** (m - n) for m in range(k, n))
        assert delta / n * sum(terms) == pytest.approx(1, 1e-6)
    assert limit <= bounds.stable_compression_upper(min(k + 1, n), n, delta)


@pytest.mark.parametrize(
    ("epsilon", "delta", "error", "power"),
    [
        (0.1, 0.05, 0.05, 0.8),
        (0.08, 0.05, 0.05, 0.8),
        (0.3, 0.2, 0.2, 0.5),
        (0.05, 1e-4, 0.001, 0.95),
    ],
)
def test_holdout_sample_sizes_equal_a_plain_scan(epsilon, delta, error, power):
    sizes = np.arange(1, 3000)
    allowed = (binom.cdf(np.arange(1000)[:, None], sizes, epsilon) <= delta).sum(axis=0) - 1
    met = binom.cdf(allowed, sizes, error) >= power
    assert bounds.holdout_sample_size(epsilon, delta, error, power) == sizes[met][0]
    assert bounds.holdout_stable_sample_size(epsilon, delta, error, power) == sizes[~met][-1] + 1


def test_a_billion_rows():
    assert (
        0.1
        < bounds.vc_hypergeometric_upper(10**8, 10**9, 0.05, 1000)
        < bounds.vc_upper(10**8, 10**9, 0.05, 1000)
    )
    assert 0.1 < bounds.stable_compression_upper(10**8, 10**9, 0.05) < 0.1001
    assert 10**8 < bounds.holdout_stable_sample_size(1e-7, 0.05, 5e-8, 0.8) < 10**9


def test_worked_examples():
    assert bounds.enclosing_sphere(np.eye(8)) == pytest.approx(math.sqrt(1 - 1 / 8))
    points = np.array([[0.0, 0], [4, 0], [2, 1], [1, -1]])
    assert bounds.enclosing_sphere(points @ points.T) == pytest.approx(2, 1e-5)
    assert bounds.soft_margin_score(1, 0.5, [1, 2]) == pytest.approx((4 + 9) / 2)
    assert (
        bounds.radius_margin_bound(1, 0.5, 32) == 4 * bounds.radius_margin_score(1, 0.5, 32) == 0.5
    )
    assert bounds.xi_alpha_bound([0, 0.2, 0.6], [0, 0.7, 0], 1) == pytest.approx(2 / 3)
    assert bounds.margin_vc_dim(3, [2, 1, 0.1], 20).tolist() == [4, 10, 21]
    assert bounds.srm_select([0.4, 0.2, 0.2]) == 1


def test_arrays_broadcast():
    table = bounds.binomial_upper([[0], [5]], [10, 100, 1000], 0.05)
    assert table.shape == (2, 3)
    assert table[1, 2] == bounds.binomial_upper(5, 1000, 0.05)


@pytest.mark.parametrize(
    ("name", "arguments", "culprit"),
    [
        ("binomial_upper", (-1, 10, 0.05), "errors"),
        ("binomial_upper", (2.5, 10, 0.05), "errors"),
        ("binomial_upper", ([1, 11], 10, 0.05), "errors"),
        ("binomial_upper", (1, 0, 0.05), "^n "),
        ("binomial_upper", (1, 10, 95), "delta"),
        ("kl_upper", (math.nan, 10, 0.05), "errors"),
        ("vc_upper", (1, 10, 0.05, "3"), "vc_dim"),
        ("occam_upper", (1, 10, 0.05, 2), "prior"),
        ("group_kl_upper", ([1], [2, 2], 0.05), "group_sizes"),
        ("group_kl_upper", ([3], [2], 0.05), "group_errors"),
        ("ehrenfeucht_sample_size", (0.2, 0.05, 3), "epsilon"),
        ("holdout_sample_size", (0.05, 0.05, 0.1, 0.8), "true_error"),
        ("enclosing_sphere", ([[1, 2], [2, 1]],), "kernel_matrix"),
    ],
)
def test_nonsense_is_refused_by_name(name, arguments, culprit):
    with pytest.raises(ValueError, match=culprit):
        getattr(bounds, name)(*arguments)


def test_every_formula_is_public_and_documented():
    assert sorted(CATALOGUE) == bounds.__all__
    for name, formula in CATALOGUE.items():
        assert formula.kind in ("guarantee", "expectation", "transductive", "heuristic")
        assert formula.source in getattr(bounds, name).__doc__
