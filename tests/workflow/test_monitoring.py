"""`monitor`, in Python and on the command line."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from known_truth import Given, population
from made_up import features_and_labels, loans, reviews, saved
from scipy.stats import binom
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import surefit
from surefit import (
    CertifiedClassifier,
    CertifiedRegressor,
    Coverage,
    MaxError,
    Precision,
    Recall,
    SpanClassifier,
    SRMTreeClassifier,
    TableEncoder,
    calibrate,
    monitor,
)
from surefit.api.certify import recertified
from surefit.model.external import ScoringClassifier
from surefit.risk.goals import Request


def rows(n, noise=0.1, seed=0):
    """The label is the sign of x0, flipped with a known chance."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 3))
    X[:, 0] += 3 * np.sign(X[:, 0])
    return X, 1 * ((X[:, 0] > 0) ^ (random.random(n) < noise))


@pytest.fixture(scope="module")
def model():
    return CertifiedClassifier(LogisticRegression(), 0.5).fit(*rows(6000))


def test_a_kept_promise_and_steady_rows_seldom_raise_an_alarm(model):
    limit = model.certificate_.error_bound
    verdicts = [monitor(model, *rows(1000, limit, seed)) for seed in range(1, 81)]
    assert np.mean([v.refuted for v in verdicts]) <= 0.05
    assert not any(v.drifted or v.columns for v in verdicts)
    assert np.mean([v.promise.observed > limit for v in verdicts]) > 0.3  # the naive alarm


def promised(kind):
    """A model whose promise is a level of 80%, and a source of rows that lose at a given rate."""
    random, (X, y) = np.random.default_rng(0), population(3, 6000)
    if kind == "ranges":
        model = LinearRegression().fit(X, X[:, 0])
        model = calibrate(model, X[:500], X[:500, 0] + random.normal(size=500), Coverage(0.8))
        y = np.where(random.random(len(y)) < 0.5, model.predict(X), 100)
        counted, lost = True, y == 100
    else:
        goal = {"recall": Recall(0.8, 1), "precision": Precision(0.8, 0), "sets": Coverage(0.8)}
        goal = goal.get(kind, MaxError(0.2))
        model = calibrate(Given(np.arange(3)), X, y, goal, repeats="natural")
        answers, sets = model.predict(X), model.predict_set(X)
        counted = {"recall": y == 1, "precision": answers == 0, "sets": True}
        counted, lost = counted.get(kind, ~sets.all(axis=1)), ~sets[np.arange(len(y)), y]
    assert model.certificate_.goal.met
    counted = np.broadcast_to(counted, len(y))

    def draw(rates):
        rows = random.integers(len(y), size=len(rates))
        losing = random.random(len(rates)) < rates
        for side in (True, False):
            swapped = counted[rows] & (losing == side)
            rows[swapped] = random.choice(np.flatnonzero(counted & (lost == side)), swapped.sum())
        return X[rows], y[rows], counted[rows], lost[rows]

    return model, draw


@pytest.mark.parametrize("kind", ["recall", "precision", "answers", "sets", "ranges"])
def test_each_promise_is_tested_in_its_own_unit_however_often_one_looks(kind):
    model, draw = promised(kind)
    ours, naive = [], []
    for _ in range(60):  # the promise is only just kept
        X, y, counted, lost = draw(np.full(1500, 0.2))
        ours.append(monitor(model, X, y).refuted)
        losses = lost[counted].cumsum()
        naive.append(binom.sf(losses - 1, np.arange(1, len(losses) + 1), 0.2).min() < 0.05)
    assert sum(ours) <= binom.ppf(0.95, 60, 0.05) < sum(naive)

    X, y, counted, lost = draw(np.repeat([0.15, 0.6], 1500))
    promise, rate = monitor(model, X, y).promise, lost[counted].mean()
    assert (promise.name, promise.n) == (model.certificate_.statements[0].name, counted.sum())
    seen, limit = (rate, 0.2) if kind == "answers" else (1 - rate, 0.8)
    assert (promise.observed, promise.limit) == (pytest.approx(seen), limit)
    row = promise.refuted_at.row
    assert (row > 1500, counted[row - 1], lost[row - 1]) == (True, True, True)


