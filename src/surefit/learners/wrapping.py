"""What estimators that answer through another share, and fitting a copy of any estimator."""

from abc import abstractmethod
from contextlib import nullcontext
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import (
    get_tags,
)
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if

from surefit.data.pairing import Paired
from surefit.data.steps import require_fitted
from surefit.learners.base import ConstantClassifier
from surefit.model.external import in_order, pipeline_parts
from surefit.model.model import Fitted
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import InputError


def inner_has(method: str) -> Any:
    """The inner model may be of any make, so it is asked."""
    return available_if(lambda self: hasattr(self.inner(), method))


class MetaEstimator(Paired, Fitted, BaseEstimator):
    _fitted_part = "estimator_"
    _names: list[str] | None = None  # of the data frame that it was fitted or certified on

    @abstractmethod
    def inner(self) -> Any:
        """The fitted model or, before fitting, its like."""

    @property
    def n_features_in_(self) -> int:
        return self.inner().n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        if self._names is None:
            return self.inner().feature_names_in_
        return np.array(self._names, object)

    def own_columns(self, X: Any) -> Any:
        """X as the inner model must get it."""
        require_fitted(self, self._fitted_part)
        return in_order(self.inner(), self._names, X)

    def __sklearn_tags__(self) -> Any:
        tags, (encoder, last) = super().__sklearn_tags__(), pipeline_parts(self.inner())
        if isinstance(first := [*encoder.steps, last][0], BaseEstimator):
            tags.input_tags = get_tags(first).input_tags
        return tags


class MetaClassifier(ClassifierMixin, MetaEstimator):
    def predict(self, X: Any) -> Array:
        X = self.own_columns(X)
        return self.inner().predict(X)

    @inner_has("predict_proba")
    def predict_proba(self, X: Any) -> Floats:
        X = self.own_columns(X)
        return self.inner().predict_proba(X)


def last_step(estimator: Any) -> tuple[str, Any]:
    """The learner at the end of any pipelines, and the prefix of its parameters."""
    if not isinstance(estimator, Pipeline):
        return "", estimator
    name, step = estimator.steps[-1]
    prefix, learner = last_step(step)
    return f"{name}__{prefix}", learner


def refuse_frozen(estimator: Any) -> None:
    """A frozen model ignores `fit`, and may have been trained on the rows that get held out."""
    inner = estimator.get_params().values() if isinstance(estimator, BaseEstimator) else ()
    for part in (estimator, *inner):
        if isinstance(part, FrozenEstimator) and hasattr(part, "predict"):
            raise InputError(
                "A FrozenEstimator is already trained, perhaps on these very rows. Give an "
                "unfitted model, or use certify(model, X, y) with rows that it has never seen."
            )


def unfitted(estimator: Any) -> Any:
    try:
        return clone(estimator)
    except RuntimeError:  # CatBoost copies its list parameters, which `clone` takes for a fault
        if isinstance(estimator, Pipeline):
            *before, (name, last) = estimator.steps
            return Pipeline([*clone(before, safe=False), (name, unfitted(last))])
        return type(estimator)(**estimator.get_params(deep=False))


def _asks(consumer: Any, method: str, given: dict[str, Any]) -> bool:
    """Whether it, or any part of it, has requested some of this metadata."""
    return bool(given and get_routing_for_object(consumer).consumes(method, list(given)))


def fit_clone(
    estimator: Any,
    X: Any,
    y: Array,
    weights: Array | None,
    groups: Array | None = None,
    **given: Any,
) -> Any:
    model = unfitted(estimator)
    prefix, learner = last_step(model)
    given |= {} if weights is None else {"sample_weight": weights}
    grouped = {} if groups is None else {"groups": groups}
    is_routed = get_config()["enable_metadata_routing"] and _asks(model, "fit", given | grouped)
    if is_routed:
        if grouped and getattr(learner, "takes_groups", False):
            learner.set_fit_request(groups=True)
        extra = given | (grouped if _asks(model, "fit", grouped) else {})
    else:  # they are for the last step, whether or not it has asked for them
        splitter = getattr(learner, "cv", None)
        if getattr(learner, "takes_groups", False) or _asks(splitter, "split", grouped):
            given |= grouped
        extra = {name if "__" in name else prefix + name: value for name, value in given.items()}
    try:
        with config_context(enable_metadata_routing=is_routed) if extra else nullcontext():
            return model.fit(X, y, **extra)
    except ValueError:
        if len(set(y.tolist())) > 1:
            raise
    # The split left one class to learn from. Splitting again would void the bound.
    constant = ConstantClassifier()
    if not prefix:
        return constant.fit(X, y)
    return Pipeline([*unfitted(estimator).steps[:-1], ("model", constant)]).fit(X, y)
