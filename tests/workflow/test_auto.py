"""The choice between a tree, a linear SVM and the blend."""

import numpy as np
import pytest
from made_up import loans, rings, saved, seven_node_concept
from sklearn.metrics import roc_auc_score

from surefit import SRMSVC, AutoClassifier, CertifiedClassifier
from surefit.learners.selection import OutOfFoldLosses, compare


def oblique():
    X = np.random.default_rng(0).normal(size=(400, 6))
    return X, X.sum(axis=1) > 0


@pytest.mark.parametrize(
    ("data", "expected"),
    [(seven_node_concept(), "tree"), (oblique(), "linear SVM"), (rings(400), "blend")],
)
def test_the_simplest_adequate_model_wins(data, expected):
    model = AutoClassifier().fit(*data)
    assert [row["model"] for row in model.comparison_ if row["chosen"]] == [expected]
    assert model.score(*data) > 0.9


def chosen(comparison):
    return next(row["model"] for row in comparison if row["chosen"])


def test_clean_grades_go_to_an_svm_and_clean_rules_to_the_tree():
    X = np.random.default_rng(0).normal(size=(3000, 6))
    y = np.digitize(X.sum(axis=1), [-2, -0.6, 0.6, 2])
    assert AutoClassifier().fit(X[:800], y[:800]).score(X[800:], y[800:]) > 0.97
    assert chosen(AutoClassifier().fit(*seven_node_concept(1500, noise=0)).comparison_) == "tree"


def test_an_svm_that_errs_less_on_clean_classes_survives_its_trial():
    X = np.random.default_rng(0).uniform(-1, 1, (5500, 6))
    y = X[:, :4].argmax(axis=1)
    assert AutoClassifier().fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.975


def test_a_rare_class_is_ranked_and_no_svm_is_paid_for(monkeypatch):
    monkeypatch.delattr(SRMSVC, "_fit")
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 12))
    y = random.random(4000) < 1 / (1 + np.exp(3 - X[:, 0]))
    model = AutoClassifier().fit(X[:1000], y[:1000])
    assert [row["model"] for row in model.comparison_] == ["tree", "blend"]
    best = roc_auc_score(y[1000:], X[1000:, 0])
    assert roc_auc_score(y[1000:], model.predict_proba(X[1000:])[:, 1]) > best - 0.03


def losses(chances, y):
    return OutOfFoldLosses(np.arange(len(y)), np.column_stack([1 - chances, chances]), 1 * y)


def test_tied_scores_lose_where_the_brier_score_hardly_notices():
    random = np.random.default_rng(0)
    chances = np.where(random.random(8000) < 0.1, 0.95, 0.05 * random.random(8000) ** 3)
    y, tied = random.random(8000) < chances, np.where(chances > 0.5, 0.95, 0.0125)
    assert losses(tied, y).misranked == pytest.approx(1 - roc_auc_score(y, tied))
    for tree, expected in ((tied, "other"), (chances, "tree")):
        rows = compare({"tree": losses(tree, y), "other": losses(chances, y)}, y * 0 + 1.0, "tree")
        assert rows[0]["brier_score"] < rows[1]["brier_score"] + 0.001
        assert chosen(rows) == expected


def test_the_certifying_rows_play_no_part(same_positions):
    X, y = rings(200)
    held = np.isin(np.arange(200), np.random.RandomState(0).permutation(200)[:40])
    plain = CertifiedClassifier(AutoClassifier()).fit(X, y)
    altered = CertifiedClassifier(AutoClassifier()).fit(X + 9 * held[:, None], y ^ held)
    assert altered.estimator_.comparison_ == plain.estimator_.comparison_


def test_the_command_line_says_what_it_compared(cli):
    saved(loans())
    printed = cli("fit data.csv --target outcome").out
    assert all(name in printed for name in ("tree", "linear SVM", "blend"))
    assert len(cli("show data.surefit --json").json["model"]["compared"]) == 3
