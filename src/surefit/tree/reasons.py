"""A tree's exact Shapley values. An unknown column takes both branches, as the training rows did.

This is the formula of `core/products.py`, with a leaf for each term. A leaf's factor for a column
is 1 if the row gives all the answers about it on the way there, and else 0; its mean is the product
of those branches' shares. Leaves share most of their way, so one pass down and one up will do.
"""

import numpy as np

from surefit.core.compilation import vectorised
from surefit.core.contributions import Contributions, dense, gauss_legendre
from surefit.core.data import Array, Floats, Indices, Matrix
from surefit.tree.rules import Rules
from surefit.tree.structure import Tree

_ANSWERS_AT_ONCE = 2**22


def contributions(rules: Rules, X: Matrix, classes: Indices) -> Contributions:
    tree, X = rules.tree, dense(X)
    sizes, chances = (tree.weights / rules.class_factors).sum(axis=1), tree.weights.T / tree.sizes
    parents, earlier = np.zeros((2, len(sizes)), np.intp)  # earlier: the last branch on its column
    means, last_on = np.ones(len(sizes)), {0: dict[int, int]()}
    for node in tree.splits.tolist():
        for child in (node + 1, tree.no_child[node]):
            parents[child], earlier[child] = node, last_on[node].get(tree.feature[node], 0)
            means[child] = means[earlier[child]] * max(sizes[child] / sizes[node], 1e-12)
            last_on[child] = last_on[node] | {tree.feature[node]: child}

    # By node, by how many of its factor and the earlier one are 1, and by point of the integral.
    t, weights = gauss_legendre(max(map(len, last_on.values())) // 2 + 1)
    now, before = (_line(m, k, t) for m, k in ((means, [0, 0, 1]), (means[earlier], [0, 1, 1])))
    ratios, gains = now[0] / before[0], weights * (now[1] - before[1])
    chances[:, tree.splits] = 0

    values, step = np.zeros(X.shape), 1 + _ANSWERS_AT_ONCE // len(sizes)
    shape = parents, earlier, tree.feature[parents], ratios, gains, chances.copy()
    for start in range(0, len(X), step):
        rows = slice(start, start + step)
        _down_and_up(_taken(tree, X[rows]), classes[rows].copy(), *shape, values[rows])
    return Contributions(values, (chances @ sizes / sizes[0])[classes])


def _line(means: Floats, factors: list[int], t: Floats) -> tuple[Floats, Floats]:
    """g(t) = m + t (k - m), and the derivative of its logarithm."""
    slopes = (np.array(factors) - means[:, None])[:, :, None]
    line = means[:, None, None] + t * slopes
    return line, slopes / line


def _taken(tree: Tree, X: Floats) -> Array:
    """Rows by nodes: whether the row would go there from the node's parent."""
    taken, columns = np.ones((len(tree.feature), len(X)), bool), X.T.copy()
    for node in tree.splits.tolist():
        cells, listed = columns[tree.feature[node]], tree.listed_at(node)
        yes = np.isin(cells, listed) if len(listed) else cells <= tree.threshold[node]
        taken[node + 1] = yes | np.isnan(cells) if tree.missing_yes[node] else yes
        taken[tree.no_child[node]] = ~taken[node + 1]
    return taken.T.copy()


@vectorised
def _down_and_up(
    taken: Array,
    classes: Indices,
    parents: Indices,
    earlier: Indices,
    columns: Indices,
    ratios: Floats,
    gains: Floats,
    chances: Floats,
    values: Floats,
) -> None:
    size, points = len(parents), ratios.shape[2]
    states, products, sums = np.full(size, 2), np.ones((size, points)), np.zeros((size, points))
    for row in range(len(taken)):
        for node in range(1, size):
            state = states[node] = (states[earlier[node]] >> 1) * (1 + taken[row, node])
            for q in range(points):
                products[node, q] = products[parents[node], q] * ratios[node, state, q]
                sums[node, q] = products[node, q] * chances[classes[row], node]
        for node in range(size - 1, 0, -1):
            value = 0.0
            for q in range(points):
                value += sums[node, q] * gains[node, states[node], q]
                sums[parents[node], q] += sums[node, q]
            values[row, columns[node]] += value
