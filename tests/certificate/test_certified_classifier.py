"""The hold-out: what the model may see, and what the certificate is about."""

import json
import pickle
from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from made_up import blobs, features_and_labels, loans
from scipy.stats import beta
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from surefit import SRMSVC, CertifiedClassifier, TableEncoder


class Spy(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.rows_, self.classes_ = set(X[:, 0]), np.unique(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.classes_[0])


def held_out(X, y, seed=0):
    seen = CertifiedClassifier(Spy(), random_state=seed).fit(X, y).estimator_.rows_
    return np.array([value not in seen for value in X[:, 0]])


def test_the_split_follows_the_seed_and_the_content():
    X, y = blobs(200)
    assert held_out(X, y).sum() == 80
    assert np.array_equal(held_out(X, y), held_out(X.copy(), y + 5))
    assert not np.array_equal(held_out(X, y), held_out(X + np.eye(200, 4), y))
    assert not np.array_equal(held_out(X, y), held_out(X, y, seed=1))


def test_the_certificate_is_about_the_model_that_predicts():
    X, y = blobs(300, 3, spread=2)
    held = held_out(X, y)
    model = CertifiedClassifier(SRMSVC(), confidence=0.9).fit(X, y)
    wrong, certificate = (model.predict(X) != y)[held], model.certificate_
    k = wrong.sum()
    assert (certificate.errors, certificate.n) == (k, 120)
    assert certificate.error_bound == pytest.approx(beta.ppf(0.9, k + 1, 120 - k))
    assert certificate.baseline_error == pytest.approx(1 - np.bincount(y[held]).max() / 120)
    for label, entry in certificate.per_class.items():
        k, n = wrong[y[held] == label].sum(), np.sum(y[held] == label)
        expected = {"errors": k, "n": n, "error_bound": beta.ppf(1 - 0.1 / 3, k + 1, n - k)}
        assert entry == pytest.approx(expected)


@pytest.mark.parametrize("scaler", [StandardScaler(), TableEncoder()])
def test_held_out_rows_have_no_effect_on_the_model(scaler, same_positions):
    X, y = blobs(200, spread=2)
    held = held_out(X, y)
    model = CertifiedClassifier(make_pipeline(scaler, SRMSVC()))
    altered = clone(model).fit(np.where(held[:, None], 50 * X + 3, X), np.where(held, 1 - y, y))
    assert np.array_equal(model.fit(X, y).decision_function(X), altered.decision_function(X))


@pytest.mark.parametrize("n_classes", [1, 2, 3])
@pytest.mark.parametrize("side", [True, False])
def test_a_rare_class_on_one_side(side, n_classes, same_positions):
    X, y = blobs(100, n_classes)
    y[np.flatnonzero(held_out(X, np.arange(100) % 2) == side)[0]] = 9
    model = CertifiedClassifier(make_pipeline(StandardScaler(), SRMSVC())).fit(X, y)
    assert model.certificate_.per_class[9].error_bound == 1
    assert "rare_class" in {warning.code for warning in model.certificate_.warnings}
    assert model.score(X, y) > 0.8
    if n_classes > 1:
        assert np.array_equal(
            model.classes_[model.decision_function(X).argmax(1)], model.predict(X)
        )


def test_weights_never_inflate_n():
    X, y = blobs(200)
    model = CertifiedClassifier(make_pipeline(StandardScaler(), SRMSVC(class_weight="balanced")))
    assert model.fit(X, y, sample_weight=np.full(200, 1000.0)).certificate_.n == 80


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_any_data_frame_gives_the_same_certificate(convert):
    X, y = features_and_labels(loans())
    model = CertifiedClassifier(make_pipeline(TableEncoder(), SRMSVC()))
    assert clone(model).fit(convert(X), y).certificate_ == model.fit(X, y).certificate_


def test_a_certificate_is_immutable_plain_data():
    X, y = blobs()
    certificate = CertifiedClassifier(SRMSVC()).fit(X, np.where(y, "<b>", "\x1b[2J")).certificate_
    assert json.loads(json.dumps(certificate.to_dict())) == certificate.to_dict()
    assert pickle.loads(pickle.dumps(certificate)) == certificate
    assert {entry.kind for entry in certificate.bounds} == {"guarantee", "heuristic"}
    assert "With 95% confidence" in str(certificate)
    assert "\x1b" not in str(certificate)
    assert "&lt;b&gt;" in certificate._repr_html_()
    with pytest.raises(FrozenInstanceError):
        certificate.error_bound = 0
    with pytest.raises(TypeError):
        certificate.per_class["<b>"]["error_bound"] = 0


@pytest.mark.parametrize(
    ("settings", "rows", "message"),
    [
        ({"confidence": 95}, 100, "confidence"),
        ({"holdout": 1.5}, 100, "holdout"),
        ({}, 6, "Too few rows"),
        ({}, 1, "one class"),
    ],
)
def test_refusals(settings, rows, message):
    with pytest.raises(ValueError, match=message):
        CertifiedClassifier(LogisticRegression(), **settings).fit(*blobs(rows))
