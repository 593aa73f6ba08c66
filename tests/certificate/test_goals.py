"""Goals as a user meets them: in Python around any model, and on the command line."""

import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from made_up import blobs, features_and_labels, loans, saved
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import surefit
from surefit import (
    CertifiedClassifier,
    Coverage,
    MaxError,
    Precision,
    Recall,
    SpanClassifier,
    calibrate,
    certify,
)

QUIET = {"iterations": 30, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
FIT = "fit data.csv --target outcome --model span"


def rare(n=1500, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 3))
    return X, 1 * (X[:, 0] + X[:, 1] + random.normal(0, 0.6, n) > 1.5)


def scored(n=1000):
    X, y = rare(n)
    return pd.DataFrame({"truth": y, "risk": X[:, 0] + X[:, 1], "side": X[:, 2] > 0})


def booster(X, y, **settings):
    settings = {"objective": "binary", "verbose": -1, "num_threads": 1} | settings
    return lightgbm.train(settings, lightgbm.Dataset(X, y), 20)


@pytest.mark.parametrize(
    "train",
    [
        lambda X, y: CatBoostClassifier(**QUIET).fit(X, y),
        lambda X, y: lightgbm.LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1).fit(X, y),
        lambda X, y: LinearSVC().fit(X, y),
        booster,
    ],
    ids=["CatBoost", "LightGBM", "decision_function", "Booster"],
)
def test_any_model_with_scores_gets_a_rule_and_an_auc(train):
    model, (X, y), (new, truth) = train(*rare()), rare(seed=1), rare(20_000, seed=2)
    auc = certify(model, X, y).statement("auc")
    assert (auc.kind, auc.label) == ("guarantee", 1)
    assert 0.85 < auc.value < auc.observed
    ruled = calibrate(model, X, y, Recall(0.9))
    flags = ruled.predict(new) == 1
    assert ruled.certificate_.goal.met
    assert flags[truth == 1].mean() >= 0.9
    assert flags.mean() < 0.4


def test_a_booster_of_several_classes_gives_sets():
    X, y = blobs(3000, 3, spread=2.5)
    model = booster(X[:1000], y[:1000], objective="multiclass", num_class=3)
    sets = calibrate(model, X[1000:2000], y[1000:2000], Coverage(0.95)).predict_set(X[2000:])
    assert sets[np.arange(1000), y[2000:]].mean() >= 0.94
    assert 1 < sets.sum(axis=1).mean() < 3


def test_catboost_is_fitted_with_its_categories_and_its_fit_parameters():
    X, y = features_and_labels(loans(900))
    for model, given in [
        (CatBoostClassifier(cat_features=["home"], **QUIET), {}),
        (CatBoostClassifier(**QUIET), {"cat_features": ["home"]}),
        (make_pipeline("passthrough", CatBoostClassifier(cat_features=[2], **QUIET)), {}),
    ]:
        fitted = CertifiedClassifier(model, goal=Recall(0.8, "late")).fit(X, y, **given)
        assert fitted.certificate_.goal.met
        assert fitted.score(X, y) > 0.85


def test_fit_parameters_are_split_with_the_rows_and_may_not_peek():
    (X, y), other = rare(), rare(300, seed=1)
    model = CertifiedClassifier(CatBoostClassifier(**QUIET))
    assert not model.fit(X, y, eval_set=other).certificate_.withheld
    with pytest.raises(ValueError, match="eval_set holds rows of X"):
        model.fit(X, y, eval_set=(X, y))
    model = CertifiedClassifier(lightgbm.LGBMClassifier(n_estimators=2, verbose=-1, n_jobs=1))
    plain = model.fit(X, y).predict_proba(X)
    with pytest.raises(ValueError, match="init_model is already trained"):
        model.fit(X, y, init_model=model.estimator_)
    assert not np.allclose(model.fit(X, y, init_score=X[:, 0]).predict_proba(X), plain)


