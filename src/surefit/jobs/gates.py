"""Requirements on a certificate, such as recall>=80%. An estimate never meets one."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from surefit.numerics.errors import InputError
from surefit.numerics.formatting import quoted

if TYPE_CHECKING:
    from surefit.certificate import Certificate

_RELATIONS = dict.fromkeys(("recall", "precision", "auc", "coverage", "answered_share"), ">=")
_RELATIONS |= dict.fromkeys(("error", "answered_error", "false_alarm_rate", "flagged_share"), "<=")
_RELATIONS |= dict.fromkeys(("cost", "width", "mean_absolute_error", "rmse"), "<=")
_RELATIONS |= {"calibration_error": "<="}
_AMOUNTS = ("cost", "width", "mean_absolute_error", "rmse")
_FORM = re.compile(r"(?:([a-z_-]+)([<>])=?)?((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)(%?)")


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
                f"--require cannot read {quoted(text)}. Write it like 8% for the error, or like "
                "'recall>=80%', in quotes so that the shell leaves it whole."
            )
        name = (parts[1] or "error").replace("-", "_").replace("max_error", "answered_error")
        if name not in _RELATIONS:
            raise InputError(f"--require knows no {quoted(name)}, only {', '.join(_RELATIONS)}.")
        if (parts[2] or "<") != _RELATIONS[name][0]:
            raise InputError(f"A guarantee on {name} has the form {name}{_RELATIONS[name]}VALUE.")
        value = float(parts[3]) / (100 if parts[4] else 1)
        if value >= 1 and name not in _AMOUNTS:
            raise InputError(f"{quoted(text)} is not between 0 and 1. Write it like 0.08 or 8%.")
        return cls(name, round(value, 15), f"{name}{_RELATIONS[name]}{parts[3]}{parts[4]}")

    def failure(self, certificate: "Certificate") -> str | None:
        """With a positive class, only its statement counts; else each class's must pass."""
        from surefit.certificate.claims import limit_text, seen_text

        positive = certificate.positive
        found = [s for s in certificate.statements if s.name == self.name and "column" not in s]
        found = [s for s in found if positive is None or s.get("label", positive) == positive]
        if (
            self.name == "precision"
            and positive is None
            and len(found) < len(certificate.per_class)
        ):
            return f"some class is never predicted, and {self.text} is required"
        if not found:
            return f"the certificate says nothing of {self.name}, and {self.text} is required"
        for s in found:
            subject = self.name + (f" of {quoted(s.label)}" if "label" in s else "")
            if s.kind != "guarantee":
                return f"{subject}, {seen_text(s)}, is an estimate, and {self.text} needs proof"
            if s.value < self.value if s.relation == ">=" else s.value > self.value:
                return f"the bound on {subject} is {limit_text(s)}, and {self.text} is required"
        return None


def failures(certificate: "Certificate", requirements: Iterable[Requirement]) -> Iterator[str]:
    if certificate.goal and not certificate.goal.met:
        yield "the goal could not be proved"
    yield from filter(None, (requirement.failure(certificate) for requirement in requirements))
