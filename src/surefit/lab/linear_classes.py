"""Concept classes that come down to a question about convex hulls."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations_with_replacement

from surefit.lab.concepts import NOTHING, KnownClass, Rule, unit_vectors, variable
from surefit.lab.hulls import nearest_mix, separating_direction
from surefit.lab.rational import Point, dot, written
from surefit.lab.results import require_count
from surefit.numerics.errors import InputError

Monomial = tuple[int, ...]  # the axes that are multiplied, with repeats; () is the constant

_MOST_MONOMIALS = 1000


@dataclass(frozen=True)
class Hyperplanes(KnownClass):
    """w.x + b > 0; half-planes when `dim` is 2. Without a `bias`, b is 0."""

    dim: int = 2
    bias: bool = True
    reason = "among more points than coefficients, a linear dependence forbids one labelling"

    def __post_init__(self) -> None:
        require_count("dim", self.dim)

    @property
    def known_dimension(self) -> int:
        return self.dim + self.bias

    def _shattered(self, size: int) -> Iterator[tuple[int, ...]]:
        if self.bias:
            yield (0,) * self.dim
        yield from unit_vectors(self.dim)

    def _separate(self, inside: list[Point], outside: list[Point]) -> Rule | None:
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
        require_count("dim", self.dim)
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

    def _separate(self, inside: list[Point], outside: list[Point]) -> Rule | None:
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

    def _separate(self, inside: list[Point], outside: list[Point]) -> Rule | None:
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
) -> Rule | None:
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
        powers = [variable(i, dim) + f"^{k}" * (k > 1) for i, k in Counter(monomial).items()]
        factor = [] if abs(weight) == 1 and powers else [written(abs(weight))]
        if weight:
            terms.append(("- " if weight < 0 else "+ ") + " ".join(factor + powers))
    total = " ".join(terms) or "+ 0"
    return f"{total[0].strip('+')}{total[2:]} > 0"
