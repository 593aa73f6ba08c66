"""Can a search shatter more points with a margin than the bound allows?"""

from typing import Any

import numpy as np

from surefit.bounds import margin_vc_dim, simplex_half_margin
from surefit.lab.experiments.outcome import Measurements, finding, table
from surefit.lab.experiments.shared import BLUE, ORANGE
from surefit.lab.margins import regular_simplex, shattering_margin, spread_points

_SIZES, _STARTS, _DIM = range(2, 8), 3, 8
_ROUNDING = 1e-9


def _search(n: int, rng: np.random.Generator) -> dict[str, float]:
    found = max(shattering_margin(spread_points(n, _DIM, rng)) for _ in range(_STARTS))
    return {
        "points": n,
        "searched_half_margin": found,
        "simplex_half_margin": shattering_margin(regular_simplex(n)),
        "closed_form": simplex_half_margin(n, 1.0),
        "margin_vc_dim": margin_vc_dim(1.0, found * (1 + _ROUNDING), _DIM),
        "without_ceiling": 1 + 1 / found**2,
    }


def run(rng: np.random.Generator) -> Measurements:
    columns = table(_search(n, rng) for n in _SIZES)
    found, triangle = columns["searched_half_margin"], _SIZES.index(3)
    shares = np.divide(found, columns["closed_form"])

    def draw(figure: Any) -> None:
        axes, widths = figure.subplots(), np.linspace(0.37, 1.05, 700)
        ceiling = margin_vc_dim(1.0, widths, _DIM)
        axes.plot(widths, ceiling, color=BLUE, label="bound: 1 + R²/margin², rounded up")
        axes.plot(widths, 1 + 1 / widths**2, "k:", label="not rounded up")
        axes.plot(columns["simplex_half_margin"], _SIZES, "ks", ms=9, mfc="none", label="simplex")
        axes.plot(found, _SIZES, "o", color=ORANGE, label="best found by search")
        axes.set(xlabel="half-margin, in a ball of radius R = 1", ylabel="points shattered")
        axes.legend()

    return Measurements(
        f"{_SIZES[0]} to {_SIZES[-1]} points in the unit ball of {_DIM} dimensions, moved from "
        f"{_STARTS} random starts so as to widen their narrowest split.",
        [
            finding(
                "No points are shattered with a wider margin than a regular simplex.",
                "Hush and Scovel 2001",
                f"The search reached {shares.min():.1%} to {shares.max():.1%} of its margin.",
                shares.max() <= 1 + _ROUNDING,
                "This is a theorem, so the computation is at fault.",
            ),
            finding(
                "At most ceil(R^2/margin^2) + 1 points are shattered with a margin.",
                "Vapnik 1998, Theorem 8.4",
                f"At the margins found for {_SIZES[0]} to {_SIZES[-1]} points, it allows "
                f"{', '.join(f'{h:g}' for h in columns['margin_vc_dim'])}.",
                np.all(np.less_equal(_SIZES, columns["margin_vc_dim"])),
                "This is a theorem, so the computation is at fault.",
            ),
            finding(
                "At most 1 + R^2/margin^2 points are.",
                "Mount 2015, equation 3",
                f"3 points were shattered where it allows "
                f"{columns['without_ceiling'][triangle]:.2f}.",
                np.all(np.less_equal(_SIZES, np.add(columns["without_ceiling"], _ROUNDING))),
                "An odd number of points cannot be halved, so the formula must be rounded up.",
            ),
        ],
        {"margins": columns},
        draw,
    )
