"""What every learner shares: its input, its Model, its card and its out-of-fold scores."""

import copy
import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import validate_data

from surefit.data.dataset import Dataset, Feature
from surefit.data.duplicates import RowHashes, chance_explains, comparable, row_keys
from surefit.data.encoder import TableEncoder
from surefit.data.frames import as_frame, check_order, count_rows, has_names, non_text_names
from surefit.data.pairing import Paired
from surefit.data.steps import require_fitted
from surefit.model.encoder import Encoder
from surefit.model.links import Identity, Link
from surefit.model.model import Fitted, Model, ResidualScale
from surefit.model.terms import Constant, Term
from surefit.numerics.arrays import Array, Floats, Indices, Matrix
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import Grid
from surefit.numerics.results import Bound, Finding
from surefit.numerics.saved import Saved, expect

_FOLDS, _ENOUGH_ROWS = 5, 10_000


@dataclass(frozen=True)
class SearchPath:
    """What a learner tried, from the simplest on. Places run from 0 to 1."""

    title: str
    places: list[float]
    scores: list[float]
    rows: list[dict[str, Any]]  # each with `training_error`, `chosen` and perhaps `eligible`
    ticks: Sequence[tuple[float, str]] = ()


@dataclass(frozen=True)
class Card:
    """All that the terminal, the JSON and the report know of a learner."""

    kind: str
    sentence: str
    facts: dict[str, Any] = field(default_factory=dict)  # for the JSON
    candidates: SearchPath | None = None
    rules: str = ""
    drawing: str = ""  # SVG that escapes its own text
    margins: Floats | None = None
    diagnostics: Grid | None = None


@dataclass(frozen=True)
class TrainingTest:
    """A learner's theorem: it marks some training rows, and bounds the error by their number."""

    method: str
    marked: Array
    bound: Callable[[int, int, float], float]  # of the marked rows, all counted rows, and delta
    warnings: tuple[Finding, ...] = ()

    def on(self, rows: Array, delta: float) -> float:
        marked, size = int(self.marked[rows].sum()), int(rows.sum())
        return self.bound(marked, size, delta) if size else 1.0


@dataclass(frozen=True)
class OutOfFold:
    """Estimates on the scale of `predict_proba`. The rows may be a random part of them all."""

    rows: Indices  # places among the training rows, in rising order
    probabilities: Floats  # by `classes_`


class Learner(Saved, Paired, Fitted, BaseEstimator):
    """A scikit-learn estimator whose `fit` sets `terms_` and `link_`."""

    takes: ClassVar[str] = "scaled"  # the TableEncoder output that suits it
    takes_groups: ClassVar[bool] = False  # whether `fit` does, to leave each one out whole

    terms_: tuple[Term, ...]
    link_: Link
    scale_: ResidualScale | None = None
    features_: tuple[Feature, ...] = ()
    encoder_: TableEncoder | None = None  # its own, if it was given a raw table
    row_hashes_: RowHashes | None = None
    n_features_in_: int
    feature_names_in_: Array
    non_text_names_: list[str] | None = None

    @property
    def model_(self) -> Model:
        require_fitted(self, "terms_")
        encoder = Encoder((self.encoder_,) if self.encoder_ else (), self.features_)
        parts = self.terms_, self.link_, getattr(self, "classes_", None), self.scale_
        return Model(encoder, *parts, row_hashes=self.row_hashes_, learner=self)

    def card(self) -> Card:
        return Card("other", type(self).__name__)

    def refitted(self, X: Any, y: Any, sample_weight: Any) -> Self:
        """A copy fitted to more rows, which should change as few answers as it can."""
        return copy.deepcopy(self).fit(X, y, sample_weight)

    def training_bounds(self, confidence: float = 0.95) -> list[Bound]:
        """Figures from the training rows alone, each with its `name`, `kind` and `value`."""
        return []

    def learn_columns(self, X: Any, encoder: TableEncoder | None = None) -> Dataset:
        """The training rows, typed. Like `validate_data`, it notes the columns on the estimator."""
        self.encoder_, self.non_text_names_ = None, None
        self.__dict__.pop("feature_names_in_", None)
        if isinstance(X, Dataset):
            data, self.n_features_in_ = X, X.shape[1]
        elif encoder is None:
            self.non_text_names_ = non_text_names(X)
            values = self._numbers(as_frame(X), reset=True)
            names = getattr(self, "feature_names_in_", (f"x{k}" for k in range(values.shape[1])))
            data = Dataset(values, tuple(map(Feature, names)))
        else:
            self.encoder_, data = encoder, encoder.fit_transform(X)
            self.n_features_in_ = encoder.n_features_in_
            if has_names(X):
                self.feature_names_in_ = encoder.feature_names_in_
        self.features_ = data.features
        return data

    def read(self, X: Any) -> Dataset:
        """New rows, as its terms take them."""
        require_fitted(self, "terms_")
        if isinstance(X, Dataset):
            if X.features != self.features_:
                raise InputError("These rows were coded by another encoder than the model's own.")
            return X
        if self.encoder_:
            return self.encoder_.read(X)
        check_order(self.non_text_names_, X)
        X = as_frame(X, getattr(self, "feature_names_in_", ()))
        return Dataset(self._numbers(X, reset=False), self.features_)

    def _numbers(self, X: Any, reset: bool) -> Matrix:
        return validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")

    def by_given_column(self, values: Floats) -> Floats:
        """One value for each column in use becomes one for each column given."""
        if not self.encoder_:
            return values
        columns = self.encoder_.columns_
        places = np.cumsum([column.part_of is None for column in columns]) - 1
        used = [column.kind != "unused" for column in columns]
        return np.bincount(places[used], values, self.n_features_in_).astype(np.float64)

    def check(self) -> None:
        width = len(self.encoder_.blocks_) if self.encoder_ else self.n_features_in_
        expect(len(self.features_) in (0, width), "columns")
        self.model_.check()

    def __sklearn_is_fitted__(self) -> bool:
        return "terms_" in vars(self)


