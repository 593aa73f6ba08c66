"""The cost of explaining rows against that of predicting them, on raw tables.

A folder named "numbers" is for regression.
"""

import warnings

import numpy as np
from harness import arguments, cpu_seconds, data_sets, geometric_mean, print_header, print_row
from sklearn.pipeline import make_pipeline

from surefit import (
    SRMSVC,
    AutoClassifier,
    AutoRegressor,
    SpanClassifier,
    SpanRegressor,
    SRMTreeClassifier,
    TableEncoder,
    explain,
)

MODELS = {
    "default": AutoClassifier,
    "span": SpanClassifier,
    "tree": lambda: make_pipeline(TableEncoder(output="coded"), SRMTreeClassifier()),
    "linear": lambda: make_pipeline(TableEncoder(), SRMSVC(kernel="linear")),
    "rbf": lambda: make_pipeline(TableEncoder(), SRMSVC()),
}


def main():
    options = arguments(__doc__, max_rows=1500, splits=1)
    warnings.simplefilter("ignore")
    models = (
        {"default": AutoRegressor, "span": SpanRegressor}
        if options.data.name == "numbers"
        else MODELS
    )
    print_header("table", "columns", *models)
    ratios = {kind: [] for kind in models}
    for name, frame in data_sets(options):
        frame = frame.iloc[np.random.default_rng(0).permutation(len(frame))]
        X, y = frame.drop(columns="target"), frame["target"]
        size = min(options.max_rows, int(0.7 * len(X)))
        for kind, make in models.items():
            ratios[kind].append(cost(make().fit(X[:size], y[:size]), X[size : size + 2000]))
        print_row(name, X.shape[1], *(f"{each[-1]:.1f}" for each in ratios.values()))
    print_row("geometric mean", "", *(f"{geometric_mean(each):.1f}" for each in ratios.values()))
    print_row("worst", "", *(f"{max(each):.1f}" for each in ratios.values()))


def large_trees():
    """On a bare array, no reading of cells hides that reasons visit every leaf."""
    X = np.random.default_rng(0).normal(size=(60_000, 10))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3:6].sum(axis=1) > 0
    print_header("leaves", "ratio")
    for size in (2000, 15_000, 60_000):
        tree = SRMTreeClassifier().fit(X[:size], y[:size])
        print_row(tree.get_n_leaves(), f"{cost(tree, X[:5000]):.0f}")


def cost(model, X):
    explain(model, X[:2])
    return cpu_seconds(lambda: explain(model, X), 0.1) / cpu_seconds(lambda: model.predict(X), 0.1)


if __name__ == "__main__":
    main()
    large_trees()
