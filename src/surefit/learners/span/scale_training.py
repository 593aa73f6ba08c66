"""Fits a second machine, which learns how large the first one's error is likely to be."""

from dataclasses import replace

import numpy as np

from surefit.data.dataset import Dataset, Feature
from surefit.learners.span.link import PowerLoss
from surefit.learners.span.machine import KernelExpansion
from surefit.learners.span.residual_scale import LEAST_ROOT, KernelScale
from surefit.learners.span.training import train
from surefit.learners.span.units import MergedRows
from surefit.numerics.arrays import Array, Floats

ROWS, EFFORT = 2500, 0.5
_LEVELS = np.linspace(0.85, 0.95, 11)
_FACTORS = np.linspace(0.2, 1.2, 11)


def learn_scale(
    table: Dataset, units: MergedRows, outputs: Array, errors: Floats, n_jobs: int | None
) -> KernelScale:
    """From the last units' left-out outputs and errors."""
    last = slice(-min(len(errors), ROWS), None)
    values = np.column_stack([table.values[units.rows[last]], outputs[last]])
    wider = Dataset(values, (*table.features, Feature("prediction")))
    weights, groups = units.weights[last], None if units.groups is None else units.groups[last]
    own = replace(units, rows=np.arange(len(values)), weights=weights, groups=groups, echoes=False)
    sizes = np.abs(errors[last]) + 1e-9
    roots = np.sqrt(sizes)
    mean = np.average(roots, weights=weights)
    targets = (roots / mean - 1).astype(np.float32)[:, None]
    trained = train(wider, own, targets, PowerLoss(), np.ones(len(roots)), n_jobs, effort=EFFORT)
    return KernelScale(damped(trained.machine, trained.left_out[:, 0], sizes), float(mean**2))


def damped(machine: KernelExpansion, excesses: Array, sizes: Floats) -> KernelExpansion:
    """The largest errors vary less from row to row than the typical ones, so ranges want less."""
    return machine.times(float(min(_FACTORS, key=lambda f: _width(f * excesses, sizes))))


def _width(excesses: Array, sizes: Floats) -> float:
    """The mean width of ranges that cover about 90% of these errors."""
    scales = np.maximum(1 + excesses, LEAST_ROOT) ** 2
    return float(scales.mean() * np.quantile(sizes / scales, _LEVELS).mean())
