"""The booster, beside a slow twin, brute force and LightGBM."""

import itertools
import math

import numpy as np
import pytest

from surefit.data.dataset import Dataset, Feature
from surefit.learners.boosting.binning import binned_number
from surefit.learners.boosting.grower import LEAF_FIELDS, NOMINAL, RUN, add_trees, grow
from surefit.learners.boosting.inputs import TOP, Input, bins_of
from surefit.learners.boosting.objectives import CrossEntropy, Objective, Tweedie
from surefit.learners.boosting.training import Schedule, boost
from surefit.learners.span.solving import in_turn
from surefit.learners.span.units import Points


def fast_tree(bins, kinds, g, h, leaves, least, l2):
    starts = np.cumsum([0, *(bins.max(axis=0).astype(int) + 1)], dtype=np.uint32)
    scratch = (
        np.empty((2, len(g) + 1), np.uint32),
        np.empty((leaves, 4 * starts[-1]), np.float32),
        np.empty(leaves, np.int64),
        np.empty((leaves, LEAF_FIELDS)),
    )
    splits, values = np.zeros((1, leaves - 1, 4), np.uint8), np.zeros((1, leaves), np.float32)
    tree, columns = (splits[0], values[0], np.zeros(leaves, np.int32)), bins.T.copy()
    settings = np.array([least, l2, 1, 1, np.inf, 1, 12])
    places = (bins + starts[:-1]).astype(np.uint16)
    grow(places, columns, starts, kinds, g, h, (0, 0), settings, 0, scratch, tree, 0.0 * kinds)
    outputs = np.zeros((1, len(g)), np.float32)
    add_trees(columns, splits, values, outputs, np.empty(RUN, np.uint8))
    return outputs[0]


def slow_tree(bins, kinds, g, h, leaves, least, l2):
    def worth(rows):
        return g[rows].sum(dtype=float) ** 2 / (h[rows].sum(dtype=float) + l2)

    def splits(rows):
        for cells, kind in zip(bins.T, kinds, strict=True):
            for b in range(1, cells.max() + 1):
                for low, high in [(1, b), (b, TOP), *[(b, b)] * int(kind == NOMINAL)]:
                    moved = rows & (cells >= low) & (cells <= high)
                    if least <= moved.sum() <= rows.sum() - least:
                        yield worth(moved) + worth(rows & ~moved) - worth(rows), moved

    parts = [np.ones(len(g), bool)]
    while len(parts) < leaves:
        found = [(*split, k) for k, rows in enumerate(parts) for split in splits(rows)]
        gain, moved, k = max(found, key=lambda each: each[0], default=(0, None, 0))
        if gain <= 0:
            break
        parts[k : k + 1] = parts[k] & ~moved, moved
    return sum(rows * -g[rows].sum() / (h[rows].sum() + l2) for rows in parts)


@pytest.mark.parametrize("seed", range(6))
def test_a_tree_is_the_one_that_trying_every_split_finds(seed):
    random = np.random.default_rng(seed)
    bins = np.column_stack([random.integers(low, 9, 150) for low in (0, 1, 1, 0)]).astype(np.uint8)
    g = (random.normal(size=150) + (bins[:, 2] == 4) - (bins[:, 0] == 0)).astype(np.float32)
    h = random.uniform(0.2, 1, 150).astype(np.float32)
    given = bins, np.array([0, 0, NOMINAL, 0]), g, h, 12, 1 + 2 * seed, 1.5
    assert fast_tree(*given) == pytest.approx(slow_tree(*given), abs=1e-4)


OBJECTIVES = [Objective(), CrossEntropy(), Tweedie(1.0), Tweedie(1.5), Tweedie(2.0)]


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_gradients_are_those_of_the_losses(objective):
    raw, targets = np.random.default_rng(0).uniform(0.1, 0.9, (2, 20, 1))
    rise = objective.losses(raw + 1e-6, targets) - objective.losses(raw - 1e-6, targets)
    assert objective.derivatives(raw, targets)[0][:, 0] == pytest.approx(rise / 2e-6, abs=1e-6)


