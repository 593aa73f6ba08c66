"""Decides what each column of a training table holds."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from surefit.data import mixed, numbers, spelling
from surefit.data.columns import (
    CATEGORY_KEYS,
    DURATIONS,
    EDITION,
    Column,
    category_cells,
    date_cells,
    date_order,
    decimal_error,
    filled_text,
    is_declared_missing,
    present,
    read_column,
    read_words,
)
from surefit.data.dates import ORDERS, WrittenDates, has_one_colon, read_durations
from surefit.data.identifiers import LEAST_ROWS_TO_JUDGE, identifier_reason
from surefit.data.numbers import WrittenNumbers, may_be_thousands, other_mark, plain_numbers
from surefit.data.privacy import LEAST_ROWS, inner_range
from surefit.data.table import Table
from surefit.data.words import Words, is_prose
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import quietly
from surefit.numerics.formatting import quoted
from surefit.numerics.results import Finding

RARE = "only rare values"
_FEW_CODES = 20
_MOST_UNITS = 5
_SAMPLE = 2000
_FIRST_DIGIT_DATE = 1_010_000
# A quick test before the slow ones: a cell has a digit, and is no code such as A11.
_VALUE = r"^(?:\d|[^A-Z\d]\D*\d|[A-Z]\D+\d|[PQ]\d)"
_LONGEST_EXACT = 2.0**53  # above it, a float cannot tell whole numbers apart


@dataclass
class Inference:
    """Infers the types of one table's columns, where the user has not given them."""

    table: Table
    categorical: Collection[str]
    numeric: Collection[str]
    include: Collection[str]
    missing: Sequence[str]
    decimal: str | None
    dates: str | None
    text: Collection[str] = ()
    reads_texts: bool = False
    notices: list[Finding] = field(default_factory=list)
    words: dict[str, Words] = field(default_factory=dict)  # of the text columns
    _parsed: dict[str, Floats] = field(default_factory=dict)  # so that no cell is parsed twice

    def column(self, name: str) -> tuple[Column, Floats]:
        """The column's type, and its values."""
        column = replace(self._typed(name), edition=EDITION)
        if column.has_order and self._is_mixed(column):
            column = replace(column, is_mixed=True, unit="s" * (column.style in DURATIONS))
            self._parsed.pop(name, None)
        style = self.dates if column.kind == "date" else self.decimal
        values = self._parsed.pop(name, None)
        if column.kind == "text":
            self.words[name] = read_words(self.table, name, self.missing)
            values = self.words[name].keys
        if values is None or np.isinf(values).any():
            with quietly():  # about the levels that were just pooled
                values = read_column(column, self.table, name, self.missing, style)
        known = present(values)
        if len(known) == 0:
            return Column(name, "unused", note="empty"), values
        if name not in self.include and (reason := self._names_rows(column, known)):
            if reason == "free text":
                self._warn(
                    "free_text",
                    f"Column {quoted(name)} was left out: it holds free text, and either the model "
                    "is a tree or an SVM, which read none, or its words do not bear on the target.",
                )
            elif reason != "nested":
                is_wordy = column.kind == "category" and " " in str(self.table.columns[name][0])
                remedy = argument("text" if is_wordy else "include", [name])
                self._warn(
                    "identifier_column",
                    f"Column {quoted(name)} was left out: it looks like {reason}, which says "
                    f"nothing about new rows. Pass {remedy} to use it.",
                )
            return Column(name, "unused", note=reason), values
        low, high = float(known.min()), float(known.max())
        if len(known) == len(values) and low == high:
            if column.has_rare_levels:
                self._warn(
                    "rare_levels",
                    f"Column {quoted(name)} was left out: no value of it is in {LEAST_ROWS} "
                    "training rows, and rarer ones are never kept.",
                )
                return Column(name, "unused", note=RARE), values
            if not column.is_mixed:
                return Column(name, "unused", note="constant"), values
        if column.kind == "number":
            extent = (low, high) if (low, high) == (0, 1) else inner_range(known)
            column = replace(column, extent=extent)
        return replace(column, note=""), values

    def parts(self, name: str) -> list[tuple[Column, Floats]]:
        """Like `column`. A mixed column is followed by its cells' kinds."""
        column, values = self.column(name)
        if not column.is_mixed:
            return [(column, values)]
        style = "duration" if column.style in DURATIONS else column.kind
        own = f"{name} (kind)"
        while own in self.table.columns:
            own += "'"
        kinds = Column(own, "category", style=style, edition=EDITION, part_of=name)
        cells = category_cells(kinds, self.table.columns[name], self.missing)
        kinds = _with_levels(kinds, _sizes(self._counts(cells), style))
        self._warn(
            "mixed_column",
            f"Column {quoted(name)} mixes {style}s with other values or units. Its {style}s are "
            f"learnt, and the rest as the categories of {quoted(own)}. If some mean a missing "
            f"value, pass them to {argument('missing')}.",
        )
        with quietly():
            return [(column, values), (kinds, read_column(kinds, self.table, name, self.missing))]

    def _warn(self, code: str, message: str) -> None:
        self.notices.append(Finding(code, message))

    def _typed(self, name: str) -> Column:
        """A declared type holds. Text is tried as numbers, dates, measures and durations."""
        if name in self.text and self.reads_texts:
            return Column(name, "text")
        cells = date_cells(self.table, name)
        kind = cells.type
        if pa.types.is_nested(kind) and name not in self.categorical:
            self._warn(
                "nested_column",
                f"Column {quoted(name)} holds nested lists or records, whose items are not "
                "learnt from. Give each item a column of its own.",
            )
        declared = pa.types.is_dictionary(kind) or pa.types.is_boolean(kind)
        if name in self.categorical or (declared and name not in self.numeric):
            return self._category(name)
        if pa.types.is_duration(kind):
            return Column(name, unit="s", style="duration")
        if pa.types.is_temporal(kind):
            return Column(name, "date", zoned=pa.types.is_timestamp(kind) and kind.tz is not None)
        if numbers.is_numeric_type(cells):
            is_long = (pc.max(cells).as_py() or 0) >= _FIRST_DIGIT_DATE
            if is_long and (dates := self._digit_dates(name, cells)):
                return dates
            is_code = not pa.types.is_floating(kind) and self._spells_codes(name, cells)
            return self._category(name) if is_code else Column(name)

        text = cells
        if self.missing or not spelling.is_text(cells) or (plain := plain_numbers(cells)) is None:
            text = filled_text(cells, self.missing, EDITION)
            plain = plain_numbers(text)
        is_long = plain is not None and np.any(plain >= _FIRST_DIGIT_DATE)
        if is_long and (dates := self._digit_dates(name, text)):
            return dates
        if plain is not None and self._spells_codes(name, text, plain):
            return self._category(name)
        if self.decimal != "," and plain is not None:
            is_settled = self.decimal or self.table.separator in (None, ",")
            if is_settled or not (may_be_thousands(text) and self.table.may_group_by_points):
                self._parsed[name] = plain
                return Column(name, style=".")
            return Column(name, style=self._marks(name, WrittenNumbers.of(text)))
        sample = text.drop_null().slice(0, _SAMPLE)
        may_be_value = spelling.flags(pc.match_substring_regex(sample, _VALUE))
        samples = [sample] if name in self.numeric or 2 * may_be_value.sum() > len(sample) else []
        if len(pc.unique(sample.filter(may_be_value))) > _FEW_CODES:
            samples.append(pc.unique(sample))  # a few words may fill most rows
        readers = self._numbers, self._dates, self._measures, self._durations
        for some, read_as in product(samples, readers):
            if column := read_as(name, text, some):
                return column
        return self._category(name)

    def _digit_dates(self, name: str, cells: pa.Array) -> Column | None:
        """Dates with no marks, such as 20221120 and 20112022."""
        for part in (cells.slice(0, 200), cells):
            text = filled_text(part, self.missing, EDITION)
            if name in self.numeric or not _all(text, r"^(?:\d{7,8}(?:\.0)?|\d{14})$"):
                return None
        days = pc.unique(text).drop_null()
        written = WrittenDates.of(days)
        if len(days) < 2 or all(np.isnan(written.seconds(order)).any() for order in ORDERS):
            return None
        return self._dates(name, text, days)

    def _is_mixed(self, column: Column) -> bool:
        """Whether too many cells are odd to be slips. Rows that are held out count too.

        That tells a model nothing about them, as the other outcome is a refusal.
        """
        table, name = self.table, column.name
        if table.whole is not None and name in table.whole.columns:
            table = table.whole
        elif name in self._parsed:
            return False
        cells = table.columns[name]
        if name in self.numeric or not spelling.is_text(cells) or name in table.date_formats:
            return False
        if column.kind == "number" and plain_numbers(cells) is not None:
            return False
        counts = pc.value_counts(cells)
        text = filled_text(counts.field("values"), self.missing, EDITION)
        if column.kind == "date":
            odd = ~WrittenDates.of(text).is_date & ~WrittenNumbers.of(text).is_number
        elif column.style in DURATIONS:
            odd = np.isnan(read_durations(text))
        else:
            has_words = numbers.is_word(column.unit)
            written = WrittenNumbers.with_words(text) if has_words else WrittenNumbers.of(text)
            odd = ~written.is_number | (written.not_in(column.unit) if column.unit else False)
        odd &= spelling.flags(text.is_valid())
        return bool(counts.field("counts").to_numpy()[odd].sum() >= mixed.LEAST_ODD_CELLS)

    def _spells_codes(self, name: str, cells: pa.Array, values: Floats | None = None) -> bool:
        """Whether reading these cells as numbers would merge ones that differ: 042 and 0042."""
        if name in self.numeric:
            return False
        typed = values is None
        values = numbers.typed_numbers(cells) if values is None else values
        if np.fmax.reduce(np.abs(values), initial=0) >= _LONGEST_EXACT:
            digits = pc.match_substring_regex(spelling.as_text(cells), r"^-?\d*$")
            return bool(pc.all(digits).as_py())
        if typed:
            return False
        head = cells.slice(0, 10 * _SAMPLE)
        text = pc.unique(head).drop_null()
        if len(text) > 0.6 * len(head):
            return False
        # A text file declares nothing, and there 3.1 and 3.10 are one number.
        padding = r"^0\d" if self.table.separator else r"^0\d|\.\d*[1-9]0+$"
        padded = spelling.flags(pc.match_substring_regex(text, padding))
        found = text.cast(pa.float64()).to_numpy()
        _, places, counts = np.unique(found, return_inverse=True, return_counts=True)
        return bool(np.any(padded & (counts[places] > 1)))

    def _numbers(self, name: str, text: pa.Array, sample: pa.Array) -> Column | None:
        if WrittenNumbers.of(sample).is_number.mean() <= 0.5:
            return None
        written = WrittenNumbers.of(text)
        stray = spelling.flags(text.is_valid()) & ~written.is_number
        if name not in self.numeric and _holds_codes(text, stray):
            return self._category(name)
        return self._with_unit(name, written)

    def _with_unit(self, name: str, written: WrittenNumbers) -> Column:
        units = written.unit_counts().most_common(1)
        return Column(name, unit=units[0][0] if units else "", style=self._marks(name, written))

    def _dates(self, name: str, text: pa.Array, sample: pa.Array) -> Column | None:
        first = sample.slice(0, 200)
        if (
            name in self.numeric
            or spelling.flags(pc.match_substring_regex(first, r"\d\d")).mean() <= 0.5
        ):
            return None  # trying the months of every language is slow
        if WrittenDates.of(first).is_date.mean() <= 0.5:
            return None
        written, filled = WrittenDates.of(text), spelling.flags(text.is_valid())
        if (stray := filled & ~written.is_date).any():
            odd = text.filter(stray)
            if not np.isnan(read_durations(odd)).any():  # 40:55 among 07:01
                return None
            seasons = pc.all(pc.match_substring_regex(odd, r"^\d+[-/]\d+$")).as_py()
            if seasons or _holds_codes(text, stray):
                return self._category(name)
        order = self.dates or date_order(self.table, name, written)
        zoned = np.unique(written.zoned(order or "dmy")[filled]).tolist()
        if not np.isnan((seconds := written.seconds(order or "dmy"))[filled]).any():
            self._parsed[name] = seconds
        return Column(name, "date", style=order, zoned=zoned[0] if len(zoned) == 1 else None)

    def _measures(self, name: str, text: pa.Array, sample: pa.Array) -> Column | None:
        """Numbers with a unit word, or with one of a few. 4G and 12A are codes."""
        if name in self.numeric:
            is_duration = not np.isnan(read_durations(sample)).any()
            return None if is_duration else self._with_unit(name, WrittenNumbers.with_words(text))
        written = WrittenNumbers.with_words(sample)
        if written.is_number.mean() < 0.9 or not (units := written.unit_counts()):
            return None
        unit = units.most_common(1)[0][0]
        odd = ~written.is_number | written.not_in(unit)
        if pc.count_distinct(sample).as_py() <= _FEW_CODES:
            spaced = pc.any(pc.match_substring_regex(sample, r"\d\pZ")).as_py()
            if odd.any() or not (spaced or (len(unit) > 1 and unit.islower())):
                return None
        elif odd.mean() > 0.05:
            keys = set(map(numbers.unit_key, units))
            are_letters = all(len(word) == 1 and word.isupper() for word in units)
            are_codes = len(keys) > _MOST_UNITS or (are_letters and not keys <= {"k", "M", "b"})
            if are_codes or np.isnan(read_durations(sample)).mean() <= 0.1:
                return None
        written = WrittenNumbers.with_words(text)
        if written.not_in(unit).any() and not np.isnan(read_durations(text.drop_null())).any():
            return None
        return self._with_unit(name, written)

    def _durations(self, name: str, text: pa.Array, sample: pa.Array) -> Column | None:
        if np.isnan(read_durations(sample)).mean() > 0.1:
            return None
        filled = spelling.flags(text.is_valid())
        if _holds_codes(text, filled & np.isnan(read_durations(text))):
            return None
        return Column(
            name, unit="s", style="m:ss" if has_one_colon(text)[filled].all() else "duration"
        )

    def _marks(self, name: str, written: WrittenNumbers) -> str:
        """The decimal mark, followed by the thousands separator if the column has one."""
        proofs = {mark: written.only_under(mark).sum() for mark in ".,"}
        if self.decimal or any(proofs.values()):
            mark = self.decimal or max(proofs, key=proofs.__getitem__)
        elif len(self.table.decimal_marks) == 1:
            mark = self.table.decimal_marks[0]
        elif (doubtful := written.doubtful()).any():
            raise decimal_error(self.table, name, doubtful)
        else:
            mark = "."
        grouped = pc.any(pc.match_substring(written.digits, other_mark(mark))).as_py()
        return mark + other_mark(mark) if grouped else mark

    def _counts(self, cells: pa.Array) -> Counter[str]:
        """The rows of each spelling."""
        spellings, codes = spelling.distinct(cells)
        counts: Counter[str] = Counter()
        given = ~is_declared_missing(spellings, self.missing, EDITION)
        for text, count in compress(
            zip(spellings, np.bincount(codes).tolist(), strict=True), given
        ):
            counts[spelling.tidy(text)] += count
        del counts[""]
        return counts

    def _category(self, name: str) -> Column:
        counts = self._counts(cells := self.table.columns[name])
        is_text = name in self.text or (spelling.is_text(cells) and is_prose(name, counts))
        if is_text and self.reads_texts and name not in self.categorical:
            return Column(name, "text")
        blank = spelling.MISSING - ({"na"} if spelling.na_is_a_code(counts) else set())
        words = sorted(text for text in counts if text.casefold() not in blank)
        style = _category_style(words)
        if pa.types.is_dictionary(cells.type):
            if len(words) < len(counts):
                style, words = "declared", sorted(counts)
            elif len(set(map(CATEGORY_KEYS[style], words))) < len(words):
                style = "exact"
        sizes, note = _sizes({text: counts[text] for text in words}, style), ""
        # Where most cells are blank, being filled says much, and few rows have shown few repeats.
        distinct = 0.9 if 2 * sum(sizes.values()) < len(cells) and not is_text else 0.6
        if len(sizes) >= LEAST_ROWS_TO_JUDGE and len(sizes) > distinct * sum(sizes.values()):
            note = "free text" if is_text else "an identifier"
            note = "nested" if pa.types.is_nested(cells.type) else note
        if note and name not in self.include:
            self._parsed[name], sizes = np.zeros(len(cells)), {}
        return _with_levels(Column(name, "category", style=style, note=note), sizes)

    def _names_rows(self, column: Column, values: Floats) -> str:
        """Why the column seems to name rows, not describe them, or "" if it does not."""
        if column.kind != "number":
            return column.note
        return identifier_reason(column.name, values) if len(self.table.columns) > 1 else ""


