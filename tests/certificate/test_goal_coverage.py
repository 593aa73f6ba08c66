"""Every guarantee beside a goal, judged on a population whose truth is known."""

from collections import Counter

import numpy as np
import pytest
from known_truth import Given, population
from scipy.stats import binom
from sklearn.metrics import roc_auc_score

from surefit import Coverage, MaxError, Precision, Recall, calibrate
from surefit.risk import goals
from surefit.risk.thresholds import Cut

TRIALS, CONFIDENCE = 60, 0.9
ALLOWED = binom.ppf(0.999, TRIALS, 1 - CONFIDENCE)
GOALS = [Recall(0.7, positive=1), Precision(0.5, positive=1), MaxError(0.1), Coverage(0.93)]


def truth(statement, X, y, answers, sets):
    among = X[:, -1] == statement.level if "level" in statement else np.ones(len(y), bool)
    label, answered = statement.get("label"), ~sets.all(axis=1)
    if statement.name == "auc":
        return roc_auc_score(y == label, X[:, label])
    values, counted = {
        "error": (answers != y, True),
        "recall": (answers == y, y == label),
        "precision": (answers == y, answers == label),
        "false_alarm_rate": (answers == label, y != label),
        "flagged_share": (answers == label, True),
        "answered_share": (answered, True),
        "answered_error": (answers != y, answered),
        "coverage": (sets[np.arange(len(y)), y], True),
    }[statement.name]
    return values[among & counted].mean() if (among & counted).any() else statement.value


def broken_promises(goal, n_classes, visits):
    """How often the goal was met, and how often each family of guarantees was false."""
    (X, y), random, broken, met = population(n_classes), np.random.default_rng(1), Counter(), 0
    for _ in range(TRIALS):
        rows = random.integers(len(y), size=700).repeat(visits)
        groups = np.arange(len(rows)) // visits if visits > 1 else None
        asked = {"groups": groups, "by": X[rows, -1], "repeats": "natural"}
        model = calibrate(Given(np.arange(n_classes)), X[rows], y[rows], goal, CONFIDENCE, **asked)
        answers, sets, false = model.predict(X), model.predict_set(X), set()
        for place, s in enumerate(model.certificate_.statements):
            is_gap = "column" in s and "level" not in s  # gaps have a simulation of their own
            if s.kind == "guarantee" and not is_gap:
                real = truth(s, X, y, answers, sets)
                if real < s.value if s.relation == ">=" else real > s.value:
                    false.add("goal" if place == 0 else (s.name, "level" in s))
        broken.update(false)
        met += model.certificate_.goal.met
    return met, broken


@pytest.mark.parametrize(("n_classes", "visits"), [(2, 1), (3, 3)], ids=["rows", "groups"])
@pytest.mark.parametrize("goal", GOALS, ids=lambda goal: goal.name)
def test_the_goal_and_all_beside_it_hold(goal, n_classes, visits):
    met, broken = broken_promises(goal, n_classes, visits)
    assert met > TRIALS / 10
    assert max(broken.values(), default=0) <= ALLOWED, broken


def best_cut_seen(samples, risk, *_):
    cuts, wrong, kept = samples[0].curve
    return Cut(cuts[wrong <= risk * kept].min(initial=np.inf), True)


@pytest.mark.parametrize("goal", GOALS, ids=lambda goal: goal.name)
def test_the_naive_rule_does_not_hold(goal, monkeypatch):
    def quantile(scores, risk, *_):
        return Cut(np.sort(scores)[int(risk * len(scores))], True)

    monkeypatch.setattr(goals, "covering_cut", quantile)
    monkeypatch.setattr(goals, "selective_cut", best_cut_seen)
    assert broken_promises(goal, 2, 1)[1]["goal"] > ALLOWED
