"""Asks a fitted model of any make for its answers and its scores."""

import contextlib
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from surefit.certificate.goals import ClassGoal
from surefit.certificate.outcomes import Outcomes
from surefit.certificate.statements import Terms
from surefit.certificate.views import Anatomy
from surefit.data.frames import as_labels, number
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import DataWarning, InputError
from surefit.numerics.formatting import listed


class Scores(NamedTuple):
    classes: list[Any]
    values: Floats  # one for each class
    probable: bool

    @classmethod
    def of(cls, classes: list[Any], values: Any, probable: bool | None = None) -> "Scores":
        """A single column is the second class's. By default, numbers from 0 to 1 are chances."""
        values = np.asarray(values, np.float64)
        if not np.isfinite(values).all():
            raise InputError("Some scores are missing or infinite. Give every row a finite score.")
        probable = (
            bool(values.min(initial=0) >= 0 and values.max(initial=0) <= 1)
            if probable is None
            else probable
        )
        if values.shape[1:] in ((), (1,)) and len(classes) == 2:
            values = np.column_stack([probable - values, values])
        if values.shape[1:] != (len(classes),):
            raise InputError(f"The model must give one score for each of {listed(classes)}.")
        return cls(classes, values, probable)

    def among(self, labels: list[Any]) -> Floats:
        """With one column for each label. A class that the model never saw scores -inf."""
        if labels == self.classes:
            return self.values
        widened = np.full((len(self.values), len(labels)), -np.inf)
        widened[:, [labels.index(label) for label in self.classes]] = self.values
        return widened

    def into(self, outcomes: Outcomes) -> Outcomes:
        return replace(outcomes, scores=self.among(outcomes.labels), probable=self.probable)


def predict_quietly(model: Any, X: Any) -> Array:
    """An unseen category among the certifying rows is nothing to warn of: the bound counts it."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return model.predict(X)


class Labeller:
    """Gives classes to a model whose `predict` gives scores, as a LightGBM Booster's does."""

    def __init__(self, model: Any, classes: Array, probable: bool) -> None:
        self.model, self.classes_, self.probable = model, classes, probable

    def decision_function(self, X: Any) -> Floats:
        return np.asarray(self.model.predict(X))

    def predict(self, X: Any) -> Array:
        return self.classes_[scores_for(self, X).argmax(axis=1)]

    @property
    def predict_proba(self) -> Callable[[Any], Floats]:
        if not self.probable:
            raise AttributeError("The model's scores are not probabilities.")
        return lambda X: Scores.of(self.classes_.tolist(), self.model.predict(X), True).values


def with_classes(model: Any, X: Any, y: Array) -> Any:
    """A model that names no classes, and answers with scores, is taken to score those of y."""
    if hasattr(model, "classes_"):
        return model
    output, classes = np.asarray(model.predict(X)), np.array(number(y)[0], y.dtype)
    if output.dtype.kind != "f" or not np.isfinite(output).all():
        return model
    are_labels = not (output % 1).any() or set(np.unique(output)) <= set(classes)
    if output.size == len(y) and (len(classes) != 2 or are_labels):
        return model
    return Labeller(model, classes, Scores.of(classes.tolist(), output).probable)


def scores_of(model: Any, X: Any) -> Scores | None:
    if not hasattr(model, "classes_"):
        return None
    anatomy, classes = Anatomy.of(model), np.asarray(model.classes_).tolist()
    by_pairs = getattr(anatomy.learner, "decision_function_shape", "") == "ovo"
    if hasattr(model, "predict_proba"):
        scores = Scores.of(classes, model.predict_proba(X), True)
    elif hasattr(model, "decision_function") and not (by_pairs and len(classes) > 2):
        scores = Scores.of(classes, model.decision_function(X), False)
    else:
        return None
    learnt = np.asarray(getattr(anatomy.learner, "classes_", classes)).tolist()
    if anatomy.certificate and set(learnt) < set(classes):  # it lists its certifying rows' too
        is_learnt = [label in learnt for label in classes]
        return scores._replace(values=np.where(is_learnt, scores.values, -np.inf))
    return scores


def scores_for(model: Any, X: Any, labels: list[Any] | None = None) -> Floats:
    """Of a model that is known to have scores: one for each of `labels`, by default its classes."""
    scores = scores_of(model, X)
    assert scores
    return scores.values if labels is None else scores.among(labels)


def observe(
    model: Any, X: Any, y: Array, terms: Terms, positive: Any = None, **given: Any
) -> Outcomes:
    """The model's outcomes on labelled rows, under its own rule unless a goal is to replace that.

    `given` goes to `Outcomes.of`.
    """
    anatomy, goal = Anatomy.of(model), terms.goal
    known = given.pop("known_classes", getattr(model, "classes_", ()))
    needed, scores = bool(terms.goal or terms.decide == "cost" or anatomy.rule), None
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        if needed or len(known) == 2 or positive is not None:
            with contextlib.suppress(*[] if needed else [ValueError]):  # answers can do without
                scores = scores_of(model, X)
        if scores and goal:
            answers = np.asarray(model.classes_)[scores.values.argmax(axis=1)]
        elif scores and anatomy.rule and anatomy.certificate:  # as `predict` would answer
            answers = np.asarray(model.classes_)[
                anatomy.rule.answers(scores.values, scores.classes)
            ]
        else:
            answers = model.predict(X)
    answers = as_labels(answers, "The model's output", len(y))
    has_no_cut = isinstance(model, Labeller) and not model.probable and len(known) == 2
    outcomes = Outcomes.of(y, None if has_no_cut else answers, known, **given)
    outcomes = replace(scores.into(outcomes) if scores else outcomes, rule=anatomy.rule)
    named = goal.positive if isinstance(goal, ClassGoal) and goal.positive is not None else positive
    if goal is None and anatomy.rule and anatomy.rule.flags:
        named = anatomy.rule.positive
    elif named is None and anatomy.certificate:
        named = anatomy.certificate.positive
    return outcomes.focused(named, goal)
