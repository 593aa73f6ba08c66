"""Certifies a fitted model of any make, or its predictions, checking what can be checked."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from surefit.certificate import repeats as repeated
from surefit.certificate.certificate import Certificate
from surefit.certificate.counting import count
from surefit.certificate.covering import require_ranges
from surefit.certificate.deciding import proved
from surefit.certificate.dependence.evidence import Evidence
from surefit.certificate.dependence.findings import cases, examine
from surefit.certificate.dependence.screening import looks_independent
from surefit.certificate.dependence.twins import may_be_copies
from surefit.certificate.forecasting import observe_amounts, own_rule, predicts_amounts
from surefit.certificate.forecasts import Forecasts, Observed
from surefit.certificate.goals import DEFAULT_COVERAGE
from surefit.certificate.issuing import issue
from surefit.certificate.outcomes import Outcomes
from surefit.certificate.periods import allow_for_runs
from surefit.certificate.ranges import RangeRule
from surefit.certificate.scoring import observe, predict_quietly, with_classes
from surefit.certificate.statements import Draft, Terms, digest, doubted
from surefit.certificate.suspect_columns import leak_notices
from surefit.certificate.views import Anatomy, choices_are_counted
from surefit.certificate.wild_values import wild_notices
from surefit.data.duplicates import RowHashes, row_keys
from surefit.data.frames import as_amounts, as_labels, number, targets_for, text_codes
from surefit.data.identifiers import identifiers
from surefit.learners.base import Described
from surefit.numerics import parameters
from surefit.numerics.arrays import Array, numbered
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import quoted
from surefit.numerics.results import Record, notice


def learner_bounds(anatomy: Anatomy, terms: Terms, independent_rows: bool) -> list[Record]:
    """The learner's own figures. Any whose theorem may not cover this model becomes a heuristic."""
    if not isinstance(anatomy.learner, Described):
        return []
    independent_rows &= not anatomy.resampled
    sound = {
        "guarantee": independent_rows and choices_are_counted(anatomy.steps),
        "expectation": independent_rows and not anatomy.steps and not anatomy.chosen,
    }
    return [
        entry if sound.get(entry.kind) else doubted(entry)
        for entry in anatomy.learner.training_bounds(1 - terms.delta)
    ]


def certify_predictions(
    y_true: Any,
    y_pred: Any,
    confidence: float = 0.95,
    groups: Any = None,
    *,
    by: Any = None,
    costs: Any = None,
    rival: Any = None,
    models_tried: int = 1,
    anytime: bool = False,
) -> Certificate:
    """Certify a model from its predictions on rows that played no part in building it.

    Parameters
    ----------
    y_true, y_pred : one label for each row
    confidence : float
    groups : one value for each row, optional
        Rows of one group, such as a patient's visits, may depend on each other.
    by : one value for each row, or a dict or a data frame of such columns, optional
        Also give figures for each of these subgroups.
    costs : dict or square matrix, optional
        Also bound the mean cost. A dict maps (true label, predicted label) to a cost; other
        mistakes cost 1. A matrix has true labels down and predicted labels across, both sorted.
    rival : one label for each row, optional
        Another model's predictions, for an exact paired comparison.
    models_tried : int
        How many models were scored on these rows before this one was picked.
    anytime : bool
        Give looser bounds that stay true if you add rows and try again until they pass.
    """
    outcomes = Outcomes.of(y_true, y_pred, groups=groups, by=by, rival=rival)
    outcomes = replace(outcomes, known=np.unique(np.asarray(outcomes.predicted)))
    return issue(count(outcomes, Terms(confidence, models_tried, costs, anytime=anytime)))


def certify(
    model: Any,
    X: Any,
    y: Any,
    confidence: float = 0.95,
    groups: Any = None,
    *,
    by: Any = None,
    costs: Any = None,
    rival: Any = None,
    models_tried: int = 1,
    repeats: str = "check",
    X_train: Any = None,
    positive: Any = None,
    anytime: bool = False,
) -> Certificate:
    """Certify any fitted object with a `predict` method, on rows that played no part in it.

    With two classes and scores, the AUC is bounded too. A `CertifiedRegressor` gets a bound on the
    coverage of its ranges, and any other regressor a distance that 90% of its errors stay within.
    The arguments are those of `certify_predictions`, and:

    Parameters
    ----------
    rival : a fitted model or its predictions, optional
    repeats : {"check", "copies", "natural"}
        What equal rows are. "copies" makes them groups; "natural" trusts that they are
        independent draws; "check" allows for both.
    X_train : table, optional
        The training rows, so that none of them is counted. surefit's own models know theirs.
    positive : label, optional
        The class that the AUC and the share flagged are about; by default the rarer of two.
    """
    terms = Terms(confidence, models_tried, costs, anytime=anytime)
    return assess(model, X, y, terms, groups, by, rival, repeats, X_train, positive).certificate


class Assessment(NamedTuple):
    certificate: Certificate
    outcomes: Any  # of the rows that were counted, under any rule that they chose
    footprint: RowHashes


