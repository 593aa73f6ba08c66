"""The seams: what a learner or a step of ours says about itself, so that no caller has to guess."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

from surefit.data.dataset import Dataset
from surefit.data.duplicates import RowHashes
from surefit.data.untyped import RawColumn
from surefit.learners.out_of_fold import LeftOut, Training, across_folds
from surefit.model.shapley import Contributions
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.formatting import Grid
from surefit.numerics.results import Record


@dataclass(frozen=True)
class Candidates:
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
    candidates: Candidates | None = None
    rules: str = ""
    drawing: str = ""  # SVG that escapes its own text
    margins: Floats | None = None
    diagnostics: Grid | None = None


class Predictor(Protocol):
    """Frozen arrays that answer for a fitted learner. Files and exports need nothing else."""

    def probabilities(self, X: Any) -> Floats: ...


class Described(ABC):
    """A scikit-learn estimator, of classes or of numbers, that can be refitted and described."""

    takes = "scaled"  # the TableEncoder output that suits it
    encoder_: "Reader | None" = None  # its own, if it was given a raw table
    row_hashes_: RowHashes | None = None

    @abstractmethod
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self: ...

    @abstractmethod
    def card(self) -> Card: ...

    def refitted(self, X: Any, y: Any, sample_weight: Any) -> Self:
        """A copy fitted to more rows, which should change as few answers as it can."""
        return copy.deepcopy(self).fit(X, y, sample_weight)

    def contributions(self, X: Any, sources: Indices, classes: Indices) -> Contributions | None:
        """What each column adds to a row's number or its class's probability, if it can tell."""
        return None

    def training_bounds(self, confidence: float = 0.95) -> list[Record]:
        """Figures from the training rows alone, each with its `name`, `kind` and `value`."""
        return []


class Learner(Described):
    """A classifier that can be compared with others."""

    classes_: Array
    predictor_: Predictor

    def class_sizes(self) -> Floats | None:
        """As far as it remembers them. They tell which class is the rarer."""
        return None

    def left_out(self, seen: Training, wanted: Indices | None = None) -> LeftOut:
        """Its probabilities for rows that it was fitted to, as if it had not seen them.

        `wanted` names the rows that matter. It may answer for others, or for only some of them.
        """
        return across_folds(copy.deepcopy(self).fit, self.classes_, seen, wanted)


class Scaled(ABC):
    """A regressor whose `predict(X, return_scale=True)` adds the likely size of each error."""

    @abstractmethod
    def floor(self) -> float:
        """0 if it saw no negative target, and otherwise minus infinity."""


class TunesByGroup:
    """Its `fit` takes `groups`, and leaves each one out whole."""


@dataclass(frozen=True)
class TrainingTest:
    """A learner's theorem: it marks some training rows, and bounds the error by their number."""

    method: str
    marked: Array
    bound: Callable[[int, int, float], float]  # of the marked rows, all counted rows, and delta
    warnings: tuple[Record, ...] = ()

    def on(self, rows: Array, delta: float) -> float:
        marked, size = int(self.marked[rows].sum()), int(rows.sum())
        return self.bound(marked, size, delta) if size else 1.0


class Provable(Learner):
    """A learner with a theorem on its own training rows."""

    pays_for_columns = False  # whether its bound counts a Dataset's `possible_features`

    def needs_design_rows(self) -> bool:
        """Whether it takes any scale from the data, which the counted rows must not supply."""
        return False

    @abstractmethod
    def fit_for_guarantee(self, X: Any, y: Any, weights: Any, design: Indices) -> TrainingTest: ...


class Step(ABC):
    """A transformer that can account for what it chooses by looking at the rows."""

    @abstractmethod
    def transform(self, X: Any) -> Any: ...

    @abstractmethod
    def choices_are_counted(self) -> bool:
        """Whether a learner that pays for its columns has thereby paid for this step."""

    @abstractmethod
    def fit_on_part(self, X: Any, rows: Indices) -> int:
        """Fit on these rows. Returns how many columns it left out after a look at all rows."""


class Reader(Step):
    """A step that takes the user's own table."""

    @property
    @abstractmethod
    def warnings_(self) -> tuple[Record, ...]: ...

    @abstractmethod
    def read(self, X: Any) -> Dataset:
        """The columns in use, as numbers."""

    @abstractmethod
    def raw_columns(self, X: Any) -> list[RawColumn]:
        """Every column, typed afresh from these rows. It needs no fit."""
