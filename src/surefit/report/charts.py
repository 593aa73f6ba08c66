"""What the report's charts show."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from surefit.certificate.figures import Figures
from surefit.learners.base import Candidates
from surefit.numerics.arrays import Floats
from surefit.numerics.formatting import quoted
from surefit.numerics.results import Record
from surefit.report.chart import Axis, Chart, Series
from surefit.report.outlook import flag_shares


def of_scores(c: Figures) -> Iterator[Chart]:
    curves = c.curves
    if curves is None or c.counted != "held-out" or not curves.precision[-1]:
        return
    yield from _of_answers(c, curves) if curves.label is None else _of_flags(c, curves)
    if len(bins := curves.calibration) > 1:
        said, seen = [b.predicted for b in bins], [b.observed for b in bins]
        event = "right" if curves.label is None else quoted(curves.label, 20)
        x = Axis.of_shares("score", max(*said, *seen))
        series = [
            Series("rows of like score", "marks", said, seen),
            Series("a perfect match", "plain", [0, x.high], [0, x.high]),
        ]
        caption = f"Near the line, a score can be read as the chance of being {event}."
        yield Chart("Calibration", caption, x, replace(x, title=f"share {event}"), series)


def _of_flags(c: Figures, curves: Record) -> Iterator[Chart]:
    base, label = curves.precision[-1], quoted(curves.label, 20)
    gains = [
        Series("the model", "line", [0, *curves.flagged], [0, *curves.recall]),
        Series("no model", "plain", [0, 1], [0, 1]),
    ]
    trade = [
        Series("the model", "line", curves.recall, curves.precision),
        Series("no model", "plain", [0, 1], [base, base]),
    ]
    _, flagged, caught = flag_shares(c, curves.label) if c.confusion else (0, 0, 0)
    if flagged:
        gains.append(Series("its cut", "chosen", [flagged], [caught / base]))
        trade.append(Series("its cut", "chosen", [caught / base], [caught / flagged]))
    recall, precision = map(Axis.of_shares, (f"{label} rows caught", "flags that are right"))
    caption = f"Work down from the highest score, and this is how fast you find the {label} rows."
    yield Chart("Gains", caption, Axis.of_shares("rows flagged"), recall, gains)
    caption = "To catch more, you flag more rows in vain. Another cut needs its own certificate."
    yield Chart("Precision against recall", caption, recall, precision, trade)


def _of_answers(c: Figures, curves: Record) -> Iterator[Chart]:
    errors = 1 - np.array(curves.precision)
    series = [Series("the model", "line", curves.flagged, errors)]
    if (share := c.statement("answered_share")) and share.observed:
        series.append(Series("its cut", "chosen", [share.observed], [c.statements[0].observed]))
    x, y = Axis.of_shares("rows answered"), Axis.of_shares("answers wrong", errors.max())
    caption = "Answer from the highest score down, and this is how the mistakes grow."
    yield Chart("Error against rows answered", caption, x, y, series)


def of_ranges(c: Figures) -> Iterator[Chart]:
    if c.curves is None:
        return
    true, low, high = (np.array(c.curves[name]) for name in ("true", "low", "high"))
    given = c.curves.predicted is not None
    said = np.array(c.curves.predicted) if given else low / 2 + high / 2
    name, missed = "prediction" if given else "middle of the range", (true < low) | (true > high)

    def dots(y: Floats) -> list[Series]:
        inside = Series("in its range", "dots", said[~missed], y[~missed])
        return [inside, Series("outside", "misses", said[missed], y[missed])]

    if np.isfinite(said).all():
        x = Axis.of_amounts(name, np.append(said, true))
        series = [*dots(true), Series("a perfect match", "plain", *[[x.low, x.high]] * 2)]
        caption = "Each dot is a row. A far one is drawn at the edge."
        yield Chart("Predicted against true", caption, x, replace(x, title="true value"), series)
        x, y = Axis.of_amounts(name, said), Axis.of_amounts(f"true value - {name}", true - said)
        series = [*dots(true - said), Series("", "plain", [x.low, x.high], [0, 0])]
        caption = "A slope or a bend shows where the model is too high or too low."
        yield Chart("Residuals", caption, x, y, series)
    if len(bins := c.curves.by_width) > 1:
        widths, covered = np.array([[b.width, b.coverage] for b in bins]).T
        x, level = (
            Axis.of_amounts("width of the range", np.append(widths, 0), 0),
            c.statements[0].value,
        )
        series = [
            Series("rows of like width", "marks", widths, covered),
            Series("the promise, for all rows", "plain", [x.low, x.high], [level, level]),
        ]
        caption = "If the ranges widen where they should, narrow and wide ones hold alike."
        yield Chart("Coverage by width", caption, x, Axis.of_shares("rows in range"), series)


def of_capacity(candidates: Candidates) -> Chart:
    rows, places, scores = candidates.rows, candidates.places, candidates.scores
    errors = [row["training_error"] for row in rows]
    chosen = next(index for index, row in enumerate(rows) if row["chosen"])
    allowed = sum(row.get("eligible", True) for row in rows)
    series = [
        Series("score", "line", places[:allowed], scores[:allowed]),
        Series("training error", "dashed", places, errors),
        Series("chosen", "chosen", [places[chosen]], [scores[chosen]]),
    ]
    caption = (
        "A more complex model always fits its training rows better. The score adds a price for "
        "complexity, and the lowest score wins."
    )
    if allowed < len(rows):
        series.append(Series("ruled out", "plain", places[allowed - 1 :], scores[allowed - 1 :]))
        caption += " A size is ruled out if what it adds could be chance."
    x = Axis(candidates.title, ticks=candidates.ticks)
    y = Axis.over("", 0, max(*scores, *errors), "{:.3g}".format)
    return Chart("How its complexity was chosen", caption, x, y, series)
