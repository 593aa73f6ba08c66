"""Text columns. A linear SVM scores them, and the kernel takes the scores as more columns.

In training, each row's scores come from a fit that never saw it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, hstack

from surefit.data.dataset import Dataset, Feature, Texts
from surefit.learners.span import training
from surefit.learners.span.linear import FOLDS, TermRegression
from surefit.learners.span.link import LogLoss, Loss
from surefit.learners.span.machine import KernelExpansion, SpanTerm
from surefit.learners.span.training import Trained
from surefit.learners.span.units import MergedRows
from surefit.model.terms import Attribution, Term
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.errors import InputError
from surefit.numerics.progress import announce
from surefit.numerics.saved import SINGLE, expect_array
from surefit.numerics.threads import single_threaded_blas

_MOST_AXES, _WORDS = 8, 3
_CONSTANT = 0.3
_LARGEST_FAMILY = 10  # a text that is repeated more often will be repeated in new rows too
_EVIDENCE = 3.0  # the log likelihood that the texts must gain, or they are left out
_MOST_LETTERS = 25_000_000  # that the linear SVM learns from; it bounds the memory
_SAMPLE, _FEW_EMPTY = 2000, 3
_ROWS_AT_ONCE = 2**14


@dataclass(frozen=True)
class TextScores(SpanTerm):
    """With s = terms @ weights, it is mix[0] s + mix[1] kernel(the columns, s @ directions).

    The terms are those of each text column in turn, and a constant.
    """

    weights: Array
    ridge: float
    directions: Floats
    kernel: Term | None  # None if there are only texts
    mix: Floats
    shares: Floats  # of the columns

    @property
    def holds_rows(self) -> bool:
        return self.kernel is not None and self.kernel.holds_rows

    def scores(self, table: Dataset) -> Floats:
        if 1 + sum(texts.n_terms for texts in table.texts.values()) != len(self.weights):
            raise InputError("These rows were coded by another encoder than the model's own.")
        return _scores(table, self.weights)

    def outputs(self, rows: Dataset) -> Floats:
        scores = self.scores(rows)
        if self.kernel is None:
            return self.mix[0] * scores
        return self.mix[0] * scores + self.mix[1] * self.kernel.outputs(self._wider(rows, scores))

    def _wider(self, rows: Dataset, scores: Floats) -> Dataset:
        return Dataset(np.column_stack([rows.values, scores @ self.directions]))

    def attribution(self, rows: Dataset, sources: Indices) -> Attribution:
        """Each text column gets its own terms, and by their size a share of the kernel."""
        outputs, texts, inner = self.outputs(rows), list(rows.texts), None
        baseline, caveat = (
            np.zeros_like(outputs),
            "a text is measured against one that says nothing",
        )
        if self.kernel:  # the scores count as one column: the first text's
            wider = np.append(sources, [texts[0]] * self.directions.shape[1])
            inner = self.kernel.attribution(self._wider(rows, self.scores(rows)), wider)
        if inner:
            baseline, caveat = (
                self.mix[1] * inner.baseline,
                "; ".join(filter(None, [inner.caveat, caveat])),
            )

        def values(slopes: Floats) -> Floats:
            found = self.mix[1] * inner.values(slopes) if inner else np.zeros(rows.shape)
            left = ((outputs - baseline) * slopes).sum(axis=1) - np.delete(found, texts, 1).sum(
                axis=1
            )
            scores = np.column_stack(
                [(own.terms() @ w * slopes).sum(axis=1) for _, own, w in self._by_column(rows)]
            )
            direct, sizes = self.mix[0] * scores, np.abs(scores) + 1e-300
            found[:, texts] = (
                direct + sizes / sizes.sum(axis=1)[:, None] * (left - direct.sum(axis=1))[:, None]
            )
            return found

        return Attribution(baseline, values, caveat, partial(self._telling_words, rows))

    def _telling_words(
        self, table: Dataset, slopes: Floats, values: Floats
    ) -> dict[int, list[list[str]]]:
        """By column and row, those that push hardest in the direction of the column's value."""
        words: dict[int, list[list[str]]] = {column: [[] for _ in slopes] for column in table.texts}
        for output in np.unique(leading := slopes.argmax(axis=1)):
            rows = np.flatnonzero(leading == output)
            for column, effects in self.word_effects(table.take(rows), output).items():
                for row, effect in zip(rows, effects, strict=True):
                    sign = np.sign(values[row, column] * slopes[row, output])
                    pushes = sorted((-sign * e, word) for word, e in effect.items() if sign * e > 0)
                    words[column][row] = [
                        w for push, w in pushes[:_WORDS] if push < pushes[0][0] / 4
                    ]
        return words

    def _by_column(self, table: Dataset) -> Iterator[tuple[int, Texts, Array]]:
        ends = np.cumsum([texts.n_terms for texts in table.texts.values()])
        return zip(table.texts, table.texts.values(), np.split(self.weights, ends), strict=False)

    def check_shapes(self, n_inputs: int, n_outputs: int) -> None:
        expect_array(self.weights, "f", (None, n_outputs), "words", SINGLE)
        n_scores = expect_array(self.directions, "f", (n_outputs, None), "words", SINGLE).shape[1]
        expect_array(self.mix, "f", (2 if self.kernel else 1,), "words", SINGLE)
        expect_array(self.shares, "f", (n_inputs,), "words", SINGLE)
        if self.kernel:
            self.kernel.check_shapes(n_inputs + n_scores, n_outputs)

    def word_effects(self, table: Dataset, output: int) -> dict[int, list[dict[str, float]]]:
        """By text column and row, what each word adds to this output's score."""
        return {k: texts.word_effects(w[:, output]) for k, texts, w in self._by_column(table)}

    @property
    def method(self) -> str:
        return self.kernel.method if isinstance(self.kernel, SpanTerm) else "exact"

    def column_weights(self) -> Floats:
        return self.shares


