"""The tree's guarantee from its training rows."""

import math

import numpy as np
import pandas as pd
import pytest
from made_up import blobs, coin_flips, features_and_labels, loans
from scipy.stats import binom
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from surefit import CertifiedClassifier, SRMTreeClassifier, TableEncoder, bounds
from surefit.learners.tree import guarantee, pruning

TRIALS, DELTA = 150, 0.2


def population():
    """Finite, so that a tree's true error is a plain mean. It has gaps, categories and noise."""
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.normal(size=20_000), "b": random.normal(size=20_000)})
    X["kind"] = pd.Categorical(random.integers(0, 12, 20_000))
    y = (X["a"] > 0.5) ^ (X["kind"].cat.codes < 3) ^ (random.random(20_000) < 0.15)
    return X.mask(random.random(X.shape) < 0.05), y.to_numpy()


@pytest.fixture(scope="module")
def overgrown_trees():
    """The bound must hold for any pruning, so it is tried on trees that overfit."""
    (X, y), random, trees = population(), np.random.default_rng(1), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pruning, "_SPLIT_PRICE", 0.1)
        patch.setattr(pruning, "_LEAF_DELTA", 50)
        for _ in range(TRIALS):
            rows = random.integers(0, len(y), 600)
            tree = SRMTreeClassifier(max_leaves=16).fit(X.iloc[rows], y[rows])
            trees.append((tree, 1 - tree.score(X, y)))
    return trees


def failures(trees):
    return sum(error > tree.training_bounds(1 - DELTA)[0].value for tree, error in trees)


def test_coverage(overgrown_trees):
    assert failures(overgrown_trees) <= binom.ppf(0.999, TRIALS, DELTA)
    assert max(tree.training_bounds(1 - DELTA)[0].value for tree, _ in overgrown_trees) < 0.9


def test_the_simulation_catches_a_bound_that_does_not_pay_for_the_tree(
    overgrown_trees, monkeypatch
):
    monkeypatch.setattr(
        guarantee, "invert_binomial", lambda k, n, _: bounds.binomial_upper(k, n, DELTA)
    )
    assert failures(overgrown_trees) > binom.ppf(0.999, TRIALS, DELTA)


def test_it_is_the_published_bound_plus_a_bit_for_each_split():
    X, y = blobs(500, 3)
    tree = SRMTreeClassifier().fit(X, y, np.full(500, 9.0))
    h, errors = tree.get_n_leaves() - 1, int((tree.predict(X) != y).sum())
    delta = 0.05 * math.exp(-h * math.log(2 * 501 / 500))
    assert tree.training_bounds()[0].value == pytest.approx(
        bounds.tree_compression_upper(errors, 500, delta, h, 4, 3)
    )


def test_copies_do_not_tighten_it():
    X, y = features_and_labels(pd.concat([coin_flips()] * 30))
    assert SRMTreeClassifier().fit(X, y).training_bounds()[0].value > 0.45


@pytest.mark.parametrize(
    ("steps", "kind"),
    [
        ([], "guarantee"),
        ([TableEncoder(output="coded")], "guarantee"),
        ([StandardScaler()], "heuristic"),
    ],
)
def test_the_certificate_calls_it_a_guarantee_only_where_it_is_one(steps, kind):
    X, y = features_and_labels(loans().drop(columns="home"))
    model = CertifiedClassifier(make_pipeline(*steps, SRMTreeClassifier()))
    assert model.fit(X, y).certificate_.bounds[-1].kind == kind
    assert model.fit(X, y, groups=np.arange(200) // 2).certificate_.bounds[-1].kind == "heuristic"
