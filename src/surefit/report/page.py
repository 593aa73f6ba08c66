"""The report: one HTML file that needs nothing else."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from surefit.certificate import claims, wording
from surefit.core.words import numeric_columns, percent, percent_up, printable
from surefit.report import sentences
from surefit.report.chart import capacity_chart
from surefit.report.summary import Summary

_MOST_COLUMNS = 12
_MOST_CONFUSED_CLASSES = 40


def fill(template: str, **values: Any) -> bytes:
    environment = Environment(
        loader=PackageLoader(__package__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, percent_up=percent_up, printable=printable)
    environment.globals.update(numeric_columns=numeric_columns, wording=wording, claims=claims)
    return environment.get_template(template).render(values).encode(errors="replace")


def render(summary: Summary, command: str) -> bytes:
    assert summary.certificate
    card = summary.card
    return fill(
        "page.html",
        data=summary.data,
        card=card,
        compared=summary.anatomy.comparison,
        c=summary.certificate,
        command=command,
        sentences=sentences,
        chart=card and card.candidates and capacity_chart(card.candidates),
        show_confusion=len(summary.certificate.confusion) <= _MOST_CONFUSED_CLASSES,
        influence=summary.influence()[:_MOST_COLUMNS],
    )
