"""Prints a model and its certificate, the same way for every command."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from surefit.certificate import Certificate, wording
from surefit.cli import console
from surefit.core.files import replacing
from surefit.core.words import exact_percent, percent_up, printable
from surefit.report import page, terminal

_SMALL_TREE = 8  # leaves; a larger tree waits for `surefit show`


def present(
    summary: dict[str, Any],
    certificate: Certificate | None,
    *,
    as_json: bool,
    details: bool = False,
    seconds: float | None = None,
    saved: tuple[Any, ...] = (),
) -> None:
    if as_json:
        console.say_json(summary)
    else:
        width = console.width()
        console.say(terminal.overview(summary, width, seconds) + "\n")
        if certificate:
            console.say(wording.headline(certificate), bold=True)
            blocks = wording.findings(certificate)
        else:
            blocks = ["This model has no certificate. `surefit certify` gives it one."]
        blocks += terminal.details(summary, certificate) if details else []
        console.say(wording.as_text(blocks, width))
        if summary["model"]["kind"] == "tree" and (
            details or summary["model"]["leaves"] <= _SMALL_TREE
        ):
            console.say("\n" + summary["model"]["rules"].rstrip())
        if files := [printable(path) for path in saved if path]:
            console.say(f"\nSaved {' and '.join(files)}")
    console.warn(certificate.warnings if certificate else ())


@contextmanager
def writing_report(
    path: Path, summary: dict[str, Any], certificate: Certificate, model: Any
) -> Iterator[None]:
    """The report takes its place only if the block succeeds, so it never tells of another model."""
    with replacing(path) as stream:
        stream.write(
            page.render(summary, certificate, model, console.command_line()).encode(
                errors="replace"
            )
        )
        stream.flush()
        yield


def gate(certificate: Certificate, required: float | None) -> int:
    """The exit status for --require."""
    if required is None or certificate.error_bound <= required:
        return 0
    bound, limit = percent_up(certificate.error_bound), exact_percent(required)
    print(f"Not met: the bound is {bound}, and at most {limit} is required.", file=sys.stderr)
    return 1
