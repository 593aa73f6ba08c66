"""Certificates for models made elsewhere, and each further statement's coverage."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from known_truth import Given, population
from made_up import loans, saved
from scipy.stats import binom, binomtest

import surefit
from surefit import Coverage, Precision, Recall, bounds, calibrate, certify, certify_predictions

JOINT = np.array([[0.62, 0.06, 0.02], [0.05, 0.14, 0.01], [0.03, 0.02, 0.05]])  # true by predicted
COSTS = np.array([[0, 1, 1], [5, 0, 1], [20, 5, 0]])
TRIALS, CONFIDENCE = 200, 0.8
CERTIFY = "certify answers.csv --target truth --predicted guess"


def draw(random, units, grouped):
    """A group is one outcome several times over: the strongest dependence there is."""
    cells = random.choice(9, units, p=JOINT.ravel())
    groups = np.repeat(np.arange(units), random.integers(1, 9, units) if grouped else 1)
    by, rival_wrong = random.integers(0, 3, units)[groups], (random.random(units) < 0.25)[groups]
    truth = cells[groups] // 3
    extras = {"by": by, "rival": (truth + rival_wrong) % 3, "groups": groups if grouped else None}
    return certify_predictions(truth, cells[groups] % 3, CONFIDENCE, costs=COSTS, **extras)


def failure_counts(grouped):
    random, counts = np.random.default_rng(0), []
    error, right = 1 - JOINT.trace(), JOINT.diagonal()
    misses, false_alarms = 1 - right / JOINT.sum(axis=1), 1 - right / JOINT.sum(axis=0)
    for _ in range(TRIALS):
        c = draw(random, 150, grouped)
        counts.append(
            [
                c.error_bound < error,
                any(entry.error_bound < misses[k] for k, entry in c.per_class.items()),
                c.balanced_error_bound < misses.mean(),
                any(
                    entry.precision_bound > 1 - false_alarms[k] for k, entry in c.precision.items()
                ),
                any(entry.error_bound < error for entry in c.subgroups.values()),
                c.cost.bound < (JOINT * COSTS).sum(),
                not c.comparison.difference_lower <= error - 0.25 <= c.comparison.difference_upper,
            ]
        )
    return np.sum(counts, axis=0)


@pytest.mark.parametrize("grouped", [False, True])
def test_every_statement_holds(grouped):
    assert failure_counts(grouped).max() <= binom.ppf(0.999, TRIALS, 1 - CONFIDENCE)


@pytest.mark.parametrize("grouped", [False, True])
def test_the_simulation_catches_bounds_with_no_allowance(grouped, monkeypatch):
    for name in ("binomial_upper", "kl_upper"):
        monkeypatch.setattr(bounds, name, lambda k, n, _: k / n)
    monkeypatch.setattr("surefit.risk.statements.mean_upper", lambda losses, _: losses.mean())
    monkeypatch.setattr(bounds, "paired_difference_upper", lambda a, b, n, _: (a - b) / n)
    assert failure_counts(grouped).min() > binom.ppf(0.999, TRIALS, 1 - CONFIDENCE)


def answers():
    truth = np.repeat(["good", "bad"], [150, 50])
    flip = {"good": "bad", "bad": "good"}
    guess = [flip[label] if row % 10 == 0 else label for row, label in enumerate(truth)]
    other = [flip[label] if row % 4 == 0 else label for row, label in enumerate(truth)]
    return pd.DataFrame(
        {"truth": truth, "guess": guess, "other": other, "site": np.arange(200) % 2}
    )


def test_delta_is_split_among_models_classes_and_subgroups(cli):
    saved(answers(), "answers.csv")
    c = cli(
        f"{CERTIFY} --json --models-tried 10 --by site --rival other --cost bad,good,5"
    ).certificate
    assert c["error_bound"] == pytest.approx(bounds.occam_upper(20, 200, 0.05, 0.1))
    assert c["per_class"]["bad"]["error_bound"] == pytest.approx(
        bounds.binomial_upper(5, 50, 0.0025)
    )
    assert c["subgroups"]["0"]["error_bound"] == pytest.approx(
        bounds.binomial_upper(20, 100, 0.0025)
    )
    assert c["cost"]["mean"] == pytest.approx((15 + 5 * 5) / 200)
    assert c["comparison"]["p_value"] == pytest.approx(10 * binomtest(10, 50).pvalue)
    assert (c["comparison"]["verdict"], c["provenance"]["models_tried"]) == ("better", 10)


def test_require_is_a_gate(cli):
    saved(answers(), "answers.csv")
    assert cli(CERTIFY, "--require", "15%").status == 0
    failed = cli(CERTIFY, "--require", "0.12")
    assert (failed.status, "Not met" in failed.err) == (1, True)


@pytest.mark.parametrize(
    ("flags", "mention"),
    [
        ("--predicted site", "not spelled"),
        ("--predicted truth", "same column"),
        ("--predicted guess --cost bad,fine,5", "fine"),
        ("--predicted guess --cost 5", "TRUE,PREDICTED,COST"),
        ("--predicted guess --models-tried 0", "models_tried"),
        ("", "--predicted"),
    ],
)
def test_refusals(cli, flags, mention):
    saved(answers(), "answers.csv")
    cli(f"certify answers.csv --target truth {flags}").assert_refused(mention)


def test_two_saved_models_are_compared(cli):
    saved(loans())
    cli("fit data.csv --target outcome --model svm --out good")
    cli("fit data.csv --target outcome --model tree --max-leaves 1 --out poor")
    assert (
        "better than its rival"
        in cli("certify good --rival poor", saved(loans(300, 1), "new.csv")).out
    )


def test_any_object_with_predict():
    class LongWords:
        def predict(self, words):
            return [len(word) > 3 for word in words]

    words = [str(7**power) for power in range(40)]
    certificate = certify(LongWords(), words, [len(word) > 4 for word in words])
    assert (certificate.errors, certificate.n) == (1, 40)


@pytest.mark.parametrize("predictions", [["0", "1"], [0.2, 0.9], [None, None], [0]])
def test_predictions_of_another_form_are_refused(predictions):
    with pytest.raises(ValueError, match=r"y_pred|spelled"):
        certify_predictions([0, 1], predictions)


@pytest.mark.parametrize(
    ("flags", "given"),
    [
        ("--target y --score s", {"scores": "s"}),
        (
            "--target y --score s --recall 80% --by side",
            {"scores": "s", "goal": Recall(0.8), "by": "side"},
        ),
        ("--target y --score s --predicted guess", {"scores": "s", "y_pred": "guess"}),
        (
            "--target y --score s --precision 70% --positive no",
            {"scores": "s", "goal": Precision(0.7, "no")},
        ),
        ("--target v --low a --high b", {"low": "a", "high": "b"}),
        (
            "--target v --low a --high b --coverage 95%",
            {"low": "a", "high": "b", "goal": Coverage(0.95)},
        ),
        ("--target v --predicted s", {"y_pred": "s"}),
    ],
)
def test_python_certifies_what_the_command_does(cli, flags, given):
    random = np.random.default_rng(0)
    s = random.random(400).round(6)
    y, v = np.where(random.random(400) < s, "yes", "no"), (s + random.normal(size=400)).round(6)
    more = {"a": (s - 1).round(6), "b": (s + 1).round(6), "guess": np.where(s > 0.5, "yes", "no")}
    table = pd.DataFrame({"y": y, "v": v, "s": s, "side": np.where(v > 0, "l", "r"), **more})
    table.to_csv("said.csv", index=False)
    printed = json.loads(cli(f"certify said.csv {flags} --json").out)["certificate"]
    given = {k: table[each] if isinstance(each, str) else each for k, each in given.items()}
    found = certify_predictions(table[flags.split()[1]], **given).to_dict()
    assert found["statements"] == printed["statements"]
    assert found["goal"] == printed["goal"]


def test_scores_for_several_classes_take_any_goal():
    X, y = population(3, 900)
    found = certify_predictions(y, scores=X[:, :3], goal=Coverage(0.9))
    assert (
        found.goal
        == calibrate(Given(np.arange(3)), X, y, Coverage(0.9), repeats="natural").certificate_.goal
    )


def test_messages_name_the_surfaces_own_arguments(cli):
    with pytest.raises(ValueError, match="Name it with positive="):
        certify_predictions(["a", "b"], scores=[0.1, 0.9])
    Path("said.csv").write_text("y,s\na,0.1\nb,0.9\n")
    cli("certify said.csv --target y --score s").assert_refused("Name it with --positive")
    library = [p for p in Path(surefit.__file__).parent.rglob("*.py") if "cli" not in p.parts]
    assert not [p.name for p in library if re.search(r"[ \"]--[a-z]", p.read_text("utf-8"))]
