"""The clean-up that turns rows of text into a table: header, blank rows, ragged edges."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from surefit.core.errors import DataWarning, InputError
from surefit.core.limits import MAX_COLUMNS
from surefit.core.words import counted, quoted
from surefit.tables.readers.options import CHUNK_CELLS, ReadOptions
from surefit.tables.spelling import fold, tidy
from surefit.tables.table import Table

Row = tuple[int, list[str]]  # a line number and that line's cells
# Given the last line handed over, a number of rows and the header: the next block, if it is plain.
Shortcut = Callable[[int, int, list[str]], tuple[int, list[pa.Array]] | None]

HEAD_ROWS = 100


def tables_from_rows(
    rows: Iterable[Row],
    source: str,
    options: ReadOptions,
    place: str = "line",
    separator: str | None = None,
    shortcut: Shortcut | None = None,
) -> Iterator[Table]:
    """Yield the table in parts. There is at least one, though it may have no rows."""
    rows = iter(rows)
    head = list(islice(rows, HEAD_ROWS + (options.header_line or 0)))
    filled = [row for row in head if _filled(row[1])]
    if not filled:
        raise InputError(f"{source} is empty. It needs a header and rows of data.")
    if options.header_line == 0:
        header_line, header = 0, [str(i + 1) for i in range(max(_extent(c) for _, c in filled))]
    else:
        header_line, header = _find_header(filled, source, options)
    below = [row for row in head if row[0] > header_line]
    width = max([_extent(header), *(min(_extent(cells), len(header)) for _, cells in below)])
    names = column_names(header[:width], source)

    body = _regular_rows(chain(below, rows), header[:width], f"In {source}, {place}")
    size = max(CHUNK_CELLS // width, 50)
    wanted = min(size, 3 * HEAD_ROWS)  # just past the rows that were read ahead
    while True:
        lines: list[int] = []
        cells: list[str] = []
        for line, row in islice(body, wanted):
            lines.append(line)
            cells += row
        flat = pa.array(cells, pa.large_string())
        starts = np.arange(0, len(cells), width)
        columns = {name: flat.take(starts + index) for index, name in enumerate(names)}
        yield Table(columns, np.array(lines, dtype=np.intp), source, place, separator)
        if len(lines) < wanted:
            return
        wanted, last = size, lines[-1]
        while shortcut and (block := shortcut(last, size, header[:width])):
            first, arrays = block
            numbers = np.arange(first, first + len(arrays[0]))
            yield Table(dict(zip(names, arrays, strict=True)), numbers, source, place, separator)
            last = int(numbers[-1])


def column_names(header: Sequence[str], source: str) -> list[str]:
    if len(header) > MAX_COLUMNS:
        raise InputError(
            f"{source} has {len(header):,} columns, over the limit of {MAX_COLUMNS:,}. "
            "Keep fewer, or save sparse data in LIBSVM format."
        )
    names = [tidy(cell) or f"unnamed {index}" for index, cell in enumerate(header, 1)]
    name, count = Counter(names).most_common(1)[0] if names else ("", 0)
    if count > 1:
        raise InputError(
            f"{source} has {count} columns named {quoted(name)}. Give each column its own name, "
            "or pass --header-line 0 if the file has no header."
        )
    return names


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _extent(cells: list[str]) -> int:
    """The row's length without the empty cells at its end."""
    return next((len(cells) - i for i, cell in enumerate(reversed(cells)) if cell.strip()), 0)


def _find_header(rows: list[Row], source: str, options: ReadOptions) -> Row:
    """The first row that is about as full as the data. Titles and comments above it are not."""
    if options.header_line is not None:
        for row in rows:
            if row[0] == options.header_line:
                return row
        raise InputError(
            f"{source} has nothing on line {options.header_line}. Check --header-line."
        )
    usual = Counter(_filled(cells) for _, cells in rows).most_common(1)[0][0]
    expected = set(map(fold, options.expected))
    for row in rows:
        if 2 * _filled(row[1]) > usual and expected & set(map(fold, row[1])):
            return row
    enough = max(usual - 1, min(usual, 2))
    return next(row for row in rows if _filled(row[1]) >= enough)


def _regular_rows(rows: Iterator[Row], header: list[str], where: str) -> Iterator[Row]:
    """Rows of exactly the header's width. What trails the last of them is dropped."""
    width = len(header)
    empty: list[int] = []
    notes: list[Row] = []
    for line, cells in rows:
        ordinary = len(cells) == width and (cells[0].strip() or _filled(cells))
        if not ordinary:
            if not _filled(cells):
                if len(cells) >= width or width == 1:
                    empty.append(line)
                continue
            if len(cells) < width and _filled(cells) == 1:
                notes.append((line, cells))
                continue
            if len(cells) < width or _extent(cells) > width:
                raise _ragged(where, line, cells, width)
            cells = cells[:width]
        if notes:
            raise _ragged(where, *notes[0], width)
        if empty:  # kept, so that predictions line up with the rows of a spreadsheet
            yield from ((number, [""] * width) for number in empty)
            empty = []
        if cells == header:
            warnings.warn(f"{where} {line} repeats the header, and was skipped.", DataWarning, 2)
        else:
            yield line, cells
    if notes:
        line, cells = notes[0]
        message = f"{where} {line}, {quoted(''.join(cells))}, starts a footnote that was skipped."
        warnings.warn(message, DataWarning, 2)


def _ragged(where: str, line: int, cells: list[str], width: int) -> InputError:
    return InputError(
        f"{where} {line} has {counted(len(cells), 'cell')}, but the header has {width}. Mend the "
        "row (text that holds the separator needs quotes), or pass --separator or --header-line."
    )
