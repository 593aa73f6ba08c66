"""SQL that reads a column's raw cells as training did."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from string import ascii_lowercase
from typing import Any

from surefit.data import numbers, spelling
from surefit.data.columns import (
    CATEGORY_KEYS,
    DURATIONS,
    Column,
    header_of,
    is_mixed,
    require_plain_mix,
    source_of,
)
from surefit.data.dataset import UNSEEN, Feature
from surefit.model import sql_parsing as parsing
from surefit.model.sql_text import Scalar, case, literal, quote, sql, stored
from surefit.numerics.arrays import Floats
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import quoted

_TRUTHS = ("true", "false", "t", "f", "yes", "no", "y", "n")
_MOST_CHANGES = 22  # SQLite's parser takes only so many calls within calls
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_800  # of the years 1 to 9999
_SPACES = "\t\n\r\xa0"  # one expression has room for the commonest only
_ALL_SPACES = "".join(c for c in map(chr, range(0x3001)) if c.isspace() and c != " ")


class SqlColumn:
    """One column. Only a `Column`, which an encoder read, may be spelled in several ways.

    A query `in_steps` uses `read` and `stray`. A lone expression uses `test` and `unreadable`.
    """

    def __init__(
        self, feature: Feature, missing: Sequence[str], table: str, in_steps: bool = False
    ) -> None:
        self._feature, self._missing = feature, missing
        self._missing_codes = list(map(float, numbers.missing_codes(missing)))
        self._style, self._zoned, header = None, feature.unit == "UTC", None
        if isinstance(feature, Column):
            self._style, header = feature.style, feature.header
            self._zoned |= bool(feature.zoned)
        if header is not None and (not header or header != header.strip()):
            raise InputError(
                f"The file names a column {header!r}. Databases differ on blank names, and on "
                "spaces around a name. Correct the header, and fit again."
            )
        self._name = (f"{table}." if table else "") + quote(header_of(feature), '"')
        self._text = f"CAST({self._name} AS TEXT)"
        self._double = f"CAST({self._name} AS DOUBLE PRECISION)"
        require_plain_mix(feature)
        if is_mixed(feature) and not in_steps:
            raise InputError(
                f"Column {quoted(source_of(feature))} mixes numbers with words, which one "
                "expression cannot part. Export a whole query to SQL."
            )
        if problem := self._beyond_sql(in_steps):
            raise InputError(
                f"Column {quoted(feature.name)} holds {problem[0]}, which databases compare in "
                f"different ways. Convert it to {problem[1]}, and fit again"
                f"{'' if in_steps else ', or export a whole query to SQL'}."
            )

    def _beyond_sql(self, in_steps: bool) -> tuple[str, str] | None:
        if in_steps and self._style is not None:
            return None
        if self._style in DURATIONS or (self._style is None and self._feature.unit == "s"):
            return "durations", "a number of seconds"
        if self._feature.kind != "date":
            return None
        if self._zoned and not in_steps:
            return "times with a zone", "times without one"
        return ("dates with the year last", "dates such as 2024-01-31") if self._style else None

    def test(self, threshold: float, codes: Floats, missing_yes: bool) -> str:
        """Whether a tree's split answers yes."""
        if threshold == math.inf:
            return f"NOT ({self._is_missing()})"
        if math.isfinite(threshold):
            test = self._at_most(float(threshold))
        elif len(codes):
            test = self._among([self._feature.levels[int(code)] for code in codes])
        else:
            return self._is_missing()
        return f"({test} OR {self._is_missing()})" if missing_yes else test

    def unreadable(self) -> str | None:
        """Marks text that SQLite would compare, in silence, as if it were a number or a date."""
        if self._feature.kind == "date":
            known = (f"{self._text} NOT LIKE '{start}%'" for start in ("____-__-__", "__:__"))
            return f"({' AND '.join([*known, f'NOT {self._is_missing()}'])})"
        is_written = self._style is not None or self._feature.unit
        return self._is_no_number() if self._feature.kind == "number" and is_written else None

    def _is_no_number(self) -> str:
        # SQLite compares a long integer exactly, and so finds it unlike its double.
        return f"({self._name} <> {self._double} AND ABS({self._double}) < 9e15)"

    def read(self) -> tuple[Scalar, Scalar | None]:
        """A number, seconds or a category's code, and any test for text that it cannot read."""
        kind, cell = self._feature.kind, self._text
        if is_mixed(self._feature):
            return self._read_mixed()
        if kind == "number" and not self._is_written:
            cell = self._number(self._double)
        elif kind == "category" and self._style is None:
            cell = self._name
        value = Scalar([f"CASE WHEN NOT ({self._is_gap()}) THEN {cell} END"], stored=True)
        if kind == "date":
            iso = parsing.with_year_first(value, self._style) if self._style else value
            return parsing.date_seconds(iso)
        if self._style in DURATIONS:
            return parsing.duration_seconds(value)
        if self._is_written:
            number, doubt = parsing.measure(value, self._feature.unit, self._style == ".,")
            return sql(self._number("{0}"), number), doubt
        return self._code(value) if kind == "category" else value, None

    @property
    def _is_written(self) -> bool:
        """Whether it is a number that training read from more than its digits."""
        has_unit = self._style == "." and bool(self._feature.unit)
        return self._feature.kind == "number" and (has_unit or self._style in (".,", *DURATIONS))

    def _read_mixed(self) -> tuple[Scalar, Scalar | None]:
        """A unit may follow a plain number. Other cells that start like one are in doubt."""
        text = stored(f"CASE WHEN NOT ({self._is_gap()}) THEN TRIM({self._text}) END")
        rest = stored(sql("LTRIM(LTRIM({0}, '+-'), '0123456789.')", text))
        head = stored(sql("SUBSTR({0}, 1, LENGTH({0}) - LENGTH({1}))", text, rest))
        test = f"({{0}} AND LTRIM(LOWER({{1}}), '{ascii_lowercase} /') = '')"
        is_number = stored(sql(test, parsing.is_decimal(head), rest))
        if self._feature.kind == "number":
            return sql(
                self._number("CASE WHEN {0} THEN CAST({1} AS DOUBLE PRECISION) END"),
                is_number,
                head,
            ), None
        kind = sql(
            "CASE WHEN NOT {0} THEN {1} WHEN {2} = '' THEN 'number' ELSE {2} END",
            is_number,
            text,
            rest,
        )
        code = stored(self._code(stored(kind)))
        doubt = "(NOT {0} AND {1} < 0 AND LTRIM(SUBSTR({2}, 1, 1), '0123456789.+-($€£') = '')"
        return code, stored(sql(doubt, is_number, code, text))

    def stray(self) -> str | None:
        """Marks text among numbers that is neither a number nor a gap."""
        if self._feature.kind != "number" or is_mixed(self._feature) or self._is_written:
            return None
        return f"CASE WHEN {self._is_gap()} THEN FALSE ELSE {self._is_no_number()} END"

    def _is_gap(self) -> str:
        """Like `_is_missing`, and true of a word such as NA among numbers that are kept as text."""
        if self._feature.kind != "number":
            return self._is_missing()
        words = sorted(spelling.MISSING_NUMBER | set(map(spelling.fold, self._missing)))
        return f"COALESCE({self._tidied(words, folded=True)}, '') IN ({_listing(words)})"

    def _code(self, cell: Scalar) -> Scalar:
        key, codes = cell, self._codes()
        if self._style is not None:
            changes = _changes([*codes, *self._feature.levels], self._folds, _ALL_SPACES)
            for start in range(0, len(changes), _MOST_CHANGES):
                some = changes[start : start + _MOST_CHANGES]
                ends = "".join(f", {literal(old)}, {literal(new)})" for old, new in some)
                cell = Scalar(["REPLACE(" * len(some), cell, ends], stored=True)
            key = sql(_trimmed("{0}", self._folds, _ALL_SPACES), cell)
        code = case(((literal(word), float(code)) for word, code in codes.items()), UNSEEN, of=key)
        return sql("CASE WHEN {0} IS NOT NULL THEN {1} END", cell, code)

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

    def _is_missing(self) -> str:
        if self._style is None:
            return f"{self._name} IS NULL"
        kind, codes = self._feature.kind, self._missing_codes
        if kind == "number":
            return f"{self._number(self._double)} IS NULL"
        blank = spelling.MISSING_NUMBER if kind == "date" else spelling.MISSING
        blank = frozenset({""}) if self._style == "declared" else blank
        words = set(blank) - set(map(spelling.fold, self._feature.levels))
        words |= {*map(spelling.fold, self._missing), *map(repr, codes)}
        words |= {repr(code).removesuffix(".0") for code in codes}
        return f"COALESCE({self._tidied(words, folded=True)}, '') IN ({_listing(sorted(words))})"

    def _at_most(self, limit: float) -> str:
        if self._feature.kind != "date" or not _FIRST_SECOND <= limit < _LAST_SECOND:
            cell = self._name if self._style is None else self._double  # SQLite may hold it as text
            return f"{self._number(cell)} <= {literal(limit)}"
        moment = (datetime(1970, 1, 1) + timedelta(seconds=limit)).isoformat(" ")
        moment = moment.removeprefix("1970-01-01 ") if 0 <= limit < 86400 else moment
        moment += "999" if "." in moment else ".000000999"  # however many digits the cells have
        test = f"REPLACE({self._text}, 'T', ' ') <= '{moment}'"
        return test if self._style is None else f"{test} AND NOT {self._is_missing()}"

    def _among(self, levels: Sequence[Any]) -> str:
        if self._style is None:
            return f"{self._name} IN ({_listing(levels)})"
        words = sorted({word for level in levels for word in self._spellings(level)})
        return f"{self._tidied([*words, *levels], self._folds)} IN ({_listing(words)})"

    def _number(self, cell: str) -> str:
        for code in self._missing_codes:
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
        if len(changes := _changes(words, folded)) > _MOST_CHANGES:
            raise InputError(
                f"Column {quoted(self._feature.name)} has more letters outside English than one "
                "expression can match in either case. Export a whole query to SQL."
            )
        cell = self._text
        for old, new in changes:
            cell = f"REPLACE({cell}, {literal(old)}, {literal(new)})"
        return _trimmed(cell, folded)


def _changes(words: Iterable[str], folded: bool, spaces: str = _SPACES) -> list[tuple[str, str]]:
    """With `_trimmed`, they do as `spelling.tidy` or `fold`, as far as these words need."""
    letters, changes = set("".join(w + "ß" * ("ss" in w and folded) for w in words)), {}
    for letter in sorted(letters):
        for cased in {letter, letter.upper(), letter.lower()} if folded else {letter}:
            for form in (unicodedata.normalize("NFD", cased), cased):
                plain = cased.casefold() if folded else cased
                if not form.isascii() and form != plain:  # SQLite's LOWER knows only ASCII
                    changes[form] = plain
    steps = sorted(changes.items(), key=lambda change: (-len(change[0]), change))
    if " " in letters:  # the last three shorten a run of up to seven spaces to one
        steps += [(run, " ") for run in (*spaces, "   ", "  ", "  ")]
    return steps


def _trimmed(cell: str, folded: bool, spaces: str = _SPACES) -> str:
    cell = f"TRIM({cell}, ' {spaces}')"
    return f"LOWER({cell})" if folded else cell


def _listing(values: Iterable[Any]) -> str:
    return ", ".join(map(literal, values))
