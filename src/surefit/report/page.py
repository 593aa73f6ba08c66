"""The report: one HTML file that needs nothing else."""

from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from surefit.certificate import wording
from surefit.core.words import numeric_columns, percent, percent_up, printable
from surefit.report import sentences
from surefit.report.chart import capacity_chart
from surefit.report.summary import Summary

_MOST_COLUMNS = 12
_MOST_CONFUSED_CLASSES = 40


def render(summary: Summary, command: str) -> bytes:
    assert summary.certificate
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(percent=percent, percent_up=percent_up, printable=printable)
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    card = summary.card
    return template.render(
        data=summary.data,
        card=card,
        compared=summary.anatomy.comparison,
        c=summary.certificate,
        command=command,
        wording=wording,
        sentences=sentences,
        numeric_columns=numeric_columns,
        chart=card and card.candidates and capacity_chart(card.candidates),
        show_confusion=len(summary.certificate.confusion) <= _MOST_CONFUSED_CLASSES,
        influence=summary.influence()[:_MOST_COLUMNS],
    ).encode(errors="replace")
