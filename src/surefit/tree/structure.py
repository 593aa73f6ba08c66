"""A tree as flat arrays, and how rows travel down it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from surefit.core.compilation import compiled
from surefit.core.data import Array, Floats, Indices

LEAF = -1


@dataclass(frozen=True)
class Tree:
    """Nodes are numbered depth first, so the "yes" child of node i is node i + 1.

    A numeric split asks "at most the threshold?". A categorical split has a threshold of NaN, and
    asks "one of the listed codes?". A missing value gets the answer in `missing_yes`.
    """

    feature: Indices  # LEAF for a leaf
    threshold: Floats
    missing_yes: Array
    no_child: Indices
    listed_starts: Indices  # node i lists listed[listed_starts[i] : listed_starts[i + 1]]
    listed: Floats  # sorted within a node
    weights: Floats  # for each node, the training weight of each class

    @cached_property
    def splits(self) -> Indices:
        return np.flatnonzero(self.feature != LEAF)

    @cached_property
    def labels(self) -> Indices:
        return self.weights.argmax(axis=1)

    @cached_property
    def sizes(self) -> Floats:
        return self.weights.sum(axis=1)

    @cached_property
    def errors(self) -> Floats:
        """The weight that each node would get wrong as a leaf."""
        return np.maximum(self.sizes - self.weights.max(axis=1), 0.0)

    @cached_property
    def entropies(self) -> Floats:
        """Each node's entropy, times its weight."""
        return xlogy(self.sizes, self.sizes) - xlogy(self.weights, self.weights).sum(axis=1)

    def listed_at(self, node: int) -> Floats:
        return self.listed[self.listed_starts[node] : self.listed_starts[node + 1]]

    def walk(self, max_depth: int | None = None) -> Iterator[tuple[int, int, int]]:
        """Each node in order, with its depth and its parent (-1 for the root)."""
        pending = [(0, 0, -1)]
        while pending:
            node, depth, parent = pending.pop()
            yield node, depth, parent
            if self.feature[node] != LEAF and depth != max_depth:
                pending += [
                    (int(self.no_child[node]), depth + 1, node),
                    (node + 1, depth + 1, node),
                ]

    def leaves_of(self, X: Floats) -> Indices:
        split = self.feature, self.threshold, self.missing_yes, self.no_child
        return _descend(
            np.require(X, np.float64, ["C", "W"]),
            *map(np.array, (*split, self.listed_starts, self.listed)),
        )

    def cut_to(self, keeps_split: Array) -> "Tree":
        """The subtree in which only the marked nodes split."""
        nodes = _reachable(keeps_split & (self.feature != LEAF), self.no_child)
        splits = keeps_split[nodes] & (self.feature[nodes] != LEAF)
        lengths = np.diff(self.listed_starts)
        has_list = np.zeros(len(lengths), bool)
        has_list[nodes[splits]] = True
        return Tree(
            np.where(splits, self.feature[nodes], LEAF),
            np.where(splits, self.threshold[nodes], 0.0),
            splits & self.missing_yes[nodes],
            np.where(splits, np.searchsorted(nodes, self.no_child[nodes]), LEAF),
            np.append(0, np.cumsum(lengths[nodes] * splits)),
            self.listed[np.repeat(has_list, lengths)],
            self.weights[nodes],
        )

    def recounted(self, X: Floats, by_class: Floats) -> "Tree":
        """The same splits, holding these rows' weights."""
        weights = np.zeros((len(self.feature), by_class.shape[1]))
        np.add.at(weights, self.leaves_of(X), by_class)
        for node in self.splits[::-1]:
            weights[node] = weights[node + 1] + weights[self.no_child[node]]
        return replace(self, weights=weights).without_idle_splits()

    def without_idle_splits(self) -> "Tree":
        """Collapse each split whose leaves all predict one class."""
        return self.cut_to(_is_mixed(self.labels, self.no_child))


@compiled
def _descend(
    X: Floats,
    feature: Indices,
    threshold: Floats,
    missing_yes: Array,
    no_child: Indices,
    listed_starts: Indices,
    listed: Floats,
) -> Indices:
    leaves = np.empty(len(X), np.intp)
    for row in range(len(X)):
        node = 0
        while feature[node] != LEAF:
            value = X[row, feature[node]]
            yes = value <= threshold[node]
            if np.isnan(value):
                yes = missing_yes[node]
            else:
                for place in range(listed_starts[node], listed_starts[node + 1]):
                    yes |= listed[place] == value
            node = node + 1 if yes else no_child[node]
        leaves[row] = node
    return leaves


@compiled
def _reachable(splits: Array, no_child: Indices) -> Indices:
    reached = np.zeros(len(splits), np.bool_)
    reached[0] = True
    for node in range(len(splits)):
        if reached[node] and splits[node]:
            reached[node + 1] = reached[no_child[node]] = True
    return np.nonzero(reached)[0]


@compiled
def _is_mixed(labels: Indices, no_child: Indices) -> Array:
    mixed = np.zeros(len(labels), np.bool_)
    for node in range(len(labels) - 1, -1, -1):
        no = no_child[node]
        if no != LEAF:
            differ = labels[node + 1] != labels[node] or labels[no] != labels[node]
            mixed[node] = differ or mixed[node + 1] or mixed[no]
    return mixed
