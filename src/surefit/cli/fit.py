"""surefit fit"""

import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from surefit.cli import console
from surefit.cli.cluster import on_cluster
from surefit.cli.options import (
    Certifying,
    Flag,
    Names,
    Reading,
    Seed,
    Share,
    Source,
    check_outputs,
    default_output,
)
from surefit.core.errors import InputError

Columns = Annotated[Names, Parameter(group=Group("Columns", sort_key=1))]


def fit(
    data: Source,
    /,
    *,
    target: str | None = None,
    model: Literal["auto", "svm", "tree"] = "auto",
    kernel: Literal["rbf", "linear", "poly"] | None = None,
    method: Literal["auto", "exact", "cells"] = "auto",
    max_leaves: int | None = None,
    class_weight: Literal["balanced"] | None = None,
    holdout: Share = 0.2,
    unlabelled: Path | None = None,
    out: Path | None = None,
    report: Path | None = None,
    seed: Seed = 0,
    jobs: int = -1,
    scheduler: str | None = None,
    json: Flag = False,
    ignore: Columns | None = None,
    include: Columns | None = None,
    categorical: Columns | None = None,
    numeric: Columns | None = None,
    certifying: Certifying = Certifying(),
    reading: Reading = Reading(),
) -> int:
    """Fit a classifier that tunes itself, certify its error, and save it.

    Parameters
    ----------
    data
        A table (CSV, TSV, xlsx, Parquet, ARFF or LIBSVM), or - for standard input.
    target
        The column to predict. Only a LIBSVM file needs none.
    model
        auto compares a tree, a linear SVM and an RBF SVM, and prefers the simpler.
    kernel
        With --model svm: the kernel; rbf unless given.
    method
        With --model svm: solve one exact SVM, or local ones on cells, as a large table gets.
    max_leaves
        With --model tree: the most leaves.
    class_weight
        Give every class the same total weight in training.
    holdout
        The share of rows set aside to certify the model. 0 trains on all, for a looser bound.
    unlabelled
        More rows from the same source, without labels. The model is then refitted on all rows.
    out
        The model file; by default the data's name with .surefit, in this folder.
    report
        The HTML report; by default the model file's name with .html.
    seed
        Decides which rows are set aside. Trying seeds for a better bound voids it.
    jobs
        Threads; -1 uses every core. The result is the same.
    scheduler
        The address of a Dask scheduler, whose workers then fit the SVMs.
    json
        Print one JSON object and nothing else.
    ignore
        A column to leave out. Repeat for more.
    include
        A column to use although it looks like an identifier.
    categorical
        A column to read as categories.
    numeric
        A column to read as numbers.
    """
    report = report or (
        out.with_suffix(".html") if out and out.name else default_output(data, ".html")
    )
    out = out or default_output(data, ".surefit")
    check_outputs([out, report], [data, unlabelled])
    if (kernel or method != "auto") and model != "svm":
        raise InputError("--kernel and --method need --model svm.")
    if max_leaves is not None and model != "tree":
        raise InputError("--max-leaves needs --model tree.")
    if jobs == 0:
        raise InputError("--jobs must be a number of threads, or -1 for every core.")

    with console.working("Reading") as notices:
        from surefit.tables.labels import labelled_rows
        from surefit.tables.readers import read_table

        table = read_table(data, reading.for_file(target))
        rows = labelled_rows(
            table, target, reading.missing, certifying.group, certifying.by, ignore or ()
        )
        del table
        extra = (
            read_table(str(unlabelled), reading.for_file(*rows.table.columns))
            if unlabelled
            else None
        )
        if extra is not None and not len(extra):
            raise InputError(f"{unlabelled} has no rows. Leave out --unlabelled.")

        from surefit import CertifiedClassifier, TableEncoder, save
        from surefit.certificate.certificate import extended
        from surefit.cli import results
        from surefit.jobs.from_tables import Recipe, fit_table
        from surefit.report.summary import summarise
        from surefit.tables.sparse import as_columns

        rows = replace(rows, table=as_columns(rows.table))
        start = time.perf_counter()
        encoder = TableEncoder(
            include=include or (),
            categorical=categorical or (),
            numeric=numeric or (),
            **reading.for_encoder(),
        )
        recipe = Recipe(
            encoder, model, kernel or "rbf", method, max_leaves, class_weight, jobs, not holdout
        )
        certified = CertifiedClassifier(
            recipe.estimator(sparse=rows.table.sparse is not None),
            holdout,
            certifying.confidence,
            seed,
            repeats=certifying.repeats,
            models_tried=certifying.models_tried,
        )
        with on_cluster(scheduler):
            fit_table(rows, certified, certifying.costs(rows.labels), extra)
        seconds = time.perf_counter() - start
        summary = summarise(certified)  # it works out the diagnostics, so progress is still shown
    certificate = certified.certificate_ = extended(certified.certificate_, warnings=notices)
    summary["certificate"] = certificate.to_dict()
    with results.writing_report(report, summary, certificate, certified):
        save(certified, out)
    results.present(summary, certificate, as_json=json, seconds=seconds, saved=(out, report))
    return results.gate(certificate, certifying.require)
