"""surefit certify and surefit monitor"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from surefit.cli import console
from surefit.cli.options import Certifying, GoalOptions, Names, Reading, Source, Switch, monotone
from surefit.cli.saving import Files, default_output
from surefit.numerics.errors import InputError
from surefit.numerics.files import check_outputs, replacing
from surefit.numerics.formatting import as_text, printable

Threshold = Annotated[float | None, Parameter(allow_leading_hyphen=True)]


def certify(
    file: Source,
    data: Source | None = None,
    /,
    *,
    target: str | None = None,
    predicted: str | None = None,
    score: str | None = None,
    low: str | None = None,
    high: str | None = None,
    threshold: Threshold = None,
    rival: str | None = None,
    anytime: Switch = False,
    include: Names | None = None,
    increasing: Names | None = None,
    decreasing: Names | None = None,
    out: Path | None = None,
    report: Path | None = None,
    json: Switch = False,
    goals: GoalOptions = GoalOptions(),
    certifying: Certifying = Certifying(),
    reading: Reading = Reading(),
) -> int:
    """Certify a saved model on fresh labelled rows, or any model from a file of its predictions.

    Args:
        file: A model from `surefit fit`; or a table with true labels, and a model's answers.
        data: For a model: labelled rows that it has never seen.
        target: The column of true labels; for a model, by default the one it was trained on.
        predicted: For a table of predictions: their column.
        score: For a table of scores: their column. Higher means --positive.
        low: For a table of ranges: the column of their low ends.
        high: The column of their high ends. With --coverage, both ends move out if need be.
        threshold: Certify the scores at this cut, which was fixed before these rows were seen.
        rival: A column of another model's predictions or scores, or a model file, to compare with.
        anytime: Give a bound that stays true if you add rows and try again until it passes.
        include: For a model: a column that will be known, although it gives the target away.
        increasing: For a model: a column whose rise must never lower its score. It is searched for
            reversals, and one that is found exits with status 1.
        decreasing: A column whose rise must never raise it.
        out: For a model: a new file for it, with this certificate and the goal's rule.
        report: The HTML report; by default the data's name with .certificate.html, in this folder.
        json: Print one JSON object and nothing else.
    """
    if bool(low) != bool(high) or (low and low == high):
        raise InputError("A range has two ends. Give one column as --low and another as --high.")
    if data is None and not (target and (predicted or score or low)):
        raise InputError(
            "Use `surefit certify MODEL DATA`, or "
            "`surefit certify PREDICTIONS --target COLUMN` "
            "with --predicted, --score, or --low and --high."
        )
    if data is not None and (predicted or score or low):
        raise InputError("Give a model and its data, or columns of its answers, but not both.")
    if data is None and (increasing or decreasing):
        raise InputError("Checking a monotone column needs the model itself, not its predictions.")
    if data is None and out:
        raise InputError("--out saves a model, and a file of predictions has none. Leave it out.")

    report = report or default_output(data or file, ".certificate.html")
    check_outputs([report, out], [file, data, rival])

    with console.working("Certifying"), console.collecting() as raised:
        from surefit.cli import models
        from surefit.cli.certifying import Certification
        from surefit.validation.predictions import Said

        files = Files()
        job = Certification(
            target,
            rival,
            anytime,
            include or (),
            threshold,
            certifying,
            goals,
            reading,
            raised,
            monotone(increasing, decreasing),
        )
        if data is None:
            summary = job.of_predictions(file, Said(predicted, score, low, high, rival))
            models.reported(summary, certifying, files, report)
        else:
            summary = job.of_model(file, data, files, out, report)
    models.present(summary, as_json=json, files=files)
    return models.gate(summary, certifying, goals)


def monitor(
    model: Path,
    /,
    *data: Source,
    target: str | None = None,
    group: str | None = None,
    require: str | None = None,
    predicted: str | None = None,
    score: str | None = None,
    threshold: Threshold = None,
    low: str | None = None,
    high: str | None = None,
    positive: Source | None = None,
    report: Path | None = None,
    json: Switch = False,
    reading: Reading = Reading(),
) -> int:
    """Watch a model in use. Exit with status 1 if the rows drift or its promise is refuted.

    Args:
        model: A file from `surefit fit`; or, with --require, the first table of predictions.
        data: Every table of rows since the certificate, oldest first. Labels are optional.
        target: The column of true labels; by default the one that the model was trained on.
        group: The column of groups, if the certificate is about groups; by default as in training.
        require: For someone else's predictions: the promise to test, such as 'error<=10%'.
        predicted: Their column.
        score: Their column of scores, for the AUC or with --threshold.
        threshold: The cut on those scores.
        low: The column of their ranges' low ends.
        high: The column of their high ends.
        positive: The class that the promise is about.
        report: An HTML report to write.
        json: Print one JSON object and nothing else.
    """
    if (require or predicted or score or low) and not (
        require and target and (predicted or score or low)
    ):
        raise InputError(
            "To watch someone else's model, give --target, the promise with --require, and "
            "--predicted, --score, or --low and --high."
        )
    if not (data or require):
        raise InputError("Name the new rows: `surefit monitor MODEL DATA...`, oldest file first.")
    check_outputs([report], [model, *data])
    with console.working("Monitoring"):
        from surefit.cli.certifying import Certification, monitor_files
        from surefit.report import monitoring as words
        from surefit.validation.predictions import Said

        if require:
            asked, goals = (
                Certifying(group=group, require=[require]),
                GoalOptions(positive=positive),
            )
            with console.collecting() as raised:
                job = Certification(
                    target, None, False, (), threshold, asked, goals, reading, raised
                )
                verdict = job.watch([str(model), *data], Said(predicted, score, low, high))
        else:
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
