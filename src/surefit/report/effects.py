"""Which columns move the model's output, and which way: the reasons of some rows, averaged."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from surefit.data.columns import source_of
from surefit.data.dataset import UNSEEN, Feature
from surefit.data.privacy import LEAST_ROWS, inner_range
from surefit.data.table import Table
from surefit.learners.tree.term import threshold_text
from surefit.model.model import Model
from surefit.model.shapley import Explainer, Explanation
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import InputError, quietly
from surefit.numerics.formatting import printable, quoted, signed

_RANKED, _DETAILED, _MOST_BARS = 12, 6, 7
_MOST_ROWS, _LEAST_ROWS, _MOST_CELLS = 400, 40, 8000
_MOST_COLUMNS = 300  # the work of explaining a row grows faster than their number
_EDGES = 0.07, 0.25, 0.5, 0.75, 0.93  # effects are often in the tails
_SLIGHT = 0.1  # of the largest effect
_MISSING, _DAY = "is missing", 86400

Groups = dict[str, Array]  # rows with a like value, by its wording


class EffectStep(NamedTuple):
    label: str
    effect: float
    text: str


@dataclass(frozen=True)
class Effect:
    name: str
    size: float
    direction: str
    steps: list[EffectStep]


@dataclass(frozen=True)
class Effects:
    columns: list[Effect]  # the largest first; only the first few have steps
    output: str
    rows: int
    caveat: str

    def stretch(self, effect: float) -> tuple[float, float]:
        """Where a step's bar starts, and its length, in percent of one scale for all columns."""
        every = [0, *(step.effect for column in self.columns for step in column.steps)]
        scale = 100 / (max(every) - min(every) or 1)
        return round(scale * (min(effect, 0) - min(every)), 1), round(scale * abs(effect), 1)


def by_source(found: Explanation, model: Model) -> Explanation:
    """With the two parts of each mixed column as one."""
    if not model.encoder.reader:
        return found
    parts = {each.name: source_of(each) for each in model.features if source_of(each) != each.name}
    values, kept = found.values.copy(), [name not in parts for name in found.columns]
    for part in set(parts) & set(found.columns):
        values[:, found.columns.index(parts[part])] += values[:, found.columns.index(part)]
    return replace(found, columns=list(compress(found.columns, kept)), values=values[:, kept])


def effects_of(model: Model, table: Table) -> Effects | None:
    if model.encoder.table is None or len(model.features) > _MOST_COLUMNS:
        return None
    size = np.clip(_MOST_CELLS // len(model.features), _LEAST_ROWS, _MOST_ROWS)
    table = table.take(np.sort(np.random.default_rng(0).permutation(len(table))[:size]))
    try:
        with quietly():  # fitting gave them
            found, coded = (
                Explainer(model, table, model.positive_class).explain(),
                model.encoder.columns(table),
            )
    except InputError:  # a few rows may not show how to read their cells
        return None
    assert coded is not None
    labels, output = found.labels, "the prediction"
    if by_class := labels is not None and model.positive_class is None:
        output = "the score of the predicted class"
    elif labels is not None:
        output = f"the score for {quoted(labels[0])}"
    values = dict(zip(found.columns, found.values.T, strict=True))
    cells = dict(zip(coded.features, coded.values.T, strict=True))
    sizes = {feature: float(np.abs(values[feature.name]).mean()) for feature in cells}
    largest, columns = max(sizes.values()), list[Effect]()
    for feature in sorted(sizes, key=lambda feature: -sizes[feature])[:_RANKED]:
        own, direction, steps = values[feature.name], "", []
        if sizes[feature] > _SLIGHT * largest and len(columns) < _DETAILED:
            words = found.words.get(feature.name)
            groups = _words(words, own) if words else _groups(feature, cells[feature], own)
            steps = [_step(text, rows, own, labels, by_class) for text, rows in groups.items()]
            direction = _direction(feature, steps) if feature.has_order and not by_class else ""
        if sizes[feature] > _SLIGHT**2 * largest:
            columns.append(Effect(printable(feature.name), sizes[feature], direction, steps))
    return Effects(columns, output, len(table), found.caveat) if columns else None


def _groups(feature: Feature, cells: Floats, effects: Floats) -> Groups:
    gaps = np.isnan(cells)
    known, groups = np.unique(cells[~gaps]), {}
    if feature.kind == "category":
        groups = {quoted(feature.levels[int(k)], 40): cells == k for k in known[known != UNSEEN]}
        groups = _strongest(groups, effects)
    elif feature.has_order and (inner := inner_range(cells[~gaps])):
        known = np.unique(cells := np.clip(cells, *inner))
        edges = known if len(known) < _MOST_BARS else np.nanquantile(cells, _EDGES, method="lower")
        bins = np.where(gaps, -1, np.searchsorted(edges, cells))
        for rows in (bins == place for place in np.unique(bins[~gaps])):
            ends = (_shown(feature, end, np.ptp(known)) for end in np.sort(cells[rows])[[0, -1]])
            text = " to ".join(dict.fromkeys(ends))
            groups[text] = rows | groups.get(text, False)
    return _large(groups | {_MISSING: gaps})


def _large(groups: Groups) -> Groups:
    return {text: rows for text, rows in groups.items() if rows.sum() >= LEAST_ROWS}


def _shown(feature: Feature, value: float, spread: float) -> str:
    if feature.kind == "date":
        return threshold_text(feature, float(value - value % (_DAY if spread > 3 * _DAY else 1)))
    return threshold_text(feature, float(f"{value:.0f}" if abs(value) > 999 else f"{value:.4g}"))


def _words(telling: list[list[str]], effects: Floats) -> Groups:
    groups: Groups = defaultdict(lambda: np.zeros(len(telling), bool))
    for row, words in enumerate(telling):
        for word in words:
            groups[f"says {quoted(word, 40)}"][row] = True
    return _strongest(groups, effects)


def _strongest(groups: Groups, effects: Floats) -> Groups:
    """Of those that do most in all, the one that raises the output most comes first."""
    kept = sorted(_large(groups), key=lambda text: -abs(effects[groups[text]].sum()))[:_MOST_BARS]
    return {text: groups[text] for text in sorted(kept, key=lambda t: -effects[groups[t]].mean())}


def _step(
    label: str, rows: Array, effects: Floats, labels: Array | None, by_class: bool
) -> EffectStep:
    """Where each row is about its own class, a value speaks for the class that it helps most."""
    if by_class and labels is not None:
        helped = max(np.unique(labels[rows]), key=lambda k: effects[rows & (labels == k)].sum())
        rows = rows & (labels == helped)
        label += f", {'for' if effects[rows].mean() > 0 else 'against'} {quoted(helped, 30)}"
    effect = float(effects[rows].mean())
    return EffectStep(label, effect, signed(effect, labels is not None))


def _direction(feature: Feature, steps: list[EffectStep]) -> str:
    effects = np.array([step.effect for step in steps if step.label != _MISSING])
    if len(effects) < 2 or np.ptp(effects) < np.ptp([step.effect for step in steps]) / 4:
        return ""
    rises, slack = np.diff(effects), np.ptp(effects) / 6
    more = "Later dates" if feature.kind == "date" else "Higher values"
    if rises[rises < 0].sum() > -slack:
        return f"{more} raise it."
    return f"{more} lower it." if rises[rises > 0].sum() < slack else "It goes both ways."
