"""Rows that are not independent: each kind is named, and the flag that is advised works."""

import re
import shlex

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
    CertifiedRegressor,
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


def advice(result, code):
    """The first flag that the warning names, with its value."""
    return shlex.split(re.search(r'pass (--\w+ ("[^"]+"|\w+))', message(result, code))[1])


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
def test_the_advised_flag_gives_a_true_bound(cli, code, table):
    table = drawn(*table)
    saved(table.frame().assign(outcome=np.array(["a", "b"])[table.y]))
    ignore = [] if table.ignored is None else ["--ignore", *table.ignored]
    flag = advice(cli(TREE, *ignore), code)
    result = cli(TREE, *ignore, *flag)
    wrong = (load("data.surefit").predict(table.fresh) == "b") != table.truth
    assert wrong.mean() < result.certificate["error_bound"] < 1
    assert code not in result.codes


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
        (("series", 300, 0.95), False),
        (("series", 300, 0.9), True),
        (("turning", 300, 120), False),
    ],
)
def test_a_bound_is_seldom_false_and_unwarned(table, amounts):
    for seed in range(5):
        rows = drawn(*table, seed=seed)
        rows = rows.of_amounts() if amounts else rows
        model = rows.certified()
        assert causes(model) or not rows.is_false(model)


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


def test_a_product_is_learnt_and_the_warning_says_when_it_is_a_group(cli):
    random = np.random.default_rng(0)
    products, good = random.integers(60, size=800), random.random(60) < 0.5
    frame = pd.DataFrame({"product": [f"P{k}" for k in products], "noise": random.random(800)})
    saved(frame.assign(outcome=good[products]))
    result = cli(FIT)
    assert result.certificate["error_bound"] < 0.1
    assert 'If new rows will bring new ones, pass --group "product"' in result.err


def test_advice_says_what_the_flag_needs(cli):
    saved(drawn("visits", 6, 40).frame().rename(columns={"who": "subject"}))
    assert "collect at least 10" in message(cli(TREE), "likely_groups")
    frame = drawn("visits", 60, 5).frame()
    saved(frame.assign(who=frame["who"].mask(frame.index < 9)))
    assert "fill its empty cells" in message(cli(TREE), "likely_groups")


@pytest.mark.parametrize("spelled", [float, "code {}".format])
def test_copies_in_a_table_of_one_column(cli, spelled):
    frame = pd.concat([coin_flips(80)[["a", "outcome"]]] * 5)
    saved(frame.assign(a=frame["a"].map(spelled)))
    assert cli(TREE, *advice(cli(TREE), "likely_groups")).certificate["error_bound"] > 0.5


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
    assert cli(FIT, *advice(result, "repeated_rows")).certificate["n"] in range(26, 30)


def test_a_column_that_gives_a_number_away():
    table = drawn("turning", 200, 0).of_amounts()
    model = CertifiedRegressor(Memoriser()).fit(table.X.assign(total=np.exp(table.y)), table.y)
    (leak,) = [w for w in model.certificate_.warnings if w.code == "leaky_column"]
    assert re.search('"total".*models_tried=2', leak.message)


def test_time_holds_out_the_latest_rows_and_keeps_equal_times_together(cli):
    days = np.datetime64("2024-01-01") + np.random.default_rng(0).permutation(300) // 25
    saved(loans(300).assign(day=days))
    certificate = cli(TREE, "--time", "day").certificate
    periods = [s["level"] for s in certificate["statements"] if "level" in s]
    assert (certificate["n"], periods) == (50, ["2024-01-11", "2024-01-12"])
    assert (
        "like the latest period's"
        in cli("fit data.csv --target outcome --model tree --time day").out
    )
    cli(TREE, "--time", "home").assert_refused('"home"', "dates or numbers")
    cli(TREE, "--time", "outcome").assert_refused("not a time")
    saved(loans(300).assign(day=np.where(np.arange(300) == 7, None, days)))
    cli(TREE, "--time", "day").assert_refused("line 9", "empty")


def test_a_last_period_that_breaks_the_promise_is_told():
    X, y = features_and_labels(loans(1500))
    y = np.where(np.arange(1500) >= 1430, y[::-1], y)
    model = CertifiedClassifier(make_pipeline(TableEncoder(), SRMTreeClassifier()))
    warnings = model.fit(X, y, order=np.arange(1500)).certificate_.warnings
    assert "models_tried=2" in next(w.message for w in warnings if w.code == "rising_error")


def test_a_query_is_a_group(cli):
    table = drawn("visits", 20, 10, 0.1, 1.0, None)
    queries = np.arange(len(table.y)) % 20
    dump_svmlight_file(table.X, table.y, "data.svm", query_id=queries, zero_based=False)
    certificate = cli("fit data.svm --model tree --json").certificate
    assert (certificate["n"], certificate["unit"]) == (4, "groups")


def test_uneven_groups_show_the_rate_for_rows_too(cli):
    customers = np.append(np.arange(90), np.repeat(np.arange(90, 100), 21))
    saved(
        pd.DataFrame({"customer": customers, "truth": np.arange(300) % 2}).eval(
            "guess = (truth + (customer >= 95)) % 2"
        )
    )
    command = "certify data.csv --target truth --predicted guess"
    assert 'pass --group "customer"' in cli(command).err
    said = " ".join(cli(command, "--group", "customer", "--cost", "1,0,5").out.split())
    assert said.count("averaged over groups") == 2
    assert "5.0% wrong in each of 100 held-out groups, and 35.0% of their 300 rows" in said
    assert "if new groups come independently" in said


def test_groups_that_training_did_not_know_cannot_be_checked():
    table = drawn("visits", 60, 5, 0.3, 1.0, "ignored")
    model = CertifiedClassifier(SRMTreeClassifier()).fit(table.X[:150], table.y[:150])
    later = certify(model, table.X[150:], table.y[150:], groups=table.ignored["who"][150:])
    assert "cannot_tell_training_groups" in {warning.code for warning in later.warnings}


def test_natural_repeats_do_not_hide_training_rows():
    X, y = features_and_labels(loans(400).drop(columns="home"))
    model = CertifiedClassifier(KNeighborsClassifier(1), repeats="natural").fit(X[:300], y[:300])
    mixed = certify(model, X[200:], y[200:], repeats="natural")
    assert (mixed.n < 130, mixed.warnings[0].code) == (True, "training_rows")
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
    assert (easy.certificate["method"], "drift" in easy.codes) == ("binomial_upper", True)


def test_a_known_class_that_the_rows_lack_counts_as_missed():
    X, y = np.arange(90)[:, None] % 3 + 0.5, np.arange(90) % 3
    model = KNeighborsClassifier(1).fit(X, y)
    assert certify(model, X[y < 2], y[y < 2]).balanced_error_bound > 1 / 3
    assert certify_predictions([0, 1] * 50, [0, 1] * 49 + [0, 2]).balanced_error_bound > 1 / 3
