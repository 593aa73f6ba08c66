"""Points as exact fractions, so that rounding never decides which side of a line they are on."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

from surefit.numerics.errors import InputError
from surefit.numerics.formatting import quoted

Point = tuple[Fraction, ...]

_LONGEST_BITS = 200
_LARGEST_EXPONENT = 5000


def as_fraction(value: Any) -> Fraction:
    """A float counts as the decimal that it prints as, so 0.1 + 0.2 is 0.3 here."""
    if isinstance(value, Fraction):
        return value
    if isinstance(value, int):
        return Fraction(value)
    text = str(value.item() if hasattr(value, "item") else value)
    text = {"True": "1", "False": "0"}.get(text, text)
    try:
        if abs(int(text.lower().partition("e")[2] or 0)) <= _LARGEST_EXPONENT:
            return Fraction(text)
    except (ValueError, ZeroDivisionError):
        pass
    raise InputError(f"{quoted(text)} is no coordinate. Write a number, such as 2, 0.5 or 1/3.")


def as_point(point: Any, dim: int | None = None) -> Point:
    many = isinstance(point, Iterable) and not isinstance(point, str)
    coordinates = tuple(map(as_fraction, point if many else [point]))
    if dim is not None and len(coordinates) != dim:
        raise InputError(
            f"Each point must have {dim} coordinate{'s' * (dim > 1)}, "
            f"but {written(coordinates)} has {len(coordinates)}."
        )
    return coordinates


def as_points(points: Iterable[Any]) -> list[Point]:
    """One or more points of the same dimension."""
    given = list(points)
    if not given:
        raise InputError("There are no points. Give at least one.")
    dim = len(as_point(given[0]))
    return [as_point(point, dim) for point in given]


def dot(left: Sequence[Fraction], right: Sequence[Fraction]) -> Fraction:
    return sum((a * b for a, b in zip(left, right, strict=True) if a and b), Fraction(0))


def written(value: Any) -> str:
    """A number or a point, in full unless it is too long to read."""
    if isinstance(value, tuple):
        inside = ", ".join(map(written, value))
        return inside if len(value) == 1 else f"({inside})"
    if not isinstance(value, int | Fraction):
        return str(value)
    top, bottom = value.as_integer_ratio()
    if max(top.bit_length(), bottom.bit_length()) > _LONGEST_BITS:
        return f"~{Decimal(top) / Decimal(bottom):.6e}"
    return str(value)
