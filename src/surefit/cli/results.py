"""Prints a model and its certificate, the same way for every command."""

import sys
from typing import Any

from surefit.cli import console
from surefit.cli.options import Certifying
from surefit.numerics.formatting import as_text, printable
from surefit.report import sentences
from surefit.report.summary import Summary
from surefit.risk import wording
from surefit.risk.gates import failures

_FEW_RULES = 17  # lines, as for eight leaves; a larger tree waits for `surefit show`


def present(
    summary: Summary,
    *,
    as_json: bool,
    details: bool = False,
    seconds: float | None = None,
    saved: tuple[Any, ...] = (),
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
        if files := [printable(path) for path in saved if path]:
            console.say(f"\nSaved {' and '.join(files)}")
    console.warn(certificate.warnings if certificate else ())


def gate(summary: Summary, asked: Certifying) -> int:
    """The exit status for the goal and --require."""
    assert summary.certificate
    unmet = list(failures(summary.certificate, asked.requirements()))
    for reason in unmet:
        print(f"Not met: {reason}.", file=sys.stderr)
    return int(bool(unmet))
