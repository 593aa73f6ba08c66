"""A column that holds a quantity to predict, however its numbers are spelled."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from surefit.data import spelling
from surefit.data.frames import as_amounts
from surefit.data.inference import Inference
from surefit.data.table import Table, as_table
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import quoted

# Where these signs lead the amount, a comma parts thousands. Beside € it may be a decimal mark.
_GROUPED_MONEY = r"^[\s(+-]*(?:US)?[$£¥₹]\s?-?[1-9]\d{0,2}(?:,\d{3})+[\s)]*$"


def amounts_in(
    table: Table, name: str, missing: Sequence[str] = (), decimal: str | None = None
) -> tuple[Floats, str]:
    """With NaN where a cell is empty; and their unit, if they have one."""
    cells = table.columns[name]
    if not decimal and spelling.is_text(cells) and table.separator != ";":
        marked = spelling.as_text(cells).filter(pc.match_substring(spelling.as_text(cells), ","))
        decimal = (
            "."
            if pc.all(pc.match_substring_regex(marked, _GROUPED_MONEY), min_count=1).as_py()
            else None
        )
    try:
        column, values = Inference(table, (), {name}, {name}, missing, decimal, None).column(name)
    except InputError as error:  # its advice is for a column to learn from
        advice = f"--categorical {quoted(name)}", "--task classify"
        raise InputError(str(error).replace(*advice)) from None
    if column.kind == "date":
        raise InputError(
            f"Column {quoted(name)} holds dates. Give it as a number, such as days since a start."
        )
    return values, column.unit


def filled_amounts_in(
    table: Table, name: str, missing: Sequence[str] = (), decimal: str | None = None
) -> Floats:
    values, _ = amounts_in(table, name, missing, decimal)
    if (gaps := np.isnan(values)).any():
        raise InputError(f"{table.where(int(gaps.argmax()), name)} is empty. Give it a number.")
    return values


def read_amounts(y: Array) -> Floats:
    """Numbers, which may be text such as "$1,250"."""
    return as_amounts(
        filled_amounts_in(as_table({"y": y}), "y") if y.dtype.kind in "OU" else y, "y"
    )
