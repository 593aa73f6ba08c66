"""Excel workbooks."""

import posixpath
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import IO, Any
from xml.etree import ElementTree

from surefit.data.readers.grid import HEAD_ROWS, ReadOptions, filled, find_header, tables_from_rows
from surefit.data.readers.streams import ZIP_METHODS, damaged
from surefit.data.spelling import fold
from surefit.data.table import Table
from surefit.numerics.arguments import argument
from surefit.numerics.errors import DataWarning, InputError, check_unpacked_size
from surefit.numerics.formatting import counted, listed, quoted

# calamine holds a sheet's whole rectangle in memory, so the rectangle is measured first.
_MOST_CELLS = 10**8
_FREE_CELLS = 10**6
_CELLS_PER_VALUE = 100
_TAG, _PLACE = rb"<(?:\w+:)?", rb"([A-Za-z]{1,9})(\d{1,12})"
_FILLED = re.compile(_TAG + rb"""c\s[^<>]*?\br=["']%b["'][^<>]*(?<!/)>(?!</)""" % _PLACE)
_FORMULA = re.compile(
    rb"""(t=["']str["'][^<>]*>\s*)?%bf\b[^<>]*(?:/>|>[^<]*</[^<>]*>)\s*(%bv>([^<]*))?"""
    % (_TAG, _TAG)
)
_MERGE = re.compile(_TAG + rb"""mergeCell\s+ref=["']%b:%b""" % (_PLACE, _PLACE))


@dataclass
class _Sheet:
    """What a pass over a sheet's XML shows, before its cells are loaded."""

    name: str
    hidden: bool
    values: int = 0
    height: int = 0
    width: int = 0
    corners: dict[str, str] = field(default_factory=dict)  # the last cell "down" and "right"
    formulas: int = 0
    results: set[bytes] = field(default_factory=set)  # enough of them to tell if all are 0
    unsaved: int = 0
    merges: list[tuple[int, int, int, int]] = field(default_factory=list)

    def scan(self, xml: bytes) -> None:
        if places := _FILLED.findall(xml):
            self.values += len(places)
            letters = max({letters for letters, _ in places}, key=_column_number)
            if _column_number(letters) > self.width:
                self.width = _column_number(letters)
                self.corners["right"] = b"".join(
                    next(p for p in places if p[0] == letters)
                ).decode()
            lowest = max(places, key=lambda place: int(place[1]))
            if int(lowest[1]) > self.height:
                self.height, self.corners["down"] = int(lowest[1]), b"".join(lowest).decode()
        for is_text, saved, result in _FORMULA.findall(xml) if b"f>" in xml else ():
            self.formulas += 1
            self.unsaved += not (result or (saved and is_text))
            if len(self.results) < 2:
                self.results.add(result)
        for left, top, right, bottom in _MERGE.findall(xml) if b"mergeCell" in xml else ():
            self.merges.append((int(top), int(bottom), _column_number(left), _column_number(right)))

    @property
    def is_too_wide(self) -> bool:
        allowed = min(max(_FREE_CELLS, _CELLS_PER_VALUE * self.values), _MOST_CELLS)
        return self.height * self.width > allowed

    def refusal(self, source: str) -> InputError:
        cells = " and ".join(dict.fromkeys(self.corners.values()))
        return InputError(
            f"Sheet {quoted(self.name)} of {source} spans {self.height * self.width:,} cells, out "
            f"to {cells}, which is over the limit for its {counted(self.values, 'value')}. Delete "
            "stray cells far from the table, or save the table as CSV."
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters.upper()[::-1]))


def read_workbook(stream: IO[bytes], source: str, options: ReadOptions) -> Iterator[Table]:
    from python_calamine import CalamineWorkbook

    sheets = _scanned_sheets(stream, source, options.sheet)
    stream.seek(0)
    with _calamine_errors(source):
        book = CalamineWorkbook.from_filelike(stream)
    expected = set(map(fold, options.expected))
    loaded: dict[str, list[list[Any]]] = {}

    def fits(sheet: _Sheet) -> bool:
        with _calamine_errors(source):
            rows = book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
        loaded[sheet.name] = rows
        return any(expected & {fold(_shown(cell)) for cell in row} for row in rows[:HEAD_ROWS])

    shown = [sheet for sheet in sheets if not sheet.hidden] or sheets
    too_wide = [sheet for sheet in shown if sheet.is_too_wide]
    chosen = [sheet for sheet in shown if not sheet.is_too_wide and fits(sheet)]
    if too_wide and not chosen:
        raise too_wide[0].refusal(source)
    chosen = (
        chosen
        or [s for s in sheets if s not in shown and not s.is_too_wide and fits(s)]
        or [sheet for sheet in shown if loaded[sheet.name]]
        or shown[:1]
    )
    if len(chosen) > 1:
        names = listed(sheet.name for sheet in chosen)
        raise InputError(f"{source} has the sheets {names}. Pick one with {argument('sheet')}.")
    sheet, rows = chosen[0], loaded[chosen[0].name]
    for other in too_wide:
        message = f"{other.refusal(source)} Sheet {quoted(sheet.name)} was read."
        warnings.warn(message, DataWarning, 2)
    if sheet.unsaved or (sheet.formulas > 10 and sheet.results == {b"0"}):
        message = (
            f"{source} has {counted(sheet.unsaved or sheet.formulas, 'formula')} whose saved value "
            f"is {'missing' if sheet.unsaved else '0'}. Open it in a spreadsheet, recalculate it "
            "and save it."
        )
        warnings.warn(message, DataWarning, 2)
    if sheet.merges and rows:
        options = _fill_merges(rows, sheet.merges, source, options)
    numbered = ((number, list(map(_shown, cells))) for number, cells in enumerate(rows, 1))
    return tables_from_rows(numbered, source, options, place="row")


