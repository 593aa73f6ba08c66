import math
import re
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from surefit import SRMSVC, bounds, lab
from surefit.numerics.errors import InputError

FINITE = [
    (lab.Thresholds(), 1),
    (lab.Intervals(), 2),
    (lab.Rectangles(2), 4),
    (lab.Rectangles(3), 6),
    (lab.Hyperplanes(2), 3),
    (lab.Hyperplanes(4), 5),
    (lab.Hyperplanes(3, bias=False), 3),
    (lab.Polynomials(2, 2), 6),
    (lab.Polynomials(1, 4), 5),
    (lab.Polynomials(2, 3, homogeneous=True), 5),
    (lab.Parities(4), 4),
    *((lab.Stumps(dim), h) for dim, h in [(1, 2), (2, 3), (3, 4), (5, 5), (10, 6), (18, 7)]),
]
plane = st.lists(st.tuples(st.integers(-2, 2), st.integers(-2, 2)), min_size=1, max_size=5)


def subsets(concepts, points):
    return {frozenset(i for i, x in enumerate(points) if concept(x)) for concept in concepts}


def feasible(**constraints):
    width = len(next(iter(constraints.values()))[0])
    return linprog(np.zeros(width), **constraints).status == 0


@pytest.mark.parametrize(("concepts", "dimension"), FINITE, ids=repr)
def test_each_class_shatters_its_dimension_and_not_one_point_more(concepts, dimension):
    assert concepts.known_dimension == dimension
    points = concepts.points(dimension)
    result = lab.shatter(concepts, points)
    assert len(subsets(result.concepts.values(), points)) == 2**dimension
    assert lab.shatter(concepts, concepts.points(dimension + 1)).verdict == "not shattered"


@pytest.mark.parametrize("concepts", [lab.ConvexPolygons(), lab.Sines(), lab.PrimeMultiples()])
@pytest.mark.parametrize("size", [1, 4, 8])
def test_infinite_classes_shatter_any_size(concepts, size):
    points = concepts.points(size)
    assert len(subsets(lab.shatter(concepts, points).concepts.values(), points)) == 2**size


def test_sines_go_on_where_floats_fail_but_a_sample_proves_nothing():
    result = lab.shatter(lab.Sines(), lab.Sines().points(40), budget=10)
    assert (result.verdict, len(result.concepts), result.missing) == ("undecided", 10, None)
    assert not result


def test_the_sine_rule_is_the_real_sine():
    points = lab.Sines().points(4)
    for labels, concept in lab.shatter(lab.Sines(), points).concepts.items():
        a = math.pi * Fraction(str(concept).removeprefix("sin(").split()[0])
        assert tuple(math.sin(a * x) > 1e-9 for x in points) == labels
        published = math.pi * (1 + sum(10**i for i, y in enumerate(labels, 1) if not y))
        assert tuple(math.sin(published * x) > 0 for x in points) == labels


@given(st.lists(st.integers(-4, 4), min_size=1, max_size=5))
@settings(max_examples=40)
def test_sines_equal_a_scan_of_one_period(points):
    scan = [lambda x, t=t: math.sin(math.pi * t / 24 * x) > 1e-9 for t in range(48)]
    assert set(lab.traces(lab.Sines(), points)) == subsets(scan, points)


@given(plane, st.booleans())
@settings(max_examples=25)
def test_hyperplanes_equal_a_linear_programme(points, bias):
    lifted = np.column_stack([points, np.full(len(points), 1.0 * bias)])
    for labels in product((False, True), repeat=len(points)):
        y = np.array(labels)
        expected = feasible(A_ub=lifted * (1 - 2 * y)[:, None], b_ub=-1.0 * y, bounds=(None, None))
        concept = lab.Hyperplanes(2, bias).realise(points, labels)
        assert (concept is not None) == expected
        assert concept is None or tuple(map(concept, points)) == labels


@given(plane, st.tuples(st.integers(-2, 2), st.integers(-2, 2)))
def test_polygons_equal_a_linear_programme(corners, point):
    inside = feasible(
        A_eq=np.vstack([np.transpose(corners), np.ones(len(corners))]), b_eq=[*point, 1]
    )
    assert lab.ConvexPolygons().realise(corners, [True] * len(corners))(point) == inside


@given(plane)
@settings(max_examples=30)
def test_boxes_and_stumps_equal_a_list_of_their_concepts(points):
    sides = [range(low, high) for low in range(-2, 3) for high in range(low, 4)]
    boxes = [lambda p, a=a, b=b: p[0] in a and p[1] in b for a, b in product(sides, sides)]
    cuts = product((0, 1), (1, -1), range(-2, 4))
    stumps = [lambda p, i=i, s=s, t=t: s * p[i] >= t for i, s, t in cuts]
    assert set(lab.traces(lab.Rectangles(2), points)) == subsets(boxes, points)
    assert set(lab.traces(lab.Stumps(2), points)) == subsets(stumps, points)


@given(
    st.lists(st.tuples(*[st.integers(0, 1)] * 3), min_size=1, max_size=5),
    st.lists(st.integers(1, 30), min_size=1, max_size=5),
)
@settings(max_examples=50)
def test_parities_and_primes_equal_a_list_of_their_concepts(bits, numbers):
    parities = [lambda x, s=s: np.dot(x, s) % 2 for s in product((0, 1), repeat=3)]
    primes = [lambda x, p=p: x % p == 0 for p in range(2, 32) if all(p % d for d in range(2, p))]
    assert set(lab.traces(lab.Parities(3), bits)) == subsets(parities, bits)
    assert set(lab.traces(lab.PrimeMultiples(), numbers)) == subsets(primes, numbers)


