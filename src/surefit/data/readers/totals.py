"""Rows that sum or average the others, and are no cases of their own."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow.compute as pc

from surefit.data import spelling
from surefit.data.numbers import any_numbers
from surefit.data.readers.footers import footer_start, page_marks
from surefit.data.table import Table, concatenate
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import DataWarning
from surefit.numerics.formatting import counted

_WORDS = (
    r"(?i)(?:^|\s)(?:(?:sub-?|sous-)?tota+l[et]?s?|sum(?:m?[ae])?|som(?:me|a)?|zwischensumme|"
    r"(?:ins)?gesamt\pL*|ergebnis|razem|celkem|toplam|yhteensä|итого|всего|合计|总计|合計|総計|"
    r"average|avg\.?|mean|mittelwert|durchschnitt|moyenne|promedio|m[eé]dia)(?:[\s:(]|$)"
)
_WHOLE_CELLS = 10**6  # a table of up to this size is searched whole, and a larger one at its end
_LAST_ROWS = 8
_MOST_COLUMNS = 40
_LEAST_ROWS = 5
_STATISTICS: tuple[Callable[..., Any], ...] = (
    *(np.nansum, np.nanmean, lambda values, axis: np.isfinite(values).sum(axis)),
    *(np.nanmedian, np.nanmin, np.nanmax, np.nanstd, partial(np.nanstd, ddof=1)),
)


def without_totals(parts: Iterator[Table]) -> Iterator[Table]:
    held: list[Table] = []
    cells = 0
    for part in filter(lambda part: len(part) or not held, parts):
        held.append(part)
        cells += len(part) * len(part.columns)
        while cells > _WHOLE_CELLS and len(held) > 2:
            yield held.pop(0)
    table = concatenate(held)
    notes = np.arange(len(table)) >= footer_start(table)
    if cells <= _WHOLE_CELLS and len(table.columns) > 2 and table.separator:
        notes |= page_marks(table)
    if len(lines := table.lines[notes]):
        message = f"In {table.source}, {table.place} {lines[0]} starts a footnote that was skipped."
        warnings.warn(message, DataWarning, 2)
        held = [part.take(np.flatnonzero(~np.isin(part.lines, lines))) for part in held]
        table = concatenate(held)
    if totals := _totals(table, whole=cells <= _WHOLE_CELLS):
        lines = table.lines[totals]
        more = f" So were {counted(len(lines) - 1, 'more row')} like it." if len(lines) > 1 else ""
        message = f"In {table.source}, {table.place} {lines[0]} holds totals, and was skipped."
        warnings.warn(message + more, DataWarning, 2)
        held = [part.take(np.flatnonzero(~np.isin(part.lines, lines))) for part in held]
    yield from held


def _totals(table: Table, whole: bool) -> list[int]:
    n, columns = len(table), list(table.columns.values())
    if n <= _LEAST_ROWS:
        return []
    labelled = np.zeros(n, bool)
    for cells in islice(filter(spelling.is_text, columns), 3):
        spellings, codes = spelling.distinct(cells.slice(0 if whole else max(n - _LAST_ROWS, 0)))
        found = spelling.flags(pc.match_substring_regex(spelling.text_array(spellings), _WORDS))
        labelled[n - len(codes) :] |= found[codes]
    if labelled.sum() > n / 2:
        labelled[:] = False
    columns = columns[:_MOST_COLUMNS]
    ends = np.array([any_numbers(cells.slice(max(n - 50, 0))) for cells in columns]).T
    rims = ends[-1:]
    if whole:
        rims = np.vstack([ends[-_LAST_ROWS:], [any_numbers(c.slice(0, 1))[0] for c in columns]])
    if (
        not labelled.any()
        and not _is_twice_the_largest(rims, ends[: -min(len(rims), n // 2)]).any()
    ):
        return []

    numeric = [cells for cells, end in zip(columns, ends.T, strict=True) if np.isfinite(end).any()]
    values = np.array([any_numbers(cells) for cells in numeric]).reshape(-1, n).T
    end = _footer_start(values, labelled)
    totals = _lone_totals(values[:end], labelled[:end])
    return [*totals, *range(end, n)]


def _footer_start(values: Floats, labelled: Array) -> int:
    """Where a block of statistics begins. A sum or a named mean must be among them."""
    for start in range(max(len(values) - _LAST_ROWS, 2 * _LEAST_ROWS), len(values)):
        body, block = values[:start], values[start:, None]
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            figures = np.array([statistic(body, axis=0) for statistic in _STATISTICS])
            rounded = np.any([block == figures.round(places) for places in range(3)], axis=0)
        fits = np.all(_agrees(block, figures) | rounded | np.isnan(block), axis=2)
        fits &= np.isfinite(block).any(axis=2)
        sums, means = fits[:, 0] & _is_twice_the_largest(block[:, 0], body).any(axis=1), fits[:, 1]
        sure = sums | (means & labelled[start:] & (not labelled[:start].any()))
        # Real rows often equal a minimum or a median, so those cannot lead the block.
        if fits.any(axis=1).all() and sure.any() and (sure[0] or labelled[start] or fits[0, 2]):
            return start
    return len(values)


def _lone_totals(values: Floats, labelled: Array) -> list[int]:
    """A row is a total if it says so and a figure agrees, or if most of its figures agree."""
    n = len(values)
    others = values[1:-1][~labelled[1:-1]]
    sums, means = _sums_and_means(values[~labelled])
    totals: list[int] = []
    for row in sorted({0, *np.flatnonzero(labelled).tolist(), n - 1}):
        cells, section = values[row], values[max([*totals, row - 10_000, -1]) + 1 : row]
        if not labelled[row]:
            total, mean = _sums_and_means(values[~labelled & (np.arange(n) != row)])
            agreeing = _agrees(cells, total) | _agrees(cells, mean)
            is_total = (
                len(others) >= 2 * _LEAST_ROWS - 1
                and (_agrees(cells, total) & _is_twice_the_largest(cells, others)).any()
                and 2 * agreeing.sum() >= np.isfinite(cells).sum()
            )
        elif row >= n - _LAST_ROWS and not labelled[: n - _LAST_ROWS].any():
            is_total = (
                _is_twice_the_largest(cells, others).any()
                or _mostly(_agrees(cells, sums) | _agrees(cells, means), cells)
                or (np.isfinite(others).any() and not np.isfinite(cells).any())
            )
        else:
            is_total = (_agrees(cells, sums) & _is_twice_the_largest(cells, others)).any() or (
                len(section) > 1 and _mostly(_agrees(cells, _sums_and_means(section)[0]), cells, 1)
            )
        if is_total:
            totals.append(row)
    return totals


def _sums_and_means(values: Floats) -> tuple[Floats, Floats]:
    with np.errstate(all="ignore"):
        sums = np.nansum(values, axis=0)
        return sums, sums / np.isfinite(values).sum(axis=0)


def _agrees(cells: Floats, figures: Floats) -> Array:
    with np.errstate(all="ignore"):
        return np.isclose(cells, figures, rtol=1e-3, atol=0.005) & (cells != 0)


def _mostly(agreeing: Array, cells: Floats, share: float = 0.5) -> bool:
    return bool(agreeing.sum() >= max(share * np.count_nonzero(np.nan_to_num(cells)), 1))


def _is_twice_the_largest(cells: Floats, others: Floats) -> Array:
    largest = np.fmax.reduce(np.abs(others), axis=0, initial=0)
    return (np.abs(cells) / 2 > largest) & (largest > 0)
