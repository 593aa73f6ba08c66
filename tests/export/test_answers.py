"""ONNX and SQL give `predict`'s answers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from exported import by_onnx, by_predict, by_sql, differences, roughened, run_onnx
from made_up import blobs
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import surefit
from surefit import (
    SRMSVC,
    CertifiedClassifier,
    CertifiedRegressor,
    Coverage,
    MaxError,
    Precision,
    Recall,
    SpanClassifier,
    SpanRegressor,
    SRMTreeClassifier,
    TableEncoder,
)
from surefit.learners.span import training
from surefit.learners.svm import cells
from surefit.model import shapley

pytestmark = pytest.mark.filterwarnings("ignore::surefit.numerics.errors.DataWarning")

SAVED = Path(__file__).parents[1] / "store" / "saved"
AMOUNT, KIND, DAY, COUNT = 'größe "€"', "x); DROP TABLE data;--", "select", "_1"
LEVELS = ["it's", "a.b (c)", "New York", "Łódź", "7", "back\\slash", "[x]*"]


def orders(n=400, n_classes=2, seed=0):
    """Awkward names, gaps, a wild cell and dates. The amount behind the classes comes too."""
    random = np.random.default_rng(seed)
    size, kind, hours = random.normal(size=n), random.choice(LEVELS, n), random.integers(0, 2e4, n)
    X = pd.DataFrame({AMOUNT: 1e6 + size, KIND: kind, COUNT: random.integers(0, 5, n) * 1.0})
    X[DAY] = pd.Timestamp("1968-11-03") + pd.to_timedelta(hours * 3_600_250, "ms")
    amount = size + 2 * np.isin(kind, LEVELS[::2]) + hours / 1e4 + X[COUNT] / 3
    amount = (amount + random.normal(0, 0.3, n)).to_numpy()
    X.loc[0, COUNT] = 9999
    X = X.mask(random.random(X.shape) < [0.05, 0.05, 0, 0.05])
    labels = np.array(["isn't", "b", "c", "d"])
    return X, labels[pd.qcut(amount, n_classes, labels=False)], amount


def scaled(learner):
    return make_pipeline(TableEncoder(), learner)


LEARNERS = {
    "span": SpanClassifier(),
    "tree": make_pipeline(TableEncoder(output="coded"), SRMTreeClassifier()),
    "bare tree": SRMTreeClassifier(),
    "scaled tree": scaled(SRMTreeClassifier()),
    "linear": scaled(SRMSVC(kernel="linear", C=1)),
    "hinge": scaled(SRMSVC(kernel="linear", C=0.05, loss="hinge")),
    "rbf": scaled(SRMSVC(C=3, gamma=0.2)),
    "poly": scaled(SRMSVC(kernel="poly", degree=3, C=1, gamma=0.1)),
    "cells": scaled(SRMSVC(method="cells", C=3, gamma=0.2)),
    "linear cells": scaled(SRMSVC(method="cells", kernel="linear", C=1)),
}
IN_SQL = ("tree", "bare tree", "scaled tree", "linear", "hinge")


def assert_agree(model, X, folder, sql, is_single=False):
    expected = by_predict(model, X)
    for found in [by_onnx(model, X, folder), *(by_sql(model, X) if sql else [])]:
        assert list(found) == list(expected)
        wrong, gap = differences(expected, found, model)
        assert wrong == 0
        assert gap < (1e-7 if sql and not is_single else 1e-4)
    return expected


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("name", LEARNERS)
def test_every_learner(name, n_classes, tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "ROWS_PER_CENTRE", 15)
    X, y, _ = orders(n_classes=n_classes)
    model = CertifiedClassifier(LEARNERS[name]).fit(X, y)
    new = roughened(pd.concat([X[:100], orders(200, seed=1)[0]], ignore_index=True))
    assert assert_agree(model, new, tmp_path, name in IN_SQL).prediction.nunique() == n_classes


@pytest.mark.parametrize(
    "goal",
    [Recall(0.9, positive=1), Precision(0.6, positive=0), MaxError(0.2), Coverage(0.9), None],
)
@pytest.mark.parametrize("name", ["span", "tree", "linear"])
def test_every_rule_on_the_rows_that_chose_it(name, goal, tmp_path):
    X, y, _ = orders(600, n_classes=3)
    y, costs = np.unique(y, return_inverse=True)[1], None if goal else {(0, 1): 9, (0, 2): 9}
    model = CertifiedClassifier(
        LEARNERS[name], 0.5, goal=goal, decide="likeliest" if goal else "cost"
    )
    in_sql = name != "span" or goal is None
    answers = assert_agree(model.fit(X, y, costs=costs), X, tmp_path, in_sql, name == "span")
    likeliest = model.estimator_.predict(X)
    assert "set" in answers or np.any(answers.prediction != likeliest)


@pytest.mark.parametrize("name", ["linear", "rbf", "cells"])
def test_many_classes_on_more_rows_than_one_block(name, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(cells, "ROWS_PER_CENTRE", 15)
    X, y = blobs(360, n_classes=12)
    X = pd.DataFrame(X).add_prefix("x")
    model = clone(LEARNERS[name]).fit(X, y)
    assert_agree(model, pd.concat([X] * 6, ignore_index=True), tmp_path, name == "linear")
    assert by_onnx(model, X[:0], tmp_path).shape == (0, 2)
    assert capfd.readouterr().err == ""


def test_rows_tied_at_a_span_machines_threshold_stay_flagged(tmp_path):
    for seed in range(6):
        random = np.random.default_rng(seed)
        X = pd.DataFrame(random.integers(0, 4, (500, 2)), columns=["a", "b"])
        y = random.random(500) < (X.a + X.b) / 8
        model = CertifiedClassifier(SpanClassifier(), goal=Recall(0.7), repeats="natural").fit(X, y)
        answers = assert_agree(model, X, tmp_path, sql=False)
        assert np.isclose(answers.score, model.rule_.threshold, rtol=1e-5).sum() > 10


@pytest.mark.parametrize("model", [SpanRegressor(), CertifiedRegressor(SpanRegressor())])
def test_numbers_and_their_ranges(model, tmp_path):
    X, _, amount = orders()
    answers = assert_agree(model.fit(X, np.maximum(amount - 2, 0)), roughened(X), tmp_path, False)
    assert answers.to_numpy().min() == 0
    assert list(answers) == ["prediction", "low", "high"][: answers.shape[1]]


def test_a_span_machine_on_cells(tmp_path, monkeypatch):
    for name, value in {"EXACT_ROWS": 100, "_CENTRES": 60, "_CELL_ROWS": 150}.items():
        monkeypatch.setattr(training, name, value)
    X, y, _ = orders(900, n_classes=3)
    model = SpanClassifier().fit(X, y)
    assert len(model.term.layers[-1].starts) > 3
    assert_agree(model, roughened(X[:200]), tmp_path, sql=False)
    found = surefit.explain(model, X[:50])
    classes = np.searchsorted(model.classes_, found.labels)
    parts = shapley._attributed(model.model_, model.read(X[:50]), np.arange(4), classes)
    assert parts.baseline + parts.values.sum(axis=1) == pytest.approx(found.output, abs=1e-4)


@pytest.mark.parametrize("learner", [SRMSVC(kernel="linear", C=1), SRMTreeClassifier()])
def test_arrays_behind_a_scaler_with_a_hidden_identifier(learner, tmp_path):
    X, y = blobs(200, n_classes=3)
    X = pd.DataFrame(np.column_stack([np.arange(200), 50 + X]), columns=[f"x{k}" for k in range(5)])
    model = CertifiedClassifier(make_pipeline(StandardScaler(), learner)).fit(X, y)
    assert "identifier_column" in {each.code for each in model.certificate_.warnings}
    assert_agree(model, X, tmp_path, sql=True)


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.surefit")), ids=lambda path: path.stem)
def test_files_of_the_first_format(cli, path):
    rows = SAVED / ("rows.svm" if "sparse" in path.stem else "rows.csv")
    expected = cli("predict --reasons 1 --json", path, rows).json
    assert cli("export --to onnx --out m.onnx", path).status == 0
    if "sparse" in path.stem:
        lines = (line.split()[1:] for line in rows.read_text().splitlines())
        X = pd.DataFrame([dict(pair.split(":") for pair in line) for line in lines])
        X = X.reindex(columns=list(map(str, range(2000)))).astype(float).fillna(0)
    else:
        X = pd.read_csv(rows)
    found = run_onnx("m.onnx", X)
    assert found.prediction.tolist() == expected["predictions"]
    assert found.score.tolist() == pytest.approx(expected["columns"]["score"], abs=1e-7)
