"""SpanRegressor, judged against known means and noise."""

import numpy as np
import pandas as pd
import pytest

import surefit
from surefit import SpanRegressor


def flats(n, seed=0):
    """A table, its prices, their true means, and the deviation of their noise."""
    random = np.random.default_rng(seed)
    area, town = random.uniform(20, 120, n), random.choice(["Ayr", "Bude", "Cork"], n)
    frame = pd.DataFrame({"area": area, "town": town, "idle": random.normal(size=n)})
    means, noise = 1000 * area * (1 + (town == "Cork")), np.where(town == "Ayr", 9000, 2000)
    return frame, means + noise * random.normal(size=n), means, noise


def distance(model):
    """From the true means, on new rows."""
    X, _, means, _ = flats(1000, seed=1)
    return np.sqrt(np.mean((model.predict(X) - means) ** 2))


def test_it_finds_the_mean_the_noise_and_the_idle_column(method, tmp_path):
    model = SpanRegressor().fit(*flats(600)[:2])
    assert model.method_ == method
    assert distance(model) < 2500
    assert model.column_weights_[2] < 0.05
    X, y, _, noise = flats(1000, seed=1)
    predictions, scales = model.predict(X, return_scale=True)
    assert model.left_out_rmse_ == pytest.approx(np.std(y - predictions), rel=0.25)
    assert np.median(scales[noise > 2000]) > 2 * np.median(scales[noise == 2000])
    # Scales are worth having only if they narrow the ranges that cover 90%.
    errors = np.abs(y - predictions)
    assert scales.mean() * np.quantile(errors / scales, 0.9) < 0.9 * np.quantile(errors, 0.9)
    surefit.save(model, tmp_path / "model.surefit")
    again = surefit.load(tmp_path / "model.surefit").predict(X[:7], return_scale=True)
    assert np.array(again) == pytest.approx(np.array([predictions[:7], scales[:7]]), rel=1e-10)


@pytest.mark.parametrize("wild", [1e12, -1e12])
def test_one_wild_target_does_little_harm(wild):
    X, y, *_ = flats(400)
    y[5] = wild
    assert distance(SpanRegressor().fit(X, y)) < 0.25 * np.std(flats(400)[1])


@pytest.mark.parametrize("value", [0.0, -7.25, 1e9])
def test_a_constant_target_is_predicted_with_a_tiny_scale(value):
    X = flats(50)[0]
    predictions, scales = SpanRegressor().fit(X, np.full(50, value)).predict(X, return_scale=True)
    assert np.all(predictions == value)
    assert np.all((scales > 0) & (scales < 1e-6 * max(abs(value), 1)))


def test_a_skewed_target_keeps_its_mean_and_its_sign():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 3))
    y = np.exp(X[:, 0] + 0.7 * random.normal(size=3000))
    predictions = SpanRegressor().fit(X[:600], y[:600]).predict(X[600:])
    assert predictions.min() >= 0
    assert predictions.mean() == pytest.approx(y[600:].mean(), rel=0.12)


def test_text_is_no_target():
    with pytest.raises(ValueError, match="For classes, use SpanClassifier"):
        SpanRegressor().fit([[0], [1]], ["low", "high"])
