"""SRMSVC as a scikit-learn citizen."""

import pickle

import numpy as np
import pytest
from made_up import blobs
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import estimator_checks

from surefit import SRMSVC


@estimator_checks.parametrize_with_checks([SRMSVC(), SRMSVC(kernel="linear")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    estimator_checks.check_dataframe_column_names_consistency("SRMSVC", SRMSVC())


def test_pipeline_clone_and_pickle():
    X, y = blobs(150, 3)
    model = clone(make_pipeline(StandardScaler(), SRMSVC())).fit(X, y)
    copy = pickle.loads(pickle.dumps(model))
    assert np.array_equal(copy.decision_function(X), model.decision_function(X))
    assert copy[-1].diagnostics_ == model[-1].diagnostics_


def test_rows_of_weight_zero_are_as_if_absent():
    X, y = blobs(100, spread=2)
    weights = 1.0 * (np.arange(100) >= 30)
    weighted, cut = SRMSVC().fit(X, y, weights), SRMSVC().fit(X[30:], y[30:])
    assert np.array_equal(weighted.decision_function(X), cut.decision_function(X))
    assert np.array_equal(weighted.support_, cut.support_ + 30)
    assert np.array_equal(X[weighted.support_], weighted.support_vectors_)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_svc_defaults_carry_over(kernel):
    X, y = blobs(200, spread=2)
    keep = (y == 0) | (np.arange(200) < 60)
    shared = {"C": 1.0, "gamma": "scale", "kernel": kernel, "degree": 3, "class_weight": "balanced"}
    ours = SRMSVC(loss="hinge", **shared).fit(X[keep], y[keep]).decision_function(X)
    assert ours == pytest.approx(SVC(**shared).fit(X[keep], y[keep]).decision_function(X), abs=0.02)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("C", -1),
        ("C", "auto"),
        ("gamma", 0),
        ("kernel", "sigmoid"),
        ("degree", 2.5),
        ("coef0", -1),
        ("loss", "log"),
        ("criterion", "cv"),
        ("class_weight", {7: 2}),
        ("class_weight", "even"),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        SRMSVC(**{name: value}).fit(*blobs())


def test_tuning_makes_the_support_vector_count_a_heuristic():
    def kind(model):
        bounds = model.fit(*blobs()).training_bounds()
        return next(entry.kind for entry in bounds if entry.name == "support_vector_bound")

    assert (kind(SRMSVC(C=1.0, gamma=0.1)), kind(SRMSVC())) == ("expectation", "heuristic")
