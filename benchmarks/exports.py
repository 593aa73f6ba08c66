"""Whether ONNX and SQL give `predict`'s answers, also on rows with gaps and unseen categories.

A folder named "numbers" is for regression. Each classifier's rule is that of Recall(0.8).
"""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from harness import data_sets, print_header, print_row
from sklearn.pipeline import make_pipeline

import surefit
from surefit import SRMSVC, SpanClassifier, SpanRegressor, SRMTreeClassifier, TableEncoder
from surefit.model.external import as_model

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import postgres
from exported import by_onnx, by_predict, by_sql, differences, roughened

CLASSIFIERS = {
    "default": None,
    "span": SpanClassifier(),
    "rbf": make_pipeline(TableEncoder(), SRMSVC()),
    "linear": make_pipeline(TableEncoder(), SRMSVC(kernel="linear")),
    "tree": make_pipeline(TableEncoder(output="coded"), SRMTreeClassifier()),
}


def models(numbers):
    if numbers:
        return {
            "default": surefit.CertifiedRegressor(),
            "span": surefit.CertifiedRegressor(SpanRegressor()),
        }
    goal = surefit.Recall(0.8)
    return {k: surefit.CertifiedClassifier(m, goal=goal) for k, m in CLASSIFIERS.items()}


def typed(model, X):
    """ONNX takes durations and measures as numbers."""
    encoder, X = as_model(model).encoder.table, X.copy()
    for block, cells in zip(encoder.blocks_, encoder.read(X).values.T, strict=True):
        if block.column.kind == "number" and not block.column.is_mixed:
            X[block.column.name] = cells
    return X


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder of CSV files with a column 'target'")
    parser.add_argument("--only", nargs="*", help="names of the tables to run")
    parser.add_argument("--models", nargs="*", default=list(CLASSIFIERS))
    parser.add_argument("--max-rows", type=int, default=2000, help="rows to fit and certify")
    parser.add_argument("--rows", type=int, default=3000, help="rows to predict, before roughening")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print_header("table", "model", "engine", "rows", "labels that differ", "largest gap")
    with postgres.server() as in_postgres, tempfile.TemporaryDirectory() as folder:
        for name, frame in data_sets(options):
            frame = frame.iloc[np.random.default_rng(0).permutation(len(frame))]
            X, y, size = frame.drop(columns="target"), frame["target"], options.max_rows
            new = roughened(X[max(min(size, len(X)) - options.rows * 2 // 3, 0) :][: options.rows])
            for kind, model in models(options.data.name == "numbers").items():
                if kind not in options.models:
                    continue
                expected = by_predict(model.fit(X[:size], y[:size]), new)
                results = {"onnxruntime": by_onnx(model, typed(model, new), Path(folder))}
                if kind in ("default", "linear", "tree"):
                    results["SQLite"], results["DuckDB"] = by_sql(model, new)
                    query = surefit.to_sql(model, "data", "postgres")
                    results["PostgreSQL"] = in_postgres(query, new)
                for engine, found in results.items():
                    wrong, gap = differences(expected, found, model)
                    print_row(name, kind, engine, len(new), wrong, f"{gap:.1e}")


if __name__ == "__main__":
    main()
