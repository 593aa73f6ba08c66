"""From labelled rows, and a saved model or its predictions, to a certificate and its report."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from surefit.certificate import certify, certify_predictions
from surefit.certificate.certificate import warned
from surefit.certificate.views import Anatomy
from surefit.core.errors import InputError
from surefit.core.files import replacing
from surefit.jobs.notices import collecting
from surefit.jobs.requests import Certifying, Reading
from surefit.report import page
from surefit.report.summary import Summary
from surefit.tables.labels import labelled_rows, predictions_in, respelled
from surefit.tables.readers import read_table


def of_predictions(
    path: str, target: str, predicted: str, rival: str | None, asked: Certifying, reading: Reading
) -> Summary:
    if asked.repeats == "copies":
        raise InputError("A file of predictions does not show which rows are copies. Use --group.")
    table = read_table(path, reading.for_file(target, predicted))
    if table.find(target) == table.find(predicted):
        raise InputError("--target and --predicted name the same column. Name two different ones.")
    rows = labelled_rows(table, target, reading.missing, asked.group, asked.by)
    answers = predictions_in(rows, predicted)
    certificate = certify_predictions(
        rows.labels,
        answers,
        asked.confidence,
        rows.groups,
        by=rows.subgroups,
        costs=asked.costs([*rows.labels, *answers]),
        rival=predictions_in(rows, rival) if rival else None,
        models_tried=asked.models_tried,
    )
    data = {"rows": len(rows.labels), "columns": len(table.columns)}
    data |= {"classes": len(certificate.per_class)}
    origin = {"source": table.source, "target": rows.target}
    return Summary(data | origin, warned(certificate, rows.warnings))


def of_model(
    path: str,
    data: str,
    target: str | None,
    rival: str | None,
    asked: Certifying,
    reading: Reading,
) -> Summary:
    from surefit.jobs.models import load_classifier, model_input  # they load every learner

    model = load_classifier(Path(path), reading)
    anatomy = Anatomy.of(model)
    origin = anatomy.origin
    target = target or origin.get("target")
    table = read_table(data, reading.for_file(target))
    missing = [*origin.get("missing", ()), *reading.missing]
    rows = labelled_rows(table, target, missing, asked.group or origin.get("group"), asked.by)
    labels = respelled(rows.labels, model.classes_.tolist())
    other = None
    if rival and table.match(rival) is None and Path(rival).is_file():
        other = load_classifier(Path(rival), reading)
    elif rival:
        other = respelled(predictions_in(rows, rival), model.classes_.tolist())
    certificate = certify(
        model,
        model_input(model, rows.table),
        labels,
        asked.confidence,
        rows.groups,
        by=rows.subgroups,
        costs=asked.costs([*labels, *model.classes_]),
        rival=other,
        models_tried=asked.models_tried,
        repeats=asked.repeats if asked.repeats != "check" else anatomy.repeats,
    )
    certificate = warned(certificate, rows.warnings)
    return Summary.of(model, certificate, rows=len(labels), source=table.source, target=rows.target)


def publish(work: Callable[[], Summary], report: Path, command: str) -> Summary:
    """Does the work, adds the warnings that it raised, and writes the report."""
    with collecting() as notices:
        summary = work()
    assert summary.certificate
    summary = replace(summary, certificate=warned(summary.certificate, notices))
    with replacing(report) as stream:
        stream.write(page.render(summary, command))
    return summary
