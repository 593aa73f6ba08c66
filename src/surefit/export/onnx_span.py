"""A span machine as a graph: `span/machine.py`, step for step."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from surefit.export.graph import DOUBLE, FLOAT, INT, Graph, Value
from surefit.learners.span.kernel import SHARPNESS
from surefit.learners.span.machine import LEAST_DOUBT, Amounts, Chances, KernelExpansion, Layer
from surefit.learners.span.warping import Axis
from surefit.numerics.arrays import Array


def chances(graph: Graph, predictor: Chances, rows: Value) -> Value:
    assert isinstance(predictor.machine, KernelExpansion)
    raw, link = outputs(graph, predictor.machine, rows), predictor.link
    signs = [-1.0, 1.0] if len(link.mixing) < len(link.shares) else 1.0
    z = ((raw * signs + link.shares) / link.widths).clip(-200.0)
    # ONNX has no log1p, and 1 + e^z would lose a small e^z.
    small = (0.0 - graph("Abs", z)).exp()
    soft = z.clip(0.0) + (small < 1e-8).where(small, graph("Log", 1.0 + small))
    return graph(
        "Softmax", link.power * graph("Log", soft) + link.offsets + raw @ link.mixing.astype(float)
    )


def rounding(predictor: Chances, chance: float) -> float:
    """How far single precision may move a probability of this size: about four deviations.

    A rule's threshold lies a hair below a certifying row's score. It is lowered by this much, so
    that the rows tied with that one stay inside, as the certificate needs.
    """
    assert isinstance(predictor.machine, KernelExpansion)
    layers, link, chance = predictor.machine.layers, predictor.link, min(max(chance, 0), 1)
    norms = np.sqrt(sum(np.square(x.coefficients).sum(0) / (len(x.starts) - 1) for x in layers))
    by_class = norms * link.power / link.widths + norms @ np.abs(link.mixing)
    return float(1e-7 * chance * (1 - chance) * by_class.max())


def amounts(graph: Graph, predictor: Amounts, rows: Value) -> tuple[Value, Value]:
    """Each row's prediction, and the raw output behind it."""
    assert isinstance(predictor.machine, KernelExpansion)
    raw = outputs(graph, predictor.machine, rows)
    return (predictor.centre + predictor.unit * raw.shaped(-1)).clip(predictor.lowest), raw


def scales(graph: Graph, predictor: Amounts, rows: Value, raw: Value) -> Value:
    doubts = 1.0 + outputs(graph, predictor.doubt, graph("Concat", rows, raw, axis=1)).shaped(-1)
    return predictor.typical * (least := doubts.clip(LEAST_DOUBT)) * least


def outputs(graph: Graph, machine: KernelExpansion, rows: Value) -> Value:
    points, vectors = _place(graph, machine.axes, rows), graph.value(machine.vectors)
    return reduce(add, (_layer(graph, layer, vectors, points) for layer in machine.layers))


def _place(graph: Graph, axes: Sequence[Axis], rows: Value) -> Value:
    """All axes at once: a binary search among the knots, and a line between two of them."""
    cells = rows.take([axis.column for axis in axes], axis=1)
    gaps, periods = graph("IsNaN", cells), np.array([axis.period for axis in axes], np.float64)
    if periods.any():
        rest = graph("Mod", cells, periods + (periods == 0), fmod=1)
        cells = graph.value(periods > 0).where((rest < 0.0).where(rest + periods, rest), cells)
    knots = np.concatenate([axis.knots for axis in axes])
    heights = np.concatenate([axis.values for axis in axes])
    sizes = np.array([len(axis.knots) for axis in axes])
    first, last = sizes.cumsum() - sizes, sizes.cumsum() - 1
    cells = graph("Min", graph("Max", gaps.where(0.0, cells), knots[first]), knots[last])
    table, at = graph.value(knots), graph.value(first) + graph("Expand", 0, graph("Shape", cells))
    for power in reversed(range(int(sizes.max() - 1).bit_length())):
        further = graph("Min", at + 2**power, last)
        at = (further.look_up(table) <= cells).where(further, at)
    slopes: Array = np.concatenate([[*np.diff(a.values) / np.diff(a.knots), 0.0] for a in axes])
    values = at.look_up(slopes) * (cells - at.look_up(table)) + at.look_up(heights)
    return gaps.where(np.array([axis.gap for axis in axes], np.float64), values).to(FLOAT)


def _layer(graph: Graph, layer: Layer, vectors: Value, points: Value) -> Value:
    kernel, walls = layer.kernel, layer.walls
    # The weights are rounded as the predictor rounds them. Only the sums are more precise.
    linear, quadratic = (
        w.astype(np.float32).astype(float)[None] for w in (kernel.linear, kernel.quadratic)
    )
    caps, detail = np.where(kernel.nominal, 1.0, np.inf)[:, None], float(np.float32(kernel.detail))

    def by_axis(members: Value) -> Value:
        return graph("Transpose", vectors.take(members)).to(DOUBLE)

    def expand(point: Value, own: Value, coefficients: Value) -> Value:
        apart = graph("Min", graph("Abs", own - point.to(DOUBLE).lifted()), caps)
        distance = (linear @ apart + quadratic @ (apart * apart)).clip(0.0, 20.0)
        sharp = (distance * -float(SHARPNESS)).exp()
        return ((0.0 - distance).exp() + detail * sharp) @ coefficients

    members, coefficients = graph.value(layer.members), graph.value(layer.coefficients).to(DOUBLE)
    if not len(walls.axes):
        own = by_axis(members)
        return graph.each_row(lambda point: expand(point, own, coefficients), points)

    def past_wall(nodes: Value) -> Value:
        above = graph.at(points, nodes.look_up(walls.axes)) > nodes.look_up(walls.thresholds)
        return graph.at(nodes.look_up(walls.children), above.to(INT))

    def in_cell(point: Value, start: Value, stop: Value) -> Value:
        own, weights = (graph("Slice", each, start, stop) for each in (members, coefficients))
        return expand(point, by_axis(own), weights)

    cells = graph.descend(points, past_wall).lifted()
    return graph.each_row(
        in_cell, points, cells.look_up(layer.starts), (cells + 1).look_up(layer.starts)
    )
