"""Support vector machines that choose their own capacity."""

from surefit.learners.svm.estimator import SRMSVC

__all__ = ["SRMSVC"]
