"""Shapley values: what each of the user's columns adds to a row's output."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.preprocessing import StandardScaler

from surefit.data.dataset import Dataset
from surefit.data.sparse_encoder import SparseEncoder
from surefit.data.steps import HideColumns
from surefit.data.table import Table, as_table
from surefit.data.table_reader import TableReader
from surefit.model.model import Model
from surefit.model.rules import Predictions
from surefit.numerics.arrays import Array, Floats, Indices, at, dense, is_sparse, spaced
from surefit.numerics.errors import MAX_FILLED_CELLS, InputError, quietly
from surefit.numerics.threads import single_threaded_blas

DRAWS = 32  # rows to compare with, where reasons are found by sampling
_RESCALED = "Shapley values of the model's raw score, rescaled to add up to its output"
_CELLS_AT_ONCE, _VALUES_AT_ONCE = 2**21, 2**22


@dataclass(frozen=True)
class Explanation:
    """For each row, `output` is `baseline` plus the sum of its `values`."""

    columns: list[str]
    values: Floats
    baseline: Floats
    output: Floats
    labels: Array | None
    caveat: str
    words: dict[str, list[list[str]]]


@dataclass(frozen=True)
class _Parts:
    values: Floats  # rows by columns
    baseline: Floats  # by row
    caveat: str = ""  # what they are, if not exact Shapley values of the output
    words: Mapping[int, list[list[str]]] = field(default_factory=dict)  # by text column and row


class Explainer:
    """Explains rows of X, for the class `label` or else the predicted one.

    All of X shows how to read cells, and is the background of a model that keeps none.
    """

    def __init__(self, model: Model, X: Any, label: Any = None) -> None:
        self._model, self._X = model, X
        said = model.predictions(X, scores=not model.predicts_number)
        self._classes = said.places(label) if said.labels else np.zeros(len(said), np.intp)
        self._output = at(_scores(said), self._classes)
        self._labels = model.classes_[self._classes] if said.labels else None
        self.columns, self._inputs = column_names(X), None
        self._used = self._sources = np.arange(len(self.columns))
        # The terms answer for themselves, if each of their inputs comes from one column.
        match [s for s in model.encoder.steps if not isinstance(s, HideColumns | StandardScaler)]:
            case _ if not model.terms:
                return
            case [TableReader() as encoder]:
                self.columns, self._sources = [c.name for c in encoder.columns_], encoder.sources()
                self._used = np.flatnonzero([c.kind != "unused" for c in encoder.columns_])
            case [SparseEncoder()]:
                self.columns = [feature.name for feature in model.features]
                self._used = self._sources = np.arange(len(self.columns))
            case [_, *_]:
                return
        with quietly():
            self._inputs = model.inputs(X)

    def in_batches(self, rows: Indices) -> Iterator[tuple[Indices, Explanation]]:
        step = 1 + _VALUES_AT_ONCE // len(self.columns)
        for start in range(0, len(rows), step):
            yield rows[start : start + step], self.explain(rows[start : start + step])

    def explain(self, rows: Indices | None = None) -> Explanation:
        rows = np.arange(len(self._output)) if rows is None else rows
        with quietly(), single_threaded_blas:
            parts = self._from_terms(rows) or self._against_given_rows(rows)
        # Single precision leaves a remainder, which goes to the columns by their size.
        output, sizes = self._output[rows], np.abs(parts.values)
        remainder = output - parts.baseline - parts.values.sum(axis=1)
        shares = sizes / (sizes.sum(axis=1, keepdims=True) + 1e-300)
        baseline = np.where(sizes.any(axis=1), parts.baseline, output)
        labels = None if self._labels is None else self._labels[rows]
        values = parts.values + shares * remainder[:, None]
        words = {self.columns[self._used[place]]: each for place, each in parts.words.items()}
        return Explanation(self.columns, values, baseline, output, labels, parts.caveat, words)

    def _from_terms(self, rows: Indices) -> _Parts | None:
        if not len(rows):
            return _Parts(np.zeros((0, len(self.columns))), np.zeros(0))
        if self._inputs is None:
            return None
        model, classes, known = self._model, 0 * rows, np.ones(len(rows), bool)
        if self._labels is not None and model.learnt is not None:
            known = np.isin(self._labels[rows], model.learnt)  # training may have missed one
            classes[known] = np.searchsorted(model.learnt, self._labels[rows][known])
        given = model, self._inputs.take(rows), self._sources, classes
        if (parts := _attributed(*given) or _against_background(*given)) is None:
            return None
        values = np.zeros((len(rows), len(self.columns)))
        values[:, self._used] = parts.values * known[:, None]
        return replace(parts, values=values)

    def _against_given_rows(self, rows: Indices) -> _Parts:
        X, size = self._X, len(self._output)
        if size < 2:
            raise InputError(
                "This model keeps no training rows to compare a row with. Give X more rows like "
                "those."
            )

        def score(picks: Indices) -> Floats:
            said = self._model.predictions(mixed_rows(X, picks), scores=self._labels is not None)
            return _scores(said)

        others = spaced(np.arange(size), DRAWS)
        parts = _sampled(score, rows, self._classes[rows], others, len(column_names(X)))
        return replace(parts, caveat=f"{parts.caveat}, against the rows given")


def _scores(said: Predictions) -> Floats:
    if said.labels and said.scores is None:
        raise InputError(
            "explain needs a fitted regressor, or a classifier with predict_proba or "
            "decision_function."
        )
    return said.scores if said.labels else said.answers[:, None]


def _attributed(model: Model, rows: Dataset, sources: Indices, classes: Indices) -> _Parts | None:
    """Each term's own values, weighed by the link's slopes."""
    found = [each for term in model.terms if (each := term.attribution(rows, sources))]
    if len(found) < len(model.terms):
        return None
    outputs, words = model.outputs(rows), dict[int, list[list[str]]]()
    centre = sum((each.baseline for each in found), np.zeros_like(outputs))
    slopes = model.link.mean_slopes(centre, outputs, classes)
    sizes = np.abs(slopes).max(axis=1, keepdims=True) + 1e-300  # or single precision may overflow
    values = reduce(add, (each.values(slopes / sizes) for each in found)) * sizes
    for each in found:
        words |= each.words(slopes, values) if each.words else {}
    caveats = [each.caveat for each in found if each.caveat]
    if not model.link.is_linear_on(outputs):
        caveats.insert(0, _RESCALED)
    elif caveats:
        caveats.insert(0, "Shapley values")
    return _Parts(values, at(model.link(centre), classes), "; ".join(caveats), words)


def _against_background(
    model: Model, rows: Dataset, sources: Indices, classes: Indices
) -> _Parts | None:
    kept = [each for term in model.terms if (each := term.background(len(sources))) is not None]
    if not kept:
        return None
    pool, inputs = np.vstack([dense(rows.values), kept[0]]), np.arange(len(sources))

    def score(picks: Indices) -> Floats:
        return model.probabilities(replace(rows, values=pool[picks[:, sources], inputs]))

    wanted, others = np.split(np.arange(len(pool)), [len(rows)])
    return _sampled(score, wanted, classes, others, sources.max() + 1)


def column_names(X: Any) -> list[str]:
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame | Table | dict):
        return list(map(str, frame if isinstance(frame, dict) else frame.columns))
    return [f"x{index}" for index in range(np.shape(X)[1])]


def mixed_rows(X: Any, picks: Indices) -> Any:
    """A table of X's make, each of whose cells comes from the row that `picks` names."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        columns = zip(frame.iter_columns(), picks.T, strict=True)
        parts = [nw.maybe_reset_index(cells[some].to_frame()) for cells, some in columns]
        return nw.concat(parts, how="horizontal").to_native()
    if isinstance(X, Table | dict):
        cells = zip(as_table(X).columns.items(), picks.T, strict=True)
        return Table({name: c.take(some) for (name, c), some in cells}, np.arange(len(picks)))
    return np.take_along_axis(np.asarray(dense(X) if is_sparse(X) else X), picks, axis=0)


