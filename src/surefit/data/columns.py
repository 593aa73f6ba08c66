"""A column's saved type, and reading any table's cells by it."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from surefit.data import mixed, numbers, spelling
from surefit.data.dataset import UNSEEN, Feature
from surefit.data.dates import WrittenDates, has_one_colon, in_format, read_durations, typed_seconds
from surefit.data.numbers import WrittenNumbers, may_be_thousands, other_mark, plain_numbers
from surefit.data.table import Table
from surefit.data.words import Words
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import DataWarning, InputError
from surefit.numerics.formatting import counted, listed, quoted

MARK_NAMES = {".": "point", ",": "comma"}
EDITION = 2
DURATIONS = ("duration", "m:ss")  # the second if training had no cell that showed the fields' sizes
# For each style of categories, what makes two spellings the same category.
CATEGORY_KEYS = {
    "": spelling.fold_code,
    "codes": spelling.fold,
    "exact": spelling.tidy,
    "boolean": spelling.fold_truth,
    "declared": spelling.tidy,  # and only an empty cell is missing
} | dict.fromkeys(mixed.KIND_STYLES, mixed.kind_key)
_NOTABLE_ROWS, _NOTABLE_SHARE = 10, 0.05  # more than a level that was pooled is likely to have


@dataclass(frozen=True)
class Column(Feature):
    """Besides a feature's kinds, a column may be "unused"; then `note` says why."""

    # A number's decimal mark and any thousands separator, or one of DURATIONS; a date's order of
    # day and month; or one of CATEGORY_KEYS.
    style: str = ""
    has_rare_levels: bool = False  # whether training saw more than `levels`. They are all UNSEEN.
    note: str = ""
    # The rules that it is read by. With None, those of format 1: typed numbers are cast, a missing
    # code has one spelling, and a file's date format is not heeded.
    edition: int | None = None
    # What training saw, by which a change of meaning is noticed. Neither changes a cell's value.
    extent: tuple[float, float] | None = None
    zoned: bool | None = None
    header: str | None = None  # as the file wrote it, if that is not the name
    is_mixed: bool = False  # whether it takes any unit, and reads a word as a gap
    part_of: str | None = None  # the mixed column whose cells' kinds it holds


def header_of(feature: Feature) -> str:
    """Its name, as the training file spelled it."""
    return (feature.header if isinstance(feature, Column) else None) or source_of(feature)


def is_mixed(feature: Feature) -> bool:
    """Whether it is either part of a column that mixes values with words or units."""
    return isinstance(feature, Column) and (feature.is_mixed or feature.part_of is not None)


def require_plain_mix(feature: Feature) -> None:
    """An export can part only numbers with a decimal point from the words around them."""
    if (
        isinstance(feature, Column)
        and feature.is_mixed
        and (feature.kind != "number" or feature.style[:1] != ".")
    ):
        raise InputError(
            f"Column {quoted(feature.name)} mixes words with dates, durations or decimal commas, "
            "which an export cannot part. Give each a column of its own, and fit again."
        )


def source_of(feature: Feature) -> str:
    """The user's column that it is read from."""
    return (feature.part_of if isinstance(feature, Column) else None) or feature.name


class UnseenCategoryWarning(DataWarning):
    def __init__(self, column: str, counts: Counter[str], pooled: bool = False) -> None:
        super().__init__(column, counts, pooled)
        self.column, self.counts, self.pooled = column, counts, pooled

    def __str__(self) -> str:
        values = listed([value for value, _ in self.counts.most_common()], most=5)
        text = (
            f"Column {quoted(self.column)} holds {values} in {counted(self.counts.total(), 'row')}"
        )
        if self.pooled:
            return (
                f"{text}, which training saw rarely if at all. The model treats rare values alike."
            )
        return (
            f"{text}, which training never saw. "
            "The model treats that as none of the known categories."
        )


