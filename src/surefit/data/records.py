"""One record, given as a dict, without the cost of making a table of it."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import numpy as np

from surefit.data.columns import DURATIONS, Column, read_column, source_of
from surefit.data.dataset import UNSEEN
from surefit.data.table import as_table
from surefit.numerics.arrays import Floats
from surefit.numerics.errors import quietly

_NUMBERS = int, float, np.float64, np.int64
_PLAIN = *_NUMBERS, str, bool, type(None)
_ISO = re.compile(r"(?:19|20)\d\d-\d\d-\d\d(?:[ T](?:[01]\d|2[0-3]):\d\d:\d\d(Z)?)?", re.ASCII)
_DOUBTFUL = re.compile(r"\d[.,]\d{3}")  # the record's other cells may settle its mark


def read_record(
    record: Mapping[Any, Any],
    columns: Sequence[Column],
    missing: tuple[str, ...],
    decimal: str | None,
    dates: str | None,
) -> Floats | None:
    """As `read_column` would. None if any cell is odd, or deserves a warning or an error."""
    values = []
    try:
        for column in columns:
            kind = type(cell := record[source_of(column)])
            if kind not in _PLAIN or column.kind == "text":
                return None
            if kind in _NUMBERS and _takes_bare_numbers(column) and not missing:
                value = float(cell)
                if abs(value) >= 2**63:
                    return None
            elif kind is str and column.kind == "date" and (iso := _ISO.fullmatch(cell)):
                if missing or column.zoned == (not iso[1]):
                    return None
                value = datetime.fromisoformat(cell).replace(tzinfo=UTC).timestamp()
            elif kind is str and column.kind == "number" and _DOUBTFUL.search(cell):
                return None
            else:
                style = dates if column.kind == "date" else decimal
                value = _cell(column, cell if cell == cell else np.nan, missing, style)
                if value == UNSEEN and column.kind == "category" and not column.has_rare_levels:
                    return None
            values.append(value)
    except (KeyError, ValueError, OverflowError):
        return None
    return np.array([values])


def _takes_bare_numbers(column: Column) -> bool:
    return column.kind == "number" and column.unit != "%" and column.style not in DURATIONS


@lru_cache(maxsize=2**14, typed=True)
def _cell(column: Column, cell: Any, missing: tuple[str, ...], style: str | None) -> float:
    with quietly():
        return float(read_column(column, as_table({"": [cell]}), "", missing, style)[0])
