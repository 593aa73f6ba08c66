"""An SRMTreeClassifier in a model file."""

import numpy as np

from surefit.core.data import Feature
from surefit.store import checks
from surefit.store.parts import State, decode_classifier, encode_classifier
from surefit.tree import SRMTreeClassifier
from surefit.tree.guarantee import Evidence
from surefit.tree.rules import Rules
from surefit.tree.structure import LEAF, Tree


def encode(model: SRMTreeClassifier) -> State:
    rules = model._rules
    return encode_classifier(model) | {
        "nodes": {name: getattr(rules.tree, name) for name in Tree.__dataclass_fields__},
        "features": [vars(feature) for feature in rules.features],
        "class_factors": rules.class_factors,
        "has_gaps": rules.has_gaps,
        "evidence": vars(model._evidence),
        "selection": {
            key: np.array([row[key] for row in model.selection_]) for key in model.selection_[0]
        },
    }


def decode(state: State) -> SRMTreeClassifier:
    model = decode_classifier(SRMTreeClassifier, state)
    features = tuple(map(_feature, state["features"]))
    checks.expect(len(features) == model.n_features_in_, "features")
    factors = checks.array(state["class_factors"], "f", model.classes_.shape, "class factors")
    checks.expect(factors.min() > 0, "class factors")
    has_gaps = checks.array(state["has_gaps"], "b", (len(features),), "features")
    tree = _tree(state["nodes"], features, len(model.classes_))
    model._rules = Rules(tree, features, model.classes_, factors, has_gaps)
    evidence = state["evidence"]
    model._evidence = Evidence(**{k: checks.typed(v, int, "evidence") for k, v in evidence.items()})
    checks.expect(min(evidence.values()) >= 0, "evidence")
    columns = state["selection"]
    rows = zip(*(values.tolist() for values in columns.values()), strict=True)
    model.selection_ = checks.records(
        [dict(zip(columns, row, strict=True)) for row in rows], "selection"
    )
    return model


def _feature(state: State) -> Feature:
    name, kind, unit = checks.texts([state["name"], state["kind"], state["unit"]], "feature")
    levels = tuple(checks.typed(level, str | int | float, "category") for level in state["levels"])
    checks.expect(kind in ("number", "category", "date"), "feature")
    return Feature(name, kind, levels, unit)


def _tree(state: State, features: tuple[Feature, ...], n_classes: int) -> Tree:
    """Compiled code follows these indices unchecked."""
    feature = checks.array(state["feature"], "i", (None,), "nodes")
    size = len(feature)
    tree = Tree(
        feature,
        checks.array(state["threshold"], "f", (size,), "thresholds", finite=False),
        checks.array(state["missing_yes"], "b", (size,), "nodes").view(np.uint8) > 0,
        checks.array(state["no_child"], "i", (size,), "nodes"),
        checks.array(state["listed_starts"], "i", (size + 1,), "categories"),
        checks.array(state["listed"], "f", (None,), "categories"),
        checks.array(state["weights"], "f", (size, n_classes), "weights"),
    )
    checks.expect(size and feature.min() >= LEAF and feature.max() < len(features), "nodes")
    children = np.concatenate([tree.splits + 1, tree.no_child[tree.splits]])
    checks.expect(np.array_equal(np.sort(children), np.arange(1, size)), "nodes")
    checks.expect(np.all(tree.no_child[tree.splits] > tree.splits), "nodes")
    starts = tree.listed_starts
    checks.expect(
        starts[0] == 0 <= starts.min() and starts[-1] == len(tree.listed) >= starts.max(),
        "categories",
    )
    checks.expect(np.diff(starts).min() >= 0, "categories")
    n_levels = np.array([*(len(f.levels) for f in features), 0])[
        np.repeat(feature, np.diff(starts))
    ]
    checks.expect(np.all((tree.listed >= 0) & (tree.listed < n_levels)), "categories")
    checks.expect(
        tree.weights.min() >= 0 and tree.weights.max() < 1e300 and tree.sizes.min() > 0, "weights"
    )
    return tree
