"""Statements in plain words: what a rule promises, and what acting on it would mean."""

from __future__ import annotations

import math
from collections.abc import Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import TYPE_CHECKING

import numpy as np

from surefit.model.rules import NO_ANSWER
from surefit.numerics.arguments import argument
from surefit.numerics.formatting import (
    Grid,
    amount,
    counted,
    exact_percent,
    percent,
    percent_down,
    percent_up,
    printable,
    quoted,
)
from surefit.risk.risks import RISKS
from surefit.risk.statements import Statement

if TYPE_CHECKING:
    from surefit.risk.certificate import Certificate


def heading(name: str) -> str:
    return RISKS[name].heading or name.replace("_", " ")


def rounded_limit(name: str, value: float) -> str:
    """A guarantee's value, rounded so that it stays true."""
    risk = RISKS[name]
    if risk.is_gain:
        return amount(value, ROUND_FLOOR)
    if risk.is_share:
        return percent_down(value) if risk.is_floor else percent_up(value)
    return (
        f"{math.floor(value * 1000) / 1000:.3f}" if risk.is_floor else amount(value, ROUND_CEILING)
    )


def limit_text(statement: Statement) -> str:
    return rounded_limit(statement.name, statement.value)


def figure_text(name: str, value: float | None) -> str:
    if value is None:
        return "-"
    risk = RISKS[name]
    return percent(value) if risk.is_share else f"{value:.3f}" if name == "auc" else amount(value)


def interval_text(statement: Statement) -> str:
    """Rounded outwards."""
    low, high = statement.lower, statement.upper
    if RISKS[statement.name].is_share:
        return f"between {percent_down(low)} and {percent_up(high)}"
    return f"between {amount(low, ROUND_FLOOR)} and {amount(high, ROUND_CEILING)}"


def seen_text(statement: Statement) -> str:
    return figure_text(statement.name, statement.observed)


def claim(c: Certificate) -> str:
    """The headline's statement as a clause. A goal's is at its own level, met or not."""
    head, over = c.headline, ", averaged over groups" if c.unit == "groups" else ""
    is_level = c.goal and c.goal.name not in ("budget", "profit")
    value = exact_percent(c.goal.level) if c.goal and is_level else limit_text(head)
    scope = c.scope and f" {c.scope}"
    if c.of_ranges:
        return _range_claim(c, value, (scope and f" in rows{scope}") + (over and f"{over},"))
    words = {
        "scope": scope,
        "among": scope and f", among rows{scope}",
        "name": head.name.replace("_", " "),
        "limit": "at least" if head.is_floor else "at most",
    }
    words |= {"label": quoted(head.label), "over": over, "averaged": over and f"{over},"}
    if head.name == "profit":
        flags = c.provenance.amounts is not None
        words["acting"] = "acting on the rows that it flags earns" if flags else "its answers save"
        words["no_model"] = "flagging all of them or none" if flags else "the best single answer"
        words["amount"] = (
            f"at least {amount(1000 * head.value, ROUND_FLOOR)}" if head.limit < 0 else "anything"
        )
    text = RISKS[head.name].claim.format(value=value, **words)
    if c.goal and c.goal.name == "budget" and (lift := c.statement("lift")) and lift.value > 1:
        text += (
            f". With the same confidence, that is at least {limit_text(lift)} times as many as "
            "with no model"
        )
    return text


def top_claim(c: Certificate) -> str:
    """For a rare class and no goal: how well it ranks. Empty if that is not stated."""
    if not (top := c.statement("top_precision")) or top.says_nothing:
        return ""
    cut, usual = amount(float(top.against or 0), digits=4), percent(c.per_class[top.label].n / c.n)
    return (
        f"at least {limit_text(top)} of the new rows{c.scope and ' ' + c.scope} that it scores "
        f"highest are {quoted(top.label)}. Those are the {percent(top.n / c.n)} or so above "
        f"{cut}, and without a model {usual} would be"
    )


def _range_claim(c: Certificate, level: str, which: str) -> str:
    name = f"{quoted(c.provenance.target)} " if c.provenance.target else ""
    text, kind = (
        f"at least {level} of new {name}values{which} fall in the",
        c.provenance.ranges,
    )
    if kind == "given":
        margin = c.goal and c.goal.threshold and amount(c.goal.threshold, ROUND_CEILING)
        return f"{text} given range" + (f", widened by {margin} at each end" if margin else "")
    if c.goal and not c.goal.met:
        return f"{text} predicted range"
    if kind == "even" and c.goal:
        return f"{text} predicted range, which is ±{amount(c.goal.threshold, ROUND_CEILING)}"
    return f"{text} predicted range, which is typically ±{amount(_seen(c, 'median_width') / 2)}"


def _seen(c: Certificate, name: str) -> float:
    statement = c.statement(name)
    assert statement
    return statement.observed


def range_evidence(c: Certificate) -> str:
    """What the certifying rows showed. The mean errors have no bound."""
    share, unit = seen_text(c.headline), f"{c.n:,} {c.counted} {c.unit}"
    text = f"The ranges held {share} of the values in {unit}"
    text += f", and are {amount(_seen(c, 'width'))} wide on average."
    if not c.statement("rmse"):
        return text
    ours, theirs = (
        "{} (root mean square {})".format(
            *(amount(_seen(c, prefix + name)) for name in ("mean_absolute_error", "rmse"))
        )
        for prefix in ("", "baseline_")
    )
    return (
        f"{text} A prediction is off by {ours} on average. Always answering the median, "
        f"{amount(float(c.baseline_label))}, is off by {theirs}. These are estimates."
    )


