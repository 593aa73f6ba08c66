"""Where the marks of the capacity chart go. The page's template draws them.

Importing matplotlib for this one chart would take longer than most fits do.
"""

import math
from typing import Any

from surefit.report.sentences import Summary

LEFT, RIGHT, TOP, BOTTOM = 44, 408, 12, 200
_MOST_POINTS = 300


def capacity_chart(model: Summary) -> dict[str, Any] | None:
    rows = [
        row for row in model.get("selection", ()) if row.get("score", row.get("bound")) is not None
    ]
    if len(rows) < 2:
        return None
    if model["kind"] == "tree":
        spacing = {round(len(rows) ** (step / _MOST_POINTS)) for step in range(_MOST_POINTS + 1)}
        rows = [row for row in rows if row["n_leaves"] in spacing or row["chosen"]]
        last = rows[-1]["n_leaves"]
        places = [math.log(row["n_leaves"], last) for row in rows]
        marks = [m * 10**p for p in range(9) for m in ((1, 2, 5) if last <= 200 else (1,))]
        x_ticks = [(math.log(mark, last), f"{mark:,}") for mark in marks if mark <= last]
        scores, x_title = [row["bound"] for row in rows], "leaves"
    else:
        rows.sort(key=lambda row: (-row["training_error"], row["C"] or math.inf))
        places = [place / (len(rows) - 1) for place in range(len(rows))]
        x_ticks, scores = [], [row["score"] for row in rows]
        x_title = "candidates, from the loosest fit to the closest"

    errors = [row["training_error"] for row in rows]
    step = _round_step(max(*scores, *errors, 1e-9) / 4)
    n_steps = math.ceil(max(*scores, *errors, 1e-9) / step)

    def x(place: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * place, 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / (step * n_steps), 1)

    chosen = next(index for index, row in enumerate(rows) if row["chosen"])
    ruled_out = [p for p, row in zip(places, rows, strict=True) if not row.get("eligible", True)]
    return {
        "frame": (LEFT, RIGHT, TOP, BOTTOM),
        "scores": " ".join(f"{x(p)},{y(v)}" for p, v in zip(places, scores, strict=True)),
        "errors": " ".join(f"{x(p)},{y(v)}" for p, v in zip(places, errors, strict=True)),
        "chosen": (x(places[chosen]), y(scores[chosen])),
        "ruled_out_from": x(ruled_out[0]) if ruled_out else None,
        "x_ticks": [(x(place), text) for place, text in x_ticks],
        "y_ticks": [(y(step * k), f"{step * k:.3g}") for k in range(n_steps + 1)],
        "x_title": x_title,
    }


def _round_step(least: float) -> float:
    unit = 10.0 ** math.floor(math.log10(least))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
