"""LIBSVM files: a label and INDEX:VALUE pairs on each line. Indices stay as they are written."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from surefit.data.numbers import PLAIN_NUMBER
from surefit.data.readers.grid import CHUNK_CELLS
from surefit.data.spelling import text_array
from surefit.data.table import SPARSE_GROUP, SPARSE_LABEL, SPARSE_WIDTH, Table
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import quoted

_PAIR = re.compile(rf"[0-9]{{1,9}}:{PLAIN_NUMBER}")
_LINE = re.compile(rf"(?:([^\s:,]+)(?:\s+|$))?(?:qid:([0-9]+)\s*)?((?:{_PAIR.pattern}(?:\s+|$))*+)")
_START = re.compile(r"(?:[+\-.,0-9]+\s+)?(?:qid:\S+\s+)?[0-9]+:[^\s,;:]+(?:\s|$)")


class _Row(NamedTuple):
    line: int
    label: str
    group: str
    pairs: str


def is_libsvm(head: list[str]) -> bool:
    lines = [text for line in head if (text := line.partition("#")[0].strip())]
    with_pairs = [line for line in lines if not re.fullmatch(PLAIN_NUMBER, line)]
    return bool(with_pairs) and all(_START.match(line) for line in with_pairs[:3])


def read_libsvm(text: Iterator[str], source: str) -> Iterator[Table]:
    rows: list[_Row] = []
    size, grouped = 0, None
    for number, line in enumerate(text, 1):
        if not (content := line.partition("#")[0].strip()):
            continue
        if not (parts := _LINE.fullmatch(content)):
            words = content.split()
            culprit = next((word for word in words[1:] if not _PAIR.fullmatch(word)), words[0])
            raise InputError(
                f"In {source}, line {number}, {quoted(culprit)} does not fit 'LABEL INDEX:VALUE "
                "...', with one label and indices of up to 9 digits. Correct it."
            )
        grouped = bool(parts[2]) if grouped is None else grouped
        rows.append(_Row(number, parts[1] or "", parts[2] or "", parts[3]))
        size += 1 + parts[3].count(":")
        if size > CHUNK_CELLS:
            yield _table(rows, source, grouped)
            rows, size = [], 0
    yield _table(rows, source, bool(grouped))


def _table(rows: list[_Row], source: str, grouped: bool) -> Table:
    lines = np.array([row.line for row in rows], np.intp)
    words = " ".join(row.pairs for row in rows).replace(":", " ").split()
    indices, values = np.array(words, np.float64).reshape(-1, 2).T
    starts = np.cumsum([0, *(row.pairs.count(":") for row in rows)])
    matrix = scipy.sparse.csr_array(
        (values.copy(), indices.astype(np.int64), starts), (len(rows), SPARSE_WIDTH)
    )
    matrix.sort_indices()
    owners = np.repeat(lines, np.diff(starts))
    bad = ~np.isfinite(matrix.data)
    bad[1:] |= (np.diff(matrix.indices) == 0) & (np.diff(owners) == 0)
    if bad.any():
        raise InputError(
            f"In {source}, line {owners[bad][0]} repeats an index or has an infinite value. "
            "Correct it."
        )
    columns = {SPARSE_LABEL: text_array([row.label for row in rows])}
    if grouped:
        columns[SPARSE_GROUP] = text_array([row.group for row in rows])
    first_index = int(indices.min(initial=1))
    return Table(columns, lines, source, "line", sparse=matrix, first_index=first_index)