def test_a_doubled_error_is_mostly_found_within_500_rows():
    ruled = calibrate(LogisticRegression().fit(*rows(500)), *rows(2000, 0.05, 1), MaxError(0.1))
    noise = np.repeat([0.1, 0.2], [5000, 500])
    found = [monitor(ruled, *rows(5500, noise, seed)).promise.refuted_at for seed in range(2, 22)]
    assert sum(at is not None and at.row > 5000 for at in found) >= 15


def test_an_unmet_goal_leaves_nothing_to_refute():
    unmet = calibrate(LogisticRegression().fit(*rows(500)), *rows(50, seed=1), Recall(0.99))
    verdict = monitor(unmet, *rows(500, 1, seed=2))
    assert (verdict.promise, verdict.refuted) == (None, False)


def test_a_promise_of_the_auc_is_tested_on_pairs():
    scorer = ScoringClassifier(LinearRegression().fit(*rows(500)), np.arange(2), probable=False)
    model = recertified(scorer, *rows(2000, seed=1), Request(0.95), repeats="check")
    X, y = rows(4000, seed=2)
    kept = monitor(model, X, y)
    assert (kept.promise.name, kept.refuted) == ("auc", False)
    assert kept.promise.observed == pytest.approx(roc_auc_score(y, X[:, 0]), abs=0.03)
    assert "pairs, the AUC is" in " ".join(repr(monitor(model, *rows(900, 0.3, 3))).split())
    assert monitor(model, *rows(900, 0.3, 3)).refuted


def test_scores_drift_where_no_single_column_does(tmp_path):
    def drawn(n, seed, sign=1):
        X = np.random.default_rng(seed).normal(size=(n, 2))
        X[:, 1] = sign * 0.8 * X[:, 0] + 0.6 * X[:, 1]
        return X, X.sum(axis=1)

    X, y = drawn(1000, 0)
    classifier = CertifiedClassifier(SRMTreeClassifier(), 0.5).fit(X, np.digitize(y, [-1, 1]))
    surefit.save(classifier, tmp_path / "m")
    for model in (surefit.load(tmp_path / "m"), CertifiedRegressor(LinearRegression()).fit(X, y)):
        assert not any(monitor(model, drawn(500, seed)[0]).drifted for seed in range(1, 9))
        verdict = monitor(model, drawn(500, 1, sign=-1)[0])
        assert (verdict.drifted, verdict.columns, verdict.scores.drifted) == (True, [], True)


def test_a_text_column_drifts_by_its_words():
    model = CertifiedClassifier(SpanClassifier()).fit(*reviews(400))
    X, y = reviews(400, seed=1)
    assert not monitor(model, X, y).drifted
    verdict = monitor(model, X.assign(review=X["review"].str.replace("wine", "beer")))
    assert (verdict.columns, verdict.shifts[0].question) == (["review"], 'a text with "wine"')


def test_columns_are_found_by_name_and_labels_may_be_missing():
    class ByName(LogisticRegression):
        def decision_function(self, X):
            return super().decision_function(X[list("abc")])

    X, y = rows(3000)
    X = pd.DataFrame(X, columns=list("abc"))
    model = calibrate(ByName().fit(X[:500], y[:500]), X[500:2000], y[500:2000], Recall(0.8, 1))
    partly = np.where(np.arange(1000) < 400, np.nan, 1 - y[2000:])
    verdict = monitor(model, X[2000:][list("cba")], partly)
    assert (verdict.drifted, verdict.rows) == (False, 1000)
    assert verdict.promise.n == np.sum(partly == 1)
    assert 400 < verdict.promise.refuted_at.row < 450


def test_rows_sorted_by_score_are_no_change():
    model, draw = promised("recall")
    X, y, *_ = draw(np.full(3000, 0.2))
    order = np.argsort(-X[:, 1])  # every miss comes last
    verdict = monitor(model, X[order], y[order])
    assert (verdict.refuted, [w.code for w in verdict.warnings]) == (False, ["sorted_rows"])


def test_a_late_change_is_found_where_the_overall_rate_hides_it(model):
    X, y = rows(5500, np.repeat([0.08, 0.25], [5000, 500]), seed=1)
    verdict = monitor(model, X, y)
    assert (verdict.refuted, verdict.drifted) == (True, False)
    assert verdict.promise.observed == np.mean(model.predict(X) != y) < verdict.promise.limit
    row = verdict.promise.refuted_at.row
    assert 5000 < row <= 5500
    assert monitor(model, X[:row], y[:row]).refuted
    assert not monitor(model, X[: row - 1], y[: row - 1]).refuted
    assert f"refuted at row {row:,} of X" in " ".join(repr(verdict).split())


