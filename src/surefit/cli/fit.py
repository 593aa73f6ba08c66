"""surefit fit, and surefit examples, which gives it tables to try"""

from importlib.metadata import files
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from surefit.cli import console
from surefit.cli.options import (
    Certifying,
    GoalOptions,
    Names,
    OptionalShare,
    Reading,
    Seed,
    Source,
    Switch,
    monotone,
)
from surefit.cli.process import on_cluster
from surefit.cli.saving import Files, default_output, unclaimed
from surefit.numerics.errors import InputError
from surefit.numerics.files import check_outputs, replacing

_COLUMNS = Parameter(group=Group("Columns", sort_key=1))
Column = Annotated[str | None, _COLUMNS]
Columns = Annotated[Names, _COLUMNS]


def fit(
    data: Source,
    /,
    *,
    target: str | None = None,
    model: Literal["auto", "span", "svm", "tree"] = "auto",
    kernel: Literal["rbf", "linear", "poly"] | None = None,
    method: Literal["auto", "exact", "cells"] = "auto",
    max_leaves: int | None = None,
    class_weight: Literal["balanced"] | None = None,
    loss: Literal["auto", "squared", "poisson", "gamma", "tweedie"] = "auto",
    holdout: OptionalShare = None,
    time: str | None = None,
    unlabelled: Path | None = None,
    out: Path | None = None,
    report: Path | None = None,
    seed: Seed = 0,
    jobs: int = -1,
    scheduler: str | None = None,
    json: Switch = False,
    ignore: Columns | None = None,
    include: Columns | None = None,
    categorical: Columns | None = None,
    numeric: Columns | None = None,
    text: Columns | None = None,
    increasing: Columns | None = None,
    decreasing: Columns | None = None,
    weight: Column = None,
    exposure: Column = None,
    goals: GoalOptions = GoalOptions(),
    certifying: Certifying = Certifying(),
    reading: Reading = Reading(),
) -> int:
    """Fit a model of classes or of a number, certify its error, range or your goal, and save it.

    Args:
        data: A table (CSV, TSV, xlsx, Parquet, ARFF or LIBSVM), or - for standard input.
        target: The column to predict. Only a LIBSVM file needs none.
        model: auto takes the blend, unless a tree or a linear model is as good. span and a kernel
            SVM keep training rows in their file.
        kernel: With --model svm: the kernel; rbf unless given.
        method: With --model svm: solve one exact SVM, or local ones on cells, as a large table
            gets.
        max_leaves: With --model tree: the most leaves.
        class_weight: Give every class the same total weight in training.
        loss: For a number. The last three suit counts and amounts, and keep predictions positive.
        holdout: The share of rows set aside to certify the model; by default 20%, or up to half
            of a small table. 0 trains on all, for a looser bound.
        time: A column of dates or running numbers, or "row" for the file's own order. The latest
            rows then certify.
        unlabelled: More rows from the same source, without labels. The model is then refitted on
            all rows.
        out: The model file; by default the data's name with .surefit, in this folder.
        report: The HTML report; by default the model file's name with .html.
        seed: Decides which rows are set aside. Trying seeds for a better bound voids it.
        jobs: Threads; -1 uses every core. The result is the same.
        scheduler: The address of a Dask scheduler, whose workers then share the fit.
        json: Print one JSON object and nothing else.
        ignore: A column to leave out. Repeat for more.
        include: A column to use although it looks like an identifier or a leak.
        categorical: A column to read as categories.
        numeric: A column to read as numbers.
        text: A column to read as free text, by its words.
        increasing: A column whose rise never lowers the prediction, or the positive class's score.
        decreasing: A column whose rise never raises it.
        weight: A column of each row's weight in training. The certificate counts each row once.
        exposure: A column, such as years insured, that a count or an amount is proportional to.
    """
    out, written = out or default_output(data, ".surefit"), Files()
    report = report or (unclaimed(out.with_suffix(".html")) if out.name else out)
    check_outputs([out, report], [data, unlabelled])
    if (kernel or method != "auto") and model != "svm":
        raise InputError("--kernel and --method need --model svm.")
    if max_leaves is not None and model != "tree":
        raise InputError("--max-leaves needs --model tree.")
    if (increasing or decreasing or exposure or loss != "auto") and model != "auto":
        raise InputError("--increasing, --decreasing, --exposure and --loss need --model auto.")
    if jobs == 0:
        raise InputError("--jobs must be a number of threads, or -1 for every core.")

    with console.working("Reading"), on_cluster(scheduler):
        from surefit import TableEncoder
        from surefit.cli import fitting as job
        from surefit.cli import models

        encoder = TableEncoder(
            include=include or (),
            categorical=categorical or (),
            numeric=numeric or (),
            text=text or (),
            **reading.for_encoder(),
        )
        recipe = job.Recipe(
            encoder,
            model,
            kernel or "rbf",
            method,
            max_leaves,
            class_weight,
            jobs,
            "auto" if holdout is None else holdout,
            monotone(increasing, decreasing) or None,
            exposure,
            loss,
        )
        fitted, table, seconds = job.fit(
            data,
            target,
            job.Aside(ignore or (), time, weight),
            unlabelled,
            recipe,
            seed,
            certifying,
            goals,
            reading,
        )
        summary = models.publish(fitted, table, certifying, written, out, report)
    models.present(summary, as_json=json, seconds=seconds, files=written)
    with console.collecting() as raised:
        fitted.model_.warn_if_it_holds_rows("model file")
    console.warn(raised())
    return models.gate(summary, certifying, goals)


def examples() -> None:
    """Copy the manual's example tables to the folder `examples`. No file there is replaced."""
    folder = Path("examples")
    folder.mkdir(exist_ok=True)
    shipped = [file for file in files("surefit") or () if file.parent.name == "surefit_examples"]
    for file in shipped:
        if not (folder / file.name).exists():
            with replacing(folder / file.name) as stream:
                stream.write(file.read_binary())
    console.say(f"{folder} holds {', '.join(sorted(file.name for file in shipped))}")
