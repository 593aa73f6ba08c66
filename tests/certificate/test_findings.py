"""Each finding repairs, narrows or withholds, with no flag."""

import re

import dependent
import numpy as np
import pandas as pd
import pytest
from dependent import Memoriser
from made_up import features_and_labels, loans, saved
from scipy.stats import binom
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from surefit import (
    CertifiedClassifier,
    CertifiedRegressor,
    Precision,
    Recall,
    SpanRegressor,
    SRMSearch,
    SRMTreeClassifier,
    TableEncoder,
    bounds,
    certify,
    certify_predictions,
    load,
    monitor,
)
from surefit.bounds.betting import mean_upper
from surefit.validation import repairs
from surefit.validation.checks.findings import Dependences
from surefit.validation.checks.order import Series

TREE = "fit data.csv --target outcome --model tree"


def drawn(kind, *setting, seed=0):
    return getattr(dependent, kind)(np.random.default_rng(seed), *setting)


def codes(certificate):
    return {finding.code for finding in certificate.warnings}


def tree(**settings):
    learner = make_pipeline(TableEncoder(output="coded"), SRMTreeClassifier())
    return CertifiedClassifier(learner, **settings)


def seldom(false, delta=0.05):
    return sum(false) <= binom.isf(0.001, len(false), delta)


@pytest.mark.parametrize("filled", [1.0, 0.85, 0.4])
def test_a_column_that_is_filled_for_one_class_is_left_out(cli, filled):
    table = drawn("leaking", 600, filled)
    saved(table.frame())
    result, model = cli(TREE), load("data.surefit")
    assert "reason (gives the target away)" in result.out
    wrong = model.predict(table.fresh.drop(columns="reason")) != table.truth.astype(str)
    assert wrong.mean() < model.certificate_.error_bound < 0.45
    assert "gives the target away" not in cli(TREE, "--include", "reason").out


@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray])
def test_a_copy_of_the_label_is_hidden_from_a_bare_learner(form):
    table = drawn("turning", 300, 0)
    X = form(table.X.assign(refund=table.y * np.arange(1.5, 301)))
    model = CertifiedClassifier(SRMTreeClassifier()).fit(X, table.y)
    assert "leaky_column" in codes(model.certificate_)
    assert np.mean(model.predict(form(table.fresh.assign(refund=0.0))) == table.truth) > 0.85


def test_around_another_librarys_model_a_leak_withholds():
    table = drawn("leaking", 400, 0.85)
    X = table.X.assign(reason=table.X["reason"].notna() * table.X["f3"].abs())
    model = CertifiedClassifier(LogisticRegression(), goal=Recall(0.5, 1)).fit(X, table.y)
    c = model.certificate_
    assert (c.withheld, c.error_bound, c.goal.met) == ("leaky_column", 1, False)
    assert {s.kind for s in c.statements} == {"estimate"}
    assert "guarantee" not in {entry.kind for entry in c.bounds}
    assert "confidence" not in repr(c)
    assert certify(model.estimator_, X, table.y).withheld == "leaky_column"
    assert not model.set_params(include=["reason"]).fit(X, table.y).certificate_.withheld


def test_a_rule_with_no_noise_keeps_its_column():
    X = drawn("turning", 300, 0).X
    assert tree().fit(X, X["f0"] > 0.3).certificate_.error_bound < 0.1
    either = pd.DataFrame(np.random.default_rng(0).integers(2, size=(300, 6))).add_prefix("b")
    assert tree().fit(either, either["b0"] | either["b1"]).certificate_.errors == 0
    ranges = CertifiedRegressor(SpanRegressor()).fit(X, 3 * X["f0"]).certificate_
    assert ranges.statement("rmse").value < 0.5


def test_a_column_that_is_worked_out_from_the_number_is_left_out():
    table = drawn("turning", 200, 0).of_amounts()
    y = table.y + np.random.default_rng(0).normal(size=200)
    model = CertifiedRegressor(SpanRegressor()).fit(table.X.assign(total=np.exp(y)), y)
    assert model.certificate_.statement("rmse").value > 0.8


def test_a_withheld_promise_fails_goals_and_gates_alone(cli):
    saved(drawn("oversampled", 400, 0.1, 200).frame())
    plain = cli(TREE)
    assert (plain.status, "No promise can be made" in plain.out) == (0, True)
    assert "With 95% confidence" not in plain.out + open("data.html").read()  # noqa: SIM115
    assert cli(TREE, "--require", "90%").status == cli(TREE, "--recall", "10%").status == 1
    assert cli(TREE, "--independent", "--require", "90%").status == 0


