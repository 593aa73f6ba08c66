"""Does the default promise hold on the rows that come next in a real table?

uv run --group benchmarks python benchmarks/next_rows.py FOLDER... [--max-rows N] [--shuffled]
    [--peer]

Each table keeps its own order. The first three quarters of its first N rows are fitted, and the
rest test the promise. It is false if they break it beyond sampling error, at 1%. A folder named
`numbers` holds numbers to predict. With --peer, MAPIE's split conformal ranges or sets around
default CatBoost aim at 90% on the same rows.
"""

import argparse
import warnings
from collections import Counter
from pathlib import Path

import harness
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import binom

from surefit import CertifiedClassifier, CertifiedRegressor
from surefit.numerics.errors import InputError

CHECKS = {"likely_groups", "near_copies", "repeated_rows", "ordered_rows", "oversampled"}


def peer_coverage(X, y, n, of_numbers):
    from catboost import CatBoostClassifier, CatBoostRegressor
    from mapie.classification import SplitConformalClassifier
    from mapie.regression import SplitConformalRegressor

    texts = X.select_dtypes(exclude="number").columns
    X = X.assign(**{name: pd.factorize(X[name])[0] for name in texts})  # MAPIE takes only numbers
    held, train = np.split(np.random.default_rng(0).permutation(n), [n // 5])
    settings = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    if of_numbers:
        model = CatBoostRegressor(**settings).fit(X.iloc[train], y.iloc[train])
        peer = SplitConformalRegressor(model, 0.9).conformalize(X.iloc[held], y.iloc[held])
        low, high = peer.predict_interval(X[n:])[1][:, :, 0].T
        return np.mean((low <= y[n:]) & (y[n:] <= high))
    model = CatBoostClassifier(**settings).fit(X.iloc[train], y.iloc[train])
    held = held[y.iloc[held].isin(model.classes_)]
    peer = SplitConformalClassifier(model, 0.9).conformalize(X.iloc[held], y.iloc[held])
    sets = peer.predict_set(X[n:])[1][:, :, 0]
    return np.mean((sets & (y[n:].to_numpy()[:, None] == model.classes_)).any(axis=1))


def judged(path, options):
    warnings.simplefilter("ignore")
    frame, of_numbers = pd.read_csv(path), path.parent.name == "numbers"
    frame = (frame.sample(frac=1, random_state=0) if options.shuffled else frame)[
        : options.max_rows
    ]
    X, y, n = frame.drop(columns="target"), frame["target"], len(frame) * 3 // 4
    name = path.name.split(".")[0]
    model = CertifiedRegressor() if of_numbers else CertifiedClassifier()
    try:
        c = model.fit(X[:n], y[:n]).certificate_
        if of_numbers:
            low, high = model.predict_interval(X[n:]).T
            lost = ((y[n:] < low) | (y[n:] > high)).to_numpy()
        else:
            lost = model.predict(X[n:]) != y[n:].to_numpy()
    except InputError as refusal:
        return name, "refused", False, "", np.nan, np.nan, np.nan, str(refusal)[:60]
    is_false = binom.sf(lost.sum() - 1, len(lost), c.headline.limit) < 0.01
    verdict = "withheld" if c.headline.says_nothing else "FALSE" if is_false else "holds"
    codes = [finding.code for finding in c.warnings]
    peer = 1 - peer_coverage(X, y, n, of_numbers) if options.peer else np.nan
    split = f"{c.split.kind} {c.split.column or ''}"
    figures = (round(100 * figure, 1) for figure in (c.headline.limit, lost.mean(), peer))
    return name, verdict, bool(CHECKS & set(codes)), split, *figures, " ".join(codes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--max-rows", type=int)
    parser.add_argument("--shuffled", action="store_true")
    parser.add_argument("--peer", action="store_true")
    options = parser.parse_args()
    paths = [path for folder in options.folders for path in sorted(folder.glob("*.csv*"))]
    rows = Parallel(2)(delayed(judged)(path, options) for path in paths)
    harness.print_header("table", "verdict", "fired", "split", "limit", "next", "MAPIE", "findings")
    for row in rows:
        harness.print_row(*row)
    for fired in (True, False):
        print(
            "A check fired:" if fired else "None fired:",
            dict(Counter(r[1] for r in rows if r[2] == fired)),
        )


if __name__ == "__main__":
    main()
