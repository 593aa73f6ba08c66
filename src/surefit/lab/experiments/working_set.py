"""The margin theorem needs the points to be predicted. What holds without them?"""

import math
from itertools import product
from typing import Any

import numpy as np

from surefit.bounds import rademacher_margin_upper
from surefit.lab.experiments.outcome import Measurements, finding, table
from surefit.lab.experiments.shared import BLUE, DELTA, ORANGE, error, scatter_classes
from surefit.lab.margins import hull_distance
from surefit.learners.svm.estimator import SRMSVC
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.formatting import bound_text, percent

_LABELLED = np.array([(2.0, 1), (2, -1), (-2, 1), (-2, -1)])
_LABELS = _LABELLED[:, 0] > 0
_WORKING_SETS: dict[str, list[tuple[int, int]]] = {
    "no working set": [],
    "two points": [(-1, 0), (1, 0)],
    "a column": [(0, -1), (0, 0), (0, 1)],
    "one point": [(0, 0)],
}
_SIZES, _NEW_ROWS, _OFFSET = (30, 100, 300, 1000, 3000, 10_000), 100_000, 2.5


def _widest(working: list[tuple[int, int]]) -> tuple[float, list[SRMSVC]]:
    """The widest half-margin over all labellings of the working points, and each SVM with it."""
    X = np.vstack([_LABELLED, *working])
    guesses = product((False, True), repeat=len(working))
    labellings = [np.array([*_LABELS, *guess]) for guess in guesses]
    widths = [hull_distance(X[y], X[~y]) / 2 for y in labellings]
    return max(widths), [
        SRMSVC(kernel="linear", C=math.inf, loss="hinge", tol=1e-6).fit(X, y)
        for y, width in zip(labellings, widths, strict=True)
        if math.isclose(width, max(widths))
    ]


def _clouds(n: int, rng: np.random.Generator) -> tuple[Floats, Array]:
    y = rng.random(n) < 0.5
    return rng.normal(size=(n, 2)) + np.outer(2 * y - 1, (_OFFSET, 0)), y


def _on_new_rows(n: int, rng: np.random.Generator) -> dict[str, float]:
    (X, y), (X_new, y_new) = _clouds(n, rng), _clouds(_NEW_ROWS, rng)
    model = SRMSVC(kernel="linear", C=1, loss="hinge").fit(X, y)
    length = math.hypot(*model.coef_[0], model.intercept_[0])
    margins = (2 * y - 1) * model.decision_function(X) / length / np.sqrt((X**2).sum(axis=1) + 1)
    return {
        "n": n,
        "new_rows_inside_margin": float(np.mean(np.abs(model.decision_function(X_new)) < 1)),
        "test_error": error(model, X_new, y_new),
        "rademacher_margin_upper": rademacher_margin_upper(margins, DELTA),
    }


def run(rng: np.random.Generator) -> Measurements:
    optima = {name: _widest(working) for name, working in _WORKING_SETS.items()}
    alone, narrowed, column, single = optima.values()
    fresh = table(_on_new_rows(n, rng) for n in _SIZES)
    ceilings, errors = fresh["rademacher_margin_upper"], fresh["test_error"]

    def draw(figure: Any) -> None:
        panels = figure.subplot_mosaic("abee;cdee")
        for key, (name, (width, models)) in zip("abcd", optima.items(), strict=True):
            axes, heights = panels[key], np.array([-1.6, 1.6])
            for model, color in zip(models, ("tab:green", "tab:purple"), strict=False):
                (across, up), bias = model.coef_[0], model.intercept_[0]
                line = -(bias + up * heights) / across
                band = line - 1 / across, line + 1 / across
                axes.fill_betweenx(heights, *band, color=color, alpha=0.15)
                axes.plot(line, heights, color=color)
            scatter_classes(axes, _LABELLED, _LABELS, size=25)
            axes.scatter(*np.reshape(_WORKING_SETS[name], (-1, 2)).T, color="k", marker="x")
            axes.set(title=f"{name}: half-margin {width:g}", xlim=(-2.6, 2.6), ylim=heights)
        axes = panels["e"]
        axes.loglog(_SIZES, ceilings, "o-", color=BLUE, label="Rademacher margin guarantee")
        inside = fresh["new_rows_inside_margin"]
        axes.loglog(_SIZES, inside, "k:", label="new rows inside the margin")
        axes.loglog(_SIZES, errors, "o-", color=ORANGE, label="test error")
        axes.set(title="what does hold for new rows", xlabel="training rows")
        axes.legend(loc="upper right")

    return Measurements(
        "Four labelled points at (+-2, +-1), with the hard margin maximised over every labelling "
        "of the working points. Then a linear SVM with C = 1 on two Gaussian clouds, tested on "
        f"{_NEW_ROWS:,} new rows.",
        [
            finding(
                "The points to be predicted narrow the margin.",
                "Mount 2015, Figs. 6-7",
                f"The half-margin is {alone[0]:g} alone, and {narrowed[0]:g} with two more points.",
                narrowed[0] < alone[0],
                "The working points lie outside the gap.",
            ),
            finding(
                "With a working set, the widest separator need not be unique.",
                "Mount 2015, Figs. 8-9",
                f"A column of points gives {len(column[1])} optima, and one point "
                f"{len(single[1])}.",
                min(len(column[1]), len(single[1])) > 1,
                "One labelling of the working points is wider than the others.",
            ),
            finding(
                "A bound on the distribution of margins holds for new rows, with no working set.",
                "Koltchinskii and Panchenko 2002",
                f"At {_SIZES[-1]:,} rows it is {bound_text(ceilings[-1])}, for a test error of "
                f"{percent(errors[-1])}, although {percent(fresh['new_rows_inside_margin'][-1])} "
                "of new rows fall inside the margin.",
                np.all(np.greater_equal(ceilings, errors)),
                "A 95% guarantee may fail for one sample in twenty.",
            ),
        ],
        {
            "optima": table(
                {"working_set": name, "half_margin": width, "optima": len(models)}
                for name, (width, models) in optima.items()
            ),
            "new-rows": fresh,
        },
        draw,
    )
