"""The growth function of a finite family: the most traces on any n points."""

from collections.abc import Iterator
from itertools import chain, combinations, islice
from typing import Any

import numpy as np

from surefit.bounds import sauer_shelah
from surefit.lab.dimension import STEPS, vc_dimension
from surefit.lab.results import Between, Exact, require_budget, require_count, settled
from surefit.lab.set_systems import as_set_system
from surefit.numerics.arrays import Array, Indices
from surefit.numerics.compilation import compiled
from surefit.numerics.progress import announce

_BATCH_STEPS = 5e6
_STEPS_PER_POINT = 100  # listing a subset in Python, which outweighs counting in a small family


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
        cost = size * (len(system) + _STEPS_PER_POINT)
        # No size may take it all: the later ones still get their greedy step.
        allowance = budget if size == largest else budget / 2
        while most < upper and allowance >= cost:
            batch = list(islice(subsets, int(min(allowance, _BATCH_STEPS + cost) // cost)))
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
