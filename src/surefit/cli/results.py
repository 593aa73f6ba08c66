"""Prints a model and its certificate, the same way for every command."""

import sys
from typing import Any

from surefit.certificate import wording
from surefit.cli import console
from surefit.core.words import as_text, exact_percent, percent_up, printable
from surefit.report import terminal
from surefit.report.summary import Summary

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
        console.say(terminal.overview(summary, width, seconds) + "\n")
        if certificate:
            console.say(wording.headline(certificate), bold=True)
            blocks = wording.findings(certificate)
        else:
            blocks = ["This model has no certificate. `surefit certify` gives it one."]
        blocks += terminal.details(summary) if details else []
        console.say(as_text(blocks, width))
        if card and card.rules and (details or card.rules.count("\n") <= _FEW_RULES):
            console.say("\n" + card.rules.rstrip())
        if files := [printable(path) for path in saved if path]:
            console.say(f"\nSaved {' and '.join(files)}")
    console.warn(certificate.warnings if certificate else ())


def gate(summary: Summary, required: float | None) -> int:
    """The exit status for --require."""
    certificate = summary.certificate
    if required is None or certificate is None or certificate.error_bound <= required:
        return 0
    bound, limit = percent_up(certificate.error_bound), exact_percent(required)
    print(f"Not met: the bound is {bound}, and at most {limit} is required.", file=sys.stderr)
    return 1
