"""Weka's ARFF files, dense and sparse."""

import math
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import scipy

from surefit.data.numbers import PLAIN_NUMBER
from surefit.data.readers.grid import CHUNK_CELLS, ReadOptions, column_names
from surefit.data.spelling import fold, text_array, tidy
from surefit.data.table import SPARSE_WIDTH, Table
from surefit.numerics.arrays import Indices
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import counted, quoted

_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{},]|[^\s{},%'"][^\s{},%]*|['"]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMBER = re.compile(f"{PLAIN_NUMBER}|NaN")
_NUMERIC = ("numeric", "real", "integer")
_DATE_FIELDS = {"yy": "y", "y": "Y", "MMMM": "B", "MMM": "b", "M": "m", "d": "d", "D": "j"}
_DATE_FIELDS |= {"EEEE": "A", "E": "a", "H": "H", "h": "I", "a": "p", "m": "M", "s": "S"}
_DATE_FIELDS |= {"S": "f", "Z": "z", "X": "z"}
_MOST_DENSE = 1000  # attributes; a wider sparse file stays sparse

Line = tuple[int, list[str]]
_Cells = dict[int, str | None]  # by place; None is missing


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str
    levels: dict[str, int]
    date_format: str

    @property
    def default(self) -> str:
        """What a sparse row means by leaving this attribute out."""
        return next(iter(self.levels), "0" if self.kind in _NUMERIC else "")

    @property
    def counts(self) -> bool:
        """Whether it holds numbers that are 0 where they are left out."""
        return self.kind in _NUMERIC or list(self.levels) == ["0", "1"]


def is_arff(head: list[str]) -> bool:
    lines = (line.strip().lower() for line in head)
    return next((line for line in lines if line[:1] not in "%"), "").startswith("@relation")


def read_arff(text: Iterator[str], source: str, options: ReadOptions) -> Iterator[Table]:
    lines = _tokenised(text, source)
    attributes = _header(lines, source)
    first = list(islice(lines, 1))
    lines = chain(first, lines)
    stays_sparse = len(attributes) > _MOST_DENSE and any(tokens[0] == "{" for _, tokens in first)
    expected = set(map(fold, options.expected))
    dense = {
        place: attribute
        for place, attribute in enumerate(attributes)
        if not (stays_sparse and attribute.counts) or fold(attribute.name) in expected
    }
    names = column_names([attribute.name for attribute in dense.values()], source)
    every_name = tuple(tidy(attribute.name) for attribute in attributes)
    formats = {n: a.date_format for n, a in zip(names, dense.values(), strict=True)}
    size = min(max(CHUNK_CELLS // max(len(names), 1), 50), 1000 if stays_sparse else CHUNK_CELLS)
    while True:
        chunk = list(islice(lines, size))
        rows = [_cells(tokens, len(attributes), f"In {source}, line {n}") for n, tokens in chunk]
        numbers = np.array([number for number, _ in chunk], np.intp)
        columns = {}
        for name, (place, attribute) in zip(names, dense.items(), strict=True):
            default = attribute.default
            cells = [row.get(place, default) for row in rows]
            columns[name] = _column(attribute, cells, numbers, source)
        table = Table(columns, numbers, source, "line", date_formats=formats)
        if stays_sparse:
            matrix = _matrix(rows, attributes, dense, table)
            table = replace(table, sparse=matrix, sparse_names=every_name, first_index=0)
        yield table
        if len(chunk) < size:
            return


def _matrix(
    rows: list[_Cells], attributes: list[_Attribute], dense: Container[int], table: Table
) -> Any:
    entries = [(r, p, v) for r, row in enumerate(rows) for p, v in row.items() if p not in dense]
    for row, place, value in entries:
        if value is not None and not (_NUMBER.fullmatch(value) and not math.isinf(float(value))):
            where = table.where(row, attributes[place].name)
            raise InputError(f"{where}: {quoted(value)} is not a number. Correct it.")
    owners, places, values = np.array(entries, np.float64).reshape(-1, 3).T  # ? becomes NaN
    coordinates = owners.astype(np.int64), places.astype(np.int64)
    return scipy.sparse.csr_array((values, coordinates), (len(rows), SPARSE_WIDTH))


def _tokenised(text: Iterator[str], source: str) -> Iterator[Line]:
    for number, line in enumerate(text, 1):
        tokens = [token for token in _TOKEN.findall(line) if token[0] != "%"]
        if "'" in tokens or '"' in tokens:
            raise InputError(f"In {source}, line {number}, a quote is never closed. Close it.")
        if tokens:
            yield number, tokens


def _value(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _header(lines: Iterator[Line], source: str) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, tokens in lines:
        keyword = tokens[0].lower()
        if keyword == "@data" and attributes:
            return attributes
        if keyword == "@relation":
            continue
        kind = tokens[2].lower() if keyword == "@attribute" and len(tokens) > 2 else ""
        if kind not in (*_NUMERIC, "string", "date", "{"):
            problem = (
                "is relational: flatten it in Weka first"
                if kind == "relational"
                else "is not '@attribute NAME TYPE'. Correct it"
            )
            raise InputError(f"In {source}, the attribute on line {number} {problem}.")
        while kind == "{" and "}" not in tokens and (more := next(lines, None)):
            tokens += more[1]
        listed = (
            [_value(token) for token in tokens[3:] if token not in "{},"] if kind == "{" else []
        )
        levels = {level: code for code, level in enumerate(dict.fromkeys(listed))}
        date_format = " ".join(map(_value, tokens[3:])) if kind == "date" else ""
        attributes.append(_Attribute(_value(tokens[1]), kind, levels, _for_strptime(date_format)))
    raise InputError(f"{source} has no @data line after its attributes. Is it cut short?")


def _for_strptime(pattern: str) -> str:
    """Java's date pattern in Python's notation, or "" if it has a field that Python lacks."""
    parts = []
    for match in re.finditer(r"'([^']*)'|([A-Za-z])\2*|.", pattern):
        if not match[2]:
            parts.append((match[0] if match[1] is None else match[1] or "'").replace("%", "%%"))
        elif code := _DATE_FIELDS.get(match[0], _DATE_FIELDS.get(match[2])):
            parts.append(f"%{code}")
        else:
            return ""
    return "".join(parts)


def _cells(tokens: list[str], width: int, where: str) -> _Cells:
    if "{" in tokens[1:]:
        raise InputError(f"{where} has a row weight, which is not read. Remove the weights.")
    values = [None if token == "?" else _value(token) for token in tokens if token not in "{},"]
    if tokens[0] != "{":
        if len(values) != width:
            raise InputError(
                f"{where} has {counted(len(values), 'value')}, for {width} attributes. "
                "Write ? for a missing value, and quote text that holds spaces or commas."
            )
        return dict(enumerate(values))
    places = [place or "" for place in values[::2]]
    valid = all(re.fullmatch(r"[0-9]{1,9}", place) and int(place) < width for place in places)
    if not valid or len(values) % 2 or tokens[-1] != "}":
        raise InputError(
            f"{where} is not '{{INDEX VALUE, ...}}' with indices from 0 to {width - 1}. Correct it."
        )
    return dict(zip(map(int, places), values[1::2], strict=True))


def _column(
    attribute: _Attribute, cells: list[str | None], lines: Indices, source: str
) -> pa.Array:
    numeric = attribute.kind in _NUMERIC
    if numeric or attribute.kind == "{":
        for cell in dict.fromkeys(cells):
            if cell is not None and not (
                _NUMBER.fullmatch(cell) if numeric else cell in attribute.levels
            ):
                raise InputError(
                    f"In {source}, line {lines[cells.index(cell)]}, column "
                    f"{quoted(attribute.name)}: "
                    f"{quoted(cell)} is not "
                    f"{'a number' if numeric else 'one of its declared values'}. Correct it."
                )
    if attribute.kind != "{":
        return text_array(cells)
    codes = pa.array(
        [None if cell is None else attribute.levels[cell] for cell in cells], pa.int32()
    )
    return pa.DictionaryArray.from_arrays(codes, pa.array(list(attribute.levels), pa.string()))
