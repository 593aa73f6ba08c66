"""A certificate in a model file, and what is kept beside it."""

from typing import Annotated, Any, Literal, NotRequired, Self, TypedDict

import numpy as np
from msgspec import Meta

from surefit import certificate
from surefit.certificate import claims, drift, goals, ranges
from surefit.store.schema import Count, Label, Schema, Share, Size, array, expect

Notice = TypedDict("Notice", {"code": str, "message": str})
Kind = Literal["guarantee", "expectation", "transductive", "heuristic"]
Bound = TypedDict("Bound", {"name": str, "kind": Kind, "value": Annotated[float, Meta(ge=0)]})
Rate = TypedDict("Rate", {"errors": Count | Size, "n": Count, "error_bound": Share})
Cost = TypedDict("Cost", {"mean": Size, "bound": Size, "largest": Size})


class Precision(Rate):
    precision_bound: Share


class Statement(TypedDict):
    name: str
    relation: Literal["<=", ">=", "~"]
    value: float | None
    observed: float | None
    n: Count
    kind: Literal["guarantee", "estimate"]
    label: NotRequired[Label]
    column: NotRequired[str]
    level: NotRequired[Label]


class Goal(TypedDict):
    name: Literal["recall", "precision", "max_error", "coverage"]
    level: Share
    met: bool
    threshold: float
    positive: Label | None
    best_level: Share | None
    more_rows: Count | None


class Rule(Schema):
    name: Literal["recall", "precision", "max_error", "coverage", "cost"]
    threshold: float
    positive: Label | None
    costs: np.ndarray | None

    def build(self, labels: list[Any]) -> goals.Rule:
        expect((self.positive in labels) == (self.name in ("recall", "precision")), "rule")
        expect(self.positive in (None, *labels) and not np.isnan(self.threshold), "rule")
        costs = array(self.costs, "f", (len(labels),) * 2, "rule") if self.name == "cost" else None
        return goals.Rule(self.name, self.threshold, self.positive, costs)


class RangeRule(Schema):
    threshold: Size
    never_negative: bool
    own_scales: bool

    @classmethod
    def of(cls, source: ranges.RangeRule) -> Self:
        return cls(source.threshold, source.floor == 0, source.own_scales)

    def build(self) -> ranges.RangeRule:
        return ranges.RangeRule(
            self.threshold, 0.0 if self.never_negative else -np.inf, self.own_scales
        )


class Origin(TypedDict, total=False):
    """What the command line knew of the data. A fit in Python knows only the rows."""

    rows: Count
    source: str
    target: str
    unit: str
    group: str | None
    missing: list[str]


class Certificate(Schema):
    error_bound: Share | None
    confidence: Share
    method: str
    errors: Count | Size | None
    n: Count
    unit: str
    counted: str
    baseline_error: Share | None
    baseline_label: Label
    per_class: dict[Label, Rate]
    balanced_error_bound: Share | None
    precision: dict[Label, Precision]
    subgroups: dict[Label, Rate]
    cost: Cost | None
    comparison: dict[str, Label] | None
    confusion: dict[Label, dict[Label, Count]]
    bounds: list[Bound]
    warnings: list[Notice]
    provenance: dict[str, Any]
    goal: Goal | None = None
    statements: tuple[Statement, ...] | None = None  # unless the other fields imply them

    @classmethod
    def of(cls, source: certificate.Certificate) -> Self:
        stored = super().of(source)
        if source.statements == source.implied_statements():
            stored.statements = None
        return stored

    def build(self) -> certificate.Certificate:
        built = certificate.Certificate(**self.fields())
        expect(isinstance(self.provenance["seed"], int | None), "certificate")
        # The rest is sound if it can be put in words.
        expect(repr(built) and claims.statement_grid(built), "certificate")
        return built


class Profile(Schema):
    landmarks: np.ndarray
    starts: np.ndarray
    counts: np.ndarray
    rows: Count
    rows_per_group: float

    def build(self, n_columns: int | None) -> drift.Profile:
        size = len(array(self.landmarks, "f", (None,), "profile", finite=False))
        starts = array(self.starts, "i", (n_columns and n_columns + 1,), "profile")
        expect(starts[0] == 0 and starts[-1] == size and min(np.diff(starts)) >= 0, "profile")
        counts = array(self.counts, "i", (size + len(starts) - 1,), "profile")
        expect(0 <= counts.min() <= counts.max() <= self.rows, "profile")
        expect(1 <= self.rows_per_group <= self.rows, "profile")
        return drift.Profile(**self.fields())
