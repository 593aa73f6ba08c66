"""A finite family of sets, held as bitsets."""

import os
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np

from surefit.data.readers.streams import open_bytes, text_lines
from surefit.numerics.arrays import Array
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import listed, quoted

_MOST_CELLS = 10**8
_BITS = frozenset({"0", "1"})
_POINT = re.compile(r"[^\s,;{}]+")


class SetSystem:
    """Distinct subsets of some points. Iterating gives each as a frozenset.

    Parameters
    ----------
    sets : sets of hashable points
    points : optional
        All the points, in order. By default, those that the sets hold.
    """

    points: tuple[Any, ...]
    _masks: tuple[int, ...]  # bit i stands for points[i]

    def __init__(
        self, sets: Iterable[Iterable[Hashable]], points: Iterable[Hashable] | None = None
    ) -> None:
        try:
            members = [dict.fromkeys(member) for member in sets]
            found = dict.fromkeys(point for member in members for point in member)
            self.points = tuple(found if points is None else dict.fromkeys(points))
        except TypeError:
            raise InputError(
                "A family must hold sets of hashable points, such as [{1, 2}, {2}, set()]."
            ) from None
        if points is None:
            self.points = _in_order(self.points)
        _check_size(len(members), len(self.points))
        self._mask_of(found)
        places = {point: place for place, point in enumerate(self.points)}
        masks = {sum(1 << places[point] for point in member) for member in members}
        self._masks = tuple(sorted(masks))

    @classmethod
    def from_matrix(cls, matrix: Any, points: Sequence[Hashable] | None = None) -> Self:
        """One set for each row of 0s and 1s. The columns are `points`, or else 0, 1, 2, ..."""
        cells: Array = np.empty(0)
        with suppress(ValueError):
            cells = np.asarray(matrix)
        if cells.ndim != 2 or cells.dtype.kind not in "biuf" or not np.isin(cells, (0, 1)).all():
            raise InputError("A matrix must have rows of equal length, with only 0 and 1 in them.")
        names = tuple(range(cells.shape[1]) if points is None else points)
        if not len(set(names)) == len(names) == cells.shape[1]:
            raise InputError(f"Name each of the matrix's {cells.shape[1]} columns once.")
        _check_size(*cells.shape)
        packed = np.packbits(cells.astype(bool), axis=1, bitorder="little")
        return cls._from_masks((int.from_bytes(row.tobytes(), "little") for row in packed), names)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """A text file with one set on each line, such as `a b c`; `{}` is the empty set.

        Lines of equally many 0s and 1s, with no braces, are a matrix. It may have a header.
        """
        name = os.fspath(path)
        with open_bytes(name, name) as stream:
            lines = [line.partition("#")[0].strip() for line in text_lines(stream, name, None)]
        rows = [_POINT.findall(line) for line in lines if line]
        if not rows:
            raise InputError(f"{name} holds no sets. Write one on each line, such as: a b c")
        header = rows[0] if len(rows) > 1 and _BITS.isdisjoint(rows[0]) else None
        body = rows[1:] if header else rows
        if all(map(_BITS.issuperset, body)) and not any("{" in line for line in lines):
            if len(set(map(len, rows))) == 1:
                return cls.from_matrix(np.array(body) == "1", header)
            if max(map(len, body)) > len(_BITS):
                raise InputError(f"The rows of {name} differ in length. Fill in the matrix.")
        for row in rows:
            if len(set(row)) < len(row):
                raise InputError(
                    f"{name} has a set with a repeated point: {quoted(' '.join(row))}. Write each "
                    "point once or, for a matrix, only 0s and 1s."
                )
        return cls(rows)

    @classmethod
    def _from_masks(cls, masks: Iterable[int], points: tuple[Any, ...]) -> Self:
        self = cls.__new__(cls)
        self.points, self._masks = points, tuple(sorted(set(masks)))
        return self

    def to_matrix(self) -> Array:
        """A boolean row for each set, and a column for each point."""
        width = (len(self.points) + 7) // 8
        packed = b"".join(mask.to_bytes(width, "little") for mask in self._masks)
        rows = np.frombuffer(packed, np.uint8).reshape(len(self), width)
        return np.unpackbits(rows, axis=1, count=len(self.points), bitorder="little").view(bool)

    def project(self, points: Iterable[Hashable]) -> Self:
        """The traces on these points: each set, cut down to them."""
        kept = self._mask_of(points)
        places = [place for place in range(len(self.points)) if kept >> place & 1]
        return self.from_matrix(self.to_matrix()[:, places], [self.points[i] for i in places])

    def shatters(self, points: Iterable[Hashable]) -> bool:
        """Whether every subset of these points is a trace."""
        kept = self._mask_of(points)
        return len({mask & kept for mask in self._masks}) == 2 ** kept.bit_count()

    def shifts(self) -> Iterator[tuple[Any, Self]]:
        """Frankl's shifting: each point on which a shift changes the family, and the result.

        The last family is closed under subsets, and this one shatters each of its members.
        """
        masks = set(self._masks)
        # One sweep is enough: later shifts keep a family closed under dropping an earlier point.
        for place, point in enumerate(self.points):
            bit = 1 << place
            if moving := {mask for mask in masks if mask & bit and mask ^ bit not in masks}:
                masks = masks - moving | {mask ^ bit for mask in moving}
                yield point, self._from_masks(masks, self.points)

    def _mask_of(self, points: Iterable[Hashable]) -> int:
        wanted = set(points)
        if unknown := wanted.difference(self.points):
            raise InputError(
                f"The family has no point {listed(_in_order(unknown))}. "
                f"Its points are {listed(self.points) or 'none'}."
            )
        return sum(1 << place for place, point in enumerate(self.points) if point in wanted)

    def __len__(self) -> int:
        return len(self._masks)

    def __iter__(self) -> Iterator[frozenset[Any]]:
        for row in self.to_matrix():
            yield frozenset(self.points[place] for place in np.flatnonzero(row))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SetSystem) and set(self) == set(other)

    def __hash__(self) -> int:
        return hash(frozenset(self))

    def __repr__(self) -> str:
        return f"<SetSystem: {len(self):,} sets over {len(self.points):,} points>"


