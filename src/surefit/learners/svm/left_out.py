"""An SVM's left-out probabilities, from the spans of its pairs of classes."""

from typing import Any

import numpy as np

from surefit.data.dataset import Dataset
from surefit.data.duplicates import row_keys
from surefit.learners.base import Classifier, OutOfFold, across_folds
from surefit.learners.svm.diagnostics import LazyDiagnostics
from surefit.learners.svm.link import couple
from surefit.learners.svm.machine import SupportVectors
from surefit.model.terms import Term
from surefit.numerics.arrays import Floats, Indices

_FEW_REPEATS = 0.05
_MOST_VALUES = 2**23  # rows times pairs of classes


def from_spans(
    model: Classifier, machine: Term, figures: Any, seen: Dataset, wanted: Indices | None = None
) -> OutOfFold:
    """Cells, groups, natural repeats and a model from a file have no spans that serve."""
    if (
        seen.groups is not None
        or not (isinstance(machine, SupportVectors) and isinstance(figures, LazyDiagnostics))
        or figures.data.repeat_chance > _FEW_REPEATS
    ):
        return across_folds(model.refitted, model.classes_, seen, wanted)
    data, margins = figures.data, figures.left_out_margins
    merged = _merged_places(seen, data.origin)
    rows = np.flatnonzero(merged >= 0) if wanted is None else wanted[merged[wanted] >= 0]
    if len(rows) > (most := _MOST_VALUES // len(margins)):
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:most])
    # A pair of two other classes never saw the row.
    values: Floats = machine.pair_values(data.X[merged[rows]])
    for index, (pair, (unseen, _)) in enumerate(zip(data.pairs, margins, strict=True)):
        own = np.full(len(data.codes), np.nan)
        own[pair.rows] = pair.signs * unseen
        values[:, index] = np.where(
            np.isnan(own[merged[rows]]), values[:, index], own[merged[rows]]
        )
    log_odds = figures.calibration.slopes * values
    return OutOfFold(rows, couple(log_odds, len(model.classes_)))


def _merged_places(seen: Dataset, origin: Indices) -> Indices:
    """For each row, the place of its equal among the merged rows, or -1."""
    codes = np.unique(seen.y, return_inverse=True)[1]
    kinds = np.unique(row_keys(seen.values) + codes.astype(np.uint64), return_inverse=True)[1]
    places = np.full(len(kinds), -1)
    places[kinds[origin]] = np.arange(len(origin))
    return places[kinds]
