"""The formulas, beside exact arithmetic and plain scans."""

import json
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, hypergeom

from surefit import bounds
from surefit.bounds._catalogue import CATALOGUE

REFERENCE = Path(__file__).parents[3] / "shared" / "reference_values.json"
deltas = st.sampled_from([0.3, 0.05, 1e-3, 1e-12])


@st.composite
def counts(draw, most=200):
    n = draw(st.integers(1, most))
    return draw(st.integers(0, n)), n


def exact_cdf(k, n, p):
    p = Fraction(p)
    return sum(math.comb(n, j) * p**j * (1 - p) ** (n - j) for j in range(k + 1))


@pytest.mark.skipif(not REFERENCE.exists(), reason="the reference values are not at hand")
def test_reference_values():
    for case in json.loads(REFERENCE.read_text()):
        value = getattr(bounds, case["bound"])(**case["inputs"])
        tolerance = 0 if case["bound"].endswith("sample_size") else 1e-8
        assert value == pytest.approx(case["value"], rel=tolerance, abs=0), case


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
    lower, *uppers = (getattr(bounds, name)(k, n, delta) for name in names)
    chain = [lower, k / n, *uppers, 1]
    assert np.all(np.diff(chain) >= -1e-12)
    assert lower == pytest.approx(1 - bounds.binomial_upper(n - k, n, delta), abs=1e-12)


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