def assess(
    model: Any,
    X: Any,
    y: Any,
    terms: Terms,
    groups: Any = None,
    by: Any = None,
    rival: Any = None,
    repeats: str = "check",
    X_train: Any = None,
    positive: Any = None,
    shape: Callable[[Forecasts], tuple[Forecasts, Array]] | None = None,
) -> Assessment:
    """`shape` gives a regressor with no rule its floor and scales, and marks the rows it spent."""
    parameters.require_choice("repeats", repeats, repeated.REPEATS)
    if not hasattr(model, "predict"):
        raise InputError(
            "model has no predict method. To certify predictions, use certify_predictions."
        )
    anatomy, y = Anatomy.of(model), as_labels(targets_for(X, y), "y")
    if amounts := predicts_amounts(model, X, y, terms.goal):
        require_ranges(terms, rival=rival, positive=positive)
        y = as_amounts(anatomy.read_targets(y), "y")
    rival_model = rival if hasattr(rival, "predict") else None
    rival = rival if rival_model is None else predict_quietly(with_classes(rival, X, y), X)
    seen, columns = anatomy.seen(X), anatomy.columns(X)
    if seen is not None and len(seen) != len(y):
        raise InputError(f"X has {len(seen):,} rows, but y has {len(y):,} values.")
    keys = np.arange(len(y), dtype=np.uint64) if seen is None else row_keys(seen)
    group_keys = None if groups is None else text_codes(as_labels(groups, "groups", len(y)))
    target = y if amounts else numbered(y)
    plain = groups is None and repeats != "copies"
    cleared = (
        plain and columns and looks_independent(anatomy.raw_columns, X, columns, target, repeats)
    )
    evidence = Evidence([] if cleared else anatomy.raw_columns(X), target)
    if groups is None and repeats == "copies":
        groups = cases(evidence) if evidence.columns else keys
    outcomes: Observed
    spent, asked = np.zeros(len(y), bool), terms.goal
    if amounts:
        rule = own_rule(model) if asked else anatomy.ranges
        terms = terms if rule or asked else replace(terms, goal=DEFAULT_COVERAGE)
        outcomes = observe_amounts(model, X, y, rule or RangeRule(), groups, by)
        if shape and asked and not rule:
            outcomes, spent = shape(outcomes)
    else:
        given = {"groups": groups, "by": by, "rival": rival}
        outcomes = observe(with_classes(model, X, y), X, y, terms, positive, **given)

    footprint = anatomy.footprint if terms.goal else anatomy.spent
    if X_train is not None and (training_rows := anatomy.seen(X_train)) is not None:
        named = row_keys(training_rows)
        footprint = footprint or RowHashes(named)
        others = footprint.keys[~np.isin(footprint.keys, named)]
        footprint = replace(footprint, keys=np.append(named, others))
    trained, found = np.zeros(len(y), bool), list[Record]()
    if footprint and seen is not None:
        trained, found = repeated.overlap(footprint, seen, keys, group_keys, repeats)
    if (theirs := Anatomy.of(rival_model)).footprint and (rows := theirs.seen(X)) is not None:
        known, _ = repeated.overlap(theirs.footprint, rows, row_keys(rows), group_keys, repeats)
        if known[~trained].any():
            message = "The rival was trained on some of these rows, which flatters it."
            found.append(notice("training_rows", message))
    findings = examine(evidence, outcomes.groups, repeats)
    cases_of: Array | None = None
    if findings.clumped:
        cases_of = cases(evidence, findings.near)
    elif repeats == "check" and seen is not None and may_be_copies(seen, keys, evidence.target):
        cases_of = keys

    new, old = ~trained & ~spent, spent | (trained & findings.clumped)

    def cautious(everything: Observed, terms: Terms) -> Draft:
        fresh = everything.take(new[~spent]) if trained.any() else everything
        draft = count(fresh, terms)
        if trained.any():  # if they match by chance after all, only the bound on every row holds
            draft = draft.loosened(count(everything, terms), f"{draft.method}_on_all_rows")
        if cases_of is not None:
            known = cases_of[new], cases_of[old]
            draft = repeated.allow_for_repeats(draft, fresh, *known, findings.near)
        if findings.series:  # no split is left to choose, but runs of errors can be allowed for
            draft = allow_for_runs(draft, fresh, np.flatnonzero(new))
        return draft

    draft = proved(outcomes.take(~spent) if spent.any() else outcomes, terms, cautious)
    found += replace(findings, series=None).warnings(() if amounts else number(y)[0])
    found += wild_notices(y) if amounts else []

    if columns is not None:
        suspects = [] if anatomy.steps else identifiers(columns)
        for index in suspects:
            message = (
                f"Column {quoted(columns.features[index].name)} looks like an identifier. If the "
                "model uses it, the bound does not apply to rows with new identifiers."
            )
            found.append(notice("identifier_column", message))
        found += leak_notices(columns, keys, outcomes.truth, findings.grouping, suspects)
    independent = groups is None and not (footprint and len(footprint.group_keys))
    own = [] if draft.samples[0].rule else learner_bounds(anatomy, terms, independent)
    certificate = issue(draft.warned(*found), own, data_hash=digest(keys, outcomes.truth))
    footprint = footprint or RowHashes(keys[:0])
    footprint = replace(
        footprint, keys=np.append(footprint.keys, keys[spent]), held_out_keys=keys[new]
    )
    if terms.goal and group_keys is not None:
        footprint = replace(footprint, group_keys=np.union1d(footprint.group_keys, group_keys))
    return Assessment(certificate, draft.samples[0], footprint)
