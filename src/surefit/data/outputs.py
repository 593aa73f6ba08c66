"""Writes named columns as CSV, a workbook or Parquet. In each, text stays text."""

import csv
import io
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np
import pyarrow as pa

from surefit.numerics.arguments import argument
from surefit.numerics.errors import InputError
from surefit.numerics.files import replacing
from surefit.numerics.formatting import counted, quoted
from surefit.numerics.results import Finding

Columns = Mapping[str, Sequence[Any]]  # of text, numbers or booleans; None is an empty cell

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 2**20, 2**14, 2**15 - 1

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@].")
_NUMBER = re.compile(r"\s*[+-](?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?%?\s*")


class Writer(Protocol):
    def write(self, columns: Columns) -> None:
        """Adds rows. Every call has the same columns."""

    def warnings(self) -> list[Finding]: ...


def write_table(path: Path, columns: Columns, escape: bool = True) -> list[Finding]:
    """Writes the whole table in the format that the name's suffix asks for. Returns warnings."""
    with table_writer(path, escape) as writer:
        writer.write(columns)
    return writer.warnings()


@contextmanager
def table_writer(path: Path, escape: bool = True) -> Iterator[Writer]:
    """Like `write_table`, a part at a time. The file appears only if the block succeeds."""
    suffix = path.suffix.lower()
    with replacing(path) as stream:
        if suffix == ".xlsx":
            yield from _workbook(stream)
        elif suffix in (".parquet", ".pq"):
            yield from _parquet(stream)
        else:
            yield CsvWriter(stream, escape, "\t" if suffix == ".tsv" else ",")


def _parquet(stream: IO[bytes]) -> Iterator[Writer]:
    writer = _ParquetWriter(stream)
    try:
        yield writer
    finally:
        writer.close()


class _ParquetWriter:
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._file: Any = None
        self._held: list[pa.Table] = []  # until each column has shown its type

    def write(self, columns: Columns) -> None:
        self._held.append(pa.table({name: pa.array(cells) for name, cells in columns.items()}))
        if sum(map(len, self._held)) > 2**17:
            self._flush()

    def _flush(self) -> None:
        from pyarrow import parquet

        table, self._held = pa.concat_tables(self._held, promote_options="permissive"), []
        if self._file is None:
            fields = [f.with_type(pa.string()) if f.type == pa.null() else f for f in table.schema]
            self._file = parquet.ParquetWriter(self._stream, pa.schema(fields))
        self._file.write_table(table.cast(self._file.schema))

    def close(self) -> None:
        if self._held:
            self._flush()
        if self._file is not None:
            self._file.close()

    def warnings(self) -> list[Finding]:
        return []


def _workbook(stream: IO[bytes]) -> Iterator[Writer]:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        draft = Path(folder, "draft.xlsx")
        book = Workbook(draft, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        yield _SheetWriter(book)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
        with draft.open("rb") as finished:
            shutil.copyfileobj(finished, stream)


class _SheetWriter:
    def __init__(self, book: Any) -> None:
        self._sheet, self._bold = book.add_worksheet(), book.add_format({"bold": True})
        self._rows = 0

    def write(self, columns: Columns) -> None:
        rows = list(zip(*columns.values(), strict=True))
        if not self._rows:
            rows.insert(0, tuple(columns))
            self._sheet.set_row(0, None, self._bold)
            self._sheet.freeze_panes(1, 0)
            for place, cells in enumerate(zip(*rows[:100], strict=True)):
                self._sheet.set_column(place, place, min(max(map(len, map(str, cells))), 50) + 2)
        if self._rows + len(rows) > _SHEET_ROWS or len(columns) > _SHEET_COLUMNS:
            raise InputError(
                f"A worksheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns at most. "
                "Write a .csv or .parquet file instead."
            )
        for row in rows:
            for place, cell in enumerate(row):
                self._put(place, cell.item() if isinstance(cell, np.generic) else cell)
            self._rows += 1

    def _put(self, place: int, cell: Any) -> None:
        sheet, row = self._sheet, self._rows
        if cell is None or cell == "" or cell != cell:
            return
        if isinstance(cell, bool):
            sheet.write_boolean(row, place, cell)
        elif isinstance(cell, int | float) and abs(cell) < (1e15 if type(cell) is int else np.inf):
            sheet.write_number(row, place, cell)
        elif len(text := str(cell)) > _CELL_CHARACTERS:
            raise InputError(
                f"{quoted(text)} is over a workbook's limit of {_CELL_CHARACTERS:,} characters. "
                "Write a .csv or .parquet file instead."
            )
        elif text.startswith("<r>"):  # XlsxWriter would take it for XML of its own
            sheet.write_rich_string(row, place, "<", "r", text[2:])
        else:
            sheet.write_string(row, place, text)

    def warnings(self) -> list[Finding]:
        return []


class CsvWriter:
    """Writes CSV, and escapes the cells that a spreadsheet would run as formulas."""

    def __init__(self, stream: IO[bytes], escape: bool = True, separator: str = ",") -> None:
        self._stream, self._escape, self._separator = stream, escape, separator
        self._has_header = False
        self._escaped, self._example = 0, ""

    def write(self, columns: Columns) -> None:
        rows = list(zip(*(map(self._safe, cells) for cells in columns.values()), strict=True))
        if not self._has_header:
            rows.insert(0, tuple(map(self._safe, columns)))
            self._has_header = True
        text = io.StringIO()
        # Before Python 3.13, a lone carriage return is quoted only if it is in the line ending.
        has_return = any(isinstance(cell, str) and "\r" in cell for row in rows for cell in row)
        quoting: Any = csv.QUOTE_ALL if has_return else csv.QUOTE_MINIMAL
        csv.writer(text, delimiter=self._separator, lineterminator="\n", quoting=quoting).writerows(
            rows
        )
        self._stream.write(text.getvalue().encode(errors="backslashreplace"))

    def warnings(self) -> list[Finding]:
        message = (
            f"Put ' before {counted(self._escaped, 'cell')}, such as {quoted(self._example)}, that "
            f"a spreadsheet would run as a formula. Pass {argument('escape', False)} to write them "
            "as they are."
        )
        return [Finding("escaped_formula", message)] if self._escaped else []

    def _safe(self, cell: Any) -> Any:
        if (
            self._escape
            and isinstance(cell, str)
            and _FORMULA.match(cell)
            and not _NUMBER.fullmatch(cell)
        ):
            self._escaped, self._example = self._escaped + 1, self._example or cell
            return f"'{cell}"
        return cell
