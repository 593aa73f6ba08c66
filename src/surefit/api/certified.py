"""CertifiedClassifier and CertifiedRegressor: any estimator, fitted with its certificate."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone, is_classifier
from sklearn.utils.multiclass import check_classification_targets

from surefit.api.certified_model import CertifiedModel
from surefit.data.frames import name_of
from surefit.data.labels import read_amounts
from surefit.learners.auto import AutoClassifier, AutoRegressor
from surefit.learners.wrapping import MetaClassifier, inner_has
from surefit.numerics import parameters
from surefit.numerics.arrays import Array, Floats, numbered
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import quoted
from surefit.risk.goals import DEFAULT_COVERAGE, Goal, Request


class CertifiedClassifier(CertifiedModel, MetaClassifier):
    """Fits a classifier on some rows and certifies it on the others.

    The certificate is about the very model that `predict` uses. The split is random, and where
    rows come in groups, as copies or in order, whole groups or the latest rows are held out too.
    Put any scaling or encoding inside `estimator`, as a Pipeline.
    Trying seeds until the bound looks good voids it.

    Parameters
    ----------
    estimator : a scikit-learn classifier, optional
        By default `AutoClassifier()`.
    holdout : float or "auto"
        The share of rows, or of groups, that is set aside to certify. "auto" takes 40% of up to
        500, 20% from 2,000 on, and up to half if the goal needs it. With 0, surefit's own
        learners train on every row and get a looser guarantee from those.
    confidence : float
    random_state : int, RandomState or None
    repeats : {"check", "copies", "natural"}
        What equal or nearly equal rows are. "copies" makes them groups; "natural" trusts that
        they are independent draws; "check" allows for both.
    independent : bool
        Your word that the rows are independent draws. No check for groups, order or copies runs.
    identifiers : {"hide", "keep"}
        Whether to hide from the model a column that looks like a row number. Behind a
        `TableEncoder`, its `include` decides this.
    include : sequence of str
        Columns that stay in although they give the target away, or name groups.
    models_tried : int
        How many models will have been certified on this split when one is picked.
    goal : Recall, Precision, MaxError, Coverage, Budget or Profit, optional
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

    classes_: Array

    def __init__(
        self,
        estimator: Any = None,
        holdout: float | str = "auto",
        confidence: float = 0.95,
        random_state: Any = 0,
        *,
        repeats: str = "check",
        independent: bool = False,
        identifiers: str = "hide",
        include: Sequence[str] = (),
        models_tried: int = 1,
        goal: Goal | None = None,
        decide: str = "likeliest",
    ) -> None:
        self.estimator = estimator
        self.holdout = holdout
        self.confidence = confidence
        self.random_state = random_state
        self.repeats = repeats
        self.independent = independent
        self.identifiers = identifiers
        self.include = include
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
        request = Request(
            self.confidence, self.models_tried, costs, self.goal, self.decide, positive=positive
        )
        given = {"by": by, "order": order, "ignored": ignored, "unlabelled": unlabelled}
        return self.fit_for(request, X, y, sample_weight, groups, **given, **fit_params)

    def unfitted(self, request: Request | None = None) -> Any:
        estimator = AutoClassifier() if self.estimator is None else self.estimator
        named = request and request.positive_class
        if not isinstance(estimator, AutoClassifier) or not estimator.monotone or named is None:
            return estimator
        # Monotone columns are about the class that the certificate is about, unless they name one.
        return (
            clone(estimator).set_params(positive=named) if estimator.positive is None else estimator
        )

    def _target(self, y: Array) -> tuple[Array, Array]:
        check_classification_targets(y)
        if len(classes := np.unique(y)) < 2:
            raise InputError(
                f"y has only one class, {quoted(classes[0])}. A classifier needs two or more."
            )
        return numbered(y), classes

    def _check_holdout(self, has_extras: bool, refits: bool) -> None:
        valid = self.holdout == "auto" or (
            parameters.is_number(self.holdout) and 0 <= self.holdout < 1
        )
        parameters.require(
            valid, "holdout", self.holdout, "'auto', 0, or a share below 1 such as 0.2"
        )
        if refits and not self.holdout:
            raise InputError("Unlabelled rows extend a hold-out's bound. Give a holdout above 0.")
        if (has_extras or self.repeats == "copies") and (refits or not self.holdout):
            raise InputError(
                "Goals, groups, copies, subgroups, costs, a time order and parameters for the "
                "model's fit need a plain hold-out. "
                "Leave them out, or use a holdout above 0 and no unlabelled rows."
            )

    def predict(self, X: Any) -> Array:
        """One class for each row, by the rule if there is one. See `predict_set` for MaxError."""
        return self.model_.predict(X)

    def predict_set(self, X: Any) -> Array:
        """Booleans, rows by `classes_`. Under MaxError, a row with no answer has them all."""
        return self.model_.predictions(X, scores=False).sets

    @inner_has("predict_proba")
    def predict_proba(self, X: Any) -> Floats:
        return self._for_all_classes(super().predict_proba(X), 0.0)

    @inner_has("decision_function")
    def decision_function(self, X: Any) -> Floats:
        X = self.own_columns(X)
        scores = self.estimator_.decision_function(X)
        if len(self.estimator_.classes_) == len(self.classes_):
            return scores
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        return self._for_all_classes(scores, np.finfo(np.float64).min)

    def _for_all_classes(self, scores: Floats, absent: float) -> Floats:
        widened = np.full((len(scores), len(self.classes_)), absent)
        widened[:, np.searchsorted(self.classes_, self.estimator_.classes_)] = scores
        return widened


