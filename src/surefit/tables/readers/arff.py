"""Weka's ARFF files, dense and sparse."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa

from surefit.core.data import Indices
from surefit.core.errors import InputError
from surefit.core.words import counted, quoted
from surefit.tables.numbers import PLAIN_NUMBER
from surefit.tables.readers.grid import column_names
from surefit.tables.readers.options import CHUNK_CELLS
from surefit.tables.table import Table

_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{},]|[^\s{},%'"][^\s{},%]*|['"]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMBER = re.compile(f"{PLAIN_NUMBER}|NaN")
_NUMERIC = ("numeric", "real", "integer")

Line = tuple[int, list[str]]


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str
    levels: dict[str, int]

    @property
    def default(self) -> str:
        """What a sparse row means by leaving this attribute out."""
        return next(iter(self.levels), "0" if self.kind in _NUMERIC else "")


def is_arff(head: list[str]) -> bool:
    lines = (line.strip().lower() for line in head)
    return next((line for line in lines if line[:1] not in "%"), "").startswith("@relation")


def read_arff(text: Iterator[str], source: str) -> Iterator[Table]:
    lines = _tokenised(text, source)
    attributes = _header(lines, source)
    names = column_names([attribute.name for attribute in attributes], source)
    size = max(CHUNK_CELLS // len(names), 50)
    while True:
        chunk = list(islice(lines, size))
        rows = [_cells(tokens, attributes, f"In {source}, line {n}") for n, tokens in chunk]
        numbers = np.array([number for number, _ in chunk], np.intp)
        columns = {
            name: _column(attribute, [row[index] for row in rows], numbers, source)
            for index, (name, attribute) in enumerate(zip(names, attributes, strict=True))
        }
        yield Table(columns, numbers, source, "line")
        if len(chunk) < size:
            return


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
        attributes.append(_Attribute(_value(tokens[1]), kind, levels))
    raise InputError(f"{source} has no @data line after its attributes. Is it cut short?")


def _cells(tokens: list[str], attributes: list[_Attribute], where: str) -> list[str | None]:
    if "{" in tokens[1:]:
        raise InputError(f"{where} has a row weight, which is not read. Remove the weights.")
    values = [None if token == "?" else _value(token) for token in tokens if token not in "{},"]
    if tokens[0] != "{":
        if len(values) != len(attributes):
            raise InputError(
                f"{where} has {counted(len(values), 'value')}, for {len(attributes)} attributes. "
                "Write ? for a missing value, and quote text that holds spaces or commas."
            )
        return values
    cells: list[str | None] = [attribute.default for attribute in attributes]
    places = [place or "" for place in values[::2]]
    valid = all(re.fullmatch(r"[0-9]{1,9}", place) and int(place) < len(cells) for place in places)
    if not valid or len(values) % 2 or tokens[-1] != "}":
        raise InputError(
            f"{where} is not '{{INDEX VALUE, ...}}' with indices from 0 to {len(cells) - 1}. "
            "Correct it."
        )
    for place, value in zip(places, values[1::2], strict=True):
        cells[int(place)] = value
    return cells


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
        return pa.array(cells, pa.large_string())
    codes = pa.array(
        [None if cell is None else attribute.levels[cell] for cell in cells], pa.int32()
    )
    return pa.DictionaryArray.from_arrays(codes, pa.array(list(attribute.levels), pa.string()))
