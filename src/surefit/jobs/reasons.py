"""A row's strongest columns in words, such as "service_calls = 5 (+0.21)"."""

from typing import Any

import numpy as np

from surefit.data.spelling import as_text, tidy
from surefit.data.table import Table
from surefit.numerics.arrays import Indices
from surefit.numerics.formatting import listed, signed
from surefit.workflow.answering import Columns
from surefit.workflow.explaining import Explanation

_LONGEST_CELL = 60
_NOTHING = 1e-9  # of the output


def worded(found: Explanation, table: Table, rows: Indices, count: int) -> Columns:
    """`found` explains these rows of the table. A column that adds nothing is no reason."""
    sizes = np.abs(found.values)
    strongest = np.argsort(-sizes, axis=1, kind="stable")[:, :count]
    counts = np.take_along_axis(sizes, strongest, 1) > _NOTHING * np.abs(found.output)[:, None]
    words = np.full(strongest.shape, None, object)
    for column in np.unique(strongest[counts]):
        at, rank = np.nonzero(counts & (strongest == column))
        cells, name = _cells(table, found.columns, column, rows[at]), found.columns[column]
        for row, place, cell in zip(at.tolist(), rank.tolist(), cells, strict=True):
            telling = found.words[name][row] if name in found.words else []
            fact = f"{name} says {listed(telling)}" if telling else _stated(name, cell)
            value = signed(float(found.values[row, column]), found.labels is not None)
            words[row, place] = f"{fact} ({value})"
    return {f"reason_{rank + 1}": each.tolist() for rank, each in enumerate(words.T)}


def _cells(table: Table, columns: list[str], place: int, rows: Indices) -> list[Any]:
    """As the file has them."""
    name = table.match(columns[place])
    if name is None and table.sparse is not None:
        names = table.sparse_names
        index = names.index(columns[place]) if names else int(columns[place])
        return [f"{value:.15g}" for value in table.sparse[rows, np.full(len(rows), index)]]
    cells = table.columns[name or list(table.columns)[place]]  # a model of arrays goes by place
    return as_text(cells.take(rows)).to_pylist()


def _stated(name: str, cell: str) -> str:
    if not (cell := tidy(cell)):
        return f"{name} is missing"
    return f"{name} = {cell if len(cell) <= _LONGEST_CELL else cell[: _LONGEST_CELL - 3] + '...'}"