def boosted(X, targets, objective, schedule=None):
    rows = np.arange(len(X))
    columns = [binned_number(Input(k), X, rows) for k in range(X.shape[1])]
    sample = Points(X, targets, targets, np.ones(len(X)), None)
    return boost(columns, sample, objective, in_turn, schedule).forest


def as_rows(X):
    return Dataset(X, tuple(Feature(f"x{k}") for k in range(X.shape[1])))


@pytest.mark.parametrize(
    ("name", "objective"),
    [("l2", Objective()), ("binary", CrossEntropy()), ("poisson", Tweedie(1.0))],
)
def test_it_is_as_accurate_as_lightgbm(name, objective):
    lightgbm = pytest.importorskip("lightgbm")
    random = np.random.default_rng(0)
    X = random.normal(size=(9000, 6))
    truth = np.sin(2 * X[:, 0]) + X[:, 1].clip(-1, 1) * (X[:, 2] > 0)
    X[random.random(X.shape) < 0.05] = np.nan
    y = {
        "l2": truth + random.normal(size=9000) / 2,
        "binary": 1.0 * (2 * truth > random.logistic(size=9000)),
        "poisson": 1.0 * random.poisson(np.exp(truth)),
    }[name][:, None]
    forest = boosted(X[:3000], y[:3000], objective)
    ours = objective.start(y[:3000], np.ones(3000)) + forest.outputs(as_rows(X[3000:]))
    settings = {"objective": name, "num_leaves": 16, "verbose": -1, "num_threads": 1}
    peer = lightgbm.train(settings, lightgbm.Dataset(X[:3000], y[:3000, 0]), 80)
    theirs = peer.predict(X[3000:], raw_score=True)[:, None]
    losses = [objective.losses(raw, y[3000:]).mean() for raw in (ours, theirs)]
    assert losses[0] < 1.01 * losses[1]


def expected_output(forest, tree, bins, known):
    """An unknown column takes both branches, as the training rows did."""
    shares, sizes = np.zeros(forest.values.shape[1]), forest.sizes[tree].astype(float)
    splits, parts = [s for s in forest.splits[tree].tolist() if s[2]], {}
    for new, (leaf, *_) in reversed(list(enumerate(splits, 1))):
        parts[new] = sizes[new] / (sizes[new] + sizes[leaf])
        sizes[leaf] += sizes[new]
    shares[0] = 1
    for new, (leaf, j, low, high) in enumerate(splits, 1):
        moved = low <= bins[j] <= high if j in known else parts[new]
        shares[new], shares[leaf] = shares[leaf] * moved, shares[leaf] * (1 - moved)
    return shares @ forest.values[tree] * forest.unit


def test_reasons_are_the_shapley_values_of_their_definition():
    X = np.random.default_rng(0).normal(size=(300, 3))
    targets = (X[:, 0] * X[:, 1] + np.abs(X[:, 2]))[:, None]
    forest = boosted(X, targets, Objective(), Schedule(folds=3, models=1, leaves=12, rate=0.5))
    found = forest.attribution(as_rows(X[:2]), np.arange(3))
    for row, values in zip(X[:2], found.values(np.ones((2, 1))), strict=True):
        bins = bins_of(forest.inputs, row[None])[:, 0]

        def worth(known, bins=bins):
            return sum(expected_output(forest, t, bins, known) for t in range(len(forest.splits)))

        orders = list(itertools.permutations(range(3)))
        gains = [
            sum(worth(o[: o.index(j) + 1]) - worth(o[: o.index(j)]) for o in orders)
            for j in range(3)
        ]
        assert values == pytest.approx(np.array(gains) / math.factorial(3), abs=1e-4)
        assert found.baseline[0] == pytest.approx(worth(()), abs=1e-6)
