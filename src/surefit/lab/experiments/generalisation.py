"""Experiments on generalisation: the growth function, sample sizes and selection bias."""

import math
from typing import Any

import numpy as np

from surefit import bounds
from surefit.lab.classes import Intervals, Rectangles
from surefit.lab.dimension import growth_function, vc_dimension
from surefit.lab.experiments.outcome import (
    BLUE,
    DELTA,
    ORANGE,
    Columns,
    Measurements,
    error,
    replication,
    table,
)
from surefit.lab.hyperplanes import ConvexPolygons, Hyperplanes
from surefit.lab.shattering import traces
from surefit.learners.svm.estimator import SRMSVC
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.formatting import percent

_POINTS = 10

_EPSILONS = (0.125, 0.08, 0.05, 0.03)
_TRAINING_SIZES = np.geomspace(8, 256, 16).round().astype(int)
_TEST_SIZES = np.geomspace(8, 4096, 100).round().astype(int)
_FITS, _DRAWS, _VC_DIM = 100, 20_000, 3
_ANGLES = np.linspace(0, 2 * np.pi, 4000, endpoint=False)

_ROWS, _KEPT_COLUMNS = 100, 10  # as many rows are held out
_MODELS, _LABEL_DRAWS = (1, 4, 16, 64, 256), 2000
_COLUMNS, _SCREENING_RUNS = (10, 100, 1000, 10_000), 40
_TRUE_ERROR = 0.5


