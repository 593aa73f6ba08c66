"""Prediction by the saved schema."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from made_up import loans, saved

from surefit import SRMSVC, SRMTreeClassifier, load, save
from surefit.data.readers import grid

NEW = loans(40, seed=1).drop(columns="outcome")


@pytest.fixture(params=["svm", "tree"])
def predict(cli, request):
    cli(f"fit --target outcome --model {request.param} --out model", saved(loans()))
    return lambda frame, *flags, **options: cli(
        "predict model", saved(frame, "new.csv", **options), *flags
    )


def test_order_case_spacing_and_locale_do_not_matter(predict):
    expected = predict(NEW).out
    assert predict(NEW.iloc[:, ::-1].assign(note="x").rename(columns=str.upper)).out == expected
    assert predict(NEW.assign(home=" " + NEW["home"].str.lower())).out == expected
    assert predict(NEW, sep=";", decimal=",").out == expected
    for table in (NEW, pl.from_pandas(NEW), pa.Table.from_pandas(NEW), NEW.astype(str)):
        assert load("model").predict(table).tolist() == expected.split()[1:]


def test_a_mark_that_cannot_be_told_is_not_guessed(predict):
    predict(NEW.assign(income="3,125"), sep=";").assert_refused("--decimal")


def test_an_unseen_category_warns_once(predict, monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_CELLS", 1)
    frame = loans(120, seed=1)
    frame.loc[::40, "home"] = "Boat"
    result = predict(frame)
    assert (len(result.out.split()), result.err.count("\n")) == (121, 1)
    assert all(word in result.err for word in ('"home"', '"Boat"', "3 rows"))


def test_a_failure_leaves_no_output(predict, monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_CELLS", 1)
    predict(NEW.drop(columns="months")).assert_refused('"months"')
    Path("old.csv").write_text("old")
    frame = loans(120).astype({"months": object})
    frame.loc[119, "months"] = "x"
    predict(frame).assert_refused("line 121")
    predict(frame, "--out", "old.csv").assert_refused("line 121")
    predict(NEW, "--out", "new.csv").assert_refused("another name")
    assert Path("old.csv").read_text() == "old"
    assert not list(Path().glob(".*"))


def test_one_row_out_for_each_row_in(predict):
    frame = NEW.assign(key=[f"{i:03}" for i in range(40)]).astype(object)
    frame.iloc[5] = None
    table = pd.read_csv(
        io.StringIO(predict(frame, "--keep", "key", "--proba").out), dtype={"key": str}
    )
    assert table["key"].fillna("").tolist() == frame["key"].fillna("").tolist()
    shares = table[["probability_late", "probability_repaid"]].to_numpy()
    assert shares.sum(axis=1) == pytest.approx(1)
    assert (
        np.array(["late", "repaid"])[shares.argmax(axis=1)].tolist() == table["prediction"].tolist()
    )
    assert predict(NEW[:0]).out == "prediction\n"


def test_labels_keep_their_spelling(cli):
    labels = ["01", "1.0", "True", "-1", "=1+1"]
    saved(pd.DataFrame({"x": np.arange(100) % 5, "outcome": labels * 20}))
    cli("fit data.csv --target outcome")
    escaped = cli("predict data.surefit data.csv")
    assert escaped.out.split()[1:6] == [*labels[:4], "'=1+1"]
    assert "--no-escape" in escaped.err
    assert cli("predict data.surefit data.csv --no-escape").out.split()[1:6] == labels


@pytest.mark.parametrize(
    ("model", "columns"),
    [(SRMSVC(), ["income", "months"]), (SRMTreeClassifier(), ["income", "home"])],
)
def test_a_model_fitted_in_python(cli, model, columns):
    save(model.fit(loans()[columns], loans()["outcome"]), "model")
    assert cli("predict model", saved(NEW)).out.split()[1:] == model.predict(NEW[columns]).tolist()
    assert "no certificate" in cli("show model").out
