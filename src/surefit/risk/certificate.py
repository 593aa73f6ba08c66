"""The Certificate: statements, findings and provenance. Its other attributes are views of those."""

import html
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from surefit.numerics.formatting import amount, as_text
from surefit.numerics.results import Bound, Finding, Narrowing, Result, Withholding, jsonable
from surefit.numerics.saved import Saved, Unsaved, expect
from surefit.risk import claims, wording
from surefit.risk.paired_comparison import Comparison
from surefit.risk.ranking import RangeCurves, ScoreCurves
from surefit.risk.risks import RISKS
from surefit.risk.statements import PERIOD, Label, Statement

_Count = Annotated[int, msgspec.Meta(ge=0)]
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Rate(Result, frozen=True):
    errors: float
    n: int
    error_bound: float
    precision_bound: float | None = None


class MeanCost(Result, frozen=True):
    mean: float
    bound: float
    largest: float


class GoalResult(Result, frozen=True):
    name: str
    level: _Share
    met: bool
    threshold: float
    positive: Label | None
    best_level: _Share | None
    more_rows: _Count | None
    printed: float | None = None  # a shorter threshold that flags the same certifying rows


class SplitRecord(Result, frozen=True):
    kind: str
    column: str | None
    chosen: str


class Provenance(Result, frozen=True):
    data_hash: str
    seed: int | None
    versions: dict[str, str]
    models_tried: _Count
    split: Literal["time", "groups", "cases", "none"] | None = None  # None for a random one
    split_column: str | None = None
    split_found: bool | None = None  # whether the checks chose it
    found_groups: str | None = None  # the column of groups that the checks found
    period: str | None = None  # of the latest rows, in words
    independent: bool | None = None
    decide: Literal["cost"] | None = None
    anytime: bool | None = None
    ranges: Literal["scaled", "even", "given"] | None = None
    target: str | None = None
    amounts: tuple[float | str, float | str] | None = None  # a profit's benefit and spend
    caps: tuple[float, float] | None = None  # rows above both are outside its promise


