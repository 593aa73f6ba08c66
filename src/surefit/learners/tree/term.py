"""A tree as a model's term, with its splits and leaves in the user's own words."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from surefit.data.dataset import Dataset, Feature
from surefit.learners.tree.shapley import shapley_values
from surefit.learners.tree.structure import LEAF, Tree
from surefit.model.terms import Attribution, Term
from surefit.numerics.arrays import Array, Floats, Indices, dense
from surefit.numerics.expression import Expression, Splits, descend, lookup
from surefit.numerics.formatting import listed, printable
from surefit.numerics.saved import expect, expect_array

_LONGEST_LIST = 300  # characters
GAPS_NOTE = "A value missing from any other column follows the heavier branch; on a tie, no."


@dataclass(frozen=True)
class Question:
    feature: Feature
    threshold: float  # infinite for "is present", and NaN for a question about categories
    levels: tuple[Any, ...]
    missing_yes: bool


@dataclass(frozen=True)
class Line:
    """One node, as a drawing shows it."""

    node: int
    parent: int
    depth: int
    answer: str  # to the parent's question
    text: str
    counts: str
    is_leaf: bool


@dataclass(frozen=True)
class DecisionTree(Term):
    tree: Tree
    features: tuple[Feature, ...]
    classes: Array
    class_factors: Floats
    has_gaps: Array  # for each feature, whether training had missing values
    brief: bool = False  # whether a long list of categories is cut short, as in a summary

    def outputs(self, rows: Dataset) -> Floats:
        """The classes' shares of the training weight in each row's leaf."""
        leaves = self.tree.leaves_of(rows.values)
        return self.tree.weights[leaves] / self.tree.sizes[leaves, None]

    def expression(self, x: Expression) -> Expression:
        tree, nodes, is_leaf = self.tree, self.tree.splits, self.tree.feature == LEAF
        numbers = np.where(is_leaf, -np.cumsum(is_leaf), np.cumsum(~is_leaf) - 1)
        children = numbers[np.column_stack([nodes + 1, tree.no_child[nodes]])]
        questions = tree.feature[nodes], _widened(tree.threshold[nodes])
        codes = [tree.listed_at(node) for node in nodes]
        leaf = descend(x, Splits(*questions, children, tree.missing_yes[nodes], codes))
        return lookup((tree.weights / tree.sizes[:, None])[is_leaf], leaf)

    def attribution(self, rows: Dataset, sources: Indices) -> Attribution:
        tree, X = self.tree, dense(rows.values)
        sizes = (tree.weights / self.class_factors).sum(axis=1)
        reach = np.where(tree.feature == LEAF, sizes / sizes[0], 0)

        def values(slopes: Floats) -> Floats:
            places, classes = np.nonzero(slopes)
            weights = csr_array((slopes[places, classes], (places, np.arange(len(places)))))
            by_input = weights @ shapley_values(tree, sizes, X[places], classes)
            return by_input @ csr_array((np.ones(len(sources)), (np.arange(len(sources)), sources)))

        return Attribution(reach @ (tree.weights / tree.sizes[:, None]), values)

    def check_shapes(self, n_inputs: int, n_outputs: int) -> None:
        expect(len(self.features) == n_inputs and len(self.classes) == n_outputs, "features")
        expect(expect_array(self.class_factors, "f", (n_outputs,), "factors").min() > 0, "factors")
        expect_array(self.has_gaps, "b", (n_inputs,), "features")
        self.tree.check_shapes([len(feature.levels) for feature in self.features], n_outputs)

    def question(self, node: int) -> Question:
        feature = self.features[self.tree.feature[node]]
        levels = tuple(feature.levels[int(code)] for code in self.tree.listed_at(node))
        return Question(
            feature, float(self.tree.threshold[node]), levels, bool(self.tree.missing_yes[node])
        )

    def label(self, node: int) -> Any:
        return self.classes[self.tree.labels[node] :][:1].tolist()[0]

    def lines(self, max_depth: int | None = None) -> Iterator[Line]:
        for node, depth, parent in self.tree.walk(max_depth):
            is_leaf = self.tree.feature[node] == LEAF
            if is_leaf:
                text = printable(self.label(node))
            else:
                text = "..." if depth == max_depth else self._ask(node)
            answer = "" if parent < 0 else "yes" if node == parent + 1 else "no"
            yield Line(node, parent, depth, answer, text, self._counts(node), bool(is_leaf))

    def _counts(self, node: int) -> str:
        rows = self.tree.weights[node] / self.class_factors
        largest_first = np.argsort(-rows, kind="stable")[: np.count_nonzero(rows)]
        return ", ".join(
            f"{printable(self.classes[c])}: {round(rows[c], 3):,.10g}" for c in largest_first
        )

    def _ask(self, node: int) -> str:
        question = self.question(node)
        name = printable(question.feature.name)
        if question.threshold == np.inf:
            return f"{name} is present?"
        if np.isfinite(question.threshold):
            test = f"<= {threshold_text(question.feature, question.threshold)}"
        elif question.levels:
            test = "is " + " or ".join(map(_level_text, question.levels))
            if self.brief and len(test) > _LONGEST_LIST:
                test = f"is one of {listed(question.levels, most=3)}"
        else:
            return f"{name} is missing?"
        gaps = question.missing_yes and self.has_gaps[self.tree.feature[node]]
        return f"{name} {test}{' or missing' if gaps else ''}?"


def _widened(thresholds: Floats) -> Floats:
    """`predict` reads a 32-bit 0.1 as 0.1, but an export is handed 0.10000000149."""
    with np.errstate(all="ignore"):
        singles = thresholds.astype(np.float32)
        is_short = (singles.astype(str).astype(float) == thresholds) & (thresholds % 1 > 0)
    return np.where(is_short, np.maximum(thresholds, singles), thresholds)


def _level_text(level: Any) -> str:
    return f'"{printable(level)}"' if isinstance(level, str) else number_text(level)


def number_text(value: Any) -> str:
    """The shortest text that reads back as exactly this number."""
    return str(value).removesuffix(".0")


def moment_text(seconds: float) -> str | None:
    try:
        return (datetime(1970, 1, 1) + timedelta(seconds=seconds)).isoformat(" ")
    except OverflowError:
        return None


def threshold_text(feature: Feature, value: float) -> str:
    if feature.kind == "date" and (moment := moment_text(value)):
        if 0 < value < 86400:
            return moment.removeprefix("1970-01-01 ")
        return f"{moment.removesuffix(' 00:00:00')} {printable(feature.unit)}".rstrip()
    if feature.unit == "%":
        return f"{Decimal(repr(value)).scaleb(2).normalize():f}%"
    return f"{number_text(value)} {printable(feature.unit)}".rstrip()