def test_drift_names_its_column_and_says_what_moved(model):
    X, _ = rows(2000, seed=1)
    X[:, 2] += 1
    verdict = monitor(model, X)
    assert (verdict.drifted, verdict.refuted, verdict.columns) == (True, False, ["x2"])
    worst = verdict.shifts[0]
    mark = float(worst.question.removeprefix("below "))
    assert worst.now == pytest.approx(np.mean(X[:, 2] < mark), abs=0.002)
    assert worst.shift == pytest.approx(0.38, abs=0.04)
    assert json.loads(json.dumps(verdict.to_dict()))["columns"] == ["x2"]


def test_new_categories_are_drift_only_beyond_their_usual_share():
    def shops(n, seed, prefix="shop"):
        X, y = rows(n, seed=seed)
        names = np.random.default_rng(seed).zipf(1.3, n) % 700
        return pd.DataFrame({"x": X[:, 0], "shop": [f"{prefix} {name}" for name in names]}), y

    steps = make_pipeline(TableEncoder(), LogisticRegression())
    model = CertifiedClassifier(steps, 0.2).fit(*shops(500, 0))
    assert not any(monitor(model, shops(2000, seed)[0]).drifted for seed in range(1, 6))
    (worst, _) = monitor(model, shops(200, 1, "outlet")[0]).shifts
    assert (worst.name, worst.drifted, worst.question) == ("shop", True, "an unknown value")


def test_rows_sorted_by_label_are_no_change(model):
    X, y = rows(3000, 0, seed=1)
    y[np.flatnonzero(y == 1)[:250]] = 0  # a twelfth are wrong, all of one class
    order = np.lexsort((np.arange(len(y)), y))
    verdict = monitor(model, X[order], y[order])
    assert not verdict.refuted
    assert [w.code for w in verdict.warnings] == ["sorted_rows"]


def test_a_few_rare_rows_sorted_last_are_no_change():
    X, y = rows(4000, 0)
    model = calibrate(LogisticRegression().fit(X, y), X, y, MaxError(0.01))
    X = np.abs(rows(2000, 0, seed=1)[0])
    verdict = monitor(model, X, 1 * (np.arange(2000) < 1991))  # nine misses, all at the end
    assert (verdict.refuted, [w.code for w in verdict.warnings]) == (False, ["sorted_rows"])


def test_near_copies_count_once_as_they_did_in_the_certificate():
    def copied(n, seed):
        X, y = rows(n, seed=seed)
        X = np.column_stack([X, np.random.default_rng(seed + 9).normal(size=(n, 5))]).repeat(5, 0)
        return X + np.random.default_rng(seed).normal(0, 0.001, X.shape), y.repeat(5)

    model = CertifiedClassifier(LogisticRegression(), repeats="copies").fit(*copied(600, 0))
    assert monitor(model, *copied(300, 1)).promise.n == 300


