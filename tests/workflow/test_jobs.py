"""Whole jobs in the user's own measure, from the command line and from Python."""

import json
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from made_up import features_and_labels, loans, saved
from sklearn.linear_model import LinearRegression, LogisticRegression

from surefit import (
    Budget,
    CertifiedClassifier,
    Profit,
    calibrate,
    certify,
    certify_predictions,
    load,
    monitor,
    write_report,
)

FIT = "fit data.csv --target outcome --model tree"
MONEY = f"{FIT} --positive late --benefit size --spend 30"


def sized(n, seed=0):
    return loans(n, seed).assign(size=np.random.default_rng(seed).lognormal(4.5, 0.6, n).round())


def said(result):
    return " ".join(result.out.split())


def test_a_campaign_earns_what_it_promises_everywhere(cli):
    saved(sized(1500))
    result, fresh = cli(MONEY, "--require", "profit>=1"), sized(4000, 1)
    assert (result.status, "flags earns at least" in said(result)) == (0, True)
    model = load("data.surefit")
    flagged, earned = (
        model.predict(fresh) == "late",
        (fresh["outcome"] == "late") * fresh["size"] - 30,
    )
    assert 1 < model.certificate_.headline.value < (flagged * earned).mean() - max(earned.mean(), 0)
    assert not flagged[fresh["size"] <= 30].any()
    page = Path("data.html").read_text()
    assert ("Passed" in page, "profit for each 1,000 rows" in page) == (True, True)

    cli("export data.surefit --to sql --out model.sql")
    with duckdb.connect() as database:
        database.register("data", fresh)
        answers = database.sql(Path("model.sql").read_text()).df()["prediction"]
    assert np.array_equal(answers == "late", flagged)

    assert not monitor(model, fresh, fresh["outcome"]).refuted
    assert monitor(model, fresh, fresh["outcome"].to_numpy()[::-1]).refuted


def test_an_amount_need_not_be_learnt_from(cli):
    saved(sized(600))
    assert cli(MONEY, "--ignore", "size").status == 0
    cli("predict data.surefit", saved(loans(5), "new.csv")).assert_refused('no column "size"')


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--benefit 100", "--spend"),
        ("--benefit 10 --spend 20", "swapped"),
        ("--benefit -5 --spend 2", "0 or more"),
        ("--benefit owed --spend 2", "line 2"),
        ("--benefit gap --spend 2", "is empty"),
        ("--budget 120%", "between 0 and 1"),
        ("--budget 10% --recall 80%", "one goal"),
        ("--budget 10% --benefit 9 --spend 2", "one goal"),
    ],
)
def test_bad_amounts_and_budgets(cli, flags, words):
    saved(loans().assign(owed=np.arange(200.0) % 7 - 1, gap=np.r_[np.nan, np.arange(199) % 5]))
    cli(f"{FIT} {flags}").assert_refused(words)


def test_a_budget_around_any_model_with_its_report(tmp_path):
    X, y = features_and_labels(loans(5000).drop(columns="home"))
    model = CertifiedClassifier(LogisticRegression(), goal=Budget(0.1, "late")).fit(X, y)
    c = model.certificate_
    assert np.mean(model.predict(X) == "late") == pytest.approx(0.1, abs=0.06)
    assert (c.goal.name, c.goal.met, c.headline.name) == ("budget", True, "precision")
    assert c.statement("lift").value > 1.5
    for source in (model, c):
        write_report(source, tmp_path / "page.html")
        assert "times as many as with no model" in (tmp_path / "page.html").read_text()
    with pytest.raises(ValueError, match="needs a certificate"):
        write_report(LogisticRegression(), tmp_path / "page.html")