def growth(rng: np.random.Generator) -> Measurements:
    """Does the number of labellings stop doubling at the VC dimension?"""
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
    ceilings = {name: [bounds.sauer_shelah(n, h) for n in sizes] for name, h in dimensions.items()}
    columns: Columns = {"n": sizes, "all_labellings": [2**n for n in sizes]}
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
            replication(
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
            replication(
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


def _circle(angles: Floats) -> Floats:
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _learning_errors(n: int, rng: np.random.Generator) -> list[float]:
    """The true errors of hard-margin SVMs that learn a half of the circle from n points."""
    everywhere, errors = _circle(_ANGLES), []
    for _ in range(_FITS):
        X = _circle(rng.uniform(0, 2 * np.pi, n))
        y = X[:, 0] > 0
        if y.min() == y.max():
            errors.append(0.5)
            continue
        model = SRMSVC(kernel="linear", C=math.inf, loss="hinge").fit(X, y)
        answers = everywhere @ model.coef_[0] + model.intercept_[0] > 0
        errors.append(float(np.mean(answers != (everywhere[:, 0] > 0))))
    return errors


def _needed(sizes: Any, worst: Any, epsilon: float) -> int:
    """The size after the last at which too many trials missed epsilon."""
    failing = np.flatnonzero(np.greater(worst, epsilon))
    return int(sizes[min(failing.max(initial=-1) + 1, len(sizes) - 1)])


def sample_size(rng: np.random.Generator) -> Measurements:
    """How many rows do the bounds ask for, and how many does a simulation need?"""
    learned = [np.quantile(_learning_errors(n, rng), 1 - DELTA) for n in _TRAINING_SIZES]
    gaps = [np.quantile(0.5 - rng.binomial(n, 0.5, _DRAWS) / n, 1 - DELTA) for n in _TEST_SIZES]
    columns = table(
        {
            "epsilon": epsilon,
            "hoeffding": bounds.hoeffding_sample_size(epsilon, DELTA),
            "simulated_test": _needed(_TEST_SIZES, gaps, epsilon),
            "vc": bounds.vc_sample_size(epsilon, DELTA, _VC_DIM),
            "mount": bounds.mount_sample_size(epsilon, DELTA, _VC_DIM),
            "blumer": bounds.blumer_sample_size(epsilon, DELTA, _VC_DIM),
            "simulated_training": _needed(_TRAINING_SIZES, learned, epsilon),
            "ehrenfeucht": bounds.ehrenfeucht_sample_size(epsilon, DELTA, _VC_DIM),
        }
        for epsilon in _EPSILONS
    )
    shown = {name: column[_EPSILONS.index(0.05)] for name, column in columns.items()}

    def draw(figure: Any) -> None:
        panels = {
            "test rows for a gap below ε": {
                "hoeffding": "Hoeffding",
                "simulated_test": "simulated",
            },
            "training rows for an error below ε": {
                "vc": "VC bound (any noise)",
                "mount": "Mount (a heuristic)",
                "blumer": "Blumer et al. (no noise)",
                "ehrenfeucht": "Ehrenfeucht et al.\n(needed in the worst case)",
                "simulated_training": "simulated",
            },
        }
        left, right = figure.subplots(1, 2)
        for axes, (title, curves) in zip((left, right), panels.items(), strict=True):
            for name, label in curves.items():
                style = "ko--" if label == "simulated" else "-"
                axes.semilogy(_EPSILONS, columns[name], style, label=label)
            axes.set(title=title, xlabel="ε", xticks=_EPSILONS)
        left.legend()
        right.legend(loc="center left", bbox_to_anchor=(1, 0.5))

    return Measurements(
        f"The rows at which 95% of trials meet epsilon. Testing: {_DRAWS:,} hold-outs of each size "
        f"for a model whose error is 1/2, the hardest case. Training: {_FITS} hard-margin SVMs at "
        f"each size, on points of a circle labelled by a line (VC dimension {_VC_DIM}).",
        [
            replication(
                "ln(1/delta) / (2 epsilon^2) test rows are enough.",
                "Hoeffding 1963",
                f"For epsilon = 0.05 it asks for {shown['hoeffding']:,}, and "
                f"{shown['simulated_test']:,} were needed.",
                np.all(np.less_equal(columns["simulated_test"], columns["hoeffding"])),
                "This is a theorem, so the simulation strayed by chance.",
            ),
            replication(
                "The VC sample sizes are enough for any distribution.",
                "Blumer et al. 1989; Vapnik 1998",
                f"For epsilon = 0.05 they ask for {shown['blumer']:,} and {shown['vc']:,}, and "
                f"{shown['simulated_training']:,} were needed. Below {shown['ehrenfeucht']:,}, "
                "every learner fails on some distribution, though not always on this one.",
                np.all(np.less_equal(columns["simulated_training"], columns["blumer"]))
                and learned[-1] <= min(_EPSILONS),
                "The simulation had not met epsilon at its largest size.",
            ),
        ],
        {"rows": columns},
        draw,
    )


def _fit_linear(X: Floats, y: Array) -> SRMSVC:
    return SRMSVC(kernel="linear", C=1).fit(X[:_ROWS], y[:_ROWS])


def _best_of_many(rng: np.random.Generator) -> Columns:
    y = rng.random(_ROWS) < 0.5
    views = rng.normal(size=(max(_MODELS), 2 * _ROWS, _KEPT_COLUMNS))
    answers = np.array([_fit_linear(X, y).predict(X[_ROWS:]) for X in views], float)
    labels = rng.integers(0, 2, (_ROWS, _LABEL_DRAWS))
    mistakes = (answers @ (1 - labels) + (1 - answers) @ labels).astype(int)
    counts, rows = np.arange(_ROWS + 1), []
    for m in _MODELS:
        fewest = mistakes[:m].min(axis=0)
        naive, union = (
            bounds.binomial_upper(counts, _ROWS, DELTA),
            bounds.occam_upper(counts, _ROWS, DELTA, 1 / m),
        )
        rows.append(
            {
                "models": m,
                "best_error": fewest.mean() / _ROWS,
                "naive_bound_fails": np.mean(naive[fewest] < _TRUE_ERROR),
                "union_bound_fails": np.mean(union[fewest] < _TRUE_ERROR),
            }
        )
    return table(rows)


def _screened_error(X: Floats, y: Array, rows_seen: int) -> float:
    """The held-out error after keeping the columns that best match the first rows' labels."""
    match = np.abs((y[:rows_seen] - y[:rows_seen].mean()) @ X[:rows_seen])
    kept = X[:, np.argsort(-match)[:_KEPT_COLUMNS]]
    return error(_fit_linear(kept, y), kept[_ROWS:], y[_ROWS:])


def _screening(n_columns: int, rng: np.random.Generator) -> dict[str, float]:
    errors = []
    for _ in range(_SCREENING_RUNS):
        X, y = rng.normal(size=(2 * _ROWS, n_columns)), rng.random(2 * _ROWS) < 0.5
        errors.append([_screened_error(X, y, seen) for seen in (2 * _ROWS, _ROWS)])
    leaky, honest = np.mean(errors, axis=0)
    return {"columns": n_columns, "chosen_on_all_rows": leaky, "chosen_on_training_rows": honest}


def selection(rng: np.random.Generator) -> Measurements:
    """On labels that are coin flips, how good can selection make a model look?"""
    best, screened = _best_of_many(rng), table(_screening(n, rng) for n in _COLUMNS)
    naive, union = best["naive_bound_fails"], best["union_bound_fails"]
    leaky, honest = screened["chosen_on_all_rows"], screened["chosen_on_training_rows"]
    least_failure = bounds.binomial_lower(round(max(union) * _LABEL_DRAWS), _LABEL_DRAWS, 0.001)

    def draw(figure: Any) -> None:
        left, right = figure.subplots(1, 2)
        left.semilogx(_MODELS, naive, "o-", color=ORANGE, label="as if it were the only model")
        left.semilogx(_MODELS, union, "o-", color=BLUE, label="with δ split among the models")
        left.axhline(DELTA, color="k", linestyle=":", label="allowed")
        left.set(title="how often the best model's 95% bound is false", xlabel="models tried")
        right.semilogx(_COLUMNS, leaky, "o-", color=ORANGE, label="columns chosen on all rows")
        right.semilogx(_COLUMNS, honest, "o-", color=BLUE, label="chosen on training rows")
        right.axhline(_TRUE_ERROR, color="k", linestyle=":", label="true error")
        right.set(title="held-out error after screening", xlabel="columns of noise")
        left.legend()
        right.legend()

    return Measurements(
        f"Linear SVMs on {_ROWS} training and {_ROWS} held-out rows of noise, so every true error "
        f"is 50%. The best of m is picked on each of {_LABEL_DRAWS:,} draws of the held-out "
        f"labels. Screening keeps {_KEPT_COLUMNS} columns, in {_SCREENING_RUNS} runs.",
        [
            replication(
                "Trying m models multiplies the chance that a bound fails; delta/m repairs it.",
                "Mount 2015, section 2",
                f"The best of {_MODELS[-1]} seems to err on {percent(best['best_error'][-1])}. Its "
                f"95% bound is false in {percent(naive[-1])} of draws, and in "
                f"{percent(union[-1])} with delta/m.",
                least_failure <= DELTA < naive[-1],
                "The union bound is a theorem, so the simulation strayed by chance.",
            ),
            replication(
                "Preprocessing that sees the labels is part of the model, and spends capacity.",
                "Mount 2015, section 2.2",
                f"From {_COLUMNS[-1]:,} columns, screening on all rows shows a held-out error of "
                f"{percent(leaky[-1])}; on the training rows alone, {percent(honest[-1])}.",
                leaky[-1] < honest[-1] - DELTA,
                "Too few columns matched the labels by chance.",
            ),
        ],
        {"models": best, "columns": screened},
        draw,
    )
