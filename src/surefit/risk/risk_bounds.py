"""From outcomes to the statements that they prove, in every way that the rows may be counted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np

from surefit.model.rules import BudgetFlag, Flag, LeastCost
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Floats, Indices, numbered
from surefit.numerics.errors import InputError
from surefit.numerics.results import Bound, Finding
from surefit.risk import gaps  # noqa: F401  (defining a risk lists it)
from surefit.risk.gains import ErrorGain, with_top_cut
from surefit.risk.goals import Request
from surefit.risk.outcomes import Outcomes
from surefit.risk.paired_comparison import Comparison, compare_with_rival
from surefit.risk.risks import RISKS, Auc, cost_matrix, leading_risk
from surefit.risk.statements import Bounder, Statement
from surefit.risk.thresholds import Cut, seeded_by
from surefit.risk.totals import TotalRatio

_LEAST_UNITS, _ENOUGH_UNITS = 20, 5000


@dataclass(frozen=True)
class Draft:
    """A certificate's statements, before it is issued."""

    outcomes: Outcomes  # under the rule that was chosen
    statements: tuple[Statement, ...]
    headline: Statement
    method: str  # the first statement's theorem
    comparison: Comparison | None = None
    superseded: tuple[Bound, ...] = ()  # error bounds that a more cautious one replaced
    counted: str = "held-out"
    findings: tuple[Finding, ...] = ()

    def named(self, name: str) -> list[Statement]:
        """Those about all rows, not a subgroup."""
        return [s for s in self.statements if s.name == name and s.column is None]

    def saying(self, *statements: Statement, **changes: Any) -> Self:
        return replace(self, statements=statements, headline=statements[0], **changes)

    def noting(self, *findings: Finding) -> Self:
        return replace(self, findings=(*findings, *self.findings))

    def withheld(self) -> Self:
        """The same figures, as estimates."""
        o = self.outcomes
        return replace(
            self,
            outcomes=replace(o, cut=o.cut and Cut(o.cut.threshold, False, printed=o.cut.printed)),
            statements=tuple(s.unproved() for s in self.statements),
            headline=self.headline.unproved(),
            comparison=None,
            superseded=(),
        )

    def loosened(self, other: Self | None, method: str) -> Self:
        """Every limit raised to the other draft's, or to its worst. The larger still holds."""
        theirs, first = {s.key: s for s in other.statements} if other else {}, self.statements[0]
        raised = replace(
            self,
            statements=tuple(s.loosened(theirs.get(s.key)) for s in self.statements),
            headline=self.headline.loosened(other.headline if other else None),
            comparison=self.comparison
            and self.comparison.loosened(other.comparison if other else None),
        )
        if raised.statements[0] == first:
            return raised
        superseded = (*self.superseded, Bound(self.method, "heuristic", first.limit))
        return replace(raised, method=method, superseded=superseded)


@dataclass(frozen=True)
class Subsample:
    """One way to count the certifying rows. The promise holds if any one way is right."""

    method: str = "{}"  # its theorem, in which {} is the first way's
    rows: Array | None = None  # a mask, or places
    groups: Indices | None = None  # for those rows, in place of their own
    # What to tell the user, given the draft before and after it was allowed for.
    finding: Callable[[Draft, Draft], Finding | None] = lambda *_: None
    share: float = 1.0  # of delta, if checks that read these rows chose it

    def of(self, o: Outcomes) -> Outcomes:
        o = o if self.rows is None else o.take(self.rows)
        o = o if self.share == 1 else replace(o, share=o.share * self.share)
        return o if self.groups is None else replace(o, groups=self.groups)

    def without(self, gone: Array) -> "Subsample":
        """`gone` marks rows among all."""
        kept = np.flatnonzero(~gone[slice(None) if self.rows is None else self.rows])
        return replace(
            Subsample(rows=kept).within(self),
            method=self.method,
            finding=self.finding,
            share=self.share,
        )

    def within(self, outer: "Subsample") -> "Subsample":
        """For one whose rows are numbered among those of `outer`."""
        own = slice(None) if self.rows is None else self.rows
        rows, groups = self.rows, self.groups
        if outer.rows is not None:
            rows = (np.flatnonzero(outer.rows) if outer.rows.dtype == bool else outer.rows)[own]
        if groups is None and outer.groups is not None:
            groups = outer.groups[own]
        return replace(self, rows=rows, groups=groups)


def prove(
    o: Outcomes,
    request: Request,
    ways: Sequence[Subsample] = (Subsample(),),
    guide: Outcomes | None = None,
    from_losses: Callable[[Outcomes], Sequence[Subsample]] = lambda _: (),
) -> Draft:
    """Chooses the rule so that it suits every way to count, and keeps the loosest of their bounds.

    The figures seen are the first way's. `from_losses` finds more ways within that one, from the
    mistakes of the first rule tried.
    """
    costs = None if request.costs is None else cost_matrix(request.costs, o.labels)
    o, (first, *others) = replace(o, costs=costs, anytime=request.anytime), ways
    origins = np.full(len(o), -1)
    rows = np.arange(len(o))[slice(None) if first.rows is None else first.rows]
    origins[rows] = np.arange(len(rows))
    o, goal = replace(o, origins=origins), request.goal
    has_budget = not goal and o.rival_scores is not None and isinstance(o.rule, BudgetFlag)
    if has_budget and o.anytime:  # the rival's cut would move as rows are added
        o, has_budget = replace(o, rival_scores=None), False
    if (has_budget or (goal and goal.is_fixed)) and guide is None:
        guide, gone = _part_of(o, next((way for way in ways if way.groups is not None), first))
        first, *others = (way.without(gone) for way in (first, *others))
        o = o if goal else _at_same_share(o, guide)
    o = with_top_cut(o, first.of(o)) if not request.chooses_rule else o
    ruled = _ruled(o, [first], request, guide)
    if others := [*others, *(each.within(first) for each in from_losses(first.of(ruled)))]:
        ruled = _ruled(o, [first, *others], request, guide)
    draft = count(first.of(ruled), request)
    for each in others:
        own = each.of(ruled)
        is_empty = not len(own) or (own.answers is None and own.labels and not Auc.applies(own))
        raised = draft.loosened(
            None if is_empty else count(own, request), each.method.format(draft.method)
        )
        draft = raised.noting(*filter(None, [each.finding(draft, raised)]))
    return draft


