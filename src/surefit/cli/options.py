"""Flags that several commands share."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from cyclopts import Group, Parameter, validators

from surefit.jobs import requests
from surefit.numerics.formatting import quoted


def _share(_: Any, tokens: Any) -> float:
    """A number from 0 up to 1, which may be written as a percentage."""
    text = tokens[0].value
    try:
        value = float(text[:-1] + "e-2" if text.endswith("%") else text)
    except ValueError:
        value = -1.0
    if not 0 <= value < 1:
        raise ValueError(f"{quoted(text)} is not between 0 and 1. Write it like 0.95 or 95%.")
    return value


Share = Annotated[float, Parameter(converter=_share)]
OptionalShare = Annotated[float | None, Parameter(converter=_share)]
Seed = Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**32))]
Flag = Annotated[bool, Parameter(negative="", show_default=False)]
Names = Annotated[list[str], Parameter(negative="", show_default=False, json_list=False)]
Source = Annotated[str, Parameter(allow_leading_hyphen=True)]
Texts = Annotated[Names, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*", group=Group("Reading the file", sort_key=3))
@dataclass(frozen=True)
class Reading(requests.Reading):
    missing: Texts = field(default_factory=list)


@Parameter(name="*", group=Group("The certificate", sort_key=2))
@dataclass(frozen=True)
class Certifying(requests.Certifying):
    confidence: Share = 0.95
    cost: Texts = field(default_factory=list)
    by: Names = field(default_factory=list)
    require: Names = field(default_factory=list)


@Parameter(name="*", group=Group("The goal", sort_key=0))
@dataclass(frozen=True)
class Aiming(requests.Aiming):
    recall: OptionalShare = None
    precision: OptionalShare = None
    max_error: OptionalShare = None
    coverage: OptionalShare = None
    positive: Source | None = None