def test_schemes_that_cannot_split_again_withhold():
    table = drawn("visits", 60, 5)
    assert tree(holdout=0).fit(table.X, table.y).certificate_.withheld == "likely_groups"
    series = drawn("series", 400, 0.98)
    search = SRMSearch(LogisticRegression(), {"C": [1.0]}).fit(series.X, series.y)
    assert (search.certificate_.withheld, search.best_bound_) == ("ordered_rows", 1)


@pytest.mark.parametrize("found", [Dependences(series=Series(None, 1)), Dependences(copies=True)])
def test_a_false_alarm_costs_independent_rows_no_confidence(monkeypatch, found):
    """Here the second hold-out proves anything, so the random one must carry the promise."""
    monkeypatch.setattr("surefit.validation.hold_out.examine", lambda *_: found)
    monkeypatch.setattr(Dependences, "share", 19.9)
    false = []
    for seed in range(40):
        table = drawn("turning", 150, 0, seed=seed)
        model = CertifiedClassifier(KNeighborsClassifier(1)).fit(table.X, table.y)
        assert model.certificate_.split.chosen == "found"
        false.append(table.is_false(model))
    assert seldom(false)


def test_small_and_large_cases_are_held_out_alike():
    random, sizes = np.random.default_rng(0), np.resize([1, 6], 20_000)
    rows = np.arange(len(sizes)).repeat(sizes)
    left = rows[random.random(len(rows)) > 0.2]
    blocks = np.unique(left, return_inverse=True)[1]
    repairer = repairs.Repairer(None, None, Dependences(copies=True), np.random.RandomState(0))
    held = repairer._blocks_aside(blocks, np.arange(len(left)), 0.2, 0.3).held
    assert np.mean(sizes[np.unique(left[held])] == 1) == pytest.approx(0.5, abs=0.02)


def test_the_last_periods_own_bound_leads():
    for seed in range(5):
        table = drawn("fading", 3000, 0.25, seed=seed)
        model = table.certified(LogisticRegression(), knowing=True)
        assert not table.is_false(model)


def test_a_year_that_the_file_follows_is_a_time():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"weight": random.normal(size=400), "year": np.arange(400) // 34 + 70})
    y = X["year"] / 3 - X["weight"] + random.normal(size=400)
    c = CertifiedRegressor(Memoriser()).fit(X, y).certificate_
    assert dict(c.split) == {"kind": "time", "column": "year", "chosen": "found"}
    assert c.scope == 'like the latest ("year" 78 to 81)'


