"""Goals beside MAPIE, on the same scores, rows and confidence; the AUC bound; and monitoring.

uv run --group benchmarks python benchmarks/goals.py DATA_FOLDER

CatBoost trains on two fifths of each two-class table, 2,000 rows at most. The other rows are the
population: certifying rows are drawn from it with replacement, so each rule's truth is known.
The levels are those that a perfect cut just meets at half of the rare rows, or at 60% of all rows.
"""

import argparse
import hashlib
import json
import warnings
from functools import partial
from importlib.metadata import version
from pathlib import Path

import harness
import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from mapie import risk_control
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from surefit import Coverage, MaxError, Precision, Recall, calibrate, certify, monitor

CONFIDENCE, RECALL = 0.95, 0.8
MEASURES = {"precision": "recall", "abstention": "rows answered", "recall": "rows flagged"}
SETTINGS = ("bonferroni_holm", "fixed_sequence", "five starts", "split_fixed_sequence")
LEARNING_SHARE = 0.3  # as in MAPIE's example of split_fixed_sequence


def remembered(peer, inputs, compute):
    key = hashlib.sha256(b"".join(np.asarray(part).tobytes() for part in inputs)).hexdigest()[:16]
    path = harness.CACHE / f"{peer}-{version(peer)}-{key}.json"
    if not path.exists():
        harness.CACHE.mkdir(exist_ok=True)
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def population(frame):
    frame = frame.iloc[np.random.default_rng(0).permutation(len(frame))]
    X, n = frame.drop(columns="target"), min(len(frame) * 2 // 5, 2000)
    y = (frame["target"] == frame["target"].value_counts().idxmin()).to_numpy().astype(int)
    words = list(X.select_dtypes(exclude="number"))
    X[words] = X[words].astype(str).fillna("nan")

    def scores():
        model = CatBoostClassifier(
            cat_features=words, verbose=0, thread_count=1, allow_writing_files=False
        )
        return model.fit(X[:n], y[:n]).predict_proba(X[n:])[:, 1].tolist()

    return np.array(remembered("catboost", [pd.util.hash_pandas_object(frame)], scores)), y[n:]


def probabilities(X):
    return np.column_stack([1 - X[:, 0], X[:, 0]])


class Scorer:
    """A model whose one column is its probability."""

    classes_ = np.arange(2)
    predict_proba = staticmethod(probabilities)

    def predict(self, X):
        return 1 * (X[:, 0] > 0.5)


def kept_by_us(goal, level, scores, y, everyone):
    """Which of the population's rows the rule flags or answers; None if the goal is not met."""
    if goal == "abstention":
        asked = MaxError(1 - level)
    else:
        asked = (Recall if goal == "recall" else Precision)(level, positive=1)
    # Rows that are drawn with replacement repeat, and are independent all the same.
    model = calibrate(Scorer(), scores[:, None], y, asked, CONFIDENCE, repeats="natural")
    sets = model.predict_set(everyone[:, None])
    kept = ~sets.all(axis=1) if goal == "abstention" else sets[:, 1]
    return kept if model.certificate_.goal.met else None


def mapie_cut(goal, level, scores, y, setting):
    five = risk_control.FWERFixedSequenceTesting(n_starts=5)
    method, X = five if setting == "five starts" else setting, scores[:, None]
    if goal == "abstention":
        right = risk_control.BinaryRisk(np.equal, lambda _, answers: ~np.isnan(answers), True)
        controller = risk_control.MultiClassificationLTTController(
            probabilities,
            [right],
            [level],
            CONFIDENCE,
            risk_control.abstention_rate,
            fwer_method=method,
        )
    else:
        controller = risk_control.BinaryClassificationController(
            probabilities, goal, level, CONFIDENCE, fwer_method=method
        )
    if setting == "split_fixed_sequence":
        n = int(LEARNING_SHARE * len(y))
        controller.learn_fixed_sequence_order(X[:n], y[:n])
        X, y = X[n:], y[n:]
    return controller.calibrate(X, y).best_predict_param


def ranking(goal, scores):
    return np.maximum(scores, 1 - scores) if goal == "abstention" else scores


def truth(goal, kept, scores, y):
    """What the rule delivers, and the figure that the goal is about."""
    if goal == "recall":
        return kept.mean(), kept[y == 1].mean()
    if goal == "precision":
        return kept[y == 1].mean(), y[kept].mean()
    return kept.mean(), np.mean(((scores > 0.5) == y)[kept])


def compare(name, goal, scores, y, options):
    level = RECALL
    if goal != "recall":
        ranks = ranking(goal, scores)
        cut = np.median(scores[y == 1]) if goal == "precision" else np.quantile(ranks, 0.4)
        level = round(min(float(truth(goal, ranks >= cut, scores, y)[1]), 0.998), 4)
    settings = SETTINGS[:2] if goal == "recall" else SETTINGS  # recall is monotone in the cut
    for draw in range(max(options.draws, options.checks)):
        rows = np.random.default_rng(draw).integers(len(y), size=options.rows)
        given = goal, level, scores[rows], y[rows]
        rules = {"surefit": kept_by_us(*given, scores)}
        for setting in settings if draw < options.draws else ():
            inputs = *given, setting
            cut = remembered("mapie", inputs, lambda inputs=inputs: mapie_cut(*inputs))
            rules[setting] = None if cut is None else ranking(goal, scores) >= cut
        for method, kept in rules.items():
            unmet = float(goal == "recall"), level
            delivered, figure = unmet if kept is None else truth(goal, kept, scores, y)
            yield name, goal, draw, method, 100 * delivered, 100 * (figure < level)


def beside_mapie(options):
    results = []
    for path in sorted(options.data.glob("*.csv*")):
        name, frame = path.name.split(".")[0], pd.read_csv(path)
        if frame["target"].nunique() == 2 and name in (options.only or [name]):
            scores, y = population(frame)
            results += [row for goal in MEASURES for row in compare(name, goal, scores, y, options)]
    names = ["table", "goal", "draw", "method", "delivered", "false"]
    results = pd.DataFrame(results, columns=names)
    for goal, rows in results.groupby("goal"):
        table = rows[rows["draw"] < options.draws].pivot_table("delivered", "table", "method")
        table.loc["mean"] = table.mean()
        table.loc["promise false"] = rows.groupby("method")["false"].mean()
        harness.print_header(f"{goal} goal: % {MEASURES[goal]}", *table.columns)
        for name, figures in table.round(1).iterrows():
            harness.print_row(name, *figures)


def auc_bound(random, draws=1000):
    y, found = np.repeat([1, 0], [100, 900]), []
    for _ in range(draws):
        y = random.permutation(y)
        scores = norm.cdf(random.normal(np.sqrt(2) * norm.ppf(0.85) * y))
        found.append(certify(Scorer(), scores[:, None], y).statement("auc").value)
    false = np.mean(np.greater(found, 0.85))
    print(f"AUC of 0.85, 100 and 900 rows: mean bound {np.mean(found):.3f}, false {false:.1%}")


def late_change(random, draws=1000):
    def rows(errors):
        X = random.random((len(errors), 1))
        return X, Scorer().predict(X) ^ (random.random(len(errors)) < errors)

    model = calibrate(Scorer(), *rows(np.full(2000, 0.05)), MaxError(0.1))
    errors = np.repeat([0.1, 0.2], [5000, 1500])
    found = [monitor(model, *rows(errors)).promise.refuted_at for _ in range(draws)]
    delays = np.array([at.row - 5000 if at else np.inf for at in found])
    print(
        f"Error from 10% to 20% after 5,000 rows: refuted early in {np.mean(delays <= 0):.1%}, "
        f"within 500 more in {np.mean((delays > 0) & (delays <= 500)):.1%}, "
        f"median delay {np.median(delays):.0f}"
    )


def a_million_rows(random):
    """The time includes the model's own scoring, and every check of the rows."""
    goals = Recall(0.8), Precision(0.6), MaxError(0.02), Coverage(0.95)
    harness.print_header("columns", "roc_auc_score, s", *(f"{g.name}, times that" for g in goals))
    for width in (1, 10, 30):
        X = random.normal(size=(10**6 + 5000, width))
        y = 1 * (X.sum(axis=1) / np.sqrt(width) + random.normal(size=len(X)) > 1.8)
        model, X, y = LogisticRegression().fit(X[:5000], y[:5000]), X[5000:], y[5000:]
        calibrate(model, X[:5000], y[:5000], goals[0])  # loads the compiled code
        peer = harness.cpu_seconds(partial(roc_auc_score, y, model.predict_proba(X)[:, 1]), 1)
        ours = [harness.cpu_seconds(partial(calibrate, model, X, y, goal), 2) for goal in goals]
        harness.print_row(width, round(peer, 2), *(round(time / peer, 1) for time in ours))


MADE_UP = {"auc": auc_bound, "monitor": late_change, "speed": a_million_rows}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="without it, the made-up rows are run")
    parser.add_argument("--only", nargs="*", help="names of data sets; or auc, monitor or speed")
    parser.add_argument("--rows", type=int, default=1500, help="certifying rows")
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--checks", type=int, default=100, help="draws for our false promises")
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        if options.data:
            beside_mapie(options)
        else:
            for name in options.only or MADE_UP:
                MADE_UP[name](np.random.default_rng(0))
