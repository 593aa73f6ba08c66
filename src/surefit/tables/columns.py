"""A column's saved type, and reading any table's cells by it."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from surefit.core.data import UNSEEN, Array, Feature, Floats
from surefit.core.errors import DataWarning, InputError
from surefit.core.words import counted, listed, quoted
from surefit.tables import spelling
from surefit.tables.dates import read_dates
from surefit.tables.numbers import WrittenNumbers, may_be_thousands, other_mark, plain_numbers
from surefit.tables.table import Table

MARK_NAMES = {".": "point", ",": "comma"}


@dataclass(frozen=True)
class Column(Feature):
    """Besides a feature's kinds, a column may be "unused"; then `note` says why."""

    # A number's decimal mark and any thousands separator, a date's order of day and month, or
    # "exact" for categories whose spelling matters.
    style: str = ""
    has_rare_levels: bool = False  # training had more categories than `levels` keeps
    note: str = ""


class UnseenCategoryWarning(DataWarning):
    def __init__(self, column: str, counts: Counter[str]) -> None:
        super().__init__(column, counts)
        self.column, self.counts = column, counts

    def __str__(self) -> str:
        values = listed([value for value, _ in self.counts.most_common()], most=5)
        return (
            f"Column {quoted(self.column)} holds {values} in "
            f"{counted(self.counts.total(), 'row')}, "
            "which training never saw. The model treats that as none of the known categories."
        )


def read_column(
    column: Column, table: Table, name: str, missing: Sequence[str], style: str | None = None
) -> Floats:
    """The cells as numbers or category codes, with NaN where they are missing.

    `style` is the user's word on the decimal mark or date order, which overrides all evidence.
    """
    if column.kind == "category":
        return _read_categories(column, table.columns[name], missing)
    read = _read_dates if column.kind == "date" else _read_numbers
    values = read(column, table, name, missing, style)
    if (infinite := np.isinf(values)).any():
        raise cell_error(table, name, infinite, "is not a finite number")
    return values


def present(values: Floats) -> Floats:
    """The values that are not missing, with no copy if none is."""
    gaps = np.isnan(values)
    return values[~gaps] if gaps.any() else values


def cell_error(table: Table, name: str, bad: Array, problem: str, fix: str = "") -> InputError:
    row, others = int(bad.argmax()), int(bad.sum()) - 1
    value = quoted(table.columns[name][row].as_py())
    more = f" ({counted(others, 'more cell')} like it)" if others else ""
    fix = fix or f"Correct it, or pass --missing {value} if it means a missing value."
    return InputError(f"{table.where(row, name)}: {value} {problem}{more}. {fix}")


def stray_text_error(table: Table, name: str, bad: Array, expected: str) -> InputError:
    fix = (
        "Correct it; or, when fitting, pass --missing VALUE if it means a missing value, "
        f"or --categorical {quoted(name)} if the column holds categories."
    )
    return cell_error(table, name, bad, f"is not {expected}, as the rest of the column is", fix)


def decimal_error(table: Table, name: str, bad: Array) -> InputError:
    problem = "may have a decimal mark or a thousands separator"
    return cell_error(table, name, bad, problem, "Pass --decimal point or --decimal comma.")


def _read_numbers(
    column: Column, table: Table, name: str, missing: Sequence[str], style: str | None
) -> Floats:
    cells = table.columns[name]
    if is_numeric_type(cells):
        values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        codes = [plain_numbers(pa.array([text])) for text in missing]
        return np.where(np.isin(values, [c[0] for c in codes if c is not None]), np.nan, values)
    mark = style or column.style[:1] or "."
    trust_points = style == "." or (mark == "." and column.style != ".,")
    quick = trust_points and not missing and column.unit != "%"
    if quick and spelling.is_text(cells) and (plain := plain_numbers(cells)) is not None:
        return plain
    text = spelling.blank_out(cells, missing)
    plain = plain_numbers(text) if column.unit != "%" and style != "," else None
    if plain is not None and (trust_points or not may_be_thousands(text)):
        return plain

    written = WrittenNumbers.of(text)
    if not style and not written.only_under(mark).any():
        # This file may have been saved with other settings than the training file.
        if written.only_under(other_mark(mark)).any():
            mark = other_mark(mark)
        elif (doubtful := written.doubtful(mark if column.style[1:] else other_mark(mark))).any():
            raise decimal_error(table, name, doubtful)
    filled = spelling.flags(text.is_valid())
    if (stray := filled & ~written.is_number).any():
        raise stray_text_error(table, name, stray, "a number")
    if (clash := filled & ~written.fits[mark]).any():
        problem = f"is no number with a decimal {MARK_NAMES[mark]}, which this column uses"
        raise cell_error(table, name, clash, problem, "Use one decimal mark throughout.")
    if column.unit and (foreign := spelling.flags(pc.not_equal(written.units, column.unit))).any():
        problem = f"is not in {column.unit}, as the rest of the column is"
        raise cell_error(table, name, foreign, problem, "Convert the column to one unit.")
    values = written.values(mark)
    if column.unit == "%":
        bare = spelling.flags(written.units.is_null()) & (np.abs(values) > 1)
        if bare.any():
            problem = "has no % sign, as the rest of the column has"
            raise cell_error(table, name, bare, problem, "Write percentages as 12% or as 0.12.")
    return values


def is_numeric_type(cells: pa.Array) -> bool:
    kind = cells.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _read_dates(
    column: Column, table: Table, name: str, missing: Sequence[str], style: str | None
) -> Floats:
    cells = table.columns[name]
    if pa.types.is_temporal(cells.type):
        return read_dates(cells, "")
    text = spelling.blank_out(cells, missing)
    filled = spelling.flags(text.is_valid())
    order = style or column.style or date_order(table, name, text)
    values = read_dates(text, order or "dmy")
    if (stray := filled & np.isnan(values)).any():
        expected = {"dmy": "a date with the day first", "mdy": "a date with the month first"}
        raise stray_text_error(table, name, stray, expected.get(order, "a date"))
    return values


def date_order(table: Table, name: str, text: pa.Array) -> str:
    """The order that the cells prove, or "" if they read the same in both."""
    day_first, month_first = read_dates(text, "dmy"), read_dates(text, "mdy")
    failures = np.isnan(day_first).sum() - np.isnan(month_first).sum()
    if failures:
        return "dmy" if failures < 0 else "mdy"
    if (doubtful := np.abs(day_first - month_first) > 0).any():
        fix = "Pass --dates dmy or --dates mdy."
        raise cell_error(table, name, doubtful, "may have the day or the month first", fix)
    return ""


def _read_categories(column: Column, cells: pa.Array, missing: Sequence[str]) -> Floats:
    spellings, codes = spelling.distinct(cells)
    key = spelling.tidy if column.style == "exact" else spelling.fold_code
    known = {key(level): code for code, level in enumerate(column.levels)}
    declared = set(map(spelling.fold, missing))

    def code_of(text: str) -> float:
        if (folded := spelling.fold(text)) in declared:
            return np.nan
        return known.get(key(text), np.nan if folded in spelling.MISSING else UNSEEN)

    values = np.array([code_of(text) for text in spellings], dtype=np.float64)
    if (unseen := np.flatnonzero(values == UNSEEN)).size and not column.has_rare_levels:
        counts = np.bincount(codes)
        found = Counter({spellings[index].strip(): int(counts[index]) for index in unseen})
        warnings.warn(UnseenCategoryWarning(column.name, found), stacklevel=2)
    return values[codes]
