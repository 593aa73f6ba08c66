"""From a saved model and its files of new rows, in order, to a verdict and its report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from surefit.certificate.refutation import Source
from surefit.certificate.verdict import Verdict
from surefit.certificate.views import Anatomy
from surefit.data.labels import has_labels, labelled_rows, respelled
from surefit.data.readers import read_table
from surefit.jobs.models import load_model, model_input, needed_columns
from surefit.jobs.notices import collecting
from surefit.jobs.requests import Reading
from surefit.numerics.errors import InputError
from surefit.numerics.files import replacing
from surefit.numerics.formatting import printable, quoted
from surefit.numerics.progress import announce
from surefit.numerics.results import notice
from surefit.report import watching
from surefit.workflow.monitoring import Monitor


def monitor(
    path: Path, files: Sequence[str], target: str | None, group: str | None, reading: Reading
) -> Verdict:
    if len({Path(name).resolve() for name in files}) < len(files):
        raise InputError("A file is named twice, so its rows would count twice. Name each once.")
    with collecting() as notices:
        model = load_model(path, reading)
        watch, origin = Monitor(model), Anatomy.of(model).origin
        task = "regress" if Anatomy.of(model).ranges else "classify"
        label, group = target or origin.get("target"), group or origin.get("group")
        missing, found = [*origin.get("missing", ()), *reading.missing], False
        for name in files:
            announce(f"Reading {printable(name)}")
            table = read_table(name, reading.for_file(*(f.name for f in needed_columns(model))))
            found |= bool(target and table.match(target))
            rate = None
            if has_labels(table, label, missing):
                rows = labelled_rows(
                    table, label, missing, group, (), (), task, reading.decimal_mark
                )
                labels = rows.labels
                labels = labels if rows.of_amounts else respelled(labels, model.classes_.tolist())
                source = Source(table.source, table.place, rows.table.lines)
                rate = watch.ledger.add(model_input(model, rows.table), labels, rows.groups, source)
                notices += rows.warnings
            column = table.match(label) if label else None
            watch.see(table.source, model_input(model, table.without([column or ""])), rate)
        if target and not found:
            table.find(target)
        verdict = watch.verdict()
    if verdict.promise and not verdict.promise.n:
        where = f"in a column {quoted(label)}, or name theirs" if label else "and name their column"
        message = f"To test the promise too, add true labels {where} with --target."
        notices.append(notice("no_labels", message))
    return replace(verdict, warnings=(*notices, *verdict.warnings))


def publish(verdict: Verdict, model: Path, report: Path, command: str) -> None:
    with replacing(report) as stream:
        stream.write(watching.render(verdict, model.name, command))
