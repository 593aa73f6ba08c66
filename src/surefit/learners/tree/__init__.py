"""Decision trees that choose their own size."""

from surefit.learners.tree.estimator import SRMTreeClassifier

__all__ = ["SRMTreeClassifier"]
