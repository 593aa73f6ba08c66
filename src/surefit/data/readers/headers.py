"""Which of a table's first rows names the columns, and which only pretend to be data."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, takewhile

from surefit.data.numbers import PLAIN_NUMBER
from surefit.data.readers.options import ReadOptions
from surefit.data.spelling import MISSING_NUMBER, fold, tidy
from surefit.numerics.errors import MAX_COLUMNS, InputError
from surefit.numerics.formatting import quoted

Row = tuple[int, list[str]]  # a line number and that line's cells

HEAD_ROWS = 100
_MOST_HEADERS = 4
_MOST_COLUMNS_JUDGED = 200
_FIGURES = re.compile(r"(?=.*\d)[\d\s.,:/%+\-\u2212eETZ()$€£¥']+")  # a number or a date
_RULE = re.compile(r":?[-=_+]+:?")  # as database shells and Markdown draw under the names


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
            "Pass --header-line if the header is on another line, or --header-line 0 if there "
            "is none."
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
            f"{source} has nothing on line {options.header_line}. Check --header-line."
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
        "pass --header-line 0, and the columns are called 1, 2, ... If these are its names, "
        f"pass --header-line {line}."
    )


def _regular_columns(rows: list[list[str]], width: int) -> tuple[list[int], list[int]]:
    """The places of the columns that hold figures, and of those that hold a few words."""
    figures, words = [], []
    for place in range(min(width, _MOST_COLUMNS_JUDGED)):
        cells = [row[place].strip() for row in rows if place < len(row)]
        cells = [cell for cell in cells if cell.casefold() not in MISSING_NUMBER]
        if len(cells) >= 3 and sum(map(_is_figure, cells)) >= 0.9 * len(cells):
            figures.append(place)
        elif 0 < 5 * len(set(cells)) <= len(cells):
            words.append(place)
    return figures, words


def _is_figure(cell: str) -> bool:
    return len(cell) < 60 and bool(_FIGURES.fullmatch(cell))


def _recurs(cells: list[str], place: int, rows: list[list[str]]) -> bool:
    return any(row[place : place + 1] == cells[place : place + 1] for row in rows)


def _is_data(header: list[str], rows: list[list[str]], expected: set[str]) -> bool:
    """Whether each cell could be one of its column's values. Years and 0, 1, 2 are names."""
    figures, words = _regular_columns(rows, len(header))
    cells = [header[place].strip() for place in figures]
    given = [cell for cell in cells if cell.casefold() not in MISSING_NUMBER]
    if len(given) + len(words) < 2 or not all(map(_is_figure, given)):
        return False
    if not all(_recurs(header, place, rows) for place in words):
        return False
    named = [p for p, cell in enumerate(header) if fold(cell) in expected]
    if any(not _is_figure(header[p]) and not _recurs(header, p, rows) for p in named):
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
        if any(_is_figure(cells[p]) for p in figures) or any(
            _recurs(row[1], p, data) for p in text
        ):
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
