"""The fast arithmetic, beside slow and obvious versions in double precision."""

import numpy as np
import pytest

from surefit.learners.span import solving
from surefit.learners.span.hyperparameters import Hyperparameters
from surefit.learners.span.kernel import SHARPNESS, SpanKernel, _plain_values
from surefit.learners.span.link import LogLoss, PowerLoss
from surefit.learners.span.units import Points

NOMINAL = np.array([False, True, False, False, True])
KERNEL = SpanKernel(NOMINAL, np.linspace(0.1, 0.5, 5), np.linspace(0.2, 0.0, 5), 0.3)


def rows(n, loss, grouped=False):
    random = np.random.default_rng(0)
    points = random.normal(size=(n, 5)).astype(np.float32)
    points[:, NOMINAL] = random.integers(0, 3, (n, 2))
    targets = (points[:, :1] + random.normal(size=(n, 1))).astype(np.float32)
    if isinstance(loss, LogLoss):
        targets = loss.targets(np.digitize(targets[:, 0], [0, 1][: len(loss.shares) - 1]))
    groups = np.sort(random.integers(0, n // 3, n)) if grouped else None
    return Points(points, targets, targets, random.uniform(0.5, 2, n), groups)


def slow_kernel(kernel, points):
    apart = np.abs(points[:, None].astype(float) - points)
    apart = np.where(kernel.nominal, apart > 0, apart)
    distance = apart @ kernel.linear + apart**2 @ kernel.quadratic
    return np.exp(-distance) + kernel.detail * np.exp(-SHARPNESS * distance)


def refitted_outputs(kernel, ridge, points, sample):
    """Each row's output from a real fit without its group."""
    values, outputs = slow_kernel(kernel, points), np.zeros(sample.targets.shape)
    groups = np.arange(len(sample)) if sample.groups is None else sample.groups
    for group in np.unique(groups):
        rest = groups != group
        system = values[rest][:, rest] + np.diag(ridge / sample.weights[rest])
        outputs[~rest] = values[~rest][:, rest] @ np.linalg.solve(system, sample.targets[rest])
    return outputs


@pytest.mark.parametrize("n", [1, 65, 600])
def test_kernel_values(n):
    points = rows(n, None).points
    expected = slow_kernel(KERNEL, points)
    assert np.abs(KERNEL.between(points, points) - expected).max() < 5e-6
    assert np.abs(KERNEL.within(points) - np.tril(expected)).max() < 5e-6


@pytest.mark.parametrize("grouped", [False, True])
def test_left_out_residuals_are_those_of_real_refits(grouped, monkeypatch):
    monkeypatch.setattr(solving, "_TILE", 32)
    monkeypatch.setattr(solving, "_PANEL", 16)
    sample = rows(100, LogLoss(np.array([0.5, 0.3, 0.2])), grouped)
    first = sample.group_start(30)
    found = solving.solve_exactly(KERNEL, 0.2, sample, 100 - first).left_out
    expected = sample.targets - refitted_outputs(KERNEL, 0.2, sample.points, sample)
    assert found == pytest.approx(expected[first:], abs=1e-4)


def test_with_every_row_a_centre_the_fit_is_the_exact_one():
    sample = rows(100, None)
    found = solving.solve_on_centres(KERNEL, 0.2, sample, sample.points, solving.in_turn)
    assert found == pytest.approx(
        solving.solve_exactly(KERNEL, 0.2, sample, 0).coefficients, abs=0.05
    )


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(
    "loss", [PowerLoss(), LogLoss(np.array([0.5, 0.5])), LogLoss(np.array([0.5, 0.3, 0.2]))]
)
def test_the_gradient_is_that_of_finite_differences_of_real_refits(loss, grouped):
    sample = rows(24, loss, grouped)
    space = Hyperparameters.first(sample.points, NOMINAL, loss)

    def value(vector):
        setting, points = space.setting(vector), sample.points.astype(float)
        for j in np.flatnonzero(~NOMINAL):
            marks = space.low[j] + np.arange(len(setting.slopes) + 1.0) * space.length[j]
            moved = np.append(0, np.cumsum(setting.slopes[:, j])) * space.length[j]
            points[:, j] = np.interp(points[:, j], marks, moved)
        outputs = refitted_outputs(setting.kernel, setting.ridge, points, sample)
        return loss(outputs, sample.targets, sample.weights, setting.own)[0]

    at = 0.5 * np.random.default_rng(1).normal(size=len(space.precisions))
    expected = [(value(at + step) - value(at - step)) / 2e-5 for step in 1e-5 * np.eye(len(at))]
    found, gradient = space.gradient(at, sample)
    assert found == pytest.approx(value(at), rel=1e-4)
    assert gradient == pytest.approx(expected, rel=2e-3, abs=2e-4)


def test_numpy_rounds_the_kernel_as_the_compiled_loop_does():
    points = rows(300, PowerLoss()).points * np.geomspace(0.01, 30, 300, dtype=np.float32)[:, None]
    plain = _plain_values(points, points[::3], KERNEL._metric, KERNEL.detail)
    assert np.array_equal(plain, KERNEL.between(points, points[::3]))