@pytest.mark.parametrize(
    "goal", [Recall(0.8), Precision(0.6), MaxError(0.1), Coverage(0.97)], ids=lambda g: g.name
)
def test_the_rule_is_saved_with_the_model(goal, tmp_path):
    X, y = rare()
    model = CertifiedClassifier(SpanClassifier(), holdout=0.4, goal=goal).fit(X, y)
    surefit.save(model, tmp_path / "m")
    loaded = surefit.load(tmp_path / "m")
    assert model.certificate_.goal.met
    assert loaded.certificate_ == model.certificate_
    assert (loaded.predict_set(X) == model.predict_set(X)).all()
    assert (loaded.predict(X) == model.predict(X)).all()
    assert (loaded.goal.name, loaded.goal.level) == (goal.name, goal.level)


def test_predict_follows_the_threshold_and_more_models_tried_lower_it():
    (X, y), fresh = rare(), rare(seed=1)
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    ruled = calibrate(model, *fresh, Recall(0.8))
    threshold = ruled.certificate_.goal.threshold
    assert (ruled.predict(X) == (model.predict_proba(X)[:, 1] >= threshold)).all()
    assert calibrate(model, *fresh, Recall(0.8), models_tried=50).rule_.threshold < threshold


def test_the_rows_that_chose_a_rule_cannot_certify_it_again():
    fresh = rare(seed=1)
    ruled = calibrate(LogisticRegression().fit(*rare()), *fresh, Precision(0.6))
    with pytest.raises(ValueError, match="never seen"):
        certify(ruled, *fresh)
    again = certify(ruled, *rare(seed=2)).statements[0]
    assert (again.name, again.kind) == ("precision", "guarantee")


def test_copies_do_not_meet_a_goal_that_their_originals_cannot():
    X, y = rare(60, seed=3)
    model = LogisticRegression().fit(*rare())
    assert not calibrate(model, X.repeat(10, 0), y.repeat(10), Recall(0.9)).certificate_.goal.met


@pytest.mark.parametrize(
    ("make", "mention"),
    [
        (lambda: Recall(80), "0.8"),
        (lambda: CertifiedClassifier(LinearSVC(), goal="recall").fit(*rare()), "Recall"),
        (lambda: CertifiedClassifier(LinearSVC(), 0, goal=Recall(0.8)).fit(*rare()), "hold-out"),
        (lambda: CertifiedClassifier(LinearSVC(), goal=Recall(0.8, "x")).fit(*rare()), "labels"),
        (lambda: CertifiedClassifier(LinearSVC(), decide="cost").fit(*rare()), "costs"),
    ],
)
def test_a_goal_that_makes_no_sense_is_refused(make, mention):
    with pytest.raises(ValueError, match=mention):
        make()


def test_a_goal_leads_the_output_and_predict_adds_the_score(cli):
    saved(loans(900))
    result = cli(f"{FIT} --recall 80% --positive LATE --by home")
    assert 'With 95% confidence, it catches at least 80% of new "late" rows.' in result.out
    assert all(word in result.out for word in ("home", "caught", "flagged"))
    cli("predict data.surefit data.csv --out p.csv")
    out, goal = pd.read_csv("p.csv"), cli("show data.surefit --json").certificate["goal"]
    assert list(out) == ["prediction", "score"]
    assert ((out.prediction == "late") == (out.score >= goal["threshold"])).all()


def test_abstentions_are_empty_and_sets_are_listed(cli):
    saved(loans(1500))
    assert cli(f"{FIT} --max-error 4% --holdout 0.5").status == 0
    cli("predict data.surefit data.csv --out p.csv")
    assert 0 < pd.read_csv("p.csv").prediction.isna().mean() < 0.5
    assert cli(f"{FIT} --coverage 98%").status == 0
    cli("predict data.surefit data.csv --out p.csv")
    assert set(pd.read_csv("p.csv")["set"]) == {"late", "repaid", "late|repaid"}


