"""Text, DOT, SVG and SQL say what the tree does."""

import io
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import features_and_labels, loans, saved
from sklearn.pipeline import make_pipeline

from surefit import SRMTreeClassifier, TableEncoder
from surefit.cli import console
from surefit.export.sql import as_expression
from surefit.learners.tree.grower import grow
from surefit.learners.tree.term import DecisionTree
from surefit.model.encoder import Encoder
from surefit.model.links import Identity
from surefit.model.model import Model

ODD = ['a "b"', "it's", "select", "x); DROP TABLE t;--", "<script>", "größe €", "back\\slash"]


def run_sql(statement, frame, table):
    with closing(sqlite3.connect(":memory:")) as database:
        database.setlimit(sqlite3.SQLITE_LIMIT_EXPR_DEPTH, 100)
        frame.to_sql(table, database, index=False)
        return [row[-1] for row in database.execute(statement)]


def select(model):
    return f"SELECT {as_expression(model)} FROM t"


@pytest.mark.filterwarnings("ignore::surefit.numerics.errors.DataWarning")
@given(st.integers(0, 10**6), st.permutations(ODD), st.sampled_from([1, 1e-7, 1e39, 1e-300]))
def test_sql_predicts_as_the_tree_does(seed, words, scale):
    random = np.random.default_rng(seed)
    a, b, kind = random.normal(size=300), random.integers(0, 5, 300), random.choice(words[:5], 300)
    y = np.array(words)[(a > 0.3) + (b > 1) * np.isin(kind, words[:2]) + 2 * (a < -1)]
    X = pd.DataFrame({words[0]: a * scale, words[1]: b, words[2]: kind})
    X = X.mask(random.random(X.shape) < [0.1, 0, 0.1])
    tree = SRMTreeClassifier().fit(X, y)
    new = pd.concat([X, X.mask(random.random(X.shape) < 0.3), X.assign(**{words[2]: "unseen"})])
    assert tree.get_n_leaves() > 2
    assert run_sql(tree.export_sql(words[3]), new, words[3]) == tree.predict(new).tolist()


def test_sql_of_a_very_deep_tree_runs():
    X, y = np.arange(200.0)[:, None], np.arange(200) % 2
    features = SRMTreeClassifier().fit(X, y).features_
    tree, _ = grow(-X, np.array([False]), y, np.linspace(2, 1, 200))
    rules = DecisionTree(tree, features, np.arange(2), np.ones(2), np.array([False]))
    model = Model(Encoder(features=features), (rules,), Identity(), np.arange(2))
    assert run_sql(select(model), pd.DataFrame({"x0": -X[:, 0]}), "t") == y.tolist()


def test_sql_of_dates_and_of_a_single_leaf():
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60)})
    tree = SRMTreeClassifier().fit(X, np.arange(60) > 30)
    assert "day <= 2024-01-31?" in tree.export_text()
    assert run_sql(tree.export_sql("t"), X.astype(str), "t") == tree.predict(X).tolist()
    assert SRMTreeClassifier().fit(X, ["it's"] * 60).export_sql() == "'it''s'"


def test_text_has_names_categories_and_counts():
    X = pd.DataFrame({"home": ["Own"] * 30 + ["Rent"] * 20, "age": [*range(30), *range(20)]})
    X.loc[0, "age"] = None
    y = np.where((X["home"] == "Own") & ~(X["age"] > 9), "late", "repaid")
    y[30:] = "new"
    assert SRMTreeClassifier().fit(X, y).export_text().splitlines()[:5] == [
        'home is "Rent"?',
        "├─ yes: new  (new: 20)",
        "└─ no: age <= 9 or missing?",
        "   ├─ yes: late  (late: 10)",
        "   └─ no: repaid  (repaid: 20)",
    ]


@pytest.mark.parametrize("name", ODD)
def test_drawings_keep_text_as_text(name):
    X, y = features_and_labels(loans().rename(columns={"months": name}))
    tree = SRMTreeClassifier().fit(X, y)
    assert f"{name} <= " in "".join(ElementTree.fromstring(tree.export_svg()).itertext())
    dot = tree.export_dot()
    assert dot.count(" -> ") == 2 * tree.get_n_leaves() - 2
    assert name.replace("\\", "\\\\").replace('"', '\\"') in dot


