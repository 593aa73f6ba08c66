"""`monitor`, in Python and on the command line."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import features_and_labels, loans, saved
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from surefit import CertifiedClassifier, TableEncoder, monitor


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
    model = CertifiedClassifier(steps).fit(*shops(500, 0))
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
    assert not monitor(grouped, *rows(len(groups), groups < 50, seed=1), groups).refuted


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
