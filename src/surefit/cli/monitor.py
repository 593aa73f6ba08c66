"""surefit monitor"""

from pathlib import Path

from surefit.cli import console
from surefit.cli.options import Reading, Source, Switch
from surefit.numerics.errors import InputError
from surefit.numerics.files import check_outputs, replacing
from surefit.numerics.formatting import as_text, printable


def monitor(
    model: Path,
    /,
    *data: Source,
    target: str | None = None,
    group: str | None = None,
    report: Path | None = None,
    json: Switch = False,
    reading: Reading = Reading(),
) -> int:
    """Watch a model in use. Exit with status 1 if the rows drift or its promise is refuted.

    Args:
        model: A file from `surefit fit`.
        data: Every table of rows since the certificate, oldest first. Labels are optional.
        target: The column of true labels; by default the one that the model was trained on.
        group: The column of groups, if the certificate is about groups; by default as in training.
        report: An HTML report to write.
        json: Print one JSON object and nothing else.
    """
    if not data:
        raise InputError("Name the new rows: `surefit monitor MODEL DATA...`, oldest file first.")
    check_outputs([report], [model, *data])
    with console.working("Monitoring"):
        from surefit.cli.certifying import monitor_files
        from surefit.report import monitoring as words

        verdict = monitor_files(model, data, target, group, reading)
        if report:
            with replacing(report) as stream:
                stream.write(words.render(verdict, model.name, console.command_line()))
    if json:
        console.say_json(verdict.to_dict())
    else:
        console.say(words.headline(verdict), bold=True)
        console.say("\n" + as_text(words.findings(verdict), console.width()))
        if report:
            console.say(f"\nSaved {printable(report)}")
    console.warn(verdict.warnings)
    return int(verdict.drifted or verdict.refuted)
