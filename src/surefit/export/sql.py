"""A model, with its rule and certificate, as SQL."""

from typing import Any

from surefit.data.columns import header_of
from surefit.export.dialects import DIALECTS
from surefit.export.files import certificate_json, output_names
from surefit.model.external import as_model
from surefit.model.sql import as_case, as_select
from surefit.model.sql_text import quote
from surefit.numerics import parameters
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import printable


def to_sql(model: Any, table: str = "rows", dialect: str = "duckdb") -> str:
    """One SELECT: every row of `table`, with the columns that `predict` would give it.

    It holds the model's encoder, learner and rule, and has its certificate as a comment. It takes
    every model of surefit's own that reads no free text and is not made of cells.

    Parameters
    ----------
    table : str
        A table or view. Dots part a schema's name from its own.
    dialect : {"duckdb", "sqlite", "postgres", "bigquery", "snowflake"}
        The last two follow their documented grammar, and have not been run.
    """
    parameters.require_choice("dialect", dialect, DIALECTS)
    valid = isinstance(table, str) and all(table.split("."))
    parameters.require(valid, "table", table, "the name of a table or view")
    parts, target = as_model(model), DIALECTS[dialect]
    outputs, encoder = parts.expression(parts.cells()), parts.encoder.reader
    taken = [header_of(each).lower() for each in (encoder.columns_ if encoder else parts.features)]
    source = ".".join(quote(name, '"') for name in table.split("."))
    names = output_names(outputs, taken)
    query = target.translate(as_select(outputs, parts.labels, names, source, target.most_columns))
    notes = [f"A surefit model for {target.name}. It reads the table or view {table}."]
    notes += [target.note] if target.note else []
    if certificate := getattr(model, "certificate_", None):
        record = f"certificate: {certificate_json(certificate)}"
        notes += ["", *repr(certificate).split("\n"), "", record]
    text = "".join(f"-- {printable(note)}".rstrip() + "\n" for note in notes) + query
    if (size := len(text.encode())) > target.most_bytes:
        raise InputError(
            f"The query would take {size:,} bytes, over the {target.most_bytes:,} that "
            f"{target.name} sets. Export to ONNX, or fit a tree."
        )
    parts.warn_if_it_holds_rows("query")
    return text


def as_expression(estimator: Any) -> str:
    """A tree's prediction alone, under its rule, to paste into a query."""
    model = as_model(estimator)
    return as_case(model.expression(model.cells())["prediction"])
