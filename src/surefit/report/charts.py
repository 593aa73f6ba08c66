"""What the report's charts show, and where their marks go. The page's template draws them.

Importing matplotlib for the report would take longer than most fits do.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from surefit.data.privacy import LEAST_ROWS, inner_range
from surefit.learners.base import SearchPath
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.formatting import quoted
from surefit.report.outlook import flag_shares
from surefit.risk.certificate import Certificate
from surefit.risk.ranking import RangeCurves, ScoreCurves

_UNITS = (1e9, 1e9, "bn"), (1e6, 1e6, "m"), (1e4, 1e3, "k")


def _plain(value: float) -> str:
    return np.format_float_positional(value + 0.0, 7, fractional=False, trim="-")


@dataclass(frozen=True)
class ChartAxis:
    title: str
    low: float = 0.0
    high: float = 1.0
    ticks: Sequence[tuple[float, str]] = ()

    @classmethod
    def over(cls, title: str, low: float, high: float, text: Callable[[float], str]) -> Self:
        """From a round number to a round number, in about four steps."""
        least = (high - low or abs(high) or 1.0) / 5
        unit = 10.0 ** math.floor(math.log10(least))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
        first = math.floor(low / step + 1e-9)
        marks = [step * k for k in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)]
        return cls(title, marks[0], marks[-1], [(mark, text(mark)) for mark in marks])

    @classmethod
    def of_shares(cls, title: str, high: float = 1.0) -> Self:
        return cls.over(title, 0, high, lambda share: f"{100 * share:.3g}%")

    @classmethod
    def of_amounts(cls, title: str, values: Any, wild: float = 0.005) -> Self:
        """A `wild` share at either end may be off the chart."""
        values = np.append(values[np.isfinite(values)], [] if np.isfinite(values).any() else [0])
        low, high = np.quantile(values, [wild, 1 - wild], method="nearest")
        size = max(abs(low), abs(high))
        unit, suffix = next(((u, s) for least, u, s in _UNITS if size >= least), (1, ""))
        return cls.over(title, low, high, lambda v: _plain(v / unit) + (suffix if v else ""))

    def place(self, values: Any, start: float, end: float) -> Any:
        """A value that is off the chart goes to its edge."""
        shares = np.clip((np.asarray(values, float) - self.low) / (self.high - self.low), 0, 1)
        return np.round(start + (end - start) * shares, 1)


@dataclass(frozen=True)
class Trace:
    name: str  # for the legend, which leaves out a series that has none
    look: str  # a class of the style sheet: line, dashed, plain, dots, misses, marks or chosen
    x: Any
    y: Any

    @property
    def is_joined(self) -> bool:
        return self.look in ("line", "dashed", "plain")


@dataclass(frozen=True)
class Chart:
    frame: ClassVar = 62, 342, 10, 210  # left, right, top and bottom

    title: str
    caption: str
    x: ChartAxis
    y: ChartAxis
    series: Sequence[Trace]

    def across(self, values: Any) -> Any:
        return self.x.place(values, *self.frame[:2])

    def up(self, values: Any) -> Any:
        return self.y.place(values, self.frame[3], self.frame[2])

    def path(self, series: Trace) -> str:
        """A dot is a line of no length with round ends."""
        points = [f"{x} {y}" for x, y in zip(self.across(series.x), self.up(series.y), strict=True)]
        return "M" + "L".join(points) if series.is_joined else "".join(f"M{p}h0" for p in points)


def of_scores(c: Certificate) -> Iterator[Chart]:
    curves = c.curves
    if not isinstance(curves, ScoreCurves) or c.counted != "held-out" or not curves.precision[-1]:
        return
    yield from _of_answers(c, curves) if curves.label is None else _of_flags(c, curves)
    if len(bins := curves.calibration) > 1:
        said, seen = [b.predicted for b in bins], [b.observed for b in bins]
        event = "right" if curves.label is None else quoted(curves.label, 20)
        x = ChartAxis.of_shares("score", max(*said, *seen))
        series = [
            Trace("rows of like score", "marks", said, seen),
            Trace("a perfect match", "plain", [0, x.high], [0, x.high]),
        ]
        caption = f"Near the line, a score can be read as the chance of being {event}."
        yield Chart("Calibration", caption, x, replace(x, title=f"share {event}"), series)


def _of_flags(c: Certificate, curves: ScoreCurves) -> Iterator[Chart]:
    base, label = curves.precision[-1], quoted(curves.label, 20)
    gains = [
        Trace("the model", "line", [0, *curves.flagged], [0, *curves.recall]),
        Trace("no model", "plain", [0, 1], [0, 1]),
    ]
    trade = [
        Trace("the model", "line", curves.recall, curves.precision),
        Trace("no model", "plain", [0, 1], [base, base]),
    ]
    _, flagged, caught = flag_shares(c, curves.label) if c.confusion else (0, 0, 0)
    if curves.rival:
        gains.insert(1, Trace("its rival", "dashed", *(np.append(0, v) for v in curves.rival)))
    if curves.profit:
        shares, means, (share, mean) = curves.profit
        series = [
            Trace("the model", "line", shares, 1000 * means),
            Trace("no model", "plain", [0, 1], [0, 1000 * means[-1]]),
            Trace("its rule", "chosen", [share], [1000 * mean]),
        ]
        y = ChartAxis.of_amounts("profit for each 1,000 rows", 1000 * np.append(means, mean), 0)
        caption = "Act on rows from the highest expected gain down, and this is what you earn."
        yield Chart("Profit", caption, ChartAxis.of_shares("rows flagged"), y, series)
    if c.headline.name == "precision" or c.statement("top_precision"):
        series = [
            Trace("the model", "line", curves.flagged, curves.precision),
            Trace("no model", "plain", [0, 1], [base, base]),
        ]
        if top := c.statement("top_precision"):
            series.append(Trace("the top tenth", "chosen", [top.n / c.n], [top.observed]))
        elif flagged:
            series.append(Trace("its cut", "chosen", [flagged], [caught / flagged]))
        x, y = map(ChartAxis.of_shares, ("rows flagged", "flags that are right"))
        yield Chart(
            "Precision", "The more rows you flag, the fewer of them are right.", x, y, series
        )
    if flagged:
        gains.append(Trace("its cut", "chosen", [flagged], [caught / base]))
        trade.append(Trace("its cut", "chosen", [caught / base], [caught / flagged]))
    recall, precision = map(ChartAxis.of_shares, (f"{label} rows caught", "flags that are right"))
    caption = f"Work down from the highest score, and this is how fast you find the {label} rows."
    yield Chart("Gains", caption, ChartAxis.of_shares("rows flagged"), recall, gains)
    caption = "To catch more, you flag more rows in vain. Another cut needs its own certificate."
    yield Chart("Precision against recall", caption, recall, precision, trade)


def _of_answers(c: Certificate, curves: ScoreCurves) -> Iterator[Chart]:
    errors = 1 - np.array(curves.precision)
    series = [Trace("the model", "line", curves.flagged, errors)]
    if (share := c.statement("answered_share")) and share.observed:
        series.append(Trace("its cut", "chosen", [share.observed], [c.headline.observed]))
    x, y = ChartAxis.of_shares("rows answered"), ChartAxis.of_shares("answers wrong", errors.max())
    caption = "Answer from the highest score down, and this is how the mistakes grow."
    yield Chart("Error against rows answered", caption, x, y, series)


def _pooled(said: Floats, true: Floats, sides: Array) -> tuple[Floats, Floats, Array]:
    """Means of neighbouring rows on one side of their ranges, so that no dot is anybody's row."""
    said, true = (np.clip(v, *inner_range(v) or (np.median(v),) * 2) for v in (said, true))
    dots = []
    for side in (-1, 0, 1):
        rows = np.flatnonzero(sides == side)
        if n_dots := len(rows) // LEAST_ROWS:
            for strip in np.array_split(rows[np.argsort(said[rows])], math.isqrt(n_dots)):
                strip = strip[np.argsort((true - said)[strip])]
                parts = np.array_split(strip, len(strip) // LEAST_ROWS)
                dots += [(said[part].mean(), true[part].mean(), side) for part in parts]
    x, y, outside = np.reshape(dots, (-1, 3)).T
    return x, y, outside != 0


def of_ranges(c: Certificate) -> Iterator[Chart]:
    if not isinstance(curves := c.curves, RangeCurves):
        return
    true, (low, high), given = curves.true, curves.ranges.T, curves.predicted is not None
    said = low / 2 + high / 2 if curves.predicted is None else curves.predicted
    name = "prediction" if given else "middle of the range"
    said, true, missed = _pooled(said, true, (true > high).astype(int) - (true < low))

    def dots(y: Floats) -> list[Trace]:
        inside = Trace("in its range", "dots", said[~missed], y[~missed])
        return [inside, Trace("outside", "misses", said[missed], y[missed])]

    if len(said) and np.isfinite(said).all():
        x = ChartAxis.of_amounts(name, np.append(said, true))
        series = [*dots(true), Trace("a perfect match", "plain", *[[x.low, x.high]] * 2)]
        caption = f"Each dot is the mean of {LEAST_ROWS} or more like rows. Extremes are drawn in."
        yield Chart("Predicted against true", caption, x, replace(x, title="true value"), series)
        x, y = (
            ChartAxis.of_amounts(name, said),
            ChartAxis.of_amounts(f"true value - {name}", true - said),
        )
        series = [*dots(true - said), Trace("", "plain", [x.low, x.high], [0, 0])]
        caption = "A slope or a bend shows where the model is too high or too low."
        yield Chart("Residuals", caption, x, y, series)
    widths, covered = curves.widths, curves.coverages
    if len(widths) > 1:
        x, level = (
            ChartAxis.of_amounts("width of the range", np.append(widths, 0), 0),
            c.headline.value,
        )
        series = [
            Trace("rows of like width", "marks", widths, covered),
            Trace("the promise, for all rows", "plain", [x.low, x.high], [level, level]),
        ]
        caption = "If the ranges widen where they should, narrow and wide ones hold alike."
        yield Chart("Coverage by width", caption, x, ChartAxis.of_shares("rows in range"), series)


def of_capacity(candidates: SearchPath) -> Chart:
    rows, places, scores = candidates.rows, candidates.places, candidates.scores
    errors = [row["training_error"] for row in rows]
    chosen = next(index for index, row in enumerate(rows) if row["chosen"])
    allowed = sum(row.get("eligible", True) for row in rows)
    series = [
        Trace("score", "line", places[:allowed], scores[:allowed]),
        Trace("training error", "dashed", places, errors),
        Trace("chosen", "chosen", [places[chosen]], [scores[chosen]]),
    ]
    caption = (
        "A more complex model always fits its training rows better. The score adds a price for "
        "complexity, and the lowest score wins."
    )
    if allowed < len(rows):
        series.append(Trace("ruled out", "plain", places[allowed - 1 :], scores[allowed - 1 :]))
        caption += " A size is ruled out if what it adds could be chance."
    x = ChartAxis(candidates.title, ticks=candidates.ticks)
    y = ChartAxis.over("", 0, max(*scores, *errors), "{:.3g}".format)
    return Chart("How its complexity was chosen", caption, x, y, series)
