"""Monotone columns, exposures and losses with a log link."""

import numpy as np
import pandas as pd
import pytest
from exported import by_onnx, by_sql
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.metrics import mean_poisson_deviance

from surefit import AutoClassifier, AutoRegressor, CertifiedClassifier, CertifiedRegressor, explain
from surefit.model.external import as_model
from surefit.model.monotone import find_reversals
from surefit.numerics.errors import InputError


def wavy(n=700):
    """The truth is not monotone, so a constraint has to work against it."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(n, 3)), columns=["debt", "income", "age"])
    y = X.debt + np.sin(4 * X.debt) - X.income * (1 + 2 * np.sin(2 * X.age)) + X.age**2
    X.loc[::15, "debt"] = np.nan
    return X.assign(home=random.choice(["Own", "Rent"], n)), y + random.normal(size=n) / 3


MONOTONE = {"debt": 1, "income": -1}


def test_monotone_columns_hold_at_every_value_and_in_the_exports(tmp_path):
    X, y = wavy(300)
    model = AutoRegressor(monotone=MONOTONE).fit(X, y)
    assert model.score(X, y) > 0.6
    ladder = np.concatenate([[-1e9], np.linspace(-3, 3, 80), [1e9]])
    rows = X.loc[X.index[:4].repeat(len(ladder))]
    swept = pd.concat([rows.assign(**{k: np.tile(s * ladder, 4)}) for k, s in MONOTONE.items()])
    exports = (
        each["prediction"] for each in (by_onnx(model, swept, tmp_path), *by_sql(model, swept))
    )
    for answers in (model.predict(swept), *exports):
        steps = np.diff(np.reshape(np.array(answers, float), (8, -1)))
        assert steps.min() > -1e-12
        assert steps.sum(axis=1).min() > 0


@pytest.mark.parametrize(("positive", "sign"), [(None, 1), ("good", -1)])
def test_they_are_about_the_positive_class(positive, sign):
    X, y = wavy()
    asked = {name: sign * own for name, own in MONOTONE.items()}
    model = CertifiedClassifier(AutoClassifier(monotone=asked))
    model.fit(X, np.where(y > 2, "bad", "good"), positive=positive)
    assert [each.reversed_rows for each in find_reversals(model.model_, X, asked)] == [0, 0]
    opposite = {name: -own for name, own in asked.items()}
    assert all(each.reversed_rows > 150 for each in find_reversals(model.model_, X, opposite))


def test_any_model_can_be_checked():
    X, y = wavy()
    X = X.drop(columns="home").fillna(0)
    for peer, is_monotone in ((LinearRegression(), True), (RandomForestRegressor(5), False)):
        found = find_reversals(as_model(peer.fit(X, y)), X, MONOTONE)
        assert [each.largest == 0 for each in found] == [is_monotone] * 2


def policies(n, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"age": random.uniform(18, 80, n), "power": random.normal(size=n)})
    X["years"] = random.uniform(0.05, 2, n)
    return X, random.poisson(X.years * np.exp(-1 + 0.4 * X.power + 1.2 * (X.age < 27)))


def test_counts_are_positive_and_proportional_to_their_exposure():
    (X, y), (new, truth) = policies(2500), policies(6000, 1)
    named = AutoRegressor(exposure="years").fit(X, y)
    said = named.predict(new)
    assert named.loss_ == "poisson"
    assert said.min() > 0
    assert said.sum() == pytest.approx(truth.sum(), rel=0.06)
    assert named.predict(new.assign(years=3 * new.years)) == pytest.approx(3 * said)
    columns = ["age", "power"]
    line = PoissonRegressor(alpha=0).fit(X[columns], y / X.years, X.years).predict(new[columns])
    assert mean_poisson_deviance(truth, said) < mean_poisson_deviance(truth, line * new.years)
    apart = AutoRegressor().fit(X[columns], y, exposure=X.years)
    assert apart.predict(new[columns], exposure=new.years) == pytest.approx(said, rel=0.25)
    found = explain(named, new[:100])
    assert np.all((found.values[:, 2] > 0) == (new.years[:100] > X.years.mean()))


def test_the_loss_follows_the_target():
    X, y = policies(300)
    amounts = y * np.random.default_rng(0).gamma(2, 500, 300)
    assert AutoRegressor().fit(X, amounts).loss_ == "tweedie"
    assert AutoRegressor(exposure="years").fit(X, amounts + 1).loss_ == "gamma"
    assert AutoRegressor().fit(X, amounts - 1).loss_ == "squared"


@pytest.mark.parametrize(
    ("options", "change", "given", "message"),
    [
        ({"monotone": {"home": 1}}, 0, {}, "holds categories"),
        ({"monotone": {"debt": 2}}, 0, {}, "1 or -1"),
        ({"monotone": {"dept": 1}}, 0, {}, "dept"),
        ({"loss": "poisson"}, -20, {}, "negative"),
        ({"loss": "squared"}, 20, {"exposure": np.ones(60)}, "log link"),
        ({"exposure": "income"}, 20, {}, "exposure in column .income. is negative"),
        ({}, 20, {"exposure": np.arange(60)}, "exposure of 0"),
        ({}, 20, {"exposure": np.ones(7)}, "each of 60 rows"),
        ({}, 0, {"sample_weight": -np.ones(60)}, "negative"),
    ],
)
def test_bad_input_gets_one_message(options, change, given, message):
    X, y = wavy(60)
    with pytest.raises(InputError, match=message):
        AutoRegressor(**options).fit(X, y + change, **given)


def test_what_cannot_be_honoured_is_refused():
    X, y = wavy(60)
    with pytest.raises(InputError, match="two classes"):
        AutoClassifier(monotone=MONOTONE).fit(X, np.arange(60) % 3)
    with pytest.raises(InputError, match="Keep a hold-out"):
        CertifiedClassifier(AutoClassifier(monotone=MONOTONE), 0).fit(X, y > 0)
    with pytest.raises(InputError, match="column of X"):
        CertifiedRegressor().fit(X, y + 20, exposure=np.ones(60))