def read_column(
    column: Column, table: Table, name: str, missing: Sequence[str], style: str | None = None
) -> Floats:
    """The cells as numbers or category codes, with NaN where they are missing.

    `style` is the user's word on the decimal mark or date order, which overrides all evidence.
    """
    if column.kind == "category":
        return _read_categories(
            column, category_cells(column, table.columns[name], missing), missing
        )
    if column.kind == "date":
        values = _read_dates(column, table, name, missing, style)
    elif column.style in DURATIONS:
        values = _read_durations(column, table, name, missing)
    else:
        values = _read_numbers(column, table, name, missing, style)
        if column.edition and (codes := numbers.missing_codes(missing)):
            values = np.where(np.isin(values, codes), np.nan, values)
    if (infinite := np.isinf(values)).any():
        raise cell_error(table, name, infinite, "is not a finite number")
    return values


def present(values: Floats) -> Floats:
    """The values that are not missing, with no copy if none is."""
    gaps = np.isnan(values)
    return values[~gaps] if gaps.any() else values


def filled_text(cells: pa.Array, missing: Sequence[str], edition: int | None) -> pa.Array:
    """Trimmed text, with null for every spelling of a missing number."""
    text = spelling.with_ascii_digits(spelling.blank_out(cells, missing))
    if edition and missing:
        return pc.if_else(numbers.is_missing_code(text, missing), None, text)
    return text


def category_cells(column: Column, cells: pa.Array, missing: Sequence[str]) -> pa.Array:
    if column.part_of is None:
        return cells
    return mixed.kinds_of(filled_text(cells, missing, column.edition), column.style)


def read_words(table: Table, name: str, missing: Sequence[str]) -> Words:
    """What people wrote, with every spelling of a missing cell left empty."""
    return Words.of(
        spelling.blank_out(table.columns[name], missing, spelling.MISSING).fill_null("")
    )


def is_declared_missing(spellings: list[str], missing: Sequence[str], edition: int | None) -> Array:
    declared = set(map(spelling.fold, missing))
    named = np.array(
        [bool(declared) and spelling.fold(text) in declared for text in spellings], bool
    )
    return named | numbers.is_missing_code(
        spelling.text_array(spellings), missing if edition else ()
    )


def cell_error(table: Table, name: str, bad: Array, problem: str, fix: str = "") -> InputError:
    row, others = int(bad.argmax()), int(bad.sum()) - 1
    value = table.columns[name][row].as_py()
    more = f" ({counted(others, 'more cell')} like it)" if others else ""
    fix = (
        fix
        or f"Correct it, or pass {argument('missing', [str(value)])} if it means a missing value."
    )
    return InputError(f"{table.where(row, name)}: {quoted(value)} {problem}{more}. {fix}")


def stray_text_error(table: Table, name: str, bad: Array, expected: str) -> InputError:
    value = str(table.columns[name][int(bad.argmax())].as_py())
    fix = (
        f"Correct it; or, when fitting, pass {argument('missing', [value])} if it means a missing "
        f"value, or {argument('categorical', [name])} if the column holds categories."
    )
    return cell_error(table, name, bad, f"is not {expected}, as the rest of the column is", fix)


def decimal_error(table: Table, name: str, bad: Array) -> InputError:
    problem = "may have a decimal mark or a thousands separator"
    fix = f"Pass {argument('decimal', '.')} or {argument('decimal', ',')}."
    return cell_error(table, name, bad, problem, fix)


