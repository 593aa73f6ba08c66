"""What each column adds to a row's output: the parts that all learners share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from scipy.sparse import issparse

from surefit.numerics.arrays import Array, Floats, Indices, Matrix
from surefit.numerics.errors import InputError

BACKGROUND = 500  # training rows, at most, that stand for all
RESCALED = "Shapley values of the model's raw score, rescaled to add up to its output"
DRAWS = 32  # rows to compare with, where reasons are found by trial
_MOST_CELLS, _CELLS_AT_ONCE = 10**8, 2**21


@dataclass(frozen=True)
class Contributions:
    values: Floats  # rows by columns
    baseline: Floats  # by row
    caveat: str = ""  # what they are, if not exact Shapley values of the output
    words: Mapping[int, list[list[str]]] = field(default_factory=dict)  # by text column and row


@cache
def gauss_legendre(count: int) -> tuple[Floats, Floats]:
    """Nodes and weights from 0 to 1."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def spaced(rows: Matrix, most: int = BACKGROUND) -> Matrix:
    return rows[:: -(-rows.shape[0] // most) or 1]


def own(scores: Floats, classes: Indices) -> Floats:
    """Each row's score for its class: 0 if the model never saw that one."""
    return np.nan_to_num(scores[np.arange(len(scores)), classes], neginf=0.0)


def dense(X: Matrix) -> Floats:
    if X.shape[0] * X.shape[1] > _MOST_CELLS and issparse(X):
        raise InputError(
            f"Reasons would need {X.shape[0]:,} rows of {X.shape[1]:,} values, over the limit of "
            f"{_MOST_CELLS:,}. Explain fewer rows at a time, with a linear model."
        )
    return X.toarray() if issparse(X) else X


def mean_slopes(
    gradient: Callable[[Floats], Floats], start: Floats, end: Floats, rise: Floats
) -> Floats:
    """A link's mean gradient on the line between two raw outputs, mended to give its exact rise.

    With one output, that is the rise over the run.
    """
    run = end - start
    slopes = sum(w * gradient(start + t * run) for t, w in zip(*gauss_legendre(3), strict=True))
    missed = rise - (slopes * run).sum(axis=1)
    return slopes + run * (missed / (np.square(run).sum(axis=1) + 1e-12))[:, None]


def sampled(
    score: Callable[[Indices], Floats],
    wanted: Indices,
    classes: Indices,
    others: Indices,
    n_columns: int,
) -> Contributions:
    """Estimates for any model. A row's columns take the place of another's, in random orders.

    `score` is given, for each cell of some mixed rows, the row to take it from: one of those
    `wanted`, or one of the `others`.
    """
    random, size = np.random.default_rng(0), len(classes)
    drawn = np.resize(others, DRAWS // len(others) * len(others) or DRAWS)
    ranks = random.permuted(np.tile(np.arange(n_columns), (len(drawn), 1)), axis=1)
    drawn, ranks = np.tile(drawn, 2), np.vstack([ranks, n_columns - 1 - ranks])
    shape = size, len(drawn), n_columns + 1
    if (cells := shape[1] * shape[2] * n_columns) > _MOST_CELLS:
        raise InputError(
            f"This model's reasons are found by trial, and {n_columns:,} columns are too many for "
            "that. Use fewer, or a linear model."
        )
    values, baseline = np.empty((size, n_columns)), np.empty(size)
    for rows in _batches(size, cells):
        scores = np.empty((len(rows), *shape[1:]))
        for part in _batches(scores.size, n_columns):
            row, draw, step = np.unravel_index(part, scores.shape)
            picks = np.where(
                ranks[draw] < step[:, None], wanted[rows[row], None], drawn[draw, None]
            )
            scores[row, draw, step] = own(score(picks), classes[rows[row]])
        values[rows] = np.take_along_axis(np.diff(scores), ranks[None], axis=2).mean(axis=1)
        baseline[rows] = scores[:, :, 0].mean(axis=1)
    caveat = f"estimates of Shapley values, from {len(drawn)} random orders of the columns"
    return Contributions(values, baseline, caveat)


def _batches(size: int, cells_each: int) -> list[Array]:
    step = max(_CELLS_AT_ONCE // cells_each, 1)
    return np.split(np.arange(size), range(step, size, step))
