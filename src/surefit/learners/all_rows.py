"""Fits on every row, in such a way that a theorem still covers the model.

Whatever must not depend on the counted rows (scaling, the units of C and gamma) is fixed on a
random few, the design rows. The model trains on those too, but the bound does not count them.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from surefit.data.dataset import take_rows
from surefit.data.steps import Step
from surefit.learners.base import Provable, TrainingTest
from surefit.model.external import pipeline_parts
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Indices
from surefit.numerics.errors import InputError


@dataclass(frozen=True)
class FullFit:
    model: Any
    test: TrainingTest
    counted: Array  # a mask
    share: float  # of delta, left after paying for what was chosen on all rows


class Chooser(ABC):
    """Picks among several learners, and pays for the choice."""

    @abstractmethod
    def fit_all_rows(self, X: Any, y: Array, weights: Array | None, design: Indices) -> FullFit: ...


def fit_all_rows(
    estimator: Any, X: Any, y: Array, weights: Array | None, design: Indices
) -> FullFit:
    model = clone(estimator)
    if isinstance(model, Chooser):
        return model.fit_all_rows(X, y, weights, design)
    encoder, learner = pipeline_parts(model)
    steps = encoder.steps
    if encoder.resamples:
        raise InputError("No theorem covers a pipeline that resamples rows. Keep a hold-out.")
    if not isinstance(learner, Provable):
        raise InputError(
            f"{argument('holdout', 0)} needs a theorem for the learner, and there is none for "
            f"{type(learner).__name__}. Use SRMSVC or SRMTreeClassifier, or keep a hold-out."
        )
    pays_itself = learner.pays_for_columns and encoder.choices_are_counted()
    if pays_itself or not (steps or learner.needs_design_rows()):
        design = design[:0]

    # Even where none was found, identifiers were looked for, and that choice has its price.
    share = 1.0 if pays_itself or any(isinstance(step, Step) for step in steps) else 0.5
    for step in steps:
        if not len(design):
            X = step.fit_transform(X, y)
            continue
        if isinstance(step, Step):
            share *= _subset_weight(step.fit_on_part(X, design), np.shape(X)[1])
        else:
            step.fit(take_rows(X, design), y[design])
        X = step.transform(X)
    counted = np.ones(len(y), bool)
    counted[design] = False
    return FullFit(model, learner.fit_for_guarantee(X, y, weights, design), counted, share)


def _subset_weight(left_out: int, columns: int) -> float:
    """Identifiers are found on all rows, so each set of them has a weight; these sum to 1."""
    return 1 / ((left_out + 1) * (left_out + 2) * math.comb(columns, left_out))
