"""Experiments on margins: transduction, the soft margin, the VC dimension, and two spirals."""

import math
from itertools import product
from typing import Any

import numpy as np

from surefit.bounds import (
    binomial_upper,
    margin_vc_dim,
    mount_soft_margin_score,
    rademacher_margin_upper,
    simplex_half_margin,
)
from surefit.lab.experiments.outcome import (
    BLUE,
    DELTA,
    ORANGE,
    Columns,
    Measurements,
    error,
    mark_least,
    mean_table,
    replication,
    scatter_classes,
    table,
)
from surefit.lab.hyperplanes import hull_distance, regular_simplex, shattering_margin, spread_points
from surefit.learners.svm.estimator import SRMSVC
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.formatting import bound_text, percent, percent_up

_LABELLED = np.array([(2.0, 1), (2, -1), (-2, 1), (-2, -1)])
_LABELS = _LABELLED[:, 0] > 0
_WORKING_SETS: dict[str, list[tuple[int, int]]] = {
    "no working set": [],
    "two points": [(-1, 0), (1, 0)],
    "a column": [(0, -1), (0, 0), (0, 1)],
    "one point": [(0, 0)],
}
_CLOUD_SIZES, _NEW_ROWS, _OFFSET = (30, 100, 300, 1000, 3000, 10_000), 100_000, 2.5

_LINE_RUNS, _LINE_ROWS = 20, 1000
_COSTS = tuple(4.0**power for power in range(-3, 4))
_CLOSE = 0.1
_LINE_SOURCE = "Mount 2015, Appendix A"

_SET_SIZES, _STARTS, _DIM = range(2, 8), 3, 8
_ROUNDING = 1e-9

_SPIRAL_ROWS, _TEST_ROWS, _TURNS, _JITTER = 400, 5000, 2, 0.03
_RECOVERED = 0.05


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