def shortfall(c: Certificate) -> str:
    """What to do about a goal that is not met."""
    assert c.goal
    if any(warning.code == "no_positives" for warning in c.warnings):
        return f"No row has the positive class, {quoted(c.positive)}. The goal needs such rows."
    if c.goal.name in ("budget", "profit"):
        seen = c.headline.observed or 0
        return "More certifying rows may prove it." if seen > 0 else "It needs a better model."
    best, more, parts = c.goal.best_level, c.goal.more_rows, []
    if best is not None and 0 < best < 1:
        level = percent_up(best) if c.goal.name == "max_error" else percent_down(best)
        parts.append(f"They prove a level of {level}.")
    if more:
        rounded = int(float(f"{more:.2g}"))
        rows = counted(rounded, f"more certifying {c.unit[:-1]}")
        parts.append(f"The goal needs about {rows}, by estimate.")
    else:
        parts.append("More rows alone are unlikely to meet it: it needs a better model.")
    tries = (
        "To try another on these rows, pass "
        f"{argument('models_tried', c.provenance.models_tried + 1)}."
    )
    return " ".join([*parts, tries])


def consequences(c: Certificate) -> str:
    """What the rule would do to new rows, by the certifying ones."""
    head = c.headline
    if c.of_ranges:
        return range_evidence(c)
    if (answered := c.statement("answered_share")) is not None:
        floor = f" at least {limit_text(answered)}," if answered.proved else ""
        if NO_ANSWER in c.confusion:
            return (
                f"It answers about {seen_text(answered)} of rows,{floor} and leaves the rest empty."
            )
        return (
            f"It answers about {seen_text(answered)} of rows,{floor} and "
            "leaves the rest to you. Answering all, it would get about "
            f"{percent(c.errors / c.n)} wrong."
        )
    if (width := c.statement("width")) is not None:
        return f"A set holds {width.observed:.2f} of the {len(c.per_class)} classes on average."
    if head.name == "profit" and head.label is None:
        return f"Here they saved {amount(1000 * head.observed)} for each 1,000 {c.unit}."
    if head.label is None:
        return f"Here it was {seen_text(head)}, over {head.n:,} {c.unit}."
    flagged, label = c.statement("flagged_share"), head.label
    caught, right = c.statement("recall", label), c.statement("precision", label)
    if not (flagged and flagged.observed and right and caught):
        return "It flagged none of these rows."
    rows = sum(sum(answers.values()) for answers in c.confusion.values())
    share = percent(sum(c.confusion[label].values()) / rows)
    text = (
        f"It flags about {seen_text(flagged)} of all rows, and about {seen_text(right)} of those "
        f"are {quoted(label)}. Without a model, {share} would be."
    )
    if head.name != "recall":
        text += f" It catches about {seen_text(caught)} of them."
    if head.name == "profit":
        text += f" Here it earned {amount(1000 * head.observed)} for each 1,000 rows."
    if c.goal and c.goal.name == "budget" and flagged.proved:
        text += f" It flags at most {limit_text(flagged)} of rows."
    varies = any(isinstance(each, str) for each in c.provenance.amounts or ())
    if c.goal and abs(c.goal.threshold) < 1e300 and not varies:
        cut = c.goal.threshold if c.goal.printed is None else c.goal.printed
        shown = (
            np.format_float_positional(cut, trim="-")
            if c.goal.name not in ("budget", "profit")
            else f"about {amount(cut, digits=4)}"
        )
        text += f" It flags a score of {shown} or more."
    return text


def ranking(c: Certificate) -> list[str]:
    parts = []
    if auc := c.statement("auc"):
        limit = "an estimate" if auc.kind == "estimate" else f"and at least {limit_text(auc)}"
        limit = "" if auc is c.headline else f", {limit}"
        parts.append(f"Its AUC for {quoted(auc.label)} is {seen_text(auc)} here{limit}.")
    if gap := c.statement("calibration_error"):
        parts.append(
            f"Its probabilities are off by about {100 * gap.value:.1f} points, an estimate."
        )
    return [" ".join(parts)] if parts else []


def subgroup_grids(c: Certificate) -> Iterator[tuple[str, Grid]]:
    """One for each column. A limit stands beside each figure that has one."""
    for column in dict.fromkeys(s.column for s in c.statements if s.column is not None):
        own = [s for s in c.statements if s.column == column and s.level is not None]
        names = dict.fromkeys(s.name for s in own)
        limited = {s.name: s.relation for s in own if s.kind == "guarantee"}
        for name in ("flagged_share", "false_alarm_rate"):
            limited.pop(name, None)
        grid = [[printable(column), c.unit]]
        for name in names:
            limit = "at least" if limited.get(name) == ">=" else "at most"
            grid[0] += [heading(name), *([limit] if name in limited else [])]
        for level in dict.fromkeys(s.level for s in own):
            found = {s.name: s for s in own if s.level == level}
            grid.append([printable(level), f"{next(iter(found.values())).n:,}"])
            for name, s in found.items():
                limit = "-" if s.says_nothing else limit_text(s)
                grid[-1] += [seen_text(s), *([limit] if name in limited else [])]
        yield str(column), grid


def statement_grid(c: Certificate) -> Grid:
    grid = [["statement", "seen", c.unit, "guarantee"]]
    for s in c.statements:
        if s.column is None:
            name = s.name + (f" of {quoted(s.label)}" if s.label is not None else "")
            limit = "none" if s.says_nothing else f"{s.relation} {limit_text(s)}"
            grid.append(
                [name, seen_text(s), f"{s.n:,}", "estimate" if s.kind == "estimate" else limit]
            )
    return grid
