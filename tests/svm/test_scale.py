"""Sparse rows, coordinate descent, fast prediction, probabilities and cells."""

import subprocess
import sys
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import blobs, rings
from scipy import sparse
from sklearn.metrics import log_loss
from sklearn.svm import SVC

from surefit import SRMSVC
from surefit.learners.svm import estimator, neighbours, solver
from surefit.numerics import lapack
from surefit.numerics.threads import for_both, workers


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_sparse_rows_give_the_dense_model(kernel, loss):
    X, y = blobs(200, 3, 12, spread=2)
    X[np.abs(X) < 2] = 0
    settings = {
        "C": 0.5,
        "gamma": "scale",
        "degree": 2,
        "kernel": kernel,
        "loss": loss,
        "tol": 1e-6,
    }
    dense, thin = SRMSVC(**settings).fit(X, y), SRMSVC(**settings).fit(sparse.csc_matrix(X), y)
    assert sparse.issparse(thin.support_vectors_)
    for rows in (X, sparse.csr_array(X)):
        assert thin.machine_.pair_values(rows) == pytest.approx(
            dense.machine_.pair_values(rows), abs=2e-3
        )


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_sparse_rows_never_become_dense(kernel):
    """Dense, these rows would take 48 GB."""
    random = np.random.default_rng(0)
    y = np.arange(2000) % 2
    columns = np.column_stack(
        [2 * random.integers(0, 20, 2000) + y, random.integers(40, 3 * 10**6, (2000, 2))]
    )
    X = sparse.csr_array((np.ones(6000), columns.ravel(), np.arange(0, 6001, 3)), (2000, 3 * 10**6))
    assert SRMSVC(kernel=kernel).fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.95


@pytest.mark.parametrize("C", [0.01, 1.0])
def test_coordinate_descent_reaches_the_objective_of_svc(C):
    X, y = blobs(400, n_features=60, spread=6)
    X, signs = X[(y == 0) | (np.arange(400) < 200)], 2.0 * y[(y == 0) | (np.arange(400) < 200)] - 1
    X /= 30

    def objective(w, b):
        return w @ w / 2 + C * np.maximum(1 - signs * (X @ w + b), 0).sum()

    box = np.zeros(300), np.minimum(C * signs, 0), np.maximum(C * signs, 0)
    _, w, b, converged, _ = solver._coordinate_descent(X, signs, box, 1e-4, 10**6)
    peer = SVC(kernel="linear", C=C, tol=1e-6).fit(X, signs)
    assert converged
    assert objective(w, b) == pytest.approx(objective(peer.coef_[0], peer.intercept_[0]), 1e-4)


@given(st.integers(1, 150), st.sampled_from([np.float32, np.float64]))
def test_the_inverse_factor(n, dtype):
    root = np.random.default_rng(n).normal(size=(n, n))
    matrix = root @ root.T + n * np.eye(n)
    lower = matrix.astype(dtype)
    lapack.factor(lower)
    lapack.invert(lower)
    assert np.abs(np.tril(lower) - np.linalg.inv(np.linalg.cholesky(matrix))).max() < 1e-6


def test_threads_share_a_factor_and_do_not_change_it(monkeypatch):
    monkeypatch.setattr(lapack, "_MOST_UNSHARED", 40)
    root = np.random.default_rng(0).normal(size=(301, 301))
    matrix = root @ root.T + np.eye(301)

    def inverse_factor(_, lower):
        lapack.factor(lower)
        lapack.invert(lower)
        return lower

    with workers(3) as run:
        alone = inverse_factor(None, np.tril(matrix))
        assert np.array_equal(run(inverse_factor, None, [np.tril(matrix)])[0], alone)
        matrix[-1, -1], expected = -1, np.linalg.inv(np.linalg.cholesky(matrix))
        with pytest.raises(np.linalg.LinAlgError):
            run(inverse_factor, None, [matrix])
    assert np.allclose(alone, expected, 0, 1e-10)


def test_an_idle_thread_takes_the_second_half_and_reports_its_error():
    meeting = threading.Barrier(2, timeout=30)

    def work(divisor):
        meeting.wait()
        return 1 / divisor

    with pytest.raises(ZeroDivisionError), workers(2) as run:
        run(lambda *_: for_both(work, 1, 0), None, [None])


