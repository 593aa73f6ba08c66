"""CertifiedClassifier: any classifier, fitted together with its certificate."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import sklearn
from sklearn.base import MetaEstimatorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from surefit.certificate import Certificate
from surefit.certificate.counting import digest
from surefit.certificate.dependence.evidence import Evidence
from surefit.certificate.dependence.findings import cases, doubts_independence
from surefit.certificate.drift import Profile
from surefit.certificate.goals import ClassGoal, Goal, Rule
from surefit.certificate.issuing import issue
from surefit.certificate.models import learner_bounds
from surefit.certificate.outcomes import as_labels, number, rarest, subgroup_columns
from surefit.certificate.repeats import REPEATS
from surefit.certificate.scoring import scores_for
from surefit.certificate.statements import Terms
from surefit.certificate.suspect_columns import leak_notices
from surefit.certificate.views import Anatomy
from surefit.core import parameters
from surefit.core.coding import as_coded, identifiers, text_codes
from surefit.core.data import Array, Floats, Footprint, Indices, Record, notice
from surefit.core.errors import InputError
from surefit.core.raw import numbered
from surefit.core.weights import sample_weights
from surefit.core.words import counted, quoted
from surefit.tables.encoder import TableEncoder
from surefit.workflow.auto import AutoClassifier
from surefit.workflow.monitoring import DriftWatch, profiled_columns
from surefit.workflow.sampling import evidence_of, read_times, seeded, split_and_examine
from surefit.workflow.schemes import Sample, on_a_hold_out, on_all_rows, with_a_refit
from surefit.workflow.splitting import Blank, refuse_frozen, rows_and_labels, take_rows
from surefit.workflow.wrapping import WrappingClassifier, inner_has

MIN_ROWS = 10


class CertifiedClassifier(MetaEstimatorMixin, WrappingClassifier):
    """Fits a classifier on some rows and certifies it on the others.

    The split is random, and the certificate is about the very model that `predict` uses.
    Put any scaling or encoding inside `estimator`, as a Pipeline.
    Trying seeds until the bound looks good voids it.

    Parameters
    ----------
    estimator : a scikit-learn classifier
    holdout : float
        The share of rows, or of groups, that is set aside to certify. With 0, surefit's own
        learners train on every row and get a looser guarantee from those.
    confidence : float
    random_state : int, RandomState or None
    repeats : {"check", "copies", "natural"}
        What equal or nearly equal rows are. "copies" makes them groups; "natural" trusts that
        they are independent draws; "check" allows for both.
    identifiers : {"hide", "keep"}
        Whether to hide from the model a column that looks like a row number. Behind a
        `TableEncoder`, its `include` decides this.
    models_tried : int
        How many models will have been certified on this split when one is picked.
    goal : Recall, Precision, MaxError or Coverage, optional
        What to promise in place of the error. The held-out rows choose a rule for the model's
        scores, and `predict` and `predict_set` follow it. See `certificate_.goal.met`.
    decide : {"likeliest", "cost"}
        With "cost", each row gets the answer of least expected cost, by `fit`'s `costs`.

    Attributes
    ----------
    estimator_ : the fitted model
    certificate_ : Certificate
    classes_ : every label seen, including any that fell wholly among the held-out rows
    """

    certificate_: Certificate
    rule_: Rule | None = None
    profile_: Profile | None
    origin_: Record  # what the command line knows of the data

    def __init__(
        self,
        estimator: Any,
        holdout: float = 0.2,
        confidence: float = 0.95,
        random_state: Any = 0,
        *,
        repeats: str = "check",
        identifiers: str = "hide",
        models_tried: int = 1,
        goal: Goal | None = None,
        decide: str = "likeliest",
    ) -> None:
        self.estimator = estimator
        self.holdout = holdout
        self.confidence = confidence
        self.random_state = random_state
        self.repeats = repeats
        self.identifiers = identifiers
        self.models_tried = models_tried
        self.goal = goal
        self.decide = decide

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        by: Any = None,
        costs: Any = None,
        unlabelled: Any = None,
        order: Any = None,
        ignored: Any = None,
        positive: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Fit and certify. Weights change the fit only: the certificate counts each row once.

        `groups`, `by`, `costs` and `positive` are as in `certify`. Groups are held out whole.
        Given more rows from the same source as `unlabelled`, the model is refitted on all labelled
        rows, and its bound grows by how often the refit changes an answer.

        Given each row's date or running number as `order`, the latest rows are held out.
        `ignored` is a table of more columns, which only the checks for dependence read.
        Other arguments go to the model's own `fit`.
        """
        terms = Terms(self.confidence, self.models_tried, costs, self.goal, self.decide)
        grouped = groups is not None or self.repeats == "copies"
        extras = any(given is not None for given in (by, costs, order, self.goal))
        self._check_parameters(extras or grouped or bool(fit_params), unlabelled is not None)
        X, y = rows_and_labels(X, y)
        check_classification_targets(y)
        groups = None if groups is None else as_labels(groups, "groups", len(y))
        truth, encoder = numbered(y), _leading_encoder(self.estimator)
        evidence = evidence_of(X, truth, encoder, self.identifiers == "hide", ignored)
        sample = Sample(
            X,
            y,
            None if sample_weight is None else sample_weights(sample_weight, len(y)),
            self._units(evidence, groups),
            grouped,
            subgroup_columns(by, len(y)),
            self.repeats,
            times=None if order is None else read_times(order, len(y), encoder),
        )
        _require_enough(sample.classes, sample.units, grouped)

        random = seeded(self.random_state, evidence)
        sample, split, findings = split_and_examine(sample, evidence, self.holdout, random)
        train, held = split.train, split.held
        estimator, found = self._without_identifiers(take_rows(X, train))
        if estimator is not self.estimator:
            fit_params = {"model__" * ("__" in k) + k: v for k, v in fit_params.items()}
        if positive is None and (len(sample.classes) == 2 or isinstance(self.goal, ClassGoal)):
            positive = sample.classes.tolist()[rarest(np.bincount(truth[train]))]
        sample = replace(sample, positive=positive, fit_params=fit_params)
        if not self.holdout:
            result = on_all_rows(estimator, sample, terms, random)
        elif unlabelled is None:
            result = on_a_hold_out(estimator, sample, terms, split)
        else:
            result = with_a_refit(estimator, sample, terms, split, unlabelled)
        if result.refitted:
            train, held = np.arange(len(y)), held[:0]
        self.estimator_, self.classes_ = result.model, sample.classes
        self.rule_ = result.draft.samples[0].rule if self.goal or self.decide == "cost" else None
        spent = slice(None) if self.goal else train  # held-out groups have a say in the rule
        group_keys = np.unique(np.empty(0) if groups is None else text_codes(groups[spent]))
        self.footprint_ = Footprint(result.keys[train], result.keys[held], group_keys)
        self.origin_ = Record(rows=len(y))

        anatomy = Anatomy.of(result.model)
        found += anatomy.encoder.warnings_ if anatomy.encoder else ()
        found += _rare_classes(sample.classes, truth, train)
        found += findings.warnings(sample.classes.tolist())
        self.profile_ = None
        if (columns := profiled_columns(anatomy, X)) is not None:
            found += leak_notices(columns, result.keys, truth, findings.grouping)
            self.profile_ = Profile.of(columns, sample.units.max() + 1)
        draft = result.draft.warned(*found)
        independent = not (grouped or order is not None or doubts_independence(draft))
        self.certificate_ = issue(
            draft,
            [*result.figures, *([] if self.rule_ else learner_bounds(anatomy, terms, independent))],
            data_hash=digest(result.keys, truth),
            seed=int(self.random_state) if isinstance(self.random_state, Integral) else None,
            versions={"scikit-learn": sklearn.__version__},
            **({} if split.kind == "random" else {"split": split.kind}),
        )
        return self

    def _check_parameters(self, has_extras: bool, refits: bool) -> None:
        valid = parameters.is_number(self.holdout) and 0 <= self.holdout < 1
        parameters.require(valid, "holdout", self.holdout, "0, or a share below 1 such as 0.2")
        parameters.require_choice("repeats", self.repeats, REPEATS)
        parameters.require_choice("identifiers", self.identifiers, ("hide", "keep"))
        refuse_frozen(self.estimator)
        if refits and not self.holdout:
            raise InputError("Unlabelled rows extend a hold-out's bound. Give a holdout above 0.")
        if has_extras and (refits or not self.holdout):
            raise InputError(
                "Goals, groups, copies, subgroups, costs, a time order and parameters for the "
                "model's fit need a plain hold-out. "
                "Leave them out, or use a holdout above 0 and no unlabelled rows."
            )

    def inner(self) -> Any:
        return vars(self).get("estimator_", self.estimator)

    def anatomy(self) -> Anatomy:
        return replace(
            Anatomy.of(self.estimator_),
            certificate=self.certificate_,
            footprint=self.footprint_,
            profile=self.profile_,
            origin=self.origin_,
            repeats=self.repeats,
            rule=self.rule_,
        )

    def predict(self, X: Any) -> Array:
        """One class for each row, by the rule if there is one. See `predict_set` for MaxError."""
        check_is_fitted(self)
        if self.rule_ is None:
            answers = self.estimator_.predict(X)
            return np.ravel(answers) if np.shape(answers)[1:] == (1,) else answers
        labels = self.classes_.tolist()
        return self.classes_[self.rule_.answers(scores_for(self.estimator_, X, labels), labels)]

    def predict_set(self, X: Any) -> Array:
        """Booleans, rows by `classes_`. Under MaxError, a row with no answer has them all."""
        check_is_fitted(self)
        if self.rule_ is None:
            return np.asarray(self.predict(X))[:, None] == self.classes_
        labels = self.classes_.tolist()
        return self.rule_.sets(scores_for(self.estimator_, X, labels), labels)

    @inner_has("predict_proba")
    def predict_proba(self, X: Any) -> Floats:
        return self._for_all_classes(super().predict_proba(X), 0.0)

    @inner_has("decision_function")
    def decision_function(self, X: Any) -> Floats:
        check_is_fitted(self)
        scores = self.estimator_.decision_function(X)
        if len(self.estimator_.classes_) == len(self.classes_):
            return scores
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        return self._for_all_classes(scores, np.finfo(np.float64).min)

    def check_drift(self, X: Any) -> list[Record]:
        """A warning, with `code` and `message`, if these rows look unlike the certified ones."""
        check_is_fitted(self)
        watch = DriftWatch.of_columns(self)
        watch.see(X)
        return watch.warnings()

    def _for_all_classes(self, scores: Floats, absent: float) -> Floats:
        widened = np.full((len(scores), len(self.classes_)), absent)
        widened[:, np.searchsorted(self.classes_, self.estimator_.classes_)] = scores
        return widened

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
        hide = self.identifiers == "hide" and _leading_encoder(self.estimator) is None
        hide &= not hasattr(X, "tocsr")
        table = as_coded(X) if hide else None
        if table is None or not (hidden := identifiers(table)):
            return self.estimator, []
        found = [
            notice(
                "identifier_column",
                f"Column {quoted(table.features[index].name)} was hidden from the model: it looks "
                "like an identifier, which says nothing about new rows. Pass identifiers='keep' to "
                "use it.",
            )
            for index in hidden
        ]
        return Pipeline([("blank", Blank(tuple(hidden))), ("model", self.estimator)]), found


