"""The default model on free text, beside a cross-validated LinearSVC on TF-IDF, and its growth.

uv run --group benchmarks python benchmarks/text.py FOLDER [--only NAME...] [--splits 1] [--growth]

FOLDER holds packed CSV files with a column "target". Each split trains on 4,000 shuffled rows, or
70% if that is fewer, and tests on the rest. --growth fits a tenfold table, each of whose texts
joins the halves of two with the same label, in a process of its own.
"""

import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import harness
import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder
from sklearn.svm import LinearSVC

from surefit import AutoClassifier, TableEncoder


def text_columns(X):
    return [c.name for c in TableEncoder(output="worded").fit(X).columns_ if c.kind == "text"]


def peer(X, texts):
    """The terms are counted once, not once for each fold."""
    numbers = list(X.select_dtypes("number"))
    parts = [
        ("numbers", make_pipeline(SimpleImputer(), MaxAbsScaler()), numbers),
        ("others", OneHotEncoder(handle_unknown="ignore"), list(X.drop(columns=texts + numbers))),
    ]
    for name in texts:
        for analyzer, lengths in (("word", (1, 2)), ("char_wb", (3, 5))):
            terms = TfidfVectorizer(
                analyzer=analyzer, ngram_range=lengths, sublinear_tf=True, min_df=2
            )
            parts.append((f"{analyzer} {len(parts)}", terms, name))
    search = GridSearchCV(LinearSVC(random_state=0), {"C": [0.1, 0.3, 1.0]}, cv=3)
    return make_pipeline(ColumnTransformer(parts), search)


def split(path, seed, max_rows):
    frame = pd.read_csv(path)
    frame = frame.iloc[np.random.default_rng(seed).permutation(len(frame))]
    size = min(max_rows, int(0.7 * len(frame)))
    return frame[:size], frame[size:]


def measure(model, train, test):
    start = time.process_time()
    model.fit(train.drop(columns="target"), train["target"])
    seconds = time.process_time() - start
    return 100 * np.mean(model.predict(test.drop(columns="target")) != test["target"]), seconds


def grown(train, times):
    random, texts = np.random.default_rng(0), text_columns(train.drop(columns="target"))
    large = pd.concat([train] * times, ignore_index=True)
    for name in large.drop(columns="target"):
        shuffled = large.groupby("target")[name].transform(lambda c: random.permutation(c))
        if name in texts:
            pairs = zip(*(c.fillna("").str.split() for c in (large[name], shuffled)), strict=True)
            shuffled = [" ".join(a[: len(a) // 2] + b[len(b) // 2 :]) for a, b in pairs]
        large[name] = shuffled
    return large


def growth(path, max_rows):
    train, test = split(path, 0, max_rows)
    measure(AutoClassifier(), train[:700], test[:9])
    small, large = (measure(AutoClassifier(), t, test[:9])[1] for t in (train, grown(train, 10)))
    return small, large, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main():
    warnings.simplefilter("ignore")
    grows = "--growth" in sys.argv
    sys.argv = [argument for argument in sys.argv if argument != "--growth"]
    options = harness.arguments(__doc__, max_rows=4000, splits=1)
    paths = {path.name.split(".")[0]: path for path in sorted(options.data.glob("*.csv*"))}
    paths = {name: path for name, path in paths.items() if name in (options.only or paths)}
    if grows:
        harness.print_header("table", "CPU s", "tenfold CPU s", "ratio", "peak MiB")
        for name, path in paths.items():
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                small, large, peak = pool.submit(growth, path, options.max_rows).result()
            figures = (f"{value:.1f}" for value in (small, large, large / small, peak))
            harness.print_row(name, *figures)
        return
    harness.print_header("table", "seed", "peer error", "error", "peer CPU s", "CPU s")
    gaps, ratios = [], []
    for name, path in paths.items():
        for seed in range(options.splits):
            train, test = split(path, seed, options.max_rows)
            if not gaps:
                measure(AutoClassifier(), train[:700], test[:9])  # loads the compiled code
            X = train.drop(columns="target")
            texts = text_columns(X)
            filled = (part.fillna(dict.fromkeys(texts, "")) for part in (train, test))
            theirs, ours = measure(peer(X, texts), *filled), measure(AutoClassifier(), train, test)
            figures = (f"{each[k]:.2f}" for k in (0, 1) for each in (theirs, ours))
            harness.print_row(name, seed, *figures)
            gaps.append(ours[0] - theirs[0])
            ratios.append(ours[1] / theirs[1])
    harness.print_error_gap(gaps)
    print(f"CPU against the peer: {harness.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
