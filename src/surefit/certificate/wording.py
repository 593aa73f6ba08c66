"""A certificate in plain words. The terminal, notebooks and the report all say the same."""

import textwrap
import unicodedata
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from surefit.core.data import Record
from surefit.core.words import bound_text, exact_percent, percent, percent_up, printable, quoted

if TYPE_CHECKING:
    from surefit.certificate.certificate import Certificate

Grid = list[list[str]]  # a header, then rows
Block = str | Grid

KINDS = {
    "guarantee": "holds at the stated confidence",
    "expectation": "bounds the mean over training sets, not this model",
    "transductive": "covers only rows supplied in advance",
    "heuristic": "an estimate or a score, which proves nothing",
}


def headline(certificate: "Certificate") -> str:
    subject = "the error on new rows" if certificate.unit == "rows" else "the error on a new group"
    confidence = exact_percent(certificate.confidence)
    if certificate.error_bound >= 1:
        return (
            f"With {confidence} confidence, nothing can be promised: the bound says nothing here."
        )
    return (
        f"With {confidence} confidence, {subject} is at most {percent_up(certificate.error_bound)}."
    )


def evidence(certificate: "Certificate") -> str:
    c = certificate
    rate = percent(c.errors / c.n)
    if c.method == "disagreement_upper":
        seen = f"Before the refit on all rows, it got {rate} of {c.n:,} held-out {c.unit} wrong."
    elif c.unit == "rows":
        seen = f"It got {c.errors:,} of {c.n:,} {c.counted} rows wrong ({rate})."
    else:
        seen = f"On average it got {rate} wrong in each of {c.n:,} {c.counted} groups."
    label, baseline = quoted(c.baseline_label), percent(c.baseline_error)
    return f"{seen} Always answering {label} gets {baseline} wrong."


def assumption(certificate: "Certificate") -> str:
    unit = certificate.unit
    return (
        f"This holds if new {unit} and the {certificate.counted} {unit} are independent draws from "
        "one source. It says nothing once that source changes."
    )


def risk(certificate: "Certificate") -> str:
    return exact_percent(round(1 - certificate.confidence, 15))


def legend(certificate: "Certificate") -> str:
    kinds = {entry.kind for entry in certificate.bounds}
    return " ".join(
        f"{kind.capitalize()}: {text}." for kind, text in KINDS.items() if kind in kinds
    )


def rate_grid(title: str, unit: str, rate: str, entries: Mapping[Any, Record]) -> Grid:
    rows = [
        [
            printable(key),
            f"{e.n:,}",
            percent(e.errors / e.n) if e.n else "-",
            bound_text(e.error_bound),
        ]
        for key, e in entries.items()
    ]
    return [[title, unit, rate, "at most"], *rows]


def class_grid(certificate: "Certificate") -> Grid:
    return rate_grid("class", certificate.unit, "missed", certificate.per_class)


def precision_grid(certificate: "Certificate") -> Grid:
    return rate_grid("predicted", certificate.unit, "wrong", certificate.precision)


def bounds_grid(bounds: Iterable[Record]) -> Grid:
    def shown(entry: Record) -> str:
        if entry.value >= 1:
            return f"{entry.value:.3g}: says nothing here"
        return percent(entry.value) if entry.kind == "heuristic" else percent_up(entry.value)

    return [["figure", "kind", "value"], *([printable(b.name), b.kind, shown(b)] for b in bounds)]


def estimates(certificate: "Certificate") -> list[str]:
    """With no held-out rows, the training error flatters; say what is more likely."""
    return [
        f"Its leave-one-out error is about {percent(entry.value)}: an estimate, not a guarantee."
        for entry in certificate.bounds
        if entry.name == "span_estimate" and certificate.counted == "training"
    ]


def extras(certificate: "Certificate") -> list[Block]:
    """What the user asked for beyond the error."""
    blocks: list[Block] = []
    if certificate.subgroups:
        blocks.append(rate_grid("subgroup", certificate.unit, "wrong", certificate.subgroups))
    if cost := certificate.cost:
        limit = cost.bound * (1 + 5e-4)  # so that four digits never round it down
        blocks.append(
            f"The mean cost of a row is at most {limit:.4g}; here it was {cost.mean:.4g}."
        )
    if versus := certificate.comparison:
        verdict = {
            "better": "This model is better than its rival",
            "worse": "This model is worse than its rival",
            "undecided": "These rows do not show which model is better",
        }[versus.verdict]
        low, high = 100 * versus.difference_lower - 0.05, 100 * versus.difference_upper + 0.05
        blocks.append(
            f"{verdict} (p = {versus.p_value:.2g}). It alone got {versus.only_model_wrong:,} rows "
            f"wrong, and the rival alone {versus.only_rival_wrong:,}. Its error minus the rival's "
            f"lies between {low:+.1f} and {high:+.1f} points."
        )
    return blocks


def findings(certificate: "Certificate") -> list[Block]:
    """What follows the headline."""
    classes = [class_grid(certificate)] if certificate.counted == "held-out" else []
    seen = " ".join([evidence(certificate), *estimates(certificate)])
    return [seen, *classes, *extras(certificate)]


def summary(certificate: "Certificate") -> list[Block]:
    cautions = [f"Warning: {entry.message}" for entry in certificate.warnings]
    return [headline(certificate), *findings(certificate), *cautions]


def as_text(blocks: Iterable[Block], width: int = 100) -> str:
    return "\n\n".join(
        textwrap.fill(block, width, break_on_hyphens=False, break_long_words=False)
        if isinstance(block, str)
        else _aligned(block)
        for block in blocks
    )


def numeric_columns(grid: Grid) -> list[bool]:
    _, *columns = zip(*grid, strict=True)
    return [False, *(any(c.lstrip("+-")[:1].isdigit() for c in cells[1:]) for cells in columns)]


def _aligned(grid: Grid) -> str:
    """Columns that hold numbers go to the right, and the others to the left."""
    columns = []
    for to_right, cells in zip(numeric_columns(grid), zip(*grid, strict=True), strict=True):
        widths = [
            sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in cell) for cell in cells
        ]
        pads = (" " * (max(widths) - width) for width in widths)
        columns.append([p + c if to_right else c + p for c, p in zip(cells, pads, strict=True)])
    return "\n".join(("  " + "   ".join(row)).rstrip() for row in zip(*columns, strict=True))
