"""Turns rows of text into a table: finds the header, and cleans up blank and ragged rows."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, pairwise, takewhile

import numpy as np
import pyarrow as pa

from surefit.data.numbers import PLAIN_NUMBER
from surefit.data.spelling import MISSING_NUMBER, fold, tidy
from surefit.data.table import Table
from surefit.numerics.arguments import argument
from surefit.numerics.errors import MAX_COLUMNS, DataWarning, InputError
from surefit.numerics.formatting import counted, quoted

CHUNK_CELLS = 200_000  # readers hand over about this many cells at a time

Row = tuple[int, list[str]]  # a line number and that line's cells

HEAD_ROWS = 100
_MOST_HEADERS = 4
_MOST_COLUMNS_JUDGED = 200
_FIGURES = re.compile(r"(?=.*\d)[\d\s.,:/%+\-\u2212eETZ()$€£¥']+")  # a number or a date
_RULE = re.compile(r":?[-=_+]+:?")  # as database shells and Markdown draw under the names

# Given the last line handed over, a number of rows and the header: the next block, if it is plain.
Shortcut = Callable[[int, int, list[str]], tuple[int, list[pa.Array]] | None]


@dataclass(frozen=True)
class ReadOptions:
    """What the user may say about a file, where the file itself leaves a doubt."""

    separator: str | None = None
    encoding: str | None = None
    header_line: int | None = None  # 0 if the file has no header
    sheet: str | None = None
    expected: tuple[str, ...] = ()  # names that the header should hold


def filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def extent(cells: Sequence[str]) -> int:
    """The row's length without the empty cells at its end."""
    return next((len(cells) - i for i, cell in enumerate(reversed(cells)) if cell.strip()), 0)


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
            f"{source} has {count} columns named {quoted(name)}. Give each column its own name. "
            f"Pass {argument('header_line')} if the header is on another line, or "
            f"{argument('header_line', 0)} if there is none."
        )
    return names


def find_header(rows: list[Row], source: str, options: ReadOptions) -> Row:
    """The first row that is about as full as the data. Titles and comments above it are not."""
    if options.header_line == 0:
        return 0, [str(i + 1) for i in range(max(extent(cells) for _, cells in rows))]
    if options.header_line is not None:
        for row in rows:
            if row[0] == options.header_line:
                return row
        raise InputError(
            f"{source} has nothing on line {options.header_line}. Check {argument('header_line')}."
        )
    usual = Counter(filled(cells) for _, cells in rows).most_common(1)[0][0]
    enough = max(usual - 1, min(usual, 2))
    first_full = next(row for row in rows if filled(row[1]) >= enough)
    expected = set(map(fold, options.expected))
    naming = [row for row in rows if expected & set(map(fold, row[1]))]
    with_blanks = [row for row in naming if row[0] < first_full[0] and len(row[1]) >= usual]
    full = [row for row in naming if 2 * filled(row[1]) > usual]
    above = [row for row in rows if row[0] == first_full[0] - 1 and len(row[1]) >= usual]
    last_resort = [row for row in above if filled(row[1]) > 1]
    for line, header in [*(full[:1] or with_blanks[-1:]), first_full, *last_resort]:
        if not _is_data(header, [cells for number, cells in rows if number > line], expected):
            return line, header
    raise InputError(
        f"Line {line} of {source} looks like data, not like names. If the file has no header, "
        f"pass {argument('header_line', 0)}, and the columns are called 1, 2, ... If these are "
        f"its names, pass {argument('header_line', line)}."
    )


def _regular_columns(rows: list[list[str]], width: int) -> tuple[list[int], list[int]]:
    """The places of the columns that hold figures, and of those that hold a few words."""
    figures, words = [], []
    for place in range(min(width, _MOST_COLUMNS_JUDGED)):
        cells = [row[place].strip() for row in rows if place < len(row)]
        cells = [cell for cell in cells if cell.casefold() not in MISSING_NUMBER]
        if len(cells) >= 3 and sum(map(is_figure, cells)) >= 0.9 * len(cells):
            figures.append(place)
        elif 0 < 5 * len(set(cells)) <= len(cells):
            words.append(place)
    return figures, words


