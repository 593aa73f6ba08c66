"""A summary as text for a terminal."""

import textwrap

from surefit.certificate import claims, wording
from surefit.numerics.formatting import Passage
from surefit.report import sentences
from surefit.report.summary import Summary


def overview(summary: Summary, width: int, seconds: float | None = None) -> str:
    def entry(title: str, text: str) -> str:
        return textwrap.fill(
            text,
            width,
            initial_indent=title.ljust(8),
            subsequent_indent=" " * 10,
            break_on_hyphens=False,
        )

    lines = [sentences.data_line(summary.data)]
    for index, text in enumerate(sentences.column_lines(summary.data)):
        lines.append(entry("" if index else "Read", text))
    if summary.card:
        timing = "" if seconds is None else f" in {seconds:.1f} s"
        lines.append(entry("Model", summary.card.sentence + timing))
    if summary.anatomy.comparison and len(summary.anatomy.comparison) > 1:
        lines.append(entry("Tried", sentences.comparison_line(summary.anatomy.comparison)))
    return "\n".join(lines)


def details(summary: Summary) -> list[Passage]:
    """The theory, for those who ask."""
    blocks: list[Passage] = []
    if certificate := summary.certificate:
        if certificate.precision:
            blocks.append(wording.precision_grid(certificate))
        blocks.append(claims.statement_grid(certificate))
        if certificate.bounds:
            blocks += [wording.bounds_grid(certificate.bounds), wording.legend(certificate)]
    if summary.card and summary.card.diagnostics:
        blocks.append(summary.card.diagnostics)
    if summary.data.get("schema"):
        blocks.append(sentences.column_grid(summary.data))
    return blocks
