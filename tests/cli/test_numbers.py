"""A number to predict, on the command line."""

from pathlib import Path

import numpy as np
import pytest
from made_up import prices, saved
from scipy.stats import beta

from surefit import CertifiedRegressor, SpanRegressor, save

FIT = "fit data.csv --target price"
RANGES = "certify data.csv --target price --low low --high high"


def statement(certificate, name):
    return next(s for s in certificate["statements"] if s["name"] == name)


def test_fit_show_and_certify(cli):
    saved(prices(400))
    fitted = cli(FIT, "--by", "town", "--require", "coverage>=90%")
    assert fitted.status == 0
    for words in ("regression", '90% of new "price" values', "typically ±", "the median", "Leeds"):
        assert words in " ".join(fitted.out.split())
    assert "fall in the predicted range" in Path("data.html").read_text("utf-8")
    assert statement(cli("show data.surefit --json").certificate, "coverage")["value"] == 0.9

    saved(prices(400, 1), "new.csv")
    again = cli("certify data.surefit new.csv --json").certificate
    assert again["goal"] is None
    assert 0.85 < statement(again, "coverage")["value"] < statement(again, "coverage")["observed"]
    half = cli("certify data.surefit new.csv --coverage 50% --out half --json").certificate
    assert statement(half, "width")["value"] < statement(again, "width")["value"] / 2
    assert cli("show half --json").certificate == half
    estimate = cli("certify data.surefit new.csv --require rmse<=1e9")
    assert (estimate.status, "is an estimate" in estimate.err) == (1, True)
    cli("certify data.surefit data.csv").assert_refused("trained on")
    cli("certify data.surefit new.csv --recall 80%").assert_refused("--recall is for classes")


@pytest.mark.parametrize(
    "spell",
    [
        "${:,.0f}".format,
        lambda value: f"{value:,.2f} €".translate(str.maketrans(",.", ".,")),
        "{:.0f} kg".format,
    ],
    ids=["dollars", "euros", "measure"],
)
def test_a_target_as_people_spell_it(cli, spell):
    frame = prices(200).round().astype({"area": int, "age": int})  # no decimal mark to go by
    saved(frame)
    plain = cli(FIT, "--json").certificate
    frame["price"] = frame["price"].map(spell)
    frame.loc[200] = [80, 3, "York", "n/a"]
    saved(frame)
    spelled = cli(FIT, "--json")
    assert spelled.certificate["statements"] == plain["statements"]
    assert spelled.codes == {"missing_labels"}
    saved(prices(50, 1).assign(price=lambda f: f["price"].map("£{}".format)))
    cli("certify data.surefit data.csv").assert_refused("£", spelled.json["data"]["unit"])


def test_a_model_from_python_reads_a_file_with_identifiers(cli):
    frame = prices(200).assign(id=range(200))
    model = CertifiedRegressor(SpanRegressor()).fit(frame.drop(columns="price"), frame["price"])
    save(model, "model")
    columns = cli("predict model --json", saved(frame)).json["columns"]
    assert np.transpose([columns["low"], columns["high"]]) == pytest.approx(
        model.predict_interval(frame)
    )


def test_a_mark_that_leaves_doubt_is_refused(cli):
    saved(
        prices(200).round().convert_dtypes().assign(price=lambda f: f["price"].map("€{:,}".format))
    )
    cli(FIT).assert_refused("--decimal")


