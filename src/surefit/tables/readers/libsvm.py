"""LIBSVM files: a label and INDEX:VALUE pairs on each line. Indices stay as they are written."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from scipy import sparse

from surefit.core.errors import InputError
from surefit.core.words import quoted
from surefit.tables.numbers import PLAIN_NUMBER
from surefit.tables.readers.options import CHUNK_CELLS
from surefit.tables.table import SPARSE_LABEL, SPARSE_WIDTH, Table

_PAIR = re.compile(rf"[0-9]{{1,9}}:{PLAIN_NUMBER}")
_LINE = re.compile(rf"(?:([^\s:,]+)(?:\s+|$))?(?:qid:[0-9]+\s*)?((?:{_PAIR.pattern}(?:\s+|$))*+)")
_START = re.compile(r"(?:[+\-.,0-9]+\s+)?(?:qid:\S+\s+)?[0-9]+:[^\s,;:]+(?:\s|$)")


def is_libsvm(head: list[str]) -> bool:
    lines = [text for line in head if (text := line.partition("#")[0].strip())]
    with_pairs = [line for line in lines if not re.fullmatch(PLAIN_NUMBER, line)]
    return bool(with_pairs) and all(_START.match(line) for line in with_pairs[:3])


def read_libsvm(text: Iterator[str], source: str) -> Iterator[Table]:
    rows: list[tuple[int, str, str]] = []
    size = 0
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
        rows.append((number, parts[1] or "", parts[2]))
        size += 1 + parts[2].count(":")
        if size > CHUNK_CELLS:
            yield _table(rows, source)
            rows, size = [], 0
    yield _table(rows, source)


def _table(rows: list[tuple[int, str, str]], source: str) -> Table:
    lines = np.array([number for number, _, _ in rows], np.intp)
    words = " ".join(pairs for _, _, pairs in rows).replace(":", " ").split()
    indices, values = np.array(words, np.float64).reshape(-1, 2).T
    starts = np.cumsum([0, *(pairs.count(":") for _, _, pairs in rows)])
    matrix = sparse.csr_array(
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
    labels = pa.array([label for _, label, _ in rows], pa.large_string())
    return Table({SPARSE_LABEL: labels}, lines, source, "line", sparse=matrix)
