"""Columns that can fool a certificate: leaks of the label, and hidden groups."""

import re
from collections.abc import Collection

import numpy as np

from surefit.core.coding import LEAST_ROWS_TO_JUDGE
from surefit.core.data import Array, CodedTable, Feature, Floats, Indices, Record, notice
from surefit.core.words import quoted

_MOST_ROWS = 20_000
_LEAST_GROUPS = 10
_GROUP_NAME = re.compile(
    r"(?:^|[\W_])(?i:id|(?:patient|subject|participant|user|customer|speaker)$)(?:$|[\W_\d])"
    r"|[a-z](?:Id|ID)$"
)


def inspect_columns(
    table: CodedTable, keys: Array, truth: Indices, grouped: bool, skipped: Collection[int] = ()
) -> list[Record]:
    """Warnings about columns. Copies of a row count once, or all columns would look leaky."""
    rows = np.unique(keys, return_index=True)[1][:_MOST_ROWS]  # in the keys' random order
    if len(rows) < LEAST_ROWS_TO_JUDGE:
        rows = np.arange(min(len(keys), _MOST_ROWS))
    truth, found = truth[rows], []
    for index, feature in enumerate(table.features):
        if index in skipped or len(rows) < LEAST_ROWS_TO_JUDGE:
            continue
        values, name = table.values[rows, index], quoted(feature.name)
        levels = np.unique(values, return_inverse=True)[1]
        counts = np.zeros((levels.max() + 1, truth.max() + 1))
        np.add.at(counts, (levels, truth), 1)
        if _marks_groups(feature, values, counts):
            if not grouped:
                message = (
                    f"Rows with the same {name} seem to belong together, which would make the "
                    "bound "
                    f"too good for a new one. If they do, pass --group {name} (groups= in Python)."
                )
                found.append(notice("likely_groups", message))
        elif len(table.features) > 1 and _gives_label_away(feature, counts):
            message = (
                f"Column {name} alone gives the label away. If it will not be known when "
                f"predicting, the bound does not apply: pass --ignore {name}."
            )
            found.append(notice("leaky_column", message))
    return found


def _gives_label_away(feature: Feature, counts: Floats) -> bool:
    """Whether nearly every row has the label of the others at its value, or else next to it."""
    others = counts.copy()
    if feature.kind != "category":
        others[1:] += counts[:-1] / (2 * counts.sum())
        others[:-1] += counts[1:] / (2 * counts.sum())
    ranked = np.sort(np.pad(others, ((0, 0), (1, 0))), axis=1)
    rival = np.where(others == ranked[:, -1:], ranked[:, -2:-1], ranked[:, -1:])
    mistakes = counts[others - 1 <= rival + 1e-12].sum()
    by_class = counts.sum(axis=0)
    boundaries = 2 * (np.count_nonzero(by_class) - 1)
    allowed = min(0.02 * counts.sum() + boundaries, (counts.sum() - by_class.max()) / 8)
    return bool(mistakes <= allowed and allowed > 0)


def _marks_groups(feature: Feature, values: Floats, counts: Floats) -> bool:
    """Whether the column has many small levels, whose rows share a label far beyond chance."""
    sizes = counts.sum(axis=1)
    is_code = feature.kind == "category" or not np.any(values % 1 > 0)
    if not is_code or np.count_nonzero(sizes > 1) < _LEAST_GROUPS or sizes.max() > sizes.sum() / 5:
        return False
    if _GROUP_NAME.search(feature.name):
        return True
    chance = float(np.square(counts.sum(axis=0) / counts.sum()).sum())
    if chance == 1 or len(sizes) < 2 * _LEAST_GROUPS or sizes.sum() < 1.5 * len(sizes):
        return False
    shared = sizes > 1
    within = np.mean((counts * (counts - 1)).sum(axis=1)[shared] / (sizes * (sizes - 1))[shared])
    shares = counts / sizes[:, None]
    # A measurement also agrees with its neighbouring values. An identifier does not.
    between = (shares[1:] * shares[:-1]).sum(axis=1).mean() if feature.kind != "category" else 0.0
    return bool(within - max(chance, between) > 0.6 * (1 - chance))
