"""One class for each kind of column: how its cells are read, and what a learner gets from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from surefit.data.columns import CATEGORY_KEYS, DURATIONS, Column, present
from surefit.data.dataset import Feature
from surefit.data.mixed import KIND_STYLES
from surefit.data.privacy import inner_range
from surefit.data.vocabulary import Vocabulary
from surefit.data.words import Words
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.expression import Expression, concatenate
from surefit.numerics.saved import Saved, expect

FARTHEST = 1e12  # standard deviations; beyond this, squares and sums could overflow
_LARGEST = 1e308
MOST_ONE_HOT = 100  # categories
_WATCHED_WORDS = 30  # the commonest, whose rates show drift
_WILD_SHARE = 0.05  # the most cells, at either end, that can be wild
_WILD_GAP = 5  # how far beyond the others they lie, in widths of the others' range


@dataclass(frozen=True)
class Block(Saved):
    """A column in use, and what training saw of it."""

    # Each style that a column of this kind may have, and the ways of reading a cell that it can
    # stand for. A tree's guarantee pays for every way, so a style not listed here is refused.
    styles: ClassVar[dict[str, set[str]]]

    column: Column
    centre: float
    spread: float
    missing: int
    tame: tuple[float, float] | None = None  # what values are clipped to, if some were wild
    common: tuple[int, ...] | None = None  # the categories with an output, unless all have one
    vocabulary: Vocabulary | None = None

    def __post_init__(self) -> None:
        if (self.column.kind == "text") != (self.vocabulary is not None):
            raise ValueError("a text column, and no other, has a vocabulary")
        if self.column.style not in self.styles:
            raise ValueError(f"a {self.column.kind} has no style {self.column.style!r}")
        if not all(0 <= code < len(self.column.levels) for code in self.common or ()):
            raise ValueError("a common category is not among the levels")

    def check(self) -> None:
        expect(type(self) is KINDS[self.column.kind] and self.spread > 0 <= self.missing, "scales")

    @classmethod
    def of(cls, column: Column, values: Floats, words: Words | None) -> Self:
        known = present(values)
        missing = len(values) - len(known)
        size = float(np.abs(known).max()) or 1.0
        known = known / size
        tame = None
        if column.kind != "category" and (ends := _tame_range(known)):
            known = known[(known >= ends[0]) & (known <= ends[1])]
            low, high = inner_range(known) or ends
            margin, limit = (high - low or ends[1] - ends[0]) / 2, _LARGEST / max(size, 1)
            tame = max(low - margin, -limit) * size, min(high + margin, limit) * size
            size, known = size * float(np.abs(known).max()), known / np.abs(known).max()
        spread = float(known.std()) * size or 1.0
        return cls(column, float(known.mean()) * size, spread, missing, tame)

    def feature(self) -> Feature:
        column = self.column
        levels = self.vocabulary.words[:_WATCHED_WORDS] if self.vocabulary else column.levels
        return Feature(column.name, column.kind, levels, column.unit)

    def names(self) -> list[str]:
        """Of the scaled outputs."""
        return self._names() + ([f"{self.column.name} is missing"] if self.missing else [])

    def scaled(self, cells: Floats) -> list[Array]:
        return [*self._scaled(cells), *([np.isnan(cells)] if self.missing else [])]

    def expression(self, cell: Expression) -> Expression:
        """As `scaled`."""
        values = self._expression(cell)
        return concatenate([values, cell.isnan()[None]]) if self.missing else values

    def _names(self) -> list[str]:
        return [self.column.name]

    def _scaled(self, cells: Floats) -> list[Array]:
        cells = np.clip(cells, *self.tame) if self.tame else cells
        with np.errstate(over="ignore"):
            standard = (cells / 2 - self.centre / 2) / self.spread * 2
        return [np.nan_to_num(np.clip(standard, -FARTHEST, FARTHEST))]

    def _expression(self, cell: Expression) -> Expression:
        reach = FARTHEST * self.spread
        cell = cell.clip(*self.tame or (self.centre - reach, self.centre + reach))
        return ((cell / 2 - self.centre / 2) / self.spread * 2).fill_gaps(0)[None]


def _tame_range(values: Floats) -> tuple[float, float] | None:
    """The range of all but a few far cells, such as a 9999, that would flatten the others."""
    sample = np.sort(values[:: len(values) // 5000 + 1])
    few = max(int(_WILD_SHARE * len(sample)), 1)
    if len(sample) < 20 or (low := sample[few]) == (high := sample[-1 - few]):
        return None
    if max(values.max() - high, low - values.min()) <= _WILD_GAP * (high - low):
        return None
    ends = -_last_tame(-values, -high, -low), _last_tame(values, low, high)
    return None if ends == (values.min(), values.max()) else ends


def _last_tame(values: Floats, low: float, high: float) -> float:
    tail = np.sort(values[values >= high])
    gaps = np.append(np.diff(tail) > _WILD_GAP * (tail[:-1] - low), True)
    return float(tail[gaps.argmax()])


class Numbers(Block):
    styles: ClassVar = {style: {style[:1] or "."} for style in ("", ".", ",", ".,", ",.")}
    styles |= {style: {"duration"} for style in DURATIONS}


class Dates(Block):
    styles: ClassVar = {style: {style or "dmy"} for style in ("", "dmy", "mdy")}


class Categories(Block):
    styles: ClassVar = {
        style: {style}
        if style in ("boolean", "declared", *KIND_STYLES)
        else {style, f"{style}, NA a level"}
        for style in CATEGORY_KEYS
    }

    @classmethod
    def of(cls, column: Column, values: Floats, words: Words | None) -> Self:
        block = super().of(column, values, words)
        if len(column.levels) <= MOST_ONE_HOT:
            return block
        counts = np.bincount(values[values >= 0].astype(np.intp))
        common = np.sort(np.argsort(-counts, kind="stable")[:MOST_ONE_HOT])
        return replace(block, common=tuple(common.tolist()))

    def codes(self) -> Sequence[int]:
        return self.common or range(len(self.column.levels))

    def _names(self) -> list[str]:
        return [f"{self.column.name} = {self.column.levels[code]}" for code in self.codes()]

    def _scaled(self, cells: Floats) -> list[Array]:
        return [cells == code for code in self.codes()]

    def _expression(self, cell: Expression) -> Expression:
        return cell == np.array(self.codes())


class Prose(Block):
    styles: ClassVar = {"": set()}  # no tree gets it, so none pays for it

    @classmethod
    def of(cls, column: Column, values: Floats, words: Words | None) -> Self:
        vocabulary = Vocabulary.of(words) if words else None
        return cls(column, 0.0, 1.0, int(np.isnan(values).sum()), vocabulary=vocabulary)


KINDS: dict[str, type[Block]] = {
    "number": Numbers,
    "date": Dates,
    "category": Categories,
    "text": Prose,
}


def count_readings() -> int:
    """The ways in which the encoder might read one column."""
    return sum(len(set().union(*kind.styles.values())) for kind in KINDS.values())
