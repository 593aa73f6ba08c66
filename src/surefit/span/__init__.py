"""The span machine: least squares with a kernel that is tuned by its own left-out loss."""

from surefit.span.estimator import SpanClassifier
from surefit.span.regressor import SpanRegressor

__all__ = ["SpanClassifier", "SpanRegressor"]
