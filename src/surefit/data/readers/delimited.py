"""CSV and its relatives, with any separator."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, tee
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from surefit.data.readers.grid import HEAD_ROWS, ReadOptions, Row, tables_from_rows
from surefit.data.table import Table
from surefit.numerics.errors import MAX_CELL_CHARACTERS, InputError

_SEPARATORS = "\x01\t;|,"  # on a tie, the one least likely to occur inside a cell wins


def read_delimited(lines: Iterator[str], source: str, options: ReadOptions) -> Iterator[Table]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    head = list(islice(lines, 2 * HEAD_ROWS))
    declared = re.fullmatch(r'"?sep=(.)"?[,;\s]*', head[0], re.IGNORECASE) if head else None
    if declared:
        head[0] = "\n"
    separator = options.separator or (declared[1] if declared else _guess_separator(head))
    cursor = _Cursor(chain(head, lines), separator, _evidence(head, separator)[1], source)
    return tables_from_rows(
        cursor.rows(), source, options, separator=separator, shortcut=cursor.block
    )


class _Cursor:
    """Reads on a row at a time or, where the lines are plain, a block at a time."""

    def __init__(self, lines: Iterator[str], separator: str, width: int, source: str) -> None:
        self._lines, self._separator, self._source = lines, separator, source
        self._width = width  # of most rows
        self._put_back: deque[str] = deque()
        self._last_row, self._lines_read = 0, 0
        mark = f"\\x{{{ord(separator):x}}}"
        cell = rf'(?:"[^"\r\n]*"|(?:[^ "\r\n{mark}][^"\r\n{mark}]*)?)'
        self._plain = rf"\A(?:{cell}(?:{mark}{cell})*(?:\r?\n|\z))*\z"

    def _next_line(self) -> str | None:
        self._lines_read += 1
        return self._put_back.popleft() if self._put_back else next(self._lines, None)

    def _unread(self, line: str) -> None:
        self._lines_read -= 1
        self._put_back.appendleft(line)

    def _in_another_dialect(self, line: str) -> list[str] | None:
        """The row, if it has its width only when \\ escapes, or when quotes are plain text."""
        escapes = '\\"' in line or f"\\{self._separator}" in line
        is_tsv = self._separator in "\t|"
        if not (escapes or is_tsv) or self._split(line) is not None:
            return None
        cells = self._split(line, escapechar="\\") if escapes else None
        if cells is None and is_tsv and (cells := self._split(line, quoting=csv.QUOTE_NONE)):
            following = self._next_line() or ""
            self._unread(following)
            if following.strip() and following.count(self._separator) < self._width - 1:
                return None  # the quoted text goes on there
        return cells

    def _quoted_row(self, line: str) -> list[str]:
        """It may go on over several lines, and show only there that \\ escapes its quotes."""
        first, second = tee(chain([line], iter(self._next_line, None)))
        try:
            return next(reader := self._reader(first))
        except csv.Error:
            with suppress(csv.Error):
                cells = next(again := self._reader(second, escapechar="\\"))
                if len(cells) == self._width and again.line_num >= reader.line_num:
                    return cells
            raise

    def _split(self, line: str, **dialect: Any) -> list[str] | None:
        with suppress(csv.Error):
            cells = next(self._reader([line], **dialect))
            return cells if len(cells) == self._width else None
        return None

    def _reader(self, lines: Iterable[str], **dialect: Any) -> Any:
        return csv.reader(
            lines, delimiter=self._separator, skipinitialspace=True, strict=True, **dialect
        )

    def rows(self) -> Iterator[Row]:
        reader = self._reader(iter(self._next_line, None))
        try:
            while True:
                self._last_row = self._lines_read + 1
                if (line := self._next_line()) is None:
                    return
                is_plain = '"' not in line and "\\" not in line
                if is_plain:
                    self._unread(line)
                    cells = next(reader)
                else:
                    cells = self._in_another_dialect(line) or self._quoted_row(line)
                yield self._last_row, cells
        except csv.Error as error:
            if "field limit" in str(error):
                problem = (
                    f"a cell is over the limit of {MAX_CELL_CHARACTERS:,} characters. Shorten it"
                )
            else:
                problem = 'a quote is out of place. Inside quoted text, write each " as ""'
            where = f"In {self._source}, line {self._last_row}"
            raise InputError(f"{where}, {problem}, or close the quote.") from None

    def block(
        self, after_line: int, size: int, header: list[str]
    ) -> tuple[int, list[pa.Array]] | None:
        """The next lines' first number and columns, by Arrow's parser, if none needs clean-up."""
        if after_line != self._last_row or self._put_back or not self._separator.isascii():
            return None
        lines = list(islice(self._lines, size))
        columns = self._parse(lines, header) if lines else None
        if columns is None:
            self._put_back.extend(lines)
            return None
        self._lines_read = self._last_row = self._lines_read + len(lines)
        return self._lines_read - len(lines) + 1, columns

    def _parse(self, lines: list[str], header: list[str]) -> list[pa.Array] | None:
        joined = "".join(lines)
        text = pa.array([joined], pa.large_string())
        needs_a_look = any(character in joined for character in '" \r')
        if max(map(len, lines)) > MAX_CELL_CHARACTERS or (
            needs_a_look and not pc.match_substring_regex(text, self._plain)[0].as_py()
        ):
            return None
        names = list(map(str, range(len(header))))
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(text[0].as_buffer()),
                arrow_csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=text.nbytes
                ),
                arrow_csv.ParseOptions(delimiter=self._separator),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = [
            column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            for column in table.columns
        ]
        # A blank row, or the header again, shows in every column: one clean column rules it out.
        suspect = all(
            _holds_blank_or(name, cells) for name, cells in zip(header, columns, strict=True)
        )
        return None if suspect or len(table) != len(lines) else columns


def _holds_blank_or(name: str, cells: pa.Array) -> bool:
    odd = pa.array(["", name.strip()], cells.type)
    return pc.any(pc.is_in(pc.utf8_trim_whitespace(cells), odd)).as_py()


def _guess_separator(head: list[str]) -> str:
    """The separator that gives the most rows one width, of two cells or more."""
    best = max(_SEPARATORS, key=lambda separator: _evidence(head, separator))
    rows = _evidence(head, best)[0]
    if _evidence(head, " ")[0] > max(rows, 2):
        return " "
    return best if rows else ","


def _evidence(head: list[str], separator: str) -> tuple[int, int]:
    """How many rows have the commonest width, and that width."""
    found: list[int] = []
    with suppress(csv.Error):
        lines = (re.sub(r'\\"(?![,;\t|\r\n])', "", line) for line in head)  # escaped quotes
        for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            if any(cells):
                found.append(len(cells))
    if found[1:] and found[0] + 1 == found[1]:  # R writes no name for the column of row names
        found[0] += 1
    widths = Counter(found)
    rows = max((count for width, count in widths.items() if width > 1), default=0)
    if 2 * rows <= widths[1] or (separator == " " and len(widths) > 1):
        return 0, 0
    return rows, max((width for width in widths if widths[width] == rows), default=0)
