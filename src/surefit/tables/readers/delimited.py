"""CSV and its relatives, with any separator."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from surefit.core.errors import InputError
from surefit.core.limits import MAX_CELL_CHARACTERS
from surefit.tables.readers.grid import HEAD_ROWS, Row, tables_from_rows
from surefit.tables.readers.options import ReadOptions
from surefit.tables.table import Table

_SEPARATORS = "\t;|,"  # on a tie, the one least likely to occur inside a cell wins


def read_delimited(lines: Iterator[str], source: str, options: ReadOptions) -> Iterator[Table]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    head = list(islice(lines, 2 * HEAD_ROWS))
    declared = re.fullmatch(r'"?sep=(.)"?[,;\s]*', head[0], re.IGNORECASE) if head else None
    if declared:
        head[0] = "\n"
    separator = options.separator or (declared[1] if declared else _guess_separator(head))
    cursor = _Cursor(chain(head, lines), separator, source)
    return tables_from_rows(
        cursor.rows(), source, options, separator=separator, shortcut=cursor.block
    )


class _Cursor:
    """Reads on a row at a time or, where the lines are plain, a block at a time."""

    def __init__(self, lines: Iterator[str], separator: str, source: str) -> None:
        self._lines, self._separator, self._source = lines, separator, source
        self._put_back: deque[str] = deque()
        self._last_row, self._lines_read = 0, 0
        mark = f"\\x{{{ord(separator):x}}}"
        cell = rf'(?:"[^"\r\n]*"|(?:[^ "\r\n{mark}][^"\r\n{mark}]*)?)'
        self._plain = rf"\A(?:{cell}(?:{mark}{cell})*(?:\r?\n|\z))*\z"

    def _next_line(self) -> str | None:
        self._lines_read += 1
        return self._put_back.popleft() if self._put_back else next(self._lines, None)

    def rows(self) -> Iterator[Row]:
        lines = iter(self._next_line, None)
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)
        try:
            while True:
                self._last_row = self._lines_read + 1
                if (cells := next(reader, None)) is None:
                    return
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

    def evidence(separator: str) -> tuple[int, int]:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
            widths.update(len(cells) for cells in reader if any(cells))
        rows = max((count for width, count in widths.items() if width > 1), default=0)
        if 2 * rows <= widths[1] or (separator == " " and len(widths) > 1):
            return 0, 0
        return rows, max((width for width in widths if widths[width] == rows), default=0)

    best = max(_SEPARATORS, key=evidence)
    if evidence(" ")[0] > max(evidence(best)[0], 2):
        return " "
    return best if evidence(best)[0] else ","
