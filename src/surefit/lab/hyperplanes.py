"""Concept classes that convex hulls decide, and shattering with a margin.

A half-margin runs from the separator to one side of the gap.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np

from surefit.lab.concepts import (
    NOTHING,
    Concept,
    Hypothesis,
    KnownClass,
    require_count,
    split,
    unit_vectors,
    variable,
)
from surefit.lab.geometry import (
    Point,
    as_fraction,
    as_point,
    as_points,
    differences,
    dot,
    nearest_mix,
    rough_weights,
    separating_direction,
    written,
)
from surefit.lab.shattering import LABELLINGS, Shattering, shatter
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import InputError
from surefit.numerics.parameters import require_positive

Monomial = tuple[int, ...]  # the axes that are multiplied, with repeats; () is the constant

_MOST_MONOMIALS = 1000

_MOST_POINTS = 16
_CLIMBING_STEPS = 150


@dataclass(frozen=True)
class Hyperplanes(KnownClass):
    """w.x + b > 0; half-planes when `dim` is 2. Without a `bias`, b is 0."""

    dim: int = 2
    bias: bool = True
    reason = "among more points than coefficients, a linear dependence forbids one labelling"

    @property
    def known_dimension(self) -> int:
        return self.dim + self.bias

    def _shattered(self, size: int) -> Iterator[tuple[int, ...]]:
        if self.bias:
            yield (0,) * self.dim
        yield from unit_vectors(self.dim)

    def _separate(self, inside: list[Point], outside: list[Point]) -> Hypothesis | None:
        monomials: list[Monomial] = [(axis,) for axis in range(self.dim)]
        return _polynomial([*monomials, ()] if self.bias else monomials, inside, outside, self.dim)


@dataclass(frozen=True)
class Polynomials(KnownClass):
    """p(x) > 0, as with the kernel (x.z + 1)^degree or, if `homogeneous`, (x.z)^degree."""

    dim: int = 2
    degree: int = 2
    homogeneous: bool = False
    reason = "these are hyperplanes in the monomials, with one coefficient for each"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("degree", self.degree)
        if max(self.dim, self.degree) > _MOST_MONOMIALS or self.known_dimension > _MOST_MONOMIALS:
            raise InputError(f"That is over {_MOST_MONOMIALS:,} monomials. Lower dim or degree.")

    @property
    def known_dimension(self) -> int:
        if self.homogeneous:
            return math.comb(self.dim + self.degree - 1, self.degree) + 1
        return math.comb(self.dim + self.degree, self.degree)

    @property
    def _monomials(self) -> list[Monomial]:
        degrees = (self.degree, 0) if self.homogeneous else range(self.degree, -1, -1)
        return [m for k in degrees for m in combinations_with_replacement(range(self.dim), k)]

    def _shattered(self, size: int) -> Iterator[tuple[int, ...]]:
        """The monomials' exponents, read as points: any values on them can be interpolated."""
        return (tuple(map(monomial.count, range(self.dim))) for monomial in self._monomials[::-1])

    def _separate(self, inside: list[Point], outside: list[Point]) -> Hypothesis | None:
        return _polynomial(self._monomials, inside, outside, self.dim)


@dataclass(frozen=True)
class ConvexPolygons(KnownClass):
    """Closed convex polygons in the plane, down to segments, points and the empty set."""

    dim = 2
    reason = "on a circle, the hull of any points holds none of the others"

    @property
    def known_dimension(self) -> float:
        return math.inf

    def _shattered(self, size: int) -> Iterator[Point]:
        return ((Fraction(1 - t * t, 1 + t * t), Fraction(2 * t, 1 + t * t)) for t in range(size))

    def _separate(self, inside: list[Point], outside: list[Point]) -> Hypothesis | None:
        if not inside:
            return NOTHING
        ordered = sorted(set(inside))
        corners = _half_hull(ordered)[:-1] + _half_hull(ordered[::-1])[:-1] or ordered
        edges = list(zip(corners, corners[1:] + corners[:1], strict=True))

        def holds(point: Point) -> bool:
            within = ordered[0] <= point <= ordered[-1]  # it bounds a polygon that has no area
            return within and all(_turn(*edge, point) >= 0 for edge in edges)

        rule = "the hull of " + ", ".join(map(written, corners))
        return None if any(map(holds, outside)) else (rule, holds)


def _turn(a: Point, b: Point, c: Point) -> Fraction:
    """Positive if a, b, c turn left."""
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


def _half_hull(ordered: list[Point]) -> list[Point]:
    hull: list[Point] = []
    for point in ordered:
        while len(hull) > 1 and _turn(hull[-2], hull[-1], point) <= 0:
            hull.pop()
        hull.append(point)
    return hull


def _polynomial(
    monomials: list[Monomial], inside: list[Point], outside: list[Point], dim: int
) -> Hypothesis | None:
    def lifted(point: Point, sign: int = 1) -> Point:
        return tuple(math.prod((point[i] for i in m), start=Fraction(sign)) for m in monomials)

    if not inside:
        return "0 > 0", NOTHING[1]
    required, negatives = [lifted(p) for p in inside], [lifted(p, -1) for p in outside]
    weights = separating_direction(required + negatives)
    if weights is None and () not in monomials:
        weights = _touching_direction(required, negatives)
    if weights is None:
        return None
    return inequality(weights, monomials, dim), lambda point: dot(weights, lifted(point)) > 0


def _touching_direction(required: list[Point], negatives: list[Point]) -> Point | None:
    """With no bias to shift it, the boundary may have to pass through some negative points.

    If the origin is a mix of corners, every solution is at right angles to each of them. That is
    fatal for a positive point. A negative one is projected out, which loses no solution.
    """
    while True:
        negatives = [point for point in negatives if any(point)]
        nearest, mix = nearest_mix(required + negatives)
        if any(nearest):
            return nearest
        if not set(required).isdisjoint(mix):
            return None
        required = [_across(point, mix[0]) for point in required]
        negatives = [_across(point, mix[0]) for point in negatives]


def _across(vector: Point, normal: Point) -> Point:
    share = dot(vector, normal) / dot(normal, normal)
    return tuple(a - share * b for a, b in zip(vector, normal, strict=True))


def inequality(weights: Sequence[Fraction], monomials: Sequence[Monomial], dim: int) -> str:
    terms = []
    for weight, monomial in zip(weights, monomials, strict=True):
        powers = [
            variable(i, dim) + (f"^{k}" if k > 1 else "") for i, k in Counter(monomial).items()
        ]
        factor = [] if abs(weight) == 1 and powers else [written(abs(weight))]
        if weight:
            terms.append(("- " if weight < 0 else "+ ") + " ".join(factor + powers))
    total = " ".join(terms) or "+ 0"
    return f"{total[0].strip('+')}{total[2:]} > 0"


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
