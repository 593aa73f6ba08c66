"""The scheme for a model that is already fitted: it checks what can still be checked."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from surefit.data.dataset import Dataset
from surefit.data.duplicates import RowHashes, row_keys
from surefit.data.frames import as_labels, frame_names, group_codes, targets_for, text_codes
from surefit.data.identifiers import identifiers
from surefit.data.labels import read_amounts
from surefit.model.external import as_model, in_training_order, model_for, with_names
from surefit.model.links import Affine
from surefit.model.model import Model
from surefit.model.rules import Interval
from surefit.numerics import parameters
from surefit.numerics.arrays import Array, first_rows, numbered
from surefit.numerics.errors import InputError, quietly
from surefit.numerics.formatting import quoted
from surefit.numerics.results import Finding
from surefit.risk.goals import DEFAULT_COVERAGE, Coverage, Request
from surefit.risk.outcomes import Outcomes, require_like_labels, subgroup_columns
from surefit.risk.risk_bounds import Subsample, prove
from surefit.validation.checks.duplicates import may_be_copies
from surefit.validation.checks.findings import cases, examine, looks_independent
from surefit.validation.checks.probe import ProbedDataset
from surefit.validation.periods import runs_as_groups
from surefit.validation.repeats import REPEATS, distinct_rows, overlap
from surefit.validation.residual_scale import scaled_by_part
from surefit.validation.schemes import Certified, Evaluation, Scheme, certify_by, keys_of, observe


@dataclass(frozen=True)
class AlreadyFitted(Scheme):
    repeats: str = "check"
    group_keys: Array | None = None  # a hash of each row's group
    learns_scale: bool = False  # whether ranges may vary in width, if they do not yet
    rival: Any = None  # a fitted model, or its predictions
    X_train: Any = None

    def evaluate(self, estimator: Model, data: Dataset, request: Request) -> Evaluation:
        model, probed, rival = estimator, ProbedDataset.viewing(data), self._rival(data)
        seen, keys = keys_of(model, data)
        if data.groups is None and self.repeats == "copies":
            data = replace(data, groups=numbered(cases(probed) if probed.variables else keys))
        model, o, spent = self._observed(model, data, request, rival)
        hashes, trained, findings = (
            self._hashes(model, request),
            np.zeros(len(data), bool),
            list[Finding](),
        )
        if hashes and seen is not None:
            trained, findings = overlap(hashes, seen, keys, self.group_keys, self.repeats)
        if isinstance(rival, Model) and self._saw(rival, data)[~trained].any():
            message = "The rival was trained on some of these rows, which flatters it."
            findings.append(Finding("training_rows", message))
        dependences, new = examine(probed, o.groups, self.repeats), ~trained & ~spent
        # If rows match training rows by chance after all, only the bound on every row holds.
        subsamples = [Subsample("{}_on_all_rows", ~spent)] if trained.any() else []
        copies = cases(probed, dependences.near) if dependences.clumped else None
        if copies is None and self.repeats == "check" and seen is not None:
            copies = keys if may_be_copies(seen, keys, data.target) else None
        if copies is not None:
            old = copies[spent | (trained & dependences.clumped)]
            subsamples += distinct_rows(copies, old, o.groups is not None, dependences.near, new)
        rows = None if new.all() else new
        # No split is left to choose, but runs of errors can be allowed for.
        runs = partial(runs_as_groups, np.flatnonzero(new), 1.0, rows)
        draft = prove(
            o, request, subsamples, None, runs if dependences.series else lambda _: (), rows
        )
        findings += _identifier_findings(model, data)
        hashes = hashes or RowHashes(keys[:0])
        groups = hashes.group_keys
        if request.goal and self.group_keys is not None:
            groups = np.union1d(groups, self.group_keys)
        hashes = RowHashes(
            np.append(hashes.keys, keys[spent]), keys[new], groups, request.goal is not None
        )
        dependences = replace(dependences, series=None)
        return Evaluation(
            None, model, draft.noting(*findings), keys, hashes, np.arange(len(data)), dependences
        )

    def _observed(
        self, model: Model, data: Dataset, request: Request, rival: Any
    ) -> tuple[Model, Outcomes, Array]:
        """Also the rows that were spent on the scale of its ranges."""
        spent = np.zeros(len(data), bool)
        if not model.predicts_number:
            with quietly():
                answers = rival.predict(data.X) if isinstance(rival, Model) else rival
            o = observe(model, data, request, answers)
            if o.has_classes:
                given = np.array(o.labels, object)[np.flatnonzero(np.bincount(o.answers))]
                require_like_labels(given, cast(Array, data.classes))
            if model.learnt is not None and o.labels != model.labels:
                kind = object if model.learnt.dtype == object else None
                model = replace(model, classes=np.array(o.labels, kind))
            return model, o, spent
        if isinstance(model.rule, Interval):
            return model, observe(model, data, request), spent
        if self.learns_scale and model.scale:
            floor = 0.0 if isinstance(model.link, Affine) and model.link.lowest == 0 else -np.inf
            model = replace(model, rule=Interval(floor=floor))
            return model, observe(model, data, request), spent
        model = replace(model, rule=Interval(), scale=None)
        o = observe(model, data, request)
        return scaled_by_part(model, data.X, o, request) if self.learns_scale else (model, o, spent)

    def _rival(self, data: Dataset) -> Any:
        if not hasattr(self.rival, "predict"):
            return self.rival
        X = in_training_order(self.rival, data.X)
        return with_names(model_for(self.rival, X, data.y), frame_names(X))

    def _saw(self, rival: Model, data: Dataset) -> Array:
        if rival.row_hashes is None or (seen := rival.encoder.seen(data.X)) is None:
            return np.zeros(len(data), bool)
        return overlap(rival.row_hashes, seen, row_keys(seen), self.group_keys, self.repeats)[0]

    def _hashes(self, model: Model, request: Request) -> RowHashes | None:
        """Of the rows that may not be counted. Those that chose a rule may choose its successor."""
        hashes = model.row_hashes and (
            model.row_hashes if request.goal else model.row_hashes.spent()
        )
        if self.X_train is None or (seen := model.encoder.seen(self.X_train)) is None:
            return hashes
        hashes = hashes or RowHashes(row_keys(seen))
        named = row_keys(seen)
        return replace(hashes, keys=np.append(named, hashes.keys[~np.isin(hashes.keys, named)]))


def _identifier_findings(model: Model, data: Dataset) -> list[Finding]:
    columns = None if model.encoder.steps else model.encoder.columns(data.X)
    return [
        Finding(
            "identifier_column",
            f"Column {quoted(columns.features[index].name)} looks like an identifier. If the "
            "model uses it, the bound does not apply to rows with new identifiers.",
        )
        for index in (identifiers(columns) if columns else ())
        if columns
    ]


def certify_fitted(
    estimator: Any,
    X: Any,
    y: Any,
    request: Request,
    groups: Any = None,
    by: Any = None,
    repeats: str = "check",
    **given: Any,
) -> Certified:
    """`given` holds any `rival` and `X_train`."""
    parameters.require_choice("repeats", repeats, REPEATS)
    y = as_labels(targets_for(X, y), "y")
    if y.dtype.kind in "OU" and len(set(y.tolist())) > 2 and as_model(estimator).predicts_number:
        y = read_amounts(y)  # two labels may have a score
    model, classes = model_for(estimator, X, y, isinstance(request.goal, Coverage)), None
    learns_scale = request.goal is not None
    target: Array
    if model.predicts_number:
        request.require_ranges(given.get("rival"))
        target = read_amounts(y)
        if not isinstance(model.rule, Interval):
            request = replace(request, goal=request.goal or DEFAULT_COVERAGE)
    else:
        target = numbered(y)
        classes = y[first_rows(target)]
    columns, variables = model.encoder.columns(X), model.encoder.variables
    if columns is not None and len(columns) != len(y):
        raise InputError(f"X has {len(columns):,} rows, but y has {len(y):,} values.")
    plain = groups is None and repeats != "copies"
    cleared = plain and columns and looks_independent(variables, X, columns, target, repeats)
    known = {"groups": group_codes(groups, len(y)), "subgroups": subgroup_columns(by, len(y))}
    data = Dataset.of([] if cleared else variables(X), target, classes=classes, source=X, **known)
    keys = None if groups is None else text_codes(as_labels(groups, "groups"))
    return certify_by(AlreadyFitted(repeats, keys, learns_scale, **given), model, data, request)
