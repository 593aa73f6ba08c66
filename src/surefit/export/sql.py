"""A model, with its rule and certificate, as SQL for SQLite and DuckDB."""

from typing import Any

from surefit.data.columns import header_of
from surefit.export.files import certificate_json, output_names
from surefit.model.external import as_model
from surefit.model.sql import as_case, as_select
from surefit.model.sql_text import TABLE
from surefit.numerics.formatting import printable


def as_query(estimator: Any) -> str:
    """Every row of the table `data`, with the columns that `predict` would give it."""
    model = as_model(estimator)
    outputs, encoder = model.expression(model.cells()), model.encoder.reader
    taken = [header_of(each).lower() for each in (encoder.columns_ if encoder else model.features)]
    query = as_select(outputs, model.labels, output_names(outputs, taken))
    notes = [f"A surefit model. It reads the table or view {TABLE}, which the first step names."]
    if certificate := getattr(estimator, "certificate_", None):
        record = f"certificate: {certificate_json(certificate)}"
        notes += ["", *repr(certificate).split("\n"), "", record]
    return "".join(f"-- {printable(note)}".rstrip() + "\n" for note in notes) + query


def as_expression(estimator: Any) -> str:
    """A tree's prediction alone, under its rule, to paste into a query."""
    model = as_model(estimator)
    return as_case(model.expression(model.cells())["prediction"])
