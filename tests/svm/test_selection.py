"""The search, its criteria and the diagnostics."""

import itertools

import numpy as np
import pytest
from made_up import blobs, rings
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

from surefit import SRMSVC, bounds
from surefit.learners.svm import scores, training
from surefit.learners.svm.scores import CRITERIA


def left_out_margins(model, X, y):
    refits = (clone(model).fit(np.delete(X, i, 0), np.delete(y, i)) for i in range(len(y)))
    values = [refit.decision_function(X[[i]])[0] for i, refit in enumerate(refits)]
    return (2 * y - 1) * np.array(values)


@pytest.mark.parametrize(
    "settings",
    [
        {"gamma": 0.2},
        {"kernel": "linear"},
        {"kernel": "poly", "gamma": 0.1, "degree": 2},
        {"gamma": 0.2, "loss": "hinge"},
    ],
)
def test_span_is_close_to_real_refits(settings):
    X, y = blobs(150, spread=2.2)
    model = SRMSVC(C=2.0, tol=1e-6, **settings).fit(X, y)
    margins = left_out_margins(model, X, y)
    assert np.mean(margins <= 0) > model.diagnostics_.training_error  # or the test shows nothing
    assert model.diagnostics_.leave_one_out_error == pytest.approx(np.mean(margins <= 0), abs=0.021)
    if model.loss == "squared_hinge":
        assert model.diagnostics_.span == pytest.approx(
            np.mean(np.maximum(1 - margins, 0) ** 2), 0.04
        )


def test_spans_within_blocks_err_on_the_safe_side(monkeypatch):
    X, y = rings(600)
    exact = SRMSVC(C=0.3, gamma=1.0).fit(X, y).diagnostics_.span
    monkeypatch.setattr(scores, "MAX_FACTORED_ROWS", 120)
    assert exact < SRMSVC(C=0.3, gamma=1.0).fit(X, y).diagnostics_.span < 1.3 * exact


def test_diagnostics_follow_their_formulas():
    X, y = blobs(100, spread=2)
    model = SRMSVC(C=3.0, gamma=0.2, loss="hinge", tol=1e-7).fit(X, y)
    figures, beta = model.diagnostics_, model.dual_coef_[0]
    half = (beta @ rbf_kernel(model.support_vectors_, gamma=0.2) @ beta) ** -0.5
    slacks = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0)
    assert dict(figures) == pytest.approx(
        {
            **figures,
            "margin": 2 * half,
            "support_vectors": len(beta) / 100,
            "training_error": 1 - model.score(X, y),
            "margin_vc_dim": bounds.margin_vc_dim(figures.radius, half, np.inf),
            "soft_margin": bounds.soft_margin_score(figures.radius, half, slacks),
            "radius_margin": bounds.slack_margin_score(figures.radius, half, slacks),
        },
        rel=1e-4,
    )


def test_diagnostics_wait_until_asked(monkeypatch):
    calls = []
    monkeypatch.setattr(
        "surefit.learners.svm.scores.squared_radius", lambda *_: calls.append(1) or 4.0
    )
    figures = SRMSVC().fit(*blobs()).diagnostics_
    assert not calls
    assert (figures["radius"], figures.radius, len(calls)) == (2, 2, 1)


@pytest.mark.parametrize("loss", ["squared_hinge", "hinge"])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_each_criterion_picks_its_least_score(criterion, loss):
    model = SRMSVC(criterion=criterion, loss=loss).fit(*blobs(150, 3))
    (chosen,) = (row for row in model.selection_ if row["chosen"])
    assert len(model.selection_) > 6
    assert chosen["score"] == min(row["score"] for row in model.selection_)
    assert (chosen["C"], chosen["gamma"]) == (model.C_, model.gamma_)
    assert model.diagnostics_[criterion] == pytest.approx(chosen["score"], 0.15)


@pytest.mark.parametrize("settings", [{}, {"loss": "hinge"}, {"kernel": "poly"}, {"C": 8.0}])
def test_tuned_models_learn_a_ring(settings):
    assert SRMSVC(**settings).fit(*rings()).score(*rings(2000, seed=1)) > 0.96


def test_degree_is_chosen():
    X = np.random.default_rng(0).uniform(-1, 1, (400, 3))
    assert SRMSVC(kernel="poly").fit(X, X.prod(axis=1) > 0).degree_ >= 3


def test_only_what_is_left_open_is_searched():
    assert {row["C"] for row in SRMSVC(C=3.0).fit(*blobs()).selection_} == {3.0}
    assert len(SRMSVC(C=3.0, gamma=0.1).fit(*blobs()).selection_) == 1


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_the_choice_ignores_units_row_order_and_threads(kernel):
    X, y = blobs(200, 3, spread=2)
    expected = SRMSVC(kernel=kernel).fit(X, y).decision_function(X)
    reordered = SRMSVC(kernel=kernel, n_jobs=2).fit(X[::-1], y[::-1])
    assert np.array_equal(reordered.predict(X), expected.argmax(axis=1))
    assert reordered.decision_function(X) == pytest.approx(expected, abs=1e-9)
    assert SRMSVC(kernel=kernel).fit(X * 1e4, y).decision_function(X * 1e4) == pytest.approx(
        expected, abs=0.01
    )


def test_copies_do_not_flatter_the_search():
    X, y = blobs(120, spread=3)
    once, copied = SRMSVC().fit(X, y), SRMSVC().fit(np.tile(X, (6, 1)), np.tile(y, 6))
    assert copied.gamma_ == pytest.approx(once.gamma_)
    assert copied.diagnostics_.leave_one_out_error > 0.1


@pytest.mark.parametrize("bits", [2, 4, 7])
def test_few_possible_rows_are_learnt_by_heart(bits):
    X = np.array(list(itertools.product([0.0, 1.0], repeat=bits)) * 20)
    y = X.sum(axis=1) % 2
    assert SRMSVC().fit(X, y).score(X, y) == 1


def test_a_long_table_is_searched_on_a_sample(monkeypatch):
    monkeypatch.setattr(training, "SEARCH_ROWS", 200)
    model = SRMSVC().fit(*rings(1500))
    assert max(row["n_support"] for row in model.selection_) <= 200
    assert model.score(*rings(2000, seed=1)) > 0.98
