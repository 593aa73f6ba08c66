"""Which new rows a promise is about."""

from typing import Any

import numpy as np

from surefit.data import spelling
from surefit.data.duplicates import RowHashes
from surefit.data.frames import count_rows, has_names, text_code
from surefit.data.table import as_table
from surefit.model.model import Model
from surefit.numerics.arrays import Array, Floats
from surefit.risk.certificate import Certificate
from surefit.validation.drift import DriftProfile


def covered_rows(
    model: Model, profile: DriftProfile | None, certificate: Certificate, X: Any
) -> Array:
    """Not those of a new level where none was expected, and none of a batch that has drifted."""
    covered = np.full(count_rows(X), not certificate.withheld)
    hashes = model.row_hashes or RowHashes(np.empty(0))
    for name, levels in hashes.levels.items():
        if (cells := column_keys(X, name)) is not None:
            covered &= np.isin(hashes.own(cells), levels)
    if not (profile and covered.any()) or (table := model.encoder.columns(X)) is None:
        return covered
    table = profile.aligned(table)
    covered &= ~profile.strangers(table)
    if covered.any():
        table = table.take(np.flatnonzero(covered))
        shifts = profile.shifts(profile.answers(table), len(table), table.features)
        # That time moves on is no news.
        clocks = {f.name for f in table.features if f.kind == "date"} | {certificate.split.column}
        covered &= not any(shift.drifted and shift.name not in clocks for shift in shifts)
    return covered


def column_keys(X: Any, name: str) -> Floats | None:
    """A hash of each cell of that column, if there is one."""
    if not has_names(X) and not (isinstance(X, np.ndarray) and X.ndim == 2):
        return None
    found = (table := as_table(X)).match(name)
    return None if found is None else cell_keys(table.columns[found])


def cell_keys(cells: Any) -> Floats:
    """The same in any table, for codes that differ only in case or spacing. NaN if empty."""
    spellings, codes = spelling.distinct(cells)
    folded = map(spelling.fold_code, spellings)
    return np.array([text_code(text) if text else np.nan for text in folded])[codes]
