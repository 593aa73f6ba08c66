"""Which of radius-margin and the support-vector count finds the best polynomial degree?"""

import math
from typing import Any

import numpy as np

from surefit.lab.experiments.outcome import Measurements, finding, table
from surefit.lab.experiments.shared import BLUE, ORANGE, error, mark_least, wave
from surefit.learners.svm.estimator import SRMSVC
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.formatting import percent
from surefit.numerics.progress import announce

_ROWS, _TEST_ROWS, _PIECES, _GAP, _COST = 2000, 20_000, 10, 0.1, 1000
_DEGREES = range(1, 31)
_NEAR = 0.005
_SOURCE = "Miao and Liao, Fig. 6"


def _fit(degree: int, X: Floats, y: Array) -> SRMSVC:
    return SRMSVC(kernel="poly", degree=degree, gamma=1, coef0=1, C=_COST, loss="hinge").fit(X, y)


def run(rng: np.random.Generator) -> Measurements:
    (X, y), (X_test, y_test) = wave(_ROWS, rng, _GAP), wave(_TEST_ROWS, rng, _GAP)
    X, X_test = X / math.sqrt(2), X_test / math.sqrt(2)  # in the unit ball, for degree 30's sake
    rows = []
    for degree in _DEGREES:
        announce(f"Fitting degree {degree}")
        model = _fit(degree, X, y)
        pieces = [_fit(degree, X[i::_PIECES], y[i::_PIECES]).diagnostics_ for i in range(_PIECES)]
        ratio = np.mean([(2 * piece["radius"] / piece["margin"]) ** 2 for piece in pieces])
        training_error = error(model, X, y)
        rows.append(
            {
                "degree": degree,
                "training_error": training_error,
                "radius_margin": ratio / _ROWS + training_error,
                "support_vectors": len(model.support_) / _ROWS,
                "test_error": error(model, X_test, y_test),
            }
        )
    columns = table(rows)
    separable = [row for row in rows if row["training_error"] == 0] or rows
    best, by_score, by_count = (
        min(rows, key=lambda row: row[name])
        for name in ("test_error", "radius_margin", "support_vectors")
    )
    among_separable = min(separable, key=lambda row: row["radius_margin"])

    def at(row: dict[str, Any]) -> str:
        return f"degree {row['degree']} (test error {percent(row['test_error'])})"

    def draw(figure: Any) -> None:
        panels = (
            ("radius_margin", "D²/(M² n) + training error", BLUE),
            ("support_vectors", "share of support vectors", "tab:green"),
            ("test_error", "test error", ORANGE),
        )
        for axes, (name, title, color) in zip(figure.subplots(1, 3), panels, strict=True):
            mark_least(axes, columns["degree"], columns[name], title, color)
            axes.axvspan(0, separable[0]["degree"] - 0.5, color="0.92", zorder=0)
            axes.set_yscale("symlog", linthresh=1 / _TEST_ROWS)  # an error may be zero
            axes.set(title=title, xlabel="degree", xlim=0)
        figure.supxlabel("Grey: some training rows are wrong. Rings mark the least.", fontsize=9)

    return Measurements(
        f"Kernel (x.z + 1)^p and C = {_COST:,}, on {_ROWS:,} training and {_TEST_ROWS:,} test "
        f"points on either side of a sine wave. D^2/M^2 is averaged over {_PIECES} pieces of the "
        "training set, and the training error is added. The published data is not available.",
        [
            finding(
                "The radius-margin score and the test error are least at the same degree, 6.",
                _SOURCE,
                f"The score picks {at(by_score)}. The best is {at(best)}.",
                by_score["degree"] == best["degree"],
                "The degree itself belongs to the data. Where C leaves rows inside the margin, "
                "D^2/M^2 is small although the fit is poor, and the score is no bound.",
            ),
            finding(
                "Where the data is separable, the score picks a degree that tests well.",
                _SOURCE,
                f"Among fits with no training error it picks {at(among_separable)}.",
                among_separable["test_error"] <= best["test_error"] + _NEAR,
                "The pieces are a tenth of the rows, and favour a simpler model than all would.",
            ),
            finding(
                "The support-vector count keeps falling while test error rises, so it picks badly.",
                _SOURCE,
                f"The count is least at {at(by_count)}. The last is {at(rows[-1])}.",
                by_count["test_error"] > best["test_error"] + _NEAR,
                "Its pick costs under half a point of error: these labels have no noise and a "
                "clear gap, so high degrees hardly overfit.",
            ),
        ],
        {"degrees": columns},
        draw,
    )
