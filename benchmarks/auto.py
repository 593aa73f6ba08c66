"""--model auto beside the two fixed choices, on raw tables.

uv run python benchmarks/auto.py DATA_FOLDER
"""

from collections import Counter

import harness
import numpy as np
from sklearn.model_selection import train_test_split

from surefit.jobs.fit import Recipe

MODELS = ("tree", "svm", "auto")


def main():
    options = harness.arguments(__doc__, max_rows=3000, splits=5)
    harness.print_header("data", *MODELS, "auto chose")
    means = []
    for name, frame in harness.data_sets(options):
        X, y = frame.drop(columns="target"), frame["target"].astype(str).to_numpy()
        errors, chosen = [], Counter()
        for seed in range(options.splits):
            train, test = train_test_split(
                range(len(y)), test_size=0.3, stratify=y, random_state=seed
            )
            train = train[: options.max_rows]
            fits = [Recipe(model=m).estimator().fit(X.iloc[train], y[train]) for m in MODELS]
            errors.append([100 * (1 - fit.score(X.iloc[test], y[test])) for fit in fits])
            chosen.update(row["model"] for row in fits[-1].comparison_ if row["chosen"])
        means.append(np.mean(errors, axis=0))
        picks = ", ".join(f"{model} {count}" for model, count in chosen.most_common())
        harness.print_row(name, *(f"{error:.2f}" for error in means[-1]), picks)
    harness.print_row("mean", *(f"{error:.2f}" for error in np.mean(means, axis=0)), "")
    print(f"\nThe better fixed choice for each set: {np.min(np.array(means)[:, :2], 1).mean():.2f}")


if __name__ == "__main__":
    main()
