"""The report: one HTML file that needs nothing else."""

from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from surefit.certificate import Certificate, wording
from surefit.certificate.views import Anatomy
from surefit.core.words import percent, percent_up, printable
from surefit.report import sentences
from surefit.report.chart import capacity_chart
from surefit.report.sentences import Summary

_MOST_DRAWN_NODES = 130
_MOST_COLUMNS = 12
_MOST_CONFUSED_CLASSES = 40


def render(summary: Summary, certificate: Certificate, model: Any, command: str) -> str:
    """`model` is None for a file of predictions."""
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(percent=percent, percent_up=percent_up, printable=printable)
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(
        data=summary["data"],
        model=summary["model"],
        certificate=certificate,
        command=command,
        wording=wording,
        sentences=sentences,
        chart=capacity_chart(summary["model"]),
        show_confusion=len(certificate.confusion) <= _MOST_CONFUSED_CLASSES,
        **_inside(model),
    )


def _inside(model: Any) -> dict[str, Any]:
    parts: dict[str, Any] = {"drawing": None, "margins": None, "influence": []}
    if model is None:
        return parts
    from surefit.report.influence import influence  # it loads the learners

    learner = Anatomy.of(model).learner
    if hasattr(learner, "export_svg"):
        depths = sorted(depth for _, depth, _ in learner._rules.tree.walk())
        cut = depths[_MOST_DRAWN_NODES] - 1 if len(depths) > _MOST_DRAWN_NODES else None
        parts["drawing"] = Markup(learner.export_svg(cut))  # it escapes its own text
    if hasattr(learner, "_calibration"):
        parts["margins"] = learner._calibration.margin_shares
    return parts | {"influence": list(influence(model).items())[:_MOST_COLUMNS]}
