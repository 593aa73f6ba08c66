"""What the blend learns, and what its left-out figures are worth."""

import numpy as np
import pandas as pd
import pytest
from made_up import prices, reviews, rings

import surefit
from surefit import AutoClassifier, AutoRegressor, CertifiedRegressor, SRMTreeClassifier, explain
from surefit.learners.blend.estimators import BlendClassifier
from surefit.learners.blend.features import CentreFeatures
from surefit.learners.blend.ridge import Basis, RidgeFit
from surefit.learners.span.kernel import SpanKernel
from surefit.learners.span.solving import JITTER, in_turn
from surefit.learners.span.units import Points


@pytest.mark.parametrize("size", [1, 3, 20])
def test_left_out_outputs_are_those_of_refitting(size):
    random = np.random.default_rng(0)
    X, y = (random.normal(size=(60, k)).astype(np.float32) for k in (8, 2))
    groups, weights = np.arange(60) // size, random.uniform(0.5, 2, 60)
    sample = Points(X, y, y, weights, groups if size > 1 else None)
    fit = RidgeFit.of(Basis(np.copy, np.eye(8, dtype=np.float32)), sample, 0.7, in_turn)
    for count, found in zip((5, 8), fit.left_out(0, (5, 8), in_turn), strict=True):
        for own in groups == np.unique(groups)[:, None]:
            rest = X[~own, :count]
            weighed = rest.T * weights[~own]
            solved = np.linalg.solve(weighed @ rest + 0.7 * np.eye(count), weighed @ y[~own])
            assert found[own] == pytest.approx(X[own, :count] @ solved, abs=1e-3)


def test_groups_and_copies_do_not_flatter_the_left_out_error():
    random = np.random.default_rng(0)
    X, y, groups = random.normal(size=(100, 4)), random.random(100) < 0.5, np.arange(500) % 100
    near = X[groups] + random.normal(size=(500, 4)) / 100
    assert BlendClassifier().fit(near, y[groups]).left_out_error_ < 0.2
    assert BlendClassifier().fit(near, y[groups], groups=groups).left_out_error_ > 0.35
    assert BlendClassifier().fit(X[groups], y[groups]).left_out_error_ > 0.35


def test_threads_do_not_change_the_model():
    X, y = rings(2500)
    one, two = (BlendClassifier(n_jobs=jobs).fit(X, y).predict_proba(X) for jobs in (1, 2))
    assert np.array_equal(one, two)


def test_a_straight_line_stays_one():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(600, 3)), columns=list("abc")).assign(same=1)
    model = AutoRegressor().fit(X, 3 * X.a - X.b + random.normal(size=600) / 2)
    assert model.model_.learner.card().sentence.startswith("a linear term")
    assert model.feature_importances_ == pytest.approx([0.75, 0.25, 0, 0], abs=0.03)


def test_a_ratio_of_two_columns_is_found():
    random = np.random.default_rng(0)
    X = random.lognormal(size=(3000, 5))
    y = np.sin(25 * X[:, 0] / (X[:, 0] + X[:, 1])) + X[:, 0] / 5 + X[:, 1] / 5
    assert AutoRegressor().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.9


def test_weights_move_the_mean():
    X, y = np.random.default_rng(0).normal(size=(300, 2)), np.arange(300) % 2 * 10.0
    assert AutoRegressor().fit(X, y, 1 + 3 * (y > 0)).predict(X).mean() == pytest.approx(8, abs=0.2)


def test_ranges_widen_with_the_noise_and_survive_a_file(tmp_path):
    X = prices(1000)
    y = X.pop("price")
    model = CertifiedRegressor().fit(X, y)
    widths = np.diff(model.predict_interval(X))[:, 0]
    assert widths[X.age > 70].mean() > 1.5 * widths[X.age < 30].mean()
    surefit.save(model, tmp_path / "m")
    assert np.array_equal(
        surefit.load(tmp_path / "m").predict_interval(X), model.predict_interval(X)
    )


