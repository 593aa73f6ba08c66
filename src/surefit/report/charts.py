"""What the report's charts show."""

from collections.abc import Iterator

from surefit.certificate.figures import Figures
from surefit.core.protocols import Candidates
from surefit.core.words import quoted
from surefit.report.chart import Axis, Chart, Series
from surefit.report.outlook import flag_shares


def of_scores(c: Figures) -> Iterator[Chart]:
    curves, label = c.curves, quoted(c.positive)
    if curves is None or c.of_ranges or c.counted != "held-out" or not curves.precision[-1]:
        return
    base = curves.precision[-1]
    gains = [
        Series("the model", "line", [0, *curves.flagged], [0, *curves.recall]),
        Series("no model", "plain", [0, 1], [0, 1]),
    ]
    trade = [
        Series("the model", "line", curves.recall, curves.precision),
        Series("no model", "plain", [0, 1], [base, base]),
    ]
    _, flagged, caught = flag_shares(c) if c.confusion else (0, 0, 0)
    if flagged:
        gains.append(Series("its cut", "chosen", [flagged], [caught / base]))
        trade.append(Series("its cut", "chosen", [caught / base], [caught / flagged]))
    caught_axis = Axis.of_shares(f"{quoted(c.positive, 20)} rows caught")
    caption = f"Work down from the highest score, and this is how fast you find the {label} rows."
    yield Chart("Gains", caption, Axis.of_shares("rows flagged"), caught_axis, gains)
    caption = "To catch more, you flag more rows in vain. Another cut needs its own certificate."
    right_axis = Axis.of_shares("flags that are right")
    yield Chart("Precision against recall", caption, caught_axis, right_axis, trade)
    if len(bins := curves.calibration) > 1:
        said, seen = [b.predicted for b in bins], [b.observed for b in bins]
        top = max(*said, *seen)
        x, y = Axis.of_shares("score", top), Axis.of_shares(f"{quoted(c.positive, 20)} rows", top)
        series = [
            Series("rows of like score", "marks", said, seen),
            Series("a perfect match", "plain", [0, x.high], [0, x.high]),
        ]
        caption = f"Near the line, a score can be read as the chance that a row is {label}."
        yield Chart("Calibration", caption, x, y, series)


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
