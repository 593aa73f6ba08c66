"""What every estimator that answers through another one shares."""

from abc import abstractmethod
from typing import Any

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from surefit.certificate.views import Wrapper, pipeline_parts
from surefit.numerics.arrays import Array, Floats


def inner_has(method: str) -> Any:
    """The inner model may be of any make, so it is asked."""
    return available_if(lambda self: hasattr(self.inner(), method))


class Wrapping(Wrapper, BaseEstimator):
    @abstractmethod
    def inner(self) -> Any:
        """The fitted model or, before fitting, its like."""

    @property
    def n_features_in_(self) -> int:
        return self.inner().n_features_in_

    def __sklearn_tags__(self) -> Any:
        tags, (steps, last, _) = super().__sklearn_tags__(), pipeline_parts(self.inner())
        if isinstance(first := [*steps, last][0], BaseEstimator):
            tags.input_tags = get_tags(first).input_tags
        return tags


class WrappingClassifier(ClassifierMixin, Wrapping):
    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.inner().predict(X)

    @inner_has("predict_proba")
    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.inner().predict_proba(X)
