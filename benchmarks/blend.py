"""The default model beside CatBoost: serving, membership, monotone columns, and claim counts.

uv run --group benchmarks python benchmarks/blend.py serving|membership|monotone DATA_FOLDER
uv run --group benchmarks python benchmarks/blend.py claims

The tables have two classes, and are split as in default_model.py.
"""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path

import catboost
import glum
import numpy as np
import onnxruntime
import pandas as pd
from default_model import contenders, splits
from harness import cpu_seconds, data_sets, print_header, print_row
from sklearn.metrics import mean_tweedie_deviance, roc_auc_score
from threadpoolctl import threadpool_limits

from surefit import AutoClassifier, AutoRegressor, to_onnx

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from exported import _fed


def pairs(options):
    """For each table: its name, its labels, its split, and both models with their rows."""
    for name, frame in data_sets(options):
        if frame["target"].nunique() == 2:
            X, y = frame.drop(columns="target"), frame["target"].to_numpy()
            both = {k: own for k, *own in contenders(X, False) if k in ("catboost", "default")}
            for _, train, test in list(splits(frame, options.max_rows))[:1]:
                yield name, y == np.unique(y)[1], train, test, both["default"], both["catboost"]


def serving(options):
    print_header(
        "table", "one record", "5,000 rows", "in onnxruntime", "CatBoost's ms, one", "5,000"
    )
    for name, y, train, _, (ours, X), (theirs, filled) in pairs(options):
        ours.fit(X.iloc[train], y[train])
        theirs.fit(filled.iloc[train], y[train])
        many = np.arange(5000) % len(X)
        record, rows = X[:1].to_dict("records")[0], X.iloc[many]
        with tempfile.TemporaryDirectory() as folder:
            to_onnx(ours, path := Path(folder) / "m.onnx")
            settings = onnxruntime.SessionOptions()
            settings.intra_op_num_threads = 1
            session = onnxruntime.InferenceSession(path, settings)
        feed = {each.name: _fed(rows[each.name], each.type) for each in session.get_inputs()}
        one, batch = (
            seconds(theirs.predict_proba, f, thread_count=1)
            for f in (filled[:1], filled.iloc[many])
        )
        own = seconds(ours.predict_proba, record), seconds(ours.predict_proba, rows)
        ratios = own[0] / one, own[1] / batch, seconds(session.run, None, feed) / batch
        print_row(name, *(f"{each:.1f}" for each in (*ratios, 1e3 * one, 1e3 * batch)))


def seconds(function, *arguments, **keywords):
    return cpu_seconds(lambda: function(*arguments, **keywords), most_runs=21)


def membership(options):
    """The AUC with which a low loss tells training rows from new ones. Luck gives 50."""
    print_header("table", "default", "CatBoost")
    for name, y, train, test, *both in pairs(options):
        rows, found = np.append(train, test), []
        for model, X in both:
            chances = model.fit(X.iloc[train], y[train]).predict_proba(X.iloc[rows])[:, 1]
            found.append(roc_auc_score(np.isin(rows, train), -np.abs(chances - y[rows])))
        print_row(name, *(f"{100 * auc:.1f}" for auc in found))


def monotone(options):
    """The three numbers that rank the training rows best are held to their own direction."""
    print_header("table", "default's AUC", "CatBoost's")
    for name, y, train, test, (_, X), (theirs, filled) in pairs(options):
        ranks = X.iloc[train].select_dtypes("number").loc[:, lambda f: f.nunique() > 4].rank()
        leans = ranks.corrwith(pd.Series(y[train], ranks.index)).sort_values(key=abs)[-3:]
        signs = {column: int(np.sign(lean)) for column, lean in leans.items()}
        ours = AutoClassifier(monotone=signs, positive=True)
        found = (
            model.fit(rows.iloc[train], y[train]).predict_proba(rows.iloc[test])[:, 1]
            for model, rows in ((ours, X), (theirs.set_params(monotone_constraints=signs), filled))
        )
        print_row(name, *(f"{100 * roc_auc_score(y[test], each):.2f}" for each in found))


def policies(n, bent):
    """Counts of claims, and their cost. Unless `bent`, the log of the rate is linear."""
    random = np.random.default_rng(0)
    X = pd.DataFrame({"age": random.uniform(18, 80, n), "power": random.normal(size=n)})
    X["area"], X["noise"] = random.choice(list("ABCDE"), n), random.normal(size=n)
    rate = -1.5 - X.age / 100 + X.power / 4 + 0.4 * (X.area > "C")
    rate += bent * (X.age < 27) * (0.7 + X.power / 3)
    years = random.uniform(0.1, 1, n)
    counts = random.poisson(years * np.exp(rate))
    return X, years, counts, random.gamma(2 * counts, 500 * np.exp(X.power / 5))


def deviances(X, years, y, power):
    train, test = np.split(np.arange(len(y)), [len(y) // 2])
    words = list(X.select_dtypes(exclude="number"))
    loss = "Poisson" if power == 1 else f"Tweedie:variance_power={power}"
    quiet = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    cat = catboost.CatBoostRegressor(loss_function=loss, cat_features=words, **quiet)
    family = glum.TweedieDistribution(power)
    line = glum.GeneralizedLinearRegressor(family=family, alpha=0, drop_first=True)
    ours = AutoRegressor().fit(X.iloc[train], y[train], exposure=years[train])
    said, unit = [ours.predict(X.iloc[test])], y[train].sum() / years[train].sum()
    for peer, rows in ((cat, X), (line, X.astype(dict.fromkeys(words, "category")))):
        peer.fit(rows.iloc[train], (y / years / unit)[train], sample_weight=years[train])
        said.append(unit * peer.predict(rows.iloc[test]))
    found = (mean_tweedie_deviance(y[test], rate * years[test], power=power) for rate in said)
    return [f"{each:.5g}" for each in found]


def claims(_):
    print_header("made-up claims", "default's deviance", "CatBoost's", "glum's")
    for bent, shape in ((True, "young drivers differ"), (False, "log-linear")):
        X, years, counts, costs = policies(40_000, bent)
        print_row(f"counts, {shape}", *deviances(X, years, counts, 1))
        print_row(f"costs, {shape}", *deviances(X, years, costs, 1.5))


def main():
    tasks = {task.__name__: task for task in (serving, membership, monotone, claims)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("data", type=Path, nargs="?", help="folder of CSV files")
    parser.add_argument("--only", nargs="*", help="names of the tables to run")
    parser.add_argument("--max-rows", type=int, default=1500, help="cap on training rows")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    tasks[options.task](options)


if __name__ == "__main__":
    main()