@pytest.mark.parametrize("flag", ["--recall 99%", "--precision 99.9%", "--max-error 0.1%"])
def test_an_unmet_goal_promises_nothing_and_says_what_would_do(cli, tmp_path, flag):
    saved(loans(400))
    result = cli(f"{FIT} {flag} --json")
    c = json.loads(result.out)["certificate"]
    assert (result.status, c["goal"]["met"], c["statements"][0]["kind"]) == (1, False, "estimate")
    assert c["goal"]["more_rows"] > 0
    assert 0 < c["goal"]["best_level"] < 1
    shown = cli("show data.surefit").out
    assert "not met" in shown
    assert "With 95% confidence" not in shown


def test_goals_work_with_groups_and_time(cli):
    saved(loans(1200).assign(branch=np.arange(1200) // 2, day=np.arange(1200)))
    grouped = cli(f"{FIT} --recall 70% --group branch --ignore day")
    assert "averaged over groups" in grouped.out
    timed = cli(f"{FIT} --precision 70% --time day --ignore branch --json").certificate
    periods = [s for s in timed["statements"] if s.get("column") == "time period"]
    assert timed["goal"]["met"]
    assert [s["name"] for s in periods] == ["error", "precision"] * 4
    assert timed["subgroups"] == {}


def test_costs_decide_only_when_asked(cli):
    saved(loans(900))
    costs = [
        cli(f"{FIT} --cost late,repaid,20 --json {more}").certificate["cost"]["mean"]
        for more in ("", "--decide cost")
    ]
    assert costs[1] < 0.8 * costs[0]
    cli("predict data.surefit data.csv --proba --out p.csv")
    out = pd.read_csv("p.csv")
    assert (
        (out.prediction == "late") == (20 * out.probability_late > out.probability_repaid)
    ).all()


def test_a_column_of_scores_is_certified(cli):
    frame = scored()
    saved(frame)
    certify = "certify data.csv --target truth --score risk"
    c = cli(f"{certify} --json").certificate
    assert (c["error_bound"], c["statements"][0]["name"]) == (None, "auc")
    assert c["statements"][0]["observed"] == pytest.approx(roc_auc_score(frame.truth, frame.risk))
    goal = cli(f"{certify} --recall 80% --by side --json").certificate["goal"]
    assert (frame.risk[frame.truth == 1] >= goal["threshold"]).mean() > 0.8
    saved(frame.assign(truth=frame.truth.map({0: "stays", 1: "leaves"})))
    cli(certify).assert_refused("--positive")
    assert cli(f"{certify} --positive leaves --json").certificate["statements"][0]["value"] > 0.85


@pytest.mark.parametrize(
    ("requirements", "status"),
    [
        (["recall>=80%", "auc>=0.8"], 0),
        (["recall>=80%", "auc>=0.999"], 1),
        (["recall>=90%"], 1),
        (["precision>=1%"], 1),  # an estimate, at a cut that was chosen for recall
        (["recall<=80%"], 2),
        (["luck>=1%"], 2),
    ],
)
def test_a_gate_passes_on_guarantees_alone(cli, requirements, status):
    saved(scored())
    gates = [part for text in requirements for part in ("--require", text)]
    assert cli("certify data.csv --target truth --score risk --recall 80%", *gates).status == status


def test_adding_rows_until_the_bound_passes_costs_a_little(cli):
    frame = scored()
    saved(frame.assign(guess=1 * (frame.risk > 1.5)))
    certify = "certify data.csv --target truth --predicted guess --json"
    plain, anytime = (cli(certify, *more).certificate for more in ([], ["--anytime"]))
    assert plain["error_bound"] < anytime["error_bound"] < plain["error_bound"] + 0.03


def test_a_saved_model_gets_a_new_rule_from_fresh_rows(cli):
    saved(loans(400))
    saved(loans(600, seed=1), "fresh.csv")
    cli(FIT)
    assert cli("certify data.surefit fresh.csv --recall 95% --out ruled.surefit").status == 0
    assert "catches at least 95%" in cli("show ruled.surefit").out


def test_plan_says_how_many_rows_a_goal_needs(cli):
    plan = cli("plan --recall 80% --share 10% --json").json
    assert (plan["counted_rows"], plan["n"]) == (14, 140)  # 0.8 ** 14 < 0.05 < 0.8 ** 13
