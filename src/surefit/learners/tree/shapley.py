"""A tree's exact Shapley values. An unknown column takes both branches, as the training rows did.

This is the formula of `model/product_kernel.py`, with a leaf for each term. A leaf's factor for a
column is 1 if the row gives all the answers about it on the way there, and else 0; its mean is the
product of those branches' shares. Leaves share most of their way, so one pass down and up will do.
"""

import numpy as np

from surefit.learners.tree.structure import Tree
from surefit.numerics.arrays import Array, Floats, Indices, gauss_legendre
from surefit.numerics.compilation import vectorised

_LANES = 64  # rows that go through the tree together
_ANSWERS_AT_ONCE = 2**24


def shapley_values(tree: Tree, sizes: Floats, X: Floats, classes: Indices) -> Floats:
    """Rows by columns, each for its own class. `sizes` are the nodes' training rows."""
    chances = tree.weights.T / tree.sizes
    depths, earlier = np.zeros((2, len(sizes)), np.intp)  # earlier: the last branch on its column
    means, last_on = np.ones(len(sizes)), {0: dict[int, int]()}
    for node in tree.splits.tolist():
        for child in (node + 1, tree.no_child[node]):
            depths[child], earlier[child] = (
                depths[node] + 1,
                last_on[node].get(tree.feature[node], 0),
            )
            means[child] = means[earlier[child]] * max(sizes[child] / sizes[node], 1e-12)
            last_on[child] = last_on[node] | {tree.feature[node]: child}

    # By node, by how many of its factor and the earlier one are 1, and by point of the integral.
    t, weights = gauss_legendre(max(map(len, last_on.values())) // 2 + 1)
    now, before = (_line(m, k, t) for m, k in ((means, [0, 0, 1]), (means[earlier], [0, 1, 1])))
    ratios, gains = now[0] / before[0], weights * (now[1] - before[1])
    chances[:, tree.splits] = 0
    shape = np.append(depths, 1), depths[earlier], tree.feature[tree.parents], ratios, gains

    padded = np.resize(np.arange(len(X)), len(X) + -len(X) % _LANES)
    values = np.zeros((len(padded) // _LANES, X.shape[1], _LANES))
    step = 1 + _ANSWERS_AT_ONCE // (len(sizes) * _LANES)
    for start in range(0, len(values), step):
        rows = padded[start * _LANES : (start + step) * _LANES]
        out = values[start : start + step]
        _down_and_up(_taken(tree, X[rows]), classes[rows], chances.T.copy(), *shape, out)
    return values.transpose(0, 2, 1).reshape(-1, X.shape[1])[: len(X)]


def _line(means: Floats, factors: list[int], t: Floats) -> tuple[Floats, Floats]:
    """g(t) = m + t (k - m), and the derivative of its logarithm."""
    slopes = (np.array(factors) - means[:, None])[:, :, None]
    line = means[:, None, None] + t * slopes
    return line, slopes / line


def _taken(tree: Tree, X: Floats) -> Array:
    """Nodes by rows: whether the row would go there from the node's parent."""
    taken, columns = np.ones((len(tree.feature), len(X)), bool), X.T.copy()
    for node in tree.splits.tolist():
        cells, listed = columns[tree.feature[node]], tree.listed_at(node)
        yes = np.isin(cells, listed) if len(listed) else cells <= tree.threshold[node]
        taken[node + 1] = yes | np.isnan(cells) if tree.missing_yes[node] else yes
        taken[tree.no_child[node]] = ~taken[node + 1]
    return taken


@vectorised
def _down_and_up(
    taken: Array,
    classes: Indices,
    chances: Floats,
    depths: Indices,
    earlier_depths: Indices,
    columns: Indices,
    ratios: Floats,
    gains: Floats,
    values: Floats,
) -> None:
    """Only the path to the node at hand is held, by depth. `depths` ends in an extra 1."""
    shape = depths.max() + 1, ratios.shape[2], _LANES
    products, sums, own = np.ones(shape), np.zeros(shape), np.empty(_LANES)
    states, path = np.full((shape[0], _LANES), 2.0), np.zeros(shape[0], np.intp)
    for block in range(len(values)):
        start = block * _LANES
        for node in range(1, len(taken)):
            depth, before = depths[node], earlier_depths[node]
            path[depth], answers = node, taken[node, start : start + _LANES]
            for i in range(_LANES):
                states[depth, i] = (states[before, i] == 2) * (1.0 + answers[i])
                own[i] = chances[node, classes[start + i]]
            for q in range(shape[1]):
                a, b, c = ratios[node, 0, q], ratios[node, 1, q], ratios[node, 2, q]
                for i in range(_LANES):
                    ratio = c if states[depth, i] == 2 else b if states[depth, i] == 1 else a
                    product = products[depth, q, i] = products[depth - 1, q, i] * ratio
                    sums[depth, q, i] = product * own[i]
            for up in range(depth, depths[node + 1] - 1, -1):  # the nodes that this leaf ends
                out = values[block, columns[path[up]]]
                for q in range(shape[1]):
                    b, c = gains[path[up], 1, q], gains[path[up], 2, q]
                    for i in range(_LANES):
                        gain = c if states[up, i] == 2 else b if states[up, i] == 1 else 0.0
                        out[i] += sums[up, q, i] * gain
                    for i in range(_LANES):
                        sums[up - 1, q, i] += sums[up, q, i]
