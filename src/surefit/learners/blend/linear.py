"""The blend's generalised linear term, for two classes or a number."""

from dataclasses import replace

import numpy as np

from surefit.learners.blend.problem import Part, Problem
from surefit.learners.blend.ridge import Basis, newton_fit
from surefit.learners.blend.terms import Additive
from surefit.learners.quantiles import FEWEST_ROWS, UNSEEN_PLACE, knots_of, pooled_levels
from surefit.learners.span.warping import Axis, place
from surefit.numerics.arrays import Floats
from surefit.numerics.threads import Mapper

_MOST_ROWS, _MOST_FEATURES, _MOST_LEVELS = 50_000, 300, 24
_REACH = 0.25  # how far a line runs on past its column's knots, as a share of their range
_RIDGES = 0.3, 3.0, 30.0, 300.0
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
    sample, outputs = problem.sample.take(slice(skipped, None)), np.zeros((len(rows), 1))
    while axes:
        points = np.column_stack([place(axes, X, rows), np.full(len(rows), _INTERCEPT, np.float32)])
        basis = Basis(np.copy, np.eye(len(axes) + 1, dtype=np.float32))
        own = replace(sample, points=points)
        fit, outputs = newton_fit(basis, own, _RIDGES[1], problem.objective, outputs, 6, run)
        fits = [replace(fit, ridge=ridge) for ridge in _RIDGES]
        found = [each.left_out(first, [len(axes) + 1], run)[0] for each in fits]
        best = int(np.argmin([problem.losses(each).sum() for each in found]))
        slopes = fits[best].coefficients()[:, 0].astype(float)
        signs = [problem.directions[axis.column] * (len(axis.knots) == 2) for axis in axes]
        if not (wrong := slopes[:-1] * signs < 0).any():
            term = _summed(axes, slopes, points.mean(axis=0, dtype=float))
            moves = place(term.axes, X, rows[-2000:]).std(axis=0)
            shares = problem.spread(moves, [axis.column for axis in term.axes])
            return Part(term, found[best], shares, len(term.axes))
        axes = [axis for axis, is_wrong in zip(axes, wrong, strict=True) if not is_wrong]
    return None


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
