"""What a model remembers of its certified rows, and how new ones are compared with that."""

import contextlib
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from surefit.certificate.drift import Profile, drift_notices
from surefit.certificate.forecasting import forecast
from surefit.certificate.scoring import scores_of
from surefit.certificate.views import Anatomy
from surefit.data.dataset import UNSEEN, Dataset, Feature
from surefit.numerics.arrays import Floats, Indices
from surefit.numerics.errors import DataWarning
from surefit.numerics.results import Record
from surefit.workflow.splitting import Blank, has_rows, take_rows

_MOST_SCORED_ROWS = 5000  # ample for a shift of a tenth
_KEPT_BITS = 12


def profiled_columns(anatomy: Anatomy, X: Any) -> Dataset | None:
    """The user's columns, with those that were hidden from the model left blank."""
    columns = anatomy.columns(X)
    if columns is not None and anatomy.steps and isinstance(anatomy.steps[0], Blank):
        return replace(columns, values=anatomy.steps[0].transform(columns.values))
    return columns


def profiled_scores(model: Any, X: Any) -> Dataset:
    """Two columns of what a certified model says of each row."""
    anatomy = Anatomy.of(model)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        if anatomy.ranges:
            values = _coarse(np.column_stack(forecast(model, X, anatomy.ranges)))
            return Dataset(values, (Feature("prediction"), Feature("error scale")))
        labels, scores = model.classes_.tolist(), None
        with contextlib.suppress(ValueError):  # answers can do without
            scores = scores_of(model, X)
        if scores is None:
            places = {label: place for place, label in enumerate(labels)}
            answers = np.array(
                [places.get(label, UNSEEN) for label in np.ravel(model.predict(X)).tolist()]
            )
            score = np.zeros(len(answers))
        else:
            rule, positive = anatomy.rule, model.certificate_.positive
            answers = rule.answers(scores.values, labels) if rule else scores.values.argmax(axis=1)
            is_sure = positive is None or (rule and rule.name in ("max_error", "coverage"))
            score = (
                scores.values.max(axis=1) if is_sure else scores.values[:, labels.index(positive)]
            )
    features = Feature("prediction", "category", tuple(labels)), Feature("score")
    return Dataset(np.column_stack([answers, _coarse(score)]), features)


def _coarse(scores: Floats) -> Floats:
    """Scores that tie must go on tying, however a batch sums them."""
    fractions, powers = np.frexp(np.nan_to_num(scores, neginf=0))
    return np.ldexp(np.round(fractions * 2**_KEPT_BITS), powers - _KEPT_BITS)


def score_profile(model: Any, X: Any, n: int) -> Profile:
    """Of the n certifying rows alone, as a model is surer of those that it was trained on."""
    if n > _MOST_SCORED_ROWS and has_rows(X, n):
        X = take_rows(X, np.linspace(0, n - 1, _MOST_SCORED_ROWS).astype(np.intp))
    table = profiled_scores(model, X)
    return Profile.of(table, min(model.certificate_.n, len(table)))


class DriftWatch:
    """Compares rows with the certified ones, as they come."""

    def __init__(self, profile: Profile | None, read: Callable[[Any], Dataset | None]) -> None:
        self._profile, self._read = profile, read
        self._features: tuple[Feature, ...] = ()
        self._parts: list[tuple[Indices, int]] = []  # each part's answers, and its rows

    @classmethod
    def of_columns(cls, model: Any) -> Self:
        anatomy = Anatomy.of(model)
        return cls(anatomy.profile, partial(profiled_columns, anatomy))

    @classmethod
    def of_scores(cls, model: Any) -> Self:
        return cls(Anatomy.of(model).score_profile, partial(profiled_scores, model))

    def see(self, X: Any) -> None:
        if self._profile and (table := self._read(X)) is not None:
            table = self._profile.aligned(table)
            self._features = table.features
            self._parts.append((self._profile.answers(table), len(table)))

    def shifts(self, parts: slice = slice(None), looks: int = 1) -> list[Record]:
        rows = sum(size for _, size in self._parts[parts])
        if not (rows and self._profile):
            return []
        counts = np.sum([answers for answers, _ in self._parts[parts]], axis=0)
        return self._profile.shifts(counts, rows, self._features, looks)

    def warnings(self) -> list[Record]:
        return drift_notices(self.shifts())
