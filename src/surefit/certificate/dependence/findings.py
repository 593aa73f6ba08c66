"""Runs the checks for dependence, and puts the likeliest cause into words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefit.certificate.dependence.closeness import clump_numbers, find_clumps
from surefit.certificate.dependence.evidence import LEAST_ROWS, Evidence, one_of_each
from surefit.certificate.dependence.groups import LEAST_GROUPS, Grouping, find_grouping
from surefit.certificate.dependence.interpolation import find_interpolated
from surefit.certificate.dependence.order import Series, find_series
from surefit.certificate.dependence.twins import joined_cases, retold_cases
from surefit.certificate.statements import Draft
from surefit.data.untyped import RawColumn, row_numbers
from surefit.numerics.arrays import Array, Indices, first_rows, numbered
from surefit.numerics.formatting import listed, quoted
from surefit.numerics.results import Record, notice

_CODES = ("repeated_rows", "near_copies", "likely_groups", "oversampled", "ordered_rows")
FILE_ORDER = "row"  # what --time takes where no column has the time
_MOST_ROWS = 12_000
_STRETCH = 100


@dataclass(frozen=True)
class Findings:
    grouping: Grouping | None = None
    interpolated: Sequence[int] = ()  # classes
    clumped: bool = False  # whether `cases` must say which rows are one, as equal keys will not
    near: bool = False  # whether those rows differ in more than their wording
    series: Series | None = None

    def warnings(self, labels: Sequence[Any] = ()) -> list[Record]:
        """Near-copies are left to whatever allows for them in the bound."""
        found = [_grouping_notice(self.grouping)] if self.grouping else []
        if self.interpolated:
            found.append(_oversampling_notice([labels[k] for k in self.interpolated]))
        return found + ([_series_notice(self.series)] if self.series else [])


def examine(evidence: Evidence, groups: Indices | None, repeats: str) -> Findings:
    """`groups` are those that the user has declared. One cause explains the symptoms after it."""
    if len(evidence) < LEAST_ROWS or not evidence.columns:
        return Findings()
    sample = stretches(len(evidence))
    if groups is not None:
        # The groups may themselves belong together, or follow each other.
        members = one_of_each(numbered(groups))
        leaders = evidence.take(members[stretches(len(members))])
        wider = suspect_grouping(leaders) if len(leaders) >= LEAST_ROWS else None
        return Findings(wider, _interpolated(evidence), series=find_series(leaders))
    part = evidence.take(sample)
    grouping, interpolated = suspect_grouping(part), _interpolated(evidence)
    noisy = retold = joined = False
    if repeats == "check" and not interpolated:
        distinct = evidence.distinct()
        noisy, retold = find_clumps(distinct), retold_cases(evidence) is not None
        if not (grouping and grouping.is_code):
            joined = joined_cases(distinct) is not None
            grouping = None if joined or retold else grouping
    series, near = None, noisy or joined
    if not interpolated and not (grouping and grouping.certain):
        runs = cases(part, near) if near or retold else part.cells
        series = find_series(part.take(np.flatnonzero(np.diff(runs, prepend=-1))))
        near = noisy if series else near  # columns that change slowly look like a join's
    return Findings(grouping, interpolated, near or retold, near, series)


def doubts_independence(draft: Draft) -> bool:
    return any(warning.code in _CODES for warning in draft.warnings)


def suspect_grouping(evidence: Evidence) -> Grouping | None:
    """Copies of a row count once, or every column would seem to mark groups."""
    n = len(evidence)
    telling = [c for c in evidence.columns if c.used or len(c.sizes) <= 0.7 * n]
    if len(telling) == 1 and telling[0].kind != "text":  # then its values are all that can repeat
        return find_grouping(evidence)
    return find_grouping(evidence.take(one_of_each(row_numbers(telling, n))))


def groups_that_err_together(columns: Sequence[RawColumn], lost: Array) -> list[Record]:
    """For a file of predictions, where only the mistakes can show that rows belong together."""
    evidence = Evidence([replace(column, used=False) for column in columns], numbered(lost))
    return Findings(find_grouping(evidence.take(stretches(len(evidence))))).warnings()


def cases(evidence: Evidence, near: bool | None = None) -> Indices:
    """For each row, the case that it is a copy or near-copy of. `near` says if there are such."""
    retold = retold_cases(evidence)
    exact = evidence.cells if retold is None else retold
    distinct = evidence.take(firsts := np.sort(first_rows(exact)))
    if near is False or len(distinct) < LEAST_ROWS:
        return exact
    numbers = joined_cases(distinct)
    if numbers is None and (near or find_clumps(distinct, declared=True)):
        numbers = clump_numbers(distinct)
    return exact if numbers is None else numbers[np.searchsorted(firsts, first_rows(exact))][exact]


def _interpolated(evidence: Evidence) -> list[int]:
    return find_interpolated(evidence) if evidence.has_classes else []


def stretches(n: int) -> Indices:
    """All rows or, of a long table, short runs from all over it."""
    if n <= _MOST_ROWS:
        return np.arange(n)
    starts = np.linspace(0, n - _STRETCH, _MOST_ROWS // _STRETCH).astype(np.intp)
    return np.unique(starts[:, None] + np.arange(_STRETCH))


def _grouping_notice(grouping: Grouping) -> Record:
    name = quoted(grouping.name)
    advice = f"pass --group {name} (groups= in Python)"
    if grouping.is_alone:
        advice = "pass --repeats copies"
    elif grouping.is_few:
        advice = f"collect at least {LEAST_GROUPS} of them, and {advice}"
    elif grouping.has_gaps:
        advice = f"fill its empty cells, and {advice}"
    return notice(
        "likely_groups",
        f"Rows with the same {name} belong together, so the bound is only about the values of "
        f"{name} that are here. If new rows will bring new ones, {advice}.",
    )


def _oversampling_notice(labels: list[Any]) -> Record:
    return notice(
        "oversampled",
        f"Many {listed(labels)} rows lie on the line between two others, as SMOTE makes them, so "
        "the bounds are too good for real rows. Give the original rows, and pass --class-weight "
        "balanced if a class is rare.",
    )


def _series_notice(series: Series) -> Record:
    where, flag = "in the file", f"{FILE_ORDER} if the file is in time order, or --time COLUMN"
    if clock := series.clock:
        where, flag = f"by {quoted(clock.name)}", quoted(clock.name)
        flag += " once its empty cells are filled" * bool(np.isnan(clock.values).any())
    return notice(
        "ordered_rows",
        f"Rows that are neighbours {where} are more alike than chance allows, so the bound may be "
        f"too good for later rows. To certify on the latest, pass --time {flag} (order= in "
        "Python); for runs of one case, pass --group.",
    )
