"""Support vector machines that choose their own capacity."""

from surefit.svm.estimator import SRMSVC

__all__ = ["SRMSVC"]
