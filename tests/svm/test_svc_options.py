"""The options that SRMSVC shares with scikit-learn's SVC, judged by SVC."""

import numpy as np
import pandas as pd
import pytest
from made_up import blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from surefit import SRMSVC, CertifiedClassifier, SRMTreeClassifier, load, save


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("kernel", ["precomputed", laplacian_kernel, "rbf"])
def test_each_pair_has_the_values_of_svc(kernel, n_classes):
    X, y = blobs(150, n_classes, spread=2)
    X[5], y[5], weights, new = X[1], y[1], np.arange(150) % 7, blobs(40, seed=1)[0]
    if kernel == "precomputed":
        X, new = laplacian_kernel(X), laplacian_kernel(new, X)
    shared = {"kernel": kernel, "C": 3, "gamma": "auto", "tol": 1e-6}
    shared |= {"decision_function_shape": "ovo", "random_state": 1}
    ours = SRMSVC(loss="hinge", probability=True, **shared).fit(X, y, weights)
    peer = SVC(**shared).fit(X, y, np.maximum(weights, 1e-12))
    assert ours.decision_function(new) == pytest.approx(peer.decision_function(new), abs=1e-3)
    assert np.exp(ours.predict_log_proba(new)) == pytest.approx(ours.predict_proba(new))
    assert ours.n_iter_.shape == peer.n_iter_.shape


def test_a_precomputed_kernel_is_tuned_cross_validated_and_saved(tmp_path):
    X, y = blobs(200, 3, spread=2)
    K = rbf_kernel(X, gamma=0.1)
    model = SRMSVC(kernel="precomputed").fit(K, y)
    twin = SRMSVC(C=model.C_, gamma=0.1).fit(X, y)
    assert len(model.selection_) > 1
    assert model.predict_proba(K) == pytest.approx(twin.predict_proba(X), abs=0.01)
    assert dict(model.diagnostics_) == pytest.approx(dict(twin.diagnostics_), rel=0.05)
    assert np.array_equal(
        cross_val_score(SRMSVC(kernel="precomputed", C=1), K, y, cv=2),
        cross_val_score(SRMSVC(gamma=0.1, C=1), X, y, cv=2),
    )
    save(model, tmp_path / "m")
    assert np.array_equal(load(tmp_path / "m").predict_proba(K), model.predict_proba(K))
    for bad, cause in ((K[:, 1:], "square"), (K[::-1], "symmetric"), (-K, "semi-definite")):
        with pytest.raises(ValueError, match=cause):
            SRMSVC(kernel="precomputed").fit(bad, y)


def test_a_function_takes_any_rows_and_has_only_the_hold_out_guarantee(tmp_path):
    def shared_letters(these, those):
        return np.array([[len(set(a) & set(b)) for b in those] for a in these])

    model = SRMSVC(kernel=shared_letters, C=1).fit(["ab", "abc", "xy", "xyz"], [0, 0, 1, 1])
    assert model.predict(["ca", "zx"]).tolist() == [0, 1]
    assert {entry.kind for entry in model.training_bounds()} == {"heuristic"}
    with pytest.raises(ValueError, match="cannot hold a function, such as a kernel"):
        save(model, tmp_path / "m")
    X, y = blobs(300)
    certified = CertifiedClassifier(SRMSVC(kernel=laplacian_kernel))
    assert certified.fit(X, y).certificate_.error_bound < 0.4
    with pytest.raises(ValueError, match="No theorem"):
        certified.set_params(holdout=0).fit(X, y)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_max_iter_stops_every_solver(kernel, loss, n_classes, tmp_path):
    X, y = blobs(200, n_classes, spread=0.8)
    model = SRMSVC(C=1, gamma=0.1, kernel=kernel, loss=loss)
    assert model.fit(X, y).n_iter_.max() > 2
    assert "expectation" in {entry.kind for entry in model.training_bounds()}
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model.set_params(max_iter=2).fit(X, y)
    assert {entry.kind for entry in model.training_bounds()} == {"heuristic"}
    save(model, tmp_path / "m")
    assert load(tmp_path / "m").n_iter_.max() == model.n_iter_.max() == 2


def test_an_unfinished_fit_certifies_nothing_from_its_own_rows():
    svm = SRMSVC(C=1, gamma=0.1, loss="hinge", max_iter=1)
    with pytest.warns(ConvergenceWarning):
        assert CertifiedClassifier(svm, holdout=0).fit(*blobs(300)).certificate_.error_bound == 1


def test_coef_cannot_be_written_to():
    model = SRMSVC(C=1, kernel="linear").fit(*blobs(50))
    with pytest.raises(ValueError, match="read-only"):
        model.coef_[0, 0] = 0


@pytest.mark.parametrize("names", [[7, 3], [0, 1], [("a", 1), ("a", 2)]])
@pytest.mark.parametrize("model", [SRMSVC(C=1, gamma=1), SRMTreeClassifier()])
def test_columns_with_any_names_must_keep_their_order(model, names, tmp_path):
    X, y = blobs(60, n_features=2)
    frame = pd.DataFrame(X, columns=pd.Index(names))
    save(model.fit(frame, y), tmp_path / "m")
    for fitted in (model, load(tmp_path / "m")):
        assert np.array_equal(fitted.predict(frame), fitted.predict(X))
        with pytest.raises(ValueError, match="same order"):
            fitted.predict(frame[names[::-1]])