def test_worked_examples():
    assert lab.shatter(lab.Intervals(), [1, 2, 3]).missing == (True, False, True)
    assert lab.growth_function(lab.traces(lab.Intervals(), range(7))) == [
        n * (n + 1) // 2 + 1 for n in range(8)
    ]
    assert len(lab.traces(lab.Hyperplanes(2), [(0, 0), (0, 1), (1, 0), (1, 1)])) == 14
    moment_curve = [(t, t**2, t**3) for t in range(6)]
    assert len(lab.traces(lab.Hyperplanes(3), moment_curve)) == 2 * bounds.sauer_shelah(5, 3)
    assert lab.traces(lab.PrimeMultiples(), [2, 3, 4]) == lab.SetSystem([[], [1], [0, 2]])
    found = lab.shatter(lab.PrimeMultiples(), [12155, 4641, 2618]).concepts.values()
    assert [int(str(concept).split()[0]) for concept in found] == [19, 2, 3, 7, 5, 11, 13, 17]


def test_a_printed_polynomial_is_the_concept():
    for labels, concept in lab.shatter(lab.Polynomials(1, 2), [0, 1, 2]).concepts.items():
        python = str(concept).replace("^", "**")
        python = re.sub(r"(\d) x", r"\1 * x", python)
        assert tuple(eval(python, {"x": x}) for x in (0, 1, 2)) == labels


def test_rounding_does_not_decide():
    assert not lab.shatter(lab.Hyperplanes(2), [(0.1, 0.3), (0.2, 0.6), (0.3, 0.9)])
    assert lab.shatter(lab.Hyperplanes(2), [(0, 0), (1, 1 + Fraction(1, 10**40)), (2, 2)])


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (SRMSVC(kernel="linear", C=1e4), 3),
        (LinearSVC(C=1e4, fit_intercept=False, random_state=0), 2),
        (DecisionTreeClassifier(max_depth=1, random_state=0), 3),
        (KNeighborsClassifier(1), 4),
    ],
)
def test_a_wrapped_classifier_gives_a_lower_bound_only(estimator, expected):
    found = lab.search_dimension(lab.Fitted(estimator), dim=2, up_to=4, tries=10)
    assert (found.lower, found.upper, str(found)) == (expected, math.inf, f"at least {expected}")


def test_a_failed_fit_is_not_a_proof():
    fitted = lab.Fitted(SRMSVC(kernel="linear", C=1e-3))
    assert lab.shatter(fitted, [0, 1, 2]).verdict == "undecided"
    with pytest.raises(InputError, match="cannot decide"):
        lab.traces(fitted, [0, 1, 2])


def test_a_broken_estimator_is_not_taken_for_a_weak_one():
    with pytest.raises(InputError, match="kernel must be"):
        lab.search_dimension(lab.Fitted(SRMSVC(kernel="round")), dim=2)


def test_a_users_class_is_checked():
    class Singletons:
        def realise(self, points, labels):
            chosen = [point for point, label in zip(points, labels, strict=True) if label]
            return chosen.__contains__ if len(chosen) < 2 else None

    class Boaster:
        def realise(self, points, labels):
            return lambda point: True

    assert lab.vc_dimension(lab.traces(Singletons(), "abc")) == 1
    with pytest.raises(InputError, match="does not give those labels"):
        lab.shatter(Boaster(), "ab")


@pytest.mark.parametrize("n", range(2, 9))
def test_the_simplex_has_its_closed_form_margin(n):
    simplex = lab.regular_simplex(n, radius=2)
    assert np.linalg.norm(simplex, axis=1) == pytest.approx(2)
    assert lab.shattering_margin(simplex) == pytest.approx(bounds.simplex_half_margin(n, 2))
    for s in range(1, n):
        distance = lab.hull_distance(np.eye(n)[:s], np.eye(n)[s:])
        assert distance == pytest.approx(math.sqrt(1 / s + 1 / (n - s)))


def test_margins_are_decided_exactly_at_the_edge():
    assert lab.shatter(lab.WideMargins(0.5), np.eye(4))
    assert lab.shatter(lab.WideMargins(0.5 + 1e-15), np.eye(4)).verdict == "not shattered"
    assert lab.fat_shatter(np.eye(4), scale=0.5)  # R^2 / scale^2 points, the most that can be
    assert not lab.fat_shatter(np.eye(5), scale=0.5)
    assert lab.shatter(lab.WideMargins(1), [-1, 1])
    assert not lab.fat_shatter([-1, 1], scale=0.1)


@pytest.mark.parametrize("seed", range(10))
def test_hull_distance_is_the_svms_margin(seed):
    rng = np.random.default_rng(seed)
    first, second = (rng.random((2, 6, 3)) + np.array([[[0, 0, 0]], [[1.1, 0, 0]]])).round(2)
    model = SRMSVC(kernel="linear", C=math.inf, tol=1e-7)
    model.fit(np.vstack([first, second]), np.arange(12) < 6)
    assert lab.hull_distance(first, second) == pytest.approx(model.diagnostics_["margin"], rel=1e-3)
    assert lab.hull_distance([*first, *second], second[:1]) == 0
