"""Faults of the target: leakage into a column, outliers, and classes too rare to learn."""

from collections.abc import Collection

import numpy as np

from surefit.data.dataset import Dataset, Feature, Variable
from surefit.data.identifiers import LEAST_ROWS_TO_JUDGE
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Floats, Indices, count_outliers, numbered
from surefit.numerics.formatting import quoted
from surefit.numerics.results import Finding
from surefit.validation.checks.groups import Grouping
from surefit.validation.checks.probe import ranked

_MOST_ROWS = 20_000
_UNEXPLAINED = 0.01  # of the variance of the ranks


def leakage_findings(
    table: Dataset,
    keys: Array,
    truth: Array,
    grouping: Grouping | None,
    skipped: Collection[int] = (),
) -> list[Finding]:
    """`truth` has whole numbers for classes, and floats for a quantity.

    Copies of a row count once, or all columns would look leaky.
    """
    for share in (min(2 * _MOST_ROWS / len(keys), 1), 1):  # a long table's lowest keys may do
        rows = np.flatnonzero(keys <= share * (2**64 - 1))
        rows = rows[np.unique(keys[rows], return_index=True)[1][:_MOST_ROWS]]  # in a random order
        if len(rows) == _MOST_ROWS or share == 1:
            break
    if len(rows) < LEAST_ROWS_TO_JUDGE:
        rows = np.arange(min(len(keys), _MOST_ROWS))
    if len(rows) < LEAST_ROWS_TO_JUDGE or len(table.features) < 2:
        return []
    truth, found = truth[rows], []
    for index, feature in enumerate(table.features):
        if index in skipped or (grouping and grouping.name == feature.name):
            continue
        levels = numbered(table.values[rows, index])
        if (
            _gives_quantity_away(levels, truth)
            if truth.dtype.kind == "f"
            else _gives_label_away(feature, levels, truth)
        ):
            name = quoted(feature.name)
            message = (
                f"Column {name} alone gives the label away. If it will not be known when "
                "predicting, the bound does not apply: pass "
                f"{argument('ignored', [feature.name])}, and count both runs with "
                f"{argument('models_tried', 2)}."
            )
            found.append(Finding("leaky_column", message))
    return found


def _gives_quantity_away(levels: Indices, truth: Floats) -> bool:
    """Whether rows that are next to each other by this column have all but the same target."""
    ranks = ranked(Variable.of("", "number", truth))[np.argsort(levels, kind="stable")]
    return bool(np.square(np.diff(ranks)).mean() / 2 < _UNEXPLAINED * ranks.var())


def _gives_label_away(feature: Feature, levels: Indices, truth: Indices) -> bool:
    """Whether nearly every row has the label of the others at its value, or else next to it."""
    counts = np.zeros((levels.max() + 1, truth.max() + 1))
    np.add.at(counts, (levels, truth), 1)
    others = counts.copy()
    if feature.has_order:
        others[1:] += counts[:-1] / (2 * counts.sum())
        others[:-1] += counts[1:] / (2 * counts.sum())
    top = np.sort(np.pad(others, ((0, 0), (1, 0))), axis=1)
    rival = np.where(others == top[:, -1:], top[:, -2:-1], top[:, -1:])
    mistakes = counts[others - 1 <= rival + 1e-12].sum()
    by_class = counts.sum(axis=0)
    boundaries = 2 * (np.count_nonzero(by_class) - 1)
    allowed = min(0.02 * counts.sum() + boundaries, (counts.sum() - by_class.max()) / 8)
    return bool(mistakes <= allowed and allowed > 0)


def outlier_findings(targets: Floats) -> list[Finding]:
    if not (count := count_outliers(targets)):
        return []
    worst = targets[np.abs(targets - np.median(targets)).argmax()]
    some = "One target lies" if count == 1 else f"{count:,} targets lie"
    message = (
        f"{some} far beyond all the others, out to {worst:.15g}. The promise still holds, but mean "
        "errors and some models suffer. Mend any slip, and pass a code for a missing value to "
        f"{argument('missing')}."
    )
    return [Finding("wild_target", message)]


def rare_class_findings(data: Dataset, train: Indices) -> list[Finding]:
    assert data.classes is not None
    totals, found = np.bincount(data.target), []
    trained = np.bincount(data.target[train], minlength=len(totals))
    for label, total, learnt in zip(data.classes.tolist(), totals, trained, strict=True):
        if total == 1 or learnt == 0:
            size = "one row" if total == 1 else f"{total} rows"
            effect = (
                "it cannot be learnt" if learnt else "training saw none, so it is never predicted"
            )
            message = f"Class {quoted(label)} has only {size}: {effect}. Add rows, or merge it."
            found.append(Finding("rare_class", message))
    return found
