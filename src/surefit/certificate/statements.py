"""What a certificate will say, while it is still being worked out."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from surefit import bounds
from surefit.bounds.betting import anytime_upper
from surefit.certificate.cuts import Cut, complement, rate_at_cut
from surefit.certificate.goals import Goal, Rule
from surefit.certificate.ranges import RangeRule
from surefit.numerics import parameters
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.errors import InputError
from surefit.numerics.results import Record, bound_entry

PERIOD = "time period"  # the column of the statements about each stretch of time
FLOORS = ("recall", "precision", "answered_share", "coverage", "auc")


@dataclass(frozen=True)
class Terms:
    """What is asked of a certificate."""

    confidence: float
    models_tried: int = 1
    costs: Any = None
    goal: Goal | None = None
    decide: str = "likeliest"
    anytime: bool = False

    def __post_init__(self) -> None:
        parameters.require_share("confidence", self.confidence, 0.95)
        valid = parameters.is_whole(self.models_tried) and self.models_tried >= 1
        parameters.require(valid, "models_tried", self.models_tried, "a whole number, 1 or more")
        expected = "Recall, Precision, MaxError or Coverage, such as Recall(0.8)"
        parameters.require(isinstance(self.goal, Goal | None), "goal", self.goal, expected)
        parameters.require_choice("decide", self.decide, ("likeliest", "cost"))
        if self.decide == "cost" and (self.costs is None or self.goal):
            raise InputError("Deciding by cost needs costs (--cost), and no goal beside them.")
        if self.anytime and self.goal:
            raise InputError(
                "No bound holds both for every cut and for every number of rows. Choose the rule "
                "with the goal first, and then certify that rule with --anytime on other rows."
            )

    @property
    def delta(self) -> float:
        return (1 - self.confidence) / self.models_tried


@dataclass(frozen=True)
class Statement:
    """Something that ought to be small, such as the share of a class that is missed, and its limit.

    Even a floor on recall is held in this form, so that every statement weakens in the same way.
    """

    name: str
    errors: float  # the loss that was seen, summed over `n` rows or groups
    n: int
    limit: float
    label: Any = None
    subgroup: tuple[str, Any] | None = None  # a column, and one of its levels
    worst: float = 1.0  # the limit that says nothing
    proved: bool = True

    @property
    def key(self) -> tuple[Any, ...]:
        return self.name, self.label, self.subgroup

    def unproved(self) -> Self:
        return replace(self, limit=self.worst, proved=False)

    def loosened(self, other: Self | None) -> Self:
        if other is None:
            return replace(self, limit=self.worst)
        return replace(
            self, limit=max(self.limit, other.limit), proved=self.proved and other.proved
        )

    def published(self) -> Record:
        """As `Certificate.statements` has it."""
        turn = complement if self.name in FLOORS else float
        observed = turn(self.errors / self.n) if self.n else None
        relation = "~" if not self.proved else ">=" if self.name in FLOORS else "<="
        figures = {"value": turn(self.limit) if self.proved else observed, "observed": observed}
        about = {} if self.label is None else {"label": self.label}
        about |= dict(zip(("column", "level"), self.subgroup or (), strict=False))
        kind = "guarantee" if self.proved else "estimate"
        return Record(name=self.name, relation=relation, **figures, n=self.n, kind=kind, **about)


@dataclass(frozen=True)
class Tally:
    """Bounds mean losses over the same rows or groups, each by the theorem that covers it."""

    groups: Indices | None
    delta: float
    anytime: bool = False  # rows may be added until the bound passes
    any_cut: bool = False  # these rows chose a cut on which the losses depend
    rising: Array | None = None  # where that cut moves losses both ways, the rows of one way
    subgroup: tuple[str, Any] | None = None

    def shared(self, parts: int) -> Self:
        return replace(self, delta=self.delta / parts)

    def units(self, rows: int) -> int:
        return rows if self.groups is None else int(np.count_nonzero(np.bincount(self.groups)))

    def rate(
        self, name: str, losses: Array, among: Array | bool = True, label: Any = None
    ) -> Statement:
        """Losses lie between 0 and 1. With groups, it is the mean of the groups' own means."""
        rows = slice(None) if among is True else among
        groups, rising = (None if v is None else v[rows] for v in (self.groups, self.rising))
        losses = losses[rows]
        if len(losses) == 0:
            return Statement(name, 0, 0, 1.0, label, self.subgroup)
        if self.any_cut:
            found = rate_at_cut(losses, groups, self.delta, rising)
            return Statement(name, found.errors, found.n, found.error_bound, label, self.subgroup)
        if groups is not None:
            sizes = np.bincount(groups)
            losses = np.bincount(groups, losses)[sizes > 0] / sizes[sizes > 0]
        total, n = min(losses.sum().item(), len(losses)), len(losses)
        upper: Any = bounds.binomial_upper if losses.dtype == bool else bounds.kl_upper
        limit = (anytime_upper if self.anytime else upper)(total, n, self.delta)
        return Statement(name, total, n, limit, label, self.subgroup)


