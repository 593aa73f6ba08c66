"""A summary as text for a terminal."""

import textwrap

from surefit.certificate import Certificate, wording
from surefit.report import sentences
from surefit.report.sentences import Summary


def overview(summary: Summary, width: int, seconds: float | None = None) -> str:
    def entry(title: str, text: str) -> str:
        return textwrap.fill(
            text,
            width,
            initial_indent=title.ljust(8),
            subsequent_indent=" " * 10,
            break_on_hyphens=False,
        )

    lines = [sentences.data_line(summary["data"])]
    for index, text in enumerate(sentences.column_lines(summary["data"])):
        lines.append(entry("" if index else "Read", text))
    if summary["model"]["kind"] != "external":
        timing = "" if seconds is None else f" in {seconds:.1f} s"
        lines.append(entry("Model", sentences.model_line(summary["model"]) + timing))
    if "compared" in summary["model"]:
        lines.append(entry("Tried", sentences.comparison_line(summary["model"])))
    return "\n".join(lines)


def details(summary: Summary, certificate: Certificate | None) -> list[wording.Block]:
    """The theory, for those who ask."""
    blocks: list[wording.Block] = []
    if certificate:
        if certificate.precision:
            blocks.append(wording.precision_grid(certificate))
        blocks += [
            wording.bounds_grid(certificate.bounds),
            wording.legend(certificate),
            wording.assumption(certificate),
        ]
    if "diagnostics" in summary["model"]:
        blocks.append(sentences.diagnostics_grid(summary["model"]))
    if summary["data"].get("schema"):
        blocks.append(sentences.column_grid(summary["data"]))
    return blocks
