"""Schemes that fit a model: with rows held out, with a refit afterwards, or on every row."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import sklearn
from sklearn.pipeline import Pipeline

from surefit import bounds
from surefit.data.dataset import Dataset, take_rows
from surefit.data.duplicates import RowHashes, chance_explains, row_keys
from surefit.data.frames import has_rows
from surefit.data.identifiers import identifiers_in
from surefit.data.steps import HideColumns
from surefit.learners.all_rows import fit_all_rows
from surefit.learners.auto import refitted
from surefit.learners.base import TrainingTest
from surefit.learners.selection import out_of_fold
from surefit.learners.wrapping import fit_clone
from surefit.model.external import ExternalModel, as_model
from surefit.model.model import Model
from surefit.model.rules import Predictions
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Indices, first_of_each, rarest
from surefit.numerics.errors import quietly
from surefit.numerics.formatting import quoted
from surefit.numerics.results import Bound, Finding
from surefit.risk.goals import ClassGoal, Request
from surefit.risk.outcomes import Outcomes
from surefit.risk.risk_bounds import Draft, count, prove
from surefit.risk.statements import Bounder, Copies
from surefit.validation.checks.duplicates import may_be_copies
from surefit.validation.checks.findings import Dependences, cases, examine
from surefit.validation.checks.probe import LEAST_ROWS, ProbedDataset
from surefit.validation.checks.target import rare_class_findings
from surefit.validation.drift import DriftProfile
from surefit.validation.periods import run_length, runs_as_groups, with_periods
from surefit.validation.repeats import copies_finding, distinct_rows, overlap
from surefit.validation.residual_scale import scaled_by_training
from surefit.validation.schemes import Evaluation, Scheme, keys_of, observe
from surefit.validation.splits import Split, set_aside, set_latest_aside


@dataclass(frozen=True)
class HoldOut(Scheme):
    """Holds out random rows or groups or, given times, the latest."""

    share: float
    random: np.random.RandomState
    repeats: str = "check"
    hide_identifiers: bool = False
    fit_params: Mapping[str, Any] = field(default_factory=dict)
    group_keys: Array | None = None  # a hash of each row's group

    def evaluate(self, estimator: Any, data: Dataset, request: Request) -> Evaluation:
        units = np.arange(len(data)) if data.groups is None else data.groups
        if data.times is None:
            split = set_aside(units, self.share, self.random)
        else:
            split = set_latest_aside(units, data.times, self.share)
        train = data.take(split.train)
        # The checks read the training rows only, so they tell nothing of the held-out errors.
        dependences = examine(ProbedDataset.viewing(train), train.groups, self.repeats)
        if data.times is not None:
            dependences = replace(dependences, series=None)
        flags = isinstance(request.goal, ClassGoal)
        if (
            data.classes is not None
            and request.positive_class is None
            and (len(data.classes) == 2 or flags)
        ):
            positive = data.classes.tolist()[rarest(np.bincount(train.target))]
            request = replace(request, positive=positive)
        hidden = identifiers_in(train.X) if self.hide_identifiers else {}
        scheme = self
        if hidden:
            estimator = Pipeline([("blank", HideColumns(tuple(hidden))), ("model", estimator)])
            named = {f"model__{k}" if "__" in k else k: v for k, v in self.fit_params.items()}
            scheme = replace(self, fit_params=named)
        found = scheme.on_split(estimator, data, train, split, dependences, request)
        findings = [_hidden_finding(name) for name in hidden.values()]
        findings += found.model.encoder.table.warnings_ if found.model.encoder.table else ()
        if data.classes is not None:
            findings += rare_class_findings(
                data, split.train if len(found.unseen) else np.arange(len(data))
            )
        provenance = {"versions": {"scikit-learn": sklearn.__version__}, **found.provenance}
        return replace(
            found,
            draft=found.draft.noting(*findings),
            dependences=dependences,
            provenance=provenance,
        )

    def on_split(
        self,
        estimator: Any,
        data: Dataset,
        train: Dataset,
        split: Split,
        dependences: Dependences,
        request: Request,
    ) -> Evaluation:
        fitted, held = self._fit(estimator, train, split.train, len(data)), data.take(split.held)
        model = self._model(fitted, data)
        if data.classes is None:

            def refit(rows: Indices) -> Model:
                return self._model(
                    self._fit(estimator, train.take(rows), split.train[rows], len(data)), data
                )

            model = scaled_by_training(model, train, refit)
        keys, cases = self._keys(model, data, dependences)
        outcomes, subsamples = observe(model, held, request), []
        if cases is not None:
            known = cases[split.held], cases[split.train]
            subsamples = distinct_rows(*known, data.groups is not None, dependences.near)
        guide = _guide(model, train, outcomes) if request.goal and request.goal.searches else None
        if held.times is None:
            draft = prove(outcomes, request, subsamples, guide)
        else:
            runs = partial(runs_as_groups, held.times.values, _run_length(train, len(held)), None)
            draft = with_periods(prove(outcomes, request, subsamples, guide, runs), held.times)
        spent = slice(None) if request.goal else split.train  # held-out groups chose the rule
        groups = np.empty(0) if self.group_keys is None else np.unique(self.group_keys[spent])
        hashes = RowHashes(keys[split.train], keys[split.held], groups, request.goal is not None)
        draft = draft.noting(*self._peeking(model, hashes))
        provenance = {} if split.kind == "random" else {"split": split.kind}
        return Evaluation(fitted, model, draft, keys, hashes, split.held, provenance=provenance)

    def _fit(self, estimator: Any, part: Dataset, rows: Indices, n_rows: int) -> Any:
        given = {
            k: take_rows(v, rows) if has_rows(v, n_rows) else v for k, v in self.fit_params.items()
        }
        return fit_clone(estimator, part.X, part.y, part.weights, part.groups, **given)

    def _model(self, fitted: Any, data: Dataset) -> Model:
        model = replace(as_model(fitted), classes=data.classes)
        return (
            replace(model, is_regressor=data.classes is None)
            if isinstance(model, ExternalModel)
            else model
        )

    def _keys(
        self, model: Model, data: Dataset, dependences: Dependences
    ) -> tuple[Array, Array | None]:
        """A hash of each row and, if rows may be copies, a number for each case."""
        seen, keys = keys_of(model, data)
        if seen is not None and dependences.clumped:
            return keys, cases(ProbedDataset.viewing(data), dependences.near)
        repeated = (
            seen is not None and self.repeats == "check" and may_be_copies(seen, keys, data.target)
        )
        return keys, keys if repeated else None

    def _peeking(self, model: Model, hashes: RowHashes) -> list[Finding]:
        """Rows that stop the training early must not be those that certify."""
        for name, value in self.fit_params.items():
            if name.rpartition("__")[2] in ("eval_set", "eval_X", "X_val") and value is not None:
                seen = [model.encoder.seen(table) for table in _tables_in(value)]
                keys = [row_keys(rows) for rows in seen if rows is not None]
                held = np.setdiff1d(hashes.held_out_keys, hashes.keys)
                if not keys or np.isin(held, np.concatenate(keys)).any():
                    message = f"If {name} holds rows of X, the bounds are void. Give it other rows."
                    return [Finding("training_rows", message)]
        return []


def _tables_in(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [table for part in value for table in _tables_in(part)]
    return [value] if len(getattr(value, "shape", ())) == 2 else []


def _hidden_finding(name: str) -> Finding:
    return Finding(
        "identifier_column",
        f"Column {quoted(name)} was hidden from the model: it looks like an identifier, which says "
        f"nothing about new rows. Pass {argument('identifiers', 'keep')} to use it.",
    )


def _run_length(train: Dataset, n_held: int) -> float:
    """As the training rows show it."""
    if train.times is None or len(train) < LEAST_ROWS:
        return 1.0
    probed, in_time = ProbedDataset.viewing(train), np.argsort(train.times.values, kind="stable")
    return max(
        run_length(probed.residuals[in_time], n_held // 2),
        run_length(probed.residuals_across(in_time), 32),  # longer stretches would show drift too
    )


def _guide(model: Model, train: Dataset, held: Outcomes) -> Outcomes | None:
    """The training rows with their out-of-fold scores, which show where a cut may pass."""
    if (found := out_of_fold(model, train)) is None:
        return None
    said = Predictions.of_scores(model.learner.classes_.tolist(), found.probabilities, True)
    groups = None if train.groups is None else train.groups[found.rows]
    return replace(
        Outcomes.of(train.y[found.rows], said.among(held.labels), groups), focus=held.focus
    )


@dataclass(frozen=True)
class Refit(HoldOut):
    """Refits on all rows. Where the new model errs, the old one errs too or the two disagree.

    Disagreement needs no labels to count.
    """

    unlabelled: Any = None

    def on_split(
        self,
        estimator: Any,
        data: Dataset,
        train: Dataset,
        split: Split,
        dependences: Dependences,
        request: Request,
    ) -> Evaluation:
        halved = replace(request, confidence=(1 + request.confidence) / 2)
        old = super().on_split(estimator, data, train, split, dependences, halved)
        if self._has_drifted(old.model, data):
            message = (
                "The unlabelled rows have drifted from the labelled ones, so they cannot vouch "
                "for a refit, and the model was not refitted. Give unlabelled rows from the same "
                "source."
            )
            # The halved bound holds whenever the refit's does, so the choice between them is free.
            return replace(old, draft=old.draft.noting(Finding("drift", message)))
        fitted = refitted(old.estimator, data.X, data.y, data.weights)
        model = self._model(fitted, data)
        with quietly():
            samples = [old.model.predict(self.unlabelled) != model.predict(self.unlabelled)]
        draft = old.draft
        if (seen := model.encoder.seen(self.unlabelled)) is not None:
            known, found = overlap(
                RowHashes(old.keys), seen, own := row_keys(seen), None, self.repeats
            )
            copies = self.repeats == "check" and not chance_explains(seen, own)
            samples.append(samples[0][~known & (first_of_each(own) if copies else True)])
            draft = draft.noting(*found)
        observed = Bound("observed_disagreement", "heuristic", float(np.mean(samples[-1])))
        draft = _with_disagreement(draft, samples, request.delta)
        return Evaluation(
            fitted, model, draft, old.keys, RowHashes(old.keys), split.held[:0], figures=(observed,)
        )

    def _has_drifted(self, model: Model, data: Dataset) -> bool:
        ours, theirs = (model.encoder.columns(rows) for rows in (data.X, self.unlabelled))
        if ours is None or theirs is None or ours.shape[1] != theirs.shape[1]:
            return False
        profile = DriftProfile.of(ours, len(ours))
        return any(
            s.drifted for s in profile.shifts(profile.answers(theirs), len(theirs), ours.features)
        )


def _with_disagreement(halved: Draft, samples: list[Array], delta: float) -> Draft:
    """`halved` certifies the old model at half of delta."""

    def disagreement(delta: float) -> float:
        return max(Bounder(None, delta).mean(sample)[2] for sample in samples)

    head, recalls = halved.headline, halved.named("recall")
    statements = [head.replace(limit=min(head.limit + disagreement(delta / 2), 1.0))]
    # A class's rows may hold all the disagreement, so divide it by a floor on the class's share.
    extra, has_copies = disagreement(delta / 4), any(isinstance(f, Copies) for f in halved.findings)
    for s in recalls:
        floor = bounds.binomial_lower(0 if has_copies else s.n, head.n, delta / 4 / len(recalls))
        statements.append(s.replace(limit=min(s.limit + extra / floor, 1.0) if floor else 1.0))
    return halved.saying(*statements, method="disagreement_upper", superseded=())


class AllRows(HoldOut):
    """Holds nothing out, and rests on the learner's own theorem."""

    def on_split(
        self,
        estimator: Any,
        data: Dataset,
        train: Dataset,
        split: Split,
        dependences: Dependences,
        request: Request,
    ) -> Evaluation:
        fit = fit_all_rows(
            estimator, data.X, data.y, data.weights, design_rows(len(data), self.random)
        )
        model = self._model(fit.model, data)
        keys, cases = self._keys(model, data, dependences)
        outcomes = observe(model, data, request)
        draft = count_training(
            outcomes, fit.test, fit.counted, request, fit.share, cases, dependences.near
        )
        return Evaluation(fit.model, model, draft, keys, RowHashes(keys), split.held)


def design_rows(n: int, random: Any) -> Indices:
    """They fix what must not depend on the counted rows: 15%, 50 at least, and half at most."""
    return set_aside(np.arange(n), min(max(0.15, 50 / n), 0.5), random).held


def count_training(
    o: Outcomes,
    test: TrainingTest,
    rows: Array,
    request: Request,
    share: float,
    cases: Array | None,
    near: bool = False,
) -> Draft:
    """`share` of delta is left after paying for choices. `cases` is given if rows may be copies."""
    plain = count(o.take(rows), request)

    def on(rows: Array) -> Draft:
        headline = plain.headline.replace(limit=test.on(rows, request.delta * share))
        unbounded = (statement.unproved() for statement in plain.named("recall"))
        return plain.saying(headline, *unbounded, method=test.method, counted="training")

    draft = on(rows)
    if cases is not None:
        fresh = rows & ~np.isin(cases, cases[~rows]) & first_of_each(cases)
        raised = draft.loosened(on(fresh), f"{test.method}_on_distinct_rows")
        draft = raised.noting(*filter(None, [copies_finding(fresh[rows], near, draft, raised)]))
    return draft.noting(*test.warnings)
