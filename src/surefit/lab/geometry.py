"""Exact geometry: points as fractions, and the point of a convex hull nearest the origin.

Rounding never decides which side of a line a point is on.
"""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from surefit.numerics.arrays import Floats
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import counted, quoted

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
            f"Each point must have {counted(dim, 'coordinate')}, "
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


def nearest_mix(corners: Sequence[Point]) -> tuple[Point, list[Point]]:
    """The nearest point and the corners that it mixes, by Wolfe's algorithm on fractions."""
    nearest = min(corners, key=lambda corner: dot(corner, corner))
    weights = {nearest: Fraction(1)}
    while True:
        entering = min(corners, key=lambda corner: dot(corner, nearest))
        if dot(entering, nearest) >= dot(nearest, nearest):
            return nearest, list(weights)
        weights[entering] = Fraction(0)
        while True:
            target = _affine_weights(list(weights))
            moves = list(zip(weights, weights.values(), target, strict=True))
            step = min((old / (old - new) for _, old, new in moves if new < 0), default=1)
            moved = {corner: old + step * (new - old) for corner, old, new in moves}
            weights = {corner: weight for corner, weight in moved.items() if weight > 0}
            if step == 1:
                break
        nearest = tuple(dot(list(weights.values()), axis) for axis in zip(*weights, strict=True))


def _affine_weights(corners: list[Point]) -> list[Fraction]:
    """The mix, of any signs, that is nearest the origin. The corners are affinely independent."""
    rows = [[dot(a, b) + 1 for b in corners] + [Fraction(1)] for a in corners]
    for place in range(len(rows)):  # the matrix is positive definite, so no pivot is zero
        pivot = [cell / rows[place][place] for cell in rows[place]]
        rows = [[a - row[place] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[place] = pivot
    total = sum(row[-1] for row in rows)
    return [row[-1] / total for row in rows]


def rough_weights(corners: Floats) -> Floats:
    """The mix of corners that gives the nearest point, in floating point."""
    from scipy.optimize import nnls  # slow to import

    system = np.vstack([corners.T / (np.abs(corners).max() or 1.0), np.ones(len(corners))])
    weights = nnls(system, np.eye(len(system))[-1], maxiter=100 * len(corners))[0]
    return weights / weights.sum()


def separating_direction(corners: Sequence[Point]) -> Point | None:
    """A direction with a positive product with every corner, if there is one.

    Floating point may suggest a short answer, but only exact arithmetic accepts or denies one.
    """
    largest = max(abs(cell) for corner in corners for cell in corner) or 1
    rough = np.array([[float(cell / largest) for cell in corner] for corner in corners])
    guess = rough_weights(rough) @ rough
    if (length := np.abs(guess).max()) > 1e-12:
        for scale in (1, 10, 100, 1e4, 1e8):
            direction = tuple(Fraction(round(cell)) for cell in guess / length * scale)
            if all(dot(direction, corner) > 0 for corner in corners):
                return direction
    nearest, _ = nearest_mix(corners)
    return nearest if any(nearest) else None


def differences(first: Sequence[Point], second: Sequence[Point]) -> list[Point]:
    """Their hull holds every vector from the second hull to the first."""
    return [tuple(a - b for a, b in zip(p, q, strict=True)) for p in first for q in second]
