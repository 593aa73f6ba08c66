"""The VC dimension of a finite family, by a search that goes level by level.

Subsets of a shattered set are shattered, so level k + 1 only extends the sets of level k. A
shattered set sorts the family into 2^k cells, one for each trace. A point extends it if it splits
every cell, and a set whose smallest cell has c members can take at most log2(c) more points.
"""

from typing import Any

import numpy as np

from surefit.lab.results import Between, Exact, require_budget, settled
from surefit.lab.set_systems import as_set_system
from surefit.numerics.arrays import Array, Indices
from surefit.numerics.compilation import compiled
from surefit.numerics.progress import announce

STEPS = 5e9
_BATCH_STEPS = 2e7  # between returns to Python, where the budget and Ctrl-C are seen
_STEPS_PER_POINT = 16  # the bookkeeping around a pass, which outweighs it in a small family
_MOST_WAITING = 5_000_000
_GREEDY_WIDTH = 32
_POINTS_PER_WORD = 32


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
            column, before, after = (
                columns[shattered[index, depth]],
                traces[depth],
                traces[depth + 1],
            )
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
