"""What the certified estimators share: a fit by a scheme, and what they remember of it."""

from abc import abstractmethod
from dataclasses import replace
from numbers import Integral
from typing import Any, Self, cast

import narwhals as nw
from msgspec import UNSET, UnsetType
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.pipeline import Pipeline

from surefit.data.dataset import Dataset, take_rows
from surefit.data.duplicates import RowHashes
from surefit.data.encoder import TableEncoder
from surefit.data.frames import (
    as_labels,
    count_rows,
    frame_names,
    group_codes,
    name_of,
    rows_and_labels,
    sample_weights,
    text_codes,
)
from surefit.data.labels import require_unit, unit_of
from surefit.data.steps import HideColumns, require_fitted
from surefit.data.subgroups import subgroup_columns
from surefit.data.table import as_table
from surefit.learners.auto import AutoEstimator
from surefit.learners.span.estimators import SpanEstimator
from surefit.learners.wrapping import MetaEstimator, refuse_frozen
from surefit.model.external import ExternalModel, as_model, with_names
from surefit.model.model import Model, ResidualScale
from surefit.model.rules import Interval, Rule
from surefit.numerics import parameters
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Indices
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import counted
from surefit.numerics.results import Finding, Result
from surefit.numerics.saved import Saved, expect
from surefit.risk.certificate import Certificate
from surefit.risk.goals import Request
from surefit.validation.checked_table import CheckedTable
from surefit.validation.checks.findings import cases
from surefit.validation.drift import DriftProfile, DriftWatch, score_profile
from surefit.validation.hold_out import AllRows, HoldOut, Refit
from surefit.validation.schemes import Certified, certify_by
from surefit.validation.scope import covered_rows
from surefit.validation.splits import read_times, seeded

MIN_ROWS = 10


class Origin(Result, frozen=True):
    """What the command line knew of the data. A fit in Python knows only the rows."""

    rows: int | None = None
    source: str | None = None
    target: str | None = None
    group: str | UnsetType | None = UNSET
    unit: str | None = None
    missing: tuple[str, ...] | None = None


