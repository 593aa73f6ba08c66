"""A manager's questions: what would it do to 1,000 new rows, and is that better than no model?"""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_FLOOR
from typing import Any, NamedTuple

import numpy as np

from surefit.numerics.formatting import amount, counted, percent, percent_up, quoted
from surefit.risk import claims, wording
from surefit.risk.certificate import Certificate
from surefit.risk.ranking import ScoreCurves

ROWS, _DOTS_DOWN = 1000, 20
_COMPARED = [
    ("profit", "Earned for each 1,000 rows, beyond no model", 1),
    ("recall", "Caught, on the same budget", 1),
    ("auc", "AUC", 1),
    ("error", "Answers that are wrong", -1),
    ("mean_absolute_error", "The mean error of a prediction", -1),
]


class Part(NamedTuple):
    share: float
    text: str
    colour: str


class Bar(NamedTuple):
    label: str
    size: float
    text: str
    colour: str = "blue"


@dataclass(frozen=True)
class Outlook:
    parts: list[Part]
    verdict: str  # against no model
    measure: str  # what the bars show
    bars: list[Bar]

    def counts(self) -> list[int]:
        """Rounded so that they add up."""
        exact = ROWS * np.array([part.share for part in self.parts])
        counts = np.floor(exact).astype(int)
        counts[np.argsort(counts - exact, kind="stable")[: ROWS - counts.sum()]] += 1
        return counts.tolist()

    def dots(self) -> Iterator[str]:
        """For each part, an SVG path down the columns of dots that it fills."""
        start = 0
        for count in self.counts():
            columns, places = np.divmod(np.arange(start, start := start + count), _DOTS_DOWN)
            yield "".join(
                f"M{column} {places[columns == column][0]}v{np.sum(columns == column) - 0.9}"
                for column in np.unique(columns)
            )


def outlook(c: Certificate) -> Outlook | None:
    name = c.headline.name
    if c.of_ranges:
        return _ranges(c)
    if name == "auc":
        return _ranked(c) if c.curves else None
    if c.counted != "held-out":
        return None if c.withheld else _guaranteed(c)
    views = {"error": _answers, "answered_error": _some_answers, "coverage": _sets}
    views |= {"recall": _flags, "precision": _flags, "profit": _profit}
    return views[name](c) if name in views else None


def _share_bar(label: str, share: float, colour: str = "blue") -> Bar:
    return Bar(label, share, percent(share), colour)


def _true_shares(c: Certificate) -> dict[object, float]:
    sizes = {label: sum(answers.values()) for label, answers in c.confusion.items()}
    return {label: size / sum(sizes.values()) for label, size in sizes.items()}


def _flag_parts(label: Any, positive: float, flagged: float, caught: float) -> list[Part]:
    name = quoted(label)
    return [
        Part(caught, f"are {name}, and flagged", "blue"),
        Part(flagged - caught, "are flagged in vain", "pale"),
        Part(positive - caught, f"are {name}, and missed", "orange"),
        Part(1 - positive - flagged + caught, "are rightly left alone", "faint"),
    ]


def flag_shares(c: Certificate, label: Any) -> tuple[float, float, float]:
    """Of all rows: those of that class, those flagged, and those that are both."""
    rows = sum(sum(answers.values()) for answers in c.confusion.values())
    flagged = sum(answers[label] for answers in c.confusion.values())
    return _true_shares(c)[label], flagged / rows, c.confusion[label][label] / rows


def _flagging(label: Any, positive: float, flagged: float, caught: float) -> Outlook:
    parts, verdict = _flag_parts(label, positive, flagged, caught), "It catches none of them."
    if caught:
        at_random = round(ROWS * caught / positive)
        verdict = (
            f"It flags {counted(round(ROWS * flagged), 'row')} in 1,000. To catch as many "
            f"{quoted(label)} rows with no model, you would flag {at_random:,}."
        )
    bars = [
        _share_bar("The model", caught / flagged if flagged else 0),
        _share_bar("No model", positive, "grey"),
    ]
    return Outlook(parts, verdict, f"Flagged rows that are {quoted(label)}", bars)


def _flags(c: Certificate) -> Outlook:
    return _flagging(c.positive, *flag_shares(c, c.positive))


def _profit(c: Certificate) -> Outlook:
    """Against the best rule with no model, which is put at 0."""
    head, error = c.headline, c.errors / c.n
    parts = _flags(c).parts if c.positive is not None else _right_or_wrong(error)
    sizes = {"Seen in the test": (head.observed, "blue")}
    sizes |= {"Promised at least": (head.value, "pale")} if head.proved else {}
    bars = [
        Bar(k, max(v, 0), amount(ROWS * v, ROUND_FLOOR), colour) for k, (v, colour) in sizes.items()
    ]
    return Outlook(
        parts, claims.consequences(c), "Earned for each 1,000 rows, beyond no model", bars
    )


