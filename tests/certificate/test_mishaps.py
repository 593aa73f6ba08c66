"""Slips that would give a wrong answer in silence, or a message that misses its cause."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import config_context
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks as checks

import surefit
from surefit import (
    SRMSVC,
    AutoClassifier,
    CertifiedClassifier,
    CertifiedRegressor,
    Coverage,
    Recall,
    SpanClassifier,
    SpanRegressor,
    SRMSearch,
    SRMTreeClassifier,
    TableEncoder,
    calibrate,
    certify,
    certify_predictions,
)
from surefit.numerics.errors import InputError

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(200, 2)).round(3), columns=["v", "noise"])
AMOUNT = (40 + 8 * X["v"] + RANDOM.normal(size=200)).round(1)
Y = (AMOUNT + 3 * RANDOM.normal(size=200) > 42).astype(int)
CHANCE = 1 / (1 + np.exp(0.7 - 3 * X["v"]))
SMALL = {"n_estimators": 5, "verbose": -1, "n_jobs": 1}


def codes(certificate):
    return {warning.code for warning in certificate.warnings}


def test_a_model_that_reads_by_place_is_never_given_another_order():
    fitted, swapped = lightgbm.LGBMClassifier(**SMALL).fit(X, Y), X[["noise", "v"]]
    wrapped = [calibrate(model, X, Y, Recall(0.8)) for model in (fitted, fitted.booster_)]
    wrapped += [SRMSearch(fitted, {"max_depth": [2]}, vc_dim=50).fit(X, Y)]
    ranges = CertifiedRegressor(lightgbm.LGBMRegressor(**SMALL)).fit(X, AMOUNT)
    calls = [call for model in wrapped for call in (model.predict, model.predict_proba)]
    calls += [
        ranges.predict,
        ranges.predict_interval,
        wrapped[1].decision_function,
        wrapped[0].predict_set,
    ]
    calls += [lambda rows: surefit.monitor(wrapped[0], rows, Y).promise.observed]
    calls += [lambda rows, m=m: certify(m, rows, Y).errors for m in (fitted, fitted.booster_)]
    calls += [lambda rows: calibrate(wrapped[0], rows, Y, Recall(0.7)).predict(X)]
    for call in calls:
        np.testing.assert_array_equal(call(swapped), call(X))
    with pytest.raises(InputError, match='in their order: "v" and "noise"'):
        ranges.predict(X.set_axis(["v", "w"], axis=1))
    with pytest.raises(InputError, match="takes a data frame"):
        ranges.predict({"v": 1, "noise": 2})


@pytest.mark.parametrize(
    "estimator",
    [
        CertifiedClassifier(LogisticRegression()),
        CertifiedRegressor(LinearRegression()),
        SRMSearch(LogisticRegression(), {"C": [1]}),
    ],
)
def test_wrappers_keep_feature_names(estimator):
    checks.check_dataframe_column_names_consistency("wrapper", estimator)


def test_readers_of_raw_tables_keep_feature_names():
    checks.check_transformer_get_feature_names_out("TableEncoder", TableEncoder())
    checks.check_transformer_get_feature_names_out_pandas("TableEncoder", TableEncoder())
    assert AutoClassifier().fit(X[:30], Y[:30]).feature_names_in_.tolist() == ["v", "noise"]
    encoder = TableEncoder().fit(X.to_numpy())
    assert encoder.get_feature_names_out(["a", "b"]).tolist() == ["a", "b"]


def test_one_index_in_two_orders_is_refused():
    other, tree = Y.sample(frac=1, random_state=0), SRMTreeClassifier().fit(X, Y)
    for call in (
        lambda: certify_predictions(Y, other),
        lambda: certify_predictions(Y, Y, by={"side": other}),
        lambda: certify(tree, X, Y, groups=other),
        lambda: CertifiedClassifier(tree).fit(X, Y, other + 1),
        lambda: SRMTreeClassifier().fit(X, Y, sample_weight=other + 1),
        lambda: tree.score(X, other),
    ):
        with pytest.raises(InputError, match="same index in different orders"):
            call()
    assert certify_predictions(Y, other.loc[Y.index]).errors == 0


@pytest.mark.parametrize("kind", [SpanClassifier, SRMTreeClassifier, SRMSVC])
def test_records_are_rows(kind):
    table = X if kind is SRMSVC else X.assign(region=["west", "east"] * 100)
    model = CertifiedClassifier(kind()).fit(table, Y)
    records, expected = table.iloc[:9, ::-1].to_dict("records"), model.predict(table[:9]).tolist()
    assert model.predict(records).tolist() == expected
    assert [model.estimator_.predict(each).item() for each in records] == expected


def test_groups_and_weights_reach_those_who_ask():
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=GroupKFold(3))
    for routed in (False, True):
        with config_context(enable_metadata_routing=routed):
            model = CertifiedClassifier(search).fit(X, Y, groups=np.arange(200) // 4)
        assert model.estimator_.n_splits_ == 3
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        pipeline = make_pipeline(scaler, LogisticRegression().set_fit_request(sample_weight=False))
        model = CertifiedClassifier(pipeline).fit(X, Y, sample_weight=1.0 * (X["v"] > 1))
    assert model.estimator_[0].mean_[0] > 1


def test_what_polars_hands_over():
    frame = pl.DataFrame({"v": (X["v"] * 100).astype(int).to_numpy(), "k": ["a", "b"] * 100})
    huge = frame.with_columns(pl.col("v").cast(pl.Int128))
    for table in (pa.table(frame), huge, huge.select("v")):
        for model in (SRMTreeClassifier(), CertifiedClassifier(SRMTreeClassifier())):
            assert model.fit(table, X["v"] > 0).score(table, X["v"] > 0) > 0.97


def test_durations_are_predicted_in_seconds():
    took = pd.to_timedelta(AMOUNT, "m")
    for model in (SpanRegressor(), CertifiedRegressor(LinearRegression())):
        assert model.fit(X, took).predict(X).mean() == pytest.approx(60 * AMOUNT.mean(), 0.01)
        with pytest.raises(InputError, match="holds dates"):
            model.fit(X, pd.Timestamp("2024-01-01") + took)


def test_a_target_that_gained_or_lost_its_percent_sign(cli):
    signed = AMOUNT.astype(str) + "%"
    for trained, new in ((signed, AMOUNT), (AMOUNT, signed)):
        model = CertifiedRegressor(SpanRegressor()).fit(X, trained)
        for call in (certify, surefit.monitor):
            with pytest.raises(InputError, match="% sign"):
                call(model, X + 0.01, new)
        surefit.save(model, "m")
        (X + 0.01).assign(rate=new, guess=trained).to_csv("new.csv", index=False)
        for command in (
            "certify m new.csv",
            "monitor m new.csv",
            "certify new.csv --predicted guess",
        ):
            cli(f"{command} --target rate").assert_refused("% sign")
    assert certify_predictions(signed, AMOUNT / 100, task="regress").headline.observed == 1


def test_scores_that_are_not_the_positive_class_s():
    guess, own = (CHANCE > 0.5).astype(int), np.maximum(CHANCE, 1 - CHANCE)
    assert not codes(certify_predictions(Y, guess, scores=CHANCE))
    assert "reversed_scores" in codes(certify_predictions(Y, scores=1 - CHANCE, goal=Recall(0.8)))
    backwards = LogisticRegression().fit(X, 1 - Y)
    assert "reversed_scores" in codes(calibrate(backwards, X, Y, Recall(0.8)).certificate_)
    for answers in (guess, None):
        assert "own_class_scores" in codes(certify_predictions(Y, answers, scores=own))


def test_crossed_and_open_ranges_and_the_lowest_score(cli):
    frame = pd.DataFrame({"t": AMOUNT, "a": AMOUNT - 1, "b": AMOUNT + 1})
    frame.loc[:1, ["a", "b"]] = frame.loc[:1, ["b", "a"]].to_numpy()
    frame.loc[2:4, ["a", "b"]] = -np.inf, np.inf
    frame.assign(y=Y, s=np.where(Y, 0, -np.inf)).to_csv("r.csv", index=False)
    result = cli("certify r.csv --target t --low a --high b --json")
    assert result.certificate["statements"][0]["observed"] == 0.99
    assert result.codes == {"crossed_ranges", "open_ranges"}
    cli("certify r.csv --target t --low b --high a").assert_refused("swapped")
    assert 'AUC for "1" is 1.000' in cli("certify r.csv --target y --score s --recall 80%").out


def test_rows_with_no_positives_are_named(cli):
    X.assign(y=Y).to_csv("a.csv", index=False)
    (X[:30] - 0.01).assign(y=0, s=CHANCE).to_csv("b.csv", index=False)
    cli("fit a.csv --target y --model tree --recall 60% --positive 1")
    for command in (
        "monitor a.surefit b.csv",
        "certify a.surefit b.csv --recall 70% --positive 1",
        "certify b.csv --target y --score s",
        "certify b.csv --target y --score s --positive 1",
    ):
        result = cli(command)
        assert "No row has the positive class" in result.err
        assert not any(s in result.out + result.err for s in ("add true labels", "better model"))


def test_an_outlier_detector_is_calibrated():
    y = np.where(np.arange(200) < 40, -1, 1)
    rows = X + 5 * (y < 0)[:, None] * RANDOM.choice([-1, 1], (200, 2))
    forest = IsolationForest(n_estimators=10, random_state=0).fit(X)
    model = calibrate(forest, rows, y, Recall(0.7, -1))
    assert model.certificate_.goal.met
    assert model.score(rows, y) > 0.9
    with pytest.raises(InputError, match="-1 for an outlier"):
        calibrate(forest, rows, (y < 0) * 1, Recall(0.7))


def test_rows_that_lack_one_of_a_booster_s_classes():
    y = np.digitize(X["v"], [-0.5, 0.5])
    booster = lightgbm.LGBMClassifier(**SMALL).fit(X, y).booster_
    with pytest.raises(InputError, match=r"gives 3 scores.*lack a class"):
        calibrate(booster, X[y != 1], y[y != 1], Coverage(0.9))


def test_periods_count_groups_and_a_mixed_column_has_one_reason():
    table = X.assign(v=np.where(X["v"] < -1, "low", X["v"]))
    rows = np.arange(200)
    model = CertifiedClassifier(make_pipeline(TableEncoder(output="coded"), SRMTreeClassifier()))
    c = model.fit(table, Y, groups=rows // 2, order=rows // 2).certificate_
    assert sum(s.n for s in c.statements if s.column == "time period") == c.n == 40
    assert surefit.explain(model, table).columns == ["v", "noise"]