class CertifiedRegressor(RegressorMixin, CertifiedModel):
    """Fits a regressor on some rows. The others set the width of its ranges, and certify them.

    Ranges widen where the model is less sure. surefit's own know where that is. Another
    library's regressor is fitted up to three more times, to parts of the training rows, to find
    out. If no training target is negative, no prediction or range is.

    Parameters
    ----------
    estimator : a scikit-learn regressor, optional
        By default `AutoRegressor()`.
    holdout : float or "auto"
        As for `CertifiedClassifier`, but never 0.
    goal : Coverage, optional
        The share of new rows whose range must hold the truth; `Coverage(0.9)` unless given.
    confidence, random_state, repeats, independent, identifiers, include, models_tried
        As for `CertifiedClassifier`.

    Attributes
    ----------
    estimator_ : the fitted model
    certificate_ : Certificate
        Its `goal.met` is false if too few rows were held out to prove the coverage.
    """

    def __init__(
        self,
        estimator: Any = None,
        holdout: float | str = "auto",
        confidence: float = 0.95,
        random_state: Any = 0,
        *,
        repeats: str = "check",
        independent: bool = False,
        identifiers: str = "hide",
        include: Sequence[str] = (),
        models_tried: int = 1,
        goal: Goal | None = None,
    ) -> None:
        self.estimator = estimator
        self.holdout = holdout
        self.confidence = confidence
        self.random_state = random_state
        self.repeats = repeats
        self.independent = independent
        self.identifiers = identifiers
        self.include = include
        self.models_tried = models_tried
        self.goal = goal

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        by: Any = None,
        order: Any = None,
        ignored: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Fit and certify, as `CertifiedClassifier.fit` does. y may be text such as "$1,250"."""
        goal = DEFAULT_COVERAGE if self.goal is None else self.goal
        request = Request(self.confidence, self.models_tried, goal=goal, target=name_of(y))
        request.require_ranges()
        if isinstance(self.unfitted(), AutoRegressor) and np.ndim(fit_params.get("exposure", 0)):
            raise InputError(
                "A certificate needs each held-out row's exposure too. Make it a column of X, and "
                'name it: exposure="years".'
            )
        given = {"by": by, "order": order, "ignored": ignored}
        return self.fit_for(request, X, y, sample_weight, groups, **given, **fit_params)

    def unfitted(self, request: Request | None = None) -> Any:
        return AutoRegressor() if self.estimator is None else self.estimator

    def _target(self, y: Array) -> tuple[Array, None]:
        return read_amounts(y), None

    def _check_holdout(self, has_extras: bool, refits: bool) -> None:
        valid = self.holdout == "auto" or (
            parameters.is_number(self.holdout) and 0 < self.holdout < 1
        )
        expected = "a share such as 0.2, as only held-out rows can prove a range"
        parameters.require(valid, "holdout", self.holdout, expected)
        if isinstance(self.estimator, BaseEstimator) and is_classifier(self.estimator):
            raise InputError("This estimator predicts classes. Put it in a CertifiedClassifier.")

    def predict(self, X: Any) -> Floats:
        """The model's estimates. Each lies within its row's range."""
        return self.model_.predict(X)

    def predict_interval(self, X: Any) -> Floats:
        """Rows by 2: the low and the high end of each row's range. Both ends belong to it."""
        return self.model_.predictions(X).ranges
