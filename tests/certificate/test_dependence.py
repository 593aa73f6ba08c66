"""Rows that are not independent: each kind is found, and the default promise is true."""

import re

import dependent
import numpy as np
import pandas as pd
import pytest
from dependent import Memoriser, causes
from made_up import coin_flips, features_and_labels, loans, saved, seven_node_concept
from scipy.stats import binom
from sklearn.datasets import dump_svmlight_file
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from surefit import (
    CertifiedClassifier,
    SRMTreeClassifier,
    TableEncoder,
    certify,
    certify_predictions,
    load,
)

FIT = "fit data.csv --target outcome --json"
TREE = f"{FIT} --model tree"


def drawn(kind, *setting, seed=0):
    return getattr(dependent, kind)(np.random.default_rng(seed), *setting)


def message(result, code):
    return next(w["message"] for w in result.certificate["warnings"] if w["code"] == code)


def found_in(X, y, **more):
    model = CertifiedClassifier(make_pipeline(TableEncoder(), DummyClassifier()))
    return causes(model.fit(X, y, **more))


@pytest.mark.parametrize(
    ("code", "table"),
    [
        ("likely_groups", ("visits", 100, 4, 0.3, 1.0)),
        ("likely_groups", ("visits", 50, 8, 0.6, 0.5, "number")),
        ("likely_groups", ("visits", 15, 25, 0.3, 1.0, "ignored")),
        ("near_copies", ("near_copies", 100, 4, 0.1)),
        ("near_copies", ("joined", 100, 4, 2)),
        ("repeated_rows", ("joined", 100, 10, 0, 2)),
        ("ordered_rows", ("series", 400, 0.98)),
        ("ordered_rows", ("series", 400, 0.95, True)),
        ("ordered_rows", ("turning", 400, 120)),
    ],
)
def test_the_default_bound_is_true_and_the_user_can_overrule(cli, code, table):
    table = drawn(*table)
    saved(table.frame().assign(outcome=np.array(["a", "b"])[table.y]))
    ignore = [] if table.ignored is None else ["--ignore", *table.ignored]
    result = cli(TREE, *ignore)
    wrong = (load("data.surefit").predict(table.fresh) == "b") != table.truth
    assert wrong.mean() < result.certificate["error_bound"] < 1
    assert (code in result.codes, result.certificate["split"]["chosen"]) == (True, "found")
    trusting = cli(TREE, *ignore, "--independent").certificate
    assert trusting["split"] == {"kind": "random", "column": None, "chosen": "asked"}
    assert trusting["error_bound"] < result.certificate["error_bound"]


@pytest.mark.parametrize(
    ("table", "amounts"),
    [
        (("visits", 60, 5, 0.3, 1.0), False),
        (("visits", 40, 5, 1.0, 0.3), True),
        (("visits", 12, 25, 0.3, 1.0, "ignored"), False),
        (("near_copies", 80, 4, 0.2), False),
        (("near_copies", 150, 1.5, 0.05), True),
        (("joined", 40, 10, 0, 2), False),
        (("joined", 80, 4, 3), True),
        (("oversampled", 200, 0.15, 80), False),
        (("oversampled", 200, 0.15, 80, 4, False), False),
        (("resampled", 300, 0.1), False),
        (("stacked", 300, 0.2), False),
        (("stacked", 400, 0.2, True), False),
        (("series", 300, 0.95), False),
        (("series", 300, 0.9), True),
        (("turning", 300, 120), False),
    ],
)
def test_a_promise_is_seldom_false(table, amounts):
    false = 0
    for seed in range(6):
        rows = drawn(*table, seed=seed)
        rows = rows.of_amounts() if amounts else rows
        false += rows.is_false(rows.certified())
    assert false <= 1


def test_the_simulation_sees_a_false_bound():
    rows = drawn("near_copies", 80, 4, 0.2)
    assert rows.is_false(CertifiedClassifier(Memoriser(), repeats="natural").fit(rows.X, rows.y))


