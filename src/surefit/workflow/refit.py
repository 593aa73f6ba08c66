"""Refits a certified model on all rows, and bounds the new one by how often the two disagree.

Where the new model errs, either the old one errs too or the two disagree. Disagreement needs no
labels to count.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from surefit import bounds
from surefit.certificate.drift import Profile, drift_notices
from surefit.certificate.repeats import overlap
from surefit.certificate.scoring import predict_quietly
from surefit.certificate.statements import Draft, Tally, Terms
from surefit.certificate.views import Anatomy, pipeline_parts
from surefit.data.duplicates import RowHashes, chance_explains, row_keys
from surefit.learners.base import Described
from surefit.numerics.arrays import Array, first_of_each
from surefit.numerics.results import Record, bound_entry, notice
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
        X = Anatomy(pipeline_parts(Pipeline([*before, (name, None)]))[0], last).transform(X)
        return Pipeline([*before, (name, refitted(last, X, y, weights))])
    if isinstance(model, Described):
        return model.refitted(X, y, weights)
    return clone(model).fit(X, y, **({} if weights is None else {"sample_weight": weights}))


def shift_notices(model: Any, X: Any, unlabelled: Any) -> list[Record]:
    """Disagreement on rows from another source says nothing about this one."""
    ours, theirs = (Anatomy.of(model).columns(rows) for rows in (X, unlabelled))
    if ours is None or theirs is None or ours.shape[1] != theirs.shape[1]:
        return []
    profile = Profile.of(ours, len(ours))
    if not drift_notices(profile.shifts(profile.answers(theirs), len(theirs), ours.features)):
        return []
    message = (
        "The unlabelled rows have drifted from the labelled ones, so they cannot vouch for a "
        "refit, and the model was not refitted. Give unlabelled rows from the same source."
    )
    return [notice("drift", message)]


def count_refit(
    old: Any,
    new: Any,
    halved: Draft,
    terms: Terms,
    unlabelled: Any,
    keys: Array,
    repeats: str,
) -> tuple[Draft, Record]:
    """`halved` certifies the old model at half of delta, and `keys` are the labelled rows'."""
    differs = predict_quietly(old, unlabelled) != predict_quietly(new, unlabelled)
    samples, found = [differs], list[Record]()
    if (seen := Anatomy.of(old).seen(unlabelled)) is not None:
        own = row_keys(seen)
        known, found = overlap(RowHashes(keys), seen, own, None, repeats)
        copies = repeats == "check" and not chance_explains(seen, own)
        samples.append(differs[~known & (first_of_each(own) if copies else True)])

    def disagreement(delta: float) -> float:
        return max(Tally(None, delta).rate("disagreement", sample).limit for sample in samples)

    head, recalls = halved.headline, halved.named("recall")
    statements = [replace(head, limit=min(head.limit + disagreement(terms.delta / 2), 1.0))]
    # A class's rows may hold all the disagreement, so divide it by a floor on the class's share.
    extra = disagreement(terms.delta / 4)
    has_copies = any(
        warning.code in ("repeated_rows", "near_copies") for warning in halved.warnings
    )
    for s in recalls:
        floor = bounds.binomial_lower(
            0 if has_copies else s.n, head.n, terms.delta / 4 / len(recalls)
        )
        statements.append(replace(s, limit=min(s.limit + extra / floor, 1.0) if floor else 1.0))
    draft = replace(halved, terms=terms, method="disagreement_upper", superseded=())
    observed = bound_entry("observed_disagreement", "heuristic", np.mean(samples[-1]))
    return draft.saying(*statements).warned(*found), observed
