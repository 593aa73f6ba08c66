"""SRMTreeClassifier: the scikit-learn face of the tree."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypedDict, cast

import numpy as np
from scipy.sparse import csr_array, csr_matrix, issparse
from sklearn.base import clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from surefit.data.dataset import Dataset
from surefit.data.duplicates import (
    RowHashes,
    chance_explains,
    comparable,
    merge_rows,
    repeat_chance,
    row_keys,
)
from surefit.data.encoder import TableEncoder
from surefit.data.frames import has_names, holds_plain_numbers, targets_for, weigh
from surefit.data.table import as_table
from surefit.learners.base import Card, Provable, TrainingTest
from surefit.learners.quantiles import FEWEST_ROWS
from surefit.learners.tree import drawing
from surefit.learners.tree.drawing import describe
from surefit.learners.tree.grower import Limits, grow, grow_sparse
from surefit.learners.tree.guarantee import TrainingCounts
from surefit.learners.tree.pruning import CRITERIA, choose_size
from surefit.learners.tree.structure import Tree
from surefit.learners.tree.term import DecisionTree
from surefit.model.links import Identity
from surefit.model.model import Model
from surefit.model.sql import as_case
from surefit.model.sql_text import quote
from surefit.numerics import parameters
from surefit.numerics.arrays import Array, Floats, Indices, Matrix, first_of_each
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import listed
from surefit.numerics.progress import announce
from surefit.numerics.results import Bound
from surefit.numerics.saved import expect

_LITTLE_CHANGE = 0.01
_MOST_CELLS_TO_FILL = 2**22  # a larger sparse matrix stays sparse


class Size(TypedDict):
    size: int
    n_leaves: int
    training_error: float
    bound: float
    eligible: bool
    chosen: bool


def _columns_with_gaps(X: Any, counted: Array) -> Array:
    if issparse(X):
        X = X[counted]
        return np.bincount(X.indices[np.isnan(X.data)], minlength=X.shape[1]) > 0
    return (np.isnan(X) & counted[:, None]).max(axis=0)


class SRMTreeClassifier(Provable):
    """A decision tree that chooses its own size, with no cross-validation.

    It grows fully by information gain, finds the most accurate subtree of every size, and keeps
    the size with the least bound. Missing values and categories need no encoding.

    Parameters
    ----------
    criterion : {"leaf_bounds", "vc"}
        "leaf_bounds" sums a binomial bound over the leaves, among the sizes up to the one that best
        compresses the labels. "vc" is the classic VC bound with the splits as the dimension; it
        prunes much harder.
    max_leaves, max_depth : int or None
        Ceilings. The tree that is chosen is often smaller.
    min_samples_leaf : int or float
        The fewest rows in a leaf, and on each side of a threshold, whatever their weights; a float
        is a share of all rows. Below 5, the tree can tell of single rows.
    categorical_features : names, places or a mask, optional
        Columns to split as categories. A `TableEncoder` reads those, and any data frame that holds
        more than numbers.
    class_weight : dict, "balanced" or None
    random_state : any
        Has no effect: nothing in a fit is random.

    Attributes
    ----------
    classes_
    selection_ : list of dict
        Each size on the path: `size` (its splits), `n_leaves`, `training_error`, `bound`,
        `eligible` and `chosen`. This bound ranks sizes; `training_bounds` gives the guarantee.
    feature_importances_ : array
        Each column's share of the information gained.
    """

    takes, pays_for_columns = "coded", True
    selection_: list[Size]
    hashes_cells_: bool = False  # see `Encoder`
    training_counts_: TrainingCounts

    def __init__(
        self,
        *,
        criterion: str = "leaf_bounds",
        max_leaves: int | None = None,
        max_depth: int | None = None,
        min_samples_leaf: float = FEWEST_ROWS,
        categorical_features: Any = None,
        class_weight: Mapping[Any, float] | str | None = None,
        random_state: Any = None,
    ) -> None:
        self.criterion = criterion
        self.max_leaves = max_leaves
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.categorical_features = categorical_features
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow, prune and choose. A weight of k equals k copies of the row."""
        self._fit(X, y, sample_weight)
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any, like: Self | None = None) -> Array:
        """Returns where the tree errs. Given a tree to be `like`, it keeps that one's splits."""
        self._check_parameters()
        y = validate_data(self, y=targets_for(X, y))
        if like is None:
            X = X.toarray() if issparse(X) and self.categorical_features is not None else X
            table = self.learn_columns(X, self._encoder(X))
        else:
            self.encoder_, self.features_, table = like.encoder_, like.features_, like.read(X)
        check_consistent_length(table.values, y)
        check_classification_targets(y)
        classes, codes, copies, factors = weigh(y, sample_weight, self.class_weight)
        weights = copies * factors[codes]
        present = np.bincount(codes, weights) > 0
        if not present.any():
            raise InputError("Every class has a weight of zero. Give some a positive weight.")

        if like is None:
            tree = self._grow_and_prune(table, codes, copies, weights)
        else:
            self.selection_ = like.selection_
            by_class = weights[:, None] * (codes[:, None] == np.flatnonzero(present))
            tree = like.term.tree.recounted(table.values, by_class)
        self.classes_ = classes[present]
        has_gaps = _columns_with_gaps(table.values, weights > 0)
        term = DecisionTree(tree, table.features, self.classes_, factors[present], has_gaps)
        self.terms_, self.link_ = (term,), Identity()

        wrong = np.flatnonzero(present)[tree.labels[tree.leaves_of(table.values)]] != codes
        keys = row_keys(table.values)
        distinct = (
            wrong if chance_explains(comparable(table.values), keys) else wrong[first_of_each(keys)]
        )
        n_features = table.possible_features or len(table.features)
        counts = int(wrong.sum()), len(wrong), int(distinct.sum()), len(distinct)
        self.training_counts_ = TrainingCounts(*counts, n_features, len(classes))
        self.row_hashes_ = RowHashes(keys)
        return wrong

    def _encoder(self, X: Any) -> TableEncoder | None:
        given = self.categorical_features
        if isinstance(X, Dataset) or (
            given is None and (holds_plain_numbers(X) or not has_names(X))
        ):
            return None
        names = list(as_table(X).columns)
        given = [] if given is None else np.atleast_1d(np.array(given, object)).tolist()
        if len(given) == len(names) and all(isinstance(entry, bool | np.bool_) for entry in given):
            given = np.flatnonzero(given).tolist()
        known = {key: name for place, name in enumerate(names) for key in (place, name)}
        if unknown := [entry for entry in given if entry not in known]:
            raise InputError(
                f"categorical_features names {listed(unknown)}, but the columns are "
                f"{listed(names)}."
            )
        return TableEncoder(output="coded", categorical=[known[k] for k in given], include=names)

    def _numbers(self, X: Any, reset: bool) -> Matrix:
        checks = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": "allow-nan"}
        X = validate_data(self, X, reset=reset, **checks)
        if not issparse(X):
            return X
        if X.shape[0] * X.shape[1] <= _MOST_CELLS_TO_FILL:
            return X.toarray()
        X = csr_array(X, copy=True)
        X.sum_duplicates()
        X.eliminate_zeros()
        return X

    def read(self, X: Any) -> Dataset:
        return super().read(X.toarray() if issparse(X) and self.encoder_ else X)

    @property
    def term(self) -> DecisionTree:
        check_is_fitted(self)
        (term,) = self.terms_
        assert isinstance(term, DecisionTree)
        return term

    @property
    def model_(self) -> Model:
        model = super().model_
        return replace(model, encoder=replace(model.encoder, hashes_cells=self.hashes_cells_))

    def check(self) -> None:
        super().check()
        sizes = [row["n_leaves"] for row in self.selection_]
        expect(
            sizes == list(range(1, len(sizes) + 1)) and self.term.features == self.features_,
            "sizes",
        )
        expect(any(row["chosen"] for row in self.selection_), "sizes")

    def _grow_and_prune(
        self, table: Dataset, codes: Indices, copies: Floats, weights: Floats
    ) -> Tree:
        announce("Growing the tree")
        least = self.min_samples_leaf
        least = least if parameters.is_whole(least) else math.ceil(least * len(codes))
        both = np.column_stack([copies, np.ones(len(codes))])
        rows, codes, both, weights, _ = merge_rows(table.values, codes, both, weights)
        (copies, sizes), depth = both.T, min(self.max_depth or len(codes), len(codes))
        limits = Limits(int(depth), int(min(least, sizes.sum())), sizes)
        is_category = np.array([feature.kind == "category" for feature in table.features])
        if issparse(rows):
            full, n_cuts = grow_sparse(rows, codes, weights, limits)
        else:
            full, n_cuts = grow(rows, is_category, codes, weights, limits)
        # A merged row is one row's worth of evidence, unless its copies are natural.
        evidence = max(copies.mean(), 1.0) ** repeat_chance(rows, copies) / weights.mean()
        choice = choose_size(full, n_cuts, evidence, self.criterion, self.max_leaves)
        self.selection_, self.hashes_cells_ = cast(list[Size], choice.selection), False
        return choice.tree

    def _check_parameters(self) -> None:
        parameters.require_choice("criterion", self.criterion, CRITERIA)
        for name, most in (("max_leaves", self.max_leaves), ("max_depth", self.max_depth)):
            valid = most is None or (parameters.is_whole(most) and most >= 1)
            parameters.require(valid, name, most, "a whole number, 1 or more")
        least = self.min_samples_leaf
        valid = (
            parameters.is_number(least) and least > 0 and (least < 1 or parameters.is_whole(least))
        )
        parameters.require(valid, "min_samples_leaf", least, "a number of rows, or a share below 1")

    def fit_for_guarantee(self, X: Any, y: Any, weights: Any, design: Indices) -> TrainingTest:
        wrong = self._fit(X, y, weights)
        return TrainingTest(
            "tree_compression_upper", wrong, partial(self.training_counts_.bound, self.term.tree)
        )

    def refitted(self, X: Any, y: Any, sample_weight: Any) -> Self:
        again: Self = clone(self).fit(X, y, sample_weight)
        # A regrown tree can differ widely for no gain. If so, only the leaves are refitted.
        if np.mean(again.predict(X) != self.predict(X)) > _LITTLE_CHANGE:
            again._fit(X, y, sample_weight, like=self)
        return again

    def card(self) -> Card:
        return describe(self.term, self.selection_, self._importances())

    def class_sizes(self) -> Floats:
        return self.term.tree.weights[0] / self.term.class_factors

    def apply(self, X: Any) -> Indices:
        """The number of the leaf that each row reaches."""
        return self.term.tree.leaves_of(self.read(X).values)

    def decision_path(self, X: Any) -> csr_matrix:
        """For each row, a 1 at every node that it passes. Nodes are numbered depth first."""
        leaves = self.apply(X)
        return self.term.tree.paths_to(leaves)

    def predict(self, X: Any) -> Array:
        leaves = self.apply(X)
        return self.classes_[self.term.tree.labels[leaves]]

    def predict_log_proba(self, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def training_bounds(self, confidence: float = 0.95) -> list[Bound]:
        """A guarantee from the training rows alone, for a certificate.

        It assumes that they are independent draws, and that nothing fitted to them came before the
        tree but a TableEncoder. If rows repeat more than chance explains, the same bound is
        counted over the distinct rows too, and the larger stands.
        """
        parameters.require_share("confidence", confidence, 0.95)
        seen = self.training_counts_
        counts = {(seen.errors, seen.n), (seen.distinct_errors, seen.distinct_n)}
        bound = max(seen.bound(self.term.tree, *pair, 1 - confidence) for pair in counts)
        return [Bound("tree_compression_upper", "guarantee", bound)]

    def get_n_leaves(self) -> int:
        return len(self.term.tree.splits) + 1

    def get_depth(self) -> int:
        return max(depth for _, depth, _ in self.term.tree.walk())

    @property
    def feature_importances_(self) -> Floats:
        return self.by_given_column(self._importances())

    def _importances(self) -> Floats:
        tree = self.term.tree
        splits, entropy = tree.splits, tree.entropies
        gains = np.maximum(
            entropy[splits] - entropy[splits + 1] - entropy[tree.no_child[splits]], 0
        )
        return np.bincount(tree.feature[splits], gains, len(self.features_)) / (gains.sum() or 1.0)

    def export_text(self, max_depth: int | None = None) -> str:
        """The tree as indented questions, with exact thresholds and each leaf's training rows."""
        return drawing.as_text(self.term, max_depth)

    def export_dot(self, max_depth: int | None = None) -> str:
        """The tree in Graphviz's DOT language."""
        return drawing.as_dot(self.term, max_depth)

    def export_svg(self, max_depth: int | None = None) -> str:
        """A drawing of the tree, which a notebook shows as a picture."""
        return drawing.as_svg(self.term, max_depth)

    def export_sql(self, table: str | None = None) -> str:
        """A CASE expression that predicts as the tree does or, given a table, a whole SELECT.

        Missing numbers must be NULL, and dates in ISO form.
        Durations and time zones are refused.
        """
        model, name = self.model_, "" if table is None else quote(table, '"')
        case = as_case(model.expression(model.cells())["prediction"], name)
        return f"SELECT *, {case} AS prediction\nFROM {name}" if name else case

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
