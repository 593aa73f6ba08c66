"""The compiled grower and pruner, beside slow and obvious versions."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from surefit.learners.tree import grower, pruning
from surefit.learners.tree.grower import grow
from surefit.learners.tree.pruning import prune_path
from surefit.learners.tree.structure import LEAF


@st.composite
def tables(draw, most_rows=40):
    """Small tables with ties, gaps, categories and weights."""
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    n, width = draw(st.integers(2, most_rows)), draw(st.integers(1, 3))
    X = random.integers(0, draw(st.integers(2, 7)), (n, width)) * 1.0
    X[random.random(X.shape) < draw(st.sampled_from([0, 0.2]))] = np.nan
    y = random.integers(0, draw(st.integers(2, 4)), n)
    weights = draw(st.sampled_from([np.ones(n), 1.0 + y % 3, random.uniform(0.1, 2, n)]))
    return X, random.random(width) < 0.4, y, weights


def cost(sides, y, weights):
    return sum(weights[s].sum() * entropy(np.bincount(y[s], weights[s])) for s in (sides, ~sides))


def every_split(X, is_category, least):
    for column, categorical in zip(X.T, is_category, strict=True):
        values = np.unique(column[~np.isnan(column)])
        if categorical:
            subsets = (s for size in range(len(values) + 1) for s in combinations(values, size))
            tests = [np.isin(column, subset) for subset in subsets]
        else:
            known = [
                v for v in values if least <= np.sum(column <= v) and least <= np.sum(column > v)
            ]
            tests = [column <= value for value in [*known, np.inf]]
        for test in tests:
            yield from (s for s in (test, test | np.isnan(column)) if 0 < s.sum() < len(s))


def answers(tree, node, X):
    column = X[:, tree.feature[node]]
    yes = (column <= tree.threshold[node]) | np.isin(column, tree.listed_at(node))
    return np.where(np.isnan(column), tree.missing_yes[node], yes)


@given(tables(), st.sampled_from([1, 3]))
def test_every_node_takes_the_best_split(table, least):
    X, is_category, y, weights = table
    is_category &= least == 1  # the search for a subset is exact only with no limit
    tree, _ = grow(*table, grower.Limits(leaf_size=least))
    pending = [(0, np.arange(len(y)))]
    while pending:
        node, rows = pending.pop()
        assert tree.weights[node] == pytest.approx(np.bincount(y[rows], weights[rows], y.max() + 1))
        sides = (
            s for s in every_split(X[rows], is_category, least) if min(s.sum(), sum(~s)) >= least
        )
        costs = [cost(s, y[rows], weights[rows]) for s in sides]
        if tree.feature[node] == LEAF:
            assert len(set(y[rows])) == 1 or not costs
            assert set(tree.leaves_of(X[rows])) == {node}
            continue
        yes = answers(tree, node, X[rows])
        assert cost(yes, y[rows], weights[rows]) == pytest.approx(min(costs), abs=1e-8)
        assert (
            not np.isfinite(tree.threshold[node])
            or tree.threshold[node] in X[rows, tree.feature[node]]
        )
        pending += [(node + 1, rows[yes]), (tree.no_child[node], rows[~yes])]


def every_pruning(tree, node=0):
    """Each as a list of its leaves."""
    yield [node]
    if tree.feature[node] != LEAF:
        for yes in every_pruning(tree, node + 1):
            yield from (yes + no for no in every_pruning(tree, tree.no_child[node]))


@given(tables(most_rows=24), st.sampled_from([None, 1, 3]))
def test_pruning_equals_brute_force(table, max_leaves):
    tree, _ = grow(*table)
    prunings = list(every_pruning(tree))
    path = prune_path(tree, tree.entropies, max_leaves)
    assert len(path.errors) == min(len(tree.splits) + 1, max_leaves or 99)
    for size, errors in enumerate(path.errors):
        rivals = [leaves for leaves in prunings if len(leaves) == size + 1]
        assert errors == pytest.approx(min(tree.errors[leaves].sum() for leaves in rivals))
        tied = [leaves for leaves in rivals if tree.errors[leaves].sum() < errors + 1e-12]
        assert path.penalised[size] == pytest.approx(
            min(tree.entropies[t].sum() for t in tied), abs=1e-4
        )
        subtree = path.subtree(size)
        wrong = subtree.labels[subtree.leaves_of(table[0])] != table[2]
        assert (len(subtree.splits), table[3] @ wrong) == pytest.approx((size, errors))


def test_pausing_for_ctrl_c_changes_nothing():
    random = np.random.default_rng(0)
    X, y = random.integers(0, 40, (300, 2)) * 1.0, random.integers(0, 3, 300)
    table = X, np.array([True, False]), y, np.ones(300)
    tree, _ = grow(*table)
    path = prune_path(tree, tree.entropies)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grower, "_BATCH_ENTRIES", 1)
        patch.setattr(pruning, "_BATCH_WORK", 1.0)
        paused, _ = grow(*table)
        assert np.array_equal(paused.listed, tree.listed)
        assert np.array_equal(prune_path(paused, tree.entropies).penalised, path.penalised)


def test_a_very_deep_tree():
    X, y = np.arange(4000.0)[:, None], np.arange(4000) % 2
    tree, _ = grow(X, np.array([False]), y, np.ones(4000))
    whole = prune_path(tree, tree.errors).subtree(3999)
    assert max(depth for _, depth, _ in whole.walk()) > 3000
    assert np.array_equal(whole.labels[whole.leaves_of(X)], y)