def _part_of(o: Outcomes, first: Subsample) -> tuple[Outcomes, Array]:
    """A random part of the first way's rows or groups, to settle a rule; and its mark on all."""
    own = first.of(o)
    _require_scores(own, "A goal needs scores")
    units = np.arange(len(own)) if own.groups is None else numbered(own.groups)
    if (size := units.max() + 1) < _LEAST_UNITS:
        raise InputError(
            f"A part of the rows must settle the rule. Give at least {_LEAST_UNITS} rows or groups."
        )
    order = np.lexsort(
        (own.truth, own.scores[:, own.focus])
    )  # so that the file's order does not matter
    turns = seeded_by(own.truth[order], own.scores[order]).permutation(size)
    turns = turns[np.argsort(order)] if own.groups is None else turns[units]
    guide = own.take(turns < min(size // 4, _ENOUGH_UNITS))
    return guide, np.isin(cast(Indices, o.origins), cast(Indices, guide.origins))


def _at_same_share(o: Outcomes, guide: Outcomes) -> Outcomes:
    """The rival flags as many of the guide's rows as the model does."""
    cut = np.quantile(cast(Floats, guide.rival_scores), 1 - guide.flagged.mean(), method="lower")
    return replace(o, rival=np.where(o.rival_scores > cut, o.focus, int(o.focus == 0)))


def _require_scores(o: Outcomes, need: str) -> None:
    if o.labels and o.scores is None:
        raise InputError(f"{need}, and there are none.")


def _ruled(
    o: Outcomes, ways: list[Subsample], request: Request, guide: Outcomes | None
) -> Outcomes:
    if not request.chooses_rule:
        return o
    if request.threshold is not None:
        _require_scores(o, "A threshold needs scores")
        return replace(o.under(Flag(request.threshold, o.positive)), share=1 / o.guesses, guesses=1)
    if request.goal:
        _require_scores(o, "A goal needs scores")
    else:
        _require_scores(
            o if o.probable else replace(o, scores=None), "Deciding by cost needs probabilities"
        )
        return o.under(LeastCost(o.costs))
    return request.goal.choose(o, [way.of(o) for way in ways], request, guide)


def count(o: Outcomes, request: Request) -> Draft:
    """The statements that these rows prove, if they are the independent draws."""
    if o.labels and o.answers is None:
        _require_rankable(o)
    plain, kinds = (
        Bounder(o.groups, request.delta * o.share, o.anytime),
        [k for k in RISKS.values() if k.applies(o)],
    )
    statements = []
    for family in (kind.family(o) for kind in kinds):
        statements += [risk.statement(o, plain.shared(len(family))) for risk in family]
    statements += TotalRatio.by_tenth(o, plain) if TotalRatio in kinds else []
    for by in o.by:
        found = []
        for code, level in enumerate(by.levels):
            for risk in (risk for kind in kinds for risk in kind.in_subgroups(o)):
                s = risk.statement(o, plain.shared(len(by.levels)), by.codes == code)
                s = s.replace(column=by.column, level=level)
                found.append(s.unproved() if code == by.pooled else s)
        found += [s for kind in kinds for s in kind.across(o, by, plain)]
        statements += [s.unproved() for s in found] if o.anytime else found  # rows may add levels
    risk = leading_risk(o)
    alone = [s for s in statements if s.name == risk.name and s.column is None]
    is_stated = [s.label for s in alone] == [risk.label] and not o.cut
    head = alone[0] if is_stated else risk.statement(o, plain)
    if o.cut and request.goal:  # the cut's own proof covers it
        head = head.replace(limit=request.goal.risk, proved=True) if o.cut.met else head.unproved()
    statements = [head if s.key == head.key and len(alone) == 1 else s for s in statements]
    has_rival = ErrorGain.applies(o) and not (request.goal or o.anytime)
    comparison = compare_with_rival(o, request) if has_rival else None
    return Draft(o, tuple(statements), head, _method(o), comparison)


def _method(o: Outcomes) -> str:
    if Auc.leads(o):
        return "auc_lower"
    if o.anytime or o.flags_at_own_cut:
        return "anytime_upper"
    if o.groups is not None:
        return "group_bet_upper"
    return "order_statistic" if o.cut and not o.labels else "binomial_upper"


def _require_rankable(o: Outcomes) -> None:
    if o.by or o.costs is not None or o.rival is not None or o.anytime:
        raise InputError(
            f"Subgroups, costs, a rival and {argument('anytime', True)} need answers, and scores "
            "alone have no cut. Give a goal, or the predicted labels too."
        )
    if not Auc.applies(o):
        raise InputError("Every row has the same label, so the scores have nothing to rank.")
