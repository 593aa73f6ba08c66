"""Finds the columns that name rows, such as row numbers, and do not describe them."""

import re
from typing import Any

import numpy as np
import scipy

from surefit.data.dataset import Dataset
from surefit.data.frames import as_coded
from surefit.numerics.arrays import Floats

LEAST_ROWS_TO_JUDGE = 20
_NEVER = 14  # ties expected, of which none is seen but for one chance in a million


_IDENTIFIER_NAME = re.compile(
    r"(?:^|[\W_])(?i:id|key|index|idx|record|row|serial|unnamed|uuid|rowid)(?:$|[\W_\d])"
    r"|[a-z](?:Id|ID|No|Nr)$|(?:^|[\W_])(?i:n[or]\.?)$|#$"
    r"|(?i:(?:order|invoice|account|ticket|customer|case|claim|policy|user|object|patient|phone)"
    r"[\W_]?(?:number|id)|nummer|^n[º°]|编号|序号|番号)$|^(?i:n[uú]m[eé]ro[\W_](?!d))"
)


# What pandas, polars, R and Spark call a table's row numbers when they write or read them.
_ROW_INDEX_NAME = re.compile(
    r"(?i:unnamed[ :_.]*\d*(?:\.\d+)?|index|level_0|__index_level_\d__|"
    r"row[._ ]?n(?:ames?|r)|\.\.\.1)"
)


def identifier_reason(name: str, values: Floats) -> str:
    """Why these numbers seem to name rows, not describe them, or "" if they do not."""
    n = len(values)
    if (
        n < LEAST_ROWS_TO_JUDGE
        or np.any(values[:50] != values[:50].round())
        or not np.abs(values).max() < 1e30
    ):
        return ""
    ordered = np.sort(values)
    steps = np.diff(ordered)
    step, distinct = steps.min(), (np.count_nonzero(steps) + 1) / n
    if distinct < 0.3 or np.any(values % 1):
        return ""
    # Rows that were sampled or stacked repeat some of their numbers.
    if _ROW_INDEX_NAME.fullmatch(name) and ordered[0] >= 0 and distinct * n >= LEAST_ROWS_TO_JUDGE:
        return "an identifier"
    if _IDENTIFIER_NAME.search(name) and distinct > 0.9:
        return "an identifier"
    if step == 0:
        return "a running number" if _restarts(values, ordered) else ""
    # Whole numbers that never repeat, yet leave hardly a gap, were counted off.
    counted_off = ordered[-1] - ordered[0] < 2 * n * step
    in_file_order = np.array_equal(values, ordered) or np.array_equal(values, ordered[::-1])
    is_clock = 1e9 <= ordered[0] < 4e9 or 1e12 <= ordered[0] < 4e12
    if counted_off and not is_clock and (in_file_order or step == 1):
        return "a running number"
    # Measurements this close would tie. Days never do.
    never_tie = step == 1 and n * n / 2 > _NEVER * (ordered[-1] - ordered[0])
    return "an identifier" if never_tie and not (is_clock or _is_day(ordered)) else ""


def _restarts(values: Floats, ordered: Floats) -> bool:
    """Whether they were counted off in a few files, which were stacked and perhaps shuffled."""
    n, span = len(values), ordered[-1] - ordered[0] + 1
    if span > 4 * n or _is_day(ordered):
        return False
    if np.mean(np.diff(values) > 0) > 0.98:
        return True
    # Measurements that fill a range so densely would tie more often, or more deeply.
    sizes, ties = np.unique(ordered, return_counts=True)[1], n + span * np.expm1(-n / span)
    too_few = (
        scipy.special.pdtr(n - len(sizes), ties) < 1e-6
        or span * scipy.special.pdtrc(sizes.max(), n / span) > _NEVER
    )
    return bool(sizes.max() <= 4 and too_few)


def _is_day(ordered: Floats) -> bool:
    return bool(
        19_000_101 <= ordered[0] < 21_000_000 or 25_000 <= ordered[0] <= ordered[-1] < 55_000
    )


def identifiers(table: Dataset) -> list[int]:
    """The places of the columns that look like identifiers, unless all of them do."""
    found = [
        index
        for index, feature in enumerate(table.features)
        if feature.kind == "number" and identifier_reason(feature.name, table.values[:, index])
    ]
    return found if len(found) < len(table.features) else []


def identifiers_in(X: Any) -> dict[int, str]:
    """Their places and names, in a table of any make. A sparse one's have one zero at most."""
    if not hasattr(X, "tocsr"):
        table = as_coded(X)
        return {} if table is None else {j: table.features[j].name for j in identifiers(table)}
    cells = X.tocoo()
    columns, places, counts = np.unique(cells.col, return_inverse=True, return_counts=True)
    full = counts >= X.shape[0] - 1
    values, kept = np.zeros((X.shape[0], full.sum())), full[places]
    values[cells.row[kept], (np.cumsum(full) - 1)[places[kept]]] = cells.data[kept]
    named = zip(columns[full].tolist(), values.T, strict=True)
    found = {j: f"x{j}" for j, column in named if identifier_reason("", column)}
    return found if len(found) < len(columns) else {}