def _leading_encoder(estimator: Any) -> TableEncoder | None:
    if isinstance(estimator, Pipeline):
        return _leading_encoder(estimator.steps[0][1])
    if isinstance(estimator, AutoClassifier):
        encoder = _leading_encoder(estimator.encoder or TableEncoder())
        return encoder and encoder.with_output("worded")
    return estimator if isinstance(estimator, TableEncoder) else None


def _require_enough(classes: Array, units: Indices, grouped: bool) -> None:
    if len(classes) < 2:
        raise InputError(
            f"y has only one class, {quoted(classes[0])}. A classifier needs two or more."
        )
    if (size := units.max() + 1) < MIN_ROWS:
        unit = "group" if grouped else "row"
        raise InputError(
            f"Too few {unit}s: {counted(size, unit)} cannot both train and certify a model. "
            f"Give at least {MIN_ROWS}; a useful bound needs hundreds."
        )


def _rare_classes(classes: Array, truth: Indices, train: Indices) -> list[Record]:
    totals, trained = np.bincount(truth), np.bincount(truth[train], minlength=len(classes))
    found = []
    for label, total, learnt in zip(classes.tolist(), totals, trained, strict=True):
        if total == 1 or learnt == 0:
            size = "one row" if total == 1 else f"{total} rows"
            effect = (
                "it cannot be learnt" if learnt else "training saw none, so it is never predicted"
            )
            message = f"Class {quoted(label)} has only {size}: {effect}. Add rows, or merge it."
            found.append(notice("rare_class", message))
    return found
