"""Certifies a fitted model of any make, or its predictions, checking what can be checked."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from surefit.certificate import repeats as repeated
from surefit.certificate.certificate import Certificate
from surefit.certificate.counting import count, digest
from surefit.certificate.dependence.evidence import Evidence
from surefit.certificate.dependence.findings import cases, examine
from surefit.certificate.dependence.twins import may_be_copies
from surefit.certificate.issuing import issue
from surefit.certificate.outcomes import Outcomes, as_labels
from surefit.certificate.periods import allow_for_runs
from surefit.certificate.statements import Terms, doubted
from surefit.certificate.suspect_columns import leak_notices
from surefit.certificate.views import Anatomy, choices_are_counted
from surefit.core import parameters
from surefit.core.coding import identifiers, text_codes
from surefit.core.data import Array, Footprint, Record, notice
from surefit.core.errors import DataWarning, InputError
from surefit.core.protocols import Described
from surefit.core.raw import numbered
from surefit.core.rows import row_keys
from surefit.core.targets import targets_for
from surefit.core.words import quoted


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


def predict_quietly(model: Any, X: Any) -> Array:
    """An unseen category among the certifying rows is nothing to warn of: the bound counts it."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return model.predict(X)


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
) -> Certificate:
    """Certify a model from its predictions on rows that played no part in building it.

    Parameters
    ----------
    y_true, y_pred : one label for each row
    confidence : float
    groups : one value for each row, optional
        Rows of one group, such as a patient's visits, may depend on each other.
    by : one value for each row, optional
        Also bound the error within each of these subgroups.
    costs : dict or square matrix, optional
        Also bound the mean cost. A dict maps (true label, predicted label) to a cost; other
        mistakes cost 1. A matrix has true labels down and predicted labels across, both sorted.
    rival : one label for each row, optional
        Another model's predictions, for an exact paired comparison.
    models_tried : int
        How many models were scored on these rows before this one was picked.
    """
    outcomes = Outcomes.of(y_true, y_pred, groups=groups, by=by, rival=rival)
    outcomes = replace(outcomes, known=np.unique(outcomes.predicted))
    return issue(count(outcomes, Terms(confidence, models_tried, costs)))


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
) -> Certificate:
    """Certify any fitted object with a `predict` method, on rows that played no part in it.

    The arguments are those of `certify_predictions`, and:

    Parameters
    ----------
    rival : a fitted model or its predictions, optional
    repeats : {"check", "copies", "natural"}
        What equal rows are. "copies" makes them groups; "natural" trusts that they are
        independent draws; "check" allows for both.
    X_train : table, optional
        The training rows, so that none of them is counted. surefit's own models know theirs.
    """
    parameters.require_choice("repeats", repeats, repeated.REPEATS)
    if not hasattr(model, "predict"):
        raise InputError(
            "model has no predict method. To certify predictions, use certify_predictions."
        )
    y = targets_for(X, y)
    terms, anatomy, y = Terms(confidence, models_tried, costs), Anatomy.of(model), as_labels(y, "y")
    predictions = as_labels(predict_quietly(model, X), "The model's output", len(y))
    rival_model = rival if hasattr(rival, "predict") else None
    rival = rival if rival_model is None else predict_quietly(rival, X)
    seen, columns = anatomy.seen(X), anatomy.columns(X)
    keys = np.arange(len(y), dtype=np.uint64) if seen is None else row_keys(seen)
    group_keys = None if groups is None else text_codes(as_labels(groups, "groups", len(y)))
    evidence = Evidence(anatomy.raw_columns(X), numbered(y))
    if groups is None and repeats == "copies":
        groups = cases(evidence) if evidence.columns else keys
    outcomes = Outcomes.of(y, predictions, getattr(model, "classes_", ()), groups, by, rival)

    footprint = anatomy.footprint
    if X_train is not None and (training_rows := anatomy.seen(X_train)) is not None:
        footprint = Footprint(row_keys(training_rows))
    trained, found = np.zeros(len(y), bool), list[Record]()
    if footprint and seen is not None:
        trained, found = repeated.overlap(footprint, seen, keys, group_keys, repeats)
    if (theirs := Anatomy.of(rival_model)).footprint and (rows := theirs.seen(X)) is not None:
        known, _ = repeated.overlap(theirs.footprint, rows, row_keys(rows), group_keys, repeats)
        if known[~trained].any():
            message = "The rival was trained on some of these rows, which flatters it."
            found.append(notice("training_rows", message))
    fresh = outcomes.take(~trained)
    draft = count(fresh, terms)
    if trained.any():  # if they match by chance after all, only the bound on every row holds
        draft = draft.loosened(count(outcomes, terms), f"{draft.method}_on_all_rows")
    findings = examine(evidence, outcomes.groups, repeats)
    if findings.clumped:
        clumps = cases(evidence, found=True)
        draft = repeated.allow_for_repeats(draft, fresh, clumps[~trained], clumps[trained], True)
    elif repeats == "check" and seen is not None and may_be_copies(seen, keys, evidence.target):
        draft = repeated.allow_for_repeats(draft, fresh, keys[~trained], keys[:0])
    if findings.series:  # no split is left to choose, but runs of errors can be allowed for
        draft = allow_for_runs(draft, fresh, np.flatnonzero(~trained))
    found += replace(findings, series=None).warnings(np.unique(y).tolist())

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
    own = learner_bounds(anatomy, terms, independent)
    return issue(draft.warned(*found), own, data_hash=digest(keys, outcomes.truth))
