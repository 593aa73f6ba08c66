"""Does the soft-margin score find the best C on noisy labels?"""

from typing import Any

import numpy as np

from surefit.lab.experiments.outcome import Measurements, Table, finding, mean_table, table
from surefit.lab.experiments.shared import BLUE, ORANGE, error, flipped, mark_least, wave
from surefit.learners.svm.estimator import SRMSVC
from surefit.numerics.formatting import percent

_RUNS, _ROWS, _TEST_ROWS, _NOISE, _GAMMA, _SCALE = 5, 300, 5000, 0.05, 0.02, 10
_COSTS = (10, 100, 1000, 10_000, 100_000)
_PUBLISHED_COST = 1000


def _one_run(rng: np.random.Generator) -> Table:
    (X, y), (X_test, y_test) = wave(_ROWS, rng), wave(_TEST_ROWS, rng)
    y, y_test = flipped(y, _NOISE, rng), flipped(y_test, _NOISE, rng)
    models = (SRMSVC(C=C, gamma=_GAMMA, loss="hinge").fit(_SCALE * X, y) for C in _COSTS)
    return table(
        {
            "C": C,
            "soft_margin_score": model.diagnostics_["soft_margin"],
            "span_estimate": model.diagnostics_["leave_one_out_error"],
            "test_error": error(model, _SCALE * X_test, y_test),
        }
        for C, model in zip(_COSTS, models, strict=True)
    )


def run(rng: np.random.Generator) -> Measurements:
    means = mean_table(_one_run(rng) for _ in range(_RUNS))
    errors = means["test_error"]
    by_score, by_span, best = (
        int(np.argmin(means[name])) for name in ("soft_margin_score", "span_estimate", "test_error")
    )

    def at(place: int) -> str:
        return f"C = {_COSTS[place]:,} (test error {percent(errors[place])})"

    def draw(figure: Any) -> None:
        left, right = figure.subplots(1, 2)
        mark_least(left, _COSTS, means["soft_margin_score"], "score", BLUE)
        left.set(xscale="log", yscale="log", xlabel="C", title="soft-margin score (a heuristic)")
        mark_least(right, _COSTS, errors, "test error", ORANGE)
        mark_least(right, _COSTS, means["span_estimate"], "span estimate", "tab:green")
        right.set(xscale="log", xlabel="C", title="error (rings mark the least)")
        right.legend()

    return Measurements(
        f"{_RUNS} runs of {_ROWS} training and {_TEST_ROWS:,} test points on either side of a sine "
        f"wave, with {_NOISE:.0%} of labels flipped and gamma = {_GAMMA}. The published data is "
        "not available.",
        [
            finding(
                "The soft-margin score and the test error are least at the same C, 1,000.",
                "Miao and Liao, Fig. 7",
                f"The score picks {at(by_score)}. The best is {at(best)}. The span's estimate of "
                f"the leave-one-out error picks {at(by_span)}.",
                _COSTS[by_score] == _COSTS[best] == _PUBLISHED_COST,
                "The score multiplies |w|^2, which grows with C, by the squared sum of slacks, "
                "which flipped labels keep large. So it favours the smallest C.",
            )
        ],
        {"costs": means},
        draw,
    )