def test_independent_rows_are_left_in_peace():
    """Also when they are sorted, by their label or by a column."""
    alarms = 0
    for seed in range(60):
        table = drawn("independent", (80, 200, 500)[seed % 3], seed=seed)
        frame = table.frame()
        frame = [frame, frame.sort_values("outcome"), frame.sort_values("f0")][seed // 20]
        model = CertifiedClassifier(DummyClassifier()).fit(*features_and_labels(frame))
        alarms += bool(causes(model))
    assert alarms <= binom.isf(0.05, 60, 0.01)


@pytest.mark.parametrize("seed", range(4))
def test_small_cells_of_categories_are_no_near_copies(seed):
    random = np.random.default_rng(seed)
    X = np.c_[random.normal(size=400), random.random((400, 5)) < 1 / 3]
    assert not causes(CertifiedClassifier(DummyClassifier()).fit(X, X[:, 0] > 0))


def test_people_who_merely_coincide_are_no_copies():
    random, n = np.random.default_rng(0), 3000
    age, school = random.integers(18, 70, n), random.choice(4, n, p=[0.55, 0.25, 0.15, 0.05])
    X = pd.DataFrame({"age": age, "school": school, "years": 9 + 2 * school, "wed": age > 30})
    X["hours"] = np.where(random.random(n) < 0.6, 40, random.integers(10, 60, n))
    y = age / 20 + school + random.normal(size=n) > 3.5
    assert X.duplicated().mean() > 0.5
    assert not causes(CertifiedClassifier(SRMTreeClassifier()).fit(X, y))


def test_oversampling_names_the_class_and_asks_for_the_original_rows():
    (warning,) = [
        w
        for w in drawn("oversampled", 400, 0.1, 200).certified().certificate_.warnings
        if w.code == "oversampled"
    ]
    assert re.search('"1" rows .* original rows', warning.message)
    assert warning.cause == 'many "1" rows seem to be made up'


def test_a_product_is_learnt_and_the_promise_is_about_the_known_ones(cli):
    random = np.random.default_rng(0)
    products, good = random.integers(60, size=800), random.random(60) < 0.5
    frame = pd.DataFrame({"product": [f"P{k}" for k in products], "noise": random.random(800)})
    saved(frame.assign(outcome=good[products]))
    result = cli(FIT)
    assert result.certificate["error_bound"] < 0.1
    assert 'If new rows will bring new ones, pass --group "product"' in result.err
    assert 'new rows with one of the 60 known values of "product" is' in repr(
        load("data.surefit").certificate_
    )
    saved(pd.DataFrame({"product": ["P3", "P999"], "noise": 0.5}), "new.csv")
    cli("predict data.surefit new.csv --out said.csv")
    assert pd.read_csv("said.csv")["covered"].tolist() == [True, False]


@pytest.mark.parametrize("spelled", [float, "code {}".format])
def test_copies_in_a_table_of_one_column(cli, spelled):
    frame = pd.concat([coin_flips(80)[["a", "outcome"]]] * 5)
    saved(frame.assign(a=frame["a"].map(spelled)))
    assert cli(TREE).certificate["error_bound"] > 0.5


def test_groups_that_belong_together_are_noticed():
    table = drawn("visits", 30, 12, 0.3)
    assert "likely_groups" in found_in(table.X, table.y, groups=np.arange(len(table.y)))


def test_a_date_of_birth_is_no_clock():
    table = drawn("series", 400, 0.95, True)
    assert "ordered_rows" in found_in(table.X, table.y, ignored=table.ignored)
    born = table.ignored.rename(columns={"day": "birth_date"})
    assert "ordered_rows" not in found_in(table.X, table.y, ignored=born)


@pytest.mark.parametrize("dropped", [0.0, 0.2])
def test_retold_texts_are_repeats(cli, dropped):
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("aeioukmnrst"), 5)) for _ in range(900)]
    texts = np.tile(random.choice(words, (130, 20)), (4, 1))
    told = [" ".join(text[random.random(20) >= dropped]) for text in texts]
    saved(pd.DataFrame({"review": told, "outcome": np.tile(random.choice(["a", "b"], 130), 4)}))
    result = cli(FIT)
    assert result.certificate["error_bound"] > 0.5
    assert result.certificate["split"]["kind"] == "cases"


