"""Checks of single parameters, whose messages name the parameter and what it may be."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from surefit.numerics.errors import InputError


def require(holds: Any, name: str, value: Any, expected: str) -> None:
    if not holds:
        raise InputError(f"{name} must be {expected}, not {value!r}.")


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and not math.isnan(value)


def is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def require_choice(name: str, value: Any, choices: Collection[str]) -> None:
    expected = "one of " + ", ".join(map(repr, choices))
    require(isinstance(value, str) and value in choices, name, value, expected)


def require_positive(name: str, value: Any) -> None:
    require(is_number(value) and 0 < value < math.inf, name, value, "a positive number")


def require_share(name: str, value: Any, example: float) -> None:
    require(is_number(value) and 0 < value < 1, name, value, f"between 0 and 1, such as {example}")
