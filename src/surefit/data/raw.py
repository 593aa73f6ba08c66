"""A table's raw columns, also those that no model will use."""

import warnings
import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from surefit.data import spelling
from surefit.data.columns import read_words
from surefit.data.inference import Inference
from surefit.data.table import as_table
from surefit.data.untyped import RawColumn
from surefit.data.words import near_duplicate_keys
from surefit.numerics.arrays import Floats
from surefit.numerics.errors import DataWarning, InputError


def raw_columns(inference: Inference) -> list[RawColumn]:
    """Without constant and empty columns."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        columns = [_raw_column(inference, name) for name in inference.table.columns]
    return [column for column in columns if len(column.sizes) > 1]


def with_near_texts(columns: list[RawColumn], X: Any) -> list[RawColumn]:
    """The `plain_columns` of X, with one code for texts that are near-identical."""
    if not any(column.kind == "text" and column.name for column in columns):
        return columns
    table = as_table({"x0": X} if np.ndim(X) == 1 else X)
    return [
        RawColumn.of(c.name, "text", near_duplicate_keys(read_words(table, c.name, ())), c.used)
        if c.kind == "text"
        else c
        for c in columns
    ]


def _raw_column(inference: Inference, name: str) -> RawColumn:
    try:
        column, values = inference.column(name)
    except InputError:  # a model that uses the column will say so
        return RawColumn.of(name, "category", _text_codes(inference, name))
    if column.kind == "text" or column.note == "free text":
        words = inference.words.get(name) or read_words(inference.table, name, inference.missing)
        used = column.kind == "text"
        return RawColumn.of(name, "text", near_duplicate_keys(words) if used else words.keys, used)
    if column.kind != "unused":
        if column.has_rare_levels:
            values = np.where(np.isnan(values), np.nan, _text_codes(inference, name))
        return RawColumn.of(name, column.kind, values)
    if column.note in ("constant", "empty"):
        return RawColumn.of(name, "number", values)
    if column.note == "an identifier" and not values.any():  # texts, which were not read
        return RawColumn.of(name, "category", _text_codes(inference, name), used=False)
    return replace(_raw_column(replace(inference, include=[name]), name), used=False)


def _text_codes(inference: Inference, name: str) -> Floats:
    spellings, codes = spelling.distinct(inference.table.columns[name])
    keys = [spelling.fold_code(text).encode(errors="replace") for text in spellings]
    return np.array([zlib.crc32(key) if key else np.nan for key in keys], np.float64)[codes]
