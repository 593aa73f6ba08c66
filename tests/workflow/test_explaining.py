from itertools import combinations, compress, product
from math import comb

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made_up import blobs, features_and_labels, loans, reviews
from scipy.sparse import csr_array
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import surefit
from surefit import (
    SRMSVC,
    AutoClassifier,
    CertifiedClassifier,
    Recall,
    SpanClassifier,
    SpanRegressor,
    SRMTreeClassifier,
    TableEncoder,
    explain,
)
from surefit.model.product_kernel import Products
from surefit.model.shapley import _attributed


def shapley(worth, n):
    """By every subset of the columns."""
    worths = {s: worth(s) for size in range(n + 1) for s in combinations(range(n), size)}
    return np.array(
        [
            sum(
                (worths[tuple(sorted((*s, j)))] - value) / (n * comb(n - 1, len(s)))
                for s, value in worths.items()
                if j not in s
            )
            for j in range(n)
        ]
    )


def against_independent_columns(function, row, background):
    shares = [background[name].value_counts(normalize=True, dropna=False) for name in background]
    grid = pd.DataFrame(product(*(each.index for each in shares)), columns=background.columns)
    weights = np.prod(list(product(*shares)), axis=1)

    def worth(known):
        return weights @ function(grid.assign(**{grid.columns[j]: row.iloc[j] for j in known}))

    return shapley(worth, len(shares))


def small_table(n=45, seed=0):
    """Its rows differ, so each is one training row of a span machine."""
    random = np.random.default_rng(seed)
    cells = [1.0, 2, 5, 9, np.nan], [0.0, 1, 3, 4], ["red", "green", "blue"], [0.0, 1]
    grid = pd.DataFrame(product(*cells), columns=list("abcd"))
    X = grid.iloc[random.permutation(len(grid))[:n]].reset_index(drop=True)
    amount = X.a.fillna(4) * (X.c == "red") + X.b * X.d - X.b / 2 + random.normal(0, 0.3, n)
    return X, amount.to_numpy()


def test_a_span_regressors_values_are_shapley_values():
    X, y = small_table()
    model = SpanRegressor().fit(X, y)
    found = explain(model, X)
    assert (found.columns, found.caveat, found.labels) == (list("abcd"), "", None)
    for row in range(3):
        expected = against_independent_columns(model.predict, X.iloc[row], X)
        assert found.values[row] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", ["span", "rbf", "linear"])
def test_a_classifiers_values_are_those_of_its_raw_score_rescaled(kind):
    X, amount = small_table()
    y = amount > np.quantile(amount, 0.7)
    if kind == "span":
        model, background = SpanClassifier().fit(X, y), X

        def raw(rows):
            return model.term.outputs(model.encoder_.read(rows))[:, 0]
    else:
        model = make_pipeline(TableEncoder(), SRMSVC(kernel=kind)).fit(X, y)
        raw, background = model.decision_function, X.iloc[model[-1].support_]
    found = explain(model, X)
    assert "rescaled" in found.caveat
    assert found.output == pytest.approx(model.predict_proba(X)[:, 1])
    for row in range(3):
        expected = against_independent_columns(raw, X.iloc[row], background)
        factor = (found.output - found.baseline)[row] / expected.sum()
        assert factor > 0
        assert found.values[row] == pytest.approx(factor * expected, abs=1e-5)


def test_a_trees_values_are_shapley_values_of_its_probability():
    cells = [1.0, 2, 5, np.nan], [0.0, 1, 3, 4], ["red", "green", "blue"], [0.0, 1]
    X = pd.DataFrame([*product(*cells)] * 6, columns=list("abcd"))
    y = np.where((X.a.fillna(9) > 1.5) & (X.c == "red"), "x", np.where(X.b * X.d == 3, "y", "z"))
    y[X.a.isna() & (X.b == 0)] = "y"
    model = SRMTreeClassifier(class_weight="balanced").fit(X, y)
    found = explain(model, X)
    assert model.get_n_leaves() > 7
    assert (found.labels.tolist(), found.caveat) == (model.predict(X).tolist(), "")
    for row in range(0, 96, 13):
        own = model.classes_.tolist().index(found.labels[row])
        expected = against_independent_columns(
            lambda rows, own=own: model.predict_proba(rows)[:, own], X.iloc[row], X
        )
        assert found.values[row] == pytest.approx(expected, abs=1e-12)


def test_a_sharp_kernel_on_many_columns_gets_enough_nodes():
    random = np.random.default_rng(0)
    vectors, weights = random.normal(size=(300, 60)), random.normal(size=(300, 1))
    points = vectors[:4] + random.normal(0, 0.1, (4, 60))
    products = Products(vectors, weights, np.tile([np.inf, 2, 0], (60, 1)), np.arange(60), vectors)
    means = np.exp(-2 * np.abs(vectors[:, None] - vectors)).mean(axis=0)
    nodes, shares = np.polynomial.legendre.leggauss(30)
    for point, found in zip(points, products.values(points, np.ones((4, 1))), strict=True):
        gaps = np.exp(-2 * np.abs(point - vectors)) - means
        lines = means + (nodes[:, None, None] + 1) / 2 * gaps
        expected = shares / 2 @ ((weights.T * lines.prod(axis=2))[:, :, None] * gaps / lines).sum(1)
        assert found == pytest.approx(expected, abs=1e-6)


