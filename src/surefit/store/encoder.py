"""A TableEncoder in a model file: the schema that new tables are read by."""

from dataclasses import replace

import numpy as np

from surefit.core.data import freeze
from surefit.store import checks
from surefit.store.parts import State
from surefit.tables.columns import Column
from surefit.tables.encoder import Scale, TableEncoder
from surefit.tables.sparse import SparseEncoder

_STYLES = {
    "number": ("", ".", ",", ".,", ",."),
    "date": ("", "dmy", "mdy"),
    "category": ("", "exact"),
    "unused": ("",),
}


def encode(encoder: TableEncoder) -> State:
    return {
        "parameters": encoder.get_params(),
        "columns": [vars(column) for column in encoder.columns_],
        "scales": [vars(encoder._scales[column.name]) for column in encoder._used_columns],
        "warnings": encoder.warnings_,
    }


def decode(state: State) -> TableEncoder:
    encoder = TableEncoder(**state["parameters"])
    encoder._check_parameters()
    encoder.columns_ = tuple(map(_column, state["columns"]))
    encoder.warnings_ = freeze(state["warnings"])
    scales = zip(encoder._used_columns, state["scales"], strict=True)
    encoder._scales = {column.name: _scale(scale) for column, scale in scales}
    checks.expect(0 < len(encoder._scales) == len(encoder._used_columns), "columns")
    return encoder


def encode_sparse(encoder: SparseEncoder) -> State:
    return {"indices": encoder.indices_, "scales": encoder.scales_}


def decode_sparse(state: State) -> SparseEncoder:
    encoder = SparseEncoder()
    encoder.indices_ = indices = checks.array(state["indices"], "i", (None,), "indices")
    encoder.scales_ = checks.array(state["scales"], "f", indices.shape, "scales")
    checks.expect(encoder.scales_.min() > 0 and np.all(np.diff(indices, prepend=-1) > 0), "indices")
    return encoder


def _column(state: State) -> Column:
    column = replace(Column(**state), levels=checks.texts(state["levels"], "categories"))
    checks.texts([column.name, column.unit, column.note], "column")
    checks.expect(column.style in _STYLES[column.kind], "column")
    checks.expect(column.kind == "category" or not column.levels, "column")
    return column


def _scale(state: State) -> Scale:
    spread = checks.number(state["spread"], "scale", low=5e-324, high=float("inf"))
    missing = checks.typed(state["missing"], int, "scale")
    return Scale(
        checks.number(state["centre"], "scale", -float("inf"), float("inf")), spread, missing
    )
