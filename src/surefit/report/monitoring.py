"""What monitoring found, in figures and in words."""

import sys
from dataclasses import dataclass
from typing import Any

from surefit.numerics.formatting import (
    Grid,
    Passage,
    as_text,
    counted,
    exact_percent,
    listed,
    percent,
    printable,
    quoted,
)
from surefit.numerics.results import Finding, Result, jsonable
from surefit.report.page import fill
from surefit.risk import claims
from surefit.risk.risks import RISKS
from surefit.validation.drift import Shift
from surefit.validation.sequential_test import Promise

_SHOWN_COLUMNS = 10


class Batch(Result, frozen=True):
    name: str
    rows: int
    n: int
    observed: Any
    drifted: bool


@dataclass(frozen=True, repr=False)
class Verdict:
    """The answer of `monitor`, whose docstring describes the attributes."""

    rows: int
    shifts: tuple[Shift, ...]
    scores: Shift | None
    promise: Promise | None
    batches: tuple[Batch, ...]
    warnings: tuple[Finding, ...]

    @property
    def columns(self) -> list[str]:
        return [entry.name for entry in self.shifts if entry.drifted]

    @property
    def drifted(self) -> bool:
        return bool(self.columns or (self.scores and self.scores.drifted))

    @property
    def refuted(self) -> bool:
        return bool(self.promise and self.promise.refuted_at)

    def to_dict(self) -> dict[str, Any]:
        """The verdict in JSON's types."""
        alarms = {"drifted": self.drifted, "refuted": self.refuted, "columns": self.columns}
        return jsonable(alarms | vars(self))

    def __repr__(self) -> str:
        return as_text([headline(self), *findings(self)])


def headline(verdict: Verdict) -> str:
    if verdict.refuted:
        drift = ", and the rows have drifted" if verdict.drifted else ""
        return f"The certificate's promise is refuted{drift}."
    if verdict.drifted:
        return "The rows have drifted, so the certificate may not apply."
    return f"No alarm in {counted(verdict.rows, 'row')}."


def findings(verdict: Verdict) -> list[Passage]:
    moved: list[Passage] = [shift_grid(verdict, only_drifted=True)] if verdict.drifted else []
    batches: list[Passage] = [batch_grid(verdict)] if len(verdict.batches) > 1 else []
    return [promise_text(verdict), drift_text(verdict), *moved, *batches]


def promise_text(verdict: Verdict) -> str:
    if (p := verdict.promise) is None:
        return "The certificate's headline promises nothing, so there is nothing to refute."
    promised = f"It was promised that {p.claim}."
    if p.n == 0:
        return f"{promised} No labelled row bears on that, so it was not tested."
    seen = f"{promised} Over {counted(p.n, counted_noun(p))}, the {subject(p)} is "
    seen += figure(p, p.observed)
    if not p.refuted_at:
        chance = ", but chance could still explain that" if falls_short(p, p.observed) else ""
        return f"{seen}{chance}. The promise is not refuted."
    lately = "" if falls_short(p, p.observed) else " But one stretch was far worse."
    return (
        f"{seen}.{lately} The promise was refuted at {p.refuted_at.where}. The chance that a kept "
        f"promise is ever refuted is at most {exact_percent(p.false_alarm_chance)}. Find out what "
        "changed, then fit or certify the model again."
    )


def subject(promise: Promise) -> str:
    return {"answered_error": "error", "auc": "AUC"}.get(
        promise.name, promise.name.replace("_", " ")
    )


def counted_noun(promise: Promise) -> str:
    """What the promise counts, in the singular."""
    if promise.unit != "rows":
        return promise.unit[:-1]
    return RISKS[promise.name].counted_noun.format(label=quoted(promise.label))


def figure(promise: Promise, value: float) -> str:
    return claims.figure_text(promise.name, value)


def limit_text(promise: Promise) -> str:
    return claims.rounded_limit(promise.name, promise.limit)


def falls_short(promise: Promise, value: float) -> bool:
    return bool(value < promise.limit if promise.relation == ">=" else value > promise.limit)


def drift_text(verdict: Verdict) -> str:
    v, parts = verdict, []
    if not (v.shifts or v.scores):
        return "There are no columns to watch for drift."
    if v.columns:
        verb = "looks" if len(v.columns) == 1 else "look"
        parts.append(f"{listed(v.columns, 5)} {verb} unlike the certified rows.")
    else:
        parts.append("No column has drifted." if v.shifts else "The columns cannot be watched.")
    if v.scores:
        parts.append(
            f"The model's {v.scores.name}s have {'' if v.scores.drifted else 'not '}drifted."
        )
    else:
        parts.append("The model holds no scores of held-out rows to compare with.")
    return " ".join(parts)


def shift_grid(verdict: Verdict, only_drifted: bool = False) -> Grid:
    scores = [verdict.scores.replace(name=f"(the {verdict.scores.name})")] if verdict.scores else []
    entries = [*scores, *verdict.shifts]
    if only_drifted:
        entries = [entry for entry in entries if entry.drifted][:_SHOWN_COLUMNS]
    return [
        ["column", "share that is", "certified", "now", "drifted"],
        *(
            [printable(e.name), e.question, percent(e.before), percent(e.now), _yes(e.drifted)]
            for e in entries
        ),
    ]


def batch_grid(verdict: Verdict) -> Grid:
    p = verdict.promise if verdict.promise and verdict.promise.n else None
    grid = [
        ["file", "rows", *([f"{counted_noun(p)}s counted", subject(p)] if p else []), "drifted"]
    ]
    for b in verdict.batches:
        seen = [f"{b.n:,}", figure(p, b.observed) if b.n else "-"] if p else []
        grid.append([printable(b.name), f"{b.rows:,}", *seen, _yes(b.drifted)])
    return grid


def _yes(holds: bool) -> str:
    return "yes" if holds else "no"


def render(verdict: Verdict, model: str, command: str) -> bytes:
    return fill(
        "watching.html", v=verdict, words=sys.modules[__name__], model=model, command=command
    )