def test_groups_are_tested_in_their_own_unit(model):
    X, y = rows(3000)
    grouped = CertifiedClassifier(LogisticRegression(), 0.5).fit(X, y, groups=np.arange(3000) // 3)
    groups = np.append(np.arange(200), np.full(400, 200))  # one huge group, all of it wrong
    X, y = rows(600, groups == 200, seed=1)
    verdict = monitor(grouped, X, y, groups)
    assert (verdict.promise.n, verdict.promise.observed) == (201, 1 / 201)
    assert not verdict.refuted
    assert monitor(model, X, y).refuted
    assert monitor(grouped, X, 1 - y, groups).refuted
    with pytest.raises(ValueError, match="about groups"):
        monitor(grouped, X, y)

    # Shuffled, the small groups end first. That they are the worse ones is no change.
    groups = np.repeat(np.arange(600), np.where(np.arange(600) < 50, 1, 20))
    groups = np.random.default_rng(0).permutation(groups)
    verdict = monitor(grouped, *rows(len(groups), groups < 50, seed=1), groups)
    assert (verdict.refuted, [w.code for w in verdict.warnings]) == (False, ["interleaved_groups"])


def test_bad_input(model):
    X, y = rows(50)
    for arguments, message in [
        ((LogisticRegression().fit(X, y), X), "no certificate"),
        ((model, X, y[:-1]), "49 values"),
        ((model, X, np.where(y, "yes", "no")), 'but not "no" and "yes"'),
        ((model, X, y, y), "about rows"),
        ((model, X[:0]), "no rows"),
        ((model, X[:, :2]), "3 "),
    ]:
        with pytest.raises(ValueError, match=message):
            monitor(*arguments)


@pytest.fixture
def fitted(cli):
    assert cli("fit", saved(loans(1500)), "--target", "outcome", "--model", "tree").status == 0


def test_the_command_exits_1_on_either_alarm(cli, fitted):
    sound, broken = loans(400, seed=1), loans(400, seed=2)
    broken.loc[200:, "outcome"] = "late"
    saved(sound, "a.csv"), saved(broken, "b.csv")
    saved(features_and_labels(sound)[0].assign(home="Rent"), "<c>.csv")

    quiet = cli("monitor data.surefit a.csv --json").json
    assert (quiet["drifted"], quiet["refuted"], quiet["promise"]["n"]) == (False, False, 400)

    result = cli("monitor data.surefit a.csv b.csv --json")
    found = json.loads(result.out)
    assert (result.status, found["refuted"], found["drifted"]) == (1, True, False)
    assert found["promise"]["refuted_at"]["source"] == "b.csv"
    assert 202 <= found["promise"]["refuted_at"]["row"] < 260

    result = cli("monitor data.surefit a.csv <c>.csv --report r.html")
    assert result.status == 1
    assert '"home" looks unlike' in result.out
    page = Path("r.html").read_text("utf-8")
    assert "&lt;c&gt;.csv" in page
    assert "Rows 361 to 400" in page


def test_the_command_watches_a_goal_and_a_range(cli):
    saved(loans(900))
    fresh = loans(600, seed=1)
    saved(fresh, "a.csv"), saved(fresh.assign(outcome="late", income=fresh.income + 9), "b.csv")
    for fit, claim in [
        ("--target outcome --recall 80% --positive late", 'catches at least 80% of new "late"'),
        ("--target income --ignore outcome", 'at least 90% of new "income" values'),
    ]:
        cli(f"fit data.csv --model span {fit}")
        assert cli("monitor data.surefit a.csv").status == 0
        result = cli("monitor data.surefit a.csv b.csv --report r.html")
        assert result.status == 1
        assert all(part in " ".join(result.out.split()) for part in (claim, "of b.csv. The chance"))
        assert "Promised at least" in Path("r.html").read_text("utf-8")


def test_only_the_latest_file_need_drift(cli, fitted):
    saved(loans(3000, seed=1), "a.csv"), saved(loans(100, seed=2).assign(income=None), "b.csv")
    found = json.loads(cli("monitor data.surefit a.csv b.csv --json").out)
    assert (found["columns"], found["shifts"][0]["question"]) == (["income"], "missing")
    assert [batch["drifted"] for batch in found["batches"]] == [False, True]


def test_labels_may_be_missing_or_spelled_otherwise(cli, fitted):
    frame = loans(300, seed=1)
    partly = frame.assign(outcome=frame["outcome"].str.upper().where(frame.index < 100))
    found = cli("monitor data.surefit --json", saved(partly, "a.csv")).json
    plain = cli("monitor data.surefit --json", saved(frame[:100], "b.csv")).json
    assert (found["rows"], found["promise"]) == (300, plain["promise"])
    for unlabelled in (frame.assign(outcome=pd.NA), frame.drop(columns="outcome")):
        result = cli("monitor data.surefit", saved(unlabelled, "c.csv"))
        assert (result.status, "not tested" in " ".join(result.out.split())) == (0, True)


def test_the_command_refuses_bad_input(cli, fitted):
    saved(loans(50, seed=1), "a.csv")
    cli("monitor data.surefit").assert_refused("DATA...")
    cli("monitor data.surefit a.csv ./a.csv").assert_refused("twice")
    cli("monitor data.surefit a.csv --target outcom").assert_refused('Did you mean "outcome"')
    cli("monitor data.surefit a.csv --report a.csv").assert_refused("also read")
    cli("monitor data.surefit", saved(loans(9).drop(columns="months"))).assert_refused("months")
    cli("monitor data.surefit", saved(loans(9)[:0])).assert_refused("no rows")
