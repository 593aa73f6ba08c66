"""Does a soft margin on a line behave as its closed form says?"""

from typing import Any

import numpy as np

from surefit.bounds import mount_soft_margin_score
from surefit.lab.experiments.outcome import Measurements, Table, finding, mean_table, table
from surefit.lab.experiments.shared import BLUE, ORANGE, mark_least
from surefit.learners.svm.estimator import SRMSVC

_RUNS, _ROWS = 20, 1000
_COSTS = tuple(4.0**power for power in range(-3, 4))
_CLOSE = 0.1
_SOURCE = "Mount 2015, Appendix A"


def _one_run(n: int, costs: tuple[float, ...], rng: np.random.Generator) -> Table:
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


def run(rng: np.random.Generator) -> Measurements:
    means = mean_table(_one_run(_ROWS, _COSTS, rng) for _ in range(_RUNS))
    larger = mean_table(_one_run(8 * _ROWS, (1.0,), rng) for _ in range(_RUNS))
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
        f"{_RUNS} runs of a linear SVM on {_ROWS:,} points, uniform on [-1, 1] and mirrored about "
        "0, labelled by their sign.",
        [
            finding(
                "The soft-margin optimum is w = (Cn/2)^(1/3), so a fixed C is no fixed margin.",
                _SOURCE,
                f"At C = 1, w is {means['w'][unit]:.2f} against {means['w_closed_form'][unit]:.2f}."
                f" The largest difference at any C is {misfit:.1%}.",
                misfit < _CLOSE,
                "At a large C few rows lie inside the margin, so a sample strays from its mean.",
            ),
            finding(
                "The score is least at C = 1.",
                _SOURCE,
                f"It is least at C = {_COSTS[best]:g}, where it is {means['score'][best]:.3f}.",
                best == unit,
                "The score is flat near its least, so chance moves it.",
            ),
            finding(
                "Halving the score takes eight times the data.",
                _SOURCE,
                f"Eight times the data multiplies it by {ratio:.2f}.",
                abs(2 * ratio - 1) < _CLOSE,
                "The rule holds for the mean, and these runs strayed from it.",
            ),
        ],
        {"costs": means, "eightfold": larger},
        draw,
    )
