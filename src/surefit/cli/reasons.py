"""Each row's strongest reasons, in words."""

from typing import Any

import numpy as np

from surefit.data.columns import source_of
from surefit.data.spelling import as_text, tidy
from surefit.data.table import Table
from surefit.model.model import Model
from surefit.model.shapley import Explainer, Explanation
from surefit.numerics.arrays import Indices
from surefit.numerics.errors import quietly
from surefit.numerics.formatting import listed, signed
from surefit.report.effects import by_source

_LONGEST_CELL = 60
_NOTHING = 1e-9  # of the output
Reasons = dict[str, list[Any]]


def reasons(
    model: Model,
    X: Any,
    part: Table,
    rows: Indices,
    count: int,
    caveats: list[str],
    typical: dict[str, str] | None,
) -> Reasons:
    count = min(count, len(set(map(source_of, model.features))))
    columns: Reasons = {f"reason_{rank + 1}": [] for rank in range(count)}
    if not len(rows):
        return columns
    with quietly():
        explainer = Explainer(model, X, model.scored_class)
    for some, found in explainer.in_batches(rows):
        caveats.append(found.caveat)
        for name, words in worded(by_source(found, model), part, some, count, typical).items():
            columns[name] += words
    return columns


def worded(
    found: Explanation,
    table: Table,
    rows: Indices,
    count: int,
    typical: dict[str, str] | None = None,
) -> Reasons:
    """`found` explains these rows of the table. A column that adds nothing is no reason.

    Given each column's `typical` value, only what raises the output is one.
    """
    sizes = np.abs(found.values) if typical is None else found.values
    strongest = np.argsort(-sizes, axis=1, kind="stable")[:, :count]
    counts = np.take_along_axis(sizes, strongest, 1) > _NOTHING * np.abs(found.output)[:, None]
    words = np.full(strongest.shape, None, object)
    for column in np.unique(strongest[counts]):
        at, rank = np.nonzero(counts & (strongest == column))
        cells, name = _cells(table, found.columns, column, rows[at]), found.columns[column]
        for row, place, cell in zip(at.tolist(), rank.tolist(), cells, strict=True):
            telling = found.words[name][row] if name in found.words else []
            fact = f"{name} says {listed(telling)}" if telling else _stated(name, cell)
            fact += f", typically {typical[name]}" if typical and name in typical else ""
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