def _read_numbers(
    column: Column, table: Table, name: str, missing: Sequence[str], style: str | None
) -> Floats:
    cells = table.columns[name]
    if numbers.is_numeric_type(cells):
        exact = cells if column.edition else cells.cast(pa.float64(), safe=False)
        values = numbers.typed_numbers(exact)
        if missing:
            values = np.where(np.isin(values, numbers.missing_codes(missing)), np.nan, values)
        if column.edition:
            _check_percentages(column, table, name, values, np.zeros(len(values), bool))
        return values
    mark = style or column.style[:1] or "."
    trust_points = style == "." or (mark == "." and column.style != ".,")

    def is_plain(text: pa.Array) -> bool:
        if style or (trust_points and table.separator in (None, ",")):
            return True
        return not may_be_thousands(text) or (trust_points and not table.may_group_by_points)

    quick = trust_points and not missing and column.unit != "%" and spelling.is_text(cells)
    if quick and (plain := plain_numbers(cells)) is not None and is_plain(cells):
        return plain
    text = filled_text(cells, missing, column.edition)
    plain = plain_numbers(text) if column.unit != "%" and style != "," else None
    if plain is not None and is_plain(text):
        return plain

    if column.extent == (0, 1) and not column.is_mixed and (truths := _truths(text)) is not None:
        return truths
    has_words = column.is_mixed or numbers.is_word(column.unit)
    written = WrittenNumbers.with_words(text) if has_words else WrittenNumbers.of(text)
    if not style and not written.only_under(mark).any():
        mark = _mark_of_file(column, table, name, written, mark)
    filled = written.is_number if column.is_mixed else spelling.flags(text.is_valid())
    if column.unit:  # a unit that stands alone is a gap
        filled = filled & ~spelling.flags(pc.equal(text, column.unit))
    if (stray := filled & ~written.is_number).any():
        raise stray_text_error(table, name, stray, "a number")
    if (clash := filled & ~written.fits[mark]).any():
        problem = f"is no number with a decimal {MARK_NAMES[mark]}, which this column uses"
        raise cell_error(table, name, clash, problem, "Use one decimal mark throughout.")
    if column.unit and not column.is_mixed and (foreign := written.not_in(column.unit)).any():
        problem = f"is not in {column.unit}, as the rest of the column is"
        raise cell_error(table, name, foreign, problem, "Convert the column to one unit.")
    values = written.values(mark)
    _check_percentages(column, table, name, values, spelling.flags(pc.equal(written.units, "%")))
    return values


def _mark_of_file(
    column: Column, table: Table, name: str, written: WrittenNumbers, trained: str
) -> str:
    """A file may have been saved with other settings than the training file."""
    other = other_mark(trained)
    if written.only_under(other).any():
        return other
    if not (doubtful := written.doubtful()).any():
        return trained
    largest = max(map(abs, column.extent or (np.nan,)))
    sizes = {mark: np.abs(written.values(mark)[doubtful]).max() for mark in ".,"}
    suits = {mark for mark, size in sizes.items() if largest / 100 < size < largest * 10}
    if column.extent and table.decimal_marks == [other]:
        if suits == {other}:
            return other
    elif not written.doubtful(trained if column.style[1:] else other).any():
        # Between semicolons, 8.200 among values in the thousands is hardly 8.2.
        is_grouped = table.separator == ";" and not table.decimal_marks and suits == {other}
        if not is_grouped:
            return trained
    raise decimal_error(table, name, doubtful)


def _truths(text: pa.Array) -> Floats | None:
    spellings, codes = spelling.distinct(text)
    digits = [spelling.truth(word) if word else "nan" for word in spellings]
    return None if None in digits else np.array(digits, np.float64)[codes]


def _check_percentages(
    column: Column, table: Table, name: str, values: Floats, signed: Array
) -> None:
    """12 may stand for 12%, and would then be read a hundred times too large, or the reverse."""
    largest = max(map(abs, column.extent or (0,))) or 0.5
    if column.unit == "%":
        if (bare := ~signed & (np.abs(values) > min(10 * largest, max(1, 2 * largest)))).any():
            problem = "has no % sign, which this column had in training"
            raise cell_error(table, name, bare, problem, "Write percentages as 12% or as 0.12.")
    elif (
        not column.is_mixed
        and signed.any()
        and largest > 1
        and np.abs(values[signed]).max() < largest / 10
    ):
        problem = "has a % sign, which this column did not have in training"
        raise cell_error(table, name, signed, problem, "Write the column as it was written there.")


