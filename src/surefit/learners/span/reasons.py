"""A span machine's contributions. Each term of its kernel is a product over the columns."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from surefit.data.dataset import Dataset
from surefit.learners.span.kernel import SHARPNESS
from surefit.learners.span.machine import Amounts, Chances, Scorer
from surefit.learners.span.texts import TextMachine
from surefit.learners.span.warping import place
from surefit.model.product_kernel import Products
from surefit.model.shapley import (
    RESCALED,
    Contributions,
    mean_slopes,
    own,
    spaced,
)
from surefit.numerics.arrays import Array, Floats, Indices, members_of

_CELL_BACKGROUND = 32
_WORDS = 3
_STEP = 1e-5
_OF_TEXT = "; a text is measured against one that says nothing"
_BY_CELL = "; the local machines' part is measured within the row's own cells"


def contributions(predictor: Chances | Amounts, X: Dataset, classes: Indices) -> Contributions:
    machine, outputs = predictor.machine, predictor.machine.outputs(X)
    terms, centre = list(_terms_of(machine, X)), np.zeros_like(outputs)
    for rows, _, products in terms:
        centre[rows] += products.mean

    def link(raw: Floats) -> Floats:
        if isinstance(predictor, Amounts):
            return predictor.amounts(raw)
        return own(predictor.link(raw), classes)

    rise = link(outputs) - link(centre)
    slopes = mean_slopes(lambda raw: _gradient(link, raw), centre, outputs, rise)
    values = np.zeros(X.shape)
    for rows, points, products in terms:
        values[np.ix_(rows, products.columns)] += products.values(points[rows], slopes[rows])
    bent = isinstance(predictor, Chances) or link(outputs).min() <= predictor.lowest
    caveat = RESCALED + _BY_CELL if machine.method == "cells" else RESCALED * bool(bent)
    if not isinstance(machine, TextMachine):
        return Contributions(values, link(centre), caveat)
    values[:, list(X.texts)] = _text_values(machine, X, slopes, rise - _others(values, X))
    words = _telling_words(machine, X, slopes, values)
    return Contributions(values, link(centre), (caveat or "Shapley values") + _OF_TEXT, words)


def _others(values: Floats, X: Dataset) -> Floats:
    return np.delete(values, list(X.texts), axis=1).sum(axis=1)


def _text_values(machine: TextMachine, X: Dataset, slopes: Floats, total: Floats) -> Floats:
    """Each text column gets its own terms, and a share by their size of what the kernel adds."""
    ends = np.cumsum([texts.n_terms for texts in X.texts.values()])
    parts = zip(X.texts.values(), np.split(machine.weights, ends), strict=False)
    scores = np.column_stack([(texts.terms() @ w * slopes).sum(axis=1) for texts, w in parts])
    direct, sizes = machine.mix[0] * scores, np.abs(scores) + 1e-300
    return direct + sizes / sizes.sum(axis=1)[:, None] * (total - direct.sum(axis=1))[:, None]


def _telling_words(
    machine: TextMachine, X: Dataset, slopes: Floats, values: Floats
) -> dict[int, list[list[str]]]:
    """By column and row, those that push hardest in the direction of the column's value."""
    words: dict[int, list[list[str]]] = {column: [[] for _ in slopes] for column in X.texts}
    leading = slopes.argmax(axis=1)
    for output, rows in enumerate(members_of(leading[:, None], slopes.shape[1])):
        for column, effects in (
            machine.word_effects(X.take(rows), output).items() if len(rows) else ()
        ):
            for row, effect in zip(rows, effects, strict=True):
                sign = np.sign(values[row, column] * slopes[row, output])
                pushes = sorted((-sign * e, word) for word, e in effect.items() if sign * e > 0)
                words[column][row] = [
                    word for push, word in pushes[:_WORDS] if push < pushes[0][0] / 4
                ]
    return words


def _gradient(link: Callable[[Floats], Floats], raw: Floats) -> Floats:
    moved = np.column_stack([link(raw + step) for step in _STEP * np.eye(raw.shape[1])])
    return (moved - link(raw)[:, None]) / _STEP


def _terms_of(scorer: Scorer, X: Dataset) -> Iterator[tuple[Indices, Array, Products]]:
    """Each cell's sums of products, with all rows as points, and the rows that fall in it."""
    machine: Any = scorer
    values, share = X.values, 1.0
    if isinstance(scorer, TextMachine):
        if (machine := scorer.kernel) is None:
            return
        values = np.column_stack([values, scorer.scores(X) @ scorer.directions])
        share = scorer.mix[1]
    # The texts' scores count as one column: the first of theirs.
    columns = np.array([a.column if a.column < X.shape[1] else min(X.texts) for a in machine.axes])
    points = place(machine.axes, values)
    for layer in machine.layers:
        kernel, starts = layer.kernel, layer.starts
        caps = np.where(kernel.nominal, 1.0, np.inf)
        visitors = members_of(layer.walls.cells_of(points)[:, None], len(starts) - 1)
        for rows, start, stop in zip(visitors, starts, starts[1:], strict=False):
            if not len(rows):
                continue
            vectors = machine.vectors[layer.members[start:stop]]
            weights = share * layer.coefficients[start:stop].astype(np.float64)
            seen = spaced(vectors, _CELL_BACKGROUND) if len(starts) > 2 else spaced(machine.vectors)
            for power, size in ((1, 1.0), (SHARPNESS, kernel.detail)):
                metric = np.column_stack([caps, power * kernel.linear, power * kernel.quadratic])
                yield rows, points, Products(vectors, size * weights, metric, columns, seen)
