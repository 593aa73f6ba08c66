"""Decides what each column of a training table holds."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from surefit.core.coding import LEAST_ROWS_TO_JUDGE, identifier_reason
from surefit.core.data import Array, Floats, Record, notice
from surefit.core.words import counted, quoted
from surefit.tables import spelling
from surefit.tables.columns import (
    Column,
    date_order,
    decimal_error,
    is_numeric_type,
    present,
    read_column,
    stray_text_error,
)
from surefit.tables.dates import ORDERS, read_dates
from surefit.tables.numbers import WrittenNumbers, may_be_thousands, other_mark, plain_numbers
from surefit.tables.table import Table

MAX_LEVELS = 100
_FEW_CODES = 20


@dataclass
class Inference:
    """One table's columns, as far as the user has not settled them."""

    table: Table
    categorical: Collection[str]
    numeric: Collection[str]
    include: Collection[str]
    missing: Sequence[str]
    decimal: str | None
    dates: str | None
    notices: list[Record] = field(default_factory=list)
    _parsed: dict[str, Floats] = field(default_factory=dict)  # so that no cell is parsed twice

    def column(self, name: str) -> tuple[Column, Floats]:
        """The column's type, and its values."""
        column = self._typed(name)
        style = self.dates if column.kind == "date" else self.decimal
        values = self._parsed.pop(name, None)
        if values is None or np.isinf(values).any():
            values = read_column(column, self.table, name, self.missing, style)
        known = present(values)
        if len(known) == 0:
            return Column(name, "unused", note="empty"), values
        if name not in self.include and (reason := self._names_rows(column, known)):
            code = "free_text" if reason == "free text" else "identifier_column"
            self._warn(
                code,
                f"Column {quoted(name)} was left out: it looks like {reason}, which says nothing "
                f"about new rows. Pass --include {quoted(name)} to use it.",
            )
            return Column(name, "unused", note=reason), values
        if len(known) == len(values) and known.min() == known.max():
            return Column(name, "unused", note="constant"), values
        if column.has_rare_levels:
            self._warn(
                "many_categories",
                f"Column {quoted(name)} has very many categories. The model knows the "
                f"{len(column.levels)} most frequent, and treats the rest alike.",
            )
        return replace(column, note=""), values

    def _warn(self, code: str, message: str) -> None:
        self.notices.append(notice(code, message))

    def _typed(self, name: str) -> Column:
        cells = self.table.columns[name]
        declared = pa.types.is_dictionary(cells.type) or pa.types.is_boolean(cells.type)
        if name in self.categorical or (declared and name not in self.numeric):
            return self._category(name)
        if is_numeric_type(cells):
            return Column(name)
        if pa.types.is_temporal(cells.type):
            return Column(name, "date")

        text = cells
        if self.missing or not spelling.is_text(cells) or (plain := plain_numbers(cells)) is None:
            text = spelling.blank_out(cells, self.missing)
            plain = plain_numbers(text)
        if self.decimal != "," and plain is not None:
            certain = self.decimal or self.table.separator != ";" or not may_be_thousands(text)
            if certain:
                self._parsed[name] = plain
            return Column(
                name, style="." if certain else self._marks(name, WrittenNumbers.of(text))
            )

        filled = spelling.flags(text.is_valid())
        sample = text.drop_null().slice(0, 2000)
        if name in self.numeric or WrittenNumbers.of(sample).is_number.mean() > 0.5:
            written = WrittenNumbers.of(text)
            stray = filled & ~written.is_number
            if name in self.numeric or not self._holds_codes(name, text, stray, "a number"):
                units = Counter(written.units.drop_null().to_pylist()).most_common(1)
                return Column(
                    name, unit=units[0][0] if units else "", style=self._marks(name, written)
                )
        elif _is_date(sample).mean() > 0.5 and not self._holds_codes(
            name, text, filled & ~_is_date(text), "a date"
        ):
            return Column(name, "date", style=self.dates or date_order(self.table, name, text))
        return self._category(name)

    def _holds_codes(self, name: str, text: pa.Array, stray: Array, expected: str) -> bool:
        """Whether text among numbers or dates is part of a code, as 4+ is, and not a slip."""
        if not stray.any():
            return False
        counts = Counter(text.filter(stray).to_pylist())
        rows = len(text) - text.null_count
        frequent = max(counts.values()) >= max(3, 0.01 * rows)
        if frequent and pc.count_distinct(text).as_py() <= _FEW_CODES:
            return True
        if len(counts) < 10 or counts.total() < 0.1 * rows:
            raise stray_text_error(self.table, name, stray, expected)
        self._warn(
            "mixed_column",
            f"Column {quoted(name)} was read as categories, because "
            f"{counted(counts.total(), 'cell')}, such as {quoted(next(iter(counts)))}, "
            f"are not {expected}.",
        )
        return True

    def _marks(self, name: str, written: WrittenNumbers) -> str:
        """The decimal mark, followed by the thousands separator if the column has one."""
        proofs = {mark: written.only_under(mark).sum() for mark in ".,"}
        if self.decimal or any(proofs.values()):
            mark = self.decimal or max(proofs, key=proofs.__getitem__)
        elif len(self._marks_elsewhere) == 1:
            mark = self._marks_elsewhere[0]
        elif (doubtful := written.doubtful()).any():
            raise decimal_error(self.table, name, doubtful)
        else:
            mark = "."
        grouped = pc.any(pc.match_substring(written.digits, other_mark(mark))).as_py()
        return mark + other_mark(mark) if grouped else mark

    @cached_property
    def _marks_elsewhere(self) -> list[str]:
        columns = [c for c in self.table.columns.values() if spelling.is_text(c)]
        samples = [spelling.blank_out(cells.slice(0, 500), self.missing) for cells in columns]
        written = [(WrittenNumbers.of(s), len(s) - s.null_count) for s in samples]
        numeric = [w for w, size in written if w.is_number.sum() == size]
        return [mark for mark in ".," if any(w.only_under(mark).any() for w in numeric)]

    def _category(self, name: str) -> Column:
        spellings, codes = spelling.distinct(self.table.columns[name])
        counts: Counter[str] = Counter()
        for text, count in zip(spellings, np.bincount(codes).tolist(), strict=True):
            counts[spelling.tidy(text)] += count
        blank = spelling.MISSING - ({"na"} if spelling.na_is_a_code(counts) else set())
        blank |= set(map(spelling.fold, self.missing))
        letters = [text for text in counts if len(text) == 1]
        exact = len(set(map(str.casefold, letters))) < len(letters)  # codes a and A may differ
        alike: dict[str, Counter[str]] = defaultdict(Counter)
        for text, count in sorted(counts.items()):
            if text.casefold() not in blank:
                alike[text if exact else spelling.fold_code(text)][text] = count
        sizes = {group.most_common(1)[0][0]: group.total() for group in alike.values()}
        levels = sorted(sizes, key=lambda level: -sizes[level])[:MAX_LEVELS]
        column = Column(
            name,
            "category",
            tuple(sorted(levels, key=_natural_order)),
            style="exact" if exact else "",
        )
        if len(sizes) >= LEAST_ROWS_TO_JUDGE and len(sizes) > 0.6 * sum(sizes.values()):
            wordy = np.mean([level.count(" ") for level in levels]) >= 3
            column = replace(column, note="free text" if wordy else "an identifier")
        return replace(column, has_rare_levels=len(levels) < len(sizes))

    def _names_rows(self, column: Column, values: Floats) -> str:
        """Why the column seems to name rows, not describe them, or "" if it does not."""
        if column.kind != "number":
            return column.note
        return identifier_reason(column.name, values) if len(self.table.columns) > 1 else ""


def _is_date(text: pa.Array) -> Array:
    return ~np.isnan(np.fmax(*(read_dates(text, order) for order in ORDERS)))


def _natural_order(level: str) -> list[tuple[int, str]]:
    """Sorts A2 before A10, whatever the case."""
    parts = re.split(r"([0-9]+)", level.casefold())
    key = [(len(part) if index % 2 else 0, part) for index, part in enumerate(parts)]
    return [*key, (0, level)]
