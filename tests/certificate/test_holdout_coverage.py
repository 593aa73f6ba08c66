"""Whole fits on fresh samples, from a population whose true errors have a closed form."""

import numpy as np
from scipy.stats import binom, norm

from surefit import SRMSVC, CertifiedClassifier, bounds

TRIALS, CONFIDENCE = 200, 0.8
MEANS, SHARES = np.array([[-0.5, 0.0], [0.7, 0.3]]), np.array([0.7, 0.3])
ALLOWED = binom.ppf(0.999, TRIALS, 1 - CONFIDENCE)


def failures(trials=TRIALS):
    random, overall, by_class = np.random.default_rng(0), 0, 0
    for _ in range(trials):
        y = random.choice(2, 250, p=SHARES)
        X = MEANS[y] + random.normal(size=(250, 2))
        model = CertifiedClassifier(SRMSVC(kernel="linear"), confidence=CONFIDENCE).fit(X, y)
        w, b = model.estimator_.coef_[0], model.estimator_.intercept_[0]
        misses = norm.cdf([1, -1] * (MEANS @ w + b) / np.linalg.norm(w))
        certificate = model.certificate_
        overall += SHARES @ misses > certificate.error_bound
        by_class += any(misses[k] > entry.error_bound for k, entry in certificate.per_class.items())
    return overall, by_class


def test_certificates_hold_as_often_as_they_claim():
    overall, by_class = failures()
    assert 0.08 * TRIALS < overall <= ALLOWED  # exact, so it fails nearly as often as it may
    assert by_class <= ALLOWED


def test_the_simulation_catches_a_bound_that_is_too_small(monkeypatch):
    honest = bounds.binomial_upper
    monkeypatch.setattr(
        bounds, "binomial_upper", lambda k, n, delta: honest(k, n, min(3 * delta, 0.9))
    )
    assert min(failures(90)) > binom.ppf(0.999, 90, 1 - CONFIDENCE)