def side_by_side(c: Certificate, data: dict[str, Any]) -> list[tuple[str, list[Bar]]]:
    """The model and its rival, by each measure that both have."""
    names, found = (data.get("name") or "This model", data.get("rival") or "Its rival"), []
    for own, title, sign in _COMPARED:
        gain = c.statement({"mean_absolute_error": "absolute_error"}.get(own, own) + "_gain")
        if gain and gain.n and (ours := c.statement(own, c.positive)) and ours.n:
            factor = ROWS if own == "profit" else 1
            figures = factor * ours.observed, factor * (ours.observed - sign * gain.observed)
            texts = (claims.figure_text(own, figure) for figure in figures)
            found.append(
                (title, list(map(Bar, names, np.maximum(figures, 0), texts, ("blue", "grey"))))
            )
    return found


def _ranked(c: Certificate) -> Outlook:
    """Scores with no cut, as if one flagged as many rows as have the class."""
    assert isinstance(c.curves, ScoreCurves)
    positive = c.curves.precision[-1]
    cut = np.abs(np.subtract(c.curves.flagged, positive)).argmin()
    return _flagging(c.positive, positive, c.curves.flagged[cut], c.curves.recall[cut] * positive)


def _right_or_wrong(error: float, how: str = "") -> list[Part]:
    return [
        Part(1 - error, f"get the right answer{how and ', at least'}", "blue"),
        Part(error, f"get a wrong answer{how}", "orange"),
    ]


def _against_one_answer(c: Certificate, parts: list[Part], verdict: str, *bars: Bar) -> Outlook:
    always = _share_bar(f"Always {quoted(c.baseline_label)}", c.baseline_error or 0, "grey")
    return Outlook(parts, verdict, "Answers that are wrong", [*bars, always])


def _promised_error(c: Certificate) -> Bar:
    return Bar("Promised at most", c.error_bound, percent_up(c.error_bound), "pale")


def _answers(c: Certificate) -> Outlook:
    error = c.errors / c.n
    parts = _flags(c).parts if len(c.per_class) == 2 else _right_or_wrong(error)
    bars = [_share_bar("The model", error), *([] if c.withheld else [_promised_error(c)])]
    return _against_one_answer(c, parts, wording.evidence(c), *bars)


def _guaranteed(c: Certificate) -> Outlook:
    """Training rows flatter, so only the guarantee speaks of new ones."""
    parts = _right_or_wrong(np.ceil(ROWS * min(c.error_bound, 1)) / ROWS, ", at most")
    verdict = " ".join([wording.evidence(c), *wording.estimates(c)])
    return _against_one_answer(c, parts, verdict, _promised_error(c))


def _some_answers(c: Certificate) -> Outlook:
    share, wrong = c.statement("answered_share"), c.headline.observed or 0.0
    assert share
    parts = [
        Part(share.observed * (1 - wrong), "get the right answer", "blue"),
        Part(share.observed * wrong, "get a wrong answer", "orange"),
        Part(1 - share.observed, "get no answer, and are left to you", "faint"),
    ]
    bars = _share_bar("The model", wrong), _share_bar("If it answered all", c.errors / c.n, "pale")
    return _against_one_answer(c, parts, claims.consequences(c), *bars)


def _sets(c: Certificate) -> Outlook:
    covered, width = c.headline.observed, c.statement("width")
    assert width
    parts = [
        Part(covered, "get a set that holds their class", "blue"),
        Part(1 - covered, "get a set that misses it", "orange"),
    ]
    commonest = np.cumsum(sorted(_true_shares(c).values(), reverse=True))
    needed = int(np.sum(commonest < covered - 1e-9)) + 1
    verdict = (
        f"{claims.consequences(c)} To be right as often with no model, you would always name "
        f"{counted(needed, 'class', 'classes')}."
    )
    bars = [
        Bar("The model", width.observed, f"{width.observed:.2f}"),
        Bar("No model", needed, f"{needed:,}", "grey"),
    ]
    return Outlook(parts, verdict, "Classes in a set", bars)


def _ranges(c: Certificate) -> Outlook:
    covered = c.headline.observed
    parts = [
        Part(covered, "fall in their range", "blue"),
        Part(1 - covered, "fall outside", "orange"),
    ]
    errors = (
        ("The model", c.statement("mean_absolute_error"), "blue"),
        ("Always the median", c.statement("baseline_mean_absolute_error"), "grey"),
    )
    bars = [Bar(label, s.observed, amount(s.observed), colour) for label, s, colour in errors if s]
    return Outlook(parts, claims.consequences(c), "The mean error of a prediction", bars)
