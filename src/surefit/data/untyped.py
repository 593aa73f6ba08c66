"""Every column of a table as a Variable, for the split and the checks of dependence.

The types are guessed from all rows, so no model may be given them.
"""

import warnings
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from surefit.data import spelling
from surefit.data.columns import read_words
from surefit.data.dataset import Dataset, Variable
from surefit.data.duplicates import row_keys
from surefit.data.frames import as_coded, text_codes
from surefit.data.identifiers import identifiers, identifiers_in
from surefit.data.inference import RARE, Inference
from surefit.data.table import as_table
from surefit.data.words import near_duplicate_keys
from surefit.numerics.arrays import Floats, numbered
from surefit.numerics.errors import DataWarning, InputError

_WIDEST_DENSE = 200
_PROJECTIONS = 16
_BLANKS = text_codes(np.array(["", "None", "nan", "<NA>", "NaT"]))


def plain_variables(X: Any, hide_identifiers: bool = True) -> list[Variable]:
    """The raw columns of an array, a sparse matrix or a frame, with no cell parsed."""
    if hasattr(X, "tocsr"):
        if X.shape[1] > _WIDEST_DENSE:
            return _wide_columns(X.tocsr(), hide_identifiers)
        X = X.toarray()
    if (table := as_coded(X)) is None:  # lists of tokens, say
        cells = np.array(list(map(str, X)) if isinstance(X, Sequence) else [], object)
        return [Variable.of("", "text", text_codes(cells))] if len(cells) else []
    hidden, clocks = identifiers(table) if hide_identifiers else [], _dates_in(X)
    columns = []
    for index, (feature, values) in enumerate(zip(table.features, table.values.T, strict=True)):
        kind, values = feature.kind, np.where(np.isfinite(values), values, np.nan)
        values = _blanked(values) if kind == "category" else values
        if feature.name in clocks:
            kind, values = "date", clocks[feature.name]
        column = Variable.of(feature.name, kind, values, index not in hidden)
        is_text = column.kind == "category" and len(column.sizes) > 0.6 * len(values)
        columns.append(replace(column, kind="text") if is_text else column)
    return columns


def with_gaps(table: Dataset) -> list[Variable]:
    """Its columns, with NaN for the code of an empty text."""
    pairs = zip(table.features, table.values.T, strict=True)
    return [Variable.of(feature.name, feature.kind, _blanked(values)) for feature, values in pairs]


def _blanked(values: Floats) -> Floats:
    return np.where(np.isin(values, _BLANKS), np.nan, values)


def _dates_in(X: Any) -> dict[str, Floats]:
    """A frame's dates in seconds, whatever the unit that it keeps them in."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return {}
    names = [name for name, kind in frame.schema.items() if kind in (nw.Datetime, nw.Date)]
    moments = {str(name): frame.get_column(name).to_numpy() for name in names}
    start, second = np.datetime64(0, "s"), np.timedelta64(1, "s")
    return {k: (v - start) / second for k, v in moments.items() if v.dtype.kind == "M"}


def _wide_columns(X: Any, hide_identifiers: bool) -> list[Variable]:
    """Nameless columns: those that vary or, if they are many, a few random sums of them."""
    X = X.astype(np.float64)
    X.sum_duplicates()
    X.data[np.isin(X.indices, list(identifiers_in(X)) if hide_identifiers else [])] = 0
    X.eliminate_zeros()
    n, places = X.shape[0], numbered(X.indices)
    rows, width = np.repeat(np.arange(n), np.diff(X.indptr)), places.max(initial=0) + 1
    largest = np.full(width, np.finfo(np.float64).tiny)
    np.maximum.at(largest, places, np.abs(np.where(np.isfinite(X.data), X.data, 0)))
    cells = np.where(np.isfinite(X.data), X.data / largest[places], -np.pi)
    varies = np.abs(np.bincount(places, cells, width)) != n
    if varies.sum() <= _WIDEST_DENSE:
        dense, kept = np.zeros((n, max(varies.sum(), 1))), varies[places]
        dense[rows[kept], (np.cumsum(varies) - 1)[places[kept]]] = X.data[kept]
        return [replace(column, name="") for column in plain_variables(dense, False)]
    keys = np.zeros(width, np.uint64)  # a column's weights come from its cells, not its place
    np.add.at(keys, places, row_keys(np.column_stack([rows, X.data.astype(np.float32)])))
    columns = []
    for shift in range(_PROJECTIONS):
        weights = (((keys >> np.uint64(4 * shift)) & np.uint64(15)) - 7.5) * varies
        columns.append(Variable.of("", "number", np.bincount(rows, cells * weights[places], n)))
    return columns


def typed_variables(inference: Inference) -> list[Variable]:
    """Without constant and empty columns."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        columns = [_typed_variable(inference, name) for name in inference.table.columns]
    return [column for column in columns if len(column.sizes) > 1]


def with_near_texts(columns: list[Variable], X: Any) -> list[Variable]:
    """The `plain_variables` of X, with one code for texts that are near-identical."""
    if not any(column.kind == "text" and column.name for column in columns):
        return columns
    table = as_table({"x0": X} if np.ndim(X) == 1 else X)
    return [
        Variable.of(c.name, "text", near_duplicate_keys(read_words(table, c.name, ())), c.used)
        if c.kind == "text"
        else c
        for c in columns
    ]


def _typed_variable(inference: Inference, name: str) -> Variable:
    try:
        column, values = inference.column(name)
    except InputError:  # a model that uses the column will say so
        return Variable.of(name, "category", _text_codes(inference, name))
    if column.kind == "text" or column.note == "free text":
        words = inference.words.get(name) or read_words(inference.table, name, inference.missing)
        used = column.kind == "text"
        return Variable.of(name, "text", near_duplicate_keys(words) if used else words.keys, used)
    if column.kind != "unused":
        if column.has_rare_levels:
            values = np.where(np.isnan(values), np.nan, _text_codes(inference, name))
        if column.is_mixed:  # each word takes a place above the values
            codes = _text_codes(inference, name)
            above = np.nanmax(values) + 1 + numbered(codes) + 0 * codes
            values = np.where(np.isnan(values), above, values)
        return Variable.of(name, column.kind, values)
    if column.note in ("constant", "empty"):
        return Variable.of(name, "number", values)
    if column.note == RARE or (column.note == "an identifier" and not values.any()):  # not read
        return Variable.of(name, "category", _text_codes(inference, name), used=False)
    return replace(_typed_variable(replace(inference, include=[name]), name), used=False)


def _text_codes(inference: Inference, name: str) -> Floats:
    spellings, codes = spelling.distinct(inference.table.columns[name])
    keys = [spelling.fold_code(text).encode(errors="replace") for text in spellings]
    return np.array([zlib.crc32(key) if key else np.nan for key in keys], np.float64)[codes]
