"""CSV and its relatives, with any separator."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from surefit._errors import InputError
from surefit._limits import MAX_CELL_CHARACTERS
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
    rows = _rows(chain(head, lines), separator, source)
    return tables_from_rows(rows, source, options, separator=separator)


def _rows(lines: Iterable[str], separator: str, source: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            problem = f"a cell is over the limit of {MAX_CELL_CHARACTERS:,} characters. Shorten it"
        else:
            problem = 'a quote is out of place. Inside quoted text, write each " as ""'
        raise InputError(f"In {source}, line {line}, {problem}, or close the quote.") from None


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
