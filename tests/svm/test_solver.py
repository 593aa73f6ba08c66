"""The solver, judged by scikit-learn's SVC and by a general-purpose optimiser."""

import math
import signal
import subprocess
import sys
import threading
import time
import warnings

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import blobs, rings
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from surefit import SRMSVC
from surefit.learners.svm import kernel_rows, newton, smo, solver
from surefit.learners.svm.gram import Gram, KernelMatrix, Memory
from surefit.learners.svm.kernels import Kernel
from surefit.learners.svm.training_set import TrainingSet
from surefit.numerics.threads import workers

KERNELS = [
    {"kernel": "rbf", "gamma": 0.3},
    {"kernel": "linear"},
    {"kernel": "poly", "gamma": 0.2, "degree": 3, "coef0": 1.0},
    {"kernel": "poly", "gamma": 0.2, "degree": 2, "coef0": 0.0},
]


def kernel_matrix(X, settings):
    options = dict(settings)
    return pairwise_kernels(X, metric=options.pop("kernel"), **options)


def dual_objectives(model, settings):
    """One for each pair of classes, from the attributes that SVC has too."""
    K = kernel_matrix(model.support_vectors_, settings)
    owner = np.repeat(np.arange(len(model.classes_)), model.n_support_)
    objectives = []
    for a, b in zip(*np.triu_indices(len(model.classes_), 1), strict=True):
        beta = model.dual_coef_[b - 1] * (owner == a) + model.dual_coef_[a] * (owner == b)
        objectives.append(np.abs(beta).sum() - beta @ K @ beta / 2)
    return objectives


def solve_qp(H, linear, equality, total):
    """Minimise x'Hx/2 - linear'x over x >= 0 with equality'x = total."""
    result = minimize(
        lambda x: x @ H @ x / 2 - linear @ x,
        np.full(len(H), total / len(H)),
        jac=lambda x: H @ x - linear,
        bounds=[(0, None)] * len(H),
        constraints={
            "type": "eq",
            "fun": lambda x: equality @ x - total,
            "jac": lambda _: equality,
        },
        method="SLSQP",
        options={"ftol": 1e-13, "maxiter": 2000},
    )
    return result.x, -result.fun


@pytest.mark.parametrize("C", [0.1, 30.0])
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("settings", KERNELS)
def test_hinge_matches_svc(settings, n_classes, C):
    X, y = blobs(1400, n_classes, spread=1.5)
    peer = SVC(C=C, **settings).fit(X[:400], y[:400])
    ours = SRMSVC(C=C, loss="hinge", **settings).fit(X[:400], y[:400])
    assert dual_objectives(ours, settings) == pytest.approx(dual_objectives(peer, settings), 1e-4)
    assert ours.intercept_ == pytest.approx(peer.intercept_, abs=0.03)
    assert np.mean(ours.predict(X) == peer.predict(X)) >= 0.99


@given(st.integers(0, 10**6), st.integers(4, 60), st.sampled_from(KERNELS), st.floats(-3, 3))
def test_weighted_hinge_matches_svc_on_small_tables_with_ties(seed, n, settings, log_c):
    random = np.random.default_rng(seed)
    X, y = random.integers(-2, 3, (n, 3)) * 1.0, np.arange(n) % 2
    weights = random.uniform(0.2, 3, n)
    shared = {"C": 2**log_c, "class_weight": {0: 2.0, 1: 0.5}, "tol": 1e-6, **settings}
    ours = SRMSVC(loss="hinge", **shared).fit(X, y, weights)
    peer = SVC(**shared).fit(X, y, weights)
    assert dual_objectives(ours, settings) == pytest.approx(dual_objectives(peer, settings), 1e-4)


