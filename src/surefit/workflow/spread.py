"""Learns where a regressor of another library errs most, so that its ranges can widen there.

Any scale is valid if the certifying rows played no part in it. A poor one only costs width.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefit.certificate.cuts import seeded_by
from surefit.certificate.dependence.twins import may_be_copies
from surefit.certificate.forecasting import own_rule, predictions
from surefit.certificate.forecasts import Forecasts
from surefit.certificate.ranges import RangeRule, floor_of
from surefit.certificate.statements import Terms
from surefit.certificate.views import Anatomy
from surefit.data.dataset import UNSEEN, Dataset, Feature
from surefit.data.duplicates import row_keys
from surefit.data.frames import as_coded
from surefit.data.identifiers import identifiers
from surefit.learners.span import SpanRegressor
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.workflow.profiling import profiled_columns
from surefit.workflow.splitting import take_rows

_FOLDS = 3
_LEAST_UNITS, _ENOUGH_ROWS = 200, 2500  # to learn a scale from
_MOST_COLUMNS = 200
_LEAST_GAIN = 0.99
_LEAST_ROOT = 0.4  # of the mean
_POWER = 1.5  # 2 would undo the root, but trusts a noisy fit too far: ranges come out wider


@dataclass(frozen=True)
class Inputs:
    """Any model's rows as a coded table, with its prediction as one more column."""

    encoder: Any  # the model's own, if it starts with one
    features: tuple[Feature, ...]  # none for sparse or very wide rows
    kept: list[int]
    levels: dict[int, Floats]

    @classmethod
    def of(cls, model: Any, X: Any) -> "Inputs":
        anatomy = Anatomy.of(model)
        table = profiled_columns(anatomy, X)  # a column that the model may not see is blank
        if table is None or len(table.features) > _MOST_COLUMNS:
            return cls(None, (), [], {})
        plain = {k for k, feature in enumerate(table.features) if feature.kind != "text"}
        kept = sorted(plain - set(identifiers(table)))
        categories = (k for k in kept if table.features[k].kind == "category")
        levels = {k: np.unique(table.values[:, k]) for k in categories}
        return cls(anatomy.encoder, table.features, kept, levels)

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
class Spread:
    """A span machine for the root of the error, which heavy tails sway less than the error."""

    inputs: Inputs
    learner: SpanRegressor
    least: float

    def __call__(self, X: Any, predicted: Floats) -> Floats:
        return np.maximum(self.learner.predict(self.inputs(X, predicted)), self.least) ** _POWER


def learn_spread(
    model: Any, X: Any, predicted: Floats, truth: Floats, groups: Indices | None
) -> Spread | None:
    """From rows that the predictions did not see. None if their errors show no pattern."""
    roots = np.sqrt(np.abs(truth - predicted))
    roots = np.minimum(roots, 2 * np.quantile(roots, 0.99))
    if roots.std() <= 1e-6 * np.sqrt(truth.std()) or np.ptp(truth) == 0:
        return None
    inputs = Inputs.of(model, X)
    learner = SpanRegressor().fit(inputs(X, predicted), roots, groups=groups)
    if learner.left_out_rmse_ > _LEAST_GAIN * roots.std():
        return None
    return Spread(inputs, learner, _LEAST_ROOT * float(roots.mean()))


def rule_from_training(
    model: Any, X: Any, y: Floats, groups: Indices | None, refit: Callable[[Indices], Any]
) -> RangeRule:
    """All but the threshold. `refit` fits the model's like to some of these training rows."""
    rule = RangeRule(floor=floor_of(y))
    if (own := own_rule(model)) and own.own_scales:
        return replace(rule, own_scales=True)
    names, units = np.unique(_cases(model, X, y) if groups is None else groups, return_inverse=True)
    if len(names) < _LEAST_UNITS:
        return rule
    places = np.random.default_rng(0).permutation(len(names))[units] / len(names)
    folds = (places * _FOLDS).astype(np.intp)
    rows = np.flatnonzero(places < max(_ENOUGH_ROWS / len(y), _LEAST_UNITS / len(names)))
    predicted = np.empty(len(y))
    for fold in np.unique(folds[rows]):
        aside = rows[folds[rows] == fold]
        try:
            other = refit(np.flatnonzero(folds != fold))
            predicted[aside] = predictions(other, take_rows(X, aside), rule)
        except ValueError:  # such as for a category that only this fold has
            rows = np.setdiff1d(rows, aside)
    if len(rows) < _LEAST_UNITS / _FOLDS:
        return rule
    groups = units[rows] if len(names) < len(y) else None
    return replace(
        rule, spread=learn_spread(model, take_rows(X, rows), predicted[rows], y[rows], groups)
    )


def _cases(model: Any, X: Any, y: Floats) -> Array:
    """Copies must share a fold. The held-out rows have no say in what is a copy."""
    seen = Anatomy.of(model).seen(X)
    if seen is not None and may_be_copies(seen, keys := row_keys(seen), y):
        return keys
    return np.arange(len(y))


def shaped(model: Any, X: Any, terms: Terms, forecasts: Forecasts) -> tuple[Forecasts, Array]:
    """For a fitted model with no rule: a floor and a scale, and the rows that were spent on them.

    Too few rows to spare any give ranges of one width, and pay for the floor with half of delta.
    """
    f, n, raw = forecasts, len(forecasts.truth), forecasts.centres
    units = np.arange(n) if f.groups is None else f.groups
    size = units.max() + 1
    assert terms.goal
    # Those that are left must be enough to let ten rows fall outside.
    if size < 3 * _LEAST_UNITS or size * terms.goal.risk < 30:
        affordable = (1 - terms.goal.risk) ** size <= terms.delta / 2
        rule = RangeRule(floor=floor_of(f.truth)) if affordable else RangeRule()
        predicted = np.maximum(raw, rule.floor)
        f = replace(f, rule=rule, predicted=predicted, floor_is_guessed=affordable)
        return f, np.zeros(n, bool)
    count = max(min(size // 3, _ENOUGH_ROWS * size // n), _LEAST_UNITS)
    spent = seeded_by(f.truth).permutation(size)[units] < count
    rows, floor = np.flatnonzero(spent), floor_of(f.truth[spent])
    predicted, groups = np.maximum(raw, floor), None if f.groups is None else units[rows]
    spread = learn_spread(model, take_rows(X, rows), predicted[rows], f.truth[rows], groups)
    scales = spread(X, predicted) if spread else f.scales
    rule = RangeRule(floor=floor, spread=spread)
    return replace(f, rule=rule, predicted=predicted, scales=scales), spent
