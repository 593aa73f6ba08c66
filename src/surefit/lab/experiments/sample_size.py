"""How many rows do the bounds ask for, and how many does a simulation need?"""

import math
from typing import Any

import numpy as np

from surefit import bounds
from surefit.lab.experiments.outcome import Measurements, finding, table
from surefit.lab.experiments.shared import DELTA
from surefit.learners.svm.estimator import SRMSVC
from surefit.numerics.arrays import Floats

_EPSILONS = (0.125, 0.08, 0.05, 0.03)
_TRAINING_SIZES = np.geomspace(8, 256, 16).round().astype(int)
_TEST_SIZES = np.geomspace(8, 4096, 100).round().astype(int)
_FITS, _DRAWS, _VC_DIM = 100, 20_000, 3
_ANGLES = np.linspace(0, 2 * np.pi, 4000, endpoint=False)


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


def run(rng: np.random.Generator) -> Measurements:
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
            finding(
                "ln(1/delta) / (2 epsilon^2) test rows are enough.",
                "Hoeffding 1963",
                f"For epsilon = 0.05 it asks for {shown['hoeffding']:,}, and "
                f"{shown['simulated_test']:,} were needed.",
                np.all(np.less_equal(columns["simulated_test"], columns["hoeffding"])),
                "This is a theorem, so the simulation strayed by chance.",
            ),
            finding(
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
