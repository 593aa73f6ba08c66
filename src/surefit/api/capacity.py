"""The capacity of a class of models, and the bound that it gives."""

import math
from dataclasses import dataclass
from typing import Any

from sklearn import linear_model
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.preprocessing import MaxAbsScaler, PolynomialFeatures, RobustScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC, NuSVC
from sklearn.tree import DecisionTreeClassifier

from surefit.bounds._tails import invert_binomial, log_sauer_shelah, most_hidden_errors
from surefit.bounds.countable import tree_shape_nats
from surefit.learners.base import ConstantClassifier
from surefit.learners.svm.estimator import SRMSVC
from surefit.learners.tree.estimator import SRMTreeClassifier
from surefit.model.external import as_model
from surefit.numerics.errors import InputError

_GHOSTS_PER_ROW = 4
_LINEAR = (
    linear_model.LogisticRegression,
    linear_model.Perceptron,
    linear_model.RidgeClassifier,
    linear_model.SGDClassifier,
    LinearDiscriminantAnalysis,
    LinearSVC,
)
_AFFINE = (StandardScaler, RobustScaler, MaxAbsScaler)  # column by column, whatever they learnt


@dataclass(frozen=True)
class ClassSize:
    size: int
    method = "occam_upper"

    def __str__(self) -> str:
        return f"{self.size:,} models"

    def nats(self, n: int) -> float:
        return math.log(self.size)

    def bound(self, errors: int, n: int, delta: float) -> float:
        return invert_binomial(errors, n, math.log(delta) - self.nats(n))


class _Growth:
    """A class known by how many ways it can label n rows and their ghosts."""

    method = "vc_hypergeometric_upper"

    def nats(self, n: int) -> float:
        raise NotImplementedError

    def bound(self, errors: int, n: int, delta: float) -> float:
        ghosts, log_delta = _GHOSTS_PER_ROW * n, math.log(delta / 4) - self.nats(n)
        hidden = ghosts if errors == n else most_hidden_errors(errors, n, ghosts, log_delta)
        return max(1, hidden) / ghosts


@dataclass(frozen=True)
class Dimension(_Growth):
    vc_dim: float
    pairs: int = 1  # with several classes, the answer follows from one sign for each pair

    def __str__(self) -> str:
        return f"VC dimension {self.vc_dim}" + (f", {self.pairs} times" if self.pairs > 1 else "")

    def nats(self, n: int) -> float:
        return self.pairs * log_sauer_shelah((1 + _GHOSTS_PER_ROW) * n, self.vc_dim)


@dataclass(frozen=True)
class TreeSize(_Growth):
    splits: int
    n_features: int
    n_classes: int

    def __str__(self) -> str:
        return f"{self.splits:,} splits"

    def nats(self, n: int) -> float:
        cuts = 2 * self.n_features * ((1 + _GHOSTS_PER_ROW) * n + 1)  # NaN may go either way
        return tree_shape_nats(self.splits, self.n_classes) + self.splits * math.log(cuts)


Capacity = ClassSize | Dimension | TreeSize


def known_capacity(model: Any, n_classes: int) -> Capacity:
    """Polynomials stay polynomials, and trees stay trees, under any scaling of the columns."""
    parts = as_model(model)
    learner = parts.learner
    expansions = [step for step in parts.encoder.steps if type(step) not in _AFFINE]
    if not parts.searched and all(type(step) is PolynomialFeatures for step in expansions):
        if type(learner) is ConstantClassifier or (
            type(learner) is DummyClassifier and learner.strategy == "most_frequent"
        ):
            return ClassSize(n_classes)
        width = model.n_features_in_
        if not expansions and _is_numeric_tree(learner):
            return TreeSize(int(learner.get_n_leaves()) - 1, width, n_classes)
        if degree := _degree(learner):
            degree *= math.prod(int(step.powers_.sum(axis=1).max()) for step in expansions)
            return Dimension(math.comb(width + degree, degree), math.comb(n_classes, 2))
    raise InputError(
        f"The capacity of {model!r} is not known. Give vc_dim or n_hypotheses for each candidate."
    )


def _is_numeric_tree(learner: Any) -> bool:
    if isinstance(learner, SRMTreeClassifier):
        return all(feature.kind != "category" for feature in learner.features_)
    return isinstance(learner, DecisionTreeClassifier) and not getattr(
        learner, "categorical_features", None
    )


def _degree(learner: Any) -> int | None:
    if type(learner) in _LINEAR:
        return 1
    if type(learner) not in (SVC, NuSVC, SRMSVC) or getattr(learner, "break_ties", False):
        return None
    if isinstance(learner, SRMSVC) and learner.method_ == "cells":
        return None
    # With more classes, SRMSVC breaks tied votes by summed values, which no sign determines.
    if isinstance(learner, SRMSVC) and len(learner.classes_) > 2 and learner.loss != "hinge":
        return None
    return {"linear": 1, "poly": learner.degree}.get(learner.kernel)
