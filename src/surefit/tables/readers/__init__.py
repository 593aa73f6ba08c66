"""Reads a file of any known format as a Table, whole or in parts."""

from collections.abc import Iterator

from surefit._words import printable
from surefit.tables.readers.delimited import read_delimited
from surefit.tables.readers.options import ReadOptions
from surefit.tables.readers.streams import open_bytes, text_lines
from surefit.tables.table import Table, concatenate

__all__ = ["ReadOptions", "read_parts", "read_table"]


def read_parts(path: str, options: ReadOptions) -> Iterator[Table]:
    """Yield the file's rows a part at a time, so that memory stays flat."""
    source = "standard input" if path == "-" else printable(path)
    with open_bytes(path, source) as stream:
        yield from read_delimited(text_lines(stream, source, options.encoding), source, options)


def read_table(path: str, options: ReadOptions) -> Table:
    return concatenate(list(read_parts(path, options)))
