"""The span machine's tuned kernel, on as many made-up centres as the left-out loss wants."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from surefit.learners.blend.centres import Clusters, admissible, coarse_axes, rare_keys
from surefit.learners.blend.problem import Part, Problem
from surefit.learners.blend.ridge import Basis, RidgeFit, newton_fit
from surefit.learners.blend.terms import PILOT, CentreExpansion, Logits
from surefit.learners.boosting.objectives import Tweedie
from surefit.learners.span.hyperparameters import Hyperparameters
from surefit.learners.span.kernel import SpanKernel
from surefit.learners.span.link import LogLoss, SoftplusLink, calibrate, fitted_link
from surefit.learners.span.machine import Layer
from surefit.learners.span.partition_tree import PartitionTree
from surefit.learners.span.solving import whitening
from surefit.learners.span.tuning import tune
from surefit.learners.span.units import Points
from surefit.learners.span.warping import Axis, place
from surefit.model.terms import Term
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.progress import announce
from surefit.numerics.threads import Mapper

_MOST_ROWS = 200_000  # a kernel on so few centres gains nothing from more
_STAGES = PILOT, 576, 1536
_MORE_CENTRES = 0.004  # the fall in the loss, over the last doubling, that earns the next stage
_AS_GOOD = 1.001


class Tuned(NamedTuple):
    axes: tuple[Axis, ...]
    kernel: SpanKernel
    ridge: float


def tuned_kernel(problem: Problem, run: Mapper, effort: float = 1.0) -> Tuned | None:
    """On the free columns, if the rows differ there."""
    (targets, loss, odds), last = problem.least_squares, _last_rows(problem)
    table, rows = problem.table, problem.rows[last]
    amounts = None if isinstance(loss, LogLoss) else targets[last, 0]
    axes = [
        axis
        for k in problem.free
        for axis in coarse_axes(k, table.features[k], table.values[rows, k], amounts)
    ]
    if not axes:
        return None
    points = place(axes, table.values, rows)
    sample = replace(
        problem.sample.take(last), points=points, targets=targets[last], residuals=targets[last]
    )
    space = Hyperparameters.first(points, np.array([axis.nominal for axis in axes]), loss)
    setting, _ = tune(space, sample, odds[last], run, local=False, effort=effort)
    stretched = (space.stretched(axis, k, setting) for k, axis in enumerate(axes))
    return Tuned(tuple(stretched), setting.kernel, setting.ridge)


def _last_rows(problem: Problem) -> slice:
    return slice(problem.sample.group_start(max(len(problem.rows) - _MOST_ROWS, 0)), None)


def on_centres(
    problem: Problem, tuned: Tuned, run: Mapper, stages: tuple[int, ...] = _STAGES
) -> tuple[Part, Array] | None:
    """The part, and the left-out outputs of its first stage. None if no centre may be stored."""
    rng, last, (axes, kernel, _) = np.random.default_rng(0), _last_rows(problem), tuned
    points, targets = (
        place(axes, problem.table.values, problem.rows[last]),
        problem.least_squares[0],
    )
    sample = replace(problem.sample.take(last), points=points, residuals=targets[last])
    first = problem.first - last.start
    clusters, rare = Clusters.of(axes, points[first:], kernel), rare_keys(points)
    fitter = _Fitter(problem, tuned, sample, first, run, np.zeros_like(sample.targets))
    centres, odds = points[:0], np.ones(len(clusters.members))
    tried: list[tuple[float, Array, Array, Array]] = []
    for wanted in stages:
        announce(f"Fitting the kernel on {wanted:,} centres")
        more = clusters.centres(wanted - len(centres), odds, rng)
        known, centres = len(centres), admissible(np.concatenate([centres, more]), rare)
        if len(centres) == known:
            break
        counts = sorted({max(len(centres) // 2, 1), len(centres) * 3 // 4 or 1, len(centres)})
        fit = fitter.fit(centres)
        for count, outputs in zip(counts, fit.left_out(first, counts, run), strict=True):
            loss = problem.losses(fitter.roughly_raw(outputs)).sum()
            tried.append((loss, centres[:count], fit.coefficients(count), outputs))
        if not known:
            pilot = fitter.roughly_raw(outputs)
            misses = problem.objective.derivatives(problem.start + pilot, problem.probe.targets)[0]
            odds = np.sqrt(np.square(misses).sum(axis=1)[clusters.members].sum(axis=1)) + 1e-9
        if known and tried[-len(counts)][0] - loss < _MORE_CENTRES * loss:
            break
    if not tried:
        return None
    least = min(each[0] for each in tried)
    _, centres, coefficients, outputs = min(
        (each for each in tried if each[0] <= least + (_AS_GOOD - 1) * abs(least)),
        key=lambda each: len(each[1]),
    )
    layer = Layer.of(kernel, PartitionTree.none(), [np.arange(len(centres))], [coefficients])
    machine = CentreExpansion(problem.table.shape[1], axes, centres, (layer,), tuned.ridge)
    return as_part(problem, machine, outputs, machine.column_weights(), len(centres)), pilot


def as_part(problem: Problem, term: Term, left_out: Array, shares: Floats, size: int) -> Part:
    """For classes, a least-squares machine's outputs become logits."""
    targets, loss, _ = problem.least_squares
    if not isinstance(loss, LogLoss):
        return Part(term, left_out, shares, size)
    link = fitted_link(loss, left_out, targets[problem.first :], problem.probe.weights)
    start = problem.start if len(problem.start) > 1 else np.append(0, problem.start)
    logits = Logits(term, replace(link, offsets=link.offsets - start))
    return Part(logits, logits.of(left_out), shares, size)


@dataclass
class _Fitter:
    """Least squares or, under a log link, Newton's steps from where the last stage ended."""

    problem: Problem
    tuned: Tuned
    sample: Points
    first: int
    run: Mapper
    outputs: Array

    def fit(self, centres: Array) -> RidgeFit:
        _, kernel, ridge = self.tuned
        basis = Basis(partial(kernel.between, others=centres), whitening(kernel, centres))
        if not isinstance(objective := self.problem.objective, Tweedie):
            return RidgeFit.of(basis, self.sample, ridge, self.run)
        steps = 8 if len(centres) <= PILOT else 2
        given = basis, self.sample, ridge, objective, self.outputs, steps, self.run
        fit, self.outputs = newton_fit(*given)
        return fit

    def roughly_raw(self, outputs: Array) -> Array:
        """For classes, by a link that is near enough to compare fits with."""
        targets, loss, _ = self.problem.least_squares
        if not isinstance(loss, LogLoss):
            return outputs
        if self._link is None:
            own = calibrate(
                loss,
                outputs[-3000:],
                targets[-len(outputs) :][-3000:],
                self.problem.probe.weights[-3000:],
            )
            self._link = loss.link(own)
        logits = self._link.logits(outputs)
        return (logits if len(loss.shares) > 2 else np.diff(logits)) - self.problem.start

    _link: SoftplusLink | None = None
