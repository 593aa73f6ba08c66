"""Notes under a table, such as "Records: 300", that empty cells have padded to its width."""

import re

import numpy as np
import pyarrow.compute as pc

from surefit.data.readers.grid import is_figure
from surefit.data.spelling import MISSING_NUMBER, as_text, flags
from surefit.data.table import Table
from surefit.numerics.arrays import Array

_LAST_ROWS, _ROWS_ABOVE = 8, 50
_PAGE = r"(?i)^\W*(?:page|seite|p[aá]gina) \d+(?: ?(?:of|von|de|sur|/) ?\d+)?\W*$"
_NOTE = re.compile(
    r"(?i)^\W*(?:(?:page|seite|p[aá]gina) \d|\d[\d.,]* (?:rows?|records?|zeilen)\b|end of\b|©|"
    r"(?:total |number of )?(?:records?|rows?|record count|row count|count|sources?|notes?|quelle)"
    r" ?(?::|=|\d|$)|(?:report )?(?:generated|printed|exported|created|run)(?::| on| at| by| \d)|"
    r"confidential|copyright)"
)


def page_marks(table: Table) -> Array:
    """The rows that hold a page's number and nothing else."""
    texts = [as_text(cells) for cells in table.columns.values()]
    found = np.zeros(len(table), bool)
    for text in texts:
        found |= flags(pc.match_substring_regex(text, _PAGE))
    if found.any():
        found &= np.sum([flags(pc.not_equal(text, "")) for text in texts], axis=0) == 1
    return found


def footer_start(table: Table) -> int:
    """The footer's first row, or the table's length if it has none."""
    first = max(len(table) - _LAST_ROWS - _ROWS_ABOVE, 0)
    columns = [as_text(cells.slice(first)).to_pylist() for cells in table.columns.values()]
    rows = [[cell.strip() for cell in row] for row in zip(*columns, strict=True)]
    start = len(rows)
    for place in range(len(rows) - 1, max(len(rows) - _LAST_ROWS - 1, 0), -1):
        if any(rows[place]) and not _is_note(rows[place], rows[:place]):
            break
        if start < len(rows) or any(rows[place]):
            start = place
    return first + start


def _is_note(row: list[str], above: list[list[str]]) -> bool:
    filled = [place for place, cell in enumerate(row) if cell]
    cell, others = row[filled[0]], [other[filled[0]] for other in above]
    if len(filled) > 2 or cell in others or cell.casefold() in MISSING_NUMBER:
        return False
    figures = [is_figure(other) for other in others if other.casefold() not in MISSING_NUMBER]
    among_figures = 2 * sum(figures) > len(figures)
    is_sparse = np.median([sum(map(bool, other)) for other in above]) > len(filled)
    if _NOTE.match(cell):
        return bool(among_figures or is_sparse)
    is_wording = re.search(r"[^\W\d_]{2,}\W+[^\W\d_]{2}|[^\W\d_]{2}: ", cell)
    return bool(len(filled) == 1 and is_sparse and among_figures and is_wording)