@pytest.mark.parametrize("C", [0.5, 300.0])  # SMO hands the second over to Newton's method
@pytest.mark.parametrize("settings", KERNELS)
def test_squared_hinge_matches_a_qp_solver(settings, C):
    X, y = blobs(60, spread=2.0)
    signs, weights = 2.0 * y - 1, np.linspace(0.5, 2, 60)
    H = (kernel_matrix(X, settings) + np.diag(1 / (C * weights))) * np.outer(signs, signs)
    scale = C if C > 1 else 1  # SLSQP wants unknowns of about unit size
    alpha = scale * solve_qp(H * scale, np.ones(60), signs, 0.0)[0]
    model = SRMSVC(C=C, tol=1e-7, **settings).fit(X, y, weights)
    ours = np.zeros(60)
    ours[model.support_] = np.abs(model.dual_coef_[0])
    assert ours == pytest.approx(alpha, abs=0.01 * alpha.max())
    assert ours.sum() - ours @ H @ ours / 2 == pytest.approx(
        alpha.sum() - alpha @ H @ alpha / 2, 1e-4
    )


@pytest.mark.parametrize("settings", KERNELS)
def test_radius_matches_a_qp_solver(settings):
    X, y = blobs(50)
    K = kernel_matrix(X, settings)
    squared = solve_qp(2 * K, np.diag(K), np.ones(50), 1.0)[1]
    radius = SRMSVC(C=1.0, **settings).fit(X, y).diagnostics_.radius
    assert radius == pytest.approx(math.sqrt(squared), 1e-5)


def test_hard_margin_is_the_widest():
    model = SRMSVC(C=math.inf, kernel="linear").fit(
        [[2, 1], [2, -1], [-2, 1], [-3, 0]], [1, 1, 0, 0]
    )
    assert model.coef_[0] == pytest.approx([0.5, 0], abs=2e-3)
    assert model.diagnostics_.margin == pytest.approx(4, 1e-2)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_hard_margin_searches_among_kernels_that_separate(kernel):
    X, y = rings(100)
    assert SRMSVC(C=math.inf, kernel=kernel).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    ("data", "kernel"), [(rings(), "linear"), (([[0.0], [0.0], [1.0]], [0, 1, 1]), "rbf")]
)
def test_hard_margin_refuses_inseparable_classes(data, kernel):
    with pytest.raises(ValueError, match=r"not separable.*finite C"):
        SRMSVC(C=math.inf, kernel=kernel).fit(*data)


@pytest.mark.parametrize("n_features", [4, 130])  # kernel rows one by one, and all by BLAS
def test_a_tiny_cache_and_a_large_offset_change_nothing(n_features):
    X, y = blobs(1500, 3, n_features, spread=math.sqrt(n_features))
    settings = {"C": 5.0, "gamma": 0.5 / n_features**2, "loss": "hinge", "tol": 1e-5}
    expected = SVC(C=5.0, gamma=settings["gamma"], tol=1e-5).fit(X, y).intercept_
    for offset, megabytes in ((0, 512), (0, 0.02), (1e8, 512)):
        model = SRMSVC(cache_size=megabytes, **settings).fit(X + offset, y)
        assert model.intercept_ == pytest.approx(expected, abs=1e-3)


def test_more_free_variables_than_fit_in_a_working_set():
    X, y = blobs(2500, n_features=10, spread=3)
    settings = {"kernel": "rbf", "gamma": 0.05}
    ours, peer = SRMSVC(C=100, loss="hinge", **settings).fit(X, y), SVC(C=100, **settings).fit(X, y)
    assert len(ours.support_) > smo.WORKING_SET
    assert dual_objectives(ours, settings) == pytest.approx(dual_objectives(peer, settings), 1e-5)


def test_fast_exponential_keeps_single_precision():
    distances = np.append(0, np.geomspace(1e-12, 1e6, 5000)).astype(np.float32)
    values = np.empty_like(distances)
    numba.njit(lambda d, out: kernel_rows._rbf_minus_one(d, 0.7, out))(distances, values)
    assert values == pytest.approx(np.expm1(-0.7 * distances.astype(float)), rel=4e-7, abs=0)


def unscaled():
    X, y = blobs(200, n_features=2, spread=3)
    return X * [5e4, 200] + [4e5, 800], y


