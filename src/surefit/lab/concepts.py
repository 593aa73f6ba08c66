"""What a concept class is, and what the built-in ones share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, product
from typing import Any, Protocol

from surefit.lab.geometry import Point, as_point
from surefit.numerics.errors import InputError
from surefit.numerics.parameters import is_whole, require


class UndecidedError(Exception):
    """Raised by `realise` when it found no concept, but cannot rule one out."""


class ConceptClass(Protocol):
    """Anything with this one method can be shattered, counted and searched."""

    def realise(
        self, points: Sequence[Any], labels: Sequence[bool]
    ) -> Callable[[Any], bool] | None:
        """A concept that gives these points these labels, or None if surely none does."""


@dataclass(frozen=True)
class Concept:
    """A function from a point to its label, which prints as its rule."""

    rule: str
    holds: Callable[[Any], bool] = field(compare=False)

    def __call__(self, point: Any) -> bool:
        return self.holds(point)

    def __repr__(self) -> str:
        return self.rule


Hypothesis = tuple[str, Callable[[Point], bool]]  # its formula, and its function
NOTHING: Hypothesis = ("the empty set", lambda _: False)


class KnownClass(ABC):
    """A class over points with `dim` rational coordinates, whose VC dimension theory gives."""

    dim: int = 1
    reason: str  # why `known_dimension` is right

    def __post_init__(self) -> None:
        require_count("dim", self.dim)

    @property
    @abstractmethod
    def known_dimension(self) -> float:
        """The VC dimension according to theory. Nothing that is computed here relies on it."""

    def realise(self, points: Sequence[Any], labels: Sequence[bool]) -> Concept | None:
        """A concept that gives these points these labels, or None if there is none."""
        found = self._separate(*split([self._point(point) for point in points], labels))
        if found is None:
            return None
        rule, holds = found
        return Concept(rule, lambda point: holds(self._point(point)))

    def points(self, size: int) -> list[Any]:
        """So many points, which the class shatters if it shatters any so many."""
        require_count("size", size)
        chosen = list(islice(self._shattered(size), size))
        spare = (point for point in self._spare(size) if point not in chosen)
        chosen = chosen + list(islice(spare, size - len(chosen)))
        if len(chosen) < size:
            raise InputError(f"This class has only {len(chosen)} points. Ask for no more.")
        return [point[0] for point in chosen] if self.dim == 1 else chosen

    def _point(self, point: Any) -> Point:
        return as_point(point, self.dim)

    def _spare(self, size: int) -> Iterator[tuple[Any, ...]]:
        return product(range(size + 1), repeat=self.dim)

    @abstractmethod
    def _shattered(self, size: int) -> Iterator[tuple[Any, ...]]:
        """A shattered set: of `size` points or more, or else a largest one."""

    @abstractmethod
    def _separate(self, inside: list[Point], outside: list[Point]) -> Hypothesis | None: ...


def split(points: Sequence[Point], labels: Sequence[bool]) -> tuple[list[Point], list[Point]]:
    """The positive points and the negative ones. Labels may be booleans, 0 and 1, or -1 and 1."""
    if len(points) != len(labels) or not all(label in (-1, 0, 1) for label in labels):
        raise InputError("Give one label for each point: True or False.")
    pairs = list(zip(points, labels, strict=True))
    return [p for p, label in pairs if label > 0], [p for p, label in pairs if label <= 0]


def unit_vectors(dim: int, length: int = 1) -> Iterator[tuple[int, ...]]:
    return (tuple(length * (axis == i) for i in range(dim)) for axis in range(dim))


def variable(axis: int, dim: int) -> str:
    return "x" if dim == 1 else f"x{axis + 1}"


def require_count(name: str, value: Any, least: int = 1) -> None:
    require(is_whole(value) and value >= least, name, value, f"a whole number, {least} or more")
