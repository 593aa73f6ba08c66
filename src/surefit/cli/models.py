"""Opens a saved model, saves a new one with its report, and prints its summary."""

import hashlib
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from surefit.api.certified_model import Origin
from surefit.api.files import as_bytes, load
from surefit.cli import console
from surefit.cli.options import Certifying, GoalOptions, Reading
from surefit.cli.saving import Files
from surefit.data.labels import Labelled, labelled_rows
from surefit.data.table import Table
from surefit.learners.tree.estimator import SRMTreeClassifier
from surefit.model.external import as_model
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import as_text
from surefit.numerics.results import Repair
from surefit.report import page, sentences
from surefit.report.effects import effects_of
from surefit.report.summary import Summary
from surefit.risk import wording
from surefit.risk.gates import failures


def load_model(path: Path, reading: Reading | None = None) -> Any:
    estimator = load(path)
    if not hasattr(estimator, "predict"):
        raise InputError(f"{path} holds an encoder, not a model. Save a fitted model instead.")
    if reading:
        reading.apply_to(as_model(estimator).encoder.table)
    return estimator


def origin_of(estimator: Any) -> Origin:
    return getattr(estimator, "origin_", Origin())


def summarised(estimator: Any, **data: Any) -> Summary:
    certificate = getattr(estimator, "certificate_", None)
    return Summary.of(as_model(estimator), certificate, **dict(origin_of(estimator)) | data)


def publish(
    estimator: Any,
    table: Table,
    asked: Certifying,
    files: Files,
    out: Path,
    report: Path,
    **data: Any,
) -> Summary:
    """The model is saved first, so that no fault of the report can lose it."""
    content = as_bytes(estimator)
    files.write_model(out, content, not any(failures(estimator.certificate_, asked.requirements())))
    return reported(described(estimator, content, table, **data), asked, files, report)


def reported(summary: Summary, asked: Certifying, files: Files, report: Path) -> Summary:
    files.write_report(report, page.render(summary, console.command_line(), asked.requirements()))
    return summary


def described(estimator: Any, file: bytes, table: Table, **data: Any) -> Summary:
    """With all that the report tells of a model: its file's hash, and its effects on these rows."""
    digest, effects = hashlib.sha256(file).hexdigest(), effects_of(as_model(estimator), table)
    return replace(summarised(estimator, **data), model_hash=digest, effects=effects)


def labelled(
    table: Table,
    target: str | None,
    task: str,
    origin: Origin,
    group: str | None,
    reading: Reading,
    by: Sequence[str] = (),
) -> Labelled:
    """By what the model knows of its training file, unless the flags say otherwise."""
    missing, group = [*(origin.missing or ()), *reading.missing], group or origin.group or None
    return labelled_rows(table, target, missing, group, by, (), task, reading.decimal_mark)


def tree_as(estimator: Any, form: str) -> str:
    model = as_model(estimator)
    if not isinstance(tree := model.learner, SRMTreeClassifier):
        raise InputError("Only a tree can be exported. Fit one with --model tree.")
    if form == "sql":
        from surefit.export.sql import as_expression

        return as_expression(model)
    return {"text": tree.export_text, "dot": tree.export_dot, "svg": tree.export_svg}[form]()


_FEW_RULES = 17  # lines, as for eight leaves; a larger tree waits for `surefit show`


def present(
    summary: Summary,
    *,
    as_json: bool,
    details: bool = False,
    seconds: float | None = None,
    files: Files | None = None,
) -> None:
    certificate, card = summary.certificate, summary.card
    if as_json:
        console.say_json(summary.to_dict())
    else:
        width = console.width()
        console.say(sentences.overview(summary, width, seconds) + "\n")
        if certificate:
            console.say(wording.headline(certificate), bold=True)
            blocks = wording.findings(certificate)
        else:
            blocks = ["This model has no certificate. `surefit certify` gives it one."]
        blocks += sentences.details(summary) if details else []
        console.say(as_text(blocks, width))
        if card and card.rules and (details or card.rules.count("\n") <= _FEW_RULES):
            console.say("\n" + card.rules.rstrip())
    if files:
        files.tell(as_json)
    findings = certificate.warnings if certificate else ()
    console.warn(entry for entry in findings if as_json or not isinstance(entry, Repair))
    if files and files.failure:
        raise files.failure


def gate(summary: Summary, asked: Certifying, goals: GoalOptions) -> int:
    """The exit status for the goal and --require."""
    assert summary.certificate
    if summary.certificate.withheld and not (asked.require or goals.goal()):
        return 0
    unmet = list(failures(summary.certificate, asked.requirements()))
    for reason in unmet:
        print(f"Not met: {reason}.", file=sys.stderr)
    return int(bool(unmet))
