"""The span machine: least squares with a kernel that is tuned by its own left-out loss."""

from surefit.learners.span.estimator import SpanClassifier
from surefit.learners.span.regressor import SpanRegressor

__all__ = ["SpanClassifier", "SpanRegressor"]