def _read_durations(column: Column, table: Table, name: str, missing: Sequence[str]) -> Floats:
    cells = table.columns[name]
    text = filled_text(cells, missing, column.edition)
    values = typed_seconds(cells) if pa.types.is_duration(cells.type) else read_durations(text)
    filled = ~np.isnan(values) if column.is_mixed else spelling.flags(text.is_valid())
    if column.style == "m:ss" and filled.any() and not has_one_colon(text).any():
        problem = "is not written as in training, where 40:55 could mean hours or minutes"
        raise cell_error(table, name, filled, problem, "Write it the same way in both tables.")
    if (stray := filled & np.isnan(values)).any():
        raise stray_text_error(table, name, stray, "a duration")
    return values


def date_cells(table: Table, name: str) -> pa.Array:
    """The column, as timestamps if it follows a format that its file declares."""
    cells, pattern = table.columns[name], table.date_formats.get(name)
    declared = in_format(cells, pattern) if pattern else None
    return cells if declared is None else declared


def _read_dates(
    column: Column, table: Table, name: str, missing: Sequence[str], style: str | None
) -> Floats:
    cells = date_cells(table, name) if column.edition else table.columns[name]
    if pa.types.is_temporal(cells.type):
        has_zone = pa.types.is_timestamp(cells.type) and cells.type.tz is not None
        if column.edition and pa.types.is_timestamp(cells.type) and cells.type.unit == "ns":
            cells = cells.cast(pa.timestamp("us", cells.type.tz), safe=False)  # a float's limit
        values, zoned = typed_seconds(cells), np.full(len(cells), has_zone)
    else:
        text = filled_text(cells, missing, column.edition)
        written = WrittenDates.of(text)
        order = style or column.style or date_order(table, name, written)
        values, zoned = written.seconds(order or "dmy"), written.zoned(order or "dmy")
        meant = spelling.flags(text.is_valid())
        if column.is_mixed:  # bare numbers are dates in some other form
            meant = written.is_date | WrittenNumbers.of(text).is_number
        if (stray := meant & np.isnan(values)).any():
            expected = {"dmy": "a date with the day first", "mdy": "a date with the month first"}
            raise stray_text_error(table, name, stray, expected.get(order, "a date"))
    filled = ~np.isnan(values)
    if column.zoned is not None and filled.any() and not np.any(zoned[filled] == column.zoned):
        problem = (
            "has no time zone, but had one" if column.zoned else "has a time zone, but had none"
        )
        fix = "Give the column a time zone in both tables, or in neither."
        raise cell_error(table, name, filled, f"{problem} in training", fix)
    return values


def date_order(table: Table, name: str, written: WrittenDates) -> str:
    """The order that the cells prove, or "" if they read the same in both."""
    day_first, month_first = written.seconds("dmy"), written.seconds("mdy")
    failures = np.isnan(day_first).sum() - np.isnan(month_first).sum()
    if failures:
        return "dmy" if failures < 0 else "mdy"
    if (doubtful := np.abs(day_first - month_first) > 0).any():
        fix = f"Pass {argument('dates', 'dmy')} or {argument('dates', 'mdy')}."
        raise cell_error(table, name, doubtful, "may have the day or the month first", fix)
    return ""


def _read_categories(column: Column, cells: pa.Array, missing: Sequence[str]) -> Floats:
    spellings, codes = spelling.distinct(cells)
    key = CATEGORY_KEYS[column.style]
    known = {key(level): code for code, level in enumerate(column.levels)}
    blank = {""} if column.style == "declared" else spelling.MISSING
    values = np.array(
        [known.get(key(t), np.nan if spelling.fold(t) in blank else UNSEEN) for t in spellings],
        dtype=np.float64,
    )
    values[is_declared_missing(spellings, missing, column.edition)] = np.nan
    if (unseen := np.flatnonzero(values == UNSEEN)).size:
        counts = np.bincount(codes)
        least = max(_NOTABLE_ROWS, _NOTABLE_SHARE * len(codes)) if column.has_rare_levels else 1
        if found := {spellings[k].strip(): int(counts[k]) for k in unseen if counts[k] >= least}:
            warning = UnseenCategoryWarning(column.name, Counter(found), column.has_rare_levels)
            warnings.warn(warning, stacklevel=2)
    return values[codes]
