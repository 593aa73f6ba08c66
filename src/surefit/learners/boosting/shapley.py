"""A forest's exact Shapley values, by the formula of `tree/shapley.py`.

Here node 0 is a tree's root, and split s makes node 2s + 1 of the rows that stay, and 2s + 2 of
those that move. So a node comes after its parent, and one pass each way will do.
"""

from typing import Any

import numpy as np

from surefit.learners.boosting.grower import DEEPEST
from surefit.numerics.arrays import Array, Floats, Indices, gauss_legendre
from surefit.numerics.compilation import inner, lean_vectorised, widest_vectors

_LANES = 64  # rows that go through a tree together
_f32: Any = np.float32


def shapley_values(
    bins: Array, players: Indices, splits: Array, values: Array, sizes: Array, slopes: Floats
) -> Floats:
    """Rows by players, for each row's outputs @ slopes. `players` names each input's."""
    rule, nodes = np.array(gauss_legendre(DEEPEST // 2), _f32), 2 * values.shape[1]
    scratch = (
        np.zeros((4, nodes), np.int64),
        np.zeros((2, nodes), _f32),
        np.zeros((nodes, _LANES), _f32),
        np.zeros((nodes, rule.shape[1], _LANES), _f32),
    )
    found = np.zeros((-(-len(slopes) // _LANES), players.max() + 1, _LANES))
    for block, out in enumerate(found):
        rows = np.arange(block * _LANES, (block + 1) * _LANES) % len(slopes)
        own = np.ascontiguousarray(bins[:, rows]), np.ascontiguousarray(slopes[rows].T, _f32)
        _add_values(*own, players, splits, values, sizes, rule, scratch, out)
    return found.transpose(0, 2, 1).reshape(-1, found.shape[1])[: len(slopes)]


@inner
def _lay_out(splits: Array, sizes: Array, players: Indices, links: Array, masses: Array) -> int:
    """Notes each node's parent, player, last node above on that player, and mean factor."""
    parents, owners, earlier, of_leaf = links[0], links[1], links[2], links[3]
    mass, means, count = masses[0], masses[1], 1
    of_leaf[0], means[0] = 0, 1
    for s in range(len(splits)):
        if splits[s, 2] == 0:
            break
        above = parent = of_leaf[splits[s, 0]]
        while above and owners[above] != players[splits[s, 1]]:
            above = parents[above]
        for node in range(count, count + 2):
            parents[node], owners[node], earlier[node] = parent, players[splits[s, 1]], above
        of_leaf[splits[s, 0]], of_leaf[s + 1], count = count, count + 1, count + 2
    for leaf in range((count + 1) // 2):
        mass[of_leaf[leaf]] = max(sizes[leaf], _f32(1))
    for node in range(count - 2, 0, -2):
        mass[parents[node]] = mass[node] + mass[node + 1]
    for node in range(1, count):
        means[node] = means[earlier[node]] * mass[node] / mass[parents[node]]
    return count


@lean_vectorised
def _add_values(
    bins: Array,
    slopes: Array,
    players: Indices,
    splits: Array,
    values: Array,
    sizes: Array,
    rule: Array,
    scratch: tuple[Array, Array, Array, Array],
    out: Floats,
) -> None:
    widest_vectors()
    links, masses, factors, products = scratch
    parents, owners, earlier, of_leaf, means = links[0], links[1], links[2], links[3], masses[1]
    lanes = bins.shape[1]
    for tree in range(len(splits)):
        count = _lay_out(splits[tree], sizes[tree], players, links, masses)
        for i in range(lanes):
            factors[0, i] = 1
            for q in range(rule.shape[1]):
                products[0, q, i] = slopes[tree % len(slopes), i]
        for node in range(1, count):
            split, moved = splits[tree, (node - 1) // 2], node % 2 == 0
            cells, low, high = bins[split[1]], split[2], split[3]
            k, before, m, was = (
                factors[node],
                factors[earlier[node]],
                means[node],
                means[earlier[node]],
            )
            for i in range(lanes):
                k[i] = before[i] * _f32(((cells[i] >= low) & (cells[i] <= high)) == moved)
            for q in range(rule.shape[1]):
                t, own, above = rule[0, q], products[node, q], products[parents[node], q]
                for i in range(lanes):
                    own[i] = above[i] * (m + t * (k[i] - m)) / (was + t * (before[i] - was))
        for leaf in range((count + 1) // 2):
            for q in range(rule.shape[1]):
                own, value = products[of_leaf[leaf], q], values[tree, leaf]
                for i in range(lanes):
                    own[i] *= value
        # On the way up, a node's products become the sums of its leaves'.
        for node in range(count - 1, 0, -1):
            k, before, m, was = (
                factors[node],
                factors[earlier[node]],
                means[node],
                means[earlier[node]],
            )
            total, kept = out[owners[node]], _f32(node % 2)
            for q in range(rule.shape[1]):
                t, weight = rule[0, q], rule[1, q]
                own, above = products[node, q], products[parents[node], q]
                for i in range(lanes):
                    rise, past = k[i] - m, before[i] - was
                    total[i] += own[i] * weight * (rise / (m + t * rise) - past / (was + t * past))
                for i in range(lanes):
                    above[i] = kept * above[i] + own[i]
