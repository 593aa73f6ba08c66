"""The options that the tree shares with scikit-learn's, and the types of column that it takes."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import blobs
from scipy import sparse

from surefit import SRMTreeClassifier, load, save
from surefit.learners.tree.grower import Limits, grow, grow_sparse


@given(st.integers(0, 10**6), st.sampled_from([2, 99]), st.sampled_from([1, 4]))
def test_sparse_rows_grow_the_dense_tree(seed, depth, least):
    random = np.random.default_rng(seed)
    X = random.choice([-2, -0.5, 1, 3, np.nan], (60, 5)) * (random.random(5) < 0.9)
    X[random.random(X.shape) < [0, 0.3, 0.6, 0.9, 1]] = 0
    y, weights = random.permutation(60) % 3, random.integers(1, 4, 60) / random.choice([1, 4])
    limits = Limits(depth, least, random.integers(1, 3, 60) * 1.0)
    dense, n_cuts = grow(X, np.zeros(5, bool), y, weights, limits)
    thin, thin_cuts = grow_sparse(sparse.csr_array(X), y, weights, limits)
    assert np.array_equal(thin_cuts, n_cuts)
    for name in ("feature", "threshold", "missing_yes", "no_child", "weights"):
        assert np.array_equal(getattr(thin, name), getattr(dense, name))
    assert np.array_equal(thin.leaves_of(sparse.csr_array(X)), dense.leaves_of(X))


def test_sparse_rows_never_become_dense():
    """Dense, these rows would take 6 GB."""
    random, y = np.random.default_rng(0), np.arange(4000) % 2
    columns = np.column_stack([2 * random.integers(0, 5, 4000) + y, 10 + 49 * np.arange(4000)])
    X = sparse.csr_array((np.ones(8000), columns.ravel(), np.arange(0, 8001, 2)), (4000, 200_000))
    assert SRMTreeClassifier().fit(X[:3000], y[:3000]).score(X[3000:].tocsc(), y[3000:]) == 1


@pytest.mark.parametrize("categorical", [None, [0]])
@pytest.mark.parametrize(("least", "rows"), [(60, 60), (0.2, 120)])
def test_limits_hold_and_are_saved(least, rows, categorical, tmp_path):
    X, y = blobs(600, 12, n_features=2, spread=0.4)
    X = X.round()  # copies count one by one
    tree = SRMTreeClassifier(categorical_features=categorical, random_state=0)
    assert tree.fit(X, y).get_depth() > 2
    assert tree.set_params(max_depth=2).fit(X, y).get_depth() == 2
    tree.set_params(max_depth=None, min_samples_leaf=least).fit(X, y, np.full(600, 9))
    assert rows <= np.unique(tree.apply(X), return_counts=True)[1].min() < 2 * rows
    save(tree, tmp_path / "m")
    assert load(tmp_path / "m").get_params() == tree.get_params()


def test_the_decision_path_counts_each_nodes_rows():
    X, y = blobs(300, 4)
    tree = SRMTreeClassifier().fit(X, y)
    paths = tree.decision_path(X).toarray()
    assert np.array_equal(paths.T @ np.eye(4)[y], tree.term.tree.weights)
    assert paths[np.arange(300), tree.apply(X)].all()
    assert np.exp(tree.predict_log_proba(X)) == pytest.approx(tree.predict_proba(X))


TYPES = {
    "decimal": lambda v: [Decimal(int(x)) / 4 for x in v],
    "duration": lambda v: pd.to_timedelta(v, "h"),
    "period": lambda v: pd.period_range("2001-01", periods=200, freq="M")[v],
    "sparse": lambda v: pd.arrays.SparseArray(v, fill_value=0),
    "day": lambda v: pd.to_datetime(v, unit="D").date,
    "clock": lambda v: pd.to_datetime(v, unit="m").time,
}


@pytest.mark.parametrize("kind", TYPES)
def test_ordered_types_are_split_in_order(kind):
    seen, new = np.arange(0, 200, 2), np.arange(1, 200, 2)
    tree = SRMTreeClassifier().fit(pd.DataFrame({"a": TYPES[kind](seen)}), seen > 80)
    assert np.array_equal(tree.predict(pd.DataFrame({"a": TYPES[kind](new)})), new > 80)


def test_the_guarantee_pays_for_guessing_a_columns_type():
    values, y = np.arange(200) / 4, np.arange(200) > 80
    plain, guessed = (
        SRMTreeClassifier().fit(pd.DataFrame({"a": values}, dtype=dtype), y)
        for dtype in (float, object)
    )
    assert plain.export_text() == guessed.export_text()
    assert plain.training_bounds()[0].value < guessed.training_bounds()[0].value
