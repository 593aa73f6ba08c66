"""A quick look at parts of a very long table. Only if it finds something are all rows examined."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from surefit.certificate.dependence.closeness import find_clumps
from surefit.certificate.dependence.evidence import Evidence
from surefit.certificate.dependence.findings import examine, stretches
from surefit.certificate.dependence.geometry import is_measurement
from surefit.certificate.dependence.interpolation import find_interpolated
from surefit.certificate.dependence.twins import joined_cases
from surefit.data.dataset import Dataset
from surefit.data.identifiers import identifiers
from surefit.data.untyped import RawColumn
from surefit.numerics.arrays import Array, Floats, Indices, some_of

LONG_TABLE = 100_000
_PART_ROWS = 10_000
_MOST_COLUMNS = 12
_CENTRES = 4


def looks_independent(
    read: Callable[[Any], list[RawColumn]], X: Any, table: Dataset, target: Array, repeats: str
) -> bool:
    """False also where it cannot tell. `read` gives raw columns, and `table` is X as numbers.

    A random sample would part every row from its near-copies, so each part keeps some kind of
    neighbours together: in the file, in all measurements, or in one column.
    """
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if len(target) < LONG_TABLE or not isinstance(frame, nw.DataFrame | np.ndarray):
        return False
    hidden = {table.features[index].name for index in identifiers(table)}

    def part(rows: Indices) -> Evidence:
        columns = read(nw.to_native(frame[rows], pass_through=True))
        columns = [replace(c, used=c.used and c.name not in hidden) for c in columns]
        return Evidence(columns, target[rows])

    runs = part(stretches(len(target)))
    has_text = any(column.used and column.kind == "text" for column in runs.columns)
    measured = {column.name for column in runs.used if is_measurement(column)}
    places = np.flatnonzero([feature.name in measured for feature in table.features])
    if has_text or len(places) == 0 or any(vars(examine(runs, None, "natural")).values()):
        return False
    values = _standardised(table.values, places[some_of(len(places), _MOST_COLUMNS)])
    near = part(_around_centres(values, target))
    if near.has_classes and find_interpolated(near):
        return False
    if repeats == "natural":
        return True
    distinct = near.distinct()
    mostly_copies = len(distinct) < len(near) / 4 and len(runs.used) > 1
    if mostly_copies or find_clumps(distinct):
        return False
    return joined_cases(part(_in_slices(values)).distinct()) is None


def _standardised(values: Floats, places: Indices) -> Array:
    """One row for each of these columns."""
    some = values[:: len(values) // _PART_ROWS, places]
    low, middle, high = np.nanquantile(some, [0.05, 0.5, 0.95], axis=0)
    scaled = np.empty((len(places), len(values)), np.float32)
    for start in range(0, len(values), _PART_ROWS):
        block = (values[start : start + _PART_ROWS, places] - middle) / (high - low + 1e-30)
        scaled[:, start : start + _PART_ROWS] = np.fmax(np.fmin(block, 9), -9).T
    return scaled


def _around_centres(values: Array, target: Array) -> Indices:
    """Half of the centres have the rarest class, so that the rows around them are mixed."""
    centres = some_of(len(target), _CENTRES)
    if target.dtype.kind != "f":
        rare = np.flatnonzero(target == np.bincount(target).argmin())
        centres = np.append(centres[::2], rare[some_of(len(rare), _CENTRES // 2)])
    distances = np.einsum("ij,ij->j", values, values) / 2 - values[:, centres].T @ values
    return np.unique(np.hstack([_least(around, _PART_ROWS // _CENTRES) for around in distances]))


def _in_slices(values: Array) -> Indices:
    """For each column, the rows with some narrow band of its values, which a join would repeat."""
    size = _PART_ROWS // len(values)
    return np.unique(np.hstack([_least(np.abs(column - 0.1), size) for column in values]))


def _least(distances: Array, size: int) -> Indices:
    """About so many of the nearest rows, by a limit that a sample sets."""
    limit = np.quantile(distances[::37], size / len(distances))
    return np.flatnonzero(distances <= limit)[: 2 * size]
