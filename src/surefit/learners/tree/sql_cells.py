"""SQL that reads a column's raw cells as training did. SQLite and DuckDB both understand it."""

import math
import sqlite3
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any

from surefit.data import numbers, spelling
from surefit.data.columns import CATEGORY_KEYS, DURATIONS, Column
from surefit.data.dataset import Feature
from surefit.learners.tree.term import moment_text, number_text
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import quoted

_TRUTHS = ("true", "false", "t", "f", "yes", "no", "y", "n")
MOST_CHANGES = 22  # SQLite's parser takes only so many calls within calls
_SPACES = "\t\xa0"


class Cells:
    """One column. Only a `Column`, which an encoder read, may be spelled in several ways."""

    def __init__(
        self,
        feature: Feature,
        missing: Sequence[str] = (),
        table: str = "",
        reads_zones: bool = False,
    ) -> None:
        self._feature, self._missing = feature, missing
        self._style, self._zoned, header = None, feature.unit == "UTC", None
        if isinstance(feature, Column):
            self._style, header = feature.style, feature.header
            self._zoned |= bool(feature.zoned)
        if header is not None and (not header or header != header.strip()):
            raise InputError(
                f"The file names a column {header!r}. Databases differ on blank names, and on "
                "spaces around a name. Correct the header, and fit again."
            )
        self._name = table + quote(header or feature.name, '"')
        self._text = f"CAST({self._name} AS TEXT)"
        self._double = f"CAST({self._name} AS DOUBLE PRECISION)"
        self._zoned &= not reads_zones
        if problem := self._beyond_sql():
            raise InputError(
                f"Column {quoted(feature.name)} holds {problem[0]}, which databases compare in "
                f"different ways. Convert it to {problem[1]}, and fit again."
            )

    def _beyond_sql(self) -> tuple[str, str] | None:
        if self._style in DURATIONS or (self._style is None and self._feature.unit == "s"):
            return "durations", "a number of seconds"
        if self._feature.kind != "date":
            return None
        if self._zoned:
            return "times with a zone", "times without one"
        return ("dates with the year last", "dates such as 2024-01-31") if self._style else None

    def unreadable(self) -> str | None:
        """Marks text that SQLite would compare, in silence, as if it were a number or a date."""
        if self._feature.kind == "date":
            known = (f"{self._text} NOT LIKE '{start}%'" for start in ("____-__-__", "__:__"))
            return f"({' AND '.join([*known, f'NOT {self.is_missing()}'])})"
        is_written = self._style is not None or self._feature.unit
        return self._is_no_number() if self._feature.kind == "number" and is_written else None

    def _is_no_number(self) -> str:
        # SQLite compares a long integer exactly, and so finds it unlike its double.
        return f"({self._name} <> {self._double} AND ABS({self._double}) < 9e15)"

    def is_gap(self) -> str:
        """Like `is_missing`, and true of a word such as NA among numbers that are kept as text."""
        if self._feature.kind != "number":
            return self.is_missing()
        words = sorted(spelling.MISSING_NUMBER | set(map(spelling.fold, self._missing)))
        return f"COALESCE({self._tidied(words, folded=True)}, '') IN ({_listing(words)})"

    def stray(self) -> str:
        return f"CASE WHEN {self.is_gap()} THEN FALSE ELSE {self._is_no_number()} END"

    def cell(self) -> str:
        """A number as a double, and a date or a category that an encoder read as text."""
        if self._feature.kind == "number":
            return self._number(map(float, numbers.missing_codes(self._missing)), self._double)
        is_typed = self._feature.kind == "category" and self._style is None
        return self._name if is_typed else self._text

    def changes(self) -> list[tuple[str, str]]:
        """What to replace in a category's `cell` before asking for its `code`."""
        if self._style is None:
            return []
        return _changes([*self._codes(), *self._feature.levels], self._folds)

    def code(self, cell: str) -> str:
        key = cell if self._style is None else _trimmed(cell, self._folds)
        whens = "".join(f" WHEN {literal(w)} THEN {code}" for w, code in self._codes().items())
        return f"CASE WHEN {cell} IS NOT NULL THEN CASE {key}{whens} ELSE -1 END END"

    def _codes(self) -> dict[Any, int]:
        levels = list(enumerate(self._feature.levels))
        if self._style is None:
            return {level: code for code, level in levels}
        return {word: code for code, level in levels for word in sorted(self._spellings(level))}

    @cached_property
    def _widths(self) -> set[int]:
        return {2, *(len(level) for level in self._feature.levels if level.startswith("0"))}

    @property
    def _folds(self) -> bool:
        return CATEGORY_KEYS[self._style or ""] is not spelling.tidy

    def is_missing(self) -> str:
        if self._style is None:
            return f"{self._name} IS NULL"
        kind, codes = self._feature.kind, list(map(float, numbers.missing_codes(self._missing)))
        if kind == "number":
            return f"{self._number(codes, self._double)} IS NULL"
        blank = spelling.MISSING_NUMBER if kind == "date" else spelling.MISSING
        blank = frozenset({""}) if self._style == "declared" else blank
        words = set(blank) - set(map(spelling.fold, self._feature.levels))
        words |= {*map(spelling.fold, self._missing), *map(repr, codes), *map(number_text, codes)}
        return f"COALESCE({self._tidied(words, folded=True)}, '') IN ({_listing(sorted(words))})"

    def at_most(self, limit: float) -> str:
        moment = moment_text(limit) if self._feature.kind == "date" else None
        if not moment:
            codes = map(float, numbers.missing_codes(self._missing))
            cell = self._name if self._style is None else self._double  # SQLite may hold it as text
            return f"{self._number(codes, cell)} <= {literal(limit)}"
        moment = moment.removeprefix("1970-01-01 ") if 0 <= limit < 86400 else moment
        moment += "999" if "." in moment else ".000000999"  # however many digits the cells have
        test = f"REPLACE({self._text}, 'T', ' ') <= '{moment}'"
        return test if self._style is None else f"{test} AND NOT {self.is_missing()}"

    def among(self, levels: Sequence[Any]) -> str:
        if self._style is None:
            return f"{self._name} IN ({_listing(levels)})"
        words = sorted({word for level in levels for word in self._spellings(level)})
        return f"{self._tidied([*words, *levels], self._folds)} IN ({_listing(words)})"

    def _number(self, missing_codes: Iterable[float], cell: str) -> str:
        for code in missing_codes:
            cell = f"NULLIF({cell}, {literal(code)})"
        return cell

    def _spellings(self, level: str) -> set[str]:
        """What `_tidied` may make of a cell of this category."""
        to_key = CATEGORY_KEYS[self._style or ""]
        key = to_key(level)
        tried = {key, f"{key}.0", f"{key}.00", f"+{key}", *map(key.zfill, self._widths)}
        tried |= {*_TRUTHS, spelling.fold(level) if self._folds else level}
        return {word for word in tried if to_key(word) == key}

    def _tidied(self, words: Iterable[str], folded: bool) -> str:
        if len(changes := _changes(words, folded)) > MOST_CHANGES:
            raise InputError(
                f"Column {quoted(self._feature.name)} has more letters outside English than one "
                "expression can match in either case. Use surefit export --to sql."
            )
        return _trimmed(replaced(self._text, changes), folded)