def test_a_rare_class_leads_with_its_ranking(cli):
    frame = loans(4000)
    saved(frame[(frame["outcome"] == "repaid") | (frame.index % 8 == 0)])
    assert "of the new rows that it scores highest are" in said(cli(FIT))
    assert load("data.surefit").certificate_.headline.name == "error"
    assert cli("predict data.surefit data.csv").out.startswith("prediction,score")
    assert "of these 50 rows should be" in cli("predict data.surefit data.csv --top 50").err


def test_costs_with_gains_lead_with_the_saving(cli):
    saved(loans(1000))
    result = cli(FIT, "--cost", "late,repaid,10", "--cost", "repaid,repaid,-1", "--decide", "cost")
    assert "its answers save at least" in said(result)
    cost = load("data.surefit").certificate_.cost
    assert cost.mean < cost.bound < 1


def test_a_model_is_replaced_only_if_it_is_better(cli):
    saved(sized(1500))
    cli(MONEY, "--out", "new.surefit")
    cli(MONEY, "--out", "old.surefit", "--ignore", "income")
    april = saved(sized(2500, 1), "april.csv")
    better = cli(f"certify new.surefit {april} --rival old.surefit --require profit_gain>=0")
    assert (better.status, "better than its rival. Its profit" in said(better)) == (0, True)
    assert "old.surefit" in Path("april.certificate.html").read_text()
    worse = cli(f"certify old.surefit {april} --rival new.surefit --require auc_gain>=-0.01")
    assert (worse.status, "is proved to break" in worse.err) == (1, True)


def test_a_gain_in_absolute_error_is_an_estimate(cli):
    y = np.random.default_rng(0).normal(size=200)
    saved(pd.DataFrame({"y": y, "new": y + 0.1, "old": y - 0.5}))
    result = cli(
        "certify data.csv --target y --predicted new --rival old --require absolute_error_gain>=0"
    )
    assert "0.4 closer than its rival's" in said(result)
    assert (result.status, "nothing limits how far apart" in result.err) == (1, True)
    model = LinearRegression().fit(y[:50, None], y[:50] + 1)
    assert certify(model, y[50:, None], y[50:], rival=y[50:]).statement(
        "absolute_error_gain"
    ).value == pytest.approx(-1)


def test_gaps_at_someone_elses_cut(cli):
    random, n = np.random.default_rng(0), 6000
    rows = pd.DataFrame(
        {
            "sex": random.choice(["f", "m"], n),
            "coin": random.choice(["h", "t"], n),
            "age": random.integers(18, 80, n),
        }
    )
    rows["score"] = (random.normal(size=n) + (rows["sex"] == "m")).round(3)
    rows["y"] = 1 * (rows["score"] + random.normal(size=n) > 1)
    command = (
        f"certify {saved(rows)} --target y --score score --threshold 1 --require "
        "flagged_ratio>=80% --by"
    )
    by_sex, by_coin = cli(command, "sex"), cli(command, "coin")
    assert (
        by_sex.status,
        "proved to break" in by_sex.err,
        'A gap by "sex" is proved' in said(by_sex),
    ) == (1, True, True)
    assert (by_coin.status, 'No gap by "coin" is proved' in said(by_coin)) == (0, True)
    assert "too few rows to prove or refute" in cli(command.replace("80%", "97%"), "coin").err
    statements = cli(command.replace("80%", "1%"), "age", "--by", "sex,coin", "--json").certificate[
        "statements"
    ]
    shares = {
        s["level"]: s["observed"]
        for s in statements
        if s["name"] == "flagged_share" and "level" in s
    }
    assert len(shares) == 8
    assert next(iter(shares)).startswith("under 3")
    assert shares["m, h"] == (rows.query("sex == 'm' and coin == 'h'")["score"] >= 1).mean()


def test_small_subgroups_are_pooled_and_named():
    by = ["big"] * 90 + ["large"] * 95 + ["six"] * 6 + ["seven"] * 7 + ["two"] * 2
    c = certify_predictions([0, 1] * 100, [0, 1] * 100, by=by)
    assert list(c.subgroups) == ["big", "large", "(small: seven, six, others)"]


