"""What a model says of each row, as the columns that `predict` writes and an export gives."""

from itertools import compress
from typing import Any

import numpy as np

from surefit.certificate.goals import Rule
from surefit.certificate.views import Anatomy
from surefit.learners.base import Learner
from surefit.model.shapley import own
from surefit.numerics.arrays import Floats, Indices, rarest

Columns = dict[str, list[Any]]
SET_MARK = "|"


def rule_of(model: Any) -> Rule:
    return Anatomy.of(model).rule or Rule("likeliest")


def positive_class(model: Any) -> Any:
    """The class that a goal names or, of two, the rarer. None where there are several."""
    anatomy, labels = Anatomy.of(model), np.asarray(model.classes_).tolist()
    if anatomy.rule and anatomy.rule.flags:
        return anatomy.rule.positive
    if len(labels) != 2:
        return None
    if anatomy.certificate and anatomy.certificate.positive in labels:
        return anatomy.certificate.positive
    sizes = anatomy.learner.class_sizes() if isinstance(anatomy.learner, Learner) else None
    return labels[1 if sizes is None or len(sizes) < 2 else rarest(sizes)]


def scored_class(model: Any) -> Any:
    """The class that `score` is about, or None for the predicted one: the one its rule cuts."""
    return None if rule_of(model).name in ("max_error", "coverage") else positive_class(model)


def places(model: Any, scores: Floats, label: Any) -> Indices:
    """For each row, the place in `classes_` of this label or, for None, of the predicted one."""
    labels = np.asarray(model.classes_).tolist()
    if label is None:
        return rule_of(model).answers(scores, labels)
    return np.full(len(scores), labels.index(label))


def decided(model: Any, scores: Floats) -> Columns:
    """From one score for each class: `prediction`, None for no answer, `score` and any `set`."""
    rule, labels = rule_of(model), model.classes_.tolist()
    answers = zip(rule.answers(scores, labels), rule.answered(scores), strict=True)
    columns = {"prediction": [labels[place] if given else None for place, given in answers]}
    columns["score"] = own(scores, places(model, scores, scored_class(model))).tolist()
    if rule.name == "coverage":
        sets = rule.sets(scores, labels)
        columns["set"] = [SET_MARK.join(map(str, compress(labels, row))) for row in sets]
    return columns
