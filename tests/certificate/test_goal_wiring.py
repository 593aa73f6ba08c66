"""The proofs behind goals must meet the very rows, classes and choices of a certificate."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from known_truth import Given, population
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from surefit import (
    CertifiedClassifier,
    Coverage,
    Precision,
    Recall,
    bounds,
    calibrate,
    certify,
)
from surefit.bounds.betting import anytime_upper
from surefit.data.dataset import Dataset
from surefit.model.external import as_model
from surefit.risk import selective
from surefit.risk.goals import Request
from surefit.risk.risk_bounds import Subsample, prove
from surefit.risk.selective import ScoredRows, selective_cut
from surefit.validation import periods
from surefit.validation.schemes import observe

MODEL = Given(np.arange(2))


def with_strangers(n, share, seed):
    """Some rows have a class that no other row has."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 2))
    y = 1 * (X[:, 0] + random.normal(size=n) > 0)
    return X, np.where(random.random(n) < share, 10**6 * (seed + 1) + np.arange(n), y)


@pytest.mark.parametrize(("share", "met"), [(0.12, False), (0.02, True)])
def test_a_class_that_the_model_never_saw_is_not_covered(share, met):
    X, y = with_strangers(1000, share, 1)
    model = LogisticRegression().fit(*with_strangers(500, 0, 0))
    ruled = calibrate(model, X, y, Coverage(0.95))
    assert ruled.certificate_.goal.met == met
    assert ruled.certificate_.statements[0].observed <= np.mean(y < 2)
    assert not ruled.predict_set(X)[:, 2:].any()
    # The strangers are now among `classes_`, and the model still knows nothing of them.
    assert calibrate(ruled, X, y, Coverage(0.95)).rule_ == ruled.rule_


def test_a_class_that_was_wholly_held_out_is_neither_covered_nor_answered():
    X, y = with_strangers(300, 0.15, 1)
    model = CertifiedClassifier(LogisticRegression(), 0.5, goal=Coverage(0.95))
    assert not model.fit(X, y).certificate_.goal.met
    X, y = with_strangers(600, 0, 2)
    y[-5:] = 2  # the latest rows are held out. To answer 2 would always cost just 1
    model = CertifiedClassifier(LogisticRegression(), decide="cost")
    model.fit(X, y, costs={(0, 1): 9, (1, 0): 9}, order=np.arange(600))
    assert set(model.predict(X)) == {0, 1}


def test_the_default_positive_class_is_one_that_the_model_knows():
    X, y = population(2, 900)
    y[0] = 7
    assert calibrate(MODEL, X, y, Recall(0.8)).rule_.positive == 1
    named = calibrate(MODEL, X, y, Recall(0.8, positive=7))
    assert not named.certificate_.goal.met
    assert 7 not in named.predict(X)


def test_nothing_erases_the_rows_that_chose_the_cut():
    train, fresh = with_strangers(300, 0, 0), with_strangers(300, 0, 1)
    groups = np.arange(300) // 2
    ruled = calibrate(LogisticRegression().fit(*train), *fresh, Recall(0.8), groups=groups)
    for model, rows, given in [
        (ruled, fresh, {"X_train": train[0]}),
        (ruled, with_strangers(300, 0, 2), {"X_train": train[0], "groups": groups}),
        (make_pipeline("passthrough", ruled), fresh, {}),
    ]:
        with pytest.raises(ValueError, match="never seen"):
            certify(model, *rows, **given)


