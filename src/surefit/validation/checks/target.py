"""Faults of the target: outliers, and classes too rare to learn."""

import numpy as np

from surefit.data.dataset import Dataset
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Floats, Indices, count_outliers
from surefit.numerics.formatting import quoted
from surefit.numerics.results import Finding


def outlier_findings(targets: Floats) -> list[Finding]:
    if not (count := count_outliers(targets)):
        return []
    worst = np.abs(targets - np.median(targets)).argmax()
    some = "One target lies" if count == 1 else f"{count:,} targets lie"
    message = (
        f"{some} far beyond all the others, the farthest in labelled row {worst + 1:,}. "
        "The promise still holds, but mean "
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
