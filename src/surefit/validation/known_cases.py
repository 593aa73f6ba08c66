"""Remembers which cases, such as patients, a model was trained on, to know their later rows."""

from typing import Any

import numpy as np
from scipy.special import bdtrc

from surefit.data.dataset import Dataset, Variable
from surefit.data.duplicates import RowHashes
from surefit.model.encoder import Encoder
from surefit.model.model import Model
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.results import Finding
from surefit.risk.risk_bounds import Subsample
from surefit.validation.checked_table import CheckedTable
from surefit.validation.checks.groups import Grouping, levels_of, names_cases, narrowing_to, recurs
from surefit.validation.checks.probe import ranked

_LEAST_LEVELS = 30


def case_columns(table: CheckedTable) -> list[str]:
    """Those that the model does not read and that may name cases."""
    return [column.name for column in table.variables if not column.used and _names_cases(column)]


def case_keys(
    table: CheckedTable, names: list[str], encoder: Encoder, found: Grouping | None
) -> dict[str, Array]:
    keys = {name: table.keys(name) for name in [*names, *([found.name] if found else [])]}
    marks = _marks(encoder.columns(table.X)) if keys else 0
    return {name: levels_of(cells + marks) for name, cells in keys.items() if cells is not None}


def rows_of_known_cases(
    hashes: RowHashes, table: CheckedTable, encoder: Encoder
) -> tuple[str, Array] | None:
    """A column of these rows that names training's cases, and the rows in which it does."""
    for name, keys in hashes.cases.items():
        if (cells := table.keys(name)) is None:
            continue
        if not (old := np.isin(cells := hashes.own(cells), np.floor(keys))).any():
            continue
        # Numbers that merely restart in each file name other cases, which look nothing alike.
        alike = np.isin(cells + _marks(encoder.columns(table.X)), keys)[old]
        if bdtrc(alike.sum() - 1, len(alike), 0.5) < 0.005 or len(alike) < 0.1 * len(cells):
            return name, old
    return None


def _names_cases(column: Variable) -> bool:
    is_code = column.kind == "category" and len(column.sizes) >= max(
        _LEAST_LEVELS, len(column.levels) / 20
    )
    return names_cases(column.name) or (is_code and not recurs(column.name))


def _marks(columns: Dataset | None) -> Floats | float:
    """A half where a row's inputs are on the whole high. A case's rows tend to agree on that."""
    if columns is None:
        return 0.0
    varied = [ranked(column) for column in columns.variables if len(column.sizes) > 1]
    total = np.sum(varied or [np.zeros(len(columns))], axis=0)
    return (total > np.median(total)) / 2


def known_levels(
    model: Model, X: Any, counted: Array
) -> tuple[dict[str, Array], list[Finding], list[Subsample]]:
    """A promise that was narrowed to training's levels stays so, if these rows mostly have them."""
    hashes = model.row_hashes or RowHashes(np.empty(0))
    for name, levels in hashes.levels.items():
        cells = CheckedTable(X).keys(name)
        if (
            cells is not None
            and (known := np.isin(hashes.own(cells), levels)[counted]).mean() > 0.5
        ):
            ways = [] if known.all() else [Subsample("{}_on_known_levels", known)]
            return {name: levels}, [narrowing_to(name, len(levels))], ways
    return {}, [], []
