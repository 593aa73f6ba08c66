"""Schemes that fit a model: with rows held out, with a refit afterwards, or on every row."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import sklearn

from surefit import bounds
from surefit.data.dataset import Dataset, take_rows
from surefit.data.duplicates import RowHashes, chance_explains, row_keys
from surefit.data.frames import has_rows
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
from surefit.numerics.results import Bound, Finding
from surefit.risk.goals import ClassGoal, Request
from surefit.risk.outcomes import Outcomes
from surefit.risk.risk_bounds import Draft, count, prove
from surefit.risk.statements import Bounder
from surefit.validation.checked_table import CheckedTable
from surefit.validation.checks.duplicates import may_be_copies
from surefit.validation.checks.findings import Dependences, cases, examine, interpolated_classes
from surefit.validation.checks.groups import levels_of
from surefit.validation.checks.probe import LEAST_ROWS, ProbedDataset
from surefit.validation.checks.target import rare_class_findings
from surefit.validation.drift import DriftProfile
from surefit.validation.hidden_columns import HiddenColumns
from surefit.validation.known_cases import case_columns, case_keys
from surefit.validation.peeking import peeking, refuse_warm_start
from surefit.validation.periods import in_time_order, run_length, with_periods
from surefit.validation.repairs import Repairer
from surefit.validation.repeats import copies_finding, distinct_rows, overlap, uneven_overlap
from surefit.validation.residual_scale import scaled_by_training
from surefit.validation.schemes import Evaluation, Scheme, keys_of, observe
from surefit.validation.splits import (
    Split,
    random_turns,
    set_aside,
    set_latest_aside,
    share_for_goal,
    usual_share,
)

_SMALL_TABLE = 1200


@dataclass(frozen=True)
class HoldOut(Scheme):
    """Holds out random rows or groups or, given times, the latest. It acts on what it finds."""

    table: CheckedTable
    share: float | None  # None to suit the table and the goal
    random: np.random.RandomState
    repeats: str = "check"
    fit_params: Mapping[str, Any] = field(default_factory=dict)
    group_keys: Array | None = None  # a hash of each row's group
    may_hide: ClassVar[bool] = True  # whether its theorem covers leaving a column out by the labels

    def evaluate(self, estimator: Any, data: Dataset, request: Request) -> Evaluation:
        refuse_warm_start(self.fit_params)
        split, training, probed, found = self._split(data, request)
        request = _with_positive(request, data.classes, probed.target)
        hidden = HiddenColumns.of(
            training, probed, split.train_groups, found, estimator, request.include, self.may_hide
        )
        estimator, fit_params, X = hidden.apply(estimator, self.fit_params, data.X)
        scheme, data = replace(self, fit_params=fit_params), replace(data, source=X)
        length, named = _run_length(probed, data, split), case_columns(training)
        # Their columns would stay in memory all through the fit.
        del probed
        training = replace(training)
        result = scheme.on_split(estimator, data, split, found, length, request)
        findings = [*hidden.findings, *split.findings]
        if table := result.model.encoder.table:
            hidden.note_in(table)
            findings += table.warnings_
        if data.classes is not None:
            trained = split.train if len(result.unseen) else np.arange(len(data))
            findings += rare_class_findings(data, trained)
        provenance = {"versions": {"scikit-learn": sklearn.__version__}, **split.provenance}
        if data.groups is not None:
            kind = "cases" if self.repeats == "copies" else "groups"
            provenance = {"split": kind, "split_column": request.group} | provenance
        known = case_keys(
            training, named, result.model.encoder, None if split.known_column else found.cases
        )
        hashes, draft = replace(result.row_hashes, cases=known), result.draft.noting(*findings)
        return replace(result, draft=draft, row_hashes=hashes, provenance=provenance)

    def _split(
        self, data: Dataset, request: Request
    ) -> tuple[Split, CheckedTable, ProbedDataset, Dependences]:
        """Also the training rows, as a table and as probed, and what the checks found."""
        turns = random_turns(
            np.arange(len(data)) if data.groups is None else data.groups, self.random
        )
        usual = usual_share(turns.max() + 1) if self.share is None else self.share
        if data.times is None:
            first = set_aside(
                turns, share_for_goal(data, turns, request) if self.share is None else usual
            )
        else:
            first = set_latest_aside(data.times, usual, data.groups, self.random)
        if data.groups is not None:
            first = replace(first, train_groups=data.groups[first.train])
        training, found = self.table.take(first.train), Dependences()
        probed = training.probed(data.target[first.train])
        if not request.independent:
            found = examine(probed, first.train_groups, self.repeats)
        if data.times is not None:
            found = replace(found, series=None)
        split = self._repaired(Repairer(self.table, data, found, self.random), first, turns)
        if (
            not (request.independent or found.interpolated or data.times)
            and len(split.held)
            and len(data) <= _SMALL_TABLE
        ):
            split = split.noting(*self._second_look(data, found))
        if split.train is not first.train:
            training = self.table.take(split.train)
            probed = training.probed(data.target[split.train])
        return split, training, probed, found

    def _second_look(self, data: Dataset, found: Dependences) -> list[Finding]:
        """On a small table, all rows show more. But a check that reads them may only withhold."""
        probed = self.table.probed(data.target)
        if found.needs_split:
            found = Dependences(interpolated=interpolated_classes(probed))
        else:
            found = examine(probed, data.groups, self.repeats)
            found = replace(found, copies=found.near)  # the count allows for a few equal rows
        return (
            [found.withholding(data.classes, found.remedy())]
            if found.interpolated or found.needs_split
            else []
        )

    def _repaired(self, repairer: Repairer, first: Split, turns: Indices) -> Split:
        return (
            repairer.recounted(first)
            if first.times
            else repairer.repaired(first, turns, self.share)
        )

    def on_split(
        self,
        estimator: Any,
        data: Dataset,
        split: Split,
        found: Dependences,
        length: float,
        request: Request,
    ) -> Evaluation:
        """So many rows in a run count as one, if the split is by time."""
        train, held = data.take(split.train), data.take(split.held)
        train = replace(train, groups=split.train_groups)
        fitted = self._fit(estimator, train, split.train, len(data))
        model = self._model(fitted, data)
        if data.classes is None:

            def refit(rows: Indices) -> Model:
                part = train.take(rows)
                return self._model(self._fit(estimator, part, split.train[rows], len(data)), data)

            model = scaled_by_training(model, train, refit)
        keys, cases = self._keys(model, data, found, split)
        if cases is not None:
            grouped = split.train_groups is not None
            ways = distinct_rows(
                cases[split.counted],
                cases[split.train],
                data.target[split.counted],
                grouped,
                found.near,
            )
            split = split.noting(ways=ways)
        outcomes = observe(model, held, request)
        is_guided = request.goal and (request.goal.searches or request.goal.is_fixed)
        guide = _guide(model, train, outcomes) if is_guided else None
        if (times := split.times) is None:
            draft = prove(outcomes, request, split.ways, guide)
        else:
            recounts = partial(in_time_order, times.values, length)
            draft = with_periods(prove(outcomes, request, split.ways, guide, recounts), times)
        hashes = self._hashes(keys, split, request.goal is not None)
        draft = draft.noting(*peeking(self.fit_params, model, hashes))
        is_plain = not (request.chooses_rule or split.provenance or data.groups is not None)
        figures = _cross_validated(model, train) if is_plain else ()
        return Evaluation(fitted, model, draft, keys, hashes, split.counted, figures)

    def _fit(self, estimator: Any, part: Dataset, rows: Indices, n_rows: int) -> Any:
        given = {
            k: take_rows(v, rows) if has_rows(v, n_rows) else v for k, v in self.fit_params.items()
        }
        return fit_clone(estimator, part.X, part.y, part.weights, part.groups, **given)

    def _model(self, fitted: Any, data: Dataset) -> Model:
        model = replace(as_model(fitted), classes=data.classes)
        if isinstance(model, ExternalModel):
            return replace(model, is_regressor=data.classes is None)
        return model

    def _keys(
        self, model: Model, data: Dataset, found: Dependences, split: Split
    ) -> tuple[Array, Array | None]:
        """A hash of each row and, if the split may have parted copies, a number for each case."""
        seen, keys = keys_of(model, data)
        if (
            seen is None
            or self.repeats != "check"
            or (found.copies and split.train_groups is not None)
        ):
            return keys, None
        if found.copies:
            return keys, cases(self.table.probed(data.target), found.near)
        return keys, keys if may_be_copies(seen, keys, data.target) else None

    def _hashes(self, keys: Array, split: Split, chose_rule: bool) -> RowHashes:
        spent = (
            np.arange(len(keys)) if chose_rule else split.train
        )  # held-out groups chose the rule
        groups = np.empty(0) if self.group_keys is None else np.unique(self.group_keys[spent])
        hashes = RowHashes(keys[split.train], keys[split.held], groups, chose_rule)
        name = split.known_column
        if name and (cells := self.table.keys(name)) is not None:
            return replace(hashes, levels={name: levels_of(cells[split.train])})
        return hashes


def _with_positive(request: Request, classes: Array | None, trained: Array) -> Request:
    """The rarest class in training, where one is needed and none is named."""
    if classes is None or request.positive_class is not None:
        return request
    is_needed = len(classes) == 2 or isinstance(request.goal, ClassGoal)
    return replace(
        request, positive=classes.tolist()[rarest(np.bincount(trained))] if is_needed else None
    )


def _run_length(probed: ProbedDataset, data: Dataset, split: Split) -> float:
    """As the training rows show it, in the file's order if they have no times."""
    if split.times is None or len(probed) < LEAST_ROWS:
        return 1.0
    clock = next((c for c in probed.variables if c.name == split.times.name), None)
    times, n_held = data.times.take(split.train) if data.times else clock, len(split.times.values)
    in_time = np.arange(len(probed)) if times is None else np.argsort(times.values, kind="stable")
    return max(
        run_length(probed.residuals[in_time], n_held // 2),
        run_length(probed.residuals_across(in_time), 32),  # longer stretches would show drift too
    )


def _cross_validated(model: Model, train: Dataset) -> tuple[Bound, ...]:
    """On a small table, the training rows give a steadier estimate than the few held out."""
    if len(train) > _SMALL_TABLE or (found := out_of_fold(model, train)) is None:
        return ()
    answers = model.learner.classes_[found.probabilities.argmax(axis=1)]
    return (
        Bound("cross_validated_error", "heuristic", float(np.mean(answers != train.y[found.rows]))),
    )


def _guide(model: Model, train: Dataset, held: Outcomes) -> Outcomes | None:
    """The training rows with their out-of-fold scores, which show where a cut may pass."""
    if (found := out_of_fold(model, train)) is None:
        return None
    said = Predictions.of_scores(model.learner.classes_.tolist(), found.probabilities, True)
    groups = None if train.groups is None else train.groups[found.rows]
    guide = Outcomes.of(train.y[found.rows], said.among(held.labels), groups)
    stakes = None if train.stakes is None else train.stakes[found.rows]
    return replace(guide, focus=held.focus, stakes=stakes)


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
        split: Split,
        found: Dependences,
        length: float,
        request: Request,
    ) -> Evaluation:
        halved = replace(request, confidence=(1 + request.confidence) / 2)
        old = super().on_split(estimator, data, split, found, length, halved)
        if split.provenance:
            message = "The model was not refitted: a refit's bound needs independent rows."
            return replace(old, draft=old.draft.noting(Finding("not_refitted", message)))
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
            known, findings = overlap(
                RowHashes(old.keys), seen, own := row_keys(seen), None, self.repeats
            )
            copies = self.repeats == "check" and not chance_explains(seen, own)
            samples.append(samples[0][~known & (first_of_each(own) if copies else True)])
            draft = draft.noting(*findings)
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
    extra, has_copies = (
        disagreement(delta / 4),
        any(f.code == "repeated_rows" for f in halved.findings),
    )
    for s in recalls:
        floor = bounds.binomial_lower(0 if has_copies else s.n, head.n, delta / 4 / len(recalls))
        statements.append(s.replace(limit=min(s.limit + extra / floor, 1.0) if floor else 1.0))
    return halved.saying(*statements, method="disagreement_upper", superseded=())


