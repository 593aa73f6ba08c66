"""What every certified model shares: the split, the checks, and what it remembers."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import narwhals as nw
import numpy as np
import sklearn
from sklearn.base import MetaEstimatorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from surefit.certificate import Certificate
from surefit.certificate.dependence.evidence import Evidence
from surefit.certificate.dependence.findings import Findings, cases, doubts_independence
from surefit.certificate.drift import Profile
from surefit.certificate.issuing import issue
from surefit.certificate.models import learner_bounds
from surefit.certificate.outcomes import subgroup_columns
from surefit.certificate.repeats import REPEATS
from surefit.certificate.statements import digest
from surefit.certificate.suspect_columns import leak_notices
from surefit.certificate.views import Anatomy
from surefit.data.duplicates import RowHashes
from surefit.data.encoder import TableEncoder
from surefit.data.frames import as_labels, number, text_codes
from surefit.data.identifiers import identifiers_in
from surefit.data.weights import sample_weights
from surefit.learners.span.base import SpanEstimator
from surefit.numerics import parameters
from surefit.numerics.arrays import Array, Indices
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import counted, quoted
from surefit.numerics.results import Record, notice
from surefit.workflow.auto import AutoClassifier
from surefit.workflow.profiling import DriftWatch, profiled_columns, score_profile
from surefit.workflow.sampling import evidence_of, read_times, seeded, split_and_examine
from surefit.workflow.schemes import Certified, Sample
from surefit.workflow.splitting import Blank, Split, refuse_frozen, take_rows
from surefit.workflow.wrapping import Wrapping

MIN_ROWS = 10


@dataclass(frozen=True)
class Given:
    """The arguments of `fit` besides X and y, as the user gave them."""

    weights: Any
    groups: Any
    by: Any
    order: Any
    ignored: Any
    fit_params: dict[str, Any]


@dataclass(frozen=True)
class Plan:
    """All that is settled before a model is fitted."""

    estimator: Any
    sample: Sample
    split: Split
    findings: Findings
    random: np.random.RandomState
    groups: Array | None
    notices: list[Record]


class CertifiedModel(MetaEstimatorMixin, Wrapping):
    """A subclass's `fit` makes a plan, follows one of the schemes, and keeps the result."""

    estimator: Any
    holdout: float
    random_state: Any
    repeats: str
    identifiers: str

    certificate_: Certificate
    rule_: Any
    profile_: Profile | None
    score_profile_: Profile | None = None
    origin_: Record  # what the command line knows of the data

    def _plan(self, X: Any, y: Array, truth: Array, given: Given) -> Plan:
        parameters.require_choice("repeats", self.repeats, REPEATS)
        parameters.require_choice("identifiers", self.identifiers, ("hide", "keep"))
        refuse_frozen(self.estimator)
        n, encoder = len(y), _leading_encoder(self.estimator, X)
        groups = None if given.groups is None else as_labels(given.groups, "groups", n)
        evidence = evidence_of(X, truth, encoder, self.identifiers == "hide", given.ignored)
        sample = Sample(
            X,
            y,
            truth,
            None if given.weights is None else sample_weights(given.weights, n),
            self._units(evidence, groups),
            groups is not None or self.repeats == "copies",
            subgroup_columns(given.by, n),
            self.repeats,
            times=None if given.order is None else read_times(given.order, n, encoder),
        )
        _require_enough(sample)
        random = seeded(self.random_state, evidence)
        sample, split, findings = split_and_examine(sample, evidence, self.holdout, random)
        estimator, found = self._without_identifiers(take_rows(X, split.train))
        prefix = "model__" * (estimator is not self.estimator)
        fit_params = {prefix * ("__" in k) + k: v for k, v in given.fit_params.items()}
        sample = replace(sample, fit_params=fit_params)
        return Plan(estimator, sample, split, findings, random, groups, found)

    def _keep(self, result: Certified, plan: Plan, notices: list[Record]) -> Self:
        sample, terms, split = plan.sample, result.draft.terms, plan.split
        train, held = split.train, split.held
        if result.refitted:
            train, held = np.arange(len(sample.y)), held[:0]
        self.estimator_, self.origin_ = result.model, Record(rows=len(sample.y))
        spent = slice(None) if terms.goal else train  # held-out groups have a say in the rule
        group_keys = np.empty(0) if plan.groups is None else text_codes(plan.groups[spent])
        self.row_hashes_ = RowHashes(result.keys[train], result.keys[held], np.unique(group_keys))

        anatomy = Anatomy.of(result.model)
        found = [*plan.notices, *(anatomy.encoder.warnings_ if anatomy.encoder else ()), *notices]
        found += plan.findings.warnings(sample.classes.tolist())
        self.profile_ = None
        if (columns := profiled_columns(anatomy, sample.X)) is not None:
            found += leak_notices(columns, result.keys, sample.truth, plan.findings.grouping)
            self.profile_ = Profile.of(columns, sample.units.max() + 1)
        draft = result.draft.warned(*found)
        independent = not (sample.grouped or sample.times is not None or doubts_independence(draft))
        self.certificate_ = issue(
            draft,
            [*result.figures, *([] if self.rule_ else learner_bounds(anatomy, terms, independent))],
            data_hash=digest(result.keys, sample.truth),
            seed=int(self.random_state) if isinstance(self.random_state, Integral) else None,
            versions={"scikit-learn": sklearn.__version__},
            **({} if split.kind == "random" else {"split": split.kind}),
        )
        self.score_profile_ = None
        if len(held):
            self.score_profile_ = score_profile(self, take_rows(sample.X, held), len(held))
        return self

    def inner(self) -> Any:
        return vars(self).get("estimator_", self.estimator)

    def anatomy(self) -> Anatomy:
        return replace(
            Anatomy.of(self.estimator_),
            certificate=self.certificate_,
            footprint=self.row_hashes_,
            profile=self.profile_,
            score_profile=self.score_profile_,
            origin=self.origin_,
            repeats=self.repeats,
        )

    def check_drift(self, X: Any) -> list[Record]:
        """A warning, with `code` and `message`, if these rows look unlike the certified ones."""
        check_is_fitted(self)
        watch = DriftWatch.of_columns(self)
        watch.see(X)
        return watch.warnings()

    def _units(self, evidence: Evidence, groups: Array | None) -> Indices:
        """For each row, the number of the independent draw that it belongs to."""
        if groups is not None and self.repeats == "copies":
            raise InputError("Give groups or repeats='copies', not both: copies share a group.")
        if groups is not None:
            return number(groups)[1][0]
        if self.repeats != "copies":
            return np.arange(len(evidence))
        if not evidence.columns:
            raise InputError("repeats='copies' needs X to be a table or an array.")
        return cases(evidence)

    def _without_identifiers(self, X: Any) -> tuple[Any, list[Record]]:
        hide = self.identifiers == "hide" and _leading_encoder(self.estimator, X) is None
        if not hide or not (hidden := identifiers_in(X)):
            return self.estimator, []
        found = [
            notice(
                "identifier_column",
                f"Column {quoted(name)} was hidden from the model: it looks "
                "like an identifier, which says nothing about new rows. Pass identifiers='keep' to "
                "use it.",
            )
            for name in hidden.values()
        ]
        return Pipeline([("blank", Blank(tuple(hidden))), ("model", self.estimator)]), found


def _leading_encoder(estimator: Any, X: Any) -> TableEncoder | None:
    if isinstance(estimator, Pipeline):
        return _leading_encoder(estimator.steps[0][1], X)
    if isinstance(estimator, AutoClassifier):
        encoder = _leading_encoder(estimator.encoder or TableEncoder(), X)
        return encoder and encoder.with_output("worded")
    if isinstance(estimator, SpanEstimator) and nw.dependencies.is_into_dataframe(X):
        return TableEncoder(output="worded")  # as it will make for itself
    return estimator if isinstance(estimator, TableEncoder) else None


def _require_enough(sample: Sample) -> None:
    if (size := sample.units.max() + 1) < MIN_ROWS:
        unit = "group" if sample.grouped else "row"
        given = counted(size, "sample" if size == 1 and not sample.grouped else unit)
        raise InputError(
            f"Too few {unit}s: {given} cannot both train and certify a model. "
            f"Give at least {MIN_ROWS}; a useful bound needs hundreds."
        )