def test_numbered_classes_stay_classes_unless_told(cli):
    frame = prices(300)
    saved(frame.drop(columns="price").assign(y=frame["area"].rank(method="first") // 12.01))
    numbered = FIT.replace("price", "y")
    assert cli(numbered, "--model", "tree", "--json").json["data"]["classes"] > 20
    assert cli(numbered, "--task", "regress", "--json").certificate["goal"]["name"] == "coverage"
    saved(prices(300).assign(price=lambda frame: frame["area"] // 7 / 2))
    assert cli(FIT, "--json").certificate["error_bound"] is None
    assert cli(FIT, "--task", "classify", "--model", "tree", "--json").certificate["error_bound"]


def test_groups_time_and_leaks(cli):
    frame = prices(600).assign(agent=np.arange(600) % 250, day=np.arange(600) // 3)
    saved(frame.assign(tax=frame["price"] * 0.03))
    grouped = cli(FIT, "--group", "agent", "--json")
    assert (grouped.certificate["unit"], grouped.certificate["n"]) == ("groups", 100)
    assert "leaky_column" in grouped.codes
    timed = cli(FIT, "--time", "day", "--holdout", "0.2", "--ignore", "tax", "--json")
    periods = [s for s in timed.certificate["statements"] if s.get("column") == "time period"]
    assert [(s["name"], s["n"]) for s in periods] == [("coverage", 30)] * 4
    assert periods[-1]["level"] == "191 to 198"


def test_too_few_rows_exit_1_and_still_save(cli):
    saved(prices(50))
    result = cli(FIT)
    assert (result.status, Path("data.surefit").exists()) == (1, True)
    assert "4 more certifying rows" in " ".join(result.out.split())


def test_ranges_made_elsewhere(cli):
    frame = prices(400)
    frame["guess"] = 40 * frame["area"]
    frame["low"], frame["high"] = frame["guess"] - 300, frame["guess"] + 900
    saved(frame.assign(high=frame["high"].map("${:,.2f}".format)))
    inside = frame["price"].between(frame["low"], frame["high"]).sum()
    plain = cli(RANGES, "--json").certificate
    assert plain["statements"][0]["value"] == pytest.approx(beta.ppf(0.05, inside, 401 - inside))
    assert statement(plain, "width")["value"] == pytest.approx(1200)
    assert cli(RANGES, "--require", "coverage>=90%").status == 1

    margin = cli(RANGES, "--coverage", "90%", "--json").certificate["goal"]["threshold"]
    assert frame["price"].between(frame["low"] - margin, frame["high"] + margin).sum() == 371
    assert "widened by" in cli(RANGES, "--coverage", "90%").out
    assert "widened" not in cli(RANGES, "--coverage", "30%").out

    alone = cli("certify data.csv --target price --predicted guess --json").certificate
    errors = (frame["price"] - frame["guess"]).abs()
    assert alone["goal"]["threshold"] == pytest.approx(np.sort(errors)[370], 1e-5)
    assert statement(alone, "mean_absolute_error")["value"] == pytest.approx(errors.mean())
    cli("certify data.csv --target price --low high --high low").assert_refused("line 2", "swapped")


def test_predicted_labels_that_are_many_numbers_stay_classes(cli):
    saved(prices(300).assign(price=np.arange(300) % 150, guess=np.arange(300) % 140))
    result = cli("certify data.csv --target price --predicted guess --json")
    assert result.certificate["errors"] == 160


def test_audit_takes_a_goal_and_a_number(cli):
    result = cli("audit imbalanced --recall 50% --model tree --n 600 --trials 5 --json").json
    assert (result["passed"], result["bounds"][0]["mean_bound"]) == (True, 0.5)
    assert {"headline", "error", "auc"} < {entry["name"] for entry in result["bounds"]}
    printed = cli("audit --target price --n 50 --trials 2", saved(prices(200))).out
    assert "promised, in 0." in " ".join(printed.split())


@pytest.mark.parametrize(
    ("command", "mention"),
    [
        (f"{FIT} --model tree", "--model tree is for classes"),
        (f"{FIT} --holdout 0", "--holdout 0"),
        (f"{FIT} --precision 50%", "--task classify"),
        (f"{FIT} --cost a,b,2", "--cost"),
        (f"{FIT} --unlabelled data.csv", "--unlabelled"),
        ("fit data.csv --target town --task regress", "or --task classify if"),
        ("fit data.csv --target same --task regress", "7 in every row"),
        ("certify data.csv --target price --low age", "--high"),
        ("certify data.csv --target price --low age --high area --task classify", "--task"),
    ],
)
def test_refusals(cli, command, mention):
    saved(prices(100).assign(same=7))
    cli(command).assert_refused(mention)
    assert [path.name for path in Path().iterdir()] == ["data.csv"]