def _all(text: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(text, pattern), min_count=0).as_py())


def _holds_codes(text: pa.Array, stray: Array) -> bool:
    """Whether text among a few numbers or dates is one of their codes, as 4+ is."""
    if not stray.any() or pc.count_distinct(text).as_py() > _FEW_CODES:
        return False
    counts, rows = Counter(text.filter(stray).to_pylist()), len(text) - text.null_count
    return max(counts.values()) >= max(3, 0.01 * rows)


def _sizes(counts: Mapping[str, int], style: str) -> dict[str, int]:
    """The rows of each category, under its commonest spelling."""
    alike: dict[str, Counter[str]] = defaultdict(Counter)
    for text in sorted(counts):
        alike[CATEGORY_KEYS[style](text)][text] = counts[text]
    return {group.most_common(1)[0][0]: group.total() for group in alike.values()}


def _with_levels(column: Column, sizes: Mapping[str, int]) -> Column:
    levels = sorted((text for text in sizes if sizes[text] >= LEAST_ROWS), key=_natural_order)
    return replace(column, levels=tuple(levels), has_rare_levels=len(levels) < len(sizes))


def _category_style(words: list[str]) -> str:
    """The loosest comparison of spellings that keeps apart what was meant to differ."""
    if set(map(spelling.truth, words)) in ({"0", "1"}, {"1"}):  # a box may be ticked or empty
        return "boolean"
    letters = [text for text in words if len(text) == 1]
    if len(set(map(str.casefold, letters))) < len(letters):  # codes a and A may differ
        return "exact"
    digits = [text for text in words if text.isdigit()]
    return "codes" if len(set(map(spelling.fold_code, digits))) < len(digits) else ""


def _natural_order(level: str) -> list[tuple[int, str]]:
    """Sorts A2 before A10, whatever the case."""
    parts = re.split(r"([0-9]+)", level.casefold())
    key = [(len(part) if index % 2 else 0, part) for index, part in enumerate(parts)]
    return [*key, (0, level)]
