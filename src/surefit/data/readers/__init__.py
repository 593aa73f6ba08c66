"""Reads a file of any known format as a Table, whole or in parts. Content decides the format."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from surefit.data.readers.arff import is_arff, read_arff
from surefit.data.readers.delimited import read_delimited
from surefit.data.readers.grid import ReadOptions
from surefit.data.readers.libsvm import is_libsvm, read_libsvm
from surefit.data.readers.parquet import read_parquet
from surefit.data.readers.streams import open_bytes, peek, text_lines
from surefit.data.readers.totals import without_totals
from surefit.data.readers.workbook import read_workbook
from surefit.data.table import Table, concatenate
from surefit.numerics.arguments import argument
from surefit.numerics.errors import MAX_CELLS, InputError
from surefit.numerics.formatting import printable

__all__ = ["ReadOptions", "read_parts", "read_table"]

_LONGEST_PREAMBLE = 5000  # lines of comments before a format shows itself


def read_parts(path: str, options: ReadOptions) -> Iterator[Table]:
    """Yield the file's rows a part at a time, so that memory stays flat."""
    source = "standard input" if path == "-" else printable(path)
    with open_bytes(path, source) as stream:
        start = peek(stream, 5)
        if start.startswith(b"PK\x03\x04"):
            yield from without_totals(read_workbook(stream, source, options))
        elif options.sheet is not None:
            raise InputError(
                f"{source} is no xlsx workbook, so it has no sheets. Leave out {argument('sheet')}."
            )
        elif start.startswith(b"\xd0\xcf\x11\xe0"):
            raise InputError(f"{source} is an old or locked Excel file. Save it as xlsx or CSV.")
        elif start == b"ARROW":
            raise InputError(f"{source} is an Arrow or Feather file. Save it as Parquet or CSV.")
        elif start == b"PAR1\x15":
            yield from without_totals(read_parquet(stream, source))
        else:
            yield from _read_text(text_lines(stream, source, options.encoding), source, options)


def _read_text(lines: Iterator[str], source: str, options: ReadOptions) -> Iterator[Table]:
    head, content = [], 0
    for line in islice(lines, _LONGEST_PREAMBLE):
        head.append(line)
        content += line.strip()[:1] not in "%#"
        if content == 20:
            break
    lines = chain(head, lines)
    if re.match(r'\s*(?:\[\s*)?\{\s*"[^"]*"\s*:', "".join(head[:3])):
        raise InputError(f"{source} holds JSON. Save its records as CSV or Parquet.")
    if is_arff(head):
        return read_arff(lines, source, options)
    if is_libsvm(head) and options.separator is None:
        return read_libsvm(lines, source)
    return without_totals(read_delimited(lines, source, options))


def read_table(path: str, options: ReadOptions) -> Table:
    parts, cells = [], 0
    for part in read_parts(path, options):
        parts.append(part.compact())
        cells += len(part) * len(part.columns)
        if cells > MAX_CELLS:
            raise InputError(
                f"{part.source} has more than the limit of {MAX_CELLS:,} cells. Use fewer rows."
            )
    return concatenate(parts)
