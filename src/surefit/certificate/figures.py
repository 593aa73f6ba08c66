"""A certificate's figures: immutable plain data. `Certificate` documents them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from surefit.core.data import Record, freeze


@dataclass(frozen=True, repr=False, kw_only=True)
class Figures:
    error_bound: float
    confidence: float
    method: str
    errors: float
    n: int
    unit: str = "rows"
    counted: str = "held-out"
    baseline_error: float
    baseline_label: Any
    per_class: Mapping[Any, Record]
    balanced_error_bound: float = 1.0
    precision: Mapping[Any, Record] = field(default_factory=Record)
    subgroups: Mapping[Any, Record] = field(default_factory=Record)
    cost: Record | None = None
    comparison: Record | None = None
    confusion: Mapping[Any, Record] = field(default_factory=Record)
    periods: tuple[Record, ...] | None = None
    bounds: tuple[Record, ...]
    warnings: tuple[Record, ...] = ()
    provenance: Record

    def __post_init__(self) -> None:
        for entry in fields(self):
            object.__setattr__(self, entry.name, freeze(getattr(self, entry.name)))