def test_the_command_line_keeps_units_and_exports(cli):
    frame = loans(400)
    saved(
        frame.assign(
            income=[f"${v * 1000:,.2f}" for v in frame["income"]],
            months=[f"{v}%" for v in frame["months"]],
        )
    )
    assert cli("fit data.csv --target outcome --model tree --json").json["model"]["kind"] == "tree"
    text = cli("show data.surefit --export text").out
    assert "%?" in text
    assert " $?" in text
    plain = frame.assign(income=(frame["income"] * 1000).round(2), months=frame["months"] / 100)
    statement = f"SELECT {cli('show data.surefit --export sql').out} FROM t"
    assert (
        run_sql(statement, plain, "t")
        == cli("predict data.surefit data.csv --json").json["predictions"]
    )


SPELLINGS = {
    "case": (["Web", "WEB", " web\t"], ["Shop", "webs", "NA"]),
    "spacing": (["New York", "new    york", "New\xa0York "], ["NewYork", "Rome"]),
    "accents": (["Łódź", "ŁÓDŹ", "Ło\u0301dź", "Straße", "STRASSE"], ["Lodz"] * 9),
    "codes": (["7", "07", "7.0"], ["A", "70", "B"]),
    "truth": (["yes", "TRUE", "1"], ["no", "False", "0"]),
    "gaps": (["a", "", "N/A", "-999"], ["b", "c"] * 4),
    "numbers": ([1.5, 2.5, -999, None], [3.5, 4.5]),
    "dates": (["2024-01-31T05:00:00.000", "2024-01-30", "n/a"], ["2024-01-31T05:00:01"]),
}


@pytest.mark.parametrize("kind", SPELLINGS)
def test_sql_reads_raw_cells_as_the_encoder_does(kind):
    cells = [*SPELLINGS[kind][0], *SPELLINGS[kind][1]] * 20
    X, y = pd.DataFrame({"a": cells}), [int(cell in SPELLINGS[kind][0]) for cell in cells]
    encoder = TableEncoder(output="coded", missing=["-999"])
    tree = make_pipeline(encoder, SRMTreeClassifier()).fit(X, y)
    assert run_sql(select(tree), X, "t") == y


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (pd.date_range("2024-01-01", periods=60, tz="Europe/Rome"), "zone"),
        (pd.to_timedelta(np.arange(60), "h"), "durations"),
        (pd.date_range("2024-01-01", periods=60).strftime("%d/%m/%Y"), "year last"),
    ],
)
def test_sql_that_would_disagree_is_refused(cells, reason):
    X, y, encoder = pd.DataFrame({"a": cells}), np.arange(60) > 30, TableEncoder(output="coded")
    with pytest.raises(ValueError, match=reason):
        select(make_pipeline(encoder, SRMTreeClassifier()).fit(X, y))
    if reason != "year last":
        with pytest.raises(ValueError, match=reason):
            SRMTreeClassifier().fit(X, y).export_sql()


def test_sql_answers_null_for_text_in_the_place_of_a_number():
    X, encoder = pd.DataFrame({"a": ["$1.50", "$7.50"] * 20}), TableEncoder(output="coded")
    tree = make_pipeline(encoder, SRMTreeClassifier()).fit(X, [0, 1] * 20)
    assert run_sql(select(tree), X[:1], "t") == [None]


def test_an_export_is_utf8_whatever_the_locale(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr("sys.stdout", stream)
    console.say_verbatim("Łódź")
    assert stream.buffer.getvalue().decode().strip() == "Łódź"


def test_sql_names_a_column_as_the_file_does(cli):
    X = pd.DataFrame({"unit  price": np.arange(200) % 10 / 4, "y": np.arange(200) % 10 // 5})
    X.to_csv("a.csv", index=False)
    X.rename(columns={"unit  price": "price "}).to_csv("b.csv", index=False)
    for name in "ab":
        cli(f"fit {name}.csv --target y --model tree --out {name}.surefit")
    answers = run_sql(f"SELECT {cli('show a.surefit --export sql').out} FROM t", X, "t")
    assert list(map(int, answers)) == X["y"].tolist()
    assert "spaces around a name" in cli("show b.surefit --export sql").err
