"""An SRMTreeClassifier in a model file."""

from typing import Literal, Self

import numpy as np

from surefit.data import dataset
from surefit.learners.tree import SRMTreeClassifier, guarantee
from surefit.learners.tree.rules import Rules
from surefit.learners.tree.structure import LEAF, Tree
from surefit.store.schema import Classifier, Count, Label, Schema, array, expect

_SELECTION = ("size", "n_leaves", "training_error", "bound", "eligible", "chosen")


class Feature(Schema):
    name: str
    kind: Literal["number", "category", "date", "text"]
    levels: tuple[Label, ...]
    unit: str


class Evidence(Schema):
    errors: Count
    n: Count
    distinct_errors: Count
    distinct_n: Count
    n_features: Count
    n_classes: Count


class Nodes(Schema):
    feature: np.ndarray
    threshold: np.ndarray
    missing_yes: np.ndarray
    no_child: np.ndarray
    listed_starts: np.ndarray
    listed: np.ndarray
    weights: np.ndarray

    def build(self, features: list[Feature], n_classes: int) -> Tree:
        """Compiled code follows these indices unchecked."""
        feature = array(self.feature, "i", (None,), "nodes")
        size = len(feature)
        tree = Tree(
            feature,
            array(self.threshold, "f", (size,), "thresholds", finite=False),
            array(self.missing_yes, "b", (size,), "nodes").view(np.uint8) > 0,
            array(self.no_child, "i", (size,), "nodes"),
            array(self.listed_starts, "i", (size + 1,), "categories"),
            array(self.listed, "f", (None,), "categories"),
            array(self.weights, "f", (size, n_classes), "weights"),
        )
        expect(size and feature.min() >= LEAF and feature.max() < len(features), "nodes")
        children = np.concatenate([tree.splits + 1, tree.no_child[tree.splits]])
        expect(np.array_equal(np.sort(children), np.arange(1, size)), "nodes")
        expect(np.all(tree.no_child[tree.splits] > tree.splits), "nodes")
        starts, lengths = tree.listed_starts, np.diff(tree.listed_starts)
        expect(starts[0] == 0 <= starts.min() and lengths.min() >= 0, "categories")
        expect(starts[-1] == len(tree.listed) >= starts.max(), "categories")
        n_levels = np.array([*(len(f.levels) for f in features), 0])[np.repeat(feature, lengths)]
        expect(np.all((tree.listed >= 0) & (tree.listed < n_levels)), "categories")
        expect(0 <= tree.weights.min() <= tree.weights.max() < 1e300, "weights")
        expect(tree.sizes.min() > 0, "weights")
        return tree


class TreeModel(Classifier, tag="tree"):
    holds = SRMTreeClassifier
    released_parameters = "categorical_features class_weight criterion max_leaves"

    nodes: Nodes
    features: list[Feature]
    class_factors: np.ndarray
    has_gaps: np.ndarray
    evidence: Evidence
    selection: dict[str, np.ndarray]
    untexted_names: list[str] | None = None

    @classmethod
    def of(cls, source: SRMTreeClassifier) -> Self:
        rules = source.predictor_
        return cls(
            nodes=Nodes.of(rules.tree),
            features=[Feature.of(feature) for feature in rules.features],
            class_factors=rules.class_factors,
            has_gaps=rules.has_gaps,
            evidence=Evidence.of(source.evidence_),
            selection={k: np.array([row[k] for row in source.selection_]) for k in _SELECTION},
            untexted_names=source.untexted_names_,
            **cls.basics(source),
        )

    def build(self) -> SRMTreeClassifier:
        model = super().build()
        features = tuple(dataset.Feature(**feature.fields()) for feature in self.features)
        factors = array(self.class_factors, "f", model.classes_.shape, "class factors")
        expect(len(features) == self.n_features and factors.min() > 0, "features")
        has_gaps = array(self.has_gaps, "b", (len(features),), "features")
        tree = self.nodes.build(self.features, len(model.classes_))
        model.predictor_ = Rules(tree, features, model.classes_, factors, has_gaps)
        model.evidence_ = guarantee.Evidence(**self.evidence.fields())
        model.untexted_names_ = self.untexted_names
        kinds = zip(_SELECTION, "iiffbb", strict=True)
        columns = (array(self.selection[k], kind, (None,), k).tolist() for k, kind in kinds)
        rows = zip(*columns, strict=True)
        model.selection_ = [dict(zip(_SELECTION, row, strict=True)) for row in rows]
        expect(all(row["n_leaves"] == i + 1 for i, row in enumerate(model.selection_)), "sizes")
        return model
