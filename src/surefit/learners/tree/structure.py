"""A tree as flat arrays, and how rows travel down it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix, issparse
from scipy.special import xlogy

from surefit.numerics.arrays import Array, Floats, Indices, Matrix
from surefit.numerics.compilation import lean
from surefit.numerics.saved import Saved, expect, expect_array

LEAF = -1


@dataclass(frozen=True)
class Tree(Saved):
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

    @cached_property
    def ends(self) -> Indices:
        """Node i's subtree is the nodes from i up to, but not including, ends[i]."""
        last = np.where(self.feature == LEAF, np.arange(len(self.feature)), self.no_child)
        while np.any(self.feature[last] != LEAF):
            last = last[last]
        return last + 1

    @cached_property
    def parents(self) -> Indices:
        """The root is its own."""
        parents = np.zeros(len(self.feature), np.intp)
        parents[self.splits + 1] = parents[self.no_child[self.splits]] = self.splits
        return parents

    def check_shapes(self, n_levels: list[int], n_classes: int) -> None:
        """`n_levels` has an entry for each column."""
        size = len(feature := expect_array(self.feature, "i", (None,), "nodes"))
        expect_array(self.threshold, "f", (size,), "thresholds", None)
        expect_array(self.missing_yes, "b", (size,), "nodes")
        expect_array(self.no_child, "i", (size,), "nodes")
        expect(size and feature.min() >= LEAF and feature.max() < len(n_levels), "nodes")
        children = np.concatenate([self.splits + 1, self.no_child[self.splits]])
        expect(np.array_equal(np.sort(children), np.arange(1, size)), "nodes")
        expect(np.all(self.no_child[self.splits] > self.splits), "nodes")
        starts = expect_array(self.listed_starts, "i", (size + 1,), "categories")
        codes, lengths = expect_array(self.listed, "f", (None,), "categories"), np.diff(starts)
        expect(starts[0] == 0 <= min(starts.min(), lengths.min()), "categories")
        expect(starts[-1] == len(codes) >= starts.max(), "categories")
        limits = np.array([*n_levels, 0])[np.repeat(feature, lengths)]
        expect(np.all((codes >= 0) & (codes < limits)), "categories")
        weights = expect_array(self.weights, "f", (size, n_classes), "weights", 1e300)
        expect(weights.min() >= 0 < self.sizes.min(), "weights")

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

    def leaves_of(self, X: Matrix) -> Indices:
        if issparse(X):  # only the columns in use are filled in, a few rows at a time
            used = np.unique(np.maximum(self.feature, 0))
            places = np.where(self.feature == LEAF, LEAF, np.searchsorted(used, self.feature))
            tree, X, step = replace(self, feature=places), X[:, used], 1 + 2**22 // len(used)
            starts = range(0, X.shape[0], step)
            return np.concatenate([tree.leaves_of(X[i : i + step].toarray()) for i in starts])
        split = self.feature, self.threshold, self.missing_yes, self.no_child
        X, leaves = np.require(X, np.float64, ["C", "W"]), np.empty(len(X), np.intp)
        _descend(X, leaves, *map(np.array, (*split, self.listed_starts, self.listed)))
        return leaves

    def paths_to(self, leaves: Indices) -> csr_matrix:
        """For each leaf, a row that marks it and all the nodes above it."""
        parents, rows, nodes = self.parents, [np.arange(len(leaves))], [leaves]
        while (below_root := nodes[-1] > 0).any():
            rows.append(rows[-1][below_root])
            nodes.append(parents[nodes[-1][below_root]])
        places = np.concatenate(rows), np.concatenate(nodes)
        return csr_matrix((np.ones(len(places[0]), np.intp), places), (len(leaves), len(parents)))

    def cut_to(self, keeps_split: Array) -> "Tree":
        """The subtree in which only the marked nodes split."""
        hidden_until = np.maximum.accumulate(np.where(keeps_split, 0, self.ends))
        nodes = np.flatnonzero(np.append(0, hidden_until[:-1]) <= np.arange(len(self.ends)))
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
        changes = np.cumsum(np.diff(self.labels, prepend=0) != 0)
        return self.cut_to(changes[self.ends - 1] > changes)


@lean
def _descend(
    X: Floats,
    leaves: Indices,
    feature: Indices,
    threshold: Floats,
    missing_yes: Array,
    no_child: Indices,
    listed_starts: Indices,
    listed: Floats,
) -> None:
    for row in range(len(X)):
        node = 0
        while feature[node] != LEAF:
            value = X[row, feature[node]]
            yes = value <= threshold[node]
            if value != value:
                yes = missing_yes[node]
            else:
                for place in range(listed_starts[node], listed_starts[node + 1]):
                    yes |= listed[place] == value
            node = node + 1 if yes else no_child[node]
        leaves[row] = node
