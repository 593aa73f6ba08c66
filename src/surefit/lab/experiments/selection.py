"""On labels that are coin flips, how good can selection make a model look?"""

from typing import Any

import numpy as np

from surefit.bounds import binomial_lower, binomial_upper, occam_upper
from surefit.lab.experiments.outcome import Measurements, Table, finding, table
from surefit.lab.experiments.shared import BLUE, DELTA, ORANGE, error
from surefit.learners.svm.estimator import SRMSVC
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.formatting import percent

_ROWS, _KEPT_COLUMNS = 100, 10  # as many rows are held out
_MODELS, _LABEL_DRAWS = (1, 4, 16, 64, 256), 2000
_COLUMNS, _RUNS = (10, 100, 1000, 10_000), 40
_TRUE_ERROR = 0.5


def _fit(X: Floats, y: Array) -> SRMSVC:
    return SRMSVC(kernel="linear", C=1).fit(X[:_ROWS], y[:_ROWS])


def _best_of_many(rng: np.random.Generator) -> Table:
    y = rng.random(_ROWS) < 0.5
    views = rng.normal(size=(max(_MODELS), 2 * _ROWS, _KEPT_COLUMNS))
    answers = np.array([_fit(X, y).predict(X[_ROWS:]) for X in views], float)
    labels = rng.integers(0, 2, (_ROWS, _LABEL_DRAWS))
    mistakes = (answers @ (1 - labels) + (1 - answers) @ labels).astype(int)
    counts, rows = np.arange(_ROWS + 1), []
    for m in _MODELS:
        fewest = mistakes[:m].min(axis=0)
        naive, union = (
            binomial_upper(counts, _ROWS, DELTA),
            occam_upper(counts, _ROWS, DELTA, 1 / m),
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
    return error(_fit(kept, y), kept[_ROWS:], y[_ROWS:])


def _screening(n_columns: int, rng: np.random.Generator) -> dict[str, float]:
    errors = []
    for _ in range(_RUNS):
        X, y = rng.normal(size=(2 * _ROWS, n_columns)), rng.random(2 * _ROWS) < 0.5
        errors.append([_screened_error(X, y, seen) for seen in (2 * _ROWS, _ROWS)])
    leaky, honest = np.mean(errors, axis=0)
    return {"columns": n_columns, "chosen_on_all_rows": leaky, "chosen_on_training_rows": honest}


def run(rng: np.random.Generator) -> Measurements:
    best, screened = _best_of_many(rng), table(_screening(n, rng) for n in _COLUMNS)
    naive, union = best["naive_bound_fails"], best["union_bound_fails"]
    leaky, honest = screened["chosen_on_all_rows"], screened["chosen_on_training_rows"]
    least_failure = binomial_lower(round(max(union) * _LABEL_DRAWS), _LABEL_DRAWS, 0.001)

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
        f"labels. Screening keeps {_KEPT_COLUMNS} columns, in {_RUNS} runs.",
        [
            finding(
                "Trying m models multiplies the chance that a bound fails; delta/m repairs it.",
                "Mount 2015, section 2",
                f"The best of {_MODELS[-1]} seems to err on {percent(best['best_error'][-1])}. Its "
                f"95% bound is false in {percent(naive[-1])} of draws, and in "
                f"{percent(union[-1])} with delta/m.",
                least_failure <= DELTA < naive[-1],
                "The union bound is a theorem, so the simulation strayed by chance.",
            ),
            finding(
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
