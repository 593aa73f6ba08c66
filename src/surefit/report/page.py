"""The report: one HTML file that needs nothing else."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from surefit.numerics.formatting import (
    amount,
    capitalised,
    numeric_columns,
    percent,
    percent_up,
    printable,
)
from surefit.report import charts, sentences
from surefit.report.outlook import outlook, side_by_side
from surefit.report.summary import Summary
from surefit.risk import claims, comparisons, wording
from surefit.risk.gates import Requirement
from surefit.risk.statements import PERIOD

_MOST_CONFUSED_CLASSES = 40


def fill(template: str, **values: Any) -> bytes:
    environment = Environment(
        loader=PackageLoader(__package__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        capitalised=capitalised, percent=percent, percent_up=percent_up, printable=printable
    )
    environment.tests["proved_gap"] = comparisons.is_proved_gap
    environment.globals.update(
        numeric_columns=numeric_columns, wording=wording, claims=claims, amount=amount
    )
    return environment.get_template(template).render(values).encode(errors="replace")


def render(summary: Summary, command: str = "", requirements: Sequence[Requirement] = ()) -> bytes:
    c, card = summary.certificate, summary.card
    assert c
    data = {"source": "", "target": c.provenance.target} | summary.data
    return fill(
        "page.html",
        data=data,
        named=partial(sentences.with_target, c, data["target"]),
        requirements=[(each.text, each.failure(c)) for each in requirements],
        comparisons=comparisons,
        sides=side_by_side(c, data),
        card=card,
        compared=summary.comparison,
        model_hash=summary.model_hash,
        c=c,
        command=command,
        sentences=sentences,
        outlook=outlook(c),
        charts=list(charts.of_ranges(c) if c.of_ranges else charts.of_scores(c)),
        periods=[s for s in c.statements if s.column == PERIOD],
        capacity=card and card.candidates and charts.of_capacity(card.candidates),
        show_confusion=len(c.confusion) <= _MOST_CONFUSED_CLASSES,
        effects=summary.effects,
    )
