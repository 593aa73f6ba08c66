"""Any fitted estimator as a Model. Ours give their own; other libraries' are probed."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator, is_outlier_detector, is_regressor
from sklearn.compose import ColumnTransformer

from surefit.data.encoder import TableEncoder
from surefit.data.frames import as_amounts, as_labels, frame_names, number, require_names
from surefit.model.encoder import Encoder
from surefit.model.links import Identity
from surefit.model.model import Fitted, Model
from surefit.model.rules import Interval, Predictions, Rule
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import InputError
from surefit.numerics.expression import refuse_export
from surefit.numerics.formatting import listed

_FEW_VALUES = 20
_FARTHEST_SCORE = 1e300


@dataclass(frozen=True, eq=False)
class ExternalModel(Model):
    """It has no terms, and answers through `estimator`. Its encoder only tells rows apart."""

    estimator: Any = None
    is_regressor: bool = False
    names: list[str] | None = None  # the columns of the data frame that it was certified on

    @property
    def predicts_number(self) -> bool:
        return self.is_regressor

    def predict(self, X: Any) -> Array:
        if type(self.rule) is not Rule:
            return super().predict(X)
        answers = self.estimator.predict(in_order(self.estimator, self.names, X))
        return np.ravel(answers) if np.shape(answers)[1:] == (1,) else answers

    def _predictions(self, X: Any, scores: bool) -> Predictions:
        X = in_order(self.estimator, self.names, X)
        if self.is_regressor:
            answers = as_amounts(self.estimator.predict(X), "The model's output")
            scales = (
                self.scale(X, self.rule.answers(Predictions(answers=answers)))
                if self.scale and scores
                else None
            )
            return Predictions(answers=answers, scales=scales)
        if self.rule.needs_scores:
            return self._scores(X) or self._refuse()
        scored = None
        with suppress(ValueError):  # answers can do without
            scored = self._scores(X) if scores else None
        if scored and isinstance(self.estimator, ScoringClassifier) and self.estimator.has_no_cut:
            return scored
        answers = as_labels(self.estimator.predict(X), "The model's output")
        said = Predictions.of_labels(answers, () if self.learnt is None else self.learnt)
        return said.with_scores(scored) if scored else said

    def _scores(self, X: Any) -> Predictions | None:
        if self.learnt is None:
            return None
        labels, by_pairs = (
            self.learnt.tolist(),
            getattr(self.learner, "decision_function_shape", ""),
        )
        if hasattr(self.estimator, "predict_proba"):
            return Predictions.of_scores(labels, self.estimator.predict_proba(X), True)
        if hasattr(self.estimator, "decision_function") and (by_pairs != "ovo" or len(labels) < 3):
            return Predictions.of_scores(
                labels, finite_scores(self.estimator.decision_function(X)), False
            )
        return None

    def cells(self) -> NoReturn:
        refuse_export(self.estimator if isinstance(self.learner, Fitted) else self.learner)

    def _refuse(self) -> NoReturn:
        raise InputError("This needs a model with scores (predict_proba or decision_function).")


class ScoringClassifier:
    """Gives classes to a model whose `predict` gives scores, as a LightGBM Booster's does."""

    def __init__(self, model: Any, classes: Array, probable: bool) -> None:
        self.model, self.classes_, self.probable = model, classes, probable
        self.has_no_cut = not probable and len(classes) == 2

    def _scores(self, X: Any) -> Floats:
        return Predictions.of_scores(
            self.classes_.tolist(), self.model.predict(X), self.probable
        ).scores

    def decision_function(self, X: Any) -> Floats:
        return np.asarray(self.model.predict(X))

    def predict(self, X: Any) -> Array:
        return self.classes_[self._scores(X).argmax(axis=1)]

    @property
    def predict_proba(self) -> Callable[[Any], Floats]:
        if not self.probable:
            raise AttributeError("The model's scores are not probabilities.")
        return self._scores


class OutlierClassifier:
    """Gives classes to one of scikit-learn's outlier detectors, which answers -1 for an outlier."""

    def __init__(self, model: Any) -> None:
        self.model, self.classes_ = model, np.array([-1, 1])

    def decision_function(self, X: Any) -> Floats:
        return self.model.decision_function(X)

    def predict(self, X: Any) -> Array:
        return self.model.predict(X)


def finite_scores(scores: Any) -> Floats:
    """A log-probability of -inf is the lowest score. Among scores, -inf marks an unknown class."""
    return np.clip(np.asarray(scores, np.float64), -_FARTHEST_SCORE, _FARTHEST_SCORE)


def in_order(estimator: Any, names: list[str] | None, X: Any) -> Any:
    """A data frame with these columns in this order, as a model may read them by place.

    Around scikit-learn's own models, another order is refused, as they would refuse it.
    """
    if names is None:
        return X
    encoder, last = pipeline_parts(getattr(estimator, "best_estimator_", estimator))
    if isinstance(first := [*encoder.steps, last][0], ColumnTransformer | TableEncoder | Fitted):
        return X  # they look at the names themselves
    given, is_strict = frame_names(X) or [], type(first).__module__.startswith("sklearn.")
    if given != names and set(names) <= set(given) and not is_strict:
        X = nw.from_native(X, eager_only=True)[:, list(map(given.index, names))].to_native()
    require_names(names, X)
    return X