def _terms(table: Dataset) -> csr_array:
    constant = csr_array(np.full((len(table), 1), _CONSTANT, np.float32))
    return hstack([*(texts.terms() for texts in table.texts.values()), constant], format="csr")


def _scores(table: Dataset, weights: Array) -> Floats:
    parts = np.array_split(np.arange(len(table)), 1 + len(table) // _ROWS_AT_ONCE)
    return np.concatenate([_terms(table.take(rows)) @ weights for rows in parts], dtype=np.float64)


def train(
    table: Dataset,
    units: MergedRows,
    targets: Array,
    loss: Loss,
    odds: Floats,
    n_jobs: int | None,
    like: SpanTerm | None = None,
) -> Trained:
    """`training.train`, for a table that may have texts."""
    if isinstance(like, KernelExpansion):
        return training.train(table, units, targets, loss, odds, n_jobs, like)
    if not table.texts:
        return training.train(table, units, targets, loss, odds, n_jobs)
    assert like is None or isinstance(like, TextScores)
    own = table.take(units.rows)
    with single_threaded_blas:
        scored = score_texts(own, units.weights, units.groups, targets, loss, like)
    if scored is None:
        return training.train(table, units, targets, loss, odds, n_jobs)
    machine, scores = scored
    directions, shares = machine.directions, machine.shares
    if len(table.texts) == len(table.features):
        return Trained(machine, machine.mix[0] * scores, [])
    values = np.column_stack([own.values, scores @ directions])
    wider = Dataset(values, (*own.features, *[Feature("text")] * directions.shape[1]))
    in_order = replace(units, rows=np.arange(len(own)), echoes=False)
    known = like.kernel if like and isinstance(like.kernel, KernelExpansion) else None
    trained = training.train(wider, in_order, targets, loss, odds, n_jobs, known)

    last = slice(-len(trained.left_out), None)
    parts = [scores[last], trained.left_out]
    with single_threaded_blas:
        mix = _best_mix(parts, targets[last], units.weights[last], loss)[0]
    direct, through = mix * [part.std() for part in parts] + 1e-12
    by_column, by_text = np.split(through * trained.machine.column_weights(), [len(shares)])
    shares = by_column + shares * (direct + by_text.sum())
    machine = replace(machine, kernel=trained.machine, mix=mix, shares=shares / shares.sum())
    return Trained(machine, mix[0] * parts[0] + mix[1] * parts[1], trained.selection)


def score_texts(
    table: Dataset,
    copies: Floats,
    groups: Indices | None,
    targets: Array,
    loss: Loss,
    like: TextScores | None = None,
) -> tuple[TextScores, Floats] | None:
    """The linear SVM and each row's left-out scores, unless the other columns do as well alone."""
    announce("Weighing the words")
    ridge, weights, scores, shares = _linear(table, copies, groups, targets, loss, like)
    mix, value = _best_mix([scores], targets, copies, loss)
    gain = _best_mix([0 * scores], targets, copies, loss)[1] - value
    if gain < _EVIDENCE and not (like or len(table.texts) == len(table.features)):
        return None
    directions = like.directions if like else _directions(scores)
    return TextScores(weights, ridge, directions, None, mix, shares), scores


def _linear(
    table: Dataset,
    copies: Floats,
    groups: Indices | None,
    targets: Array,
    loss: Loss,
    like: TextScores | None,
) -> tuple[float, Array, Floats, Floats]:
    """The ridge, the terms' weights, each unit's left-out scores, and the columns' shares."""
    letters = np.sum([texts.lengths() for texts in table.texts.values()], axis=0).cumsum()
    rows, others = np.split(np.arange(len(table)), [np.searchsorted(letters, _MOST_LETTERS)])
    pure = (targets == targets.max(axis=0)) | (targets == targets.min(axis=0))
    sides = np.sign(targets) * (pure & isinstance(loss, LogLoss))
    taught = table.take(rows)
    folds = _folds(taught, groups)
    problem = TermRegression(_terms(taught), targets[rows], sides[rows], copies[rows], folds)
    ridge = like.ridge if like else problem.best_ridge()
    weights, scores = problem.cross_fitted(ridge)
    shares, end = np.zeros(len(table.features)), 0
    for column, texts in table.texts.items():
        own = slice(end, end := end + texts.n_terms)
        terms = problem.terms[:_SAMPLE][:, own]
        moves = terms @ weights[own]
        shares[column] = moves.std(axis=0).mean() + 1e-12
        # Until training shows otherwise, a text that says nothing scores as the average one.
        weights[end - 1] += moves.mean(axis=0) / (1 + terms[:, [-1]].sum() / _FEW_EMPTY)
    if len(others):
        scores = np.concatenate([scores, _scores(table.take(others), weights)])
    return ridge, weights, scores, shares / shares.sum()


def _folds(table: Dataset, groups: Indices | None) -> Indices:
    """Groups, or else near-identical texts, stay together. The units are in random order."""
    if groups is not None:
        return groups[: len(table)] % FOLDS
    leaders = np.arange(len(table))
    for texts in table.texts.values():
        _, firsts, codes, sizes = np.unique(texts.near_keys(), True, True, True)
        leaders = np.where(sizes[codes] <= _LARGEST_FAMILY, leaders[firsts[codes]], leaders)
    return leaders % FOLDS


def _best_mix(
    parts: list[Array], targets: Array, weights: Floats, loss: Loss
) -> tuple[Floats, float]:
    """The factors on these left-out outputs whose sum has the least loss, and that loss."""
    stacked, size = np.array(parts, np.float64), len(targets)

    def objective(vector: Floats) -> tuple[Any, Floats]:
        mix, own = np.split(vector, [len(parts)])
        value, by_output, by_own = loss(np.tensordot(mix, stacked, 1), targets, weights, own)
        gradient = np.append(np.tensordot(stacked, by_output), by_own + own)
        return (value + own @ own / 2) / size, gradient / size

    start = np.append(np.full(len(parts), 1 / len(parts)), np.zeros(loss.n_parameters))
    bounds = [(0, 10)] * len(parts) + [(-3, 3)] * loss.n_parameters
    options = {"maxiter": 20, "ftol": 1e-4}
    found = minimize(objective, start, jac=True, bounds=bounds, options=options)
    return found.x[: len(parts)], found.fun * size


def _directions(scores: Floats) -> Floats:
    """The scores themselves if they are few, and else their principal components."""
    if scores.shape[1] <= _MOST_AXES:
        return np.eye(scores.shape[1])
    return np.linalg.eigh(np.cov(scores.T))[1][:, -_MOST_AXES:]
