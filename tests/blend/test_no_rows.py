"""Nothing that the default learner keeps describes fewer than 5 rows."""

import warnings

import numpy as np
import pandas as pd
import pytest
from made_up import blobs

import surefit
from surefit import SRMSVC, AutoRegressor, SpanRegressor, SRMTreeClassifier
from surefit.learners.span.machine import KernelExpansion
from surefit.learners.span.warping import place
from surefit.numerics.errors import DataWarning
from surefit.numerics.saved import Saved


def saved_parts(value):
    yield value
    if isinstance(value, Saved):
        value = list(value.saved_state().values())
    for each in value if isinstance(value, list | tuple) else ():
        yield from saved_parts(each)


def customers():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": random.integers(18, 80, 600),
            "income": random.lognormal(10, 0.5, 600).round(2),
            "children": random.integers(0, 4, 600),
            "town": random.choice(["Leeds", "York", "Hull"], 600),
        }
    )
    return X, np.sin(X.age / 8) * X.children + (X.income > 30_000) + random.normal(size=600) / 5


def rows_among_points(model, X):
    parts, rows = model.model_, model.model_.inputs(X)
    machines = [
        p for p in saved_parts([*parts.terms, parts.scale]) if isinstance(p, KernelExpansion)
    ]
    assert len(machines) == 2
    values = np.column_stack([rows.values, parts.outputs(rows)])
    found = np.zeros(len(X), bool)
    for machine in machines:
        stored = set(map(bytes, machine.vectors))
        found |= [bytes(point) in stored for point in place(machine.axes, values)]
    return found.mean()


@pytest.mark.parametrize("columns", [["age", "income", "town"], ["age", "children", "town"]])
def test_training_rows_are_among_the_span_machines_points_but_not_the_blends(columns):
    X, y = customers()
    X = X[columns].drop_duplicates()
    assert rows_among_points(SpanRegressor().fit(X, y[X.index]), X) == 1
    assert rows_among_points(AutoRegressor().fit(X, y[X.index]), X) == 0


def test_a_few_odd_rows_leave_no_trace():
    X, y = customers()
    X.loc[:3, "income"], X.loc[4:7, "town"], y[:8] = 987_654.32, "Tiny", 9
    model = AutoRegressor().fit(X, y, sample_weight=np.where(X.index < 8, 50, 1))
    numbers = [
        np.ravel(part).astype(float)
        for part in saved_parts([*model.model_.terms, model.model_.scale])
        if isinstance(part, np.ndarray | float)
    ]
    assert np.concatenate(numbers).max() < 1.3 * X.income[4:].max()
    with warnings.catch_warnings(action="ignore"):
        rare, unseen = (model.predict(X.assign(town=name)) for name in ("Tiny", "Nowhere"))
    assert np.array_equal(rare, unseen)


def test_a_trees_threshold_has_five_known_values_on_each_side():
    x = np.append(np.arange(100.0), [np.nan] * 10)
    tree = SRMTreeClassifier().fit(x[:, None], ~(x < 98)).term.tree
    assert len(tree.splits)
    assert all(limit == np.inf or 4 <= limit < 95 for limit in tree.threshold[tree.splits])


def test_a_linear_svms_file_holds_no_rows(tmp_path):
    X, y = blobs(spread=2)
    model = SRMSVC(kernel="linear").fit(X, y)
    surefit.save(model, tmp_path / "m")
    loaded = surefit.load(tmp_path / "m")
    arrays = [p for p in saved_parts(loaded) if isinstance(p, np.ndarray) and p.dtype == float]
    assert not any(np.isin(X, each).any() for each in arrays)
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert surefit.explain(loaded, X).values == pytest.approx(surefit.explain(model, X).values)


@pytest.mark.parametrize("write", [surefit.save, surefit.to_onnx, lambda m, _: surefit.to_sql(m)])
def test_writing_support_vectors_says_so(write, tmp_path):
    X, y = blobs()
    with pytest.warns(DataWarning, match="holds training rows"):
        write(SRMSVC().fit(X, y), tmp_path / "m")
    with warnings.catch_warnings(action="error"):
        write(AutoRegressor().fit(X, X[:, 0] ** 2), tmp_path / "m")