def _sampled(
    score: Callable[[Indices], Floats],
    wanted: Indices,
    classes: Indices,
    others: Indices,
    n_columns: int,
) -> _Parts:
    """Estimates for any model. A row's columns take the place of another's, in random orders.

    `score` is given, for each cell of some mixed rows, the row to take it from: one of those
    `wanted`, or one of the `others`.
    """
    random, size = np.random.default_rng(0), len(classes)
    drawn = np.resize(others, DRAWS // len(others) * len(others) or DRAWS)
    ranks = random.permuted(np.tile(np.arange(n_columns), (len(drawn), 1)), axis=1)
    drawn, ranks = np.tile(drawn, 2), np.vstack([ranks, n_columns - 1 - ranks])
    shape = size, len(drawn), n_columns + 1
    if (cells := shape[1] * shape[2] * n_columns) > MAX_FILLED_CELLS:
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
            scores[row, draw, step] = at(score(picks), classes[rows[row]])
        values[rows] = np.take_along_axis(np.diff(scores), ranks[None], axis=2).mean(axis=1)
        baseline[rows] = scores[:, :, 0].mean(axis=1)
    caveat = f"estimates of Shapley values, from {len(drawn)} random orders of the columns"
    return _Parts(values, baseline, caveat)


def _batches(size: int, cells_each: int) -> list[Array]:
    step = max(_CELLS_AT_ONCE // cells_each, 1)
    return np.split(np.arange(size), range(step, size, step))
