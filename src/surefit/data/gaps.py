"""Rows that have no label, as Python hands them over."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from surefit.data.dataset import take_rows
from surefit.data.frames import count_rows
from surefit.numerics.arrays import Array, Indices, is_missing
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import counted
from surefit.numerics.results import Finding, Narrowing

_FEW, _FEW_SHARE = 10, 0.01


def unlabelled_finding(message: str, count: int, n_rows: int) -> Finding:
    """Blanks may hide one class, so the headline says so unless they are too few to matter."""
    if count < min(_FEW, _FEW_SHARE * n_rows):
        return Finding("missing_labels", message)
    return Narrowing("missing_labels", message, "that get a label")


@dataclass(frozen=True)
class Gaps:
    is_blank: Array

    @classmethod
    def among(cls, y: Any) -> Self | None:
        """None if all rows have a label, or none has."""
        cells = np.asarray(y)
        if cells.shape[1:] not in ((), (1,)) or cells.ndim == 0 or cells.dtype.kind not in "fO":
            return None
        if cells.dtype.kind == "f":
            is_blank = np.isnan(cells).ravel()
        else:
            is_blank = np.fromiter(map(is_missing, cells.ravel()), bool, len(cells))
        return cls(is_blank) if 0 < is_blank.sum() < len(cells) else None

    def __len__(self) -> int:
        return len(self.is_blank)

    @property
    def rows(self) -> Indices:
        return np.flatnonzero(self.is_blank)

    def findings(self) -> list[Finding]:
        message = f"Left out {counted(len(self.rows), 'row')} with no label."
        return [unlabelled_finding(message, len(self.rows), len(self))]

    def labelled(self, *tables: Any) -> list[Any]:
        return [self._taken(table, np.flatnonzero(~self.is_blank)) for table in tables]

    def labelled_first(self, values: Any) -> Any:
        return self._taken(values, np.argsort(self.is_blank, kind="stable"))

    def _taken(self, values: Any, rows: Indices) -> Any:
        if isinstance(values, Mapping):
            return {name: self._taken(column, rows) for name, column in values.items()}
        if values is not None and count_rows(values) != len(self):
            raise InputError(f"There are {len(self):,} labels for {count_rows(values):,} rows.")
        return None if values is None else take_rows(values, rows)
