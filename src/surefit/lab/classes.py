"""Concept classes that compare coordinates with constants, or that rest on whole numbers."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import combinations, count, islice, product
from typing import Any

from surefit.lab.concepts import (
    NOTHING,
    Hypothesis,
    KnownClass,
    UndecidedError,
    unit_vectors,
    variable,
)
from surefit.lab.geometry import Point, as_point, written
from surefit.numerics.errors import InputError
from surefit.numerics.parameters import require

_MOST_SWEEPS = 10_000
_LARGEST_TRIAL_DIVISOR = 10**6
_MOST_PRIME_POINTS = 14


@dataclass(frozen=True)
class Thresholds(KnownClass):
    """x >= t on the line."""

    reason = "of two points, the lower cannot be positive alone"

    @property
    def known_dimension(self) -> int:
        return 1

    def _shattered(self, size: int) -> Iterator[tuple[int, ...]]:
        yield (0,)

    def _separate(self, inside: list[Point], outside: list[Point]) -> Hypothesis | None:
        return _cut(inside, outside, axis=0, sign=1, name="x")


@dataclass(frozen=True)
class Rectangles(KnownClass):
    """Closed boxes whose sides are parallel to the axes."""

    dim: int = 2
    reason = "a box around the lowest and highest point on each axis holds all the others"

    @property
    def known_dimension(self) -> int:
        return 2 * self.dim

    def _shattered(self, size: int) -> Iterator[tuple[int, ...]]:
        yield from unit_vectors(self.dim, -1)
        yield from unit_vectors(self.dim)

    def _separate(self, inside: list[Point], outside: list[Point]) -> Hypothesis | None:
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

    def _separate(self, inside: list[Point], outside: list[Point]) -> Hypothesis | None:
        for axis, sign in product(range(self.dim), (1, -1)):
            if found := _cut(inside, outside, axis, sign, variable(axis, self.dim)):
                return found
        return None


def _cut(
    inside: list[Point], outside: list[Point], axis: int, sign: int, name: str
) -> Hypothesis | None:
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


@dataclass(frozen=True)
class Parities(KnownClass):
    """The exclusive or of some of `dim` bits."""

    dim: int = 3
    reason = "there are only 2^dim parities"

    @property
    def known_dimension(self) -> int:
        return self.dim

    def _point(self, point: Any) -> Point:
        bits = as_point(point, self.dim)
        if not all(bit in (0, 1) for bit in bits):
            raise InputError(f"A parity's points hold only 0 and 1, unlike {written(bits)}.")
        return bits

    def _shattered(self, size: int) -> Iterator[tuple[int, ...]]:
        return unit_vectors(self.dim)

    def _spare(self, size: int) -> Iterator[tuple[int, ...]]:
        return product((0, 1), repeat=self.dim)

    def _separate(self, inside: list[Point], outside: list[Point]) -> Hypothesis | None:
        """Gaussian elimination modulo 2. Bit 0 of an equation is its label."""
        equations: dict[int, int] = {}
        for label, points in enumerate((outside, inside)):
            for point in points:
                row = label + sum(int(bit) << axis for axis, bit in enumerate(point, 1))
                while row.bit_length() in equations:
                    row ^= equations[row.bit_length()]
                if row == 1:
                    return None
                if row:
                    equations[row.bit_length()] = row
        solution = 1
        for length, row in sorted(equations.items()):
            solution |= (row & solution).bit_count() % 2 << length - 1
        axes = [axis for axis in range(self.dim) if solution >> axis + 1 & 1]
        rule = " xor ".join(variable(axis, self.dim) for axis in axes) or "the empty parity"
        return rule, lambda point: sum(point[axis] for axis in axes) % 2 == 1


@dataclass(frozen=True)
class Sines(KnownClass):
    """sin(a x) > 0 on the line: one parameter, and no limit to what it shatters."""

    reason = "each decimal digit of a / pi sets the label of one negative power of ten"

    @property
    def known_dimension(self) -> float:
        return math.inf

    def _shattered(self, size: int) -> Iterator[Point]:
        return ((Fraction(1, 10**power),) for power in count(1))

    def _separate(self, inside: list[Point], outside: list[Point]) -> Hypothesis | None:
        """With a = pi t, push t to the next value that suits each point, until it suits all."""
        if (Fraction(0),) in inside or not set(inside).isdisjoint(outside):
            return None
        wanted = [(x, True) for (x,) in inside] + [(x, False) for (x,) in outside if x]
        wanted.sort(key=lambda pair: abs(pair[0]))
        period = 2 * math.lcm(*(x.denominator for x, _ in wanted))
        t, just_after = Fraction(0), False
        for _ in range(_MOST_SWEEPS):
            before = t, just_after
            for x, label in wanted:
                phase = (t * abs(x) + (x < 0)) % 2
                if label != (phase < 1 and (phase > 0 or just_after)):
                    t, just_after = t + (-phase % 2 if label else 1 - phase) / abs(x), label
            if t >= period:
                return None
            if before == (t, just_after):
                break
        else:
            raise UndecidedError
        if just_after:
            t += min((1 - t * abs(x) % 1) / abs(x) for x, _ in wanted) / 2
        return f"sin({written(t)} pi x) > 0", lambda point: 0 < t * point[0] % 2 < 1


@dataclass(frozen=True)
class PrimeMultiples(KnownClass):
    """The multiples of one prime, among the positive whole numbers."""

    reason = "each subset can have its own prime, which divides exactly its members"

    @property
    def known_dimension(self) -> float:
        return math.inf

    def _point(self, point: Any) -> Point:
        (number,) = as_point(point, 1)
        if number.denominator != 1 or number < 1:
            raise InputError(f"Points must be whole numbers, 1 or more, unlike {written(number)}.")
        return (number,)

    def _shattered(self, size: int) -> Iterator[tuple[int, ...]]:
        expected = f"at most {_MOST_PRIME_POINTS}, since each further point doubles the digits"
        require(size <= _MOST_PRIME_POINTS, "size", size, expected)
        primes = list(enumerate(islice(_primes(), 2**size - 1), 1))
        for place in range(size):
            yield (math.prod(prime for subset, prime in primes if subset >> place & 1),)

    def _separate(self, inside: list[Point], outside: list[Point]) -> Hypothesis | None:
        if inside:
            common = math.gcd(*(int(x) for (x,) in inside))
            for (x,) in outside:
                while (shared := math.gcd(common, int(x))) > 1:
                    common //= shared
            if common == 1:
                return None
            prime = _least_factor(common)
        else:
            prime = next(p for p in _primes() if all(int(x) % p for (x,) in outside))
        return f"{prime} divides x", lambda point: int(point[0]) % prime == 0


def _primes() -> Iterator[int]:
    return (number for number in count(2) if _least_factor(number) == number)


def _least_factor(number: int) -> int:
    for divisor in range(2, math.isqrt(number) + 1):
        if number % divisor == 0:
            return divisor
        if divisor > _LARGEST_TRIAL_DIVISOR:
            raise UndecidedError
    return number
