"""Columns that can fool a certificate: identifiers, leaks of the label, and hidden groups."""

import re
from collections.abc import Collection

import numpy as np

from surefit.core.data import Array, CodedTable, Feature, Floats, Indices, Record, notice
from surefit.core.words import quoted

LEAST_ROWS_TO_JUDGE = 20
_MOST_ROWS = 20_000
_LEAST_GROUPS = 10


def _name_pattern(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|[\W_])(?i:{words})(?:$|[\W_\d])|[a-z](?:Id|ID)$")


_IDENTIFIER_NAME = _name_pattern("id|key|index|record|row|serial|unnamed|uuid")
_GROUP_NAME = _name_pattern("id|(?:patient|subject|participant|user|customer|speaker)$")


def identifier_reason(name: str, values: Floats) -> str:
    """Why these numbers seem to name rows, not describe them, or "" if they do not."""
    n = len(values)
    if n < LEAST_ROWS_TO_JUDGE or not np.abs(values).max() < 1e18 or np.any(values[:50] % 1):
        return ""
    ordered = np.sort(values)
    step = np.diff(ordered).min()
    if step == 0 or np.any(values % 1):
        return ""
    if _IDENTIFIER_NAME.search(name):
        return "an identifier"
    # Whole numbers that never repeat, yet leave hardly a gap, were counted off.
    counted_off = ordered[-1] - ordered[0] < 2 * n * step
    in_file_order = np.array_equal(values, ordered) or np.array_equal(values, ordered[::-1])
    is_clock = 1e9 <= ordered[0] < 4e9 or 1e12 <= ordered[0] < 4e12
    return (
        "a running number" if counted_off and not is_clock and (in_file_order or step == 1) else ""
    )


def identifiers(table: CodedTable) -> list[int]:
    """The places of the columns that look like identifiers, unless all of them do."""
    found = [
        index
        for index, feature in enumerate(table.features)
        if feature.kind == "number" and identifier_reason(feature.name, table.values[:, index])
    ]
    return found if len(found) < len(table.features) else []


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
