"""What a learner would have said of its training rows, had it not seen them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit.data.dataset import Dataset
from surefit.data.duplicates import chance_explains, comparable, row_keys
from surefit.numerics.arrays import Array, Floats, Indices

_FOLDS, _ENOUGH_ROWS = 5, 10_000


@dataclass(frozen=True)
class LeftOut:
    """Estimates on the scale of `predict_proba`. The rows may be a random part of them all."""

    rows: Indices  # places among the training rows, in rising order
    probabilities: Floats  # by `classes_`


@dataclass(frozen=True)
class Training:
    """The rows that a learner was fitted to, as it took them."""

    X: Any
    y: Array
    weights: Floats  # sample weights
    groups: Array | None = None

    def take(self, rows: Indices) -> "Training":
        X = self.X
        X = X.take(rows) if isinstance(X, Dataset) else X[rows]
        groups = None if self.groups is None else self.groups[rows]
        return Training(X, self.y[rows], self.weights[rows], groups)


def across_folds(
    fit: Callable[[Any, Array, Floats], Any],
    classes: Array,
    seen: Training,
    wanted: Indices | None = None,
) -> LeftOut:
    """Refits without a fifth of the rows at a time. Groups, and copies, are left out whole."""
    values = comparable(seen.X.values if isinstance(seen.X, Dataset) else seen.X)
    keys, rng = row_keys(values), np.random.default_rng(0)
    if seen.groups is not None and len(np.unique(seen.groups)) > 1:
        keys = seen.groups
    elif chance_explains(values, keys):
        keys = np.argsort(np.lexsort((seen.y, keys)))
    units = np.unique(keys, return_inverse=True)[1]
    order = rng.permutation(units.max() + 1)
    if wanted is None:
        wanted = np.flatnonzero(order[units] < len(order) * _ENOUGH_ROWS / len(units))
    asked = order[np.isin(order, units[wanted])]
    n_folds, folds = math.ceil(_FOLDS * len(asked) / len(order)), np.full(len(order), -1)
    folds[asked] = np.arange(len(asked)) % n_folds

    counted = np.isin(seen.y, classes) & (seen.weights > 0)
    probabilities = np.full((len(wanted), len(classes)), 1 / len(classes))
    for fold in range(n_folds):
        held = folds[units[wanted]] == fold
        rest = seen.take(np.flatnonzero(counted & (folds[units] != fold)))
        present = np.isin(classes, rest.y)
        if held.any() and present.any():
            probabilities[held] = present
        if held.any() and present.sum() > 1:
            shares = fit(rest.X, rest.y, rest.weights).predict_proba(seen.take(wanted[held]).X)
            probabilities[np.ix_(held, present)] = shares
    return LeftOut(wanted, probabilities)