def in_training_order(estimator: Any, X: Any) -> Any:
    """Like `in_order`, by the names that a fitted model knows, if X has just those."""
    if isinstance(model := as_model(estimator), ExternalModel) and model.names:
        return in_order(model.estimator, model.names, X)
    own = getattr(estimator, "feature_name", None)  # a LightGBM Booster's
    names = list(own() if callable(own) else getattr(estimator, "feature_names_in_", ()))
    return in_order(estimator, names, X) if sorted(names) == sorted(frame_names(X) or [""]) else X


def with_names(model: Model, names: list[str] | None) -> Model:
    return replace(model, names=names) if isinstance(model, ExternalModel) else model


def pipeline_parts(estimator: Any) -> tuple[Encoder, Any]:
    """The transformers of any pipeline, and what ends it."""
    if not isinstance(getattr(estimator, "steps", None), list):
        return Encoder(), estimator
    *before, last = (step for _, step in estimator.steps)
    inner, last = pipeline_parts(last)
    resamples = inner.resamples or any(hasattr(step, "fit_resample") for step in before)
    steps = (step for step in before if hasattr(step, "transform"))
    return Encoder((*steps, *inner.steps), resamples=resamples), last


def as_model(estimator: Any) -> Model:
    if isinstance(estimator, Model):
        return estimator
    if isinstance(estimator, Fitted):
        return estimator.model_
    front, last = pipeline_parts(estimator)
    searched = hasattr(last, "best_estimator_") and not isinstance(last, Fitted)
    if last is estimator and not searched:
        return _external(Model(Encoder(), (), Identity(), learner=estimator), estimator)
    inner = as_model(last.best_estimator_ if searched else last)
    steps, resamples = front.steps + inner.encoder.steps, front.resamples or inner.encoder.resamples
    model = replace(
        inner,
        encoder=replace(inner.encoder, steps=steps, resamples=resamples),
        searched=searched or inner.searched,
        row_hashes=inner.row_hashes and inner.row_hashes.spent(),
        positive=None,  # a certificate inside is not about the whole
    )
    return model if model.terms and type(model.rule) is Rule else _external(model, estimator)


def _external(parts: Model, estimator: Any) -> ExternalModel:
    classes = getattr(estimator, "classes_", None)
    has_classes = classes is not None and np.size(classes)  # CatBoost's regressors have []
    return ExternalModel(
        parts.encoder,
        (),
        Identity(),
        np.asarray(classes) if has_classes else None,
        row_hashes=parts.row_hashes,
        learner=parts.learner,
        searched=parts.searched,
        estimator=estimator,
        is_regressor=not has_classes
        and isinstance(estimator, BaseEstimator)
        and is_regressor(estimator),
    )


def model_for(estimator: Any, X: Any, y: Array, wants_ranges: bool = False) -> Model:
    """Like `as_model`. One that names no classes is judged by what it says of these rows."""
    if not hasattr(estimator, "predict"):
        raise InputError(
            "model has no predict method. To certify predictions, use certify_predictions."
        )
    model = as_model(estimator)
    if (
        not isinstance(model, ExternalModel)
        or model.learnt is not None
        or isinstance(model.rule, Interval)
    ):
        return model
    output, classes = np.asarray(estimator.predict(X)), number(y)[0]
    if isinstance(estimator, BaseEstimator) and is_outlier_detector(estimator):
        if not set(classes) <= {-1, 1}:
            raise InputError(
                f"The labels are {listed(classes)}, but an outlier detector answers -1 for an "
                "outlier and 1 for any other row. Write them that way."
            )
        return _external(model, OutlierClassifier(estimator))
    if are_amounts(output, y, classes, wants_ranges):
        return replace(model, is_regressor=True)
    if output.dtype.kind == "f" and np.isfinite(output).all():
        if output.ndim == 2 and output.shape[1] > len(classes):
            raise InputError(
                f"The model gives {output.shape[1]} scores, but these rows have only "
                f"{listed(classes)}, and so lack a class. Add rows of every class."
            )
        are_labels = not (output % 1).any() or set(np.unique(output)) <= set(classes)
        if output.size != len(y) or (len(classes) == 2 and not are_labels):
            probable = Predictions.of_scores(classes, output).probable
            return _external(
                model, ScoringClassifier(estimator, np.array(classes, y.dtype), probable)
            )
    return replace(model, is_regressor=False)


def are_amounts(output: Array, y: Array, values: list[Any], wants_ranges: bool) -> bool:
    """Whether this output predicts a number, and not one of y's distinct `values`."""
    if y.dtype.kind not in "iuf" or len(values) == 2:
        return False
    many = len(values) > _FEW_VALUES
    if many and np.any(y % 1):
        return True
    if output.size != len(y) or output.dtype.kind not in "iuf":
        return False
    strange = output[~np.isin(output, values)]
    return wants_ranges or (many and 2 * len(strange) > len(y)) or bool(np.any(strange % 1))
