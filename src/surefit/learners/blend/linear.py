"""The blend's generalised linear term, for two classes or a number."""

from dataclasses import replace

import numpy as np

from surefit.learners.blend.problem import Part, Problem
from surefit.learners.blend.ridge import Basis, RidgeFit, newton_fit
from surefit.learners.blend.terms import Additive
from surefit.learners.boosting.objectives import Objective
from surefit.learners.quantiles import FEWEST_ROWS, UNSEEN_PLACE, knots_of, pooled_levels
from surefit.learners.span.units import Points
from surefit.learners.span.warping import Axis, place
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.threads import Mapper

_MOST_ROWS, _MOST_FEATURES, _MOST_LEVELS = 50_000, 300, 24
_REACH = 0.25  # how far a line runs on past its column's knots, as a share of their range
_RIDGES = 300.0, 30.0, 3.0, 0.3
_INTERCEPT = 10.0


def linear_term(problem: Problem, weights: Floats, run: Mapper) -> Part | None:
    """`weights` rank the columns. A monotone column whose slope runs the wrong way is left out."""
    if len(problem.start) > 1:
        return None
    skipped = problem.last(_MOST_ROWS).start
    X, rows, first = problem.table.values, problem.rows[skipped:], problem.first - skipped
    axes: list[Axis] = []
    for k in sorted(problem.directions, key=lambda k: (not problem.directions[k], -weights[k])):
        if len(axes) < _MOST_FEATURES:
            axes += _features(problem, k, X[rows, k])
    sample = problem.sample.take(slice(skipped, None))
    while axes:
        points = np.column_stack([place(axes, X, rows), np.full(len(rows), _INTERCEPT, np.float32)])
        basis = Basis(np.copy, np.eye(len(axes) + 1, dtype=np.float32))
        own = replace(sample, points=points)
        fit, left_out = _best_fit(problem, basis, own, first, run)
        slopes = fit.coefficients()[:, 0].astype(float)
        signs = [problem.directions[axis.column] * (len(axis.knots) == 2) for axis in axes]
        if not (wrong := slopes[:-1] * signs < 0).any():
            term = _summed(axes, slopes, points.mean(axis=0, dtype=float))
            moves = place(term.axes, X, rows[-2000:]).std(axis=0)
            shares = problem.spread(moves, [axis.column for axis in term.axes])
            return Part(term, left_out, shares, len(term.axes))
        axes = [axis for axis, is_wrong in zip(axes, wrong, strict=True) if not is_wrong]
    return None


def _best_fit(
    problem: Problem, basis: Basis, sample: Points, first: int, run: Mapper
) -> tuple[RidgeFit, Array]:
    """Loosens the ridge while the left-out loss falls. Only a converged fit tells that loss."""
    outputs, best = np.zeros((len(sample), 1)), list[tuple[float, RidgeFit, Array]]()
    for ridge in _RIDGES:
        if best and type(problem.objective) is Objective:
            fit = replace(best[0][1], ridge=ridge)
        else:
            fit, outputs = newton_fit(basis, sample, ridge, problem.objective, outputs, 8, run)
        left_out = fit.left_out(first, [len(basis.penalty)], run)[0]
        if best and problem.losses(left_out).sum() >= best[0][0]:
            break
        best = [(problem.losses(left_out).sum(), fit, left_out)]
    return best[0][1:]


def _features(problem: Problem, column: int, cells: Floats) -> list[Axis]:
    """A number in deviations, with a mark for its gaps; or a mark for each common level."""
    feature = problem.table.features[column]
    if feature.kind == "category":
        places, homes = pooled_levels(cells, len(feature.levels))
        counts, codes = np.bincount(places), np.arange(len(homes) - 1.0) - UNSEEN_PLACE
        common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
        marks = (1.0 * (homes == level) for level in common[counts[common] >= FEWEST_ROWS])
        return [Axis(column, codes, mark[1:], mark[0], nominal=True) for mark in marks]
    if feature.kind == "text":
        return []
    knots, gaps = knots_of(cells), np.isnan(cells)
    is_marked = FEWEST_ROWS <= gaps.sum() <= len(cells) - FEWEST_ROWS
    found = [Axis(column, np.zeros(1), np.zeros(1), 1.0)] if is_marked else []
    if len(knots) > 1 and (size := np.abs(knots).max()) < 1e300:
        ends = knots[[0, -1]] + np.array([-_REACH, _REACH]) * (knots[-1] - knots[0])
        known = cells[~gaps].clip(*ends) / size
        found.append(Axis(column, ends, (ends / size - known.mean()) / known.std(), 0.0))
    return found


def _summed(axes: list[Axis], slopes: Floats, means: Floats) -> Additive:
    """One axis for each column. A column's last feature has the knots that suit them all."""
    columns = {a.column: replace(a, values=0 * a.values, gap=0.0, nominal=False) for a in axes}
    for axis, slope, mean in zip(axes, slopes[:-1], means[:-1], strict=True):
        total = columns[axis.column]
        values, gap = slope * (axis(total.knots) - mean), float(slope * (axis.gap - mean))
        columns[axis.column] = replace(total, values=total.values + values, gap=total.gap + gap)
    return Additive(tuple(columns.values()), float(means @ slopes))