LEARNERS = {
    "span": SpanClassifier(),
    "tree": SRMTreeClassifier(),
    "rbf": make_pipeline(TableEncoder(), SRMSVC()),
    "linear": make_pipeline(TableEncoder(), SRMSVC(kernel="linear")),
    "poly": make_pipeline(TableEncoder(), SRMSVC(kernel="poly", degree=2, C=1, gamma=0.2)),
    "cells": make_pipeline(TableEncoder(), SRMSVC(method="cells", C=1, gamma=0.1)),
    "foreign": make_pipeline(
        make_column_transformer((OneHotEncoder(), ["plan"]), remainder="passthrough"),
        LogisticRegression(),
    ),
}


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", LEARNERS)
def test_a_planted_cause_is_found(name, n_classes):
    random = np.random.default_rng(1)
    X = pd.DataFrame(random.normal(size=(400, 4)), columns=["u", "calls", "v", "w"])
    X["plan"] = random.choice(["a", "b", "c"], 400, p=[0.2, 0.4, 0.4])
    calls, plan = X.calls > 1, X.plan == "a"
    y = np.where(calls, "left", np.where(plan, ["left", "moved"][n_classes - 2], "stayed"))
    model = CertifiedClassifier(LEARNERS[name]).fit(X, y)
    found = explain(model, X[:150])
    strongest = np.array(found.columns)[found.values.argmax(axis=1)]
    assert set(strongest[((X.calls > 1.4) & ~plan)[:150]]) == {"calls"}
    assert set(strongest[((X.calls < 0.5) & plan)[:150]]) == {"plan"}
    assert found.baseline + found.values.sum(axis=1) == pytest.approx(found.output, abs=1e-12)
    if name != "foreign":
        assert explain(model, X[7:8]).values[0] == pytest.approx(found.values[7], abs=1e-6)


@pytest.mark.parametrize("learner", [SpanClassifier(), SRMSVC(), SRMSVC(kernel="linear")])
def test_with_many_classes_the_learners_own_values_add_up(learner):
    X, y = blobs(200, n_classes=4, n_features=15, spread=3)
    parts = _attributed(learner.fit(X, y).model_, learner.read(X), np.arange(15), y)
    expected = learner.predict_proba(X)[np.arange(200), y]
    assert parts.baseline + parts.values.sum(axis=1) == pytest.approx(expected, abs=1e-4)


def test_columns_are_the_users_own_and_the_class_is_the_positive_one(tmp_path):
    X, y = features_and_labels(loans(300))
    X.insert(0, "id", np.arange(300))
    y = np.where(X.income > 2.5, "repaid", y)
    rarer, commoner = pd.Series(y).value_counts().index[::-1]
    for goal, label in ((None, rarer), (Recall(0.8, positive=commoner), commoner)):
        model = CertifiedClassifier(AutoClassifier(), goal=goal).fit(X, y)
        surefit.save(model, tmp_path / "m.surefit")
        shuffled = pl.from_pandas(X[["home", "months", "income"]])
        found = explain(surefit.load(tmp_path / "m.surefit"), shuffled)
        assert found.columns == ["id", "income", "months", "home"]
        assert not found.values[:, 0].any()
        assert set(found.labels) == {label}
        assert found.output == pytest.approx(
            model.predict_proba(X)[:, model.classes_ == label][:, 0]
        )
        assert found.values == pytest.approx(explain(model, X).values)


@pytest.mark.parametrize("columns", [["review"], ["title", "months", "review"]])
def test_a_text_gives_its_most_telling_words(columns):
    X, y = reviews()
    model = SpanClassifier().fit(X[columns], y)
    found = explain(model, X[columns][:80])
    rude = X.review[:80].str.contains("rude").to_numpy()
    assert {found.columns[k] for k in found.values[rude].argmax(axis=1)} == {"review"}
    assert {words[0] for words in compress(found.words["review"], rude)} == {"rude"}
    assert np.all(found.values[~rude, -1] < 0)
    assert found.output == pytest.approx(model.predict_proba(X[columns][:80])[:, 0])


def test_a_hidden_identifier_leaves_the_learners_own_values():
    X, y = features_and_labels(loans())
    X.insert(0, "id", np.arange(200))
    found = explain(CertifiedClassifier(SpanClassifier()).fit(X, y), X[:1])
    assert (found.values[0] != 0).tolist() == [False, True, True, True]


def test_no_rows_and_no_model():
    X, y = features_and_labels(loans())
    assert explain(SpanClassifier().fit(X, y), X[:0]).values.shape == (0, 3)
    with pytest.raises(ValueError, match="load"):
        explain("loans.surefit", X)


def test_another_librarys_linear_model_gets_its_own_terms():
    X = np.random.default_rng(0).normal(size=(16, 3))
    model = LinearRegression().fit(X, X @ [2, -1, 0])
    assert explain(model, X).values == pytest.approx((X - X.mean(axis=0)) * [2, -1, 0])
    with pytest.raises(ValueError, match="more rows"):
        explain(model, X[:1])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_sparse_rows_get_the_values_of_dense_ones(kernel):
    X, y = blobs()
    dense, sparse = (
        explain(SRMSVC(kernel=kernel, C=1, gamma=0.2, tol=1e-6).fit(Z, y), Z)
        for Z in (X, csr_array(X))
    )
    assert sparse.values == pytest.approx(dense.values, abs=1e-4)
