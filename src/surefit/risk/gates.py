"""Requirements on a certificate, such as recall>=80%. An estimate never meets one."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from surefit.numerics.arguments import argument
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import quoted
from surefit.risk import risk_bounds  # noqa: F401  (it brings every risk)
from surefit.risk.certificate import Certificate
from surefit.risk.claims import figure_text, interval_text, limit_text, seen_text
from surefit.risk.risks import RISKS

_FORM = re.compile(r"(?:([a-z_-]+)([<>])=?)?(-?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)(%?)")


@dataclass(frozen=True)
class Requirement:
    name: str
    value: float
    text: str

    @classmethod
    def parse(cls, text: str) -> Self:
        tidy = "".join(text.lower().split()).replace("\u2265", ">=").replace("\u2264", "<=")
        if not (parts := _FORM.fullmatch(tidy)):
            raise InputError(
                f"{argument('require')} cannot read {quoted(text)}. Write it like 8% for the "
                "error, or like 'recall>=80%', in quotes so that the shell leaves it whole."
            )
        name = (parts[1] or "error").replace("-", "_").replace("max_error", "answered_error")
        if name not in RISKS:
            raise InputError(
                f"{argument('require')} knows no {quoted(name)}, only {', '.join(RISKS)}."
            )
        relation = ">=" if RISKS[name].is_floor else "<="
        if (parts[2] or "<") != relation[0]:
            raise InputError(f"A guarantee on {name} has the form {name}{relation}VALUE.")
        value = float(parts[3]) / (100 if parts[4] else 1)
        if not 0 <= value < 1 and (RISKS[name].is_share or name == "auc"):
            raise InputError(f"{quoted(text)} is not between 0 and 1. Write it like 0.08 or 8%.")
        return cls(name, round(value, 15), f"{name}{relation}{parts[3]}{parts[4]}")

    def failure(self, certificate: Certificate) -> str | None:
        """With a positive class, only its statement counts; else each class's must pass."""

        positive = certificate.positive
        found = [s for s in certificate.statements if s.name == self.name and s.level is None]
        found = [s for s in found if positive is None or s.label in (None, positive)]
        if (
            self.name == "precision"
            and positive is None
            and len(found) < len(certificate.per_class)
        ):
            return f"some class is never predicted, and {self.text} is required"
        if not found:
            return f"the certificate says nothing of {self.name}, and {self.text} is required"
        for s in found:
            subject = self.name + (f" of {quoted(s.label)}" if s.label is not None else "")
            subject = subject if s.column is None else f"{self.name} by {quoted(s.column)}"
            if s.kind != "guarantee":
                why = (cause := RISKS[s.name].unproved_because) and f", as {cause}"
                return (
                    f"{subject}, {seen_text(s)}, is an estimate{why}, and {self.text} needs proof"
                )
            if s.least is not None and s.limit > s.turned(self.value):
                verdict = (
                    "is proved to break"
                    if s.least > s.turned(self.value)
                    else "has too few rows to prove or refute"
                )
                return f"{subject}, {interval_text(s)}, {verdict} {self.text}"
            if s.value < self.value if s.relation == ">=" else s.value > self.value:
                return f"the bound on {subject} is {limit_text(s)}, and {self.text} is required"
            if s.by_row is not None and s.by_row > s.turned(self.value):
                seen = figure_text(s.name, s.turned(s.by_row))
                return f"{subject} is {seen} over the rows seen, and {self.text} is required"
        return None


def failures(certificate: Certificate, requirements: Iterable[Requirement]) -> Iterator[str]:
    if certificate.withholding:
        yield f"nothing is promised, as {certificate.withholding.cause}"
        return
    if certificate.goal and not certificate.goal.met:
        yield "the goal could not be proved"
    if any(finding.code == "not_monotone" for finding in certificate.warnings):
        yield "a column is not monotone"
    yield from filter(None, (requirement.failure(certificate) for requirement in requirements))
