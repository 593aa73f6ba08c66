"""The choice between a tree, the span machine and the SVMs."""

import numpy as np
import pytest
from made_up import loans, rings, saved, seven_node_concept

from surefit import AutoClassifier, CertifiedClassifier


def oblique():
    X = np.random.default_rng(0).normal(size=(400, 6))
    return X, X.sum(axis=1) > 0


@pytest.mark.parametrize(
    ("data", "expected"),
    [(seven_node_concept(), "tree"), (oblique(), "linear SVM"), (rings(400), "RBF SVM")],
)
def test_the_simplest_adequate_model_wins(data, expected):
    model = AutoClassifier().fit(*data)
    assert [row["model"] for row in model.comparison_ if row["chosen"]] == [expected]
    assert model.score(*data) > 0.9


def test_the_certifying_rows_play_no_part(same_positions):
    X, y = rings(200)
    held = np.isin(np.arange(200), np.random.RandomState(0).permutation(200)[:40])
    plain = CertifiedClassifier(AutoClassifier()).fit(X, y)
    altered = CertifiedClassifier(AutoClassifier()).fit(X + 9 * held[:, None], y ^ held)
    assert altered.estimator_.comparison_ == plain.estimator_.comparison_


def test_the_command_line_says_what_it_compared(cli):
    saved(loans())
    printed = cli("fit data.csv --target outcome").out
    assert all(name in printed for name in ("tree", "linear SVM", "span machine", "RBF SVM"))
    assert len(cli("show data.surefit --json").json["model"]["compared"]) == 4
