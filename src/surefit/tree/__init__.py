"""Decision trees that choose their own size."""

from surefit.tree.estimator import SRMTreeClassifier

__all__ = ["SRMTreeClassifier"]
