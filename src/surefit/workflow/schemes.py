"""The three ways from labelled rows to a model and its guarantee."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from surefit.certificate.certificate import Certificate, extended
from surefit.certificate.counting import Terms, count
from surefit.certificate.models import predict_quietly
from surefit.certificate.outcomes import Outcomes
from surefit.certificate.repeats import allow_for_repeats, chance_explains
from surefit.certificate.training import certify_training
from surefit.certificate.views import Anatomy
from surefit.core.data import Array, Floats, Indices, notice
from surefit.core.progress import announce
from surefit.core.rows import row_keys
from surefit.svm import SRMSVC
from surefit.workflow.all_rows import design_rows, fit_all_rows
from surefit.workflow.refit import certify_refit, refitted
from surefit.workflow.splitting import fit_clone, take_rows

_OWN_WEIGHTS = (
    "With no hold-out, the SVM's bound needs each weight to come from its own row alone. If they "
    "were balanced or normalised over the table, use class_weight='balanced' instead."
)


@dataclass(frozen=True)
class Sample:
    X: Any
    y: Array
    weights: Floats | None
    units: Indices  # for each row, the independent draw that it belongs to
    grouped: bool
    by: Array | None
    repeats: str

    @cached_property
    def classes(self) -> Array:
        return np.unique(self.y)

    def outcomes(self, model: Any, rows: Indices) -> Outcomes:
        announce("Certifying")
        answers = predict_quietly(model, take_rows(self.X, rows))
        groups = self.units[rows] if self.grouped else None
        by = None if self.by is None else self.by[rows]
        return Outcomes.of(self.y[rows], answers, self.classes, groups, by, checked=False)

    def keys(self, model: Any) -> tuple[Array, bool]:
        """A key for each row as the model sees it, and whether equal rows may be copies."""
        seen = Anatomy.of(model).seen(self.X)
        if seen is None:
            return np.arange(len(self.y), dtype=np.uint64), False
        keys = row_keys(seen)
        return keys, self.repeats == "check" and not chance_explains(seen, keys)


@dataclass(frozen=True)
class Certified:
    model: Any
    certificate: Certificate
    keys: Array


def on_a_hold_out(
    estimator: Any, sample: Sample, terms: Terms, train: Indices, held: Indices
) -> Certified:
    weights = None if sample.weights is None else sample.weights[train]
    model = fit_clone(estimator, take_rows(sample.X, train), sample.y[train], weights)
    outcomes, (keys, may_be_copies) = sample.outcomes(model, held), sample.keys(model)
    certificate = count(outcomes, terms)
    if may_be_copies:
        certificate = allow_for_repeats(certificate, outcomes, terms, keys[held], keys[train])
    return Certified(model, certificate, keys)


def with_a_refit(
    estimator: Any, sample: Sample, terms: Terms, train: Indices, held: Indices, unlabelled: Any
) -> Certified:
    halved = replace(terms, confidence=(1 + terms.confidence) / 2)
    old = on_a_hold_out(estimator, sample, halved, train, held)
    model = refitted(old.model, sample.X, sample.y, sample.weights)
    certificate = certify_refit(
        old.model, model, old.certificate, terms, unlabelled, old.keys, sample.repeats
    )
    return Certified(model, certificate, old.keys)


def on_all_rows(estimator: Any, sample: Sample, terms: Terms, random: Any) -> Certified:
    n = len(sample.y)
    fit = fit_all_rows(estimator, sample.X, sample.y, sample.weights, design_rows(n, random))
    outcomes, (keys, may_be_copies) = (
        sample.outcomes(fit.model, np.arange(n)),
        sample.keys(fit.model),
    )
    copies = keys if may_be_copies else None
    certificate = certify_training(outcomes, fit.test, fit.counted, terms, fit.share, copies)
    if sample.weights is not None and isinstance(Anatomy.of(fit.model).learner, SRMSVC):
        certificate = extended(certificate, warnings=[notice("dependent_weights", _OWN_WEIGHTS)])
    return Certified(fit.model, certificate, keys)
