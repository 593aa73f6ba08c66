"""Data on which a plain hold-out would certify what is not so."""

import numpy as np
import pandas as pd
import pytest
from made_up import blobs, coin_flips, features_and_labels, loans, saved, seven_node_concept
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from surefit import (
    SRMSVC,
    CertifiedClassifier,
    SRMTreeClassifier,
    TableEncoder,
    bounds,
    certify,
    load,
)

FIT = "fit data.csv --target outcome --json"
MEMORISER = KNeighborsClassifier(1)


def codes(certificate):
    return {warning.code for warning in certificate.warnings}


def copied():
    return pd.concat([coin_flips()] * 6, ignore_index=True)


def numbered(name="record"):
    frame = coin_flips(300).sort_values("outcome", ignore_index=True)
    return frame.assign(**{name: frame.index + 1001})


def visits():
    frame = pd.concat([coin_flips(60).assign(patient=[f"P{i}" for i in range(60)])] * 8)
    frame[list("abcd")] += np.random.default_rng(1).normal(0, 0.01, (480, 4))
    return frame


def test_copies():
    X, y = features_and_labels(copied())
    certificate = CertifiedClassifier(MEMORISER).fit(X, y).certificate_
    assert (certificate.split.kind, certificate.n) == ("cases", 30)
    assert min(entry.error_bound for entry in [certificate, *certificate.per_class.values()]) > 0.45
    assert "repeated_rows" in codes(certificate)
    declared = CertifiedClassifier(MEMORISER, repeats="copies").fit(X, y).certificate_
    assert (declared.n, declared.unit, declared.error_bound > 0.45) == (40, "groups", True)
    assert (
        CertifiedClassifier(MEMORISER, repeats="natural").fit(X, y).certificate_.error_bound < 0.05
    )


@pytest.mark.parametrize("flags", ["", "--model svm --holdout 0", "--model tree --holdout 0"])
def test_copies_with_their_own_identifiers(cli, flags):
    saved(copied().assign(row=range(600)))
    result = cli(f"{FIT} {flags}")
    assert result.certificate["error_bound"] > 0.45
    assert {"repeated_rows", "identifier_column"} <= result.codes
    assert cli(FIT, "--repeats", "copies").certificate["n"] == 40


@pytest.mark.parametrize("one_hot", [False, True])
def test_repeats_that_chance_explains(one_hot):
    X, y = seven_node_concept()
    X = pd.get_dummies(pd.DataFrame(X.astype(str))).to_numpy(float) if one_hot else X
    certificate = CertifiedClassifier(SRMTreeClassifier()).fit(X, y).certificate_
    assert certificate.error_bound == pytest.approx(
        bounds.binomial_upper(certificate.errors, certificate.n, 0.05)
    )
    assert not codes(certificate)


@pytest.mark.parametrize("name", ["record", "q"])
@pytest.mark.parametrize("flags", ["", "--model svm --holdout 0"])
def test_a_row_number_is_left_out(cli, name, flags):
    saved(numbered(name))
    result = cli(f"{FIT} {flags}")
    assert result.certificate["error_bound"] > 0.45
    assert "identifier_column" in result.codes
    assert "leaky_column" in cli(FIT, "--include", name).codes


@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray])
def test_a_row_number_is_hidden_in_python(form):
    X, y = features_and_labels(numbered())
    hidden = CertifiedClassifier(SRMTreeClassifier()).fit(form(X), y).certificate_
    assert (hidden.error_bound > 0.45, "identifier_column" in codes(hidden)) == (True, True)
    kept = CertifiedClassifier(SRMTreeClassifier(), identifiers="keep").fit(form(X), y)
    assert kept.certificate_.error_bound < 0.1


@pytest.mark.parametrize("numeric", [False, True])
def test_groups(cli, numeric):
    frame = visits().rename(columns={"patient": "who"})
    saved(frame.assign(who=frame["who"].str[1:]) if numeric else frame)
    assert cli(FIT).certificate["split"] == {"kind": "groups", "column": "who", "chosen": "found"}
    certificate = cli(FIT, "--group", "who").certificate
    assert (certificate["n"], certificate["error_bound"] > 0.45) == (24, True)
    saved(pd.read_csv("data.csv").assign(a=0.5), "again.csv")
    assert "that the model was trained on" in cli("certify data.surefit again.csv").out.replace(
        "\n         ", ""
    )