class AllRows(HoldOut):
    """Holds nothing out, and rests on the learner's own theorem."""

    may_hide = False

    def _repaired(self, repairer: Repairer, first: Split, turns: Indices) -> Split:
        found, remedy = (
            repairer.found,
            f"Leave out {argument('holdout', 0)}, and it is allowed for.",
        )
        if found.interpolated or found.cases or found.series:
            return first.noting(found.withholding(repairer.data.classes, remedy))
        return repairer.recounted(first)

    def on_split(
        self,
        estimator: Any,
        data: Dataset,
        split: Split,
        found: Dependences,
        length: float,
        request: Request,
    ) -> Evaluation:
        fit = fit_all_rows(
            estimator, data.X, data.y, data.weights, design_rows(len(data), self.random)
        )
        model = self._model(fit.model, data)
        keys, cases = self._keys(model, data, found, split)
        outcomes = observe(model, data, request)
        draft = count_training(
            outcomes, fit.test, fit.counted, request, fit.share, cases, found.near
        )
        return Evaluation(
            fit.model, model, draft, keys, self._hashes(keys, split, False), split.held
        )


def design_rows(n: int, random: Any) -> Indices:
    """They fix what must not depend on the counted rows: 15%, 50 at least, and half at most."""
    return set_aside(random_turns(np.arange(n), random), min(max(0.15, 50 / n), 0.5)).held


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
        unseen = rows & ~np.isin(cases, cases[~rows])
        fresh = unseen & first_of_each(cases)
        raised = draft.loosened(on(fresh), f"{test.method}_on_distinct_rows")
        uneven = uneven_overlap(unseen[rows], o.truth[rows])
        finding = copies_finding(fresh[rows], uneven, near, draft, raised)
        draft = raised.noting(finding) if finding else raised
    return draft.noting(*test.warnings)
