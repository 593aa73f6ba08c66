"""Does an RBF kernel recover two interleaved spirals?"""

from typing import Any

import numpy as np

from surefit.bounds import binomial_upper
from surefit.lab.experiments.outcome import Measurements, finding, table
from surefit.lab.experiments.shared import BLUE, DELTA, ORANGE, scatter_classes
from surefit.learners.svm.estimator import SRMSVC
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.formatting import percent, percent_up

_ROWS, _TEST_ROWS, _TURNS, _JITTER = 400, 5000, 2, 0.03
_RECOVERED = 0.05


def _spirals(n: int, rng: np.random.Generator) -> tuple[Floats, Array]:
    radius, arm = rng.uniform(0.1, 1, n), rng.random(n) < 0.5
    angle = 2 * np.pi * _TURNS * radius + np.pi * arm
    X = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return X + rng.normal(0, _JITTER, X.shape), arm


def run(rng: np.random.Generator) -> Measurements:
    (X, y), (X_test, y_test) = _spirals(_ROWS, rng), _spirals(_TEST_ROWS, rng)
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
        f"{_ROWS} training and {_TEST_ROWS:,} test points on two noisy arms of {_TURNS} turns. "
        "SRMSVC chooses its own parameters; none are published.",
        [
            finding(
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
