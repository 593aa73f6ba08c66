"""Whether ONNX and SQL give `predict`'s answers, also on rows with gaps and unseen categories.

A folder named "numbers" is for regression. Each classifier's rule is that of Recall(0.8).
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from harness import arguments, data_sets, print_header, print_row
from sklearn.pipeline import make_pipeline

import surefit
from surefit import SRMSVC, SpanClassifier, SpanRegressor, SRMTreeClassifier, TableEncoder

sys.path.append(str(Path(__file__).parents[1] / "tests"))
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


def main():
    options = arguments(__doc__, max_rows=2000, splits=1)
    warnings.simplefilter("ignore")
    print_header("table", "model", "engine", "rows", "labels that differ", "largest gap")
    for name, frame in data_sets(options):
        frame = frame.iloc[np.random.default_rng(0).permutation(len(frame))]
        X, y, size = frame.drop(columns="target"), frame["target"], options.max_rows
        new = roughened(X[max(min(size, len(X)) - 2000, 0) : size + 1000])
        for kind, model in models(options.data.name == "numbers").items():
            expected = by_predict(model.fit(X[:size], y[:size]), new)
            try:
                with tempfile.TemporaryDirectory() as folder:
                    results = {"onnxruntime": by_onnx(model, new, Path(folder))}
            except ValueError as refusal:
                print_row(name, kind, "refused", "", "", refusal)
                continue
            if kind in ("default", "linear", "tree"):
                results["SQLite"], results["DuckDB"] = by_sql(model, new)
            for engine, found in results.items():
                wrong, gap = differences(expected, found, model)
                print_row(name, kind, engine, len(new), wrong, f"{gap:.1e}")


if __name__ == "__main__":
    main()