def _changes(words: Iterable[str], folded: bool) -> list[tuple[str, str]]:
    """With `_trimmed`, they do as `spelling.tidy` or `fold`, as far as these words need."""
    letters, changes = set("".join(w + "ß" * ("ss" in w and folded) for w in words)), {}
    for letter in sorted(letters):
        for case in {letter, letter.upper(), letter.lower()} if folded else {letter}:
            for form in (unicodedata.normalize("NFD", case), case):
                plain = case.casefold() if folded else case
                if not form.isascii() and form != plain:  # SQLite's LOWER knows only ASCII
                    changes[form] = plain
    steps = sorted(changes.items(), key=lambda change: (-len(change[0]), change))
    if " " in letters:  # the last three shorten a run of up to seven spaces to one
        steps += [(run, " ") for run in (*_SPACES, "   ", "  ", "  ")]
    return steps


def replaced(cell: str, changes: Iterable[tuple[str, str]]) -> str:
    for old, new in changes:
        cell = f"REPLACE({cell}, {literal(old)}, {literal(new)})"
    return cell


def _trimmed(cell: str, folded: bool) -> str:
    cell = f"TRIM({cell}, ' {_SPACES}')"
    return f"LOWER({cell})" if folded else cell


def _listing(values: Iterable[Any]) -> str:
    return ", ".join(map(literal, values))


def quote(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(
            f"SQL cannot hold the NUL character in {text!r}. Rename it, and fit again."
        )
    return mark + text.replace(mark, 2 * mark) + mark


def literal(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float):
        return quote(str(value), "'")
    text = number_text(value) if abs(value) < 2**53 else repr(value)
    with closing(sqlite3.connect(":memory:")) as parser:
        if isinstance(value, int) or parser.execute(f"SELECT {text}").fetchone()[0] == value:
            # DuckDB reads a plain decimal as a DECIMAL, and rounds a long one twice.
            return f"{text}e0" if len(text) > 15 and "." in text and "e" not in text else text
    # SQLite misreads some decimals in the last bit, which would send a row the wrong way.
    fraction, exponent = math.frexp(value)
    exponent -= 53
    powers = [60] * (abs(exponent) // 60) + [abs(exponent) % 60]
    scaling = "".join(f" {'*' if exponent > 0 else '/'} {2**power}" for power in powers)
    return f"(CAST({int(fraction * 2**53)} AS DOUBLE PRECISION){scaling})"