def row_shares(groups: Indices | None, n_rows: int) -> Floats:
    if groups is None:
        return np.full(n_rows, 1 / n_rows)
    sizes = np.bincount(groups)
    return 1 / (sizes[groups] * np.count_nonzero(sizes))


def digest(*arrays: Array) -> str:
    words = (np.asarray(a, "<f8" if a.dtype.kind == "f" else "<u8") for a in arrays)
    return hashlib.sha256(b"".join(part.tobytes() for part in words)).hexdigest()


def goal_record(
    rule: Rule | RangeRule | None, cut: Cut | None, terms: Terms, size: int
) -> Record | None:
    goal = terms.goal
    if cut is None or rule is None or goal is None:
        return None
    best = cut.best_risk
    return Record(
        name=goal.name,
        level=goal.level,
        met=cut.met,
        threshold=rule.threshold,
        positive=rule.positive if isinstance(rule, Rule) else None,
        best_level=best if best is None or goal.name == "max_error" else 1 - best,
        more_rows=cut.growth and int(np.ceil(round((cut.growth - 1) * size, 6))),
    )


def doubted(entry: Record) -> Record:
    """The same figure as a heuristic, for when its theorem's assumptions may not hold."""
    return Record(entry, kind="heuristic")


@dataclass(frozen=True)
class Draft:
    statements: tuple[Statement, ...]  # the error first, where there is one
    terms: Terms
    method: str  # the first statement's theorem
    facts: dict[str, Any]  # the certificate's fields that promise nothing
    data_hash: str
    headline: Statement
    samples: tuple[Any, ...]  # the outcomes counted, then each cautious one; None if it was empty
    superseded: tuple[Record, ...] = ()  # error bounds that a more cautious one replaced
    warnings: tuple[Record, ...] = ()

    def named(self, name: str) -> list[Statement]:
        """Those about all rows, not a subgroup."""
        return [s for s in self.statements if s.name == name and s.subgroup is None]

    def saying(self, *statements: Statement, **changes: Any) -> Self:
        return replace(self, statements=statements, headline=statements[0], **changes)

    def warned(self, *warnings: Record) -> Self:
        return replace(self, warnings=(*warnings, *self.warnings))

    def loosened(self, other: Self | None, method: str) -> Self:
        """Every limit raised to the other draft's, or to its worst. The larger still holds."""
        theirs = {s.key: s for s in other.statements} if other else {}
        statements = tuple(s.loosened(theirs.get(s.key)) for s in self.statements)
        head, first = self.headline, self.statements[0]
        head = head.loosened(other.headline if other else None)
        samples = (*self.samples, *(other.samples if other else [None]))
        raised = replace(self, statements=statements, headline=head, samples=samples)
        if statements[0] == first:
            return raised
        superseded = (*self.superseded, bound_entry(self.method, "heuristic", first.limit))
        return replace(raised, method=method, superseded=superseded)
