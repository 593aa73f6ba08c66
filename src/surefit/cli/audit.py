"""surefit audit"""

from typing import Annotated, Any, Literal

from cyclopts import Parameter

from surefit.cli import console
from surefit.cli.options import Flag, Names, Reading, Seed, Share, Source
from surefit.core.errors import InputError


def audit(
    population: Source = "noisy",
    /,
    *,
    target: str | None = None,
    group: str | None = None,
    ignore: Names | None = None,
    model: Literal["auto", "svm", "tree"] = "auto",
    n: Annotated[int, Parameter(name=("--n", "--rows"))] = 300,
    trials: int = 100,
    holdout: Share = 0.2,
    confidence: Share = 0.95,
    seed: Seed = 0,
    json: Flag = False,
    reading: Reading = Reading(),
) -> None:
    """Fit and certify on many samples of a known population, and count how often bounds fail.

    Parameters
    ----------
    population
        A table to draw from; or noisy, imbalanced, multiclass or grouped.
    target
        The table's column to predict.
    group
        The table's column whose rows belong together.
    ignore
        A column to leave out. Repeat for more.
    model
        The kind of model.
    n
        Rows, or groups, in each sample.
    trials
        Samples.
    holdout
        The share of each sample that certifies.
    confidence
        The chance with which each guarantee claims to hold.
    seed
        Decides the samples.
    json
        Print one JSON object and nothing else.
    """
    with console.working("Auditing") as notices:
        from surefit import TableEncoder
        from surefit.core.data import jsonable
        from surefit.jobs.from_tables import Recipe, as_population
        from surefit.tables.labels import labelled_rows
        from surefit.tables.readers import read_table
        from surefit.workflow.audit import audit as run_audit
        from surefit.workflow.populations import POPULATIONS

        encoder = TableEncoder(**reading.for_encoder())
        X: Any
        y: Any
        if target:
            table = read_table(population, reading.for_file(target))
            rows = labelled_rows(table, target, reading.missing, group, ignore=ignore or ())
            X, y, groups = as_population(rows, encoder), rows.labels, rows.groups
        elif population in POPULATIONS:
            X, y, groups = population, None, None
        else:
            raise InputError(
                f"A table needs --target. The built-in populations are {', '.join(POPULATIONS)}."
            )
        result = run_audit(
            X,
            y,
            Recipe(encoder, model, all_rows=not holdout).estimator(),
            groups=groups,
            n=n,
            trials=trials,
            holdout=holdout,
            confidence=confidence,
            random_state=seed,
        )
    if json:
        console.say_json(jsonable(result))
    else:
        console.say(repr(result))
    console.warn(notices)