def test_each_term_accounts_for_its_own_outputs():
    """`explain` would hide a fault here, as it spreads any remainder over the columns."""
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 4))
    for cuts in ([0.5], [0.3, 1.0]):
        y = np.digitize(np.abs(X[:, 0] * X[:, 1]) + random.normal(size=400) / 5, cuts)
        model = BlendClassifier().fit(X, y).model_
        rows = model.inputs(X[:20])
        for term in model.terms:
            found, outputs = term.attribution(rows, np.arange(4)), term.outputs(rows)
            slopes = random.normal(size=outputs.shape)
            rises = ((outputs - found.baseline) * slopes).sum(axis=1)
            assert found.values(slopes).sum(axis=1) == pytest.approx(rises, abs=0.01)
        sizes = np.abs(explain(model, X[:50]).values).mean(axis=0)
        assert sizes[:2].min() > 4 * sizes[2:].max()


def test_text_is_read_explained_and_saved(tmp_path):
    X, y = reviews()
    surefit.save(AutoClassifier().fit(X[:200], y[:200]), tmp_path / "m")
    model = surefit.load(tmp_path / "m")
    assert model.score(X[200:], y[200:]) > 0.97
    assert model.feature_importances_.argmax() == 2
    assert all("rude" in words for words in explain(model, X[y == "left"][:5]).words["review"])


@pytest.mark.parametrize("telling", [0, 8])
def test_choosing_among_many_columns_does_not_flatter_the_blend(telling):
    random = np.random.default_rng(0)
    X = random.normal(size=(2120, 300))
    y = X[:, :telling].sum(axis=1) + random.normal(size=len(X)) > 0
    model = BlendClassifier().fit(X[:120], y[:120])
    chances = model.predict_proba(X[120:])[np.arange(2000), 1 * y[120:]]
    assert -np.log(chances).mean() < (0.68 if telling else 0.72)
    assert model.left_out_error_ > np.mean(chances < 0.5) - 0.1
    assert explain(model, X[:2]).caveat.count("crossed") <= 1


def test_a_wide_table_with_a_class_of_one_row():
    X = np.random.default_rng(0).normal(size=(48, 20))
    y = np.append(X[1:, 0] > 0, 2)
    assert np.isfinite(BlendClassifier().fit(X, y).predict_proba(X)).all()
    assert np.isfinite(BlendClassifier().fit(X, y == 2).predict_proba(X)).all()


def test_features_on_centres_fit_as_orthonormal_ones_do():
    random = np.random.default_rng(0)
    points, centres = (random.normal(size=(n, 3)).astype(np.float32) for n in (400, 150))
    kernel, y = SpanKernel(np.zeros(3, bool), *np.full((2, 3), 0.1), 0.1), np.sin(points[:, :1])
    features = CentreFeatures.of(kernel, centres)
    fit = RidgeFit.of(features.basis(), Points(points, y, y, np.ones(400), None), 0.05, in_turn)
    for count in (40, 150):
        across, among = (
            kernel.between(each, centres[:count]).astype(float)
            for each in (points, centres[:count])
        )
        exact = np.linalg.solve(
            across.T @ across + 0.05 * (among + JITTER * np.eye(count)), across.T @ y
        )
        assert across @ features.of_centres(fit.coefficients(count)) == pytest.approx(
            across @ exact, abs=1e-3
        )


def test_the_rough_tree_rules_out_a_tree_only_where_it_would_lose(monkeypatch):
    monkeypatch.setattr("surefit.learners.selection._lost_its_trial", lambda *_: None)
    random = np.random.default_rng(0)
    X, noise = random.random((900, 5)), random.normal(size=900)
    fits, fit = [], SRMTreeClassifier.fit
    monkeypatch.setattr(SRMTreeClassifier, "fit", lambda *given: fits.append(1) or fit(*given))
    tree, *_, blend = AutoClassifier().fit(X, X.sum(axis=1) + noise / 4 > 2.5).comparison_
    assert (fits, tree["estimated_error"] > blend["estimated_error"] + 0.03) == ([], True)
    AutoClassifier().fit(X, ((X[:, 0] * 7).astype(int) % 2 == 0) ^ (noise > 1.3))
    assert fits
