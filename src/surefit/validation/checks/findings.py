"""Runs the checks for dependence, and puts the likeliest cause into words."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import narwhals as nw
import numpy as np

from surefit.data.dataset import Dataset, Variable, row_numbers
from surefit.data.identifiers import identifiers
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Floats, Indices, first_rows, numbered, some_of
from surefit.numerics.formatting import capitalised, listed, quoted
from surefit.numerics.results import Finding, Repair, Withholding
from surefit.validation.checks.duplicates import has_copies, joined_cases, retold_cases
from surefit.validation.checks.groups import Grouping, blocks_of, find_grouping
from surefit.validation.checks.near_duplicates import clump_numbers, find_clumps
from surefit.validation.checks.order import Series, find_series
from surefit.validation.checks.oversampling import find_interpolated
from surefit.validation.checks.probe import LEAST_ROWS, ProbedDataset, is_measurement, one_of_each
from surefit.validation.periods import FILE_ORDER

_MOST_ROWS = 12_000
_STRETCH = 100
_KINDS = 5  # named groups, other groups, cases, order, and order with one of those


@dataclass(frozen=True)
class Dependences:
    grouping: Grouping | None = None
    interpolated: Sequence[int] = ()  # classes
    copies: bool = False  # whether `cases` must say which rows are one
    near: bool = False  # whether those rows differ in more than their wording
    series: Series | None = None

    @property
    def cases(self) -> Grouping | None:
        """The grouping, if new rows will bring new groups."""
        return self.grouping if self.grouping and not self.grouping.recurs else None

    @property
    def needs_split(self) -> bool:
        return bool(self.cases or self.copies or self.series)

    @property
    def share(self) -> float:
        """Of delta, for a test that these findings chose. All possible shares sum to under 1."""
        choices = self.cases.choices if self.cases else int(self.copies)
        counts = choices, self.series.choices if self.series else 0
        return 1 / math.prod(_KINDS * count for count in counts if count)

    def repairs(self, action: str) -> list[Finding]:
        """`action` says what was done with the units that it is given."""
        return [
            Repair(code, f"{capitalised(cause)}, so {action.format(units)}. {way_on}")
            for code, cause, units, way_on in self._causes()
        ]

    def withholding(self, classes: Array | None, remedy: str = "") -> Finding:
        """For when nothing can be done. `remedy` says what would let it be."""
        if not self.interpolated:
            code, cause, _, way_on = next(self._causes())
            return Withholding(code, f"{capitalised(cause)}. {remedy} {way_on}", cause)
        labels = listed(cast(Array, classes)[list(self.interpolated)].tolist())
        return Withholding(
            "oversampled",
            f"Many {labels} rows lie on the line between two others, as SMOTE makes them, and "
            "would flatter any test. Give the original rows, and pass "
            f"{argument('class_weight', 'balanced')} if a class is rare. If all rows are real, "
            f"pass {argument('independent', True)}.",
            f"many {labels} rows seem to be made up",
        )

    def remedy(self) -> str:
        """For a user who can ask for the split."""
        if self.cases or not (self.copies or self.series):
            asked = argument("groups", self.cases and self.cases.name)
        elif self.copies:
            asked = argument("repeats", "copies")
        else:
            asked = argument(
                "order", clock.name if self.series and (clock := self.series.clock) else FILE_ORDER
            )
        return f"Pass {asked} to allow for that."

    def _causes(self) -> Iterator[tuple[str, str, str, str]]:
        overrule = f"If the rows are independent, pass {argument('independent', True)}."
        if self.cases:
            cause = f"rows with the same {quoted(self.cases.name)} belong together"
            yield "likely_groups", cause, "whole groups", overrule
        elif self.copies:
            code, kind = (
                ("near_copies", "near-copies") if self.near else ("repeated_rows", "copies")
            )
            natural = f"If new rows will repeat these, pass {argument('repeats', 'natural')}."
            yield code, f"some rows are {kind} of one case", "whole cases", natural
        if self.series:
            where = f"by {quoted(clock.name)}" if (clock := self.series.clock) else "in the file"
            yield (
                "ordered_rows",
                f"the rows' order {where} bears on the target",
                "the latest rows",
                overrule,
            )


def examine(data: ProbedDataset, groups: Indices | None, repeats: str) -> Dependences:
    """`groups` are those that the user has declared. One cause explains the symptoms after it."""
    if len(data) < LEAST_ROWS or not data.inputs:
        return Dependences()
    if groups is not None:
        # The groups may themselves belong together, or follow each other.
        leaders = _one_of_each(data, groups)
        wider = suspect_grouping(leaders) if len(leaders) >= LEAST_ROWS else None
        return Dependences(wider, interpolated_classes(data), series=find_series(leaders))
    part = data.take(stretches(len(data)))
    grouping, interpolated = suspect_grouping(part), interpolated_classes(data)
    if interpolated:
        return Dependences(interpolated=interpolated)
    if grouping and grouping.is_alone and not grouping.recurs:
        return Dependences(copies=repeats == "check")
    if grouping and not grouping.recurs:
        column = next(column for column in data.variables if column.name == grouping.name)
        return Dependences(
            grouping, series=find_series(_one_of_each(data, blocks_of(column.values)))
        )
    noisy = retold = joined = exact = False
    if repeats == "check":
        distinct = data.distinct()
        noisy, retold = find_clumps(distinct), retold_cases(data) is not None
        joined = not grouping and joined_cases(distinct) is not None
        exact = has_copies(data)
    near = noisy or joined
    runs = cases(part, near) if near or retold else part.cells
    series = find_series(part.take(np.flatnonzero(np.diff(runs, prepend=-1))))
    near = noisy if series else near  # columns that change slowly look like a join's
    return Dependences(grouping, (), near or retold or exact, near, series)


def _one_of_each(data: ProbedDataset, groups: Indices) -> ProbedDataset:
    members = one_of_each(numbered(groups))
    return data.take(members[stretches(len(members))])


def suspect_grouping(data: ProbedDataset) -> Grouping | None:
    """Copies of a row count once, or every column would seem to mark groups."""
    n = len(data)
    telling = [c for c in data.variables if c.used or len(c.sizes) <= 0.7 * n]
    if len(telling) == 1 and telling[0].kind != "text":  # then its values are all that can repeat
        return find_grouping(data)
    return find_grouping(data.take(one_of_each(row_numbers(telling, n))))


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


def interpolated_classes(data: ProbedDataset) -> Sequence[int]:
    return tuple(find_interpolated(data)) if data.has_classes else ()


def stretches(n: int) -> Indices:
    """All rows or, of a long table, short runs from all over it."""
    if n <= _MOST_ROWS:
        return np.arange(n)
    starts = np.linspace(0, n - _STRETCH, _MOST_ROWS // _STRETCH).astype(np.intp)
    return np.unique(starts[:, None] + np.arange(_STRETCH))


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
    if has_text or len(places) == 0 or examine(runs, None, "natural") != Dependences():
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
