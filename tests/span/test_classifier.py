"""SpanClassifier as its users meet it."""

import numpy as np
import pytest
from made_up import features_and_labels, loans, saved

import surefit
from surefit import AutoClassifier, SpanClassifier
from surefit.workflow.judging import left_out


def test_an_answer_owes_nothing_to_the_other_rows_or_the_model_file(method, tmp_path):
    X, y = features_and_labels(loans(500))
    model = SpanClassifier().fit(X, y)
    assert model.method_ == method
    new, truth = features_and_labels(loans(700, seed=1))
    assert model.score(new, truth) > 0.87
    whole = model.predict_proba(new)
    for rows in ([0], [699, 3], range(250, 600)):
        assert model.predict_proba(new.iloc[rows]) == pytest.approx(whole[rows], abs=1e-10)
    surefit.save(model, tmp_path / "model.surefit")
    assert np.array_equal(surefit.load(tmp_path / "model.surefit").predict_proba(new), whole)


def test_left_out_probabilities_come_with_their_rows():
    X, y = features_and_labels(loans(700))
    model = AutoClassifier().fit(X, y)
    found = left_out(model, X, y)
    assert np.array_equal(found.rows, np.arange(700))
    error = np.mean(model.classes_[found.probabilities.argmax(axis=1)] != y)
    assert error == pytest.approx(1 - model.score(*features_and_labels(loans(4000, 1))), abs=0.03)


def test_the_command_line_fits_one(cli):
    saved(loans())
    assert "span machine" in cli("fit data.csv --target outcome --model span").out
    assert cli("show data.surefit --json").json["model"]["kind"] == "span"
    assert "No theorem" in cli("fit data.csv --target outcome --model span --holdout 0").err