def test_groups_in_python():
    X, y = features_and_labels(visits())
    model = CertifiedClassifier(make_pipeline(TableEncoder(), MEMORISER))
    assert "likely_groups" in codes(model.fit(X, y).certificate_)
    assert model.fit(X, y, groups=X["patient"]).certificate_.error_bound > 0.45


def test_an_overall_bound_does_not_hide_a_missed_class():
    X, y = blobs(2000, spread=6)
    rows = (y == 0) | (np.random.default_rng(0).random(2000) < 0.2)
    certificate = CertifiedClassifier(SRMTreeClassifier()).fit(X[rows], y[rows]).certificate_
    assert certificate.per_class[1].error_bound > 0.5 > certificate.error_bound
    assert 'To catch more "1" rows' in repr(certificate)


def test_training_rows_certify_nothing(cli):
    saved(loans())
    cli(FIT)
    cli("certify data.surefit data.csv").assert_refused("trained on")
    cli("certify data.surefit", saved(loans().iloc[::-1, ::-1], "turned.csv")).assert_refused(
        "trained on"
    )
    mixed = cli(
        "certify data.surefit --json",
        saved(pd.concat([loans(100, 1), loans().head(90)]), "mix.csv"),
    )
    assert "training_rows" in mixed.codes
    assert mixed.certificate["n"] < 150
    assert (
        cli("certify data.surefit --json", saved(loans(300, 2), "new.csv")).certificate["n"] > 295
    )


@pytest.mark.parametrize("data", [blobs(), seven_node_concept()])
@pytest.mark.parametrize("model", [SRMSVC(), SRMTreeClassifier(), MEMORISER])
def test_training_rows_certify_nothing_in_python(model, data):
    told = {"X_train": data[0]} if model is MEMORISER else {}
    with pytest.raises(ValueError, match="trained on"):
        certify(model.fit(*data), *data, **told)


def test_fresh_rows_from_few_possible_ones_are_all_counted():
    tree = SRMTreeClassifier().fit(*seven_node_concept())
    assert certify(tree, *seven_node_concept(500, seed=1)).n == 500


def test_drift(cli):
    saved(loans(600))
    cli(FIT)
    model = load("data.surefit")
    assert (
        sum(bool(model.check_drift(loans(n, seed))) for n in (1, 30, 900) for seed in range(1, 40))
        <= 2
    )
    new = loans(100, 1)
    for column, changed in {"income": new["income"] * 1.5, "home": "Rent", "months": None}.items():
        result = cli("predict data.surefit", saved(new.assign(**{column: changed}), "new.csv"))
        assert f'unlike the certified ones in "{column}"' in result.err


def test_copies_do_not_settle_a_comparison():
    X, y = features_and_labels(pd.concat([coin_flips(60)] * 20))
    model = KNeighborsClassifier(1).fit(*features_and_labels(coin_flips(seed=1)))
    rival = np.where(np.arange(1200) % 60 < 4, y, model.predict(X))
    assert certify(model, X, y, rival=rival, repeats="natural").comparison.verdict == "worse"
    assert certify(model, X, y, rival=rival).comparison.verdict == "undecided"


def test_a_step_that_resamples_voids_the_trees_own_guarantee():
    class Cleaner:
        def fit_resample(self, X, y):
            return X, y

    class Resampling:
        def __init__(self, tree):
            self.steps, self.predict = [("clean", Cleaner()), ("tree", tree)], tree.predict

    X, y = blobs(400)
    tree = SRMTreeClassifier().fit(X[:200], y[:200])
    kinds = [certify(model, X[200:], y[200:]).bounds[-1].kind for model in (tree, Resampling(tree))]
    assert kinds == ["guarantee", "heuristic"]
