"""Certifies a fitted model of any make, checking what can be checked."""

import warnings
from typing import Any, Protocol, runtime_checkable

import numpy as np

from surefit.certificate import repeats as repeated
from surefit.certificate.certificate import Certificate, doubted, extended
from surefit.certificate.counting import Terms, count, digest, loosened, with_findings
from surefit.certificate.outcomes import Outcomes, as_labels
from surefit.certificate.suspect_columns import identifiers, inspect_columns
from surefit.certificate.views import Anatomy, text_codes
from surefit.core import parameters
from surefit.core.data import Array, Record, notice
from surefit.core.errors import DataWarning, InputError
from surefit.core.rows import row_keys
from surefit.core.words import quoted


@runtime_checkable
class Learner(Protocol):
    """All that a certificate knows of a learner."""

    def training_bounds(self, confidence: float) -> list[Record]:
        """Figures from the training rows alone, each with its `name`, `kind` and `value`."""


def learner_bounds(anatomy: Anatomy, terms: Terms, independent_rows: bool) -> list[Record]:
    """The learner's own figures. Any whose theorem may not cover this model becomes a heuristic."""
    if not isinstance(anatomy.learner, Learner):
        return []
    independent_rows &= not anatomy.resampled
    paid_for = all(getattr(step, "_choices_are_counted", False) for step in anatomy.steps)
    sound = {
        "guarantee": independent_rows and paid_for,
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


def _footprint_of(model: Any) -> Any:
    return getattr(model, "_footprint", None) or getattr(
        Anatomy.of(model).learner, "_footprint", None
    )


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
    terms, anatomy, y = Terms(confidence, models_tried, costs), Anatomy.of(model), as_labels(y, "y")
    predictions = as_labels(predict_quietly(model, X), "The model's output", len(y))
    rival_model = rival if hasattr(rival, "predict") else None
    rival = rival if rival_model is None else predict_quietly(rival, X)
    seen, columns = anatomy.seen(X), anatomy.columns(X)
    keys = np.arange(len(y), dtype=np.uint64) if seen is None else row_keys(seen)
    group_keys = None if groups is None else text_codes(as_labels(groups, "groups", len(y)))
    if groups is None and repeats == "copies":
        groups = keys
    outcomes = Outcomes.of(y, predictions, getattr(model, "classes_", ()), groups, by, rival)

    footprint = _footprint_of(model)
    if X_train is not None and (training_rows := anatomy.seen(X_train)) is not None:
        footprint = repeated.Footprint(row_keys(training_rows))
    trained, found = np.zeros(len(y), bool), list[Record]()
    if footprint and seen is not None:
        trained, found = footprint.overlap(seen, keys, group_keys, repeats)
    if (theirs := _footprint_of(rival_model)) is not None:
        rows = Anatomy.of(rival_model).seen(X)
        if theirs.overlap(rows, row_keys(np.asarray(rows)), group_keys, repeats)[0][~trained].any():
            message = "The rival was trained on some of these rows, which flatters it."
            found.append(notice("training_rows", message))
    fresh = outcomes.take(~trained)
    certificate = count(fresh, terms)
    if trained.any():  # if they match by chance after all, only the bound on every row holds
        method = f"{certificate.method}_on_all_rows"
        certificate = loosened(certificate, count(outcomes, terms), method)
    if repeats == "check" and seen is not None and not repeated.chance_explains(seen, keys):
        certificate = repeated.allow_for_repeats(
            certificate, fresh, terms, keys[~trained], keys[:0]
        )

    if columns is not None:
        suspects = [] if anatomy.steps else identifiers(columns)
        for index in suspects:
            message = (
                f"Column {quoted(columns.features[index].name)} looks like an identifier. If the "
                "model uses it, the bound does not apply to rows with new identifiers."
            )
            found.append(notice("identifier_column", message))
        found += inspect_columns(columns, keys, outcomes.truth, groups is not None, suspects)
    independent = groups is None and not (footprint and len(footprint.group_keys))
    own = learner_bounds(anatomy, terms, independent)
    return with_findings(extended(certificate, own, found, data_hash=digest(keys, outcomes.truth)))
