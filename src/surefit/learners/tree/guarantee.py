"""A bound on a tree's error from its training rows alone. docs/theory.md has the proof.

The tree is rebuilt from a few of the rows and a short message. The other rows are independent of
what is rebuilt, so they test it, at the price of a union bound over all messages.
"""

import math
from dataclasses import dataclass

import numpy as np

from surefit.bounds._tails import invert_binomial, log_choose
from surefit.bounds.countable import tree_shape_nats
from surefit.learners.tree.structure import Tree
from surefit.numerics.saved import Saved


@dataclass(frozen=True)
class TrainingCounts(Saved):
    """What training counted. Rows count once each, whatever their weight."""

    errors: int
    n: int
    distinct_errors: int  # as above, unless rows repeat more than chance explains
    distinct_n: int
    n_features: int
    n_classes: int

    def bound(self, tree: Tree, errors: int, n: int, delta: float) -> float:
        """The guarantee, if `errors` of `n` independent training rows are wrong."""
        is_category = np.isnan(tree.threshold[tree.splits])
        list_sizes = np.diff(tree.listed_starts)[tree.splits[is_category]].tolist()
        n_thresholds = len(tree.splits) - len(list_sizes)
        nats = tree_shape_nats(len(tree.splits), self.n_classes)
        nats += len(tree.splits) * math.log(2 * self.n_features)  # the column, and where NaN goes
        nats += n_thresholds * math.log(self.n + 1)  # a row's value, or infinity
        nats += sum(math.log((m + 1) * (m + 2)) + log_choose(self.n, m) for m in list_sizes)
        return invert_binomial(errors, n - n_thresholds - sum(list_sizes), math.log(delta) - nats)
