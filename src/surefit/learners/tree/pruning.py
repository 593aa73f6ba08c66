"""For every size, the subtree with the fewest training errors, by dynamic programming."""

from dataclasses import dataclass

import numpy as np

from surefit.learners.tree.structure import LEAF, Tree
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.compilation import lean
from surefit.numerics.threads import stop_if_cancelled

_BATCH_WORK = 3e8  # between returns to Python, where Ctrl-C is seen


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
                marks[node], yes = True, (size - 1) * (self._lengths[node + 1] > 1)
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
