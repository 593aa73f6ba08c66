"""Statements in plain words: what a rule promises, and what acting on it would mean."""

import math
from collections.abc import Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR

from surefit.certificate.figures import Figures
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
from surefit.numerics.results import Record

_CLAIMS = {
    "error": "the error on new rows{averaged} is at most {value}",
    "recall": "it catches at least {value} of new {label} rows{over}",
    "precision": "at least {value} of the new rows that it flags are {label}{over}",
    "answered_error": "at most {value} of the answers that it gives on new rows are wrong{over}",
    "coverage": "the predicted set holds the true class for at least {value} of new rows{over}",
    "auc": "the AUC on new rows is at least {value}",
}
HEADINGS = {
    "error": "wrong",
    "recall": "caught",
    "precision": "flags right",
    "flagged_share": "flagged",
    "answered_share": "answered",
    "answered_error": "answers wrong",
    "coverage": "covered",
    "width": "mean width",
    "mean_absolute_error": "mean error",
}
_AMOUNTS = ("cost", "width", "mean_absolute_error", "rmse")  # and any whose name ends so


def limit_text(statement: Record) -> str:
    """A guarantee's value, rounded so that it stays true."""
    value, is_floor = statement.value, statement.relation == ">="
    if statement.name == "auc":
        return f"{math.floor(value * 1000) / 1000:.3f}"
    if statement.name == "cost":
        return amount(value, ROUND_CEILING)
    return percent_down(value) if is_floor else percent_up(value)


def seen_text(statement: Record) -> str:
    if statement.observed is None:
        return "-"
    if statement.name.endswith(_AMOUNTS):
        return amount(statement.observed)
    return f"{statement.observed:.3f}" if statement.name == "auc" else percent(statement.observed)


def says_nothing(statement: Record) -> bool:
    if statement.kind != "guarantee":
        return True
    return statement.value <= 0 if statement.relation == ">=" else statement.value >= 1


def claim(c: Figures) -> str:
    """The headline's statement as a clause. A goal's is at its own level, met or not."""
    head, over = c.statements[0], ", averaged over groups" * (c.unit == "groups")
    value = exact_percent(c.goal.level) if c.goal else limit_text(head)
    if c.of_ranges:
        return _range_claim(c, value, over)
    label = quoted(head.get("label"))
    return _CLAIMS[head.name].format(
        value=value, label=label, over=over, averaged=over and f"{over},"
    )


def _range_claim(c: Figures, level: str, over: str) -> str:
    name = f"{quoted(c.provenance.target)} " if "target" in c.provenance else ""
    text, kind = (
        f"at least {level} of new {name}values{over and f'{over},'} fall in the",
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


def _seen(c: Figures, name: str) -> float:
    statement = c.statement(name)
    assert statement
    return statement.observed


def range_evidence(c: Figures) -> str:
    """What the certifying rows showed. The mean errors have no bound."""
    share, unit = seen_text(c.statements[0]), f"{c.n:,} {c.counted} {c.unit}"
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
        f"{amount(c.baseline_label)}, is off by {theirs}. These are estimates."
    )


def shortfall(c: Figures) -> str:
    """What to do about a goal that is not met."""
    assert c.goal
    best, more, parts = c.goal.best_level, c.goal.more_rows, []
    if best is not None and 0 < best < 1:
        level = percent_up(best) if c.goal.name == "max_error" else percent_down(best)
        parts.append(f"They would support a level of about {level}.")
    if more:
        rounded = int(float(f"{more:.2g}"))
        parts.append(f"The goal needs about {counted(rounded, f'more certifying {c.unit[:-1]}')}.")
    else:
        parts.append("More rows alone are unlikely to meet it: it needs a better model.")
    tries = f"To try another on these rows, pass --models-tried {c.provenance.models_tried + 1}."
    return " ".join([*parts, "These are estimates.", tries])


def consequences(c: Figures) -> str:
    """What the rule would do to new rows, by the certifying ones."""
    head = c.statements[0]
    if c.of_ranges:
        return range_evidence(c)
    if (answered := c.statement("answered_share")) is not None:
        return (
            f"It answers about {seen_text(answered)} of rows, at least {limit_text(answered)}, and "
            "leaves the rest to you. Answering all, it would get about "
            f"{percent(c.errors / c.n)} wrong."
        )
    if (width := c.statement("width")) is not None:
        return f"A set holds {width.observed:.2f} of the {len(c.per_class)} classes on average."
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
    text += f" It catches about {seen_text(caught)} of them." * (head.name == "precision")
    if c.goal and math.isfinite(c.goal.threshold):
        text += f" It flags a score of {amount(c.goal.threshold, ROUND_FLOOR, 4)} or more."
    return text


def ranking(c: Figures) -> list[str]:
    parts = []
    if auc := c.statement("auc"):
        limit = "an estimate" if auc.kind == "estimate" else f"and at least {limit_text(auc)}"
        limit = "" if auc is c.statements[0] else f", {limit}"
        parts.append(f"Its AUC for {quoted(auc.label)} is {seen_text(auc)} here{limit}.")
    if gap := c.statement("calibration_error"):
        parts.append(
            f"Its probabilities are off by about {100 * gap.value:.1f} points, an estimate."
        )
    return [" ".join(parts)] if parts else []


def subgroup_grids(c: Figures) -> Iterator[Grid]:
    """One for each column. A limit stands beside each figure that has one."""
    for column in dict.fromkeys(s.column for s in c.statements if "column" in s):
        own = [s for s in c.statements if s.get("column") == column]
        names = dict.fromkeys(s.name for s in own)
        limited = {s.name: s.relation for s in own if s.kind == "guarantee"}
        limited.pop("flagged_share", None)
        grid = [[printable(column), c.unit]]
        for name in names:
            limit = "at least" if limited.get(name) == ">=" else "at most"
            grid[0] += [HEADINGS[name], *[limit] * (name in limited)]
        for level in dict.fromkeys(s.level for s in own):
            found = {s.name: s for s in own if s.level == level}
            grid.append([printable(level), f"{next(iter(found.values())).n:,}"])
            for name, s in found.items():
                limit = "-" if says_nothing(s) else limit_text(s)
                grid[-1] += [seen_text(s), *[limit] * (name in limited)]
        yield grid


def statement_grid(c: Figures) -> Grid:
    grid = [["statement", "seen", c.unit, "guarantee"]]
    for s in c.statements:
        if "column" not in s:
            name = s.name + (f" of {quoted(s.label)}" if "label" in s else "")
            limit = "none" if says_nothing(s) else f"{s.relation} {limit_text(s)}"
            grid.append(
                [name, seen_text(s), f"{s.n:,}", "estimate" if s.kind == "estimate" else limit]
            )
    return grid