@contextmanager
def _calamine_errors(source: str) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, MemoryError):
        raise
    except BaseException:  # a panic in the reader's Rust code is no Exception
        raise damaged(source, "Excel workbook") from None


def _scanned_sheets(stream: IO[bytes], source: str, wanted: str | None) -> list[_Sheet]:
    try:
        with zipfile.ZipFile(stream) as book:
            entries = book.infolist()
            check_unpacked_size(
                sum(e.file_size for e in entries), sum(e.compress_size for e in entries), source
            )
            members = {name.lower().replace("\\", "/"): name for name in book.namelist()}
            mains = [name for name in members if posixpath.basename(name) == "workbook.xml"]
            if not mains:
                raise InputError(
                    f"{source} is a zip file, but neither an xlsx workbook nor one packed table. "
                    "Unpack it, or save the table as xlsx or CSV."
                )
            if any(entry.compress_type not in ZIP_METHODS for entry in entries):
                raise damaged(source, "Excel workbook")
            listing = _listing(book, members, min(mains, key=len))
            chosen = [(s, part) for s, part in listing if fold(s.name) == fold(wanted or s.name)]
            if not chosen:
                names = listed(sheet.name for sheet, _ in listing)
                raise InputError(f"{source} has no sheet {quoted(wanted)}. It has {names}.")
            for sheet, part in chosen:
                with book.open(part) as xml:
                    rest = b""
                    while block := xml.read(2**20 + len(rest)):
                        rows, end, rest = (rest + block).rpartition(b"row>")
                        sheet.scan(rows + end)
                    sheet.scan(rest)
            return [sheet for sheet, _ in chosen]
    except (
        *(zipfile.BadZipFile, zlib.error, ElementTree.ParseError),
        *(EOFError, OSError, RuntimeError, UnicodeError, LookupError),
    ):
        raise damaged(source, "Excel workbook") from None


def _listing(book: zipfile.ZipFile, members: dict[str, str], main: str) -> list[tuple[_Sheet, str]]:
    """Each sheet, and the member of the zip that holds it. `members` has them by plain names."""
    folder = main.removesuffix("workbook.xml")
    links = ElementTree.fromstring(book.read(members[f"{folder}_rels/workbook.xml.rels"]))
    targets = {link.get("Id"): link.get("Target", "").lower().replace("\\", "/") for link in links}
    listing = []
    for entry in ElementTree.fromstring(book.read(members[main])).iterfind(".//{*}sheet"):
        link = {key.rpartition("}")[2]: value for key, value in entry.attrib.items()}["id"]
        member = posixpath.normpath(
            posixpath.join("/", folder, targets[link].removeprefix(folder))
        )[1:]
        sheet = _Sheet(entry.attrib["name"], entry.get("state", "visible") != "visible")
        listing.append((sheet, members[member]))
    return listing


def _fill_merges(
    rows: list[list[Any]], merges: list[tuple[int, int, int, int]], source: str, asked: ReadOptions
) -> ReadOptions:
    """Give a merged cell's value to all that it covers, but not across titles and headers."""
    head = enumerate(rows[: HEAD_ROWS + (asked.header_line or 0)], 1)
    content = [(n, cells) for n, row in head if filled(cells := list(map(_shown, row)))]
    header = line = find_header(content, source, asked)[0] if content else 0
    if asked.header_line is None:  # a header of two rows ends where its merged cells do
        header = max([line, *(bottom for top, bottom, _, _ in merges if top == line)])
    budget = len(rows) * len(rows[0])
    for top, bottom, left, right in sorted(merges):
        if not (0 < top <= len(rows) and left <= len(rows[0])):
            continue
        first = rows[top - 1]
        is_data = top > header and sum(cell != "" for cell in first) > 1
        span = min(right, len(first)) - left + 1 if is_data else 1
        for row in rows[top - 1 : bottom] if is_data or top >= line else ():
            row[left - 1 : left - 1 + span] = [first[left - 1]] * span
            budget -= max(span, 1)
        if budget < 0:
            raise damaged(source, "Excel workbook")
    for upper, lower in zip(rows[line - 1 : header - 1], rows[line:header], strict=False):
        lower[:] = [own if own != "" else above for own, above in zip(lower, upper, strict=True)]
    return replace(asked, header_line=header) if header != line else asked


def _shown(cell: Any) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e21 else repr(cell)
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(abs(cell).total_seconds(), 60)
        sign = "-" if cell.days < 0 else ""
        clock = f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
        return clock.rstrip("0").removesuffix(".")
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
