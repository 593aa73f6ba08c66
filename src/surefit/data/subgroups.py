"""The columns that figures are given by, as levels that are few and large enough to bound."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from surefit.data.frames import as_labels, number
from surefit.data.privacy import LEAST_ROWS
from surefit.numerics.arrays import Array, Indices
from surefit.numerics.formatting import amount

MOST_UNBANDED = 12
_BANDS, _SMALL = 4, 10
_CODE_NAME = re.compile(r"(?i)id$|code|zip|store|branch")


class Subgroups(NamedTuple):
    column: str
    levels: list[Any]
    codes: Indices
    pooled: int = -1  # the level that holds the small ones; it is no fixed population

    @classmethod
    def of(cls, column: str, cells: Array) -> "Subgroups":
        """A level of very few rows is never named."""
        levels, (codes,) = number(cells)
        if all(isinstance(level, _Band) for level in levels):
            order = np.argsort([level.place for level in levels])
            levels, codes = [str(levels[k]) for k in order], np.argsort(order)[codes]
        sizes = np.bincount(codes)
        for rank, place in enumerate(np.flatnonzero(sizes < LEAST_ROWS), 1):
            levels[place] = f"(rare {rank})"
        if (small := sizes < _SMALL).sum() < 2:
            return cls(column, levels, codes)
        names = [str(levels[k]) for k in np.flatnonzero(small & (sizes >= LEAST_ROWS))][:6]
        names += ["others"] if len(names) < small.sum() else []
        kept = [level for level, is_small in zip(levels, small, strict=True) if not is_small]
        places = np.where(small, len(kept), np.cumsum(~small) - 1)
        return cls(column, [*kept, f"(small: {', '.join(names)})"], places[codes], len(kept))


class _Band(str):
    """Its words, which sort by `place`."""

    place: int


def subgroup_columns(by: Any, n_rows: int) -> dict[str, Array]:
    """One column, or a dict or a data frame of several, by name. A quantity is cut into bands."""
    table = nw.from_native(by, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(table, nw.DataFrame):
        by = {series.name: series.to_numpy() for series in table.iter_columns()}
    elif not isinstance(by, Mapping):
        name = table.name if isinstance(table, nw.Series) else None
        by = {} if by is None else {name or "subgroup": by}
    return {str(k): as_labels(banded(str(k), values), "by", n_rows) for k, values in by.items()}


def banded(name: str, values: Any) -> Any:
    """Quarters, with round edges. No label is read."""
    cells = np.asarray(values)
    if cells.dtype.kind not in "fiu" or cells.ndim != 1 or _CODE_NAME.search(name):
        return values
    if len(np.unique(known := cells[np.isfinite(cells)])) <= MOST_UNBANDED:
        return values
    quantiles = np.quantile(known, np.arange(1, _BANDS) / _BANDS, method="higher")
    rounded = (np.unique([float(f"{q:.{digits}g}") for q in quantiles]) for digits in range(2, 16))
    edges = next((e for e in rounded if len(e) == len(np.unique(quantiles))), np.unique(quantiles))
    ends = [amount(edge, digits=15) for edge in edges]
    words = [
        f"under {ends[0]}",
        *map("{} to under {}".format, ends, ends[1:]),
        f"{ends[-1]} or more",
    ]
    bands = np.array([*map(_Band, [*words, "(missing)"])], object)
    for place, band in enumerate(bands):
        band.place = place
    return bands[np.where(np.isnan(cells), -1, edges.searchsorted(cells, "right"))]
