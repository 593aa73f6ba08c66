"""What estimators that answer through another share, and fitting a copy of any estimator."""

from abc import abstractmethod
from contextlib import nullcontext
from typing import Any

from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import (
    get_tags,
)
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from surefit.learners.base import ConstantClassifier
from surefit.model.external import pipeline_parts
from surefit.model.model import Fitted
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import InputError


def inner_has(method: str) -> Any:
    """The inner model may be of any make, so it is asked."""
    return available_if(lambda self: hasattr(self.inner(), method))


class MetaEstimator(Fitted, BaseEstimator):
    @abstractmethod
    def inner(self) -> Any:
        """The fitted model or, before fitting, its like."""

    @property
    def n_features_in_(self) -> int:
        return self.inner().n_features_in_

    def __sklearn_tags__(self) -> Any:
        tags, (encoder, last) = super().__sklearn_tags__(), pipeline_parts(self.inner())
        if isinstance(first := [*encoder.steps, last][0], BaseEstimator):
            tags.input_tags = get_tags(first).input_tags
        return tags


class MetaClassifier(ClassifierMixin, MetaEstimator):
    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.inner().predict(X)

    @inner_has("predict_proba")
    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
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


def fit_clone(
    estimator: Any,
    X: Any,
    y: Array,
    weights: Array | None,
    groups: Array | None = None,
    **given: Any,
) -> Any:
    prefix, learner = last_step(estimator)
    if groups is not None and getattr(learner, "takes_groups", False):
        given["groups"] = groups
    given |= {} if weights is None else {"sample_weight": weights}
    extra = {name if "__" in name else prefix + name: value for name, value in given.items()}
    try:
        # These are for the last step, whether or not it has asked for them.
        with config_context(enable_metadata_routing=False) if extra else nullcontext():
            return unfitted(estimator).fit(X, y, **extra)
    except ValueError:
        if len(set(y.tolist())) > 1:
            raise
    # The split left one class to learn from. Splitting again would void the bound.
    constant = ConstantClassifier()
    if not prefix:
        return constant.fit(X, y)
    return Pipeline([*unfitted(estimator).steps[:-1], ("model", constant)]).fit(X, y)
