"""CSV that a spreadsheet will not run."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import IO, Any

from surefit.numerics.formatting import counted, quoted
from surefit.numerics.results import Finding

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@].")
_NUMBER = re.compile(r"\s*[+-](?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?%?\s*")


class CsvWriter:
    def __init__(self, stream: IO[bytes], escape: bool = True, separator: str = ",") -> None:
        self._stream, self._escape, self._separator = stream, escape, separator
        self._has_header = False
        self._escaped, self._example = 0, ""

    def write(self, columns: Mapping[str, Sequence[Any]]) -> None:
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
            "a spreadsheet would run as a formula. Pass --no-escape to write them as they are."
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
