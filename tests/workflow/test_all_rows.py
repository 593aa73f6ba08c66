"""Guarantees for models that train on every row."""

from types import SimpleNamespace

import numpy as np
import pytest
from made_up import blobs, loans, saved
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from surefit import SRMSVC, CertifiedClassifier, SRMTreeClassifier, audit, bounds
from surefit.learners.svm import estimator, stability
from surefit.learners.svm.solver import PairProblem
from surefit.validation import hold_out


def separated(n, n_classes=2, seed=0):
    X, y = blobs(20_000, n_classes, spread=0.8)
    rows = np.random.default_rng(seed).permutation(20_000)[:n]
    return X[rows], y[rows]


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_the_svm_bound_lies_near_the_share_of_support_vectors(kernel, loss):
    X, y = separated(600, 3)
    model = CertifiedClassifier(
        make_pipeline(StandardScaler(), SRMSVC(kernel=kernel, loss=loss)), 0
    ).fit(X, y)
    certificate, svm = model.certificate_, model.estimator_[-1]
    share = len(svm.support_) / 600
    assert (certificate.method, certificate.n) == ("stable_compression_upper", 510)
    assert share < certificate.error_bound < share + 0.2
    assert len(svm.row_hashes_.keys) == 600 > model.estimator_[0].n_samples_seen_ == 90
    assert "an estimate, not a guarantee" in " ".join(str(certificate).split())


def test_a_fixed_svm_counts_every_row_and_pays_for_no_search():
    X, y = separated(300)
    model = CertifiedClassifier(SRMSVC(C=5.0, gamma=0.1), 0).fit(X, y)
    kept = len(model.estimator_.support_)
    assert model.certificate_.error_bound == pytest.approx(
        bounds.stable_compression_upper(kept, 300, 0.025), abs=0.01
    )


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_the_distance_to_the_exact_svm_is_never_understated(kernel, loss):
    X, y = blobs(80, spread=1.5)
    settings = {"C": 0.5, "gamma": 0.03, "degree": 2, "kernel": kernel, "loss": loss}
    exact, rough = SRMSVC(tol=1e-9, **settings).fit(X, y), SRMSVC(tol=0.01, **settings)
    _, _, data, fit, _ = rough._fit(X, y, None)
    radius = stability.reach(fit.settings.kernel, X)
    (claimed,) = stability.distance_to_exact(
        rough.machine_, data, fit.settings, fit.solutions, radius
    )
    assert 1e-5 < np.abs(rough.decision_function(X) - exact.decision_function(X)).max() < claimed


def test_a_solution_too_rough_to_vouch_for_promises_nothing(monkeypatch):
    monkeypatch.setattr(PairProblem, "refine", lambda _, solution: solution)
    model = CertifiedClassifier(SRMSVC(C=50.0, gamma=0.1, loss="hinge", tol=1.5), 0)
    assert model.fit(*blobs(200, spread=2)).certificate_.error_bound == 1


def audit_of_a_hard_fit():
    X, y = blobs(5000, n_features=25, spread=2.2)
    model = SRMSVC(kernel="linear", C=100.0, loss="hinge")
    return audit(X, y, model, n=150, trials=60, holdout=0, confidence=0.8)


def test_coverage_with_no_hold_out():
    result = audit_of_a_hard_fit()
    assert result.passed
    assert result.bounds[0].mean_bound < 0.3


def test_the_audit_catches_a_broken_bound(monkeypatch):
    monkeypatch.setattr(estimator, "stable_compression_upper", lambda k, n, _: k / n / 10)
    result = audit_of_a_hard_fit()
    assert not result.passed
    assert "BROKEN" in repr(result)


@pytest.mark.parametrize(
    ("population", "holdout"),
    [
        ("noisy", 0),
        ("multiclass", 0),
        ("noisy", 0.2),
        ("imbalanced", 0.2),
        ("multiclass", 0.2),
        ("grouped", 0.2),
    ],
)
def test_the_whole_pipeline_passes_its_audit(cli, population, holdout):
    result = cli(
        f"audit {population} --n 100 --trials 10 --holdout {holdout} --confidence 0.8 --json"
    ).json
    assert result["passed"]
    assert result["bounds"][0]["mean_bound"] > result["bounds"][0]["mean_error"] > 0


def test_an_audit_of_the_users_table(cli):
    printed = cli(
        "audit --target outcome --trials 5 --model tree", saved(loans(500).assign(id=range(500)))
    ).out
    assert "Every guarantee held" in printed
    assert "tree_compression_upper" in printed


def test_what_has_no_theorem_is_refused():
    X, y = blobs()
    with pytest.raises(ValueError, match="none for LogisticRegression"):
        CertifiedClassifier(LogisticRegression(), 0).fit(X, y)
    with pytest.raises(ValueError, match="plain hold-out"):
        CertifiedClassifier(SRMSVC(), 0).fit(X, y, groups=np.arange(120) // 2)


@pytest.mark.parametrize("model", ["auto", "svm", "tree"])
def test_a_refit_stays_near_the_hold_out_bound(cli, model):
    saved(loans(1000))
    saved(loans(3000, 1).drop(columns="outcome"), "more.csv")
    fit = f"fit data.csv --target outcome --json --model {model}"
    plain, again = cli(fit).certificate, cli(fit, "--unlabelled", "more.csv").certificate
    assert again["method"] == "disagreement_upper"
    assert plain["error_bound"] < again["error_bound"] < plain["error_bound"] + 0.05
    assert cli("show data.surefit --json").certificate == again
    cli(fit, "--unlabelled", "data.csv").assert_refused("trained on")


@pytest.mark.parametrize("honest", [True, False])
def test_coverage_of_a_refit_that_does_harm(monkeypatch, honest):
    """The refit learns from spoilt labels, so only the disagreement keeps the bound true."""
    monkeypatch.setattr(
        SRMTreeClassifier,
        "refitted",
        lambda _, X, y, w: SRMTreeClassifier().fit(X, y ^ (X[:, 2] > 0.5)),
    )
    if not honest:
        agreeing = SimpleNamespace(mean=lambda _: (0, 1, 0.0))
        monkeypatch.setattr(hold_out, "Bounder", lambda *_: agreeing)
    population, failures = separated(20_000), 0
    for seed in range(30):
        X, y = separated(900, seed=seed)
        model = CertifiedClassifier(SRMTreeClassifier()).fit(X[:300], y[:300], unlabelled=X[300:])
        failures += model.certificate_.error_bound < 1 - model.score(*population)
    assert (failures <= 4) == honest
