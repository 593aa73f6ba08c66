"""Every solver loop ends on tiny and awkward tables, and what it ends with is right."""

import itertools
import math
import os
import signal
import warnings

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels

from surefit import SRMSVC

COUNT = int(os.environ.get("FUZZ_ROUNDS", "60"))
KERNELS = {
    "linear": {},
    "rbf": {"gamma": 0.5},
    "poly": {"gamma": 0.5, "degree": 2, "coef0": 1.0},
}
every_kernel = pytest.mark.parametrize("kernel", KERNELS)
every_loss = pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
every_layout = pytest.mark.parametrize("layout", [np.asarray, csr_array])


@pytest.fixture(autouse=True)
def _a_hang_fails():
    if not hasattr(signal, "SIGALRM"):
        yield
        return
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("A loop did not end."))
    signal.alarm(300)  # long enough to compile on a slow machine
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


def tiny_tables(count, most_classes=3, most_rows=12):
    """With ties, constant columns, and equal rows whose labels differ."""
    for seed in range(count):
        random = np.random.default_rng(seed)
        n, width = random.integers(2, most_rows + 1), random.integers(1, 4)
        X = random.integers(-1, 3, (n, width)) * 1.0
        X += random.choice([0, 0, 0.3]) * random.normal(size=X.shape)
        X[:, random.random(width) < 0.2] = random.integers(2)
        y = random.integers(0, random.integers(2, most_classes + 1), n)
        y[:2] = 0, 1
        if random.random() < 0.3:
            X[1] = X[0]
        yield X, y, random


def gram(X, kernel):
    return pairwise_kernels(X, metric=kernel, **KERNELS[kernel])


def duels(model, y):
    """Each pair of classes: every row's sign (0 outside the pair), its beta, and the bias."""
    flip = 1 if len(model.classes_) == 2 else -1
    owner = np.searchsorted(model.classes_, y[model.support_])
    for place, (a, b) in enumerate(itertools.combinations(range(len(model.classes_)), 2)):
        beta = np.zeros(len(y))
        beta[model.support_] = model.dual_coef_[b - 1] * (owner == a)
        beta[model.support_] += model.dual_coef_[a] * (owner == b)
        signs = 1.0 * (y == model.classes_[b]) - (y == model.classes_[a])
        yield signs, flip * beta, flip * model.intercept_[place]


def assert_optimal(model, X, y, K, within):
    """Beta is feasible, and the primal and dual objectives meet: that proves both optimal."""
    C = model.C_
    equal = (X[:, None] == X).all(axis=2) & (y[:, None] == y)
    copies = equal.sum(axis=1)  # equal rows of a class share one coefficient
    for signs, beta, bias in duels(model, y):
        alpha, norm = signs * beta, beta @ K @ beta
        slack = np.maximum(1 - signs * (K @ beta + bias), 0)[signs != 0]
        assert alpha.min() >= -within * alpha.max()
        assert abs(beta.sum()) <= within * alpha.sum()
        if model.loss == "hinge":
            assert np.all(alpha <= C * copies * (1 + 1e-9))
            primal, dual = norm / 2 + C * slack.sum(), alpha.sum() - norm / 2
        else:
            primal = norm / 2 + C * slack @ slack / 2
            dual = alpha.sum() - norm / 2 - alpha @ (alpha / copies) / C / 2
        assert primal == pytest.approx(dual, rel=within, abs=0), (X, y, C)


def test_coordinate_descent_with_every_row_on_a_bound():
    model = SRMSVC(C=1, kernel="linear", loss="hinge").fit([[0], [1], [2]], [0, 1, 0])
    assert model.decision_function([[0], [1], [2]]) == pytest.approx([-1, -1, -1], abs=5e-3)


@every_layout
@every_loss
@every_kernel
def test_a_fit_is_optimal(kernel, loss, layout):
    """Coordinate descent, the duels, SMO and Newton's method share these cases among them."""
    for X, y, random in tiny_tables(COUNT):
        C = random.choice([1e-8, 1e-3, 0.1, 1.0, 10.0, 300.0])
        model = SRMSVC(C=C, kernel=kernel, loss=loss, tol=1e-6, **KERNELS[kernel])
        assert_optimal(model.fit(layout(X), y), X, y, gram(X, kernel), within=0.01)


@every_loss
@every_kernel
@pytest.mark.parametrize("C", [1e-300, 1e-40, 1e9, 1e40, 1e300])
def test_an_extreme_cost_ends_with_finite_scores(kernel, loss, C):
    for X, y, _ in tiny_tables(2):
        model = SRMSVC(C=C, kernel=kernel, loss=loss, **KERNELS[kernel])
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(X, y)
        assert np.isfinite(model.decision_function(X)).all()


@every_layout
@every_kernel
def test_a_hard_margin_is_found_if_there_is_one(kernel, layout):
    for X, y, _ in tiny_tables(COUNT, most_classes=2):
        X, signs = np.round(X), 2.0 * y - 1  # on a grid, no margin is too thin to compute
        K = gram(X, kernel)
        limits = -signs[:, None] * np.c_[K, np.ones(len(y))]
        exists = linprog(np.zeros(len(y) + 1), limits, -np.ones(len(y)), bounds=(None, None))
        model = SRMSVC(C=math.inf, kernel=kernel, tol=1e-6, **KERNELS[kernel])
        if not exists.success:
            with pytest.raises(ValueError, match="not separable"):
                model.fit(layout(X), y)
            continue
        margins = signs * model.fit(layout(X), y).decision_function(X)
        assert margins.min() > 0.99
        assert margins[model.support_] == pytest.approx(1, abs=0.01)


def smallest_sphere(K):
    """R^2, by trying each set of rows as those on the surface."""
    radii = []
    for size in range(1, len(K) + 1):
        for rows in map(list, itertools.combinations(range(len(K)), size)):
            system = np.block([[2 * K[np.ix_(rows, rows)], np.ones((size, 1))], [np.ones(size), 0]])
            mix = np.zeros(len(K))
            mix[rows] = np.linalg.lstsq(system, np.append(K.diagonal()[rows], 1))[0][:size]
            radii.append(np.max(K.diagonal() - 2 * K @ mix + mix @ K @ mix))
    return min(radii)


@every_layout
@every_kernel
def test_the_sphere_is_the_smallest(kernel, layout):
    for X, y, _ in tiny_tables(COUNT // 2, most_classes=2, most_rows=7):
        model = SRMSVC(C=1, kernel=kernel, loss="hinge", **KERNELS[kernel]).fit(layout(X), y)
        expected = smallest_sphere(gram(X, kernel))
        assert model.diagnostics_.radius**2 == pytest.approx(expected, rel=1e-4, abs=1e-6)


@every_layout
@every_loss
@every_kernel
def test_the_search_ends_on_its_least_score_with_an_optimal_fit(kernel, loss, layout):
    for X, y, random in tiny_tables(COUNT // 5):
        criterion = random.choice(["span", "radius_margin", "soft_margin", "support_vectors"])
        model = SRMSVC(kernel=kernel, loss=loss, criterion=str(criterion), tol=1e-6)
        trials = model.fit(layout(X), y).selection_
        assert len({(t["C"], t["gamma"], t["degree"]) for t in trials}) == len(trials)
        (chosen,) = (t for t in trials if t["chosen"])
        assert chosen["C"] == model.C_
        assert all(t["score"] is None or t["score"] >= chosen["score"] for t in trials)
        found = {name: getattr(model, f"{name}_") for name in KERNELS[kernel]}
        assert_optimal(model, X, y, pairwise_kernels(X, metric=kernel, **found), within=0.02)
