"""An SVM's left-out probabilities, from the spans of its duels."""

import numpy as np

from surefit.data.duplicates import row_keys
from surefit.learners.base import Learner
from surefit.learners.out_of_fold import LeftOut, Training, across_folds
from surefit.learners.svm import probabilities
from surefit.learners.svm.diagnostics import Diagnostics
from surefit.learners.svm.machine import Machine
from surefit.learners.svm.predictor import Duels
from surefit.numerics.arrays import Floats, Indices

_FEW_REPEATS = 0.05
_MOST_VALUES = 2**23  # rows times pairs of classes


def left_out(
    model: Learner, duels: Duels, seen: Training, wanted: Indices | None = None
) -> LeftOut:
    """Cells, groups, natural repeats and a model from a file have no spans that serve."""
    machine, figures = duels.machine, duels.source
    if (
        seen.groups is not None
        or not (isinstance(machine, Machine) and isinstance(figures, Diagnostics))
        or figures.data.repeat_chance > _FEW_REPEATS
    ):
        return across_folds(model.refitted, model.classes_, seen, wanted)
    data, margins = figures.data, figures.left_out_margins
    merged = _merged_places(seen, data.origin)
    rows = np.flatnonzero(merged >= 0) if wanted is None else wanted[merged[wanted] >= 0]
    if len(rows) > (most := _MOST_VALUES // len(margins)):
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:most])
    # A duel between two other classes never saw the row.
    values: Floats = machine.pair_values(data.X[merged[rows]])
    for index, (pair, (unseen, _)) in enumerate(zip(data.pairs, margins, strict=True)):
        own = np.full(len(data.codes), np.nan)
        own[pair.rows] = pair.signs * unseen
        values[:, index] = np.where(
            np.isnan(own[merged[rows]]), values[:, index], own[merged[rows]]
        )
    log_odds = duels.calibration.slopes * values
    return LeftOut(rows, probabilities.couple(log_odds, len(model.classes_)))


def _merged_places(seen: Training, origin: Indices) -> Indices:
    """For each row, the place of its equal among the merged rows, or -1."""
    codes = np.unique(seen.y, return_inverse=True)[1]
    kinds = np.unique(row_keys(seen.X) + codes.astype(np.uint64), return_inverse=True)[1]
    places = np.full(len(kinds), -1)
    places[kinds[origin]] = np.arange(len(origin))
    return places[kinds]
