"""Each bound beside the test error, and the false alarms of the checks.

uv run --group benchmarks python benchmarks/guarantees.py DATA_FOLDER

Half of each table is labelled and gives the certificates. The other half gives the test errors, and
stands in as the unlabelled rows. Splits ignore the labels.
"""

import warnings
from collections import Counter

import harness
import numpy as np

from surefit import CertifiedClassifier
from surefit.cli.fitting import Recipe

BATCHES = (10, 30, 100, 300, 1000)
DRAWS = 20
SCORES = ("span_estimate", "support_vector_bound", "radius_margin_score", "soft_margin_score")


def certified(model, X, y, holdout=0.2, **extra):
    estimator = Recipe(model=model, holdout=holdout).estimator()
    return CertifiedClassifier(estimator, holdout).fit(X, y, **extra)


def main():
    options = harness.arguments(__doc__, max_rows=3000, splits=1)
    tables = {"svm": [], "tree": []}
    alarms, checks, false_warnings = Counter(), Counter(), Counter()
    for name, frame in harness.data_sets(options):
        random = np.random.default_rng(0)
        frame = frame.iloc[random.permutation(len(frame))]
        X, y = frame.drop(columns="target"), frame["target"].astype(str).to_numpy()
        n = min(len(y) // 2, options.max_rows)
        for model, rows in tables.items():
            fits = [
                certified(model, X[:n], y[:n]),
                certified(model, X[:n], y[:n], unlabelled=X[n:]),
                certified(model, X[:n], y[:n], holdout=0),
            ]
            pairs = [(1 - fit.score(X[n:], y[n:]), fit.certificate_.error_bound) for fit in fits]
            figures = {entry.name: entry.value for entry in fits[2].certificate_.bounds}
            scores = [figures[name] for name in SCORES if name in figures]
            rows.append((name, n, np.append(pairs, scores)))
        for size in (size for size in BATCHES if size <= len(y) - n):
            for _ in range(DRAWS):
                batch = X[n:].sample(size, random_state=random)
                alarms[size] += bool(fits[0].check_drift(batch))
                checks[size] += 1
        whole = certified("tree", X.sort_index(), y[np.argsort(X.index)]).certificate_
        suspicions = ("leaky_column", "identifier_column", "likely_groups")
        false_warnings.update(f"{name}: {w.code}" for w in whole.warnings if w.code in suspicions)

    for model, rows in tables.items():
        names = ["error", "hold-out", "refit's error", "refit", "error on all rows", "no hold-out"]
        if model == "svm":
            names += ["span", "support vectors", "radius-margin", "soft margin"]
        harness.print_header(f"{model} on", "rows", *names)
        for name, n, values in rows:
            harness.print_row(name, n, *(f"{100 * v:.1f}" if v < 1 else "≥ 100" for v in values))
        means = np.minimum([values for _, _, values in rows], 1).mean(axis=0)
        harness.print_row("mean", "", *(f"{100 * value:.1f}" for value in means))
    print(
        "\nFalse drift alarms:", ", ".join(f"{alarms[k]}/{checks[k]} at {k} rows" for k in checks)
    )
    print("Warnings about columns:", dict(false_warnings) or "none")


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        main()
