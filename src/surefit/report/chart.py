"""Where the marks of the capacity chart go. The page's template draws them.

Importing matplotlib for this one chart would take longer than most fits do.
"""

import math
from typing import Any

from surefit.core.protocols import Candidates

LEFT, RIGHT, TOP, BOTTOM = 44, 408, 12, 200


def capacity_chart(candidates: Candidates) -> dict[str, Any]:
    rows, places, scores = candidates.rows, candidates.places, candidates.scores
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
        "x_ticks": [(x(place), text) for place, text in candidates.ticks],
        "y_ticks": [(y(step * k), f"{step * k:.3g}") for k in range(n_steps + 1)],
        "x_title": candidates.title,
    }


def _round_step(least: float) -> float:
    unit = 10.0 ** math.floor(math.log10(least))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
