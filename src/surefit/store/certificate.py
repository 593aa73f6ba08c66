"""A certificate in a model file, and what is kept beside it."""

from typing import Annotated, Any, Literal, TypedDict

import numpy as np
from msgspec import Meta

from surefit import certificate
from surefit.certificate import drift
from surefit.store.schema import Count, Label, Schema, Share, Size, array, expect

Notice = TypedDict("Notice", {"code": str, "message": str})
Kind = Literal["guarantee", "expectation", "transductive", "heuristic"]
Bound = TypedDict("Bound", {"name": str, "kind": Kind, "value": Annotated[float, Meta(ge=0)]})
Rate = TypedDict("Rate", {"errors": Count | Size, "n": Count, "error_bound": Share})
Cost = TypedDict("Cost", {"mean": Size, "bound": Size, "largest": Size})
Period = TypedDict("Period", {"start": Label, "end": Label, "errors": Count, "n": Count})


class Precision(Rate):
    precision_bound: Share


class Origin(TypedDict, total=False):
    """What the command line knew of the data. A fit in Python knows only the rows."""

    rows: Count
    source: str
    target: str
    group: str | None
    missing: list[str]


class Certificate(Schema):
    error_bound: Share
    confidence: Share
    method: str
    errors: Count | Size
    n: Count
    unit: str
    counted: str
    baseline_error: Share
    baseline_label: Label
    per_class: dict[Label, Rate]
    balanced_error_bound: Share
    precision: dict[Label, Precision]
    subgroups: dict[Label, Rate]
    cost: Cost | None
    comparison: dict[str, Label] | None
    confusion: dict[Label, dict[Label, Count]]
    bounds: list[Bound]
    warnings: list[Notice]
    provenance: dict[str, Any]
    periods: list[Period] | None = None

    def build(self) -> certificate.Certificate:
        built = certificate.Certificate(**self.fields())
        expect(isinstance(self.provenance["seed"], int | None), "certificate")
        expect(repr(built), "certificate")  # the rest is sound if it can be put in words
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
