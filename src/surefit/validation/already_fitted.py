"""The scheme for a model that is already fitted: it checks what can still be checked."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from surefit.data.dataset import Dataset
from surefit.data.duplicates import RowHashes, row_keys
from surefit.data.frames import (
    as_labels,
    count_rows,
    frame_names,
    group_codes,
    name_of,
    targets_for,
    text_codes,
)
from surefit.data.identifiers import identifiers
from surefit.data.labels import read_amounts
from surefit.data.spelling import fold
from surefit.data.subgroups import subgroup_columns
from surefit.data.table import cells_of
from surefit.data.untyped import with_gaps
from surefit.model.external import as_model, in_training_order, model_for, with_names
from surefit.model.links import Affine
from surefit.model.model import Model
from surefit.model.monotone import Reversals, find_reversals
from surefit.model.rules import Interval
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Indices, first_rows, numbered, some_of
from surefit.numerics.errors import InputError, quietly
from surefit.numerics.formatting import amount, counted, quoted
from surefit.numerics.results import Finding, Narrowing, Repair, Withholding
from surefit.risk.goals import DEFAULT_COVERAGE, Coverage, Request
from surefit.risk.outcomes import Outcomes, require_like_labels
from surefit.risk.risk_bounds import Draft, Subsample, prove
from surefit.validation.checked_table import CheckedTable
from surefit.validation.checks.duplicates import may_be_copies
from surefit.validation.checks.findings import Dependences, cases, examine, looks_independent
from surefit.validation.checks.leakage import LEAK_ROWS, find_leaks
from surefit.validation.checks.probe import ProbedDataset
from surefit.validation.known_cases import known_levels, rows_of_known_cases
from surefit.validation.recounts import Recount
from surefit.validation.repeats import distinct_rows, overlap, uneven_overlap
from surefit.validation.residual_scale import scaled_by_part
from surefit.validation.schemes import Certified, Evaluation, Scheme, certify_by, keys_of, observe
from surefit.validation.scope import cell_keys
from surefit.validation.strata import by_strata


@dataclass(frozen=True)
class AlreadyFitted(Scheme):
    repeats: str = "check"
    groups: Any = None  # each row's, as it was given
    learns_scale: bool = False  # whether ranges may vary in width, if they do not yet
    rival: Any = None  # a fitted model, or its predictions
    X_train: Any = None
    unlabelled: Any = None  # the rows beside these that have no label

    @property
    def group_keys(self) -> Array | None:
        return None if self.groups is None else text_codes(self.groups)

    def evaluate(self, estimator: Model, data: Dataset, request: Request) -> Evaluation:
        model, probed, rival = (
            estimator,
            ProbedDataset.of(data.variables, data.target),
            self._rival(data),
        )
        seen, keys = keys_of(model, data)
        if data.groups is None and self.repeats == "copies":
            data = replace(data, groups=numbered(cases(probed) if probed.variables else keys))
        model, o, spent = self._observed(model, data, request, rival)
        hashes = self._hashes(model, request)
        matched, findings = np.zeros(len(data), bool), list[Finding]()
        if hashes and seen is not None:
            matched, findings = overlap(hashes, seen, keys, self.group_keys, self.repeats)
            findings += filter(
                None, [uneven_overlap(~matched, data.target)] * (self.groups is None)
            )
        known, notes = self._known_cases(model, data, request, matched | spent)
        new = ~(matched | known | spent)
        if isinstance(rival, Model) and (saw := self._saw(rival, data, new)).any():
            message = (
                f"The rival is compared without {counted(int(saw.sum()), 'row')} that it was "
                "trained on."
            )
            o, findings = replace(o, compared=~saw), [*findings, Repair("training_rows", message)]
        found = Dependences() if request.independent else examine(probed, o.groups, self.repeats)
        first = Subsample(rows=None if new.all() else new)
        # If rows match training rows by chance after all, only the bound on every row holds.
        ways = [first, *([Subsample("{}_on_all_rows", ~spent & ~known)] if matched.any() else [])]
        copies = cases(probed, found.near) if found.copies else None
        if copies is None and self.repeats == "check" and seen is not None:
            copies = keys if may_be_copies(seen, keys, data.target) else None
        if copies is not None:
            old = copies[spent | (matched & found.copies)]
            ways += distinct_rows(copies, old, data.target, o.groups is not None, found.near, new)
        recount = Recount(probed, found, np.flatnonzero(new))
        levels, narrowed, more = known_levels(model, data.X, new)
        ways += [way.within(first) for way in (*recount.ways(), *more)]
        draft = prove(o, request, ways, None, recount.from_losses)
        draft = draft.noting(*recount.findings(data.classes, bool(levels)))
        draft = self._by_strata(draft, model, first.of(o), request)
        findings += [*notes, *narrowed]
        findings += _column_findings(
            model, data, found, o.groups if copies is None else numbered(copies), request
        )
        if request.monotone:
            about = replace(model, positive=o.positive if o.labels else None)
            findings += map(_reversal_finding, find_reversals(about, data.X, request.monotone))
        hashes = hashes or RowHashes(keys[:0])
        groups = hashes.group_keys
        if request.goal and self.group_keys is not None:
            groups = np.union1d(groups, hashes.own(self.group_keys))
        trained, chose_rule = (
            np.append(hashes.keys, hashes.own(keys[spent])),
            request.goal is not None,
        )
        hashes = RowHashes(
            trained, hashes.own(keys[new]), groups, chose_rule, hashes.cases, levels, hashes.salt
        )
        provenance = {"split": "none"} | recount.provenance()
        if o.groups is not None:
            provenance |= {
                "split": "cases" if self.groups is None else "groups",
                "split_column": request.group,
            }
        draft, everyone = draft.noting(*findings), np.arange(len(data))
        return Evaluation(None, model, draft, keys, hashes, everyone, provenance=provenance)

    def _known_cases(
        self, model: Model, data: Dataset, request: Request, gone: Array
    ) -> tuple[Array, list[Finding]]:
        """Other rows of cases that training saw, where it was not told of groups."""
        hashes, nobody = model.row_hashes, np.zeros(len(data), bool)
        if (
            not hashes
            or request.independent
            or (self.groups is not None and len(hashes.group_keys))
        ):
            return nobody, []
        way_on = f"If they are new, pass {argument('independent', True)}."
        if self.groups is None:
            name, known = rows_of_known_cases(hashes, CheckedTable(data.X), model.encoder) or (
                "",
                nobody,
            )
        elif kept := [v for k, v in hashes.cases.items() if fold(request.group or k) == fold(k)]:
            name = request.group or "group"
            known = np.isin(
                hashes.own(cell_keys(cells_of(self.groups))), np.floor(np.concatenate(kept))
            )
        else:
            message = (
                f"The model has no record of its groups, so training may have seen these. {way_on}"
            )
            cause = "training may have seen these groups"
            return nobody, [Withholding("cannot_tell_training_groups", message, cause)]
        if (known | gone).all() and known.any():
            cause = f"training saw every {quoted(name)} of these rows"
            message = (
                f"Later rows of known cases flatter a model. Certify it on other cases. {way_on}"
            )
            return nobody, [Withholding("training_groups", message, cause)]
        message = (
            f"Set aside {counted(int((known & ~gone).sum()), 'row')} whose {quoted(name)} "
            "training saw."
        )
        return known, [Repair("training_groups", message)] if (known & ~gone).any() else []

    def _by_strata(self, plain: Draft, model: Model, o: Outcomes, request: Request) -> Draft:
        if self.unlabelled is None or not (n := count_rows(self.unlabelled)):
            return plain
        y = np.resize(np.array(o.labels, object), n) if o.labels else np.zeros(n)
        others = observe(
            replace(model, rule=o.rule),
            Dataset.of([], y, source=self.unlabelled),
            replace(request, goal=None, decide="likeliest", positive=o.positive),
        )
        return by_strata(plain, o, others.among(o.labels), request)

    def _observed(
        self, model: Model, data: Dataset, request: Request, rival: Any
    ) -> tuple[Model, Outcomes, Array]:
        """Also the rows that were spent on the scale of its ranges."""
        spent = np.zeros(len(data), bool)
        if not model.predicts_number:
            o = _beside(observe(model, data, request), rival, data)
            if o.has_classes:
                given = np.array(o.labels, object)[np.flatnonzero(np.bincount(o.answers))]
                require_like_labels(given, cast(Array, data.classes))
            if model.learnt is not None and o.labels != model.labels:
                kind = object if model.learnt.dtype == object else None
                model = replace(model, classes=np.array(o.labels, kind))
            return model, o, spent
        if isinstance(model.rule, Interval):
            return model, _beside(observe(model, data, request), rival, data), spent
        if self.learns_scale and model.scale:
            floor = 0.0 if isinstance(model.link, Affine) and model.link.lowest == 0 else -np.inf
            model = replace(model, rule=Interval(floor=floor))
            return model, _beside(observe(model, data, request), rival, data), spent
        model = replace(model, rule=Interval(), scale=None)
        o = _beside(observe(model, data, request), rival, data)
        return scaled_by_part(model, data.X, o, request) if self.learns_scale else (model, o, spent)

    def _rival(self, data: Dataset) -> Any:
        if not hasattr(self.rival, "predict"):
            return self.rival
        X = in_training_order(self.rival, data.X)
        return with_names(model_for(self.rival, X, data.y), frame_names(X))

    def _saw(self, rival: Model, data: Dataset, counted: Array) -> Array:
        """Those of the counted rows that the rival was trained on."""
        if rival.row_hashes is None or (seen := rival.encoder.seen(data.X)) is None:
            return np.zeros(len(data), bool)
        try:
            saw = overlap(rival.row_hashes, seen, row_keys(seen), self.group_keys, self.repeats)[0]
        except InputError:
            saw = counted
        if saw[counted].all():
            raise InputError(
                "The rival was trained on these rows. Compare on rows that neither saw."
            )
        return saw & counted

    def _hashes(self, model: Model, request: Request) -> RowHashes | None:
        """Of the rows that may not be counted. Those that chose a rule may choose its successor."""
        hashes = model.row_hashes and (
            model.row_hashes if request.goal else model.row_hashes.spent()
        )
        if self.X_train is None or (seen := model.encoder.seen(self.X_train)) is None:
            return hashes
        hashes = hashes or RowHashes(row_keys(seen))
        named = hashes.own(row_keys(seen))
        return replace(hashes, keys=np.append(named, hashes.keys[~np.isin(hashes.keys, named)]))


@quietly()
def _beside(o: Outcomes, rival: Any, data: Dataset) -> Outcomes:
    """`rival` is a model, its answers or its scores."""
    if not isinstance(rival, Model):
        return o.beside(rival)
    if rival.predicts_number != (not o.labels):
        raise InputError(
            "One model predicts a number, and its rival classes. Compare like with like."
        )
    said = rival.predictions(data.X)
    if said.answers is not None:
        o = o.beside(np.array(said.labels)[said.answers] if o.labels else said.answers)
    if said.scores is None or o.positive not in said.labels or o.scores is None:
        return o
    return replace(o, rival_scores=said.scores[:, said.labels.index(o.positive)].clip(-1e300))


def _reversal_finding(found: Reversals) -> Finding:
    move = f"{'falls' if found.direction > 0 else 'rises'} as {quoted(found.column)} rises"
    if not found.reversed_rows:
        return Repair(
            "monotone",
            f"In {found.rows:,} rows tried, the score never {move}: evidence, and no proof.",
        )
    return Finding(
        "not_monotone",
        f"For {found.reversed_rows:,} of {found.rows:,} rows tried, the score {move}, by up to "
        f"{amount(found.largest)}.",
    )


def _column_findings(
    model: Model, data: Dataset, found: Dependences, groups: Indices | None, request: Request
) -> list[Finding]:
    """It is too late to leave a column out. Those that the user has vouched for pass."""
    if (columns := model.encoder.columns(data.X)) is None:
        return []
    suspects = (
        [] if model.encoder.steps else [columns.features[k].name for k in identifiers(columns)]
    )
    kept = [*request.include, *(model.encoder.table.include if model.encoder.table else ())]
    some = columns.take(rows := some_of(len(data), LEAK_ROWS))
    skipped = [*suspects, found.grouping.name if found.grouping else ""]
    leaks = find_leaks(
        ProbedDataset.of(with_gaps(some), data.target[rows]),
        skipped,
        None if groups is None else groups[rows],
    )
    return [leak.finding(kept) for leak in leaks] + [
        Narrowing(
            "identifier_column",
            f"Column {quoted(name)} looks like an identifier, and the model may have learnt from "
            f"it. If it has not, pass {argument('include', [name])}.",
            f"whose {quoted(name)} is like these",
        )
        for name in suspects
        if name not in kept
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
    """`given` holds any `rival`, `X_train` and `unlabelled` rows."""
    repeats, y = request.repeats(repeats), as_labels(targets_for(X, y), "y")
    request = replace(request, group=request.group or name_of(groups))
    if y.dtype.kind in "OU" and len(set(y.tolist())) > 2 and as_model(estimator).predicts_number:
        y = read_amounts(y)  # two labels may have a score
    model, classes = model_for(estimator, X, y, isinstance(request.goal, Coverage)), None
    learns_scale = request.goal is not None
    target: Array
    if model.predicts_number:
        request.require_ranges()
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
    known: dict[str, Any] = {
        "groups": group_codes(groups, len(y)),
        "subgroups": subgroup_columns(by, len(y)),
    }
    known["stakes"] = request.goal and request.goal.stakes(X)
    data = Dataset.of([] if cleared else variables(X), target, classes=classes, source=X, **known)
    groups = None if groups is None else as_labels(groups, "groups")
    return certify_by(AlreadyFitted(repeats, groups, learns_scale, **given), model, data, request)