@dataclass(frozen=True, repr=False, kw_only=True)
class Certificate(Saved):
    """What can be promised about one fitted model on new rows.

    The headline, `per_class` with `balanced_error_bound`, `precision`, `subgroups`, `cost` and
    `comparison` are separate statements. Each holds at the stated confidence, but not all jointly.

    Attributes
    ----------
    statements
        Every figure about new rows, the headline first: `name`, `relation` ("<=", ">=", or "~" for
        an estimate), `value`, `observed`, `n` and `kind` ("guarantee" or "estimate"). One about a
        class adds `label`, and one about a subgroup `column` and `level`. A gain on a rival, and a
        gap between subgroups, add limits on both sides, `lower` and `upper`. With `order`, the
        column "time period" gives what was seen in each quarter of the latest rows.
    goal
        None, or its `name`, `level`, `positive` class, `threshold`, and whether it was `met`. If
        not, these rows prove `best_level` at a second try, and `more_rows` is an estimate.
    split
        How the certifying rows were chosen or counted: the `kind` ("random", "time", "groups",
        "cases" or "none"), its `column`, and how it was `chosen` ("default", "asked" or "found").
    withheld
        None, or the code of the finding that stops any promise. Every figure is then an estimate.
    error_bound, confidence, method
        The guarantee on the error, and the name of its theorem. Without predicted classes there is
        no error, and the fields that count it are None or empty.
    errors, n, unit
        What was counted. `unit` is "rows" or "groups"; for groups, `errors` sums their error rates.
    counted
        "held-out" or "training": where those rows came from.
    baseline_error, baseline_label
        The error, on those rows, of always answering their most common class. For a number, the
        label is their median, and its errors are among the statements.
    per_class
        For each label: `errors`, `n` and `error_bound` of the rows that truly have it.
    balanced_error_bound
        A bound on the mean of the classes' miss rates, if `per_class` lists every class there is.
    precision
        For each predicted label: `errors`, `n`, `error_bound` and `precision_bound`, a floor.
    subgroups
        For each value of the first `by` column: `errors`, `n` and `error_bound`.
    cost
        With `costs`: the `mean` cost of a row, and a `bound` on it.
    comparison
        With a rival's predictions: `only_model_wrong`, `only_rival_wrong`, `p_value`, and an
        interval from `difference_lower` to `difference_upper` for this error minus the rival's.
    confusion
        For each true label, the rows given each predicted label.
    bounds
        Every figure, as `name`, `kind` and `value`. Only the kind "guarantee" is a promise.
    warnings
        A `code` and a `message` for each finding, and for what was done about it.
    provenance
        `data_hash`, `seed`, `versions` and `models_tried`. For a number, `ranges` says whether they
        are "scaled" row by row, "even", or "given".
    """

    headline: Statement
    # Each family whole, the error first. A class's entry may be looser than the headline about it.
    results: tuple[Statement, ...]
    warnings: tuple[Finding, ...] = ()
    provenance: Provenance
    confidence: _Share
    method: str
    unit: Literal["rows", "groups"] = "rows"
    counted: Literal["held-out", "training"] = "held-out"
    goal: GoalResult | None = None
    comparison: Comparison | None = None
    baseline_error: _Share | None
    baseline_label: Label
    confusion: dict[Label, dict[Label, _Count]] = field(default_factory=dict)
    superseded: tuple[Bound, ...] = ()  # bounds on the error that a more cautious one replaced
    figures: tuple[Bound, ...] = ()  # from other theorems than its own
    curves: Unsaved[ScoreCurves | RangeCurves | None] = field(default=None, compare=False)

    @cached_property
    def statements(self) -> tuple[Statement, ...]:
        return self.headline, *(s for s in self.results if s.key != self.headline.key)

    def named(self, name: str) -> list[Statement]:
        return [s for s in self.results if s.name == name and s.column is None]

    def statement(self, name: str, label: Any = None) -> Statement | None:
        """The first of that name about all rows and, if a label is given, about that class."""
        named = (s for s in self.statements if s.name == name and s.column is None)
        return next((s for s in named if label is None or s.label in (None, label)), None)

    @property
    def split(self) -> SplitRecord:
        p, kind = self.provenance, "groups" if self.unit == "groups" else "random"
        kind = p.split or ("none" if self.counted == "training" else kind)
        asked = p.independent or kind not in ("random", "none") or self.counted == "training"
        chosen = "found" if p.split_found else "asked" if asked else "default"
        return SplitRecord(kind, p.split_column, chosen)

    @property
    def withholding(self) -> Withholding | None:
        return next((entry for entry in self.warnings if isinstance(entry, Withholding)), None)

    @property
    def withheld(self) -> str | None:
        return self.withholding.code if self.withholding else None

    @property
    def scope(self) -> str:
        """Which new rows the promise is about, in words, if not all."""
        scopes = (entry.scope for entry in self.warnings if isinstance(entry, Narrowing))
        caps = self.provenance.caps and "whose benefit is at most {} or spend at most {}".format(
            *map(amount, self.provenance.caps)
        )
        return " and ".join(filter(None, [self.provenance.period, *scopes, caps]))

    @property
    def errors(self) -> Any:
        return next((s.errors for s in self.named("error")), None)

    @property
    def error_bound(self) -> Any:
        return next((s.limit for s in self.named("error")), None)

    @property
    def n(self) -> int:
        return self.results[0].n

    @property
    def per_class(self) -> dict[Any, Rate]:
        return {s.label: Rate(s.errors, s.n, s.limit) for s in self.named("recall")}

    @property
    def balanced_error_bound(self) -> Any:
        return float(np.mean([s.limit for s in found])) if (found := self.named("recall")) else None

    @property
    def precision(self) -> dict[Any, Rate]:
        return {s.label: Rate(s.errors, s.n, s.limit, 1 - s.limit) for s in self.named("precision")}

    @property
    def subgroups(self) -> dict[Any, Rate]:
        found = [s for s in self.results if s.name == "error" and s.column not in (None, PERIOD)]
        return {s.level: Rate(s.errors, s.n, s.limit) for s in found if s.column == found[0].column}

    @property
    def cost(self) -> MeanCost | None:
        return next((MeanCost(s.observed, s.limit, s.worst) for s in self.named("cost")), None)

    @property
    def bounds(self) -> tuple[Bound, ...]:
        own = [Bound(self.method, "guarantee", s.limit) for s in self.named("error") if s.proved]
        return *self.superseded, *own, *self.figures

    @property
    def of_ranges(self) -> bool:
        """Whether it is about a predicted number, not a class."""
        return self.provenance.ranges is not None

    @property
    def positive(self) -> Any:
        """The class that recall, precision and the AUC are about, if there is one."""
        if found := self.statement("flagged_share") or self.statement("auc"):
            return found.label
        if len(classes := self.named("recall")) != 2:
            return None
        return min(reversed(classes), key=lambda s: s.n).label

    def to_dict(self) -> dict[str, Any]:
        """The certificate in JSON's types. Labels that are keys become text."""
        views = {name: getattr(self, name) for name in _KEYS}
        views["confusion"] = {true: _by_text(row) for true, row in self.confusion.items()}
        views |= {
            k: _by_text(views[k]) for k in ("per_class", "precision", "subgroups", "confusion")
        }
        return jsonable(views | {"statements": list(map(dict, self.statements))})

    def check(self) -> None:
        """The rest is sound if it can be put in words."""
        expect(all(s.name in RISKS for s in self.statements), "certificate")
        expect(repr(self) and self.to_dict() and claims.statement_grid(self), "certificate")

    def __repr__(self) -> str:
        return as_text(wording.summary(self))

    def _repr_html_(self) -> str:
        parts = []
        for block in wording.summary(self):
            if isinstance(block, str):
                parts.append(f"<p>{html.escape(block)}</p>")
            else:
                rows = ("".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in block)
                parts.append("<table><tr>" + "</tr><tr>".join(rows) + "</tr></table>")
        return '<div class="tex2jax_ignore mathjax_ignore">' + "".join(parts) + "</div>"


_KEYS = (
    *("error_bound", "confidence", "method", "errors", "n", "unit", "counted", "baseline_error"),
    *("baseline_label", "per_class", "balanced_error_bound", "precision", "subgroups", "cost"),
    *("comparison", "confusion", "bounds", "warnings", "provenance", "goal"),
    *("split", "withheld"),
)


def _by_text(entries: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(label): entry for label, entry in entries.items()}
