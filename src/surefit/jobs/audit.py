"""From a file, or a population's name, to an audit."""

from collections.abc import Sequence
from typing import Any

from surefit.core.data import Record
from surefit.core.errors import InputError
from surefit.jobs.fit import Recipe
from surefit.jobs.notices import collecting
from surefit.jobs.requests import Reading
from surefit.tables.encoder import TableEncoder
from surefit.tables.labels import labelled_rows, require_classes
from surefit.tables.readers import read_table
from surefit.workflow.audit import Audit, audit
from surefit.workflow.populations import POPULATIONS


def audit_population(
    source: str,
    target: str | None,
    group: str | None,
    ignore: Sequence[str],
    model: str,
    reading: Reading,
    **settings: Any,
) -> tuple[Audit, list[Record]]:
    encoder = TableEncoder(**reading.for_encoder())
    estimator = Recipe(encoder, model, holdout=settings["holdout"]).estimator()
    if not target and source not in POPULATIONS:
        raise InputError(
            f"A table needs --target. The built-in populations are {', '.join(POPULATIONS)}."
        )
    with collecting() as notices:
        if not target:
            return audit(source, None, estimator, **settings), notices
        table = read_table(source, reading.for_file(target))
        rows = labelled_rows(table, target, reading.missing, group, ignore=ignore)
        require_classes(rows.labels, rows.target)
        # Identifiers would repeat in a sample, and pass for features.
        columns = encoder.with_output("worded").fit(rows.table).columns_
        X = rows.table.without(column.name for column in columns if column.kind == "unused")
        return audit(X, rows.labels, estimator, groups=rows.groups, **settings), notices
