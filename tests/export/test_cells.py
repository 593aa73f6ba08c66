"""Exports read cells as the model does, or are refused."""

import json
import sqlite3
import sys
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from exported import by_onnx, by_predict, by_sql, run_onnx, run_sql
from made_up import features_and_labels, loans, reviews, saved
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import surefit
from surefit import SRMSVC, SRMTreeClassifier, TableEncoder
from surefit.export.sql import as_expression, to_sql

pytestmark = pytest.mark.filterwarnings("ignore::surefit.numerics.errors.DataWarning")

SPELLINGS = {
    "case": (["Web", "WEB", " web\t"], ["Shop", "webs", "NA"]),
    "spacing": (["New York", "new    york", "New\xa0York "], ["NewYork", "Rome"]),
    "accents": (["Łódź", "ŁÓDŹ", "Ło\u0301dź", "Straße", "STRASSE"], ["Lodz"] * 9),
    "codes": (["7", "07", "7.0"], ["A", "70", "B"]),
    "truth": (["yes", "TRUE", "1"], ["no", "False", "0"]),
    "gaps": (["a", "", "N/A", "-999", "-999.0"], ["b", "c"] * 4),
    "numbers": ([1.5, 2.5, -999, None], [3.5, 4.5]),
    "numbers as text": (["1.5", "9", "-999"], ["10", "110.5"]),
    "dates": (["2024-01-31T05:00:00.000", "2024-01-30", None], ["2024-01-31T05:00:01"]),
}


def tree_of(X, y, **options):
    return make_pipeline(TableEncoder(output="coded", **options), SRMTreeClassifier()).fit(X, y)


@pytest.mark.parametrize("kind", SPELLINGS)
def test_spellings_of_one_cell_get_one_answer(kind, tmp_path):
    cells = [*SPELLINGS[kind][0], *SPELLINGS[kind][1]] * 20
    X, y = pd.DataFrame({"a": cells}), [int(cell in SPELLINGS[kind][0]) for cell in cells]
    model = tree_of(X, y, missing=["-999"])
    inline = run_sql(f"SELECT {as_expression(model)} AS prediction FROM data", X)
    for found in (*inline, *by_sql(model, X), by_onnx(model, X, tmp_path)):
        assert found.prediction.tolist() == y


@pytest.mark.parametrize(
    "cells",
    [
        pd.date_range("2023-10-28", periods=90, freq="20min", tz="Europe/Rome")
        + pd.Timedelta("12h"),
        [
            f"2024-02-29T{k // 4:02}:00:00{['Z', '+05:30', '-0800', '+01'][k % 4]}"
            for k in range(90)
        ],
        [f"{k // 4:02}:{k % 4 * 15:02}" for k in range(90)],
        pd.date_range("1696-01-31", periods=90, freq="1531D").strftime("%Y-%m-%d"),
    ],
)
def test_sql_finds_the_seconds_of_a_date(cells):
    X = pd.DataFrame({"a": cells})
    seconds = TableEncoder(output="coded").fit_transform(X).values[:, 0]
    model = make_pipeline(TableEncoder(), SRMSVC(kernel="linear", C=0.01))
    model.fit(X, seconds > np.median(seconds))
    for found in by_sql(model, X):
        assert found.score.tolist() == pytest.approx(by_predict(model, X).score.tolist(), abs=1e-9)


def test_sql_answers_null_where_it_cannot_read_a_cell():
    X = pd.DataFrame(
        {"a": ["1", "7"] * 20, "b": pd.date_range("2024-01-01", periods=40).astype(str)}
    )
    model = make_pipeline(TableEncoder(), SRMSVC(kernel="linear")).fit(X, [0, 1] * 20)
    new = pd.DataFrame({"a": ["7", "NA", "7", "$7"], "b": ["2024-01-05", "", "5 Jan 2024", ""]})
    with sqlite3.connect(":memory:") as database:
        new.to_sql("data", database, index=False)
        answers = [row[-1] for row in database.execute(to_sql(model, "data"))]
        assert answers == [*map(pytest.approx, by_predict(model, new[:2]).score), None, None]
        database.execute("ALTER TABLE data RENAME a TO c")
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            database.execute(to_sql(model, "data"))


