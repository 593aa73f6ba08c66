"""In plain words: a model against its rival, one subgroup against another, and totals."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from surefit.numerics.formatting import amount, exact_percent, percent, quoted
from surefit.risk.claims import interval_text, limit_text, seen_text
from surefit.risk.gaps import Gap
from surefit.risk.risks import RISKS
from surefit.risk.statements import Statement

if TYPE_CHECKING:
    from surefit.risk.certificate import Certificate

# In the order in which they lead, with the factor that they are shown by.
_GAINS = {
    "profit_gain": ("Its profit for each 1,000 rows", 1000),
    "recall_gain": ("On the same budget, its recall in points", 100),
    "auc_gain": ("Its AUC", 1),
    "error_gain": ("Its accuracy in points", 100),
    "absolute_error_gain": ("", 1),
}


def leading_gain(c: Certificate) -> Statement | None:
    """A cut can be moved, so two classes are compared by their scores where there are any."""
    hedges = c.headline.name in ("answered_error", "coverage")
    names = (name for name in _GAINS if not (hedges and name == "auc_gain"))
    return next(filter(None, map(c.statement, names)), None)


def rival_sentence(c: Certificate) -> str:
    if (gain := leading_gain(c)) is None or gain.observed is None:
        return ""
    subject, factor = _GAINS[gain.name]
    if not subject:
        side = "closer" if gain.observed >= 0 else "further off"
        return (
            f"On average, its predictions are {amount(abs(gain.observed))} {side} than its "
            "rival's: an estimate."
        )
    over = ", averaged over groups" if c.unit == "groups" else ""
    seen = f"{subject}, less the rival's{over}, is {amount(factor * gain.observed)} here"
    if not gain.proved:
        return f"{seen}: an estimate."
    verdict, confidence = (
        "These rows do not show which model is better",
        exact_percent(c.confidence),
    )
    if gain.value > 0 or (gain.least or 0) > 0:
        verdict = f"This model is {'better' if gain.value > 0 else 'worse'} than its rival"
    scaled = gain.replace(limit=factor * gain.limit, least=gain.least and factor * gain.least)
    if gain.least is None:
        return f"{verdict}. {seen}, and at least {limit_text(scaled)} with {confidence} confidence."
    return (
        f"{verdict}. {seen}, and lies {interval_text(scaled)}, each with {confidence} confidence."
    )


def gaps_of(c: Certificate, column: str) -> list[Statement]:
    return [s for s in c.statements if s.column == column and s.level is None]


def is_proved_gap(gap: Statement) -> bool:
    return gap.least is not None and gap.least > 0


def gap_sentences(c: Certificate, column: str) -> list[str]:
    """One for each gap that is proved, or else one that says how large they could be."""
    gaps, said = gaps_of(c, column), list[str]()
    for gap in filter(is_proved_gap, gaps):
        rate = cast(Gap, RISKS[gap.name]).rate.name
        own = (s for s in c.statements if (s.name, s.column) == (rate, column) and s.n and s.proved)
        low, *_, high = sorted(own, key=lambda s: s.observed)
        ends = (
            f"{seen_text(high)} for {quoted(high.level)}, against {seen_text(low)} for "
            f"{quoted(low.level)}"
        )
        lead = "" if said else f"A gap by {quoted(column)} is proved. "
        said.append(f"{lead}{_RATES[rate]} is {ends}. {_sized(gap)}")
    if gaps and not said:
        said.append(f"No gap by {quoted(column)} is proved. {' '.join(map(_sized, gaps))}")
    is_pooled = any(s.column == column and not s.proved and s.name == "error" for s in c.statements)
    return said + ["The small groups are left out of that."] * bool(
        gaps and is_pooled and not c.withheld
    )


_RATES = {
    "flagged_share": "The share flagged",
    "recall": "The recall",
    "false_alarm_rate": "The rate of false alarms",
}


def _sized(gap: Statement) -> str:
    subject = cast(Gap, RISKS[gap.name]).subject.capitalize()
    return f"{subject} is {f'about {seen_text(gap)}' if gap.least is None else interval_text(gap)}."


def totals(c: Certificate) -> list[str]:
    if not (ratio := c.statement("total_ratio")):
        return []
    limit = f", and at least {limit_text(ratio)}" if ratio.proved else ": an estimate"
    parts = [f"The actual total is {seen_text(ratio)} times the predicted one here{limit}."]
    if nonzero := c.statement("nonzero_coverage"):
        floor = "" if nonzero.says_nothing else f", and at least {limit_text(nonzero)}"
        parts.append(f"Of the values above zero, {seen_text(nonzero)} fell in their range{floor}.")
    gini, deviance = (
        cast(Statement, c.statement(name)).value for name in ("gini", "deviance_ratio")
    )
    parts.append(
        f"By estimate, its Gini is {gini:.2f}, and its deviance {percent(deviance)} of a "
        "constant's."
    )
    return [" ".join(parts)]
