"""The span machine's tuned kernel, on as many made-up centres as the left-out loss wants."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self, cast

import numpy as np

from surefit.learners.blend.centres import Clusters, admissible, coarse_axes, rare_keys
from surefit.learners.blend.features import CentreFeatures
from surefit.learners.blend.problem import Part, Problem
from surefit.learners.blend.ridge import RidgeFit, newton_fit
from surefit.learners.blend.terms import PILOT, CentreExpansion, Logits
from surefit.learners.boosting.objectives import Tweedie
from surefit.learners.span.hyperparameters import Hyperparameters
from surefit.learners.span.kernel import SpanKernel
from surefit.learners.span.link import LogLoss, SoftplusLink, calibrate, fitted_link
from surefit.learners.span.machine import Layer
from surefit.learners.span.partition_tree import PartitionTree
from surefit.learners.span.tuning import tune
from surefit.learners.span.warping import Axis, place
from surefit.model.terms import Term
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.progress import announce
from surefit.numerics.threads import Mapper

_MOST_ROWS = 200_000  # a kernel on so few centres gains nothing from more
# The centres after the pilot's, each with the fall in the loss that the last half must have made.
# Such falls fade from stage to stage, so one that is large enough skips a stage.
_STAGES, _FADING = ((448, 0.0), (896, 0.002), (1792, 0.012)), 2.5
_ALWAYS, _MOST_WORK = 896, 1e11  # for more centres, the rows times their square
_RIDGES = 0.35, 2.5  # times the tuned one
_AS_GOOD = 1.001
_CLEAN, _SMOOTH_DISTANCE, _SMOOTH_RIDGES = 0.3, 1.5, (0.1, 0.01)
_LINK_ROWS = 3000
# At these numbers of rows: the rows in a block, and the share of those in the first steps.
_ROWS = 1500, 8000
_BLOCKS_OF_CLASSES, _BLOCKS = ((375, 480), (0.55, 1.0)), ((375, 432), (0.55, 0.7))


class Tuned(NamedTuple):
    axes: tuple[Axis, ...]
    kernel: SpanKernel
    ridge: float


def tuned_kernel(problem: Problem, run: Mapper, effort: float = 1.0) -> Tuned | None:
    """On the free columns, if the rows differ there."""
    (targets, loss, odds), last = problem.least_squares, problem.last(_MOST_ROWS)
    table, rows, targets = problem.table, problem.rows[last], targets[last]
    amounts = None if isinstance(loss, LogLoss) else targets[:, 0]
    axes = [
        axis
        for k in problem.free
        for axis in coarse_axes(k, table.features[k], table.values[rows, k], amounts)
    ]
    if not axes:
        return None
    points = place(axes, table.values, rows)
    sample = replace(problem.sample.take(last), points=points, targets=targets, residuals=targets)
    space = Hyperparameters.first(points, np.array([axis.nominal for axis in axes]), loss)
    plan = _BLOCKS_OF_CLASSES if isinstance(loss, LogLoss) else _BLOCKS
    size, first = (np.interp(len(rows), _ROWS, each) for each in plan)
    sizes = round(size), round(size)  # alike, so that two threads finish together
    setting, _ = tune(space, sample, odds[last], run, False, effort, sizes, float(first))
    stretched = (space.stretched(axis, k, setting) for k, axis in enumerate(axes))
    return Tuned(tuple(stretched), setting.kernel, setting.ridge)


class _Trial(NamedTuple):
    loss: float
    kernel: SpanKernel
    centres: Array
    fit: RidgeFit
    left_out: Array


class KernelSearch:
    """Fits on centres, compared by their left-out loss."""

    pilot: Array  # the first stage's left-out outputs
    weights: Floats  # each column's share of the distance

    def __init__(self, problem: Problem, tuned: Tuned, run: Mapper) -> None:
        self._problem, self._tuned, self._run = problem, tuned, run
        last, targets = problem.last(_MOST_ROWS), problem.least_squares[0]
        points = place(tuned.axes, problem.table.values, problem.rows[last])
        self._sample = replace(problem.sample.take(last), points=points, residuals=targets[last])
        self._first, self._centres = problem.first - last.start, points[:0]
        self._outputs = np.zeros_like(self._sample.targets)  # where Newton's method goes on from
        self._link: SoftplusLink | None = None
        self._clusters = Clusters.of(tuned.axes, points[self._first :], tuned.kernel)
        self._odds = np.ones(len(self._clusters.members))
        n_axes = sum(a.column < problem.table.shape[1] - problem.derived for a in tuned.axes)
        self._admissible = partial(admissible, rare=rare_keys(points[:, :n_axes]), n_axes=n_axes)
        self._rng, self._ridge, self._gain = np.random.default_rng(0), tuned.ridge, 0.0
        self._tried: list[_Trial] = []
        self.weights = problem.spread(
            tuned.kernel.spread(points[:4000]), [axis.column for axis in tuned.axes]
        )

    @classmethod
    def begun(cls, problem: Problem, run: Mapper, effort: float = 1.0) -> Self | None:
        """With its kernel tuned and its first stage done. None if no centre may be stored."""
        if not (tuned := tuned_kernel(problem, run, effort)):
            return None
        search = cls(problem, tuned, run)
        return search if search._first_stage() else None

    def _first_stage(self) -> bool:
        """It settles the ridge, and which clusters deserve more centres."""
        if not (own := self._stage(PILOT)):
            return False
        kernel, centres, fit = own[-1][1:4]
        for factor in _RIDGES:
            self._tried += self._trials(kernel, centres, replace(fit, ridge=factor * fit.ridge))
        best = min(self._tried[len(own) - 1 :], key=lambda each: each.loss)
        self._ridge = np.sqrt(fit.ridge * best.fit.ridge)
        self.pilot = self._roughly_raw(best.left_out)
        misses = self._problem.misses(self.pilot)[self._clusters.members]
        self._odds = np.sqrt(np.square(misses).sum(axis=(1, 2))) + 1e-9
        self._gain = 1 - own[-1].loss / (own[0].loss or 1)
        return True

    def grow(self) -> None:
        """More centres, for as long as the last ones lowered the loss."""
        gain, n = self._gain, len(self._sample)
        left = [each for each in _STAGES if each[0] <= _ALWAYS or n * each[0] ** 2 <= _MOST_WORK]
        while earned := [k for k, (_, need) in enumerate(left) if gain >= need * _FADING**k]:
            (wanted, _), *left = left[earned[-1] :]
            if not (own := self._stage(wanted)):
                return
            gain = 1 - own[-1].loss / (own[0].loss or 1)

    def best(self) -> Part:
        return self._best(self._tried)

    def _stage(self, wanted: int) -> list[_Trial]:
        """On a half, three quarters and all of about so many centres, if any more may be stored."""
        announce(f"Fitting the kernel on {wanted:,} centres")
        more = self._clusters.centres(wanted - len(self._centres), self._odds, self._rng)
        centres, kernel = self._admissible(np.vstack([self._centres, more])), self._tuned.kernel
        if len(centres) == len(self._centres):
            return []
        self._centres, fit = centres, self._fit(kernel, centres, self._ridge)
        self._tried += (own := self._trials(kernel, centres, fit, (0.5, 0.75, 1)))
        return own

    def smooth(self, rival: Part) -> Part | None:
        """A Gaussian kernel that weighs all axes alike, which suits classes that part cleanly."""
        problem, nominal, points = self._problem, self._tuned.kernel.nominal, self._sample.points
        unexplained = (
            problem.losses(rival.left_out).sum() / problem.losses(0 * rival.left_out).sum()
        )
        if not isinstance(problem.least_squares[1], LogLoss) or unexplained > _CLEAN:
            return None
        announce("Fitting a smooth kernel")
        weights = np.where(nominal, 2, 1 / (points.var(axis=0, dtype=float) + 1e-3))
        distance = SpanKernel(nominal, 0 * weights, weights, 0.0).spread(points[:2000]).sum()
        kernel = SpanKernel(nominal, 0 * weights, weights * _SMOOTH_DISTANCE / (distance or 1), 0.0)
        centres = self._centres[:_ALWAYS]
        fit = self._fit(kernel, centres, _SMOOTH_RIDGES[0])
        fits = (replace(fit, ridge=ridge) for ridge in _SMOOTH_RIDGES)
        return self._best([self._trials(kernel, centres, each)[0] for each in fits])

    def _fit(self, kernel: SpanKernel, centres: Array, ridge: float) -> RidgeFit:
        basis = CentreFeatures.of(kernel, centres).basis()
        if not isinstance(objective := self._problem.objective, Tweedie):
            return RidgeFit.of(basis, self._sample, ridge, self._run)
        steps = 8 if len(centres) <= PILOT else 1
        given = basis, self._sample, ridge, objective, self._outputs, steps, self._run
        fit, self._outputs = newton_fit(*given)
        return fit

    def _trials(
        self, kernel: SpanKernel, centres: Array, fit: RidgeFit, shares: tuple[float, ...] = (1,)
    ) -> list[_Trial]:
        """On each of these leading shares of the centres."""
        counts = [max(round(share * len(centres)), 1) for share in shares]
        return [
            _Trial(
                self._problem.losses(self._roughly_raw(own)).sum(), kernel, centres[:k], fit, own
            )
            for k, own in zip(counts, fit.left_out(self._first, counts, self._run), strict=True)
        ]

    def _best(self, tried: list[_Trial]) -> Part:
        """The fewest centres that are about as good as any."""
        enough = _AS_GOOD * max(min(each.loss for each in tried), 0)
        _, kernel, centres, fit, left_out = min(
            tried, key=lambda each: (each.loss > enough, len(each.centres), each.loss)
        )
        size, problem = len(centres), self._problem
        coefficients = cast(CentreFeatures, fit.basis.features).of_centres(fit.coefficients(size))
        layer = Layer.of(kernel, PartitionTree.none(), [np.arange(size)], [coefficients])
        term = CentreExpansion(
            problem.table.shape[1], self._tuned.axes, centres, (layer,), float(fit.ridge)
        )
        return as_part(problem, term, left_out, term.column_weights(), size)

    def _roughly_raw(self, outputs: Array) -> Array:
        """For classes, by a link that is near enough to compare fits with."""
        targets, loss, _ = self._problem.least_squares
        if not isinstance(loss, LogLoss):
            return outputs
        if self._link is None:
            last = slice(-min(len(outputs), _LINK_ROWS), None)
            own = calibrate(loss, outputs[last], targets[last], self._sample.weights[last])
            self._link = loss.link(own)
        logits = self._link.logits(outputs)
        return (logits if len(loss.shares) > 2 else np.diff(logits)) - self._problem.start


def as_part(problem: Problem, term: Term, left_out: Array, shares: Floats, size: int) -> Part:
    """For classes, a least-squares machine's outputs become logits."""
    targets, loss, _ = problem.least_squares
    if not isinstance(loss, LogLoss):
        return Part(term, left_out, shares, size)
    link = fitted_link(loss, left_out, targets[problem.first :], problem.probe.weights)
    start = problem.start if len(problem.start) > 1 else np.append(0, problem.start)
    logits = Logits(term, replace(link, offsets=link.offsets - start))
    return Part(logits, logits.of(left_out), shares, size)
