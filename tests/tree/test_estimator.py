"""SRMTreeClassifier: its choice of size, its inputs and its manners."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made_up import blobs, features_and_labels, loans, seven_node_concept
from sklearn.utils import estimator_checks

from surefit import SRMTreeClassifier, bounds


# With a floor on a leaf's rows, a weight is not the same as copies.
@estimator_checks.parametrize_with_checks([SRMTreeClassifier(min_samples_leaf=1)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    estimator_checks.check_dataframe_column_names_consistency("tree", SRMTreeClassifier())


@pytest.mark.parametrize("criterion", ["leaf_bounds", "vc"])
def test_the_seven_node_concept_is_recovered(criterion):
    X, y = seven_node_concept(5000, noise=0, seed=999)
    trees = (
        SRMTreeClassifier(criterion=criterion).fit(*seven_node_concept(seed=s)) for s in range(100)
    )
    assert sum(tree.score(X, y) == 1 and tree.get_n_leaves() == 8 for tree in trees) >= 90


def test_the_classic_rule_is_the_vc_bound():
    path = SRMTreeClassifier(criterion="vc").fit(*blobs(400, spread=2)).selection_
    for row in path[:10]:
        expected = bounds.tree_vc_score(round(400 * row["training_error"]), 400, 0.05, row["size"])
        assert row["bound"] == pytest.approx(expected)
    assert min(path, key=lambda row: row["bound"])["chosen"]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_large_table_of_noise_gets_one_leaf(n_classes):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(20_000, 5))).assign(
        code=random.choice(list("abcdefghijklmnop"), 20_000)
    )
    y = random.integers(0, n_classes, 20_000)
    assert SRMTreeClassifier().fit(X.rename(columns=str), y).get_n_leaves() == 1


def test_max_leaves_and_importances():
    tree = SRMTreeClassifier(max_leaves=3).fit(*seven_node_concept())
    assert tree.get_n_leaves() <= 3 == len(tree.selection_)
    importances = SRMTreeClassifier().fit(*seven_node_concept()).feature_importances_
    assert (importances.sum(), importances[6]) == pytest.approx((1, 0))


@pytest.mark.parametrize(("start", "step"), [(1_760_000_000, 1), (1e39, 1e30), (1, 1e-9)])
def test_close_and_huge_values_split(start, step):
    X, y = start + step * np.arange(40.0)[:, None], np.arange(40) >= 17
    tree = SRMTreeClassifier().fit(X, y)
    assert (tree.get_n_leaves(), tree.score(X, y)) == (2, 1)
    printed = float(tree.export_text().split("<= ")[1].split("?")[0])
    assert tree.predict([[printed], [np.nextafter(printed, np.inf)]]).tolist() == [False, True]


def test_row_order_and_rows_of_no_weight_change_nothing():
    X, y = features_and_labels(loans(400))
    weights = np.random.default_rng(0).choice([0, 0.3, 1.7], 400)
    tree = SRMTreeClassifier().fit(X, y, weights)
    order = np.random.default_rng(1).permutation(np.flatnonzero(weights))
    assert (
        SRMTreeClassifier().fit(X.iloc[order], y[order], weights[order]).export_text()
        == tree.export_text()
    )


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_the_unit_of_the_weights_does_not_matter(scale):
    X, y = blobs(300, 3, spread=2)
    weighted = SRMTreeClassifier().fit(X, y, np.full(300, scale))
    assert np.array_equal(weighted.apply(X), SRMTreeClassifier().fit(X, y).apply(X))


def test_no_split_has_one_class_on_both_sides():
    for leaves in range(2, 12):
        tree = SRMTreeClassifier(max_leaves=leaves).fit(*seven_node_concept()).term.tree
        twins = [
            node for node in tree.splits if tree.feature[node + 1] == tree.feature[node + 2] == -1
        ]
        assert all(tree.labels[node + 1] != tree.labels[node + 2] for node in twins)


def test_class_weights_move_the_answer():
    X, y = blobs(600, spread=3)
    assert SRMTreeClassifier(class_weight={1: 6}).fit(X, y).predict(X).mean() > 0.65


@pytest.mark.parametrize("form", ["text", "categorical", "polars", "codes", "objects"])
def test_categories_split_as_sets(form):
    codes = np.arange(300) % 6
    names, y = np.array(list("abcdef"))[codes], np.isin(codes, [1, 4])
    X, marked = {
        "text": (pd.DataFrame({"k": names}), None),
        "categorical": (pd.DataFrame({"k": pd.Categorical(codes)}), None),
        "polars": (pl.DataFrame({"k": names}), None),
        "codes": (codes[:, None], [0]),
        "objects": (names[:, None].astype(object), [True]),
    }[form]
    tree = SRMTreeClassifier(categorical_features=marked).fit(X, y)
    assert (tree.get_n_leaves(), tree.score(X, y)) == (2, 1)


def test_an_unseen_category_follows_most_rows():
    X = pd.DataFrame({"k": ["a"] * 80 + ["b"] * 20})
    tree = SRMTreeClassifier().fit(X, X["k"])
    assert tree.predict(pd.DataFrame({"k": ["z", None, "b"]})).tolist() == ["a", "a", "b"]


def test_being_missing_can_be_the_signal():
    X = np.random.default_rng(0).normal(size=(200, 1))
    X[::3] = np.nan
    tree = SRMTreeClassifier().fit(X, np.isnan(X[:, 0]))
    assert "x0 is present?" in tree.export_text()
    assert tree.predict([[np.nan], [1e9]]).tolist() == [True, False]
