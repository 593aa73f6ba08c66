"""Refits a certified model on all rows, and bounds the new one by how often the two disagree.

Where the new model errs, either the old one errs too or the two disagree. Disagreement needs no
labels to count.
"""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from surefit import bounds
from surefit.certificate import Certificate, bound_entry
from surefit.certificate.certificate import extended
from surefit.certificate.counting import Terms, rate, settled
from surefit.certificate.models import predict_quietly
from surefit.certificate.repeats import Footprint, chance_explains, first_of_each
from surefit.certificate.views import Anatomy
from surefit.core.data import Array, Record
from surefit.core.rows import row_keys
from surefit.workflow.auto import AutoClassifier


def refitted(model: Any, X: Any, y: Array, weights: Array | None) -> Any:
    """The model fitted to all rows, keeping its encoding and capacity so that it changes little."""
    if isinstance(model, AutoClassifier):
        again = clone(model)
        again.best_estimator_ = refitted(model.best_estimator_, X, y, weights)
        again.comparison_ = model.comparison_
        return again
    if isinstance(model, Pipeline):
        *before, (name, last) = model.steps
        X = Anatomy([step for _, step in before if hasattr(step, "transform")], last).transform(X)
        return Pipeline([*before, (name, refitted(last, X, y, weights))])
    if hasattr(model, "_refitted"):
        return model._refitted(X, y, weights)
    return clone(model).fit(X, y, **({} if weights is None else {"sample_weight": weights}))


def certify_refit(
    old: Any,
    new: Any,
    halved: Certificate,
    terms: Terms,
    unlabelled: Any,
    keys: Array,
    repeats: str,
) -> Certificate:
    """`halved` certifies the old model at half of delta, and `keys` are the labelled rows'."""
    differs = predict_quietly(old, unlabelled) != predict_quietly(new, unlabelled)
    samples, found = [differs], list[Record]()
    if (seen := Anatomy.of(old).seen(unlabelled)) is not None:
        own = row_keys(seen)
        known, found = Footprint(keys).overlap(seen, own, None, repeats)
        copies = repeats == "check" and not chance_explains(seen, own)
        samples.append(differs[~known & (first_of_each(own) if copies else True)])

    def disagreement(delta: float) -> float:
        return max(rate(sample, None, delta).error_bound for sample in samples)

    limit = min(halved.error_bound + disagreement(terms.delta / 2), 1.0)
    # A class's rows may hold all the disagreement, so divide it by a floor on the class's share.
    extra, per_class = disagreement(terms.delta / 4), {}
    has_copies = any(warning.code == "repeated_rows" for warning in halved.warnings)
    for label, entry in halved.per_class.items():
        rows = 0 if has_copies else entry.n
        floor = bounds.binomial_lower(rows, halved.n, terms.delta / 4 / len(halved.per_class))
        per_class[label] = {
            **entry,
            "error_bound": min(entry.error_bound + extra / floor, 1.0) if floor else 1.0,
        }
    changes = {
        "error_bound": limit,
        "confidence": terms.confidence,
        "method": "disagreement_upper",
        "per_class": per_class,
        "precision": {},
        "bounds": [
            bound_entry("disagreement_upper", "guarantee", limit),
            bound_entry("observed_disagreement", "heuristic", np.mean(samples[-1])),
        ],
    }
    return extended(settled(**vars(halved) | changes), warnings=found)
