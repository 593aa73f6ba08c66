"""Hands a model a table in the form that it takes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from surefit.data.columns import Column, read_column, source_of
from surefit.data.dataset import Dataset
from surefit.data.table import Table
from surefit.model.model import Model
from surefit.numerics.errors import InputError


def needed_columns(model: Model) -> list[str]:
    is_sparse = any(hasattr(step, "sparse_names") for step in model.encoder.steps)
    return [] if is_sparse else list(dict.fromkeys(map(source_of, model.features)))


def model_input(model: Model, table: Table) -> Any:
    """A model that was fitted in Python may have no encoder, and take numbers alone."""
    if not (needed := needed_columns(model)):
        return table
    by_place = needed[0] == "x0" and len(needed) == len(table.columns)
    if model.encoder.table is not None:
        return (
            replace(table, columns=dict(zip(needed, table.columns.values(), strict=True)))
            if by_place
            else table
        )
    names, features = (
        list(table.columns) if by_place else list(map(table.find, needed)),
        model.features,
    )
    columns = [
        Column(name, f.kind, tuple(map(str, f.levels)), style="exact" if f.levels else "")
        for name, f in zip(names, features, strict=True)
    ]
    values = np.transpose([read_column(column, table, column.name, ()) for column in columns])
    if not model.encoder.steps and model.encoder.features:
        return Dataset(values, tuple(features))
    for row, index in np.argwhere(np.isnan(values))[:1]:
        raise InputError(f"{table.where(row, names[index])} is empty. This model needs a value.")
    return values if needed[0] == "x0" else pa.table(dict(zip(needed, values.T, strict=True)))
