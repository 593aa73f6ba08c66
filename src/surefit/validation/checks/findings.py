"""Runs the checks for dependence, and puts the likeliest cause into words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np

from surefit.data.dataset import Dataset, Variable, row_numbers
from surefit.data.identifiers import identifiers
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Floats, Indices, first_rows, numbered, some_of
from surefit.numerics.formatting import listed, quoted
from surefit.numerics.results import Finding
from surefit.risk.statements import Dependence
from surefit.validation.checks.duplicates import joined_cases, retold_cases
from surefit.validation.checks.groups import LEAST_GROUPS, Grouping, find_grouping
from surefit.validation.checks.near_duplicates import clump_numbers, find_clumps
from surefit.validation.checks.order import Series, find_series
from surefit.validation.checks.oversampling import find_interpolated
from surefit.validation.checks.probe import LEAST_ROWS, ProbedDataset, is_measurement, one_of_each

FILE_ORDER = "row"  # the time that a user names where no column has the time
_MOST_ROWS = 12_000
_STRETCH = 100


@dataclass(frozen=True)
class Dependences:
    grouping: Grouping | None = None
    interpolated: Sequence[int] = ()  # classes
    clumped: bool = False  # whether `cases` must say which rows are one, as equal keys will not
    near: bool = False  # whether those rows differ in more than their wording
    series: Series | None = None

    def warnings(self, labels: Sequence[Any] = ()) -> list[Finding]:
        """Near-copies are left to whatever allows for them in the bound."""
        found = [_grouping_notice(self.grouping)] if self.grouping else []
        if self.interpolated:
            found.append(_oversampling_notice([labels[k] for k in self.interpolated]))
        return found + ([_series_notice(self.series)] if self.series else [])


def examine(data: ProbedDataset, groups: Indices | None, repeats: str) -> Dependences:
    """`groups` are those that the user has declared. One cause explains the symptoms after it."""
    if len(data) < LEAST_ROWS or not data.variables:
        return Dependences()
    sample = stretches(len(data))
    if groups is not None:
        # The groups may themselves belong together, or follow each other.
        members = one_of_each(numbered(groups))
        leaders = data.take(members[stretches(len(members))])
        wider = suspect_grouping(leaders) if len(leaders) >= LEAST_ROWS else None
        return Dependences(wider, _interpolated(data), series=find_series(leaders))
    part = data.take(sample)
    grouping, interpolated = suspect_grouping(part), _interpolated(data)
    noisy = retold = joined = False
    if repeats == "check" and not interpolated:
        distinct = data.distinct()
        noisy, retold = find_clumps(distinct), retold_cases(data) is not None
        if not (grouping and grouping.is_code):
            joined = joined_cases(distinct) is not None
            grouping = None if joined or retold else grouping
    series, near = None, noisy or joined
    if not interpolated and not (grouping and grouping.certain):
        runs = cases(part, near) if near or retold else part.cells
        series = find_series(part.take(np.flatnonzero(np.diff(runs, prepend=-1))))
        near = noisy if series else near  # columns that change slowly look like a join's
    return Dependences(grouping, interpolated, near or retold, near, series)


def suspect_grouping(data: ProbedDataset) -> Grouping | None:
    """Copies of a row count once, or every column would seem to mark groups."""
    n = len(data)
    telling = [c for c in data.variables if c.used or len(c.sizes) <= 0.7 * n]
    if len(telling) == 1 and telling[0].kind != "text":  # then its values are all that can repeat
        return find_grouping(data)
    return find_grouping(data.take(one_of_each(row_numbers(telling, n))))


def groups_that_err_together(columns: Sequence[Variable], lost: Array) -> list[Finding]:
    """For a file of predictions, where only the mistakes can show that rows belong together."""
    data = ProbedDataset.of([replace(column, used=False) for column in columns], numbered(lost))
    return Dependences(find_grouping(data.take(stretches(len(data))))).warnings()


def cases(data: ProbedDataset, near: bool | None = None) -> Indices:
    """For each row, the case that it is a copy or near-copy of. `near` says if there are such."""
    retold = retold_cases(data)
    exact = data.cells if retold is None else retold
    distinct = data.take(firsts := np.sort(first_rows(exact)))
    if near is False or len(distinct) < LEAST_ROWS:
        return exact
    numbers = joined_cases(distinct)
    if numbers is None and (near or find_clumps(distinct, declared=True)):
        numbers = clump_numbers(distinct)
    return exact if numbers is None else numbers[np.searchsorted(firsts, first_rows(exact))][exact]


def _interpolated(data: ProbedDataset) -> list[int]:
    return find_interpolated(data) if data.has_classes else []


def stretches(n: int) -> Indices:
    """All rows or, of a long table, short runs from all over it."""
    if n <= _MOST_ROWS:
        return np.arange(n)
    starts = np.linspace(0, n - _STRETCH, _MOST_ROWS // _STRETCH).astype(np.intp)
    return np.unique(starts[:, None] + np.arange(_STRETCH))


def _grouping_notice(grouping: Grouping) -> Finding:
    name = quoted(grouping.name)
    advice = f"pass {argument('groups', grouping.name)}"
    if grouping.is_alone:
        advice = f"pass {argument('repeats', 'copies')}"
    elif grouping.is_few:
        advice = f"collect at least {LEAST_GROUPS} of them, and {advice}"
    elif grouping.has_gaps:
        advice = f"fill its empty cells, and {advice}"
    return Dependence(
        "likely_groups",
        f"Rows with the same {name} belong together, so the bound is only about the values of "
        f"{name} that are here. If new rows will bring new ones, {advice}.",
    )


def _oversampling_notice(labels: list[Any]) -> Finding:
    return Dependence(
        "oversampled",
        f"Many {listed(labels)} rows lie on the line between two others, as SMOTE makes them, so "
        "the bounds are too good for real rows. Give the original rows, and pass "
        f"{argument('class_weight', 'balanced')} if a class is rare.",
    )


def _series_notice(series: Series) -> Finding:
    where, advice = "in the file", f"{argument('order', FILE_ORDER)} if the file is in time order"
    if clock := series.clock:
        where, advice = f"by {quoted(clock.name)}", argument("order", clock.name)
        if np.isnan(clock.values).any():
            advice += " once its empty cells are filled"
    return Dependence(
        "ordered_rows",
        f"Rows that are neighbours {where} are more alike than chance allows, so the bound may be "
        f"too good for later rows. To certify on the latest, pass {advice}; for runs of one case, "
        f"pass {argument('groups')}.",
    )


LONG_TABLE = 100_000
_PART_ROWS = 10_000
_MOST_COLUMNS = 12
_CENTRES = 4


def looks_independent(
    read: Callable[[Any], list[Variable]], X: Any, table: Dataset, target: Array, repeats: str
) -> bool:
    """False also where it cannot tell. `read` gives raw columns, and `table` is X as numbers.

    A random sample would part every row from its near-copies, so each part keeps some kind of
    neighbours together: in the file, in all measurements, or in one column.
    """
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if len(target) < LONG_TABLE or not isinstance(frame, nw.DataFrame | np.ndarray):
        return False
    hidden = {table.features[index].name for index in identifiers(table)}

    def part(rows: Indices) -> ProbedDataset:
        columns = read(nw.to_native(frame[rows], pass_through=True))
        columns = [replace(c, used=c.used and c.name not in hidden) for c in columns]
        return ProbedDataset.of(columns, target[rows])

    runs = part(stretches(len(target)))
    has_text = any(column.used and column.kind == "text" for column in runs.variables)
    measured = {column.name for column in runs.used if is_measurement(column)}
    places = np.flatnonzero([feature.name in measured for feature in table.features])
    if (
        has_text
        or len(places) == 0
        or examine(runs, None, "natural") != Dependences(interpolated=[])
    ):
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