def is_figure(cell: str) -> bool:
    return len(cell) < 60 and bool(_FIGURES.fullmatch(cell))


def _recurs(cells: list[str], place: int, rows: list[list[str]]) -> bool:
    return any(row[place : place + 1] == cells[place : place + 1] for row in rows)


def _is_data(header: list[str], rows: list[list[str]], expected: set[str]) -> bool:
    """Whether each cell could be one of its column's values. Years and 0, 1, 2 are names."""
    figures, words = _regular_columns(rows, len(header))
    cells = [header[place].strip() for place in figures]
    given = [cell for cell in cells if cell.casefold() not in MISSING_NUMBER]
    if len(given) + len(words) < 2 or not all(map(is_figure, given)):
        return False
    if not all(_recurs(header, place, rows) for place in words):
        return False
    named = [p for p, cell in enumerate(header) if fold(cell) in expected]
    if any(not is_figure(header[p]) and not _recurs(header, p, rows) for p in named):
        return False
    numbers = [float(cell) for cell in given if re.fullmatch(PLAIN_NUMBER, cell)]
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    in_sequence = steps == {1} or (len(numbers) > 5 and (min(steps) > 0 or max(steps) < 0))
    return not in_sequence or bool(words)


def more_headers(below: list[Row], width: int) -> list[Row]:
    """The rows of units, questions or types that stand between the names and the data."""
    rows = [row for row in below if filled(row[1])]
    data = [cells for _, cells in rows[_MOST_HEADERS:]]
    figures, words = _regular_columns(data, width)

    def describes(row: Row) -> bool:
        cells = [cell.strip() for cell in row[1]] + [""] * width
        if all(_RULE.fullmatch(cell) for cell in cells[:width] if cell) and not any(
            other == row[1] for other in data
        ):
            return True
        text = [p for p in figures + words if cells[p].casefold() not in MISSING_NUMBER]
        if any(is_figure(cells[p]) for p in figures) or any(_recurs(row[1], p, data) for p in text):
            return False
        return bool(set(text) & set(figures)) or len(text) >= 3

    return list(takewhile(describes, rows[:_MOST_HEADERS]))


def has_row_names(header: list[str], below: list[Row]) -> bool:
    """Whether the header leaves out a first column of names for the rows, as R's does."""
    rows = [cells for _, cells in below if filled(cells)]
    names = {cells[0] for cells in rows if not re.fullmatch(r"-?\d*[.,]\d{2,}", cells[0])}
    return (
        all(len(cells) == len(header) + 1 for cells in rows)
        and any(cells[-1].strip() for cells in rows)
        and len(names) == len(rows)
    )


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
    header_line, header = find_header(content, source, options)
    below = [row for row in head if row[0] > header_line]
    if has_row_names(header, below):
        header = ["", *header]
        _warn(
            f"{where} {header_line}, the header is one name short. The first column was taken "
            "for the names of the rows, as R writes them."
        )
    width = max([extent(header), *(min(extent(cells), len(header)) for _, cells in below)])
    header = header[:width]
    names = column_names(header, source)
    for line, more in more_headers([row for row in below if row[1] != header], width):
        _warn(f"{where} {line} was taken for a further header, and skipped.")
        below.remove((line, more))

    body = _regular_rows(
        chain(below, rows), header if header_line else None, width, where, separator is None
    )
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
    rows: Iterator[Row], header: list[str] | None, width: int, where: str, in_sheet: bool
) -> Iterator[Row]:
    """Rows of exactly this width. What trails the last of them is dropped."""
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
    for line, _ in [row for row in held if filled(row[1])][:1]:
        _warn(f"{where} {line} starts a footnote that was skipped.")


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
        f"row (text that holds the separator needs quotes), or pass {argument('separator')} or "
        f"{argument('header_line')}."
    )
