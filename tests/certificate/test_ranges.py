"""CertifiedRegressor, and `calibrate` and `certify` for a number."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from made_up import prices
from scipy import sparse
from scipy.stats import beta, binom
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

from surefit import (
    CertifiedRegressor,
    Coverage,
    Recall,
    SpanRegressor,
    calibrate,
    certify,
    load,
    save,
)


def rows(n=600, seed=0, numbers=False):
    frame = prices(n, seed)
    X = frame.drop(columns="price")
    return X.select_dtypes("number") if numbers else X, frame["price"]


def covered(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


def codes(certificate):
    return {warning.code for warning in certificate.warnings}


def widening(model, X):
    """The noise is four times as large among the oldest as among the newest."""
    widths = np.diff(model.predict_interval(X))[:, 0]
    return widths[X["age"] > 75].mean() / widths[X["age"] < 25].mean()


@pytest.fixture(scope="module")
def span():
    return CertifiedRegressor(SpanRegressor()).fit(*rows())


@pytest.fixture(scope="module")
def linear():
    return LinearRegression().fit(*rows(numbers=True))


def test_the_certificate_of_a_number(span):
    c, (X, y) = span.certificate_, rows(3000, 1)
    assert 'at least 90% of new "price" values fall in the predicted range' in repr(c)
    assert (c.error_bound, c.errors, c.n, dict(c.per_class)) == (None, None, 222, {})
    assert (c.goal.name, c.goal.level, c.goal.met) == ("coverage", 0.9, True)
    assert [s.name for s in c.statements if s.kind == "guarantee"] == ["coverage"]
    assert json.loads(json.dumps(c.to_dict(), allow_nan=False))["statements"][0]["value"] == 0.9
    assert covered(span, X, y) >= 0.9
    assert widening(span, X) > 2

    true, predicted, (low, high) = c.curves.true, c.curves.predicted, c.curves.ranges.T
    assert {s.name: s.observed for s in c.statements} == pytest.approx(
        {
            "coverage": np.mean((low <= true) & (true <= high)),
            "width": np.mean(high - low),
            "median_width": np.median(high - low),
            "mean_absolute_error": np.abs(true - predicted).mean(),
            "rmse": np.sqrt(np.mean((true - predicted) ** 2)),
            "baseline_mean_absolute_error": np.abs(true - np.median(true)).mean(),
            "baseline_rmse": np.sqrt(np.mean((true - np.median(true)) ** 2)),
        }
    )
    assert len(c.curves.widths) == len(c.curves.coverages) == 5


def test_it_survives_a_file_and_a_pickle(span, tmp_path):
    X, _ = rows(50, 1)
    save(span, tmp_path / "model")
    for again in (load(tmp_path / "model"), pickle.loads(pickle.dumps(span))):
        assert np.array_equal(again.predict_interval(X), span.predict_interval(X))
        assert again.certificate_ == span.certificate_


def test_certify_bounds_the_coverage_of_its_ranges(span):
    X, y = rows(500, 2)
    inside = round(500 * covered(span, X, y))
    head = certify(span, X, y).statements[0]
    assert head.value == pytest.approx(beta.ppf(0.05, inside, 501 - inside))
    assert certify(span, X, y, anytime=True).statements[0].value < head.value
    with pytest.raises(ValueError, match="trained on"):
        certify(span, *rows())


@pytest.mark.parametrize("tried", [1, 10])
def test_certify_bounds_a_quantile_of_any_regressors_error(linear, tried):
    X, y = rows(400, 2, numbers=True)
    outside = int(binom.ppf(0.05 / tried, 400, 0.1)) - 1
    expected = np.sort(np.abs(y - linear.predict(X)))[-1 - outside]
    c = certify(linear, X, y, models_tried=tried)
    assert c.goal.threshold == pytest.approx(expected, 1e-5)
    assert (
        expected <= float(repr(c).split("±")[1].split(".\n")[0].replace(",", "")) < 1.01 * expected
    )


def test_other_libraries_get_ranges_that_widen():
    (X, y), (new, truth) = rows(900), rows(2000, 1)
    hot = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    boosted = CatBoostRegressor(30, cat_features=["town"], verbose=0, allow_writing_files=False)
    for estimator in (make_pipeline(hot, Ridge()), boosted):
        model = CertifiedRegressor(estimator).fit(X, y)
        assert covered(model, new, truth) > 0.89
        assert widening(model, new) > 1.5
        assert model.predict_interval(new[7:8])[0] == pytest.approx(
            model.predict_interval(new)[7], 1e-4
        )
        assert calibrate(
            model.estimator_, new[:100], truth[:100], Coverage(0.8)
        ).certificate_.goal.met


def test_calibrate_spends_rows_on_scales_only_if_it_has_many():
    booster = LGBMRegressor(n_estimators=40, verbose=-1).fit(*rows(numbers=True)).booster_
    (X, y), (new, truth) = rows(1500, 1, numbers=True), rows(2000, 2, numbers=True)
    few, many = (calibrate(booster, X[:n], y[:n], Coverage(0.9)) for n in (300, 1500))
    assert (few.certificate_.n, many.certificate_.n) == (300, 1000)
    assert widening(few, new) < 1.1 < 1.3 < widening(many, new)
    assert min(covered(few, new, truth), covered(many, new, truth)) > 0.89
    assert calibrate(many, X[:900], y[:900], Coverage(0.8)).certificate_.n < 700  # not the spent


def test_a_target_that_is_never_negative_gets_no_negative_range():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 2))
    y, far = np.maximum(X[:, 0] + random.normal(size=400), 0), 4 * X
    fitted = LinearRegression().fit(X[:200], y[:200])
    models = [CertifiedRegressor(m).fit(X, y) for m in (SpanRegressor(), LinearRegression())]
    for model in (*models, calibrate(fitted, X[200:], y[200:], Coverage(0.9))):
        (low, high), middle = model.predict_interval(far).T, model.predict(far)
        assert low.min() == 0
        assert np.all((low <= middle) & (middle <= high))
    assert CertifiedRegressor(LinearRegression()).fit(X, y - 0.1).predict_interval(X).min() < -0.1


def test_a_certifying_row_below_the_floor_is_a_miss(span):
    X, y = rows(200, 3)
    c = calibrate(span, X, y.where(np.arange(200) >= 40, -0.001), Coverage(0.9)).certificate_
    assert (c.goal.met, c.statements[0].kind, c.statements[0].observed) == (False, "estimate", 0.8)


def test_too_few_rows_promise_nothing(linear):
    X, y = rows(29, 2, numbers=True)
    assert calibrate(linear, X, y, Coverage(0.9)).certificate_.goal.met
    c = calibrate(linear, X[1:], y[1:], Coverage(0.9)).certificate_
    assert (c.goal.met, c.goal.more_rows) == (False, 1)
    assert c.goal.best_level == np.floor(1000 * 0.025 ** (1 / 28)) / 1000  # at a second try


@pytest.mark.parametrize("estimator", [SpanRegressor(), Ridge()], ids=["span", "ridge"])
def test_a_constant_target(estimator):
    X, _ = rows(300, numbers=True)
    model = CertifiedRegressor(estimator).fit(X, np.full(300, 7.5))
    assert model.certificate_.goal.met
    assert model.predict_interval(X + 1) == pytest.approx(7.5)


@pytest.mark.parametrize("held_out", [False, True])
def test_one_wild_value_is_named_and_does_no_harm(same_positions, held_out):
    X, y = rows()
    clean = CertifiedRegressor(SpanRegressor()).fit(X, y).certificate_
    wild = np.flatnonzero(y.isin(clean.curves.true) == held_out)[0]
    c = CertifiedRegressor(SpanRegressor()).fit(X, y.mask(y.index == wild, 1e12)).certificate_
    assert (codes(clean), "wild_target" in codes(c)) == (set(), True)
    assert c.statement("median_width").value < 2 * clean.statement("median_width").value


def test_copies_cannot_narrow_the_ranges():
    (X, y), (new, truth) = rows(300, numbers=True), rows(1000, 1, numbers=True)
    copied = np.random.default_rng(0).permutation(np.arange(300).repeat(12))
    tree = DecisionTreeRegressor(random_state=0)
    checked = CertifiedRegressor(tree).fit(X.iloc[copied], y.iloc[copied])
    low, high = checked.predict_interval(new).T
    assert checked.certificate_.split.kind == "cases"
    assert np.mean((low <= truth) & (truth <= high)) > 0.9
    model = CertifiedRegressor(tree, repeats="copies").fit(X.iloc[copied], y.iloc[copied])
    assert (model.certificate_.unit, model.certificate_.n) == ("groups", 120)
    assert covered(model, new, truth) > 0.9


def test_sparse_rows_and_written_amounts():
    X, y = rows(300, numbers=True)
    plain = CertifiedRegressor(Ridge()).fit(X, y)
    written = CertifiedRegressor(Ridge()).fit(X, y.map("${:,.2f}".format))
    assert np.array_equal(plain.predict_interval(X), written.predict_interval(X))
    new, truth = rows(100, 1, numbers=True)
    spelled = truth.map("${:,.2f}".format)
    assert certify(written, new, spelled) == certify(written, new, truth)
    assert calibrate(plain.estimator_, new, spelled, Coverage(0.8)).certificate_.goal.met
    thin = sparse.csr_array(X.to_numpy())
    assert covered(CertifiedRegressor(Ridge()).fit(thin, y), thin, y) > 0.85


def test_a_regressor_that_answers_with_labels_is_still_certified_by_its_error():
    X = np.random.default_rng(0).normal(size=(200, 1))
    y = np.digitize(X[:, 0], [-0.5, 0.5])
    assert (
        certify(DecisionTreeRegressor().fit(X[:100], y[:100]), X[100:], y[100:]).error_bound < 0.1
    )


@pytest.mark.parametrize(
    ("settings", "change", "mention"),
    [
        ({"goal": Recall(0.8)}, None, "goal is for classes"),
        ({"holdout": 0}, None, "held-out rows"),
        ({"estimator": LogisticRegression()}, None, "CertifiedClassifier"),
        ({}, lambda y: y.mask(y.index == 3), "missing"),
        ({}, lambda y: y.mask(y.index == 3, 1e200), "finite"),
        ({}, lambda y: y.astype(str).mask(y.index == 3, "ask"), '"ask"'),
        ({}, lambda y: pd.to_datetime(y, unit="h"), "numbers"),
    ],
)
def test_refusals(settings, change, mention):
    X, y = rows(50, numbers=True)
    with pytest.raises(ValueError, match=mention):
        CertifiedRegressor(**{"estimator": Ridge()} | settings).fit(X, change(y) if change else y)
