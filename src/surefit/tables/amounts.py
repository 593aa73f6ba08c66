"""A column that holds a quantity to predict, however its numbers are spelled."""

from collections.abc import Sequence

import numpy as np

from surefit.core.data import Floats
from surefit.core.errors import InputError
from surefit.core.words import quoted
from surefit.tables.inference import Inference
from surefit.tables.table import Table


def amounts_in(
    table: Table, name: str, missing: Sequence[str] = (), decimal: str | None = None
) -> Floats:
    """With NaN where a cell is empty."""
    column, values = Inference(table, (), {name}, {name}, missing, decimal, None).column(name)
    if column.kind == "date":
        raise InputError(
            f"Column {quoted(name)} holds dates. Give it as a number, such as days since a start."
        )
    return values


def filled_amounts_in(
    table: Table, name: str, missing: Sequence[str] = (), decimal: str | None = None
) -> Floats:
    values = amounts_in(table, name, missing, decimal)
    if (gaps := np.isnan(values)).any():
        raise InputError(f"{table.where(int(gaps.argmax()), name)} is empty. Give it a number.")
    return values
