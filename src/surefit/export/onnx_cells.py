"""From a graph's inputs, one for each raw column, to the numbers that a learner takes."""

import unicodedata
from collections.abc import Callable, Iterable
from functools import reduce
from itertools import pairwise
from operator import add

import numpy as np
from sklearn.preprocessing import StandardScaler

from surefit.data import numbers, spelling
from surefit.data.blocks import FARTHEST, Block, Categories
from surefit.data.columns import CATEGORY_KEYS, Column
from surefit.data.dataset import UNSEEN, Feature
from surefit.data.steps import HideColumns
from surefit.export.graph import DOUBLE, Graph, Value
from surefit.export.parts import Parts

_SPACES = "".join(chr(code) for code in range(0x3001) if chr(code).isspace())
_EDGE = f"[{_SPACES}{''.join(map(chr, spelling.INVISIBLE))}]*"
_LETTERS_AT_ONCE = 3000  # RE2 gives up its fast search on much longer patterns


def learner_rows(graph: Graph, parts: Parts, inputs: list[Value | None]) -> Value:
    """Rows by the learner's inputs. A column with no input is one that it never looks at."""
    blank = graph("Expand", 0.0, graph("Shape", next(filter(None, inputs))))
    columns = [
        blank if cells is None else _coded(graph, feature, cells, parts.missing)
        for feature, cells in zip(parts.features, inputs, strict=True)
    ]
    columns = [column.lifted() for column in columns]
    if parts.encoder and parts.encoder.output == "scaled":
        pairs = zip(parts.encoder.blocks_, columns, strict=True)
        columns = [each for block, cells in pairs for each in _scaled(graph, block, cells)]
    rows = graph("Concat", *columns, axis=1)
    for step in parts.steps:
        if isinstance(step, HideColumns):
            rows = graph.value(np.isin(range(len(columns)), step.columns)).where(0.0, rows)
        elif isinstance(step, StandardScaler):
            rows = rows - step.mean_ if step.with_mean else rows
            rows = rows / step.scale_ if step.with_std else rows
        else:
            rows = (graph("IsNaN", rows).where(0.0, rows) / step.scales_).clip(-FARTHEST, FARTHEST)
    return rows


def _scaled(graph: Graph, block: Block, cells: Value) -> list[Value]:
    gaps = graph("IsNaN", cells)
    if isinstance(block, Categories):
        values = cells.equals(np.array(block.codes(), np.float64)).to(DOUBLE)
    else:
        cells = cells.clip(*block.tame) if block.tame else cells
        standard = (cells / 2.0 - block.centre / 2) / block.spread * 2.0
        values = gaps.where(0.0, standard.clip(-FARTHEST, FARTHEST))
    return [values, gaps.to(DOUBLE)] if block.missing else [values]


def _coded(graph: Graph, feature: Feature, cells: Value, missing: list[str]) -> Value:
    codes = numbers.missing_codes(missing)
    if feature.kind != "category":
        for code in codes if feature.kind == "number" else ():
            cells = cells.equals(float(code)).where(np.nan, cells)
        return cells

    def matches(patterns: Iterable[str]) -> Value:
        return graph("RegexFullMatch", cells, pattern=f"{_EDGE}(?:{'|'.join(patterns)}){_EDGE}")

    # ONNX cannot tidy a text. So each bit of a level's number gets a pattern for all who have it.
    column = feature if isinstance(feature, Column) else Column(feature.name, style="exact")
    to_key = CATEGORY_KEYS[column.style]
    known = {to_key(str(level)): code for code, level in enumerate(feature.levels)}
    levels = [(c + 1, _pattern(str(feature.levels[c]), to_key)) for c in known.values()]
    found = []
    ends = np.cumsum([len(key) + 4 for key in known]) // _LETTERS_AT_ONCE
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(ends, append=-1)) + 1]):
        numbered, patterns = zip(*levels[start:stop], strict=True)
        bits = [
            matches(p for place, p in enumerate(patterns, 1) if place & bit).where(bit, 0)
            for bit in (2**power for power in range(len(patterns).bit_length()))
        ]
        found.append(reduce(add, bits).look_up(np.array([0, *numbered], np.float64)))
    blanks = [""] if column.style == "declared" else sorted(spelling.MISSING)
    values = reduce(add, found, graph.value(UNSEEN))
    values = (values.equals(UNSEEN) & matches(_pattern(b, spelling.fold) for b in blanks)).where(
        np.nan, values
    )
    declared = [_pattern(word, spelling.fold) for word in missing]
    declared += [_pattern(repr(float(c)), spelling.fold_code) for c in codes if column.edition]
    return matches(declared).where(np.nan, values) if declared else values


def _pattern(level: str, to_key: Callable[[str], str]) -> str:
    """The spellings that share this level's key."""
    key, folded = to_key(level), to_key is not spelling.tidy
    words = {key, spelling.tidy(level), *(word for word in spelling.TRUTH if to_key(word) == key)}
    escaped = ["".join(map(_letter, word)) for word in sorted(words)]
    if to_key(f"+{key}") == key:  # a whole number
        escaped.append(rf"\+?{'-' * (key[0] == '-')}0*{key.lstrip('-')}(?:[.,]00?)?")
    either = "|".join(escaped)
    return f"(?i:{either.replace('ss', '(?:ss|ß)')})" if folded else either


def _letter(letter: str) -> str:
    if letter == " ":
        return f"[{_SPACES}]+"
    if letter in "\\.^$*+?()[]{}|":
        return f"\\{letter}"
    apart = unicodedata.normalize("NFD", letter)
    return letter if apart == letter else f"(?:{letter}|{apart})"
