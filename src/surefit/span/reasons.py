"""A span machine's contributions. Each term of its kernel is a product over the columns."""

from collections.abc import Callable, Iterator

import numpy as np

from surefit.core.contributions import (
    BACKGROUND,
    RESCALED,
    Contributions,
    mean_slopes,
    own,
    spaced,
)
from surefit.core.data import Array, CodedTable, Floats, Indices
from surefit.core.products import Products
from surefit.local.cells import members_of
from surefit.span.axes import place
from surefit.span.kernel import SHARPNESS
from surefit.span.machine import Amounts, Chances, Machine

_CELL_BACKGROUND = 32
_STEP = 1e-5
_BY_CELL = "; the local machines' part is measured within the row's own cells"


def contributions(predictor: Chances | Amounts, X: CodedTable, classes: Indices) -> Contributions:
    machine = predictor.machine
    points, outputs = place(machine.axes, X.values), machine.outputs(X.values)
    terms, centre = list(_terms(machine, points)), np.zeros_like(outputs)
    for rows, products in terms:
        centre[rows] += products.mean

    def link(raw: Floats) -> Floats:
        if isinstance(predictor, Amounts):
            return predictor.amounts(raw)
        return own(predictor.link(raw), classes)

    rise = link(outputs) - link(centre)
    slopes = mean_slopes(lambda raw: _gradient(link, raw), centre, outputs, rise)
    values = np.zeros(X.shape)
    for rows, products in terms:
        values[np.ix_(rows, products.columns)] += products.values(points[rows], slopes[rows])
    bent = isinstance(predictor, Chances) or link(outputs).min() <= predictor.lowest
    caveat = RESCALED + _BY_CELL if len(machine.layers) > 1 else RESCALED * bool(bent)
    return Contributions(values, link(centre), caveat)


def _gradient(link: Callable[[Floats], Floats], raw: Floats) -> Floats:
    moved = np.column_stack([link(raw + step) for step in _STEP * np.eye(raw.shape[1])])
    return (moved - link(raw)[:, None]) / _STEP


def _terms(machine: Machine, points: Array) -> Iterator[tuple[Indices, Products]]:
    """Each cell's sums of products, with the rows that fall in it."""
    columns = np.array([axis.column for axis in machine.axes])
    for layer in machine.layers:
        kernel, starts = layer.kernel, layer.starts
        caps = np.where(kernel.nominal, 1.0, np.inf)
        visitors = members_of(layer.walls.cells_of(points)[:, None], len(starts) - 1)
        for rows, start, stop in zip(visitors, starts, starts[1:], strict=False):
            vectors = machine.vectors[layer.members[start:stop]]
            whole = len(visitors) == 1
            seen = spaced(*(machine.vectors, BACKGROUND) if whole else (vectors, _CELL_BACKGROUND))
            for power, share in ((1, 1.0), (SHARPNESS, kernel.detail)) if len(rows) else ():
                metric = np.column_stack([caps, power * kernel.linear, power * kernel.quadratic])
                weights = share * layer.coefficients[start:stop].astype(np.float64)
                yield rows, Products(vectors, weights, metric, columns, seen)