def test_a_measurement_is_never_a_group():
    table = drawn("visits", 80, 5, 0.0, 1.0, None)
    X = table.X.assign(age=np.random.default_rng(0).normal(size=len(table.y)))
    c = tree().fit(X.assign(for_customer=(X["f0"] // 1).clip(-2, 2)), table.y).certificate_
    assert (c.split.kind, "likely_groups" in codes(c)) == ("cases", False)


def test_with_time_and_groups_training_is_before_the_cut_and_of_other_groups():
    class Spy(KNeighborsClassifier):
        def fit(self, X, y):
            self.trained_ = X
            return super().fit(X, y)

    random = np.random.default_rng(0)
    X = pd.DataFrame({"shop": random.integers(40, size=800), "at": random.random(800)})
    model = CertifiedClassifier(Spy()).fit(
        X, random.random(800) < 0.5, groups=X["shop"], order=X["at"]
    )
    trained, c = model.estimator_.trained_, model.certificate_
    assert trained["at"].max() < 0.65
    assert (trained["shop"].nunique(), c.n, c.split.kind) == (24, 16, "time")


def test_no_flag_redraws_the_split(cli):
    saved(loans(300))
    held = set()
    for flags in ["", "--ignore months", "--categorical months", "--ignore home --model svm"]:
        c = cli(
            "fit data.csv --target outcome --json "
            f"{flags if 'svm' in flags else flags + ' --model tree'}"
        )
        held.add(tuple(entry["n"] for entry in c.certificate["per_class"].values()))
    assert len(held) == 1
    assert held != {
        tuple(e["n"] for e in cli(TREE, "--json", "--seed", 2).certificate["per_class"].values())
    }


def test_the_hold_out_suits_the_table_and_the_goal():
    X = np.random.default_rng(0).normal(size=(3000, 2))
    y, model = X[:, 0] + X[:, 1] ** 2 > 2.5, CertifiedClassifier(LogisticRegression())
    assert [model.fit(X[:n], y[:n]).certificate_.n for n in (300, 1000, 3000)] == [120, 300, 600]
    assert 700 < model.set_params(goal=Recall(0.95)).fit(X, y).certificate_.n <= 1500
    assert "cross-validated error" in repr(tree().fit(*features_and_labels(loans())).certificate_)


def test_blank_labels_narrow_the_headline(cli):
    frame = loans(400)
    saved(
        frame.assign(
            outcome=frame["outcome"].mask((frame["outcome"] == "late") & (frame.index % 3 > 0))
        )
    )
    assert "the error on new rows that get a label is" in " ".join(cli(TREE).out.split())


def reviewed(seed, by_score=False):
    """Of 5,000 rows, 75 flagged and 75 others get a label. The true recall is 0.76."""
    random = np.random.default_rng(seed)
    y = random.random(5000) < 0.1
    scores = random.normal(size=5000) + 2.2 * y
    flagged, truth = scores > 1.494, np.full(5000, None)
    for side in (flagged, ~flagged):
        rows = random.choice(np.flatnonzero(side), 75, replace=False)
        truth[rows] = 1 * y[rows]
    return truth, scores if by_score else 1 * flagged


def test_labels_that_follow_the_predictions_are_bounded_by_strata():
    found = [certify_predictions(*reviewed(seed), positive=1) for seed in range(60)]
    floors = np.array([c.statement("recall", 1).value for c in found])
    assert seldom(floors > 0.76)
    assert floors.mean() > 0.3
    assert np.mean([c.statement("recall", 1).observed for c in found]) == pytest.approx(
        0.78, abs=0.06
    )
    assert "that get a label" not in repr(found[0])
    truth, said = reviewed(0)
    naive = certify_predictions(truth[truth != None].astype(int), said[truth != None])  # noqa: E711
    assert naive.statement("recall", 1).value > 0.76


def test_a_recall_goal_by_strata_and_what_is_withheld():
    cuts = []
    for seed in range(15):
        truth, scores = reviewed(seed, by_score=True)
        goal = certify_predictions(truth, scores=scores, goal=Recall(0.3, 1)).goal
        cuts.append(goal.threshold if goal.met else -np.inf)
    assert seldom(np.array(cuts) > 2.2 + 0.524)
    assert np.isfinite(cuts).mean() > 0.5
    assert certify_predictions(truth, scores=scores, goal=Precision(0.5, 1)).withheld


def test_random_labels_keep_the_plain_bound(cli):
    random = np.random.default_rng(0)
    truth = random.integers(2, size=2000)
    guess, blank = truth ^ (random.random(2000) < 0.2), random.random(2000) < 0.8
    saved(pd.DataFrame({"truth": np.where(blank, "", truth), "guess": guess}))
    command = "certify data.csv --target truth --predicted guess --json"
    c = cli(command).certificate
    assert c["error_bound"] == bounds.binomial_upper(c["errors"], c["n"], 1 - 0.95)
    saved(pd.DataFrame(dict(zip(["truth", "guess"], reviewed(0), strict=True))))
    assert cli(command).certificate["method"] == "strata_upper"


def scored_cases(seed, shuffled):
    random = np.random.default_rng(seed)
    y = random.random(200) < 0.5
    scores, rows = random.normal(size=200) + 2 * y - 1, np.arange(1000) // 5
    rows = random.permutation(rows) if shuffled else rows
    return 1 * y[rows], scores[rows]


@pytest.mark.parametrize("scored", [True, False])
def test_copies_in_a_file_of_predictions_count_once(scored):
    def false(**more):
        for seed in range(60):
            y, scores = scored_cases(seed, shuffled=scored)
            c = certify_predictions(y, 1 * (scores > 0), scores=scores if scored else None, **more)
            yield c.error_bound < 0.1587

    assert seldom(list(false()))
    assert not seldom(list(false(independent=True)))


@pytest.mark.parametrize("by", [["y"], ["score"], ["y", "score"], ["said", "y"]])
def test_sorting_a_file_of_predictions_is_harmless(by):
    y, scores = (part[::5] for part in scored_cases(0, shuffled=False))
    rows = pd.DataFrame({"y": y, "score": scores, "said": 1 * (scores > 0)}).sort_values(by)
    c = certify_predictions(
        rows["y"], rows["said"], scores=rows["score"] if "score" in by else None
    )
    assert (c.method, c.warnings) == ("binomial_upper", ())


@pytest.mark.parametrize("visits", [1, 3])
def test_later_visits_of_training_patients_certify_nothing(cli, visits):
    random = np.random.default_rng(0)
    own, labels = random.normal(size=(500, 5)), random.choice(["a", "b"], 500)

    def seen(who):
        X = pd.DataFrame(own[who] + 0.1 * random.normal(size=(len(who), 5))).add_prefix("f")
        return X.assign(patient_id=[f"P{k}" for k in who], outcome=labels[who])

    saved(seen(random.permutation(np.arange(300).repeat(visits))))
    cli(TREE, "--ignore", "patient_id")
    mixed = cli("certify data.surefit --json", saved(seen(np.arange(500)), "mixed.csv"))
    assert "training_groups" in mixed.codes
    assert mixed.certificate["n"] < 330
    own[:] = random.normal(size=own.shape)  # other people, numbered afresh
    if visits == 1:
        fresh = cli("certify data.surefit --json", saved(seen(np.arange(300)), "fresh.csv"))
        assert fresh.certificate["n"] == 300


def test_a_rival_is_compared_on_rows_that_it_never_saw():
    (X, y), model = features_and_labels(drawn("turning", 900, 0).frame()), SRMTreeClassifier()
    model.fit(X[:300], y[:300])
    rival = CertifiedClassifier(KNeighborsClassifier(1)).fit(X[300:600], y[300:600])
    mixed = certify(model, X[330:], y[330:], rival=rival).comparison
    unseen = certify(model, X[330:], y[330:], rival=rival.predict(X[330:])).comparison
    assert mixed.only_model_wrong < unseen.only_model_wrong
    with pytest.raises(ValueError, match="rival was trained"):
        certify(model, X[300:600], y[300:600], rival=rival)


def test_the_printed_cut_keeps_the_same_rows():
    random = np.random.default_rng(0)
    y = random.random(3000) < 0.4
    scores = 1 - 10 ** (-8 - y - 0.5 * random.normal(size=3000).clip(-4, 4))
    c = certify_predictions(1 * y, scores=scores, goal=Precision(0.9, 1))
    printed = float(re.search(r"a score of (\S+) or more", " ".join(repr(c).split()))[1])
    assert np.array_equal(scores >= printed, scores >= c.goal.threshold)


@pytest.mark.parametrize("seed", range(4))
def test_the_level_that_an_unmet_goal_names_is_then_met(seed):
    y, scores = (part[::5] for part in scored_cases(seed, shuffled=False))
    best = certify_predictions(y, scores=scores, goal=Precision(0.99, 1)).goal.best_level
    for level, met in [(best, True), (round(best + 0.001, 3), False)]:
        assert (
            certify_predictions(y, scores=scores, goal=Precision(level, 1), models_tried=2).goal.met
            == met
        )


@pytest.mark.parametrize("copied", [False, True])
def test_monitor_bets_once_for_each_run(copied):
    random = np.random.default_rng(0)

    def rows(n, noise, size=1):
        X = (
            random.normal(size=(n * size, 2))
            if not copied
            else random.normal(size=(n, 2)).repeat(size, 0)
        )
        return X, (X[:, 0] > 0) != (random.random(n) < noise).repeat(size)

    model = CertifiedClassifier(SRMTreeClassifier()).fit(*rows(5000, 0.08))
    limit = model.certificate_.error_bound
    assert seldom([monitor(model, *rows(300, limit - 0.02, 5)).refuted for _ in range(25)])
    assert monitor(model, *rows(300, 3 * limit, 5)).refuted


def test_predict_marks_a_batch_that_has_drifted(cli):
    saved(loans(600))
    cli(TREE)
    new = loans(200, 1)
    for rows, share in [
        (new, None),
        (new.assign(income=new["income"] * 2), 0),
        (new.assign(home=new["home"].mask(new.index < 10, "Boat")), 0.95),
    ]:
        cli("predict data.surefit --out said.csv", saved(rows, "new.csv"))
        marks = pd.read_csv("said.csv").get("covered")
        assert share == (None if marks is None else marks.mean())


@pytest.mark.parametrize("spread", [0.0, 0.3, 30.0])
@pytest.mark.parametrize("n", [5, 20, 200])
def test_the_bet_on_groups_holds_whatever_their_spread(n, spread):
    random = np.random.default_rng(0)
    rates = (
        random.beta(0.2 * spread, 0.8 * spread, (400, n))
        if spread
        else 1.0 * (random.random((400, n)) < 0.2)
    )
    limits = np.array([mean_upper(losses, 0.1) for losses in rates])
    assert seldom(limits < 0.2, 0.1)
    assert not seldom(rates.mean(axis=1) < 0.2, 0.1)
    if spread > 1:
        assert limits.mean() < 0.85 * bounds.kl_upper(0.2 * n, n, 0.1) or n == 5
