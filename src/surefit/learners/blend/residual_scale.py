"""A small kernel on made-up centres, which learns how large the blend's error is likely to be."""

from dataclasses import replace

import numpy as np

from surefit.data.dataset import Dataset, Feature
from surefit.learners.blend.kernel import KernelSearch
from surefit.learners.blend.problem import Problem
from surefit.learners.boosting.objectives import Objective
from surefit.learners.span.machine import KernelExpansion
from surefit.learners.span.residual_scale import KernelScale
from surefit.learners.span.scale_training import EFFORT, ROWS, damped
from surefit.model.terms import Constant
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.threads import Mapper, side_by_side


def learn_scale(
    problem: Problem, outputs: Array, errors: Floats, unit: float, run: Mapper
) -> KernelScale:
    """From the probe rows' left-out outputs and errors. `unit` is the target's own size."""
    last, table = slice(-min(len(errors), ROWS), None), problem.table
    values = np.column_stack([table.values[problem.rows[last]], outputs[last]])
    sizes, sample = np.abs(errors[last]) / unit + 1e-9, problem.sample.take(last)
    mean = np.average(np.sqrt(sizes), weights=sample.weights)
    excesses = (np.sqrt(sizes) / mean - 1).astype(np.float32)[:, None]
    spread = float(np.sqrt(np.average(excesses[:, 0] ** 2, weights=sample.weights)))
    own = Problem(
        Dataset(values, (*table.features, Feature("prediction"))),
        np.arange(len(values)),
        replace(sample, targets=excesses / np.float32(spread or 1)),
        Objective(),
        dict.fromkeys(range(values.shape[1]), 0),
        derived=1,
    )
    typical = float(mean**2 * unit)
    [search] = side_by_side(run, lambda: KernelSearch.begun(own, run, EFFORT))
    if not search:
        return KernelScale(Constant(np.zeros(1)), typical)
    found = search.best()
    machine, left_out = found.term, found.left_out[:, 0]
    assert isinstance(machine, KernelExpansion)
    return KernelScale(damped(machine.times(spread), spread * left_out, sizes), typical)
