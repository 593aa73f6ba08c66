"""The three ways from labelled rows to a model and its guarantee."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from surefit.certificate.counting import count
from surefit.certificate.deciding import proved
from surefit.certificate.dependence.twins import may_be_copies
from surefit.certificate.forecasting import observe_amounts
from surefit.certificate.forecasts import Forecasts, Observed
from surefit.certificate.goals import MaxError, Precision
from surefit.certificate.outcomes import Outcomes
from surefit.certificate.periods import allow_for_runs, with_periods
from surefit.certificate.repeats import allow_for_repeats
from surefit.certificate.scoring import Scores, observe
from surefit.certificate.statements import Draft, Terms
from surefit.certificate.training import count_training
from surefit.certificate.views import Anatomy
from surefit.data.duplicates import row_keys
from surefit.data.untyped import RawColumn
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.results import Record, notice
from surefit.workflow.all_rows import design_rows, fit_all_rows
from surefit.workflow.judging import left_out
from surefit.workflow.refit import count_refit, refitted, shift_notices
from surefit.workflow.splitting import Split, fit_clone, has_rows, tables_in, take_rows
from surefit.workflow.spread import rule_from_training


@dataclass(frozen=True)
class Sample:
    X: Any
    y: Array
    truth: Array  # y as whole numbers for classes, and as floats for a quantity
    weights: Floats | None
    units: Indices  # for each row, the independent draw that it belongs to
    grouped: bool
    by: dict[str, Array]
    repeats: str
    clumps: Indices | None = (
        None  # for each row, what it is a copy of, where its key does not show it
    )
    near: bool = False
    times: RawColumn | None = None
    run_length: float = 1.0  # as the training rows show it
    positive: Any = None
    fit_params: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def classes(self) -> Array:
        return np.unique(self.y)

    def part(self, rows: Indices) -> tuple[Any, Array, Floats | None, Indices | None]:
        """Their X, y, weights and groups."""
        weights = None if self.weights is None else self.weights[rows]
        groups = self.units[rows] if self.grouped else None
        return take_rows(self.X, rows), self.y[rows], weights, groups

    def fit(self, estimator: Any, rows: Indices) -> Any:
        given = {
            name: take_rows(value, rows) if has_rows(value, len(self.y)) else value
            for name, value in self.fit_params.items()
        }
        return fit_clone(estimator, *self.part(rows), **given)

    def guide(self, model: Any, rows: Indices, held: Outcomes) -> Outcomes | None:
        """The training rows with their left-out scores, which show where a cut may pass."""
        if (found := left_out(model, *self.part(rows))) is None:
            return None
        rows, scores = rows[found.rows], Scores(model.classes_.tolist(), found.probabilities, True)
        groups = self.units[rows] if self.grouped else None
        return replace(
            scores.into(Outcomes.of(self.y[rows], None, self.classes, groups)), focus=held.focus
        )

    def outcomes(self, model: Any, rows: Indices, terms: Terms) -> Outcomes:
        return observe(
            model,
            self.X if len(rows) == len(self.y) else take_rows(self.X, rows),
            self.y[rows],
            terms,
            self.positive,
            known_classes=self.classes,
            groups=self.units[rows] if self.grouped else None,
            by={name: values[rows] for name, values in self.by.items()},
            checked=False,
        )

    def forecasts(self, model: Any, split: Split) -> Forecasts:
        """Of the held-out rows, under a rule whose floor and scales the training rows give."""
        rule = rule_from_training(
            model,
            take_rows(self.X, split.train),
            self.y[split.train],
            self.units[split.train] if self.grouped else None,
            lambda rows: self.fit(model, split.train[rows]),
        )
        X, y, _, groups = self.part(split.held)
        by = {name: values[split.held] for name, values in self.by.items()}
        return observe_amounts(model, X, y, rule, groups, by)

    def keys(self, model: Any) -> tuple[Array, Array | None]:
        """A key for each row as the model sees it and, if rows may be copies, one for each case."""
        seen = Anatomy.of(model).seen(self.X)
        if seen is None:
            return np.arange(len(self.y), dtype=np.uint64), None
        keys = row_keys(seen)
        if self.clumps is not None or self.repeats != "check":
            return keys, self.clumps
        return keys, keys if may_be_copies(seen, keys, self.truth) else None


@dataclass(frozen=True)
class Certified:
    model: Any
    draft: Draft
    keys: Array
    figures: tuple[Record, ...] = ()
    refitted: bool = False


def on_a_hold_out(estimator: Any, sample: Sample, terms: Terms, split: Split) -> Certified:
    train, held = split.train, split.held
    model = sample.fit(estimator, train)
    keys, cases = sample.keys(model)
    times = sample.times and sample.times.take(held)

    def cautious(outcomes: Observed, terms: Terms) -> Draft:
        draft = count(outcomes, terms)
        if cases is not None:
            draft = allow_for_repeats(draft, outcomes, cases[held], cases[train], sample.near)
        if times is not None:
            draft = allow_for_runs(draft, outcomes, times.values, sample.run_length)
            draft = with_periods(draft, outcomes, times)
        return draft

    if sample.truth.dtype.kind == "f":
        draft = proved(sample.forecasts(model, split), terms, cautious)
    else:
        outcomes = sample.outcomes(model, held, terms)
        searches = isinstance(terms.goal, Precision | MaxError)
        guide = sample.guide(model, train, outcomes) if searches else None
        draft = proved(outcomes, terms, cautious, guide)
    return Certified(model, draft.warned(*_peeking(model, sample, keys[held], keys[train])), keys)


def _peeking(model: Any, sample: Sample, held: Array, trained: Array) -> list[Record]:
    """Rows that stop the training early must not be those that certify."""
    for name, value in sample.fit_params.items():
        if name.rpartition("__")[2] in ("eval_set", "eval_X", "X_val") and value is not None:
            seen = [Anatomy.of(model).seen(table) for table in tables_in(value)]
            keys = [row_keys(rows) for rows in seen if rows is not None]
            if not keys or np.isin(np.setdiff1d(held, trained), np.concatenate(keys)).any():
                message = f"If {name} holds rows of X, the bounds are void. Give it other rows."
                return [notice("training_rows", message)]
    return []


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
    keys, cases = sample.keys(fit.model)
    outcomes = sample.outcomes(fit.model, np.arange(n), terms)
    draft = count_training(outcomes, fit.test, fit.counted, terms, fit.share, cases, sample.near)
    return Certified(fit.model, draft, keys)
