"""Finds the best subtree of every size, by dynamic programming, and chooses among the sizes.

The scores rank sizes, and certify nothing.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betainccinv, gammaln

from surefit import bounds
from surefit.learners.tree.structure import LEAF, Tree
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.compilation import lean
from surefit.numerics.threads import stop_if_cancelled

_BATCH_WORK = 3e8  # between returns to Python, where Ctrl-C is seen

CRITERIA = ("leaf_bounds", "vc")
_VC_DELTA = 0.05
# Each leaf's bound may fail with this chance, divided by the cuts that its rows could have tried.
_LEAF_DELTA = 0.75
_LARGEST_LEAF_DELTA = 0.25
# Neighbouring cuts are nearly alike, so a split pays half the nats that it takes to name one.
_SPLIT_PRICE = 0.5


@dataclass(frozen=True)
class PruningPath:
    """Entry s of each array describes the best subtree with s splits."""

    tree: Tree
    errors: Floats
    penalised: Floats  # the sum, over its leaves, of the values that `prune_path` was given
    _lengths: Indices
    _starts: Indices
    _choices: Array

    def subtree(self, n_splits: int) -> Tree:
        marks, pending = np.zeros(len(self._lengths), bool), [(0, n_splits)]
        while pending:
            node, size = pending.pop()
            if size:
                marks[node] = True
                yes = size - 1 if self._lengths[node + 1] > 1 else 0
                if self._starts[node + 1] > self._starts[node]:
                    yes = self._choices[self._starts[node] + size]
                pending += [(node + 1, yes), (self.tree.no_child[node], size - 1 - yes)]
        return self.tree.cut_to(marks)


def prune_path(tree: Tree, leaf_values: Floats, max_leaves: int | None = None) -> PruningPath:
    """Among subtrees of one size and as few errors, the one with the least entropy wins."""
    n_nodes = len(tree.feature)
    lengths, starts = _layout(tree, min(max_leaves or n_nodes, n_nodes))
    least_difference = 1e-9 * tree.sizes[0] if np.any(tree.weights % 1) else 0.5
    costs = tree.errors + tree.entropies * (least_difference / (tree.entropies[0] or 1.0))
    own = np.array([costs, tree.errors, leaf_values])
    stack, choices = np.empty((3, n_nodes + 1)), np.empty(starts[-1], np.int32)
    table, picks = np.empty((3, lengths[0])), np.empty(lengths[0], np.intp)
    node, top = n_nodes - 1, 0
    while node >= 0:
        stop_if_cancelled()
        node, top = _combine(
            own,
            tree.no_child,
            lengths,
            starts,
            stack,
            choices,
            table,
            picks,
            node,
            top,
            _BATCH_WORK,
        )
    return PruningPath(tree, stack[1, :top].copy(), stack[2, :top].copy(), lengths, starts, choices)


def _layout(tree: Tree, max_leaves: int) -> tuple[Indices, Indices]:
    """Each node's number of sizes, and where its choices are kept."""
    lengths = np.minimum((tree.ends - np.arange(len(tree.ends)) + 1) // 2, max_leaves)
    # Beside a leaf there is nothing to choose, so a long chain takes no memory.
    chooses = (tree.feature != LEAF) & (np.roll(lengths, -1) > 1) & (lengths[tree.no_child] > 1)
    return lengths, np.append(0, np.cumsum(lengths * chooses))


@lean
def _combine(
    own: Floats,
    no_child: Indices,
    lengths: Indices,
    starts: Indices,
    stack: Floats,
    choices: Array,
    table: Floats,
    picks: Indices,
    node: int,
    top: int,
    budget: float,
) -> tuple[int, int]:
    """Work up from the last node. The children's tables lie on top of the stack, "yes" last."""
    work = 0.0
    while node >= 0 and work < budget:
        length = lengths[node]
        if no_child[node] != LEAF:
            n_yes, n_no = lengths[node + 1], lengths[no_child[node]]
            yes, no = top - n_yes, top - n_yes - n_no
            short, long, few, many = (
                (yes, no, n_yes, n_no) if n_yes <= n_no else (no, yes, n_no, n_yes)
            )
            for size in range(length):
                table[0, size] = np.inf
            for i in range(min(few, length - 1)):
                count, cost = min(many, length - 1 - i), stack[0, short + i]
                others, best, pick = stack[0, long:], table[0, i + 1 :], picks[i + 1 :]
                for j in range(count):
                    better = cost + others[j] < best[j]
                    pick[j] = i if better else pick[j]
                    best[j] = cost + others[j] if better else best[j]
            for size in range(1, length):
                i, j = picks[size], size - 1 - picks[size]
                table[1, size] = stack[1, short + i] + stack[1, long + j]
                table[2, size] = stack[2, short + i] + stack[2, long + j]
                if starts[node + 1] > starts[node]:
                    choices[starts[node] + size] = i if n_yes <= n_no else j
            top, work = no, work + n_yes * n_no
        for row in range(3):
            table[row, 0] = own[row, node]
            for size in range(length):
                stack[row, top + size] = table[row, size]
        node, top = node - 1, top + length
    return node, top


@dataclass(frozen=True)
class Choice:
    tree: Tree
    selection: list[dict[str, Any]]


def choose_size(
    full: Tree, n_cuts: Indices, rows_per_weight: float, criterion: str, max_leaves: int | None
) -> Choice:
    """`rows_per_weight` says how many rows' worth of evidence one unit of weight is."""
    counts = full.weights * rows_per_weight
    n = float(counts[0].sum())
    if criterion == "vc":
        path = prune_path(full, full.errors, max_leaves)
        rows, sizes = max(round(n), 1), np.arange(len(path.errors))
        confidence = bounds.tree_vc_score(0, rows, _VC_DELTA, sizes)
        scores, largest = path.errors / full.sizes[0] + confidence, len(sizes)
    else:
        candidates = _candidate_splits(counts.sum(axis=1), n_cuts)
        path = prune_path(full, _leaf_bounds(counts, candidates), max_leaves)
        scores = path.penalised / n
        largest = _minimum_description_size(full, counts, candidates, n_cuts)
    allowed = scores[: largest + 1]
    best = int(np.argmax(allowed <= allowed.min() * (1 + 1e-12)))
    figures = zip((path.errors / full.sizes[0]).tolist(), scores.tolist(), strict=True)
    selection = [
        {
            "size": size,
            "n_leaves": size + 1,
            "training_error": error,
            "bound": score,
            "eligible": size <= largest,
            "chosen": size == best,
        }
        for size, (error, score) in enumerate(figures)
    ]
    return Choice(path.subtree(best).without_idle_splits(), selection)


def _candidate_splits(sizes: Floats, n_cuts: Indices) -> Floats:
    """For each node, the sum over columns of min(its rows, the column's cuts)."""
    ordered = np.sort(n_cuts)
    fewer = np.searchsorted(ordered, sizes)
    return np.maximum(np.append(0, np.cumsum(ordered))[fewer] + sizes * (len(ordered) - fewer), 1)


def _leaf_bounds(counts: Floats, candidates: Floats) -> Floats:
    """Each node's rows times the binomial bound on its error as a leaf."""
    sizes, right = counts.sum(axis=1), counts.max(axis=1)
    _, first, alike = np.unique(sizes + 1j * right, return_index=True, return_inverse=True)
    delta = np.minimum(_LEAF_DELTA / candidates[first], _LARGEST_LEAF_DELTA)
    return sizes * betainccinv((sizes - right)[first] + 1, right[first], delta)[alike]


def _minimum_description_size(
    tree: Tree, counts: Floats, candidates: Floats, n_cuts: Indices
) -> int:
    """The size at which the splits and the labels together take the fewest nats to write down.

    Leaf bounds alone keep the pure pockets that chance leaves in a large table of noise. Noise does
    not compress, so this size is a ceiling that rules them out.
    """
    # A leaf's labels are coded by a Dirichlet mixture over the classes that its parent holds.
    prior = 1 / np.count_nonzero(counts, axis=1)[tree.parents]
    nodes, classes = counts.nonzero()
    matched = gammaln(counts[nodes, classes] + prior[nodes]) - gammaln(prior[nodes])
    labels = gammaln(counts.sum(axis=1) + 1) - np.bincount(nodes, matched)

    splits = np.log(2 * candidates)
    listed = np.diff(tree.listed_starts)
    if (many := listed > 1).any():  # a set of categories takes more naming than one of them
        k, m = n_cuts[tree.feature[many]] + 1, listed[many]
        splits[many] += gammaln(k) - gammaln(m + 1) - gammaln(k - m + 1)
    sizes = np.zeros(len(labels), np.intp)
    _cheapest_sizes(labels, _SPLIT_PRICE * splits, tree.no_child, sizes)
    return int(sizes[0])


@lean
def _cheapest_sizes(costs: Floats, split_costs: Floats, no_child: Indices, sizes: Indices) -> None:
    """`costs` come in as the nodes' costs as leaves."""
    for node in range(len(no_child) - 1, -1, -1):
        no = no_child[node]
        if no != LEAF and split_costs[node] + costs[node + 1] + costs[no] < costs[node]:
            costs[node] = split_costs[node] + costs[node + 1] + costs[no]
            sizes[node] = 1 + sizes[node + 1] + sizes[no]
