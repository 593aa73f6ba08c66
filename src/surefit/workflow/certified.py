"""CertifiedClassifier: any classifier, fitted together with its certificate."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from surefit.certificate.goals import ClassGoal, Goal, Rule
from surefit.certificate.scoring import scores_for
from surefit.certificate.statements import Terms
from surefit.certificate.views import Anatomy
from surefit.numerics import parameters
from surefit.numerics.arrays import Array, Floats, Indices, numbered, rarest
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import quoted
from surefit.numerics.results import Record, notice
from surefit.workflow.certifying import CertifiedModel, Given
from surefit.workflow.schemes import on_a_hold_out, on_all_rows, with_a_refit
from surefit.workflow.splitting import rows_and_labels
from surefit.workflow.wrapping import WrappingClassifier, inner_has


class CertifiedClassifier(CertifiedModel, WrappingClassifier):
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

    rule_: Rule | None = None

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
        extras = any(given is not None for given in (by, costs, order, self.goal, groups))
        self._check_parameters(extras or bool(fit_params), unlabelled is not None)
        X, y = rows_and_labels(X, y)
        check_classification_targets(y)
        if len(classes := np.unique(y)) < 2:
            raise InputError(
                f"y has only one class, {quoted(classes[0])}. A classifier needs two or more."
            )
        truth, given = numbered(y), Given(sample_weight, groups, by, order, ignored, fit_params)
        plan = self._plan(X, y, truth, given)
        if positive is None and (len(classes) == 2 or isinstance(self.goal, ClassGoal)):
            positive = classes.tolist()[rarest(np.bincount(truth[plan.split.train]))]
        sample = replace(plan.sample, positive=positive)
        if not self.holdout:
            result = on_all_rows(plan.estimator, sample, terms, plan.random)
        elif unlabelled is None:
            result = on_a_hold_out(plan.estimator, sample, terms, plan.split)
        else:
            result = with_a_refit(plan.estimator, sample, terms, plan.split, unlabelled)
        self.classes_ = classes
        self.rule_ = result.draft.samples[0].rule if self.goal or self.decide == "cost" else None
        train = np.arange(len(y)) if result.refitted else plan.split.train
        return self._keep(result, plan, _rare_classes(classes, truth, train))

    def _check_parameters(self, has_extras: bool, refits: bool) -> None:
        valid = parameters.is_number(self.holdout) and 0 <= self.holdout < 1
        parameters.require(valid, "holdout", self.holdout, "0, or a share below 1 such as 0.2")
        if refits and not self.holdout:
            raise InputError("Unlabelled rows extend a hold-out's bound. Give a holdout above 0.")
        if (has_extras or self.repeats == "copies") and (refits or not self.holdout):
            raise InputError(
                "Goals, groups, copies, subgroups, costs, a time order and parameters for the "
                "model's fit need a plain hold-out. "
                "Leave them out, or use a holdout above 0 and no unlabelled rows."
            )

    def anatomy(self) -> Anatomy:
        return replace(super().anatomy(), rule=self.rule_)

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

    def _for_all_classes(self, scores: Floats, absent: float) -> Floats:
        widened = np.full((len(scores), len(self.classes_)), absent)
        widened[:, np.searchsorted(self.classes_, self.estimator_.classes_)] = scores
        return widened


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
