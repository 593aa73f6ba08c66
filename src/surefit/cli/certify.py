"""surefit certify"""

from functools import partial
from pathlib import Path

from surefit.cli import console
from surefit.cli.options import Certifying, Flag, Reading, Source
from surefit.core.errors import InputError
from surefit.core.files import check_outputs, default_output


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

    Args:
        file: A model from `surefit fit`; or a table with true and predicted labels.
        data: For a model: labelled rows that it has never seen.
        target: The column of true labels; for a model, by default the one it was trained on.
        predicted: For a table of predictions: their column.
        rival: A column of another model's predictions, or another model file, to compare with.
        report: The HTML report; by default the data's name with .certificate.html, in this folder.
        json: Print one JSON object and nothing else.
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

    with console.working("Certifying"):
        from surefit.cli import results
        from surefit.jobs import certify as job

        if data is None:
            work = partial(job.of_predictions, file, target or "", predicted or "")
        else:
            work = partial(job.of_model, file, data, target)
        work = partial(work, rival, certifying, reading)
        summary = job.publish(work, report, console.command_line())
    results.present(summary, as_json=json, saved=(report,))
    return results.gate(summary, certifying.require)
