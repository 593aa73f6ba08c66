"""Concept classes that compare coordinates with constants."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import combinations, count, product

from surefit.lab.concepts import NOTHING, KnownClass, Rule, unit_vectors, variable
from surefit.lab.rational import Point, written
from surefit.lab.results import require_count


@dataclass(frozen=True)
class Thresholds(KnownClass):
    """x >= t on the line."""

    reason = "of two points, the lower cannot be positive alone"

    @property
    def known_dimension(self) -> int:
        return 1

    def _shattered(self, size: int) -> Iterator[tuple[int, ...]]:
        yield (0,)

    def _separate(self, inside: list[Point], outside: list[Point]) -> Rule | None:
        return _cut(inside, outside, axis=0, sign=1, name="x")


@dataclass(frozen=True)
class Rectangles(KnownClass):
    """Closed boxes whose sides are parallel to the axes."""

    dim: int = 2
    reason = "a box around the lowest and highest point on each axis holds all the others"

    def __post_init__(self) -> None:
        require_count("dim", self.dim)

    @property
    def known_dimension(self) -> int:
        return 2 * self.dim

    def _shattered(self, size: int) -> Iterator[tuple[int, ...]]:
        yield from unit_vectors(self.dim, -1)
        yield from unit_vectors(self.dim)

    def _separate(self, inside: list[Point], outside: list[Point]) -> Rule | None:
        if not inside:
            return NOTHING
        sides = [(min(values), max(values)) for values in zip(*inside, strict=True)]

        def holds(point: Point) -> bool:
            return all(low <= x <= high for x, (low, high) in zip(point, sides, strict=True))

        rule = " and ".join(
            f"{written(low)} <= {variable(axis, self.dim)} <= {written(high)}"
            for axis, (low, high) in enumerate(sides)
        )
        return None if any(map(holds, outside)) else (rule, holds)


@dataclass(frozen=True)
class Intervals(Rectangles):
    """a <= x <= b on the line."""

    dim: int = field(default=1, init=False, repr=False)
    reason = "no three points can be labelled +, -, + in their order"


@dataclass(frozen=True)
class Stumps(KnownClass):
    """One coordinate against one threshold, in either direction."""

    dim: int = 2
    reason = (
        "each axis gives at most two of the subsets of n // 2 points, so n points need "
        "C(n, n // 2) <= 2 dim"
    )

    def __post_init__(self) -> None:
        require_count("dim", self.dim)

    @property
    def known_dimension(self) -> int:
        return next(n for n in count(2) if math.comb(n, n // 2) > 2 * self.dim) - 1

    def _shattered(self, size: int) -> Iterator[tuple[int, ...]]:
        n = min(size, self.known_dimension)
        orders = []
        for low, high in _disjoint_pairs(n):
            middle = [point for point in range(n) if point not in low + high]
            orders.append(_chain_order(low, n) + middle + _chain_order(high, n)[::-1])
        for point in range(n):
            yield tuple(order.index(point) for order in orders) + (0,) * (self.dim - len(orders))

    def _separate(self, inside: list[Point], outside: list[Point]) -> Rule | None:
        for axis, sign in product(range(self.dim), (1, -1)):
            if found := _cut(inside, outside, axis, sign, variable(axis, self.dim)):
                return found
        return None


def _cut(inside: list[Point], outside: list[Point], axis: int, sign: int, name: str) -> Rule | None:
    highest_out = max((sign * point[axis] for point in outside), default=None)
    edge = min((sign * p[axis] for p in inside), default=(highest_out or Fraction(0)) + 1)
    if highest_out is not None and highest_out >= edge:
        return None
    rule = f"{name} {'>=' if sign > 0 else '<='} {written(sign * edge)}"
    return rule, lambda point: sign * point[axis] >= edge


def _disjoint_pairs(n: int) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Pairs off the subsets of n // 2 points, one pair for the two ends of each axis.

    A subset with no partner takes one at random, until at most one is left. That ends, because
    disjointness is a symmetric enough graph to have such a matching.
    """
    rng, single = random.Random(0), set(combinations(range(n), n // 2))
    partners: dict[tuple[int, ...], tuple[int, ...]] = {}
    while len(single) > 1:
        single.remove(seeker := rng.choice(sorted(single)))
        taken = tuple(sorted(rng.sample([i for i in range(n) if i not in seeker], n // 2)))
        if taken in partners:
            single.add(partners[taken])
            del partners[partners[taken]]
        single.discard(taken)
        partners[seeker], partners[taken] = taken, seeker
    return [(a, b) for a, b in partners.items() if a < b] + [(last, ()) for last in single]


def _chain_order(subset: tuple[int, ...], n: int) -> list[int]:
    """The subset, ordered so that each smaller set begins the order of some subset of this size.

    This is the symmetric chain decomposition: members close the brackets that others open.
    """
    matched, unmatched, opened = [], [], 0
    for point in range(n):
        if point not in subset:
            opened += 1
        elif opened:
            opened -= 1
            matched.append(point)
        else:
            unmatched.append(point)
    return matched + unmatched
