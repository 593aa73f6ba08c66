"""surefit certify"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from surefit.cli import console
from surefit.cli.options import Certifying, Flag, Reading, Source, check_outputs, default_output
from surefit.core.errors import InputError

if TYPE_CHECKING:
    from surefit.certificate import Certificate


def certify(
    file: Source,
    data: Source | None = None,
    /,
    *,
    target: str | None = None,
    predicted: str | None = None,
    rival: str | None = None,
    report: Path | None = None,
    json: Flag = False,
    certifying: Certifying = Certifying(),
    reading: Reading = Reading(),
) -> int:
    """Certify a saved model on fresh labelled rows, or any model from a file of its predictions.

    Parameters
    ----------
    file
        A model from `surefit fit`; or a table with true and predicted labels.
    data
        For a model: labelled rows that it has never seen.
    target
        The column of true labels; for a model, by default the one it was trained on.
    predicted
        For a table of predictions: their column.
    rival
        A column of another model's predictions, or another model file, to compare with.
    report
        The HTML report; by default the data's name with .certificate.html, in this folder.
    json
        Print one JSON object and nothing else.
    """
    if data is None and not (target and predicted):
        raise InputError(
            "Use `surefit certify MODEL DATA`, or "
            "`surefit certify PREDICTIONS --target COLUMN --predicted COLUMN`."
        )
    if data is not None and predicted:
        raise InputError("Give a model and its data, or --predicted, but not both.")

    report = report or default_output(data or file, ".certificate.html")
    check_outputs([report], [file, data, rival])

    with console.working("Certifying") as notices:
        from surefit.certificate.certificate import extended
        from surefit.cli import results

        model = None
        if data is None:
            assert target
            assert predicted
            summary, certificate = _predictions(file, target, predicted, rival, certifying, reading)
        else:
            from surefit.cli.models import load_classifier

            model = load_classifier(Path(file), reading)
            summary, certificate = _model(model, data, target, rival, certifying, reading)
    certificate = extended(certificate, warnings=notices)
    summary["certificate"] = certificate.to_dict()
    with results.writing_report(report, summary, certificate, model):
        pass
    results.present(summary, certificate, as_json=json, saved=(report,))
    return results.gate(certificate, certifying.require)


def _predictions(
    path: str, target: str, predicted: str, rival: str | None, asked: Certifying, reading: Reading
) -> tuple[dict[str, Any], "Certificate"]:
    from surefit.certificate import certify_predictions
    from surefit.certificate.certificate import extended
    from surefit.tables.labels import labelled_rows, predictions_in
    from surefit.tables.readers import read_table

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
    data = {
        "rows": len(rows.labels),
        "columns": len(table.columns),
        "classes": len(certificate.per_class),
    }
    data_summary = data | {"source": table.source, "target": rows.target}
    summary = {"data": data_summary, "model": {"kind": "external"}}
    return summary, extended(certificate, warnings=rows.warnings)


def _model(
    model: Any,
    data: str,
    target: str | None,
    rival: str | None,
    asked: Certifying,
    reading: Reading,
) -> tuple[dict[str, Any], "Certificate"]:
    from surefit.certificate import certify as certify_model
    from surefit.certificate.certificate import extended
    from surefit.cli.models import load_classifier
    from surefit.jobs.from_tables import model_input
    from surefit.report.summary import summarise
    from surefit.tables.labels import labelled_rows, predictions_in, respelled
    from surefit.tables.readers import read_table

    origin = getattr(model, "_origin", {})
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
    certificate = certify_model(
        model,
        model_input(model, rows.table),
        labels,
        asked.confidence,
        rows.groups,
        by=rows.subgroups,
        costs=asked.costs([*labels, *model.classes_]),
        rival=other,
        models_tried=asked.models_tried,
        repeats=asked.repeats if asked.repeats != "check" else getattr(model, "repeats", "check"),
    )
    summary = summarise(
        model, certificate, rows=len(labels), source=table.source, target=rows.target
    )
    return summary, extended(certificate, warnings=rows.warnings)