def test_adverse_reasons_only_raise_the_score(cli):
    saved(loans(600))
    cli(FIT, "--positive", "late")
    cli("predict data.surefit data.csv --adverse --out said.csv")
    reasons = pd.read_csv("said.csv").filter(like="reason").stack().dropna()
    assert reasons.str.contains(r", typically .+ \(\+").all()
    assert reasons[reasons.str.startswith("months")].str.contains("typically 3").all()


def test_an_empty_prediction_is_an_abstention(cli):
    rows = pd.DataFrame({"y": ["a", "b"] * 200, "guess": ["a", "b", "a", None] * 100})
    result = cli(f"certify {saved(rows)} --target y --predicted guess")
    assert "It answers about 75.0% of rows" in said(result)
    c = certify_predictions(rows["y"], rows["guess"])
    assert (c.headline.name, c.headline.observed, c.headline.n) == ("answered_error", 0, 300)


@pytest.mark.parametrize(("noise", "refuted"), [(0.05, False), (0.25, True)])
def test_someone_elses_predictions_are_watched(cli, noise, refuted):
    random = np.random.default_rng(0)
    y = random.integers(2, size=600)
    rows = pd.DataFrame({"y": y, "guess": y ^ (random.random(600) < noise)})
    saved(rows[:300]), saved(rows[300:], "more.csv")
    command = "monitor data.csv more.csv --target y --predicted guess --json --require"
    result = cli(command, "error<=10%")
    assert (result.status, json.loads(result.out)["promise"]["n"]) == (refuted, 600)
    assert monitor("recall>=90%", rows["guess"], y).refuted == refuted
    cli(command, "lift>=2").assert_refused("can be watched")


def test_a_profit_from_a_fitted_model_or_its_scores():
    frame = sized(3000)
    X, y = frame[["income", "months", "size"]], frame["outcome"]
    model, goal = LogisticRegression().fit(X[:500], y[:500]), Profit("size", 30, "late")
    wrapped = calibrate(model, X[500:], y[500:], goal).certificate_
    margins = -40 * model.decision_function(X[500:])
    given = certify_predictions(y[500:], scores=margins, goal=goal, ignored=X[500:])
    assert given.headline.value == pytest.approx(wrapped.headline.value, rel=0.2)
    assert given.goal.met


def test_a_monotone_column_is_kept_and_checked(cli):
    saved(loans(500))
    fresh, fit = saved(loans(300, 1), "fresh.csv"), "fit data.csv --target outcome --positive late"
    assert cli(fit, "--increasing", "months", "--json").json["model"]["kind"] == "blend"
    kept = cli(f"certify data.surefit {fresh} --increasing months")
    assert (kept.status, 'never falls as "months" rises' in said(kept)) == (0, True)
    broken = cli(f"certify data.surefit {fresh} --increasing income")
    assert (broken.status, 'falls as "income" rises' in broken.err) == (1, True)
    cli(fit, "--increasing", "home").assert_refused('"home"', "categories")
    cli(fit, "--weight", "nothing").assert_refused("no column")


def test_a_risk_is_priced_with_its_totals(cli):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"age": random.integers(18, 80, 1500), "years": random.uniform(0.1, 2, 1500).round(2)}
    )
    saved(
        rows.assign(
            claims=random.poisson(rows["years"] * 20 / rows["age"]), w=np.arange(1500) % 3 - 1
        )
    )
    result = cli(
        "fit data.csv --target claims --exposure years --ignore w --require total_ratio>=0.6"
    )
    assert (result.status, "times the predicted one here, and at least" in said(result)) == (
        0,
        True,
    )
    model = load("data.surefit")
    assert model.predict(rows.assign(years=2)) == pytest.approx(
        2 * model.predict(rows.assign(years=1))
    )
    cli("fit data.csv --target claims --weight w").assert_refused("line 2", "no weight")