def test_time_holds_out_the_latest_rows_and_keeps_equal_times_together(cli):
    days = np.datetime64("2024-01-01") + np.random.default_rng(0).permutation(300) // 25
    saved(loans(300).assign(day=days))
    certificate = cli(TREE, "--time", "day").certificate
    periods = [s["level"] for s in certificate["statements"] if "level" in s]
    assert (certificate["n"], periods) == (
        125,
        ["2024-01-08", "2024-01-09", "2024-01-10 to 2024-01-11", "2024-01-12"],
    )
    assert (
        'new rows like the latest ("day" 2024-01-08 to 2024-01-12)'
        in cli("fit data.csv --target outcome --model tree --time day").out
    )
    cli(TREE, "--time", "home").assert_refused('"home"', "dates or numbers")
    cli(TREE, "--time", "outcome").assert_refused("not a time")
    saved(loans(300).assign(day=np.where(np.arange(300) == 7, None, days)))
    cli(TREE, "--time", "day").assert_refused("line 9", "empty")


def test_a_query_is_a_group(cli):
    table = drawn("visits", 20, 10, 0.1, 1.0, None)
    queries = np.arange(len(table.y)) % 20
    dump_svmlight_file(table.X, table.y, "data.svm", query_id=queries, zero_based=False)
    certificate = cli("fit data.svm --model tree --json").certificate
    assert (certificate["n"], certificate["unit"]) == (8, "groups")


def test_uneven_groups_show_the_rate_for_rows_too(cli):
    customers = np.append(np.arange(90), np.repeat(np.arange(90, 100), 21))
    saved(
        pd.DataFrame({"customer": customers, "truth": np.arange(300) % 2}).eval(
            "guess = (truth + (customer >= 95)) % 2"
        )
    )
    command = "certify data.csv --target truth --predicted guess"
    assert 'same "customer" belong together' in cli(command).out
    assert cli(command, "--group", "customer", "--require", "20%").status == 1
    said = " ".join(cli(command, "--group", "customer", "--cost", "1,0,5").out.split())
    assert said.count("averaged over groups") == 2
    assert "5.0% wrong in each of 100 held-out groups, and 35.0% of their 300 rows" in said
    assert "if new groups come independently" in said


def test_groups_that_training_did_not_know_cannot_be_checked():
    table = drawn("visits", 60, 5, 0.3, 1.0, "ignored")
    model = CertifiedClassifier(SRMTreeClassifier()).fit(table.X[:150], table.y[:150])
    later = certify(model, table.X[150:], table.y[150:], groups=table.ignored["who"][150:])
    assert later.withheld == "cannot_tell_training_groups"


def test_natural_repeats_do_not_hide_training_rows():
    X, y = features_and_labels(loans(400).drop(columns="home"))
    model = CertifiedClassifier(KNeighborsClassifier(1), repeats="natural").fit(X[:300], y[:300])
    mixed = certify(model, X[200:], y[200:], repeats="natural")
    assert (mixed.n < 150, mixed.warnings[0].code) == (True, "training_rows")
    model.fit(*seven_node_concept())
    assert certify(model, *seven_node_concept(300, seed=1), repeats="natural").n == 300


def test_a_frozen_model_is_refused():
    X, y = seven_node_concept(100)
    with pytest.raises(ValueError, match=r"certify\(model"):
        CertifiedClassifier(FrozenEstimator(SRMTreeClassifier().fit(X, y))).fit(X, y)


def test_shifted_unlabelled_rows_vouch_for_nothing(cli):
    saved(loans(400))
    others = loans(600, 1).drop(columns="outcome")
    alike = cli(TREE, "--unlabelled", saved(others, "alike.csv"))
    assert (alike.certificate["method"], "drift" in alike.codes) == ("disagreement_upper", False)
    easy = cli(TREE, "--unlabelled", saved(others.assign(income=others["income"] + 3), "easy.csv"))
    assert ("binomial_upper" in easy.certificate["method"], "drift" in easy.codes) == (True, True)


def test_a_known_class_that_the_rows_lack_counts_as_missed():
    X, y = np.arange(90)[:, None] % 3 + 0.5, np.arange(90) % 3
    model = KNeighborsClassifier(1).fit(X, y)
    assert certify(model, X[y < 2], y[y < 2]).balanced_error_bound > 1 / 3
    assert certify_predictions([0, 1] * 50, [0, 1] * 49 + [0, 2]).balanced_error_bound > 1 / 3
