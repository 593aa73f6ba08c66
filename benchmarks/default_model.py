"""The default model beside CatBoost, LightGBM and ChimeraBoost, on raw tables and one thread.

uv run --group benchmarks python benchmarks/default_model.py DATA_FOLDER --max-rows 1500 [--numbers]

For seed s, the rows are ordered by default_rng(s).permutation. The first 70% train, up to the cap,
and up to 6,000 more test. Tables under 1,500 rows get three seeds. With a cap above 4,000, tables
with fewer training rows than that are skipped. Each table's rows are kept in results/, so a long
run can be made in parts with --only and --models; the summary covers all that are there.
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import catboost
import chimeraboost
import harness
import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from surefit import AutoClassifier, AutoRegressor, SpanClassifier, SpanRegressor

RATIOS = ("log_loss", "rmse", "cpu")
MODELS = "catboost", "tuned_catboost", "chimeraboost", "lightgbm", "span", "default"


class TunedCatBoost:
    """Tries 10 settings on a validation fifth, and averages five folds of the best."""

    def __init__(self, make):
        self.make = make

    def fit(self, X, y):
        random, folds = np.random.default_rng(0), list(KFold(5).split(X))

        def fitted(settings, fold):
            train, held = ((X.iloc[rows], y[rows]) for rows in fold)
            model = self.make(iterations=2000, early_stopping_rounds=50, **settings)
            held = [part[np.isin(held[1], train[1]) | (y.dtype.kind == "f")] for part in held]
            return model.fit(*train, eval_set=tuple(held))

        tried = [
            {
                "depth": int(random.integers(3, 9)),
                "learning_rate": 10 ** random.uniform(-1.7, -0.8),
                "l2_leaf_reg": 10 ** random.uniform(0, 1.3),
            }
            for _ in range(10)
        ]
        best = min(tried, key=lambda s: min(fitted(s, folds[0]).best_score_["validation"].values()))
        self.models, self.classes_ = [fitted(best, fold) for fold in folds], np.unique(y)
        return self

    def predict(self, X):
        return np.mean([model.predict(X) for model in self.models], axis=0)

    def predict_proba(self, X):
        parts = (pd.DataFrame(m.predict_proba(X), columns=m.classes_) for m in self.models)
        return np.mean([p.reindex(columns=self.classes_, fill_value=0) for p in parts], axis=0)


def splits(frame, max_rows):
    n = min(max_rows, int(0.7 * len(frame)))
    if n >= 4000 or max_rows <= 4000:
        for seed in range(3 if len(frame) < 1500 else 1):
            order = np.random.default_rng(seed).permutation(len(frame))
            yield seed, order[:n], order[n : n + 6000]


def contenders(X, numbers):
    """Each model with the table in the form that it needs."""
    words = list(X.select_dtypes(exclude=["number", "bool"]))
    filled = X.assign(**{name: X[name].fillna("").astype(str) for name in words})
    typed = X.astype(dict.fromkeys(words, "category")).set_axis(range(X.shape[1]), axis=1)
    cat = catboost.CatBoostRegressor if numbers else catboost.CatBoostClassifier
    light = lightgbm.LGBMRegressor if numbers else lightgbm.LGBMClassifier
    cat = partial(cat, thread_count=1, cat_features=words, verbose=0, allow_writing_files=False)
    chimera = chimeraboost.ChimeraBoostRegressor if numbers else chimeraboost.ChimeraBoostClassifier
    yield "catboost", cat(), filled
    yield "tuned_catboost", TunedCatBoost(cat), filled
    yield "chimeraboost", chimera(thread_count=1, cat_features=words or None), filled
    yield "lightgbm", light(n_jobs=1, verbose=-1), typed
    yield "span", SpanRegressor() if numbers else SpanClassifier(), X
    yield "default", AutoRegressor() if numbers else AutoClassifier(), X


def scores(model, X, y, numbers):
    if numbers:
        return {"rmse": np.sqrt(np.mean((model.predict(X) - y) ** 2))}
    shares, truth = model.predict_proba(X), y[:, None] == np.asarray(model.classes_)
    seen = np.flatnonzero(truth.any(axis=0))
    return {
        "error": 100 * np.mean(~truth[np.arange(len(y)), shares.argmax(axis=1)]),
        "auc": 100 * np.mean([roc_auc_score(truth[:, k], shares[:, k]) for k in seen]),
        "log_loss": -np.log((shares * truth).sum(axis=1).clip(1e-6)).mean(),
    }


def measure(table, frame, options):
    X, y = (
        frame.drop(columns="target"),
        frame["target"].to_numpy(float if options.numbers else None),
    )
    for seed, train, test in splits(frame, options.max_rows):
        for name, model, rows in contenders(X, options.numbers):
            if name not in options.models:
                continue
            start = time.process_time()
            model.fit(rows.iloc[train], y[train])
            row = {"table": table, "seed": seed, "model": name, "cpu": time.process_time() - start}
            yield row | scores(model, rows.iloc[test], y[test], options.numbers)


def summarise(results):
    """Differences from CatBoost and ratios to it, first by table and then over the tables."""
    results = results.set_index(["model", "table", "seed"])
    results = results.apply(lambda column: np.log(column) if column.name in RATIOS else column)
    for name in results.index.unique("model").drop("catboost"):
        gaps = (results.loc[name] - results.loc["catboost"]).dropna().groupby("table").mean()
        print(f"\n{name}, on {len(gaps)} tables")
        for figure, gap in gaps.items():
            worst = gap.idxmin() if figure == "auc" else gap.idxmax()
            mean, most = (
                f"{np.exp(value):.3f} times" if figure in RATIOS else f"{value:+.2f}"
                for value in (gap.mean(), gap[worst])
            )
            print(f"  {figure}: {mean} ± {gap.sem():.3f}; at worst {most}, on {worst}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder of CSV files with a column 'target'")
    parser.add_argument("--only", nargs="*", help="names of the tables to run")
    parser.add_argument("--max-rows", type=int, default=1500, help="cap on training rows")
    parser.add_argument("--numbers", action="store_true", help="the targets are numbers")
    parser.add_argument("--models", nargs="*", choices=MODELS, default=MODELS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    X = np.random.default_rng(0).normal(size=(700, 3))
    for name, model, rows in contenders(pd.DataFrame(X).add_prefix("x"), options.numbers):
        if name in ("default", "chimeraboost") and name in options.models:
            model.fit(rows, X[:, 0] ** 2 if options.numbers else X.sum(axis=1) > 0)  # compiles
    folder = harness.RESULTS / f"default_model-{options.data.name}-{options.max_rows}"
    folder.mkdir(parents=True, exist_ok=True)
    for path in sorted(options.data.glob("*.csv*")):
        table = path.name.split(".")[0]
        wanted = options.only is None or table in options.only
        if wanted and (rows := list(measure(table, pd.read_csv(path), options))):
            for name, own in pd.DataFrame(rows).groupby("model"):
                own.to_csv(folder / f"{table}-{name}.csv", index=False)
    summarise(pd.concat(map(pd.read_csv, folder.glob("*.csv"))))


if __name__ == "__main__":
    main()
