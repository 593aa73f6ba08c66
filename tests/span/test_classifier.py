"""SpanClassifier as its users meet it."""

import numpy as np
import pandas as pd
import pytest
from made_up import blobs, features_and_labels, loans, saved

import surefit
from surefit import AutoClassifier, SpanClassifier
from surefit.data.dataset import Dataset
from surefit.learners.selection import out_of_fold
from surefit.numerics.progress import listening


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
    found = out_of_fold(model.model_, Dataset(X, target=y))
    assert np.array_equal(found.rows, np.arange(700))
    error = np.mean(model.classes_[found.probabilities.argmax(axis=1)] != y)
    assert error == pytest.approx(1 - model.score(*features_and_labels(loans(4000, 1))), abs=0.03)


def test_neither_threads_nor_the_order_of_rows_change_it(method):
    X, y = features_and_labels(loans(600))
    order, said = np.argsort(y), []
    with listening(said.append):
        expected = SpanClassifier().fit(X, y).predict_proba(X)
    assert np.array_equal(SpanClassifier(n_jobs=2).fit(X, y).predict_proba(X), expected)
    assert np.array_equal(SpanClassifier().fit(X.iloc[order], y[order]).predict_proba(X), expected)
    assert any("step 2 of" in words for words in said)
    assert any("% done" in words for words in said) == (method == "cells")


def test_a_weight_is_so_many_copies():
    X, y = blobs(150, 3, spread=2)
    weights = np.random.default_rng(0).integers(0, 4, 150)
    copied = SpanClassifier().fit(X.repeat(weights, axis=0), y.repeat(weights))
    weighted = SpanClassifier().fit(X, y, weights).predict_proba(X)
    assert weighted == pytest.approx(copied.predict_proba(X), abs=1e-6)
    assert weighted != pytest.approx(SpanClassifier().fit(X, y, weights > 0).predict_proba(X), 0.01)


def test_a_class_weight_multiplies_the_odds():
    X, y = blobs(150, spread=3)
    plain, heavy = (SpanClassifier(class_weight=w).fit(X, y) for w in (None, {0: 1, 1: 5}))
    odds = [np.divide(*model.predict_proba(X).T[::-1]) for model in (plain, heavy)]
    assert odds[1] == pytest.approx(5 * odds[0])


def test_copies_and_groups_do_not_flatter_it(method):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(150, 4)).repeat(4, axis=0), random.integers(0, 2, 150).repeat(4)
    assert SpanClassifier().fit(X, y).left_out_error_ > 0.3
    near = X + 0.01 * random.normal(size=X.shape)
    assert SpanClassifier().fit(near, y).left_out_error_ < 0.1
    assert SpanClassifier().fit(near, y, groups=np.arange(600) // 4).left_out_error_ > 0.3


def test_a_middle_grade_is_not_hidden(tmp_path):
    X = np.random.default_rng(0).normal(size=(3000, 6))
    y = np.digitize(X.sum(axis=1), [-2, -0.6, 0.6, 2])
    surefit.save(SpanClassifier().fit(X[:800], y[:800]), tmp_path / "model.surefit")
    assert surefit.load(tmp_path / "model.surefit").score(X[800:], y[800:]) > 0.85


def test_many_levels_gaps_and_weekdays_all_tell():
    random = np.random.default_rng(0)
    shop, gap = random.integers(0, 40, 3000), random.random(3000) < 0.2
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, 3000), "D")
    size = np.where(gap, np.nan, random.normal(size=3000))
    X = pd.DataFrame({"shop": [f"shop {chr(65 + k % 26) * (1 + k // 26)}" for k in shop]})
    X = X.assign(size=size, day=day, idle=random.normal(size=3000))
    y = gap | (shop % 3 == 0) | (day.day_of_week == 6)
    model = SpanClassifier().fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.98
    assert model.column_weights_.argmin() == 3


def test_its_probabilities_are_near_the_true_ones():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 3))
    chances = 1 / (1 + np.exp(2 - 1.5 * X[:, 0]))
    model = SpanClassifier().fit(X[:1000], (random.random(3000) < chances)[:1000])
    assert np.abs(model.predict_proba(X[1000:])[:, 1] - chances[1000:]).mean() < 0.04


def test_the_command_line_fits_one(cli):
    saved(loans())
    assert "span machine" in cli("fit data.csv --target outcome --model span").out
    assert cli("show data.surefit --json").json["model"]["kind"] == "span"
    assert "No theorem" in cli("fit data.csv --target outcome --model span --holdout 0").err
