"""Does the number of labellings stop doubling at the VC dimension?"""

from typing import Any

import numpy as np

from surefit.bounds import sauer_shelah
from surefit.lab.axis_classes import Intervals, Rectangles
from surefit.lab.dimension import vc_dimension
from surefit.lab.experiments.outcome import Measurements, Table, finding
from surefit.lab.experiments.shared import BLUE, ORANGE
from surefit.lab.growth import growth_function
from surefit.lab.linear_classes import ConvexPolygons, Hyperplanes
from surefit.lab.shattering import traces

_POINTS = 10


def run(rng: np.random.Generator) -> Measurements:
    sizes, circle = list(range(_POINTS + 1)), ConvexPolygons().points(_POINTS)
    scattered = np.column_stack([rng.permutation(_POINTS - 4) - 2.5 for _ in range(2)])
    families = {
        "intervals": traces(Intervals(), range(_POINTS)),
        "half_planes": traces(Hyperplanes(2), circle),
        "rectangles": traces(Rectangles(2), [*(3 * np.array(Rectangles(2).points(4))), *scattered]),
        "convex_polygons": traces(ConvexPolygons(), circle),
    }
    dimensions = {name: int(vc_dimension(family)) for name, family in families.items()}
    counts = {name: list(map(int, growth_function(family))) for name, family in families.items()}
    ceilings = {name: [sauer_shelah(n, h) for n in sizes] for name, h in dimensions.items()}
    columns: Table = {"n": sizes, "all_labellings": [2**n for n in sizes]}
    for name in families:
        columns |= {name: counts[name], f"{name}_sauer_shelah": ceilings[name]}

    def draw(figure: Any) -> None:
        panels = figure.subplots(1, len(families), sharey=True)
        for axes, name in zip(panels, families, strict=True):
            axes.semilogy(sizes, columns["all_labellings"], "k:", label="2^n", zorder=3)
            axes.semilogy(sizes, ceilings[name], color=BLUE, label="Sauer-Shelah")
            axes.semilogy(sizes, counts[name], "o", color=ORANGE, label="counted")
            title = f"{name.replace('_', ' ')}\nshatter {dimensions[name]} of these points"
            axes.set(title=title, xlabel="points, n")
        panels[0].set_ylabel("labellings")
        panels[0].legend()

    return Measurements(
        f"Every labelling of {_POINTS} points is decided in exact arithmetic, and the most on any "
        "n of them are counted. Other points may give rectangles more.",
        [
            finding(
                "A class of VC dimension h has at most C(n, 0) + ... + C(n, h) labellings.",
                "Sauer 1972; Shelah 1972",
                f"Of {2**_POINTS:,} labellings, "
                + "; ".join(
                    f"{name.replace('_', ' ')} have {counts[name][-1]:,} (bound "
                    f"{ceilings[name][-1]:,})"
                    for name in families
                )
                + ".",
                all(np.all(np.less_equal(counts[name], ceilings[name])) for name in families),
                "This is a theorem, so the count is at fault.",
            ),
            finding(
                "Intervals meet the bound exactly.",
                "n(n + 1)/2 + 1, by choosing the two ends",
                f"They have {', '.join(map(str, counts['intervals']))} labellings.",
                counts["intervals"] == ceilings["intervals"],
                "This is a theorem, so the count is at fault.",
            ),
        ],
        {"counts": columns},
        draw,
    )
