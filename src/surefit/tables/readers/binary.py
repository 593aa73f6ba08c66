"""Excel workbooks and Parquet files."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa

from surefit.core.errors import InputError
from surefit.core.limits import MAX_CELLS, check_unpacked_size
from surefit.core.words import listed, quoted
from surefit.tables.readers.grid import HEAD_ROWS, Row, column_names, tables_from_rows
from surefit.tables.readers.options import CHUNK_CELLS, ReadOptions
from surefit.tables.spelling import fold
from surefit.tables.table import Table

_CELL_PLACE = re.compile(rb"""\sr=["']([A-Za-z]{0,9})(\d{1,12})["']""")
_MOST_SHEET_CELLS = 10**8  # the workbook reader holds a sheet's whole rectangle in memory


def _damaged(source: str, kind: str) -> InputError:
    return InputError(f"{source} is damaged, or is no {kind}. Save it again, or save it as CSV.")


def read_workbook(stream: IO[bytes], source: str, options: ReadOptions) -> Iterator[Table]:
    from python_calamine import CalamineWorkbook

    _check_workbook(stream, source)
    stream.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(stream)
        names = [n for n in book.sheet_names if fold(n) == fold(options.sheet or n)]
        sheets = {n: book.get_sheet_by_name(n).to_python(skip_empty_area=False) for n in names}
    except (KeyboardInterrupt, MemoryError):
        raise
    except BaseException:  # a panic in the reader's Rust code is no Exception
        raise _damaged(source, "Excel workbook") from None
    if not sheets:
        raise InputError(
            f"{source} has no sheet {quoted(options.sheet)}. It has {listed(book.sheet_names)}."
        )
    filled = [name for name, rows in sheets.items() if rows] or names[:1]
    expected = set(map(fold, options.expected))
    fitting = [
        n
        for n in filled
        if any(expected & {fold(str(c)) for c in r} for r in sheets[n][:HEAD_ROWS])
    ]
    if len(chosen := fitting or filled) > 1:
        raise InputError(f"{source} has the sheets {listed(chosen)}. Pick one with --sheet.")
    return tables_from_rows(_sheet_rows(sheets[chosen[0]]), source, options, place="row")


def _check_workbook(stream: IO[bytes], source: str) -> None:
    try:
        with zipfile.ZipFile(stream) as book:
            entries = book.infolist()
            check_unpacked_size(
                sum(e.file_size for e in entries), sum(e.compress_size for e in entries), source
            )
            if "xl/workbook.xml" not in book.namelist():
                raise InputError(
                    f"{source} is a zip file, but no xlsx workbook. Unpack it, or save the table "
                    "as xlsx or CSV."
                )
            for entry in entries:
                if (
                    "sheet" in entry.filename.lower()
                    and _area(book.read(entry)) > _MOST_SHEET_CELLS
                ):
                    raise InputError(
                        f"A sheet of {source} spans more than the limit of {_MOST_SHEET_CELLS:,} "
                        "cells. Delete stray cells far from the table, or save it as CSV."
                    )
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeError):
        raise _damaged(source, "Excel workbook") from None


def _area(sheet: bytes) -> int:
    letters, rows = b"", 0
    for place in _CELL_PLACE.finditer(sheet):
        letters = max(letters, place[1].upper(), key=lambda text: (len(text), text))
        rows = max(rows, int(place[2]))
    return rows * sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))


def _sheet_rows(rows: list[list[Any]]) -> Iterator[Row]:
    for number, cells in enumerate(rows, 1):
        yield number, [_shown(cell) for cell in cells]


def _shown(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def read_parquet(stream: IO[bytes], source: str) -> Iterator[Table]:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(stream)
        schema, metadata = file.schema_arrow, file.metadata
        names = column_names(schema.names, source)
        unpacked = sum(
            metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups)
        )
        check_unpacked_size(unpacked, stream.seek(0, 2), source)
        if metadata.num_rows * len(names) > MAX_CELLS:
            raise InputError(f"{source} has more than the limit of {MAX_CELLS:,} cells. Split it.")
        batches = file.iter_batches(max(CHUNK_CELLS // max(len(names), 1), 50), use_threads=False)
        first = 1
        for batch in batches if metadata.num_rows else [pa.RecordBatch.from_pylist([], schema)]:
            batch.validate(full=True)
            cells = {
                n: c
                for n, c in zip(names, batch.columns, strict=True)
                if not n.startswith("__index_level_")
            }
            yield Table(cells, np.arange(first, first + len(batch)), source)
            first += len(batch)
        if first - 1 != metadata.num_rows:
            raise _damaged(source, "Parquet file")
    except (pa.ArrowException, OSError, UnicodeError):
        raise _damaged(source, "Parquet file") from None