def test_many_long_and_foreign_categories(tmp_path, capfd):
    random = np.random.default_rng(0)
    letters = list("абвгдеёжзийклмнопрстуфхцчшщъыьэюяαβγδεζηθικλμ")
    levels = np.array(["".join(random.choice(letters, 25)) for _ in range(300)])
    codes = np.arange(3000) % 300
    model = tree_of(pd.DataFrame({"a": levels[codes]}), codes % 2, categorical=["a"])
    X = pd.DataFrame({"a": [*levels, *np.char.upper(levels)]})
    for found in (*by_sql(model, X), by_onnx(model, X, tmp_path)):
        assert found.prediction.tolist() == [0, 1] * 300
    assert capfd.readouterr().err == ""
    with pytest.raises(ValueError, match="whole query"):
        as_expression(model)


def test_the_certificate_and_the_rule_travel_with_the_model(cli):
    frame = loans(900).replace({"late": "late\nDROP TABLE data; */"})
    fitted = cli(
        "fit --target outcome --model tree --recall 95% --holdout 0.5 --json", saved(frame)
    )
    assert "data.onnx" in cli("export data.surefit --to onnx").out
    assert cli("export data.surefit --to sql --json").json["out"] == "data.sql"
    facts = {entry.key: json.loads(entry.value) for entry in onnx.load("data.onnx").metadata_props}
    query = Path("data.sql").read_text("utf-8")
    assert facts["certificate"] == fitted.certificate
    assert json.loads(query.split("-- certificate: ")[1].split("\n")[0]) == fitted.certificate
    expected = cli("predict data.surefit data.csv --json").json["predictions"]
    inline = f"SELECT {cli('show data.surefit --export sql').out} AS prediction FROM data"
    for found in (*run_sql(query, frame), *run_sql(inline, frame), run_onnx("data.onnx", frame)):
        assert found.prediction.tolist() == expected
    assert expected != surefit.load("data.surefit").estimator_.predict(frame).tolist()


def test_an_output_gives_way_to_a_column_of_its_name(cli):
    frame = loans().rename(columns={"income": "score"})
    cli("fit --target outcome --model tree", saved(frame))
    for form in ("onnx", "sql"):
        assert '"output_score"' in cli(f"export data.surefit --to {form}").err
    query = Path("data.sql").read_text("utf-8")
    for found in (*run_sql(query, frame), run_onnx("data.onnx", frame)):
        assert list(found) == ["prediction", "output_score"]


def test_no_rows_get_no_answers(tmp_path):
    X, y = features_and_labels(loans())
    for model in (
        surefit.SpanClassifier(),
        SRMTreeClassifier(),
        make_pipeline(TableEncoder(), SRMSVC()),
    ):
        assert by_onnx(model.fit(X, y), X[:0], tmp_path).shape == (0, 2)


def test_what_cannot_be_exported_is_refused(cli, monkeypatch):
    X, y = reviews()
    cli("fit --target outcome --model span", saved(X.assign(outcome=y)))
    for form in ("onnx", "sql"):
        cli(f"export data.surefit --to {form}").assert_refused("free text", '"review"')
    frame = loans()
    cli("fit --target outcome --model span", saved(frame))
    cli("export data.surefit --to onnx --out data.surefit").assert_refused("also read")
    monkeypatch.delitem(sys.modules, "surefit.export.onnx_file")
    monkeypatch.setitem(sys.modules, "onnx", None)
    cli("export data.surefit --to onnx").assert_refused("surefit[onnx]")
    monkeypatch.setitem(sys.modules, "onnx", onnx)
    assert {path.suffix for path in Path().iterdir()} == {".csv", ".surefit", ".html"}
    foreign = LogisticRegression().fit(frame[["income"]], frame.outcome)
    with pytest.raises(ValueError, match="LogisticRegression"):
        surefit.to_onnx(foreign, "m.onnx")
