"""A summary's data and model, in words and small tables."""

import re
import textwrap
from collections import Counter
from typing import Any

from surefit.numerics.formatting import Grid, Passage, counted, percent, printable, quoted
from surefit.report.summary import Summary
from surefit.risk import claims, wording
from surefit.risk.certificate import Certificate

Data = dict[str, Any]

_KIND_NAMES = {
    "number": "numeric",
    "category": "categorical",
    "date": "date",
    "text": "text",
    "unused": "left out",
}
_STYLES = {
    ",": "decimal comma",
    ".,": "commas between thousands",
    ",.": "decimal comma, points between thousands",
    "dmy": "day first",
    "mdy": "month first",
    "exact": "case matters",
}


def data_line(data: Data) -> str:
    parts = [counted(data["rows"], "row")] if data["rows"] else []
    if data["columns"]:
        kinds = Counter(column["kind"] for column in data.get("schema", ()))
        detail = ", ".join(f"{kinds[k]:,} {name}" for k, name in _KIND_NAMES.items() if kinds[k])
        parts.append(counted(data["columns"], "column") + (f" ({detail})" if detail else ""))
    if data["classes"] is None:
        unit = {"%": "shares of 1"}.get(data.get("unit", ""), data.get("unit"))
        unit = f" in {printable(unit)}" if unit else ""
        return ", ".join([*parts, f"a number to predict{unit} (regression)"])
    return ", ".join([*parts, counted(data["classes"], "class", "classes")])


def column_lines(data: Data) -> list[str]:
    """Which columns were read as what, in brief."""
    lines = []
    for kind, title in _KIND_NAMES.items():
        names = [
            printable(column["name"]) + (f" ({remark})" if (remark := _remark(column)) else "")
            for column in data.get("schema", ())
            if column["kind"] == kind
        ]
        if len(names) > 16:
            names[12:] = [f"and {len(names) - 12:,} more"]
        if names:
            lines.append(f"{title}: {', '.join(names)}")
    return lines


def column_grid(data: Data) -> Grid:
    grid = [["column", "read as", "gaps in training"]]
    for column in data["schema"]:
        levels = len(column["levels"])
        kind = f"categories ({levels})" if levels else _KIND_NAMES[column["kind"]]
        read_as = ", ".join(filter(None, [kind, _remark(column)]))
        grid.append([printable(column["name"]), read_as, f"{column['missing']:,}"])
    return grid


def _remark(column: Data) -> str:
    remarks = column["unit"], _STYLES.get(column["style"]), column["note"]
    return printable(", ".join(filter(None, remarks)))


def comparison_line(compared: list[Data]) -> str:
    errors = ", ".join(f"{row['model']} {percent(row['estimated_error'])}" for row in compared)
    return (
        f"estimated errors: {errors}. "
        "The simpler model wins unless another's probabilities are clearly better."
    )


def basis(c: Certificate) -> str:
    """Where the picture of 1,000 rows comes from."""
    if c.counted != "held-out":
        return "This is the guarantee. No rows were held out to show what is typical."
    when = ", before the refit" if c.method == "disagreement_upper" else ""
    text = f"An estimate from the rows of the test{when}."
    if c.headline.name == "auc":
        text += " The scores have no cut, so it flags about as many rows as have the class."
    return text


def overview(summary: Summary, width: int, seconds: float | None = None) -> str:
    def entry(title: str, text: str) -> str:
        return textwrap.fill(
            text,
            width,
            initial_indent=title.ljust(8),
            subsequent_indent=" " * 10,
            break_on_hyphens=False,
        )

    lines = [data_line(summary.data)]
    for index, text in enumerate(column_lines(summary.data)):
        lines.append(entry("" if index else "Read", text))
    if summary.card:
        timing = "" if seconds is None else f" in {seconds:.1f} s"
        lines.append(entry("Model", summary.card.sentence + timing))
    if summary.comparison and len(summary.comparison) > 1:
        lines.append(entry("Tried", comparison_line(summary.comparison)))
    for index, text in enumerate(
        wording.repairs(summary.certificate) if summary.certificate else ()
    ):
        lines.append(entry("" if index else "Found", printable(text)))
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
        blocks.append(column_grid(summary.data))
    return blocks


def with_target(c: Certificate, target: str | None, text: str) -> str:
    """A bare "yes" or "1" means nothing to a reader who has not seen the table."""
    for label in (c.per_class or [c.positive]) if target else ():
        if str(label).casefold() in ("yes", "no", "y", "n", "true", "false", "0", "1"):
            text = text.replace(quoted(label), f"“{printable(target)} = {label}”")
    return text


def parted(message: str) -> tuple[str, str]:
    """Its sentences for any reader, and those that advise a flag or an argument."""
    parts = re.split(r"(?<=\.) (?=[A-Z])", message)
    advice = [part for part in parts if re.search(r" --[a-z]|[a-z]=", part)]
    return " ".join(part for part in parts if part not in advice), " ".join(advice)
