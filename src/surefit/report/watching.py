"""The report of a model in use."""

from surefit.certificate import verdict as words
from surefit.report.page import fill


def render(verdict: words.Verdict, model: str, command: str) -> bytes:
    return fill("watching.html", v=verdict, words=words, model=model, command=command)
