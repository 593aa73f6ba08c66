"""A certificate's figures: immutable plain data. `Certificate` documents them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from surefit.certificate.statements import Statement
from surefit.numerics.results import Record, freeze


@dataclass(frozen=True, repr=False, kw_only=True)
class Figures:
    error_bound: Any  # like the others that are Any, a number, or None where it does not apply
    confidence: float
    method: str
    errors: Any
    n: int
    unit: str = "rows"
    counted: str = "held-out"
    baseline_error: Any
    baseline_label: Any
    per_class: Mapping[Any, Record]
    balanced_error_bound: Any = 1.0
    precision: Mapping[Any, Record] = field(default_factory=Record)
    subgroups: Mapping[Any, Record] = field(default_factory=Record)
    cost: Record | None = None
    comparison: Record | None = None
    confusion: Mapping[Any, Record] = field(default_factory=Record)
    bounds: tuple[Record, ...]
    warnings: tuple[Record, ...] = ()
    provenance: Record
    goal: Record | None = None
    statements: tuple[Record, ...] = ()
    curves: Record | None = field(default=None, compare=False)  # for the report, and never saved

    def __post_init__(self) -> None:
        for entry in fields(self):
            object.__setattr__(self, entry.name, freeze(getattr(self, entry.name)))
        if not self.statements:
            object.__setattr__(self, "statements", self.implied_statements())

    def implied_statements(self) -> tuple[Record, ...]:
        """Those that the older fields spell out, which is all that a file of format 1 holds."""
        if self.error_bound is None:
            return ()
        found = [Statement("error", self.errors, self.n, self.error_bound)]
        for name, family in (("recall", self.per_class), ("precision", self.precision)):
            found += [Statement(name, e.errors, e.n, e.error_bound, k) for k, e in family.items()]
        for level, e in self.subgroups.items():
            found.append(
                Statement("error", e.errors, e.n, e.error_bound, None, ("subgroup", level))
            )
        if self.cost:
            found.append(Statement("cost", self.cost.mean * self.n, self.n, self.cost.bound))
        return tuple(statement.published() for statement in found)

    def statement(self, name: str, label: Any = None) -> Record | None:
        """The first of that name about all rows and, if a label is given, about that class."""
        named = (s for s in self.statements if s.name == name and "column" not in s)
        return next((s for s in named if label is None or s.get("label", label) == label), None)

    @property
    def of_ranges(self) -> bool:
        """Whether it is about a predicted number, not a class."""
        return "ranges" in self.provenance

    @property
    def positive(self) -> Any:
        """The class that recall, precision and the AUC are about, if there is one."""
        if found := self.statement("flagged_share") or self.statement("auc"):
            return found.label
        if len(self.per_class) != 2:
            return None
        return min(reversed([*self.per_class]), key=lambda label: self.per_class[label].n)