@pytest.mark.parametrize("n_classes", [2, 6])
@pytest.mark.parametrize(("C", "gamma", "offset"), [(1, 0.3, 0), (3e4, 1e-3, 1e7), (100, 30, 0)])
def test_fast_prediction_is_exact_even_on_the_boundary(n_classes, C, gamma, offset):
    X, y = blobs(600, n_classes, spread=2)
    model = SRMSVC(C=C, gamma=gamma).fit(X + offset, y)

    def slowly(rows):
        return model.machine_.scores(rows, False).argmax(axis=1)

    inside, outside = X + offset, np.roll(X, 1, axis=0) + offset
    for _ in range(25):  # walk each pair of rows to within rounding of a boundary between them
        middle = (inside + outside) / 2
        same = (slowly(middle) == slowly(inside))[:, None]
        inside, outside = np.where(same, middle, inside), np.where(same, outside, middle)
    rows = np.vstack([X + offset, inside, outside, X * 1e30])
    assert np.array_equal(model.predict(rows), slowly(rows))


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_probabilities_are_calibrated_and_agree_with_predict(n_classes, loss):
    X, y = blobs(4000, n_classes, spread=2)
    model = SRMSVC(loss=loss).fit(X[:800], y[:800])
    shares, centres = (
        model.predict_proba(X[800:]),
        np.array([X[y == k].mean(0) for k in range(n_classes)]),
    )
    ideal = np.exp(-np.square(X[800:, None] - centres).sum(axis=2) / 8)
    assert np.array_equal(shares.argmax(axis=1), model.predict(X[800:]))
    assert shares.sum(axis=1) == pytest.approx(1)
    assert log_loss(y[800:], shares) < 1.12 * log_loss(y[800:], ideal / ideal.sum(1, keepdims=True))


def test_nearest_rows():
    X, others = blobs(300)[0] + 1e6, blobs(90, seed=1)[0] + 1e6
    expected = np.square(X[:, None] - others).sum(axis=2).argsort(axis=1)[:, :3]
    assert np.array_equal(neighbours.nearest(X, others, 3), expected)


def waves(n, seed):
    X = np.random.default_rng(seed).random((n, 8))
    return X, (np.sin(14 * X[:, 2]) * np.sin(14 * X[:, 5]) > 0) + 2 * (X[:, 2] > 0.8)


def test_a_large_table_goes_to_cells_that_ignore_idle_columns(monkeypatch):
    monkeypatch.setattr(estimator, "LARGE", 2000)
    X, y = waves(8000, 0)
    model, (new, truth) = SRMSVC().fit(X, y), waves(3000, 1)
    assert (model.method_, model.machine_.columns.tolist()) == ("cells", [2, 5])
    assert model.score(new, truth) > 0.97
    assert model.diagnostics_["leave_one_out_error"] == pytest.approx(
        1 - model.score(new, truth), abs=0.015
    )
    for scores in (model.predict_proba(new), model.decision_function(new)):
        assert np.array_equal(scores.argmax(axis=1), model.predict(new))
    assert np.array_equal(SRMSVC(n_jobs=2).fit(X, y).predict_proba(new), model.predict_proba(new))
    assert SRMSVC(C=1.0, gamma=1.0).fit(X, y).method_ == "exact"


@pytest.mark.parametrize("n", [12, 3000])
def test_cells_on_request(n):
    X, y = rings(n)
    model = SRMSVC(method="cells").fit(X, y)
    assert np.array_equal(model.decision_function(X) > 0, model.predict(X))
    assert model.score(X, y) > 0.9


def test_it_runs_with_nowhere_to_keep_compiled_code():
    """A function with no source file has no place for a cache, as on a read-only install."""
    code = (
        "from surefit.numerics.compilation import compiled; from surefit.cli import console\n"
        "with console.working('Adding'): print(compiled(lambda a: a + 1)(1), compiled(lambda a: "
        "a)(3))"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.stdout, result.stderr.count("Compiling")) == ("2 3\n", 1)