def as_set_system(family: Any) -> SetSystem:
    """From a SetSystem, a path, an array or data frame of 0s and 1s, or some sets."""
    if isinstance(family, SetSystem):
        return family
    if isinstance(family, str | os.PathLike):
        return SetSystem.read(family)
    if hasattr(family, "columns"):
        return SetSystem.from_matrix(family, list(family.columns))
    if isinstance(family, np.ndarray):
        return SetSystem.from_matrix(family)
    if isinstance(family, Sequence) and _could_be_matrix(family):
        raise InputError(
            "These lists could be sets or the rows of a matrix. Pass sets, or a NumPy array."
        )
    return SetSystem(family)


def _could_be_matrix(rows: Sequence[Any]) -> bool:
    return (
        all(isinstance(row, Sequence | np.ndarray) for row in rows)
        and len(set(map(len, rows))) == 1
        and len(rows[0]) > 0
        and all(np.isscalar(cell) and cell in (0, 1) for row in rows for cell in row)
    )


def _in_order(points: Iterable[Any]) -> tuple[Any, ...]:
    """An order that does not depend on hashing, so that witnesses are the same in every run."""
    try:
        return tuple(sorted(points))
    except TypeError:
        return tuple(sorted(points, key=repr))


def _check_size(n_sets: int, n_points: int) -> None:
    if n_sets == 0:
        raise InputError("The family has no sets, so it shatters nothing. Give at least one.")
    if n_sets * n_points > _MOST_CELLS:
        raise InputError(
            f"{n_sets:,} sets over {n_points:,} points are too many. "
            f"Keep their product below {_MOST_CELLS:,}."
        )
