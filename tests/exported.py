"""Runs a model's exports as their users would. benchmarks/exports.py uses these too."""

import sqlite3
import warnings
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd

import surefit
from surefit.cli.predicting import Wanted, answers
from surefit.model.external import as_model


def roughened(X, seed=0):
    """The rows, and the same again with gaps and unseen categories."""
    random, rough = np.random.default_rng(seed), X.copy()
    for name, cells in X.items():
        if (
            pd.api.types.is_string_dtype(cells.dropna())
            and not cells.dropna().str.contains(r"\d[-/:]\d|^[\d.]+ ?[A-Za-z]").any()
        ):
            cells = cells.mask(random.random(len(X)) < 0.1, "never seen")
        rough[name] = cells.mask(random.random(len(X)) < 0.1)
    return pd.concat([X, rough], ignore_index=True)


def by_predict(model, X):
    with warnings.catch_warnings(action="ignore"):
        return pd.DataFrame(
            answers(as_model(model), X, Wanted(top=1)), dtype=object
        ).infer_objects()


def by_onnx(model, X, folder):
    surefit.to_onnx(model, folder / "m.onnx")
    return run_onnx(folder / "m.onnx", X)


def run_onnx(path, X):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    feed = {each.name: _fed(X[each.name], each.type) for each in session.get_inputs()}
    names = [each.name for each in session.get_outputs()]
    return pd.DataFrame(
        dict(zip(names, map(np.ndarray.tolist, session.run(None, feed)), strict=True))
    )


def _fed(cells, kind):
    if kind == "tensor(string)":
        return np.array(["" if pd.isna(cell) else str(cell) for cell in cells], object)
    if cells.dtype.kind == "m":
        return cells.dt.total_seconds().to_numpy()
    if cells.dtype.kind != "M":
        try:
            return cells.to_numpy(np.float64, na_value=np.nan)
        except ValueError:
            pass
    since = pd.to_datetime(cells, utc=True, format="mixed") - pd.Timestamp(0, tz="UTC")
    return since.dt.total_seconds().to_numpy()


def by_sql(model, X):
    """The columns that its query adds in SQLite, and in DuckDB."""
    return run_sql([surefit.to_sql(model, "data", each) for each in ("sqlite", "duckdb")], X)


def run_sql(queries, X):
    """One query for both, or one for each."""
    queries = [queries] * 2 if isinstance(queries, str) else queries
    with closing(sqlite3.connect(":memory:")) as lite, closing(duckdb.connect()) as duck:
        X.to_sql("data", lite, index=False)
        duck.execute("SET threads = 1").register("frame", X)
        duck.execute("CREATE TABLE data AS FROM frame")
        pairs = zip((lite, duck), queries, strict=True)
        return [added(database.execute(query), X) for database, query in pairs]


def added(cursor, X):
    found = _fetched(cursor)
    return found.iloc[:, X.shape[1] + 1 :] if "surefit_row" in found else found


def _fetched(cursor):
    names = [column[0] for column in cursor.description]
    return pd.DataFrame(cursor.fetchall(), columns=names, dtype=object)


def differences(expected, found, model):
    """How many labels or sets differ, and the largest gap. A number's is in deviations."""
    if "score" not in expected:
        gaps = (expected - found[list(expected)]).abs() / expected["prediction"].std()
        return 0, gaps.to_numpy().max()
    if "set" in found and isinstance(found["set"][0], list):
        found = found.assign(set=["|".join(map(str, model.classes_[row])) for row in found["set"]])
    words = [name for name in expected if name != "score"]
    ours, theirs = (each[words].map(_word).to_numpy() for each in (expected, found))
    gaps = expected["score"].to_numpy(float) - found["score"].to_numpy(float)
    return int((ours != theirs).any(axis=1).sum()), np.abs(gaps).max()


def _word(label):
    """SQLite has no booleans, and pandas turns whole numbers beside a gap into floats."""
    return "" if pd.isna(label) else label if isinstance(label, str) else f"{float(label):g}"
