"""From a file, or a population's name, to an audit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from surefit.data.encoder import TableEncoder
from surefit.data.labels import labelled_rows
from surefit.data.readers import read_table
from surefit.jobs.fit import Recipe
from surefit.jobs.notices import collecting
from surefit.jobs.requests import Aiming, Certifying, Reading
from surefit.numerics.errors import InputError
from surefit.numerics.results import Record
from surefit.workflow.audit import Audit, audit
from surefit.workflow.populations import POPULATIONS


def audit_population(
    source: str,
    target: str | None,
    group: str | None,
    ignore: Sequence[str],
    model: str,
    aiming: Aiming,
    reading: Reading,
    **settings: Any,
) -> tuple[Audit, list[Record]]:
    encoder = TableEncoder(**reading.for_encoder())
    recipe = Recipe(encoder, model, holdout=settings["holdout"])
    if not target and source not in POPULATIONS:
        raise InputError(
            f"A table needs --target. The built-in populations are {', '.join(POPULATIONS)}."
        )
    with collecting() as notices:
        if target:
            table = read_table(source, reading.for_file(target))
            rows = labelled_rows(
                table, target, reading.missing, group, (), ignore, aiming.task, reading.decimal_mark
            )
            # Identifiers would repeat in a sample, and pass for features.
            columns = encoder.with_output("worded").fit(rows.table).columns_
            X: Any = rows.table.without(
                column.name for column in columns if column.kind == "unused"
            )
            y, groups = rows.labels, rows.groups
        else:
            X, y, groups = POPULATIONS[source](np.random.default_rng(0))
        estimator = recipe.for_target(y, target or source, aiming, Certifying())
        goal = aiming.goal(aiming.positive_among(y.tolist()))
        return audit(X, y, estimator, groups=groups, goal=goal, **settings), notices
