"""Learns where a regressor of another library errs most, so that its ranges can widen there.

Any scale is valid if the certifying rows played no part in it. A poor one only costs width.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefit.data.dataset import UNSEEN, Dataset, Feature, take_rows
from surefit.data.duplicates import row_keys
from surefit.data.frames import as_coded
from surefit.data.identifiers import identifiers
from surefit.learners.span.estimators import SpanRegressor
from surefit.model.external import ExternalModel
from surefit.model.links import Exponential
from surefit.model.model import Model, ResidualScale
from surefit.model.rules import Interval
from surefit.numerics.arrays import Array, Floats, Indices, some_of
from surefit.risk.goals import Request
from surefit.risk.outcomes import Outcomes
from surefit.risk.thresholds import seeded_by
from surefit.risk.totals import has_totals, tenths_of
from surefit.validation.checks.duplicates import may_be_copies

_FOLDS = 3
_LEAST_UNITS, _ENOUGH_ROWS = 200, 2500  # to learn a scale from
_MOST_COLUMNS = 200
_LEAST_GAIN = 0.99
_LEAST_ROOT = 0.4  # of the mean
_POWER = 1.5  # 2 would undo the root, but trusts a noisy fit too far: ranges come out wider


@dataclass(frozen=True)
class _ScaleInputs:
    """Any model's rows as a coded table, with its prediction as one more column."""

    encoder: Any  # the model's own, if it starts with one
    features: tuple[Feature, ...]  # none for sparse or very wide rows
    kept: list[int]
    levels: dict[int, Floats]

    @classmethod
    def of(cls, model: Model, X: Any) -> "_ScaleInputs":
        table = model.encoder.columns(X)  # a column that the model may not see is blank
        if table is None or len(table.features) > _MOST_COLUMNS:
            return cls(None, (), [], {})
        plain = {k for k, feature in enumerate(table.features) if feature.kind != "text"}
        kept = sorted(plain - set(identifiers(table)))
        categories = (k for k in kept if table.features[k].kind == "category")
        levels = {k: np.unique(table.values[:, k]) for k in categories}
        return cls(model.encoder.table, table.features, kept, levels)

    def __call__(self, X: Any, predicted: Floats) -> Dataset:
        columns, features = [predicted], (Feature("prediction"),)
        if self.features:
            table = self.encoder.read(X) if self.encoder else as_coded(X, like=self.features)
            assert table is not None
            columns += [self._coded(k, table.values[:, k]) for k in self.kept]
            features += tuple(self.features[k] for k in self.kept)  # type: ignore[assignment]
        return Dataset(np.column_stack(columns), features)

    def _coded(self, column: int, cells: Floats) -> Floats:
        if (levels := self.levels.get(column)) is None:
            return np.where(np.isfinite(cells), cells, np.nan)
        return np.where(np.isin(cells, levels), levels.searchsorted(cells), UNSEEN)


@dataclass(frozen=True)
class LearntScale(ResidualScale):
    """A span machine for the root of the error, which heavy tails sway less than the error."""

    inputs: _ScaleInputs
    learner: SpanRegressor
    least: float

    def __call__(self, inputs: Any, outputs: Floats) -> Floats:
        return np.maximum(self.learner.predict(self.inputs(inputs, outputs)), self.least) ** _POWER


def _learnt_scale(
    model: Model, X: Any, predicted: Floats, truth: Floats, groups: Indices | None
) -> LearntScale | None:
    """From rows that the predictions did not see. None if their errors show no pattern."""
    roots = np.sqrt(np.abs(truth - predicted))
    roots = np.minimum(roots, 2 * np.quantile(roots, 0.99))
    if roots.std() <= 1e-6 * np.sqrt(truth.std()) or np.ptp(truth) == 0:
        return None
    inputs = _ScaleInputs.of(model, X)
    learner = SpanRegressor().fit(inputs(X, predicted), roots, groups=groups)
    if learner.left_out_rmse_ > _LEAST_GAIN * roots.std():
        return None
    return LearntScale(inputs, learner, _LEAST_ROOT * float(roots.mean()))


def floor_of(targets: Floats) -> float:
    return 0.0 if targets.min() >= 0 else -math.inf


def scaled_by_training(model: Model, train: Dataset, refit: Callable[[Indices], Model]) -> Model:
    """With the floor and the scale of its ranges. `refit` fits its like to some of these rows."""
    y, model = train.target, replace(model, rule=Interval(floor=floor_of(train.target)))
    if y.min() >= 0:
        said = model.predict(take_rows(train.X, some_of(len(y), _ENOUGH_ROWS)))
        if has_totals(y, said, isinstance(model.link, Exponential)):
            model = replace(model, rule=Interval(floor=0.0, tenths=tenths_of(said)))
    if not isinstance(model, ExternalModel):
        return model
    names, units = np.unique(_cases(model, train), return_inverse=True)
    if len(names) < _LEAST_UNITS:
        return model
    places = np.random.default_rng(0).permutation(len(names))[units] / len(names)
    folds = (places * _FOLDS).astype(np.intp)
    rows = np.flatnonzero(places < max(_ENOUGH_ROWS / len(y), _LEAST_UNITS / len(names)))
    predicted = np.empty(len(y))
    for fold in np.unique(folds[rows]):
        aside = rows[folds[rows] == fold]
        try:
            other = replace(refit(np.flatnonzero(folds != fold)), rule=model.rule)
            predicted[aside] = other.predict(take_rows(train.X, aside))
        except ValueError:  # such as for a category that only this fold has
            rows = np.setdiff1d(rows, aside)
    if len(rows) < _LEAST_UNITS / _FOLDS:
        return model
    X, groups = take_rows(train.X, rows), units[rows] if len(names) < len(y) else None
    return replace(model, scale=_learnt_scale(model, X, predicted[rows], y[rows], groups))


def _cases(model: Model, train: Dataset) -> Array:
    """Copies must share a fold. The held-out rows have no say in what is a copy."""
    if train.groups is not None:
        return train.groups
    seen = model.encoder.seen(train.X)
    if seen is not None and may_be_copies(seen, keys := row_keys(seen), train.target):
        return keys
    return np.arange(len(train))


def scaled_by_part(
    model: Model, X: Any, o: Outcomes, request: Request
) -> tuple[Model, Outcomes, Array]:
    """For a fitted model with no rule: a floor and a scale, and the rows that were spent on them.

    Too few rows to spare any give ranges of one width, and pay for the floor with half of delta.
    """
    units = np.arange(len(o)) if o.groups is None else o.groups
    size = units.max() + 1
    assert request.goal
    # Those that are left must be enough to let ten rows fall outside.
    if size < 3 * _LEAST_UNITS or size * request.goal.risk < 30:
        if (1 - request.goal.risk) ** size <= request.delta / 2:
            o = replace(o.under(Interval(floor=floor_of(o.truth))), guesses=2)
        return model, o, np.zeros(len(o), bool)
    count = max(min(size // 3, _ENOUGH_ROWS * size // len(o)), _LEAST_UNITS)
    spent = seeded_by(o.truth).permutation(size)[units] < count
    o, rows = o.under(Interval(floor=floor_of(o.truth[spent]))), np.flatnonzero(spent)
    if isinstance(model, ExternalModel):
        part = o.take(rows)
        scale = _learnt_scale(model, take_rows(X, rows), part.answers, part.truth, part.groups)
        model, o = (
            replace(model, scale=scale),
            replace(o, scales=scale(X, o.answers) if scale else None),
        )
    return model, o, spent