class Classifier(ClassifierMixin, Learner):
    classes_: Array

    def predict_proba(self, X: Any) -> Floats:
        """Each class's estimated probability."""
        rows = self.read(X)
        return self.model_.probabilities(rows)

    def predict(self, X: Any) -> Array:
        """The likeliest class."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def class_sizes(self) -> Floats | None:
        """As far as it remembers them. They tell which class is the rarer."""
        return None

    def out_of_fold(self, seen: Dataset, wanted: Indices | None = None) -> OutOfFold:
        """Its probabilities for rows that it was fitted to, as if it had not seen them.

        `wanted` names the rows that matter. It may answer for others, or for only some of them.
        """
        return across_folds(copy.deepcopy(self).fit, self.classes_, seen, wanted)


class Provable(Classifier):
    """A learner with a theorem on its own training rows."""

    pays_for_columns: ClassVar[bool] = False  # whether its bound counts `possible_features`

    def needs_design_rows(self) -> bool:
        """Whether it takes any scale from the data, which the counted rows must not supply."""
        return False

    @abstractmethod
    def fit_for_guarantee(self, X: Any, y: Any, weights: Any, design: Indices) -> TrainingTest: ...


class ConstantClassifier(Classifier):
    """What is left when training saw one class."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.classes_, self.n_features_in_ = np.unique(y), [*np.shape(X), 1][1]
        self.terms_, self.link_ = (Constant(np.ones(1)),), Identity()
        return self

    def read(self, X: Any) -> Dataset:
        return Dataset(np.empty((count_rows(X), 0)))

    def card(self) -> Card:
        return Card("constant", "always the same answer, as training saw one class")


def training_set(X: Any, y: Array, weights: Floats, groups: Indices | None = None) -> Dataset:
    """Rows as a learner takes them, with what else its `fit` was given."""
    rows = X if isinstance(X, Dataset) else Dataset(X)
    return replace(rows, target=y, weights=weights, groups=groups)


def across_folds(
    fit: Callable[[Any, Array, Floats], Any],
    classes: Array,
    seen: Dataset,
    wanted: Indices | None = None,
) -> OutOfFold:
    """Refits without a fifth of the rows at a time. Groups, and copies, are left out whole."""
    values = comparable(seen.values)
    keys, rng = row_keys(values), np.random.default_rng(0)
    if seen.groups is not None and len(np.unique(seen.groups)) > 1:
        keys = seen.groups
    elif chance_explains(values, keys):
        keys = np.argsort(np.lexsort((seen.y, keys)))
    units = np.unique(keys, return_inverse=True)[1]
    order = rng.permutation(units.max() + 1)
    if wanted is None:
        wanted = np.flatnonzero(order[units] < len(order) * _ENOUGH_ROWS / len(units))
    asked = order[np.isin(order, units[wanted])]
    n_folds, folds = math.ceil(_FOLDS * len(asked) / len(order)), np.full(len(order), -1)
    folds[asked] = np.arange(len(asked)) % n_folds
    counted = np.isin(seen.y, classes) & (seen.weights > 0)
    probabilities = np.full((len(wanted), len(classes)), 1 / len(classes))
    for fold in range(n_folds):
        held = folds[units[wanted]] == fold
        rest = seen.take(np.flatnonzero(counted & (folds[units] != fold)))
        present = np.isin(classes, rest.y)
        if held.any() and present.any():
            probabilities[held] = present
        if held.any() and present.sum() > 1:
            shares = fit(rest.X, rest.y, rest.weights).predict_proba(seen.take(wanted[held]).X)
            probabilities[np.ix_(held, present)] = shares
    return OutOfFold(wanted, probabilities)
