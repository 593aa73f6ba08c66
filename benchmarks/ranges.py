"""The width of 90% ranges, beside MAPIE around CatBoost and LightGBM's quantiles.

uv run --group benchmarks python benchmarks/ranges.py DATA_FOLDER

The rows are shuffled. Up to 70% of them train, and of up to 6,000 others, half calibrate and half
are measured. Every method calibrates at the same rank: the one that proves 90% coverage with 95%
confidence. Tables under 1,500 rows are averaged over three shuffles.
"""

import hashlib
import warnings
from importlib.metadata import version

import harness
import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from mapie.regression import SplitConformalRegressor
from sklearn.base import BaseEstimator, RegressorMixin

from surefit import AutoRegressor, Coverage, calibrate
from surefit.bounds.sample_sizes import most_errors

LEVEL, DELTA = 0.9, 0.05
METHODS = ("surefit", "MAPIE", "LightGBM", "calibrated CatBoost")


class Remembered(RegressorMixin, BaseEstimator):
    """A peer's predictions by row label, kept between runs."""

    def __init__(self, peer, build, X, y, others):
        self.peer, self.build, self.X, self.y, self.others = peer, build, X, y, others

    def fit(self, *_):
        model = self.build()
        rows = pd.util.hash_pandas_object(pd.concat([self.X, self.others])).to_numpy()
        key = hashlib.sha256(rows.tobytes() + self.y.tobytes() + repr(model.get_params()).encode())
        path = harness.CACHE / f"{self.peer}-{version(self.peer)}-{key.hexdigest()[:16]}.npy"
        if not path.exists():
            harness.CACHE.mkdir(exist_ok=True)
            np.save(path, model.fit(self.X, self.y).predict(self.others))
        self.answers_ = pd.Series(np.load(path), self.others.index)
        return self

    def predict(self, X):
        return self.answers_[X.index].to_numpy()


def ranges(frame, seed, max_rows):
    """The measured rows' targets, and each method's ranges for them."""
    frame = frame.iloc[np.random.default_rng(seed).permutation(len(frame))]
    n = min(max_rows, int(0.7 * len(frame)))
    frame = frame[: n + 6000]
    X, y, m = frame.drop(columns="target"), frame["target"].to_numpy(float), (n + len(frame)) // 2
    words = list(X.select_dtypes(exclude="number"))
    coded = X.assign(
        **{name: X[name].astype(str).fillna("nan").astype("category") for name in words}
    )
    rank = m - n - most_errors(m - n, 1 - LEVEL, DELTA)

    def ours(model):
        return calibrate(
            model, X[n:m], y[n:m], Coverage(LEVEL), repeats="natural"
        ).predict_interval(X[m:])

    def peer(name, build):
        plain = coded.set_axis(range(coded.shape[1]), axis=1) if name == "lightgbm" else coded
        return Remembered(name, build, plain[:n], y[:n], plain[n:]).fit()

    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    boosted = peer("catboost", lambda: CatBoostRegressor(cat_features=words, **quiet))
    mapie = SplitConformalRegressor(boosted, confidence_level=(rank - 0.5) / (m - n + 1))
    even = mapie.conformalize(X[n:m], y[n:m]).predict_interval(X[m:])[1][:, :, 0]

    low, high = (
        peer(
            "lightgbm",
            lambda a=a: LGBMRegressor(objective="quantile", alpha=a, verbose=-1, n_jobs=1),
        )
        for a in (0.05, 0.95)
    )
    beyond = np.maximum(low.predict(X[n:m]) - y[n:m], y[n:m] - high.predict(X[n:m]))
    margin = np.sort(beyond)[rank - 1]  # conformalised quantile regression
    quantiles = np.column_stack([low.predict(X[m:]) - margin, high.predict(X[m:]) + margin])
    return y[m:], [ours(AutoRegressor().fit(X[:n], y[:n])), even, quantiles, ours(boosted)]


def measures(y, found):
    """Mean width; the same once cut off at zero, if no target is negative; and coverage."""
    floored = np.maximum(found, 0 if y.min() >= 0 else -np.inf)
    widths = (np.maximum(np.diff(ends), 0).mean() for ends in (found, floored))
    return *widths, np.mean((found[:, 0] <= y) & (y <= found[:, 1]))


def main():
    warnings.simplefilter("ignore")
    options, results = harness.arguments(__doc__, max_rows=1500, splits=3), []
    titles = ("width", "width from zero", "coverage")
    harness.print_header("table", *(f"{name} {title}" for name in METHODS for title in titles))
    for name, frame in harness.data_sets(options):
        seeds = range(options.splits if len(frame) < 1500 else 1)
        draws = (ranges(frame, seed, options.max_rows) for seed in seeds)
        results.append(np.mean([[measures(y, r) for r in found] for y, found in draws], axis=0))
        harness.print_row(name, *(f"{value:.4g}" for value in results[-1].ravel()))
    results = np.array(results)
    harness.print_header("ranges", "beside", "width", "from zero", "worst table", "coverage")
    for ours, theirs in ((0, 1), (0, 2), (3, 1)):
        ratios = results[:, ours, :2] / results[:, theirs, :2]
        changes = [*map(harness.geometric_mean, ratios.T), ratios[:, 0].max()]
        covered = " and ".join(f"{results[:, k, 2].mean():.1%}" for k in (ours, theirs))
        harness.print_row(
            METHODS[ours], METHODS[theirs], *(f"{c - 1:+.1%}" for c in changes), covered
        )


if __name__ == "__main__":
    main()
