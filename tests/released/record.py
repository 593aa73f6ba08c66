"""Saves a model of every kind, and what each says. README.md has the command."""

import json
import sys
import tempfile
from contextlib import chdir

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from released.answers import HERE, answers, rows_for, run
from surefit import (
    SRMSVC,
    AutoClassifier,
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
    calibrate,
    save,
)

ROWS = 300
GROUPS, BY = np.arange(ROWS) % 150, {"side": np.arange(ROWS) % 2, "lot": np.arange(ROWS) % 3}
COSTS = {("late", "repaid"): 5}


def span(**options):
    return CertifiedClassifier(SpanClassifier(), **options)


# Each is an estimator, and the other arguments of its fit.
ESTIMATORS = {
    "array-span": (SpanClassifier(class_weight="balanced"), {}),
    "frame-span": (SpanClassifier(), {}),
    "frame-binary-span": (span(), {"by": BY}),
    "frame-auto": (CertifiedClassifier(AutoClassifier()), {}),
    "frame-worded": (make_pipeline(TableEncoder(output="worded"), SpanClassifier()), {}),
    "frame-binary-recall": (span(goal=Recall(0.8)), {"by": BY, "costs": COSTS}),
    "frame-precision": (span(goal=Precision(0.5, "late")), {}),
    "frame-unmet": (span(goal=Precision(0.99)), {}),
    "frame-max-error": (span(goal=MaxError(0.3)), {"by": BY}),
    "frame-coverage": (span(goal=Coverage(0.9)), {"by": BY}),
    "frame-least-cost": (span(decide="cost"), {"costs": COSTS}),
    "frame-groups": (span(goal=Recall(0.6, "late")), {"groups": GROUPS, "by": BY}),
    "frame-time": (span(), {"order": np.arange(ROWS)}),
    "frame-binary-time-recall": (span(goal=Recall(0.7)), {"order": np.arange(ROWS)}),
    "price-span": (SpanRegressor(), {}),
    "price-ranges": (CertifiedRegressor(SpanRegressor()), {"by": BY}),
    "price-groups": (CertifiedRegressor(SpanRegressor(), goal=Coverage(0.7)), {"groups": GROUPS}),
    "price-time": (CertifiedRegressor(SpanRegressor()), {"order": np.arange(ROWS)}),
    "review-span": (span(), {}),
    "review-alone": (SpanClassifier(), {}),
    "review-number": (CertifiedRegressor(SpanRegressor()), {}),
    "typed-tree": (SRMTreeClassifier(min_samples_leaf=2, categorical_features=["code"]), {}),
    "typed-certified-tree": (CertifiedClassifier(SRMTreeClassifier(max_depth=5)), {}),
    "untexted-tree": (SRMTreeClassifier(), {}),
    "untexted-svm": (SRMSVC(C=1, gamma="auto", max_iter=500, probability=True), {}),
    "named-scaled": (CertifiedClassifier(make_pipeline(StandardScaler(), SRMSVC())), {}),
    "numbered-span": (span(goal=Recall(0.7)), {}),
    "csr-tree": (SRMTreeClassifier(), {}),
    "precomputed-svm": (SRMSVC(kernel="precomputed", C=1, decision_function_shape="ovo"), {}),
}
COMMANDS = {
    "frame-binary-command": "fit data.csv --target y --recall 70% --by home --missing -9",
    "price-command": "fit data.csv --target y",
    "frame-rival": "certify frame-binary-command.surefit data.csv --rival guess",
    "frame-binary-anytime": "certify frame-binary-command.surefit data.csv --anytime",
}


def models():
    for name, (estimator, given) in ESTIMATORS.items():
        yield name, estimator.fit(*rows_for(name, ROWS, 0), **given)
    yield "array-binary-span-cells", SpanClassifier().fit(*rows_for("binary", 7000, 0))
    yield "price-cells", SpanRegressor().fit(*rows_for("price", 6100, 0))
    X, y = rows_for("array", ROWS, 0)
    yield "array-copies", span().fit(np.tile(X, (2, 1)), np.tile(y, 2))
    X, y = rows_for("price", ROWS, 2)
    yield "price-calibrated", calibrate(ESTIMATORS["price-span"][0], X, y, Coverage(0.8))


def from_commands():
    for seed, (name, command) in enumerate(COMMANDS.items()):
        X, y = rows_for("price" if "price" in name else "frame-binary", ROWS, seed)
        rival = {"guess": np.where(X["months"] > 30, "late", "repaid")} if "rival" in name else {}
        X.assign(y=y, **rival).to_csv("data.csv", index=False)
        run(f"{command} --out {name}.surefit")
        with open(f"{name}.surefit", "rb") as file:
            yield name, file.read()


if __name__ == "__main__":
    paths = []
    for name, model in models():
        save(model, path := HERE / "models" / f"{sys.argv[1]}-{name}.surefit")
        paths.append(path)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, content in from_commands():
            (path := HERE / "models" / f"{sys.argv[1]}-{name}.surefit").write_bytes(content)
            paths.append(path)
    lines = (f"{json.dumps(path.name)}: {json.dumps(answers(path))}" for path in paths)
    (HERE / f"answers-{sys.argv[1]}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
