"""SRMSearch, and diagnostics for scikit-learn's SVC."""

import numpy as np
import pytest
from made_up import blobs, rings, seven_node_concept
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from surefit import SRMSearch, bounds, diagnose
from surefit.api import capacity


def test_polynomial_degree():
    model = make_pipeline(
        StandardScaler(), PolynomialFeatures(), LogisticRegression(C=100, max_iter=999)
    )
    X, y = rings(2000)
    search = clone(SRMSearch(model, {"polynomialfeatures__degree": [1, 2, 3, 5]}, n_jobs=2)).fit(
        X, y
    )
    errors = int((search.predict(X) != y).sum())
    assert search.best_params_ == {"polynomialfeatures__degree": 2}
    assert search.best_bound_ == pytest.approx(
        bounds.vc_hypergeometric_upper(errors, 2000, 0.05 / 4, 6)
    )
    assert search.results_["rank"].tolist() == [4, 1, 2, 3]
    assert search.predict_proba(X).shape == (2000, 2)


def test_tree_size():
    search = SRMSearch(
        DecisionTreeClassifier(criterion="entropy"), {"max_leaf_nodes": [2, 4, 8, 16, 64]}
    )
    assert search.fit(*seven_node_concept(4000)).best_params_ == {"max_leaf_nodes": 8}
    assert search.certificate_.error_bound < 0.2


def test_given_capacities():
    X, y = blobs(500)
    grid = {"var_smoothing": [1e-9, 1e-3]}
    with pytest.raises(ValueError, match="Give vc_dim"):
        SRMSearch(GaussianNB(), grid).fit(X, y)
    with pytest.raises(ValueError, match="2 whole numbers"):
        SRMSearch(GaussianNB(), grid, vc_dim=[3]).fit(X, y)
    assert (
        SRMSearch(GaussianNB(), grid, vc_dim=lambda p: 15 if p["var_smoothing"] > 1e-6 else 90)
        .fit(X, y)
        .best_index_
        == 1
    )
    search = SRMSearch(GaussianNB(), grid, n_hypotheses=2**64).fit(X, y)
    assert search.best_bound_ == pytest.approx(
        bounds.occam_upper(search.certificate_.errors, 500, 0.025, 2.0**-64)
    )


@pytest.mark.parametrize("honest", [True, False])
def test_coverage_on_noise(monkeypatch, honest):
    if not honest:
        monkeypatch.setattr(capacity.TreeSize, "nats", lambda *_: 0.0)
    random = np.random.default_rng(0)
    search = SRMSearch(DecisionTreeClassifier(), {"max_leaf_nodes": [2, 8, 30]})
    limits = [
        search.fit(random.random((200, 5)), random.integers(0, 3, 200)).best_bound_
        for _ in range(30)
    ]
    assert (sum(limit < 2 / 3 for limit in limits) <= 4) == honest


def test_diagnostics_of_a_fitted_svc():
    X, y = blobs(200, spread=2)
    model = make_pipeline(StandardScaler(), SVC(kernel="linear")).fit(X, y)
    figures = diagnose(model, X, y)
    assert figures["margin"] == pytest.approx(2 / np.linalg.norm(model[-1].coef_), 1e-2)
    scaled = model[0].transform(X)
    assert figures["radius"] == pytest.approx(bounds.enclosing_sphere(scaled @ scaled.T), 1e-4)
    svc = SVC().fit(X, y)
    assert diagnose(svc, X, y)["support_vectors"] == pytest.approx(
        len(svc.support_) / 200, abs=0.011
    )
    with pytest.raises(ValueError, match="training rows"):
        diagnose(svc, X + 1, y)
