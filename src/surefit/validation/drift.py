"""Notices when new rows look unlike the certified ones, one column at a time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import NormalDist
from typing import Any

import numpy as np

from surefit.data.dataset import UNSEEN, Dataset, Feature, take_rows
from surefit.data.frames import has_rows
from surefit.data.privacy import LEAST_ROWS, inner_range
from surefit.model.model import Model
from surefit.model.profit import Profitable
from surefit.model.rules import Threshold
from surefit.numerics.arrays import Array, Floats, Indices, some_of
from surefit.numerics.errors import InputError, quietly
from surefit.numerics.formatting import amount, counted, listed, percent, quoted
from surefit.numerics.results import Finding, Result
from surefit.numerics.saved import Saved, Unsaved, expect, expect_array

_QUANTILES = np.linspace(0, 1, 11)
_COMMON_LEVELS = 12
_MOST_ROWS = 100_000
_FALSE_ALARMS = 0.01  # for a whole table
_LEAST_SHIFT = 0.1  # in the share of rows, so that a huge table is not flagged for a trifle


class Shift(Result, frozen=True):
    """The question about a column whose share of rows moved most."""

    name: str
    drifted: bool
    shift: float
    question: str
    before: float
    now: float


@dataclass(frozen=True)
class DriftProfile(Saved):
    """For each column, some yes/no questions, and how many certified rows answered yes.

    The questions are "missing?", and "below this?" or "this category?" for each landmark.
    """

    landmarks: Floats  # the columns' landmarks, end to end
    starts: Indices
    counts: Indices
    rows: int
    rows_per_group: float
    names: Unsaved[tuple[str, ...]] = ()  # surefit's own models find their columns themselves

    @classmethod
    def of(cls, table: Dataset, n_groups: int) -> "DriftProfile":
        if len(table) > _MOST_ROWS:
            n_groups = min(n_groups, _MOST_ROWS)
            table = table.take(some_of(len(table), _MOST_ROWS))
        marks, rare = [], []
        for feature, values in zip(table.features, table.values.T, strict=True):
            known = values[~np.isnan(values)]
            if feature.kind == "text":
                marks.append(np.append(np.arange(len(feature.levels)), UNSEEN))
            elif feature.kind == "category":
                levels, sizes = np.unique(known, return_counts=True)
                common = np.argsort(-sizes, kind="stable")[:_COMMON_LEVELS]
                marks.append(levels[common[sizes[common] >= LEAST_ROWS]])
                if feature.levels:
                    marks[-1] = np.append(marks[-1][marks[-1] != UNSEEN], UNSEEN)
                    last = sum(map(len, marks)) + len(marks) - 1
                    alone = (levels != UNSEEN) & (sizes < (LEAST_ROWS + 2) * len(table) / n_groups)
                    rare.append((last, sizes[alone].sum()))
            elif inner := inner_range(known):
                edges = np.unique(np.quantile(known, _QUANTILES, method="nearest").clip(*inner))
                marks.append(np.append(edges, np.nextafter(edges[-1], np.inf)))
            else:
                marks.append(np.empty(0))
        starts = np.cumsum([0, *map(len, marks)])
        landmarks = np.concatenate(marks)
        counts = _answers(landmarks, starts, table)
        # New rows have unknown levels about as often as these have barely known ones (Good 1953).
        for last, singles in rare:
            counts[last] += singles
        names = tuple(feature.name for feature in table.features)
        return cls(landmarks, starts, counts, len(table), len(table) / n_groups, names)

    def check(self) -> None:
        size = len(expect_array(self.landmarks, "f", (None,), "profile", None))
        starts = expect_array(self.starts, "i", (None,), "profile")
        expect(starts[0] == 0 and starts[-1] == size and min(np.diff(starts)) >= 0, "profile")
        counts = expect_array(self.counts, "i", (size + len(starts) - 1,), "profile")
        expect(0 <= counts.min() <= counts.max() <= self.rows < 2**62, "profile")
        expect(1 <= self.rows_per_group <= self.rows, "profile")

    def aligned(self, table: Dataset) -> Dataset:
        """Its columns in the certified order, as another library's model may find them by name."""
        places = {feature.name: place for place, feature in enumerate(table.features)}
        if set(self.names) == set(places) and self.names != tuple(places):
            order = [places[name] for name in self.names]
            return Dataset(table.values[:, order], tuple(table.features[k] for k in order))
        if (width := len(table.features)) != len(self.starts) - 1:
            raise InputError(
                f"X has {counted(width, 'column')}, but the model was certified on "
                f"{len(self.starts) - 1:,} columns. Give the same ones."
            )
        return table

    def answers(self, table: Dataset) -> Indices:
        """Counts that can be summed over the parts of a long table."""
        return _answers(self.landmarks, self.starts, table)

    def typical(self, features: Sequence[Feature]) -> dict[str, str]:
        """By name: the median, the commonest level or the middle date, where one is known."""
        found = {}
        for index, (start, stop) in enumerate(pairwise(self.starts)):
            marks, feature = self.landmarks[start:stop], features[index]
            if feature.kind == "category" and len(marks) and 0 <= marks[0] < len(feature.levels):
                found[feature.name] = str(feature.levels[int(marks[0])])
            elif feature.has_order and len(marks) > 1:
                below, known = (
                    self.counts[start + index + 1 : stop + index],
                    self.rows - self.counts[start + index],
                )
                middle = marks[max(below.searchsorted(known / 2, "right") - 1, 0)]
                is_date = feature.kind == "date"
                found[feature.name] = (
                    str(np.datetime64(int(middle // 86400), "D"))
                    if is_date
                    else amount(middle, digits=4)
                )
        return found

    def strangers(self, table: Dataset) -> Array:
        """The rows with an unknown level, in a column whose certified rows promised few such."""
        found = np.zeros(len(table), bool)
        for index, (start, stop) in enumerate(pairwise(self.starts)):
            if table.features[index].kind == "category" and UNSEEN in self.landmarks[start:stop]:
                unknown, expected = table.values[:, index] == UNSEEN, self.counts[stop + index]
                if not expected or unknown.sum() > 5 + 2 * expected / self.rows * len(table):
                    found |= unknown
        return found

    def shifts(
        self, counts: Array, rows: int, features: Sequence[Feature], looks: int = 1
    ) -> list[Shift]:
        """For each column, the question whose answers moved most. `looks` share one false alarm."""
        old, new = self.counts / self.rows, counts / rows
        # Rows of one group count as one draw. Each question gets a likelihood-ratio test.
        sizes = self.rows / self.rows_per_group, max(rows / self.rows_per_group, 1.0)
        pooled = (sizes[0] * old + sizes[1] * new) / sum(sizes)
        evidence = sizes[0] * _kl(old, pooled) + sizes[1] * _kl(new, pooled)
        limit = NormalDist().inv_cdf(_FALSE_ALARMS / (2 * len(counts) * looks)) ** 2 / 2
        moved = np.abs(new - old)
        found = []
        for index, (start, stop) in enumerate(pairwise(self.starts)):
            own = slice(start + index, stop + index + 1)
            if features[index].levels:  # fewer unknown levels than expected are no drift
                unseen = start + index + 1 + np.flatnonzero(self.landmarks[start:stop] == UNSEEN)
                moved[unseen] = np.maximum(new - old, 0)[unseen]
            drifted = (evidence[own] > limit) & (moved[own] > _LEAST_SHIFT)
            top = own.start + int(np.argmax(drifted + moved[own]))
            mark = None if top == own.start else self.landmarks[top - index - 1]
            found.append(
                Shift(
                    name=features[index].name,
                    drifted=bool(drifted.any()),
                    shift=float(moved[top]),
                    question=_question(features[index], mark, top == own.stop - 1),
                    before=float(old[top]),
                    now=float(new[top]),
                )
            )
        return found


def worst_first(shifts: Iterable[Shift]) -> list[Shift]:
    return sorted(shifts, key=lambda entry: (not entry.drifted, -entry.shift))


def drift_findings(shifts: Iterable[Shift]) -> list[Finding]:
    if not (moved := [entry for entry in worst_first(shifts) if entry.drifted]):
        return []
    message = (
        f"These rows look unlike the certified ones in {listed((e.name for e in moved), 5)} (up to "
        f"{percent(moved[0].shift)} of rows have shifted), so the certificate may not apply. "
        "Certify the model again on labelled rows like these."
    )
    return [Finding("drift", message)]


def _question(feature: Feature, mark: float | None, is_last: bool) -> str:
    if mark is None:
        return "missing"
    if feature.kind == "text":
        known = 0 <= mark < len(feature.levels)
        return f"a text with {quoted(feature.levels[int(mark)], 30) if known else 'unknown words'}"
    if feature.kind == "category":
        if 0 <= mark < len(feature.levels):
            return quoted(feature.levels[int(mark)], 30)
        return "an unknown value" if mark == UNSEEN else "one common value"
    if is_last:  # it lies one step above the highest landmark
        mark = np.nextafter(mark, -np.inf)
    if feature.kind == "date" and abs(mark) < 1e15:
        return f"{'up to' if is_last else 'before'} {np.datetime64(int(mark // 86400), 'D')}"
    return f"{'at most' if is_last else 'below'} {mark:,.{7 if abs(mark) >= 1000 else 4}g}"


def _answers(landmarks: Floats, starts: Indices, table: Dataset) -> Indices:
    counts: list[Any] = []
    for column, (start, stop) in enumerate(pairwise(starts)):
        values, marks = table.values[:, column], landmarks[start:stop]
        ask = np.equal if table.features[column].kind == "category" else np.less
        counts.append(np.count_nonzero(np.isnan(values)))
        if column in table.texts:
            counts += table.texts[column].holding(marks)
        else:
            counts += [np.count_nonzero(ask(values, mark)) for mark in marks]
    return np.array(counts)


def _kl(shares: Floats, others: Floats) -> Floats:
    ours, theirs = (np.maximum([each, 1 - each], 1e-300) for each in (shares, others))
    return (ours * np.log(ours / theirs)).sum(axis=0)


_MOST_SCORED_ROWS = 5000  # ample for a shift of a tenth
_KEPT_BITS = 12


@quietly()
def profiled_scores(model: Model, X: Any) -> Dataset:
    """Two columns of what a certified model says of each row."""
    if isinstance(model.rule, Profitable):  # its answers need more than the model's columns
        model = replace(model, rule=Threshold(0.0))
    said = model.predictions(X)
    if model.predicts_number:
        scales = np.ones(len(said)) if said.scales is None else said.scales
        values = _coarse(np.column_stack([said.answers, scales]))
        return Dataset(values, (Feature("prediction"), Feature("error scale")))
    score, labels = np.zeros(len(said)), model.labels
    if said.scores is not None:
        is_sure = model.positive is None or model.rule.hedges
        score = (
            said.scores.max(axis=1)
            if is_sure
            else said.scores[:, said.labels.index(model.positive)]
        )
    answers = said.scores.argmax(axis=1) if said.answers is None else said.answers
    places = np.array([labels.index(k) if k in labels else UNSEEN for k in said.labels])
    features = Feature("prediction", "category", tuple(labels)), Feature("score")
    return Dataset(np.column_stack([places[answers], _coarse(score)]), features)


def _coarse(scores: Floats) -> Floats:
    """Scores that tie must go on tying, however a batch sums them."""
    fractions, powers = np.frexp(np.nan_to_num(scores, neginf=0))
    return np.ldexp(np.round(fractions * 2**_KEPT_BITS), powers - _KEPT_BITS)


def score_profile(model: Model, X: Any, n: int, n_groups: int) -> DriftProfile:
    """Of the n certifying rows alone, as a model is surer of those that it was trained on."""
    if n > _MOST_SCORED_ROWS and has_rows(X, n):
        X = take_rows(X, np.linspace(0, n - 1, _MOST_SCORED_ROWS).astype(np.intp))
    table = profiled_scores(model, X)
    return DriftProfile.of(table, min(n_groups, len(table)))


class DriftWatch:
    """Compares rows with the certified ones, as they come."""

    def __init__(self, profile: DriftProfile | None, read: Callable[[Any], Dataset | None]) -> None:
        self._profile, self._read = profile, read
        self._features: tuple[Feature, ...] = ()
        self._parts: list[tuple[Indices, int]] = []  # each part's answers, and its rows

    def see(self, X: Any) -> None:
        if self._profile and (table := self._read(X)) is not None:
            table = self._profile.aligned(table)
            self._features = table.features
            self._parts.append((self._profile.answers(table), len(table)))

    def shifts(self, parts: slice = slice(None), looks: int = 1) -> list[Shift]:
        rows = sum(size for _, size in self._parts[parts])
        if not (rows and self._profile):
            return []
        counts = np.sum([answers for answers, _ in self._parts[parts]], axis=0)
        return self._profile.shifts(counts, rows, self._features, looks)

    def warnings(self) -> list[Finding]:
        return drift_findings(self.shifts())