def test_a_hopeless_problem_ends_with_advice():
    with pytest.warns(ConvergenceWarning, match="Scale the columns"):
        SRMSVC(C=1, kernel="poly", degree=2, gamma=1, loss="hinge").fit(*unscaled())
    with pytest.raises(ValueError, match="Scale the columns"):
        SRMSVC(C=1, kernel="poly", degree=5, gamma=1).fit(*unscaled())


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_unscaled_columns_are_still_tuned(kernel):
    X, y = unscaled()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        assert SRMSVC(kernel=kernel).fit(X, y).score(X, y) > 0.52


ENDLESS_FIT = """
import signal, sys, threading, numpy as np
from surefit import SRMSVC
from surefit.learners.svm import training
signal.signal(signal.SIGINT, signal.default_int_handler)
X, y = np.random.default_rng(0).normal(size=(3000, 3)), np.arange(3000) % 3
SRMSVC(C=1, kernel="linear", loss="hinge").fit(X[:30], y[:30])
training._USUAL_STEP_LIMIT, training._STEPS_PER_ROW = 10**15, (10**12, 10**12)
threading.Timer(0.5, lambda: print("solving", flush=True)).start()
try:
    SRMSVC(C=1e12, kernel="linear", loss="hinge", n_jobs=int(sys.argv[1])).fit(X, y)
except KeyboardInterrupt:
    sys.exit(7)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("n_jobs", ["1", "2"])
def test_ctrl_c_stops_a_fit(n_jobs):
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS_FIT, n_jobs], stdout=subprocess.PIPE
    ) as fit:
        try:
            fit.stdout.readline()
            fit.send_signal(signal.SIGINT)
            assert fit.wait(60) == 7
        finally:
            fit.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_second_ctrl_c_still_waits_for_the_threads():
    main, ended = threading.get_ident(), []

    def task(*_):
        for _ in range(2):
            time.sleep(0.1)
            signal.pthread_kill(main, signal.SIGINT)
        time.sleep(0.1)
        ended.append(True)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), workers(2) as run:
        run(task, None, [0])
    signal.signal(signal.SIGINT, usual)
    assert ended


@pytest.mark.parametrize("iterations", [40, 1])  # with too few, SMO takes the problem back
def test_more_support_vectors_than_can_be_factored(iterations, monkeypatch):
    X, y = blobs(500, spread=3)
    model = SRMSVC(C=3000, gamma=0.003)
    expected = model.fit(X, y).decision_function(X)
    monkeypatch.setattr(solver, "MAX_FACTORED_ROWS", 50)
    monkeypatch.setattr(newton, "_MOST_FEATURES", 40)
    monkeypatch.setattr(newton, "_MOST_ITERATIONS", iterations)
    monkeypatch.delattr(newton, "KernelRegression")
    assert model.fit(X, y).decision_function(X) == pytest.approx(expected, abs=5e-3)
    assert (model.n_iter_[0] < 20_000) == (iterations == 40)


@pytest.mark.parametrize("n_numbers", [0, 4])
@pytest.mark.parametrize("kernel", [Kernel("rbf", 0.2), Kernel("poly", 0.1, 2, 1.0)])
def test_columns_kept_sparse_give_the_same_kernel(kernel, n_numbers):
    random, ones = np.random.default_rng(0), np.ones(300)
    X = [np.eye(30)[random.integers(30, size=300)] * random.normal(size=30) for _ in range(2)]
    X = np.hstack([*X, random.normal(size=(300, n_numbers))])
    data = TrainingSet.merge(X, np.arange(300) % 3, ones, ones)
    pair = data.pairs[1]
    matrix = KernelMatrix(Gram(data, kernel.name, Memory(64)), kernel, pair)
    assert len(matrix.rows.source) < n_numbers + 3
    places, rows = np.arange(len(pair.rows)), data.X[pair.rows]
    assert matrix.block(places, places) == pytest.approx(kernel.matrix(rows, rows), 1e-5, 1e-6)