def working_set(rng: np.random.Generator) -> Measurements:
    """The margin theorem needs the points to be predicted. What holds without them?"""
    optima = {name: _widest(working) for name, working in _WORKING_SETS.items()}
    alone, narrowed, column, single = optima.values()
    fresh = table(_on_new_rows(n, rng) for n in _CLOUD_SIZES)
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
        axes.loglog(_CLOUD_SIZES, ceilings, "o-", color=BLUE, label="Rademacher margin guarantee")
        inside = fresh["new_rows_inside_margin"]
        axes.loglog(_CLOUD_SIZES, inside, "k:", label="new rows inside the margin")
        axes.loglog(_CLOUD_SIZES, errors, "o-", color=ORANGE, label="test error")
        axes.set(title="what does hold for new rows", xlabel="training rows")
        axes.legend(loc="upper right")

    return Measurements(
        "Four labelled points at (+-2, +-1), with the hard margin maximised over every labelling "
        "of the working points. Then a linear SVM with C = 1 on two Gaussian clouds, tested on "
        f"{_NEW_ROWS:,} new rows.",
        [
            replication(
                "The points to be predicted narrow the margin.",
                "Mount 2015, Figs. 6-7",
                f"The half-margin is {alone[0]:g} alone, and {narrowed[0]:g} with two more points.",
                narrowed[0] < alone[0],
                "The working points lie outside the gap.",
            ),
            replication(
                "With a working set, the widest separator need not be unique.",
                "Mount 2015, Figs. 8-9",
                f"A column of points gives {len(column[1])} optima, and one point "
                f"{len(single[1])}.",
                min(len(column[1]), len(single[1])) > 1,
                "One labelling of the working points is wider than the others.",
            ),
            replication(
                "A bound on the distribution of margins holds for new rows, with no working set.",
                "Koltchinskii and Panchenko 2002",
                f"At {_CLOUD_SIZES[-1]:,} rows it is {bound_text(ceilings[-1])}, for a test error "
                f"of {percent(errors[-1])}, although "
                f"{percent(fresh['new_rows_inside_margin'][-1])} of new rows fall inside the "
                "margin.",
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


def _line_run(n: int, costs: tuple[float, ...], rng: np.random.Generator) -> Columns:
    half = rng.uniform(0, 1, n // 2)
    x = np.concatenate([half, -half])  # mirrored, so that the bias is zero as in the closed form
    rows = []
    for C in costs:
        w = SRMSVC(kernel="linear", C=C, loss="hinge").fit(x[:, None], x > 0).coef_[0, 0]
        rows.append(
            {
                "C": C,
                "w": w,
                "w_closed_form": (C * n / 2) ** (1 / 3),
                "score": np.mean(np.abs(w * x) < 1) + (1 + w * w) / n,
                "score_closed_form": mount_soft_margin_score(n, C),
            }
        )
    return table(rows)


def soft_margin(rng: np.random.Generator) -> Measurements:
    """Does a soft margin on a line behave as its closed form says?"""
    means = mean_table(_line_run(_LINE_ROWS, _COSTS, rng) for _ in range(_LINE_RUNS))
    larger = mean_table(_line_run(8 * _LINE_ROWS, (1.0,), rng) for _ in range(_LINE_RUNS))
    misfit = np.abs(np.divide(means["w"], means["w_closed_form"]) - 1).max()
    best, unit = int(np.argmin(means["score"])), _COSTS.index(1)
    ratio = larger["score"][0] / means["score"][unit]

    def draw(figure: Any) -> None:
        left, right = figure.subplots(1, 2)
        left.loglog(_COSTS, means["w_closed_form"], color=BLUE, label="closed form: (Cn/2)^(1/3)")
        left.loglog(_COSTS, means["w"], "o", color=ORANGE, label="SRMSVC")
        left.set(xlabel="C", title="w, which is 1 / half-margin")
        left.set_yticks(ticks := [2, 4, 8, 16, 32], map(str, ticks))
        left.minorticks_off()
        right.semilogx(_COSTS, means["score_closed_form"], color=BLUE, label="closed form")
        mark_least(right, _COSTS, means["score"], "SRMSVC", ORANGE)
        right.set(xlabel="C", title="share inside the margin + (1 + w²)/n")
        left.legend()
        right.legend()

    return Measurements(
        f"{_LINE_RUNS} runs of a linear SVM on {_LINE_ROWS:,} points, uniform on [-1, 1] and "
        "mirrored about 0, labelled by their sign.",
        [
            replication(
                "The soft-margin optimum is w = (Cn/2)^(1/3), so a fixed C is no fixed margin.",
                _LINE_SOURCE,
                f"At C = 1, w is {means['w'][unit]:.2f} against {means['w_closed_form'][unit]:.2f}."
                f" The largest difference at any C is {misfit:.1%}.",
                misfit < _CLOSE,
                "At a large C few rows lie inside the margin, so a sample strays from its mean.",
            ),
            replication(
                "The score is least at C = 1.",
                _LINE_SOURCE,
                f"It is least at C = {_COSTS[best]:g}, where it is {means['score'][best]:.3f}.",
                best == unit,
                "The score is flat near its least, so chance moves it.",
            ),
            replication(
                "Halving the score takes eight times the data.",
                _LINE_SOURCE,
                f"Eight times the data multiplies it by {ratio:.2f}.",
                abs(2 * ratio - 1) < _CLOSE,
                "The rule holds for the mean, and these runs strayed from it.",
            ),
        ],
        {"costs": means, "eightfold": larger},
        draw,
    )


def _search_margin(n: int, rng: np.random.Generator) -> dict[str, float]:
    found = max(shattering_margin(spread_points(n, _DIM, rng)) for _ in range(_STARTS))
    return {
        "points": n,
        "searched_half_margin": found,
        "simplex_half_margin": shattering_margin(regular_simplex(n)),
        "closed_form": simplex_half_margin(n, 1.0),
        "margin_vc_dim": margin_vc_dim(1.0, found * (1 + _ROUNDING), _DIM),
        "without_ceiling": 1 + 1 / found**2,
    }


def margin_dimension(rng: np.random.Generator) -> Measurements:
    """Can a search shatter more points with a margin than the bound allows?"""
    columns = table(_search_margin(n, rng) for n in _SET_SIZES)
    found, triangle = columns["searched_half_margin"], _SET_SIZES.index(3)
    shares = np.divide(found, columns["closed_form"])

    def draw(figure: Any) -> None:
        axes, widths = figure.subplots(), np.linspace(0.37, 1.05, 700)
        ceiling = margin_vc_dim(1.0, widths, _DIM)
        axes.plot(widths, ceiling, color=BLUE, label="bound: 1 + R²/margin², rounded up")
        axes.plot(widths, 1 + 1 / widths**2, "k:", label="not rounded up")
        axes.plot(
            columns["simplex_half_margin"], _SET_SIZES, "ks", ms=9, mfc="none", label="simplex"
        )
        axes.plot(found, _SET_SIZES, "o", color=ORANGE, label="best found by search")
        axes.set(xlabel="half-margin, in a ball of radius R = 1", ylabel="points shattered")
        axes.legend()

    return Measurements(
        f"{_SET_SIZES[0]} to {_SET_SIZES[-1]} points in the unit ball of {_DIM} dimensions, moved "
        f"from {_STARTS} random starts so as to widen their narrowest split.",
        [
            replication(
                "No points are shattered with a wider margin than a regular simplex.",
                "Hush and Scovel 2001",
                f"The search reached {shares.min():.1%} to {shares.max():.1%} of its margin.",
                shares.max() <= 1 + _ROUNDING,
                "This is a theorem, so the computation is at fault.",
            ),
            replication(
                "At most ceil(R^2/margin^2) + 1 points are shattered with a margin.",
                "Vapnik 1998, Theorem 8.4",
                f"At the margins found for {_SET_SIZES[0]} to {_SET_SIZES[-1]} points, it allows "
                f"{', '.join(f'{h:g}' for h in columns['margin_vc_dim'])}.",
                np.all(np.less_equal(_SET_SIZES, columns["margin_vc_dim"])),
                "This is a theorem, so the computation is at fault.",
            ),
            replication(
                "At most 1 + R^2/margin^2 points are.",
                "Mount 2015, equation 3",
                f"3 points were shattered where it allows "
                f"{columns['without_ceiling'][triangle]:.2f}.",
                np.all(np.less_equal(_SET_SIZES, np.add(columns["without_ceiling"], _ROUNDING))),
                "An odd number of points cannot be halved, so the formula must be rounded up.",
            ),
        ],
        {"margins": columns},
        draw,
    )


def _spiral_points(n: int, rng: np.random.Generator) -> tuple[Floats, Array]:
    radius, arm = rng.uniform(0.1, 1, n), rng.random(n) < 0.5
    angle = 2 * np.pi * _TURNS * radius + np.pi * arm
    X = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return X + rng.normal(0, _JITTER, X.shape), arm


def spirals(rng: np.random.Generator) -> Measurements:
    """Does an RBF kernel recover two interleaved spirals?"""
    (X, y), (X_test, y_test) = _spiral_points(_SPIRAL_ROWS, rng), _spiral_points(_TEST_ROWS, rng)
    models = {kernel: SRMSVC(kernel=kernel).fit(X, y) for kernel in ("linear", "rbf")}
    mistakes = {name: int(np.sum(m.predict(X_test) != y_test)) for name, m in models.items()}
    errors = {name: count / _TEST_ROWS for name, count in mistakes.items()}
    ceilings = {name: binomial_upper(count, _TEST_ROWS, DELTA) for name, count in mistakes.items()}

    def draw(figure: Any) -> None:
        grid = np.meshgrid(*[np.linspace(-1.15, 1.15, 200)] * 2)
        for axes, (name, model) in zip(figure.subplots(1, 2), models.items(), strict=True):
            values = model.decision_function(np.reshape(grid, (2, -1)).T).reshape(grid[0].shape)
            axes.contourf(*grid, values, [-1e9, 0, 1e9], colors=[ORANGE, BLUE], alpha=0.2)
            scatter_classes(axes, X, y, size=6)
            axes.set(aspect=1, title=f"{name} kernel: test error {percent(errors[name])}")

    return Measurements(
        f"{_SPIRAL_ROWS} training and {_TEST_ROWS:,} test points on two noisy arms of {_TURNS} "
        "turns. SRMSVC chooses its own parameters; none are published.",
        [
            replication(
                "An SVM with an RBF kernel recovers the two arms.",
                "Mount 2015, Fig. 3",
                f"Its test error is {percent(errors['rbf'])}, so at most "
                f"{percent_up(ceilings['rbf'])} with 95% confidence. A linear SVM's is "
                f"{percent(errors['linear'])}.",
                errors["rbf"] < _RECOVERED,
                "The search settled on a kernel too wide to follow the arms.",
            )
        ],
        {
            "kernels": table(
                {"kernel": k, "C": m.C_, "test_error": errors[k], "error_bound": ceilings[k]}
                for k, m in models.items()
            ),
            "points": {"x1": X[:, 0].tolist(), "x2": X[:, 1].tolist(), "arm": (1 * y).tolist()},
        },
        draw,
    )
