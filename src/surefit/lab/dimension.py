"""The VC dimension and the growth function of a finite family, by search within a budget.

Subsets of a shattered set are shattered, so level k + 1 only extends the sets of level k. A
shattered set sorts the family into 2^k cells, one for each trace. A point extends it if it splits
every cell, and a set whose smallest cell has c members can take at most log2(c) more points.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, combinations, islice
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from surefit.bounds import sauer_shelah
from surefit.lab.concepts import require_count
from surefit.lab.set_systems import as_set_system
from surefit.numerics.arrays import Array, Indices
from surefit.numerics.compilation import compiled
from surefit.numerics.errors import InputError
from surefit.numerics.parameters import is_number, is_whole, require
from surefit.numerics.progress import announce

STEPS = 5e9
_BATCH_STEPS = 2e7  # between returns to Python, where the budget and Ctrl-C are seen
_STEPS_PER_POINT = 16  # the bookkeeping around a pass, which outweighs it in a small family
_MOST_WAITING = 5_000_000
_GREEDY_WIDTH = 32
_POINTS_PER_WORD = 32

_COUNTING_BATCH_STEPS = 5e6
_LISTING_STEPS_PER_POINT = (
    100  # listing a subset in Python, which outweighs counting in a small family
)


class Exact(int):
    """A number that was proved by computation. `witness` holds the points that attain it."""

    exact = True
    witness: tuple[Any, ...]

    def __new__(cls, value: int, witness: Iterable[Any] = ()) -> Self:
        number = super().__new__(cls, value)
        number.witness = tuple(witness)
        return number

    @property
    def lower(self) -> int:
        return int(self)

    @property
    def upper(self) -> int:
        return int(self)


@dataclass(frozen=True)
class Between:
    """Bounds on a number. `witness` attains the lower one.

    It is no int and equals none, so that it cannot be taken for the number itself.
    """

    lower: int
    upper: float
    witness: tuple[Any, ...]
    exact: ClassVar[bool] = False

    def __str__(self) -> str:
        ceiling = f" and at most {self.upper:,}" if is_whole(self.upper) else ""
        return f"at least {self.lower:,}{ceiling}"

    def __int__(self) -> NoReturn:
        raise InputError(f"This number is only known to be {self}. Read .lower or .upper.")


def settled(lower: int, upper: int, witness: Iterable[Any]) -> Exact | Between:
    return Exact(lower, witness) if lower == upper else Between(lower, upper, tuple(witness))


def require_budget(budget: Any) -> None:
    require(is_number(budget) and budget >= 1, "budget", budget, "a number, 1 or more")


def vc_dimension(family: Any, *, budget: float = STEPS) -> Exact | Between:
    """The size of the largest shattered set, with that set as `.witness`.

    Parameters
    ----------
    family : sets, a 0/1 array or data frame with a row for each set, a path, or a SetSystem
    budget : float
        The search stops after about so many steps, each one look at one set. It then returns the
        bounds that it has reached, as a `Between`.
    """
    require_budget(budget)
    system = as_set_system(family)
    witness, upper = _search(_Cells(system.to_matrix()), budget)
    return settled(len(witness), upper, (system.points[place] for place in sorted(witness)))


class _Cells:
    """The family, laid out for the compiled pass."""

    def __init__(self, matrix: Array) -> None:
        self.n_sets, self.n_points = matrix.shape
        self._columns = np.ascontiguousarray(matrix.T, np.uint8)
        padded = np.pad(matrix, ((0, 0), (0, -self.n_points % _POINTS_PER_WORD)))
        packed = np.ascontiguousarray(np.packbits(padded, axis=1, bitorder="little"))
        inside = packed.view("<u4").T
        # The high half marks the points outside, so that one OR gathers both sides of a cell.
        words = inside.astype(np.uint64) | (~inside).astype(np.uint64) << np.uint64(32)
        self._words = np.ascontiguousarray(words)
        self.steps_per_set = self.n_sets * max(len(words), 1) + _STEPS_PER_POINT * self.n_points

    def extensions(self, shattered: Array) -> tuple[Array, Indices]:
        """For each shattered set, the points that extend it, and the size of its smallest cell."""
        return _extensions(self._columns, self._words, np.ascontiguousarray(shattered, np.int32))


def _search(cells: _Cells, budget: float) -> tuple[list[int], int]:
    """The largest shattered set found, and a proved ceiling."""
    best = _greedy(cells)
    upper = min(cells.n_sets.bit_length() - 1, cells.n_points)
    level = np.empty((1, 0), np.int32)
    while len(best) < upper:
        size, kept, waiting, ceiling = level.shape[1], [], 0, 0
        announce(f"Extending {len(level):,} shattered sets of {size} points")
        while len(level) and len(best) < upper:
            batch = int(min(_BATCH_STEPS + cells.steps_per_set, budget) // cells.steps_per_set)
            if batch == 0 or waiting > _MOST_WAITING:
                return best, upper
            parents, level = level[:batch], level[batch:]
            budget -= len(parents) * cells.steps_per_set
            extends, smallest = cells.extensions(parents)
            if size:  # so that each set is reached once
                extends &= np.arange(cells.n_points) > parents[:, -1:]
            rows, points = extends.nonzero()
            if len(rows) and size == len(best):
                best = [*parents[rows[0]], points[0]]
            points_left = np.cumsum(extends.sum(axis=1))[rows] - np.arange(len(rows))
            reach = size + np.minimum(points_left, np.log2(smallest).astype(int)[rows])
            hopeful = reach > len(best)
            kept.append(np.column_stack([parents[rows[hopeful]], points[hopeful].astype(np.int32)]))
            waiting, ceiling = waiting + len(kept[-1]), max(ceiling, int(reach.max(initial=0)))
        level, upper = np.concatenate(kept), min(upper, max(ceiling, len(best)))
    return best, upper


def _greedy(cells: _Cells) -> list[int]:
    """A large shattered set, found by keeping the cells even. It lets the search prune early."""
    options = np.empty((1, 0), np.int32)
    while True:
        extends, smallest = cells.extensions(options)
        pick = np.argmax(smallest * extends.any(axis=1))
        points = np.flatnonzero(extends[pick])[:_GREEDY_WIDTH]
        if not len(points):
            return list(options[pick])
        options = np.column_stack([np.tile(options[pick], (len(points), 1)), points])


@compiled
def _extensions(columns: Array, words: Array, shattered: Array) -> tuple[Array, Indices]:
    (n_points, n_sets), (count, size) = columns.shape, shattered.shape
    extends, smallest = np.zeros((count, n_points), np.bool_), np.empty(count, np.intp)
    traces = np.zeros((size + 1, n_sets), np.uint32)  # row d: on the first d points
    seen, members = np.empty(1 << size, np.uint64), np.empty(1 << size, np.int32)
    for index in range(count):
        shared = 0  # neighbours in the list mostly differ in their last point alone
        while index and shared < size and shattered[index, shared] == shattered[index - 1, shared]:
            shared += 1
        for depth in range(shared, size):
            column = columns[shattered[index, depth]]
            before, after = traces[depth], traces[depth + 1]
            for row in range(n_sets):
                after[row] = 2 * before[row] + column[row]
        cell = traces[size]
        for block in range(len(words)):
            seen[:], members[:] = 0, 0
            word = words[block]
            for row in range(n_sets):
                seen[cell[row]] |= word[row]
                members[cell[row]] += 1
            everywhere = seen[0]
            for sides in seen:
                everywhere &= sides
            splitting = everywhere & (everywhere >> np.uint64(32))
            first = block * _POINTS_PER_WORD
            for bit in range(min(_POINTS_PER_WORD, n_points - first)):
                extends[index, first + bit] = (splitting >> np.uint64(bit)) & np.uint64(1)
        smallest[index] = members.min() if len(words) else n_sets
    return extends, smallest


def growth_function(
    family: Any, up_to: int | None = None, *, budget: float = STEPS
) -> list[Exact | Between]:
    """Entry n is the most traces on any n points, with those points as `.witness`.

    `family` and `budget` are as in `vc_dimension`. The list ends at `up_to` points, or at all.
    """
    require_budget(budget)
    system = as_set_system(family)
    n_points = len(system.points)
    if up_to is not None:
        require_count("up_to", up_to, least=0)
    largest = n_points if up_to is None else min(up_to, n_points)
    dimension = vc_dimension(system, budget=max(budget / 2, 1))
    budget /= 2
    columns = np.ascontiguousarray(system.to_matrix().T, np.uint8)
    growth = [settled(2**n, 2**n, dimension.witness[:n]) for n in range(dimension.lower + 1)]
    best = [system.points.index(point) for point in dimension.witness]
    for size in range(len(growth), largest + 1):
        announce(f"Counting traces on {size} points")
        most, upper = growth[-1].lower, min(len(system), 2 * int(growth[-1].upper))
        if most < upper:
            upper = min(upper, sauer_shelah(size, int(dimension.upper)))
        others = sorted(set(range(n_points)).difference(best))
        subsets = _subsets(best, others)
        best = [*best, others[0]]
        cost = size * (len(system) + _LISTING_STEPS_PER_POINT)
        # No size may take it all: the later ones still get their greedy step.
        allowance = budget if size == largest else budget / 2
        while most < upper and allowance >= cost:
            batch = list(islice(subsets, int(min(allowance, _COUNTING_BATCH_STEPS + cost) // cost)))
            if not batch:
                upper = most
                break
            allowance, budget = allowance - len(batch) * cost, budget - len(batch) * cost
            counts = _count_traces(columns, np.array(batch, np.intp))
            if counts.max() > most:
                most, best = int(counts.max()), list(batch[counts.argmax()])
        growth.append(settled(most, upper, (system.points[place] for place in sorted(best))))
    return growth[: largest + 1]


def _subsets(best: list[int], others: list[int]) -> Iterator[tuple[int, ...]]:
    """All subsets with one point more than `best`, after those that extend it."""
    everything = combinations(range(len(best) + len(others)), len(best) + 1)
    return chain(((*best, point) for point in others), everything)


@compiled
def _count_traces(columns: Array, subsets: Indices) -> Indices:
    n_sets = columns.shape[1]
    counts = np.empty(len(subsets), np.intp)
    cell, renamed = np.empty(n_sets, np.int32), np.empty(2 * n_sets, np.int32)
    for index in range(len(subsets)):
        cell[:], n_cells = 0, 1
        for point in subsets[index]:
            renamed[: 2 * n_cells] = -1
            n_cells = 0
            for row in range(n_sets):
                half = 2 * cell[row] + columns[point, row]
                if renamed[half] < 0:
                    renamed[half] = n_cells
                    n_cells += 1
                cell[row] = renamed[half]
        counts[index] = n_cells
    return counts
