"""Chooses a tree's size along its pruning path. The scores rank sizes, and certify nothing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betainccinv, gammaln

from surefit import bounds
from surefit.learners.tree.pruning import prune_path
from surefit.learners.tree.structure import LEAF, Tree
from surefit.numerics.arrays import Floats, Indices
from surefit.numerics.compilation import lean

CRITERIA = ("leaf_bounds", "vc")
_VC_DELTA = 0.05
# Each leaf's bound may fail with this chance, divided by the cuts that its rows could have tried.
_LEAF_DELTA = 0.75
_LARGEST_LEAF_DELTA = 0.25
# Neighbouring cuts are nearly alike, so a split pays half the nats that it takes to name one.
_SPLIT_PRICE = 0.5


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
        scores, largest = (
            path.penalised / n,
            _most_compressing_size(full, counts, candidates, n_cuts),
        )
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


def _most_compressing_size(tree: Tree, counts: Floats, candidates: Floats, n_cuts: Indices) -> int:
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
