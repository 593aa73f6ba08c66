"""A number as the blend's target: its scale, and whether it wants a log link."""

from dataclasses import replace

import numpy as np

from surefit.learners.blend.linear import linear_term
from surefit.learners.blend.options import POWERS
from surefit.learners.blend.problem import Problem
from surefit.learners.boosting.objectives import Objective, Tweedie
from surefit.model.links import Affine, Exponential, Link
from surefit.numerics.threads import Mapper

_SKEWED = 1.0


def standardised(problem: Problem, loss: str) -> tuple[Problem, Link, float]:
    """With targets of about size 1; the link that undoes that; and the size that they had."""
    y, weights = problem.sample.targets, problem.sample.weights[:, None]
    centre = float(np.average(y, weights=weights))
    if loss == "squared":
        unit = float(np.sqrt(np.average((y - centre) ** 2, weights=weights)))
        link: Link = Affine(centre, unit, 0.0 if y.min() >= 0 else -float(np.finfo(float).max))
        objective, targets = Objective(), (y - centre) / (unit or 1.0)
    else:
        link, objective, targets, unit = (
            Exponential(centre),
            Tweedie(POWERS[loss]),
            y / centre,
            centre,
        )
    sample = replace(problem.sample, targets=targets, residuals=targets)
    return replace(problem, sample=sample, objective=objective), link, unit or max(abs(centre), 1)


def multiplies(problem: Problem, run: Mapper) -> bool:
    """Whether the target is skewed, and a linear model fits it better under a log link."""
    y, probe = problem.sample.targets, problem.probe
    if y.min() < 0 or not y.std() or np.mean(((y - y.mean()) / y.std()) ** 3) < _SKEWED:
        return False

    def left_out_error(loss: str) -> float:
        own, link, _ = standardised(problem, loss)
        part = linear_term(own, np.zeros(problem.table.shape[1]), run)
        said = link(own.start + part.left_out) if part else 0
        return float(probe.weights @ np.abs(said - probe.targets)[:, 0])

    return left_out_error("poisson") < left_out_error("squared")
