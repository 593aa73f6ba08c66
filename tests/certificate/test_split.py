"""The split depends on what a table holds, and on nothing about how it was saved."""

import numpy as np
import pandas as pd
import pytest
from made_up import coin_flips, features_and_labels, loans, saved
from scipy import sparse
from scipy.stats import binom
from sklearn.datasets import dump_svmlight_file
from sklearn.dummy import DummyClassifier

from surefit import CertifiedClassifier, SRMTreeClassifier, audit
from surefit.validation import hold_out
from surefit.validation.checked_table import CheckedTable
from surefit.validation.hold_out import design_rows
from surefit.validation.splits import random_turns, seeded, set_aside


def generator(X, y, seed=0):
    return seeded(seed, CheckedTable(X), y)


def held(X, y, seed=0):
    return set_aside(random_turns(np.arange(len(y)), generator(X, y, seed)), 0.2).held.tolist()


@pytest.fixture
def splits(monkeypatch):
    """The held-out rows of every fit so far."""
    made, set_aside = [], hold_out.set_aside

    def spy(*given):
        result = set_aside(*given)
        made.append(result.held.tolist())
        return result

    monkeypatch.setattr(hold_out, "set_aside", spy)
    return made


def wide(n=60, seed=0):
    return sparse.random_array((n, 260), density=0.1, rng=seed).toarray()


@pytest.mark.parametrize("n", [100, 400, 1000])
@pytest.mark.parametrize("part", ["held-out", "design"])
def test_a_sorted_table_is_split_like_any_other(n, part):
    """The first fifth gets a fair share of the rows, with the spread that a fair draw has."""
    random, y, shares = np.random.default_rng(0), 1 * (np.arange(n) < n // 5), []
    for _ in range(200):
        X = random.normal(size=(n, 1))
        rows = held(X, y) if part == "held-out" else design_rows(n, generator(X, y))
        shares.append(y[rows].mean())
    spread = np.sqrt(0.16 / len(rows) * (1 - len(rows) / n))
    assert np.mean(shares) == pytest.approx(0.2, abs=4 * spread / 200**0.5)
    assert np.std(shares) == pytest.approx(spread, rel=0.2)


def test_the_audit_catches_a_split_that_order_exploits(request):
    def failures():
        result = audit("sorted", estimator=DummyClassifier(), n=1000, trials=40)
        return result.bounds[0].failures, result.passed

    count, passed = failures()
    assert (count <= binom.isf(0.01, 40, 0.05), passed) == (True, True)
    request.getfixturevalue("same_positions")
    count, passed = failures()
    assert (count > 30, passed) == (True, False)


def test_the_seed_and_every_value_count():
    X, y = np.random.default_rng(0).normal(size=(50, 3)), np.arange(50) % 2
    nudged, relabelled = X.copy(), y.copy()
    nudged[49, 2] += 0.001
    relabelled[49] = 0
    found = [held(X, y), held(X, y, 1), held(nudged, y), held(X, relabelled)]
    assert len(set(map(tuple, found))) == 4


def test_the_same_split_from_any_file(cli, splits):
    frame = loans().assign(
        day=pd.Timestamp("2024-01-13") + pd.to_timedelta(np.arange(200) % 90, "D"),
        member=np.arange(200) % 3 == 0,
    )
    frame.loc[::17, ["income", "home"]] = np.nan
    frame.to_parquet("a.parquet")
    frame.to_excel("b.xlsx", index=False)
    files = [
        saved(frame),
        *("a.parquet", "b.xlsx"),
        saved(frame, "d.csv", sep=";", decimal=",", date_format="%d.%m.%Y"),
        saved(frame.iloc[:, ::-1], "e.csv"),
        saved(frame.assign(country="NL", one=1, nothing=None), "f.csv"),
        saved(frame.assign(member=frame["member"].map({True: "yes", False: "no"})), "g.csv"),
        saved(frame.assign(id=range(200)).rename(columns={"months": "term"}), "h.csv"),
    ]
    for name in files:
        assert cli("fit --target outcome --model tree", name).status == 0
    CertifiedClassifier(DummyClassifier()).fit(*features_and_labels(frame.drop(columns="home")))
    *same, other = splits
    assert same == [same[0]] * len(files)
    assert other != same[0]


def test_the_same_split_from_python_and_libsvm(cli, splits):
    X, y = features_and_labels(coin_flips())
    dump_svmlight_file(X, 1 * (y == "no"), "data.svm", zero_based=False)
    cli("fit data.svm --model tree")
    cli("fit --target outcome --model tree", saved(coin_flips()))
    for form in (X, X.to_numpy(), X.to_numpy(np.float32), sparse.csr_array(X), X.values.tolist()):
        CertifiedClassifier(DummyClassifier()).fit(form, y)
    assert splits == [splits[0]] * 7


def test_the_unit_that_dates_are_kept_in_does_not_count():
    days, y = pd.Series(pd.date_range("2024-01-01", periods=60)), np.arange(60) % 2
    found = [held(pd.DataFrame({"day": days.dt.as_unit(unit)}), y) for unit in ("s", "us", "ns")]
    assert found == [found[0]] * 3


@pytest.mark.parametrize("width", [200, 260])
def test_a_wide_sparse_table_splits_alike_with_its_columns_moved(width):
    X, y = wide()[:, :width], np.arange(60) % 2
    forms = X, X[:, ::-1], np.c_[X, np.full(60, 3.0), np.zeros(60)]
    found = [held(sparse.csr_array(form), y) for form in forms]
    assert found == [found[0]] * 3


def with_a_gap(seed):
    X = np.c_[wide(seed=seed), np.random.default_rng(seed).random(60)]
    X[0, -1] = np.nan
    return sparse.csr_array(X)


def tokens(seed):
    return [["word"] * k for k in np.random.default_rng(seed).integers(1, 9, 60)]


@pytest.mark.parametrize("rows", [with_a_gap, tokens])
def test_the_labels_alone_never_decide(rows):
    y = 1 * (np.arange(60) < 12)
    assert held(rows(0), y) == held(rows(0), y) != held(rows(1), y)


@pytest.mark.parametrize("width", [4, 260])
def test_a_sparse_tables_row_number_is_hidden(cli, width):
    X, y = np.c_[wide(300)[:, :width], np.arange(300)], 1 * (np.arange(300) < 150)
    model = CertifiedClassifier(SRMTreeClassifier()).fit(sparse.csr_array(X), y)
    assert model.certificate_.error_bound > 0.45
    assert f'"x{width}"' in model.certificate_.warnings[0].message
    dump_svmlight_file(X, y, "data.svm", zero_based=False)
    result = cli("fit data.svm --model svm --kernel linear --json")
    assert (result.certificate["error_bound"] > 0.45, "left out" in result.err.lower()) == (
        True,
        True,
    )
    assert cli("predict data.surefit data.svm").status == 0
