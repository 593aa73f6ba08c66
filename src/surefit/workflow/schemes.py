"""The three ways from labelled rows to a model and its guarantee."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from surefit.certificate.counting import count
from surefit.certificate.dependence.twins import may_be_copies
from surefit.certificate.models import predict_quietly
from surefit.certificate.outcomes import Outcomes
from surefit.certificate.periods import allow_for_runs, with_periods
from surefit.certificate.repeats import allow_for_repeats
from surefit.certificate.statements import Draft, Terms
from surefit.certificate.training import count_training
from surefit.certificate.views import Anatomy
from surefit.core.data import Array, Floats, Indices, Record
from surefit.core.progress import announce
from surefit.core.raw import RawColumn, numbered
from surefit.core.rows import row_keys
from surefit.workflow.all_rows import design_rows, fit_all_rows
from surefit.workflow.refit import count_refit, refitted, shift_notices
from surefit.workflow.splitting import Split, fit_clone, take_rows


@dataclass(frozen=True)
class Sample:
    X: Any
    y: Array
    weights: Floats | None
    units: Indices  # for each row, the independent draw that it belongs to
    grouped: bool
    by: Array | None
    repeats: str
    clumps: Indices | None = None  # for each row, what it is a near-copy of
    times: RawColumn | None = None
    run_length: float = 1.0  # as the training rows show it

    @cached_property
    def classes(self) -> Array:
        return np.unique(self.y)

    def outcomes(self, model: Any, rows: Indices) -> Outcomes:
        announce("Certifying")
        answers = predict_quietly(model, take_rows(self.X, rows))
        groups = self.units[rows] if self.grouped else None
        by = None if self.by is None else self.by[rows]
        return Outcomes.of(self.y[rows], answers, self.classes, groups, by, checked=False)

    def keys(self, model: Any) -> tuple[Array, Array | None]:
        """A key for each row as the model sees it and, if rows may be copies, one for each case."""
        seen = Anatomy.of(model).seen(self.X)
        if seen is None:
            return np.arange(len(self.y), dtype=np.uint64), None
        keys = row_keys(seen)
        if self.clumps is not None or self.repeats != "check":
            return keys, self.clumps
        return keys, keys if may_be_copies(seen, keys, numbered(self.y)) else None


@dataclass(frozen=True)
class Certified:
    model: Any
    draft: Draft
    keys: Array
    figures: tuple[Record, ...] = ()
    refitted: bool = False


def on_a_hold_out(estimator: Any, sample: Sample, terms: Terms, split: Split) -> Certified:
    train, held = split.train, split.held
    weights = None if sample.weights is None else sample.weights[train]
    groups = sample.units[train] if sample.grouped else None
    model = fit_clone(estimator, take_rows(sample.X, train), sample.y[train], weights, groups)
    outcomes, (keys, cases) = sample.outcomes(model, held), sample.keys(model)
    draft = count(outcomes, terms)
    if cases is not None:
        near = sample.clumps is not None
        draft = allow_for_repeats(draft, outcomes, cases[held], cases[train], near)
    if sample.times is not None:
        times = sample.times.take(held)
        draft = allow_for_runs(draft, outcomes, times.values, sample.run_length)
        draft = with_periods(draft, outcomes.wrong, times)
    return Certified(model, draft, keys)


def with_a_refit(
    estimator: Any, sample: Sample, terms: Terms, split: Split, unlabelled: Any
) -> Certified:
    halved = replace(terms, confidence=(1 + terms.confidence) / 2)
    old = on_a_hold_out(estimator, sample, halved, split)
    if shifted := shift_notices(old.model, sample.X, unlabelled):
        # The halved bound holds whenever the refit's does, so the choice between them is free.
        return replace(old, draft=replace(old.draft, terms=terms).warned(*shifted))
    model = refitted(old.model, sample.X, sample.y, sample.weights)
    draft, observed = count_refit(
        old.model, model, old.draft, terms, unlabelled, old.keys, sample.repeats
    )
    return Certified(model, draft, old.keys, (observed,), refitted=True)


def on_all_rows(estimator: Any, sample: Sample, terms: Terms, random: Any) -> Certified:
    n = len(sample.y)
    fit = fit_all_rows(estimator, sample.X, sample.y, sample.weights, design_rows(n, random))
    (keys, cases), near = sample.keys(fit.model), sample.clumps is not None
    outcomes = sample.outcomes(fit.model, np.arange(n))
    draft = count_training(outcomes, fit.test, fit.counted, terms, fit.share, cases, near)
    return Certified(fit.model, draft, keys)
