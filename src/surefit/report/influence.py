"""Which of the user's columns move a model's answers most."""

from typing import Any

import numpy as np

from surefit.certificate.views import Anatomy
from surefit.svm import SRMSVC
from surefit.tree import SRMTreeClassifier

_MOST_COLUMNS = 400
_WORK = 4e9  # multiplications in all


def influence(model: Any) -> dict[str, float]:
    """Shares that sum to 1, the largest first. Empty for cells, or for too many columns to try."""
    anatomy = Anatomy.of(model)
    learner, effects = anatomy.learner, {}
    if isinstance(learner, SRMTreeClassifier):
        names = (feature.name for feature in learner._rules.features)
        effects = dict(zip(names, learner.feature_importances_, strict=True))
    elif isinstance(learner, SRMSVC) and anatomy.encoder is not None:
        effects = _shuffling_effects(learner, anatomy.encoder)
    ranked = sorted(effects, key=lambda name: -effects[name])
    return {name: effects[name] / sum(effects.values()) for name in ranked if effects[name] > 0}


def _shuffling_effects(svm: SRMSVC, encoder: Any) -> dict[str, float]:
    """How far the decision values move when a column is shuffled among some support vectors."""
    if svm.method_ == "cells":
        return {}
    columns, vectors = encoder._used_columns, svm.support_vectors_
    if len(columns) > _MOST_COLUMNS or not len(vectors):
        return {}
    size = int(np.clip(_WORK / (len(columns) * vectors.size), 20, 150))
    rows = vectors[np.random.default_rng(0).permutation(len(vectors))[:size]]
    sources = np.array([source for source, _ in encoder._scaled_outputs()])
    shuffled = [np.where(sources == c, np.roll(rows, 1, axis=0), rows) for c in range(len(columns))]
    scores = svm.decision_function(np.vstack([rows, *shuffled])).reshape(len(columns) + 1, -1)
    changes = np.abs(scores[1:] - scores[0]).mean(axis=1)
    return {column.name: float(change) for column, change in zip(columns, changes, strict=True)}
