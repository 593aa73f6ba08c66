"""The default model in ONNX and in each dialect of SQL."""

import os
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import postgres
import pytest
from exported import by_onnx, by_predict, by_sql, differences, roughened, run_sql
from sklearn.pipeline import make_pipeline

from surefit import (
    SRMSVC,
    AutoRegressor,
    CertifiedClassifier,
    CertifiedRegressor,
    Coverage,
    Recall,
    SRMTreeClassifier,
    TableEncoder,
    to_sql,
)
from surefit.export import dialects
from surefit.numerics.errors import InputError


@pytest.fixture(scope="module")
def in_postgres():
    if postgres.programs() is None and not os.environ.get("CI"):
        pytest.skip("PostgreSQL is not installed")
    with postgres.server() as run:
        yield run


def claims(n=300):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "loan": random.lognormal(size=n).round(3),
            "income": random.lognormal(size=n).round(3),
            "years": random.uniform(0.1, 2, n).round(2),
            "home": random.choice(["Own", "O'Neil \\ Co", "Rent"], n),
            "town": random.choice([f"town {letter}" for letter in "abcdefghijklmnopq"], n),
            "day": (np.datetime64("2020-01-01") + random.integers(0, 900, n)).astype(str),
        }
    )
    risk = np.sin(9 * X.loan / (X.loan + X.income)) + (X.home == "Own") * (X.town < "town g")
    X.loc[::11, "income"] = np.nan
    return X, (risk + random.normal(size=n) / 4).to_numpy()


def fitted(kind):
    X, risk = claims()
    if kind == "recall":
        return CertifiedClassifier(goal=Recall(0.7)).fit(X, np.where(risk > 0.5, "bad", "good"))
    if kind == "sets":
        grades = np.array(["low", "mid", "high"])[np.digitize(risk, [-0.5, 0.5])]
        return CertifiedClassifier(goal=Coverage(0.9)).fit(X, grades)
    costs = np.exp(risk) * X.years
    return CertifiedRegressor(AutoRegressor(exposure="years")).fit(X, costs)


@pytest.mark.parametrize("kind", ["recall", "sets", "ranges"])
def test_every_export_gives_predicts_answers(kind, in_postgres, tmp_path):
    model, X = fitted(kind), roughened(claims()[0][:40]).fillna({"years": 1.0})
    assert {"kernel", "trees"} <= {p["part"] for p in model.model_.learner.parts_ if p["weight"]}
    answers = by_onnx(model, X, tmp_path), *by_sql(model, X)
    for found in (*answers, in_postgres(to_sql(model, "data", "postgres"), X)):
        wrong, gap = differences(by_predict(model, X), found, model)
        assert (wrong, gap < 1e-4) == (0, True)


def test_the_warehouses_queries_parse_and_are_refused_when_too_long(monkeypatch):
    sqlglot = pytest.importorskip("sqlglot")
    X, risk = claims(100)
    model = AutoRegressor().fit(X[["loan", "home", "day"]], risk + (X.home == "Rent") * X.loan)
    for name in ("bigquery", "snowflake"):
        query = to_sql(model, "shop.my rows", name)
        parsed = sqlglot.parse_one(query, name)
        assert "o'neil \\ co" in {each.this for each in parsed.find_all(sqlglot.exp.Literal)}
        assert ("shop", "my rows") in {(t.db, t.name) for t in parsed.find_all(sqlglot.exp.Table)}
        assert not any(words in query for words in ("MATERIALIZED", "OVER ()", "AS (VALUES"))
        monkeypatch.setitem(
            dialects.DIALECTS, name, replace(dialects.DIALECTS[name], most_bytes=999)
        )
        with pytest.raises(InputError, match="over the 999"):
            to_sql(model, dialect=name)


def test_single_precision_columns_fall_on_the_same_side(tmp_path):
    X = pd.DataFrame({"rate": np.float32(np.arange(200) % 4 / 10), "kind": ["a", "b"] * 100})
    model = SRMTreeClassifier().fit(X, X.rate > 0.15)
    lone = run_sql(f"SELECT {model.export_sql()} AS prediction FROM data", X)
    for found in (by_onnx(model, X, tmp_path), *by_sql(model, X), *lone):
        assert np.array_equal(found["prediction"].astype(bool), model.predict(X))


