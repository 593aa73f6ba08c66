"""Schemes: from a dataset and an estimator to a model and its predictions on unseen rows.

`certify_by` is the one way from there to a certificate.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from surefit.data.dataset import Dataset
from surefit.data.duplicates import RowHashes, row_keys
from surefit.learners.base import Learner
from surefit.model.model import Model
from surefit.model.rules import Flag, Rule, Threshold
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.errors import InputError, quietly
from surefit.numerics.results import Bound, Repair
from surefit.risk.certificate import Certificate
from surefit.risk.goals import Request
from surefit.risk.issuing import digest, issue
from surefit.risk.outcomes import Outcomes
from surefit.risk.risk_bounds import Draft
from surefit.validation.checks.target import outlier_findings

_LAST_PLACES = 32  # by which sums in another order may differ


@dataclass(frozen=True)
class Evaluation:
    """What a scheme found."""

    estimator: Any
    model: Model
    draft: Draft
    keys: Array  # a hash of each row of the dataset, as the model sees it
    row_hashes: RowHashes
    unseen: Indices  # the rows that the model's scores are fair on
    figures: tuple[Bound, ...] = ()
    provenance: dict[str, Any] = field(default_factory=dict)


class Scheme(ABC):
    @abstractmethod
    def evaluate(self, estimator: Any, data: Dataset, request: Request) -> Evaluation: ...


@dataclass(frozen=True)
class Certified:
    estimator: Any
    model: Model  # under the rule that the certificate is about
    certificate: Certificate
    unseen: Indices
    units_per_row: float  # below 1 if rows come in groups


def certify_by(scheme: Scheme, estimator: Any, data: Dataset, request: Request) -> Certified:
    found = scheme.evaluate(estimator, data, request)
    model, draft, rule = found.model, found.draft, found.draft.outcomes.rule
    if data.classes is None:
        draft = draft.noting(*outlier_findings(data.target))
    independent = found.provenance.get("split") in (None, "none") and data.groups is None
    independent &= not len(found.row_hashes.group_keys)
    independent &= not any(isinstance(finding, Repair) for finding in draft.findings)
    own = _learner_bounds(model, request, independent) if type(rule) is Rule else []
    data_hash = digest(found.keys, data.target)
    certificate = issue(
        draft, request, [*found.figures, *own], data_hash=data_hash, **found.provenance
    )
    model = replace(model, rule=rule, row_hashes=found.row_hashes, positive=certificate.positive)
    share = draft.outcomes.n_units / len(draft.outcomes)
    return Certified(found.estimator, model, certificate, found.unseen, share)


def _learner_bounds(model: Model, request: Request, independent: bool) -> list[Bound]:
    """The learner's own figures. Any whose theorem may not cover this model becomes a heuristic."""
    if not isinstance(model.learner, Learner):
        return []
    independent &= not model.encoder.resamples
    sound = {
        "guarantee": independent and model.encoder.choices_are_counted(),
        "expectation": independent and not model.encoder.steps and not model.searched,
    }
    return [
        entry if sound.get(entry.kind) else entry.replace(kind="heuristic")
        for entry in model.learner.training_bounds(1 - request.delta)
    ]


@quietly()
def observe(model: Model, data: Dataset, request: Request) -> Outcomes:
    """Its outcomes on these rows, under its own rule unless the request is to replace that."""
    if model.predicts_number:
        said = model.predictions(data.X)
        in_singles = np.all(np.frexp(said.answers)[0] * 2**24 % 1 == 0)
        said = replace(said, rounding=_LAST_PLACES * 2.0 ** (-23 if in_singles else -52))
        return Outcomes.of(data.y, said, data.groups, data.subgroups)
    positive = request.positive_class
    if isinstance(model.rule, Flag) and request.goal is None:
        positive = model.rule.positive
    elif positive is None:
        positive = model.positive
    if request.chooses_rule:
        model = replace(model, rule=Threshold(0.0))  # the likeliest class, for now
    said = model.predictions(data.X, scores=len(model.labels) == 2 or positive is not None)
    outcomes = Outcomes.of(data.y, said, data.groups, data.subgroups)
    outcomes = outcomes if data.stakes is None else replace(outcomes, stakes=data.stakes)
    return outcomes.focused(positive, request.flags_a_class)


def keys_of(model: Model, data: Dataset) -> tuple[Floats | None, Array]:
    """The rows as the model sees them, if they are a table, and a hash of each."""
    seen = model.encoder.seen(data.X)
    if seen is not None and len(seen) != len(data):
        raise InputError(f"X has {len(seen):,} rows, but y has {len(data):,} values.")
    return seen, np.arange(len(data), dtype=np.uint64) if seen is None else row_keys(seen)
