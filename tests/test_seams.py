"""What is added through a seam needs no other edit, and cannot void a guarantee."""

from dataclasses import replace

import numpy as np
import pytest
from made_up import blobs, features_and_labels, loans
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression

from surefit import AutoClassifier, CertifiedClassifier, SRMTreeClassifier, TableEncoder, bounds
from surefit.data import blocks
from surefit.learners.base import Card, Classifier
from surefit.report import page, sentences
from surefit.report.summary import Summary


class Checkerboard(Classifier, ClassifierMixin, BaseEstimator):
    """Knows one pattern, too fine for the others to find in a few rows."""

    takes = "coded"

    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[np.floor(X.values).sum(axis=1).astype(int) % 2]

    def predict_proba(self, X):
        return 1.0 * (self.predict(X)[:, None] == self.classes_)

    def card(self):
        return Card("checkerboard", "a checkerboard of unit squares", {"side": 1})


class WithCheckerboard(AutoClassifier):
    def candidates(self, all_rows):
        return super().candidates(all_rows) | {"checkerboard": Checkerboard()}


def test_a_new_learner_is_chosen_certified_and_described():
    X = np.random.default_rng(0).uniform(0, 40, (300, 2))
    y = np.where(np.floor(X).sum(axis=1) % 2, "white", "black")
    model = CertifiedClassifier(WithCheckerboard()).fit(X, y)
    assert model.certificate_.error_bound == pytest.approx(bounds.binomial_upper(0, 60, 0.05))
    summary = Summary.of(model, source="board.csv", target="colour")
    assert summary.to_dict()["model"].items() >= {"kind": "checkerboard", "side": 1}.items()
    assert "a checkerboard of unit squares" in sentences.overview(summary, 100)
    assert b"A checkerboard of unit squares" in page.render(summary, "surefit fit")


def test_a_model_of_another_make_is_not_called_a_constant():
    summary = Summary.of(CertifiedClassifier(LogisticRegression()).fit(*blobs()))
    assert "LogisticRegression" in sentences.overview(summary, 100)


@pytest.mark.parametrize("count", [1, 4])
def test_each_candidate_with_a_theorem_costs_a_share_of_delta(count):
    class Trees(AutoClassifier):
        def candidates(self, all_rows):
            trees = {f"tree {index}": SRMTreeClassifier() for index in range(count)}
            return trees | {"checkerboard": Checkerboard()}

    model = CertifiedClassifier(Trees(), 0).fit(*blobs(400))
    (own,) = model.estimator_.best_estimator_[-1].training_bounds(1 - 0.05 / count)
    assert model.certificate_.error_bound == pytest.approx(own.value)


def test_each_way_to_read_a_column_is_paid_for(monkeypatch):
    X, _ = features_and_labels(loans())
    encoder = TableEncoder(output="coded")
    assert encoder.fit_transform(X).possible_features == blocks.count_readings() * X.shape[1]
    before = blocks.count_readings()
    with pytest.raises(ValueError, match="no style"):
        replace(encoder.blocks_[0], column=replace(encoder.blocks_[0].column, style="roman"))
    monkeypatch.setitem(blocks.Numbers.styles, "roman", {"roman"})
    assert encoder.fit_transform(X).possible_features == (before + 1) * X.shape[1]