@pytest.mark.parametrize("groups", [None, np.arange(900) // 2], ids=["rows", "groups"])
@pytest.mark.parametrize("goal", [None, Recall, Precision])
def test_a_guessed_class_costs_what_two_models_tried_do(goal, groups):
    X, y = population(2, 900)
    given = {"groups": groups, "by": X[:, -1], "costs": {(1, 0): 5}, "repeats": "natural"}

    def limits(positive, tried):
        if goal:
            ruled = calibrate(MODEL, X, y, goal(0.5, positive), models_tried=tried, **given)
            found = ruled.certificate_
        else:
            found = certify(MODEL, X, y, positive=positive, models_tried=tried, **given)
        proofs = (s for s in found.statements if s.kind == "guarantee" and not s.says_nothing)
        return {(s.name, s.get("label"), s.get("level")): s.value for s in proofs}

    guessed, free, charged = limits(None, 1), limits(1, 1), limits(1, 2)
    for key, value in guessed.items():
        name, _, level = key
        about_it = name in ("flagged_share", "false_alarm_rate") or (
            name == "recall" and level is not None
        )
        about_it |= name.endswith(("_gap", "_ratio"))
        moved_by_cut = name in ("error", "cost") or (name == "recall" and groups is not None)
        pays = about_it or (goal and moved_by_cut)
        if goal is Recall and groups is None:  # the cut is the free one, so only the bounds differ
            assert (value != free[key]) == bool(pays), key
        elif pays:
            assert value == pytest.approx(charged[key], abs=1e-12), key
        elif not goal:
            assert value == free[key], key


def outcomes(X, y, request):
    return observe(as_model(MODEL), Dataset.of([], y, source=X), request)


def test_runs_are_measured_once(monkeypatch):
    X, y = population(2, 3000)
    request, signals = Request(0.95, goal=Recall(0.8, 1)), []
    monkeypatch.setattr(periods, "run_length", lambda signal, _: signals.append(signal) or 4.0)
    runs = partial(periods.in_time_order, np.arange(3000), 1.0)
    ruled = prove(outcomes(X, y, request), request, from_losses=runs).outcomes
    (signal,) = signals
    assert signal.sum() > np.sum(ruled.wrong & (y == 1))


def test_false_alarms_need_the_band_once_other_samples_have_a_say():
    request = Request(0.95, goal=Recall(0.8, 1))
    seen = outcomes(*population(2, 900), request)
    for others, upper in [([], bounds.binomial_upper), ([Subsample("twice")], anytime_upper)]:
        (s,) = prove(seen, request, [Subsample(), *others]).named("false_alarm_rate")
        assert s.limit == pytest.approx(upper(s.errors, s.n, 0.05))


def steps(*blocks):
    """Groups of one row each, from (score, right rows, wrong rows)."""
    scores = np.concatenate([np.full(right + wrong, 1.0 * s) for s, right, wrong in blocks])
    wrong = np.concatenate([np.arange(right + wrong) >= right for _, right, wrong in blocks])
    return ScoredRows(scores, wrong, np.arange(len(scores)))


def test_the_sequence_stops_at_the_first_failure_in_any_sample():
    guide = steps((3, 300, 0), (2, 20, 20), (1, 20, 20))
    sound = steps((3, 100, 0), (2, 100, 0), (1, 400, 0))
    dips = steps((3, 100, 0), (2, 0, 50), (1, 400, 0))  # it fails at 2, and would pass at 1
    assert selective_cut([sound], 0.2, 0.05, guide).threshold == pytest.approx(1, rel=1e-5)
    for samples in ([sound, dips], [replace(sound, groups=None), dips]):
        cut = selective_cut(samples, 0.2, 0.05, guide)
        assert (cut.met, cut.threshold) == (True, pytest.approx(3, rel=1e-5))
    # Without groups no order is needed: the test covers every cut at once.
    rows = [replace(sample, groups=None) for sample in (sound, dips)]
    assert selective_cut(rows, 0.2, 0.05).threshold == 1


def test_a_guide_is_sized_in_groups_and_the_fifth_follows_the_content(monkeypatch):
    random, tested, passing = np.random.default_rng(0), [], selective._passing_in_order
    monkeypatch.setattr(
        selective,
        "_passing_in_order",
        lambda rows, *rest: tested.append(set(rows.groups)) or passing(rows, *rest),
    )

    def drawn(groups, size):
        n = groups * size
        return ScoredRows(random.random(n), random.random(n) < 0.1, np.arange(n) // size)

    rows = drawn(100, 20)
    for sample, guide in [
        (rows, drawn(50, 1)),
        (rows, drawn(3, 500)),
        (rows.take(random.permutation(2000)), None),
        (drawn(100, 20), None),
    ]:
        selective_cut([sample], 0.2, 0.05, guide)
    assert list(map(len, tested)) == [100, 80, 80, 80]
    assert tested[1] == tested[2] != tested[3]


def test_an_anytime_bound_says_that_its_classes_are_fixed():
    found = certify(MODEL, *population(2, 300), anytime=True, repeats="natural")
    assert "no other class" in " ".join(repr(found).split())
