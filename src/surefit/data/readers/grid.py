"""The clean-up that turns rows of text into a table: header, blank rows, ragged edges."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from surefit.data.readers import headers
from surefit.data.readers.headers import HEAD_ROWS, Row, extent, filled
from surefit.data.readers.options import CHUNK_CELLS, ReadOptions
from surefit.data.table import Table
from surefit.numerics.errors import DataWarning, InputError
from surefit.numerics.formatting import counted, listed, quoted

# Given the last line handed over, a number of rows and the header: the next block, if it is plain.
Shortcut = Callable[[int, int, list[str]], tuple[int, list[pa.Array]] | None]


def tables_from_rows(
    rows: Iterable[Row],
    source: str,
    options: ReadOptions,
    place: str = "line",
    separator: str | None = None,
    shortcut: Shortcut | None = None,
) -> Iterator[Table]:
    """Yield the table in parts. There is at least one, though it may have no rows."""
    rows, where = iter(rows), f"In {source}, {place}"
    head = list(islice(rows, HEAD_ROWS + (options.header_line or 0)))
    if not (content := [row for row in head if filled(row[1])]):
        raise InputError(f"{source} is empty. It needs a header and rows of data.")
    header_line, header = headers.find_header(content, source, options)
    below = [row for row in head if row[0] > header_line]
    if headers.has_row_names(header, below):
        header = ["", *header]
        _warn(
            f"{where} {header_line}, the header is one name short. The first column was taken "
            "for the names of the rows, as R writes them."
        )
    width = max([extent(header), *(min(extent(cells), len(header)) for _, cells in below)])
    header = header[:width]
    names = headers.column_names(header, source)
    for line, more in headers.more_headers([row for row in below if row[1] != header], width):
        _warn(
            f"{where} {line} ({listed(filter(None, more), most=3)}) was taken for a further "
            "header, and skipped."
        )
        below.remove((line, more))

    body = _regular_rows(chain(below, rows), header, where, in_sheet=separator is None)
    as_table = partial(
        Table,
        source=source,
        place=place,
        separator=separator,
        headers=dict(zip(names, header, strict=True)),
    )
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
        yield as_table(columns, np.array(lines, dtype=np.intp))
        if len(lines) < wanted:
            return
        wanted, last = size, lines[-1]
        while shortcut and (block := shortcut(last, size, header)):
            first, arrays = block
            numbers = np.arange(first, first + len(arrays[0]))
            yield as_table(dict(zip(names, arrays, strict=True)), numbers)
            last = int(numbers[-1])


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, 3)


def _regular_rows(
    rows: Iterator[Row], header: list[str], where: str, in_sheet: bool
) -> Iterator[Row]:
    """Rows of exactly the header's width. What trails the last of them is dropped."""
    width = len(header)
    held: list[Row] = []  # empty rows and lone cells: data if more follows, and else footnotes
    for row in rows:
        line, cells = row
        if held or len(cells) != width or not cells[0].strip():
            if not filled(cells):
                if len(cells) >= width or width == 1:
                    held.append((line, [""] * width))
                continue
            misfits = len(cells) < width or extent(cells) > width
            if filled(cells) == 1 and (misfits or (held and in_sheet and width > 2)):
                held.append(row)
                continue
            # Empty rows are kept, so that predictions line up with the rows of a spreadsheet.
            yield from (_fitted(earlier, width, where, in_sheet) for earlier in held)
            row, held = _fitted(row, width, where, in_sheet), []
        if row[1] == header:
            _warn(f"{where} {line} repeats the header, and was skipped.")
        else:
            yield row
    for line, cells in [row for row in held if filled(row[1])][:1]:
        _warn(f"{where} {line}, {quoted(''.join(cells))}, starts a footnote that was skipped.")


def _fitted(row: Row, width: int, where: str, in_sheet: bool) -> Row:
    line, cells = row
    if len(cells) >= width >= extent(cells):
        return line, cells[:width]
    if in_sheet:
        raise InputError(
            f"{where} {line}, {quoted(cells[extent(cells) - 1])} stands to the right of the "
            "table. Delete it, or give its column a name."
        )
    raise InputError(
        f"{where} {line} has {counted(len(cells), 'cell')}, but the header has {width}. Mend the "
        "row (text that holds the separator needs quotes), or pass --separator or --header-line."
    )
