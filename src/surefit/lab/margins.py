"""Shattering with a margin. A half-margin runs from the separator to one side of the gap."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from surefit.lab.concepts import Concept, split
from surefit.lab.hulls import differences, nearest_mix, rough_weights
from surefit.lab.linear_classes import inequality
from surefit.lab.rational import as_fraction, as_point, as_points, dot
from surefit.lab.results import require_count
from surefit.lab.shattering import LABELLINGS, Shattering, shatter
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import InputError
from surefit.numerics.parameters import require_positive

_MOST_POINTS = 16
_CLIMBING_STEPS = 150


@dataclass(frozen=True)
class WideMargins:
    """Hyperplanes that keep every labelled point at least `half_margin` away, decided exactly."""

    half_margin: float
    bias: bool = True

    def __post_init__(self) -> None:
        require_positive("half_margin", self.half_margin)

    def realise(self, points: Sequence[Any], labels: Sequence[bool]) -> Concept | None:
        """The hyperplane of widest margin, or None if that is too narrow."""
        given = as_points(points)
        (inside, outside), dim = split(given, labels), len(given[0])
        needed, offset = as_fraction(self.half_margin), Fraction(0)
        if not self.bias:
            normal, _ = nearest_mix(inside + [tuple(-x for x in point) for point in outside])
        elif inside and outside:
            normal, _ = nearest_mix(differences(inside, outside))
            needed *= 2
            offset = dot(normal, normal) / 2 - min(dot(normal, point) for point in inside)
        else:  # a hyperplane beyond all the points
            normal, sign = (needed, *[Fraction(0)] * (dim - 1)), 1 if inside else -1
            offset = sign * needed * (needed + max(abs(point[0]) for point in given))
        if dot(normal, normal) < needed**2:
            return None
        rule = inequality([*normal, offset], [*((axis,) for axis in range(dim)), ()], dim)
        return Concept(rule, lambda point: dot(normal, as_point(point, dim)) + offset > 0)


def fat_shatter(points: Iterable[Any], scale: float, *, budget: int = LABELLINGS) -> Shattering:
    """Whether the functions w.x with |w| <= 1 fat-shatter the points at this scale.

    Levels of zero lose nothing: if w and w' serve a labelling and its opposite at some levels,
    then (w - w') / 2 serves the first at zero.
    """
    require_positive("scale", scale)
    return shatter(WideMargins(scale, bias=False), points, budget=budget)


def hull_distance(first: Iterable[Any], second: Iterable[Any]) -> float:
    """The distance between two convex hulls: the widest full margin. It is 0 only if they meet."""
    one = as_points(first)
    other = [as_point(point, len(one[0])) for point in as_points(second)]
    return math.hypot(*nearest_mix(differences(one, other))[0])


def shattering_margin(points: Iterable[Any]) -> float:
    """The widest half-margin with which hyperplanes shatter the points, in floating point."""
    rows = np.array(as_points(points), float)
    if not 2 <= len(rows) <= _MOST_POINTS:
        raise InputError(f"Give 2 to {_MOST_POINTS} points, since every split of them is tried.")
    return min(float(np.linalg.norm(mix @ rows)) for mix in _closest_mixes(rows)) / 2


def regular_simplex(n_points: int, radius: float = 1.0) -> Floats:
    """Equally spaced points on a sphere in n_points - 1 dimensions: the easiest to shatter."""
    require_count("n_points", n_points, least=2)
    require_positive("radius", radius)
    corners = np.linalg.qr(np.eye(n_points) - 1 / n_points)[0][:, :-1]
    return radius * corners / np.linalg.norm(corners, axis=1, keepdims=True)


def spread_points(n_points: int, dim: int, rng: np.random.Generator) -> Floats:
    """Points in the unit ball with a wide shattering margin, by ascent from a random start."""
    points = rng.normal(size=(n_points, dim))
    best, widest = points, -1.0
    for step in np.geomspace(0.3, 0.003, _CLIMBING_STEPS):
        points = points / np.linalg.norm(points, axis=1, keepdims=True)
        mixes = np.array(list(_closest_mixes(points)))
        gaps = mixes @ points
        widths = np.linalg.norm(gaps, axis=1)
        if widths.min() > widest:
            best, widest = points, widths.min()
        urgency = np.exp((widths.min() - widths) / step)  # the narrowest splits are widened most
        push = (mixes.T * urgency / np.maximum(widths, 1e-12)) @ gaps
        points = points + 2 * step * push / urgency.sum()
    return best


def _closest_mixes(points: Floats) -> Iterator[Array]:
    """For each split in two, the signed weights that give the shortest vector between the hulls."""
    identity = np.eye(len(points))
    for rest in product((False, True), repeat=len(points) - 1):
        if any(rest):
            side = np.array((False, *rest))
            pairs = (identity[side, None] - identity[~side]).reshape(-1, len(points))
            yield rough_weights(pairs @ points) @ pairs