def test_any_space_in_a_category_is_read_as_predict_reads_it():
    X = pd.DataFrame({"town": ["New York", "Leeds", "Hull"] * 20})
    model = SRMTreeClassifier().fit(X, X.town != "Hull")
    X = pd.DataFrame({"town": ["New\nYork", "New\r\nYork\n", "Hull\n", "\tHull", "Hull\u2003"]})
    for found in by_sql(model, X):
        assert found["prediction"].astype(bool).tolist() == [True, True, False, False, False]


def test_sqlite_does_not_take_a_missing_column_for_text():
    X = pd.DataFrame({"town": ["Leeds", "Hull"] * 20})
    query = SRMTreeClassifier().fit(X, X.town == "Hull").export_sql("t")
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE t (city TEXT)")
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            database.execute(query)


@pytest.mark.parametrize("learner", [None, SRMTreeClassifier()])
def test_a_column_that_mixes_numbers_units_and_words(learner, tmp_path, in_postgres):
    random = np.random.default_rng(0)
    size, kind = random.normal(10, 6, 500).round(1), random.integers(5, size=500)
    forms = np.array(["{}", "{} kmpl", "{} km/kg", "<1", "10+"])[kind]
    X = pd.DataFrame({"use": [form.format(each) for form, each in zip(forms, size, strict=True)]})
    y = np.where(np.where(kind < 3, size > 8 + 4 * (kind == 2), kind == 3), "high", "low")
    model = CertifiedClassifier(learner).fit(X, y)
    new = pd.concat(
        [X, pd.DataFrame({"use": [None, "V63", " 7 KMPL", "12 mpg"]})], ignore_index=True
    )
    expected = by_predict(model, new)
    for found in (
        by_onnx(model, new, tmp_path),
        *by_sql(model, new),
        in_postgres(to_sql(model, "data", "postgres"), new),
    ):
        assert differences(expected, found, model) == (0, pytest.approx(0, abs=1e-4))


WRITTEN = {  # cells that training reads, then others that SQL must read, or must not guess at
    "us": (["5/28/2011", "10/5/2011 3:48", "1/3/18 12:05 AM", "12-30-99 4:10:30 pm"], "28/5/2011"),
    "eu": (["28.5.2011", "05/10/2011 13:48:07", "2011-03-04", "1/2/2012 12:00 PM"], "5 May 2011"),
    "spans": (["2h", "1d", "1h 20m", "2 days, 3 hours", "1.5 weeks", "90 sec"], "1h20"),
    "clocks": (["40:55", "1:02:03.5", "2 days 03:00:00", "1 day, 0:00:01", "0:07"], "-1:02:03"),
    "often": (["1 per year", "12 Per Year", "2.5 per year", "4 per year", "4"], "1 per week"),
    "depth": (["3.5 m", "12 m", "7m", "40 m"], "5 mm"),
    "price": (["$1,250.50", "$3.50", "-$4", "12", "$1,000,000"], "$1,25"),
    "share": (["12%", "7.5 %", "0.25", "-3%"], "1.2.%"),
}


def test_sql_reads_dates_durations_and_units_as_training_did(in_postgres):
    X = pd.DataFrame({k: np.resize([*cells, None], 42) for k, (cells, _) in WRITTEN.items()})
    model = make_pipeline(TableEncoder(), SRMSVC(kernel="linear", C=0.1)).fit(X, X.index % 3 == 0)
    assert [column.kind for column in model[0].columns_] == ["date"] * 2 + ["number"] * 6
    odd = pd.DataFrame([dict(X.iloc[0]) | {name: cell} for name, (_, cell) in WRITTEN.items()])
    new, expected = pd.concat([X, odd], ignore_index=True), by_predict(model, X).score.tolist()
    for found in (*by_sql(model, new), in_postgres(to_sql(model, "data", "postgres"), new)):
        assert found.score[: len(X)].tolist() == pytest.approx(expected, abs=1e-9)
        assert found.score[len(X) :].isna().all()
    sqlglot = pytest.importorskip("sqlglot")
    assert all(sqlglot.parse_one(to_sql(model, "t", k), k) for k in ("bigquery", "snowflake"))