class CertifiedModel(Saved, MetaEstimatorMixin, MetaEstimator):
    estimator: Any
    holdout: Any
    random_state: Any
    repeats: str
    independent: bool
    identifiers: str
    include: Any

    estimator_: Any
    certificate_: Certificate
    rule_: Rule
    scale_: ResidualScale | None = None  # if it is not the estimator's own
    row_hashes_: RowHashes
    profile_: DriftProfile | None
    score_profile_: DriftProfile | None
    origin_: Origin

    def fit_for(
        self,
        request: Request,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        by: Any = None,
        order: Any = None,
        ignored: Any = None,
        unlabelled: Any = None,
        **fit_params: Any,
    ) -> Self:
        """`fit`, with all that is asked of the certificate in one request."""
        request = replace(request, independent=self.independent, include=self.include)
        repeats = request.repeats(self.repeats)
        parameters.require_choice("identifiers", self.identifiers, ("hide", "keep"))
        refuse_frozen(estimator := self.unfitted(request))
        extras = (by, request.costs, order, request.goal, groups, fit_params or None)
        self._check_holdout(any(given is not None for given in extras), unlabelled is not None)
        name, (X, y) = name_of(y), rows_and_labels(X, y)
        (target, classes), n = self._target(y), len(y)
        if ignored is not None and len(ignored) != n:
            raise InputError(f"ignored has {len(ignored):,} rows, but X has {n:,}.")
        encoder = _leading_encoder(estimator, X)
        if encoder and frame_names(X):  # then the training rows know the whole of their table
            X = as_table(X)
        table = CheckedTable(X, ignored, encoder, self.identifiers == "hide")
        data = Dataset.of(
            [],
            target,
            classes=classes,
            weights=None if sample_weight is None else sample_weights(sample_weight, n),
            groups=self._groups(table, target, groups),
            stakes=request.goal and request.goal.stakes(X, ignored),
            times=None if order is None else read_times(order, n, encoder),
            subgroups=subgroup_columns(by, n),
            source=X,
        )
        _require_enough(data)
        keys = None if groups is None else text_codes(as_labels(groups, "groups"))
        share = None if self.holdout == "auto" else self.holdout
        settings = table, share, seeded(self.random_state, table, target), repeats, fit_params, keys
        scheme = (HoldOut if self.holdout else AllRows)(*settings)
        if unlabelled is not None:
            scheme = Refit(*settings, unlabelled)
        seed = int(self.random_state) if isinstance(self.random_state, Integral) else None
        request = replace(request, seed=seed, group=request.group or name_of(groups))
        origin = Origin(n, target=name, unit=unit_of(y) if classes is None else None)
        return self.keep(certify_by(scheme, estimator, data, request), X, origin)

    def keep(self, found: Certified, X: Any, origin: Origin) -> Self:
        model, unseen, self._names = found.model, found.unseen, frame_names(X)
        self.estimator_, self.certificate_, self.origin_ = (
            found.estimator,
            found.certificate,
            origin,
        )
        self.rule_, self.row_hashes_ = model.rule, cast(RowHashes, model.row_hashes)
        self.scale_ = model.scale if isinstance(model, ExternalModel) else None
        if not model.predicts_number:
            self.classes_ = model.classes_
        certifying = X if len(unseen) in (0, count_rows(X)) else take_rows(X, unseen)
        # A promise about the latest rows is about rows like them alone.
        columns = model.encoder.columns(certifying if found.certificate.provenance.period else X)
        self.profile_ = self.score_profile_ = None
        if columns is not None:
            n_groups = max(round(found.units_per_row * len(columns)), 1)
            self.profile_ = DriftProfile.of(columns, n_groups)
        if len(unseen):
            self.score_profile_ = score_profile(model, certifying, len(unseen), found.certificate.n)
        return self

    @abstractmethod
    def unfitted(self, request: Request | None = None) -> Any:
        """The estimator that was given, or the default one."""

    @abstractmethod
    def _target(self, y: Array) -> tuple[Array, Array | None]:
        """As a Dataset holds it, and the classes."""

    @abstractmethod
    def _check_holdout(self, has_extras: bool, refits: bool) -> None: ...

    def _groups(self, table: CheckedTable, target: Array, groups: Any) -> Indices | None:
        if self.repeats != "copies":
            return group_codes(groups, len(target))
        copies = argument("repeats", "copies")
        if groups is not None:
            raise InputError(
                f"Give {argument('groups')} or {copies}, not both: copies share a group."
            )
        if not table.variables:
            raise InputError(f"{copies} needs X to be a table or an array.")
        return cases(table.probed(target))

    def inner(self) -> Any:
        return self.estimator_ if "estimator_" in vars(self) else self.unfitted()

    @property
    def model_(self) -> Model:
        require_fitted(self, self._fitted_part)
        model, classes = as_model(self.estimator_), vars(self).get("classes_")
        if isinstance(model, ExternalModel):
            model = replace(model, is_regressor=classes is None, scale=self.scale_)
            model = with_names(model, self._names)
        positive = self.certificate_.positive
        return replace(
            model, rule=self.rule_, classes=classes, positive=positive, row_hashes=self.row_hashes_
        )

    def check_drift(self, X: Any) -> list[Finding]:
        """A warning, with `code` and `message`, if these rows look unlike the certified ones."""
        watch = DriftWatch(self.profile_, self.model_.encoder.columns)
        watch.see(X)
        return watch.warnings()

    def is_covered(self, X: Any) -> Array:
        """False for a row of a level that the promise is not about, or if these rows drifted."""
        return covered_rows(self.model_, self.profile_, self.certificate_, X)

    def saved_parameters(self) -> dict[str, Any]:
        """The fitted estimator stands for the unfitted one."""
        return self.get_params(deep=False) | {
            "estimator": None,
            "random_state": self.certificate_.provenance.seed,
        }

    def check(self) -> None:
        fitted, model = self.estimator_, self.model_
        hides = isinstance(fitted, Pipeline) and isinstance(fitted[0], HideColumns)
        self.estimator = clone(fitted[1] if hides else fitted, safe=False)
        expect(model.terms and model.predicts_number == self.certificate_.of_ranges, "certificate")
        expect(model.predicts_number == isinstance(self.rule_, Interval), "rule")
        model.check()
        table = None if model.encoder.hashes_cells else model.encoder.table
        for profile, width in (
            (self.profile_, table and len(table.blocks_)),
            (self.score_profile_, 2),
        ):
            expect(not (profile and width) or len(profile.starts) == width + 1, "profile")


def require_like_target(estimator: Any, name: str, y: Any, unit: str | None = None) -> None:
    """Refuse true numbers in another unit than a certified model predicts. y may still be text."""
    if isinstance(estimator, CertifiedModel) and estimator.certificate_.of_ranges:
        unit, median = unit or unit_of(y), float(estimator.certificate_.baseline_label)
        require_unit(name, y, unit or "", estimator.origin_.unit or "", median)


def _leading_encoder(estimator: Any, X: Any) -> TableEncoder | None:
    if isinstance(estimator, Pipeline):
        return _leading_encoder(estimator.steps[0][1], X)
    if isinstance(estimator, AutoEstimator):
        return _leading_encoder(
            estimator.encoder_for("worded", getattr(estimator, "exposure", None)), X
        )
    if isinstance(estimator, SpanEstimator) and nw.dependencies.is_into_dataframe(X):
        return TableEncoder(output="worded")  # as it will make for itself
    return estimator if isinstance(estimator, TableEncoder) else None


def _require_enough(data: Dataset) -> None:
    size, unit = (len(data), "row") if data.groups is None else (data.groups.max() + 1, "group")
    if size < MIN_ROWS:
        given = counted(size, "sample" if size == 1 and unit == "row" else unit)
        raise InputError(
            f"Too few {unit}s: {given} cannot both train and certify a model. "
            f"Give at least {MIN_ROWS}; a useful bound needs hundreds."
        )
