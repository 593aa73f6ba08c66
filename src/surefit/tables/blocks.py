"""One class for each kind of column: how its cells are read, and what a learner gets from them."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from surefit.core.data import Array, Floats
from surefit.tables.columns import Column, present

_FARTHEST = 1e12  # standard deviations; beyond this, squares and sums could overflow


@dataclass(frozen=True)
class Block:
    """A column in use, and what training saw of it."""

    # Each style that a column of this kind may have, and the ways of reading a cell that it can
    # stand for. A tree's guarantee pays for every way, so a style not listed here is refused.
    styles: ClassVar[dict[str, set[str]]]

    column: Column
    centre: float
    spread: float
    missing: int

    def __post_init__(self) -> None:
        if self.column.style not in self.styles:
            raise ValueError(f"a {self.column.kind} has no style {self.column.style!r}")

    @classmethod
    def of(cls, column: Column, values: Floats) -> Self:
        known = present(values)
        size = float(np.abs(known).max()) or 1.0
        known = known / size
        spread = float(known.std()) * size or 1.0
        return cls(column, float(known.mean()) * size, spread, len(values) - len(known))

    def names(self) -> list[str]:
        """Of the scaled outputs."""
        return [*self._names(), *[f"{self.column.name} is missing"] * bool(self.missing)]

    def scaled(self, cells: Floats) -> list[Array]:
        return [*self._scaled(cells), *([np.isnan(cells)] if self.missing else [])]

    def _names(self) -> list[str]:
        return [self.column.name]

    def _scaled(self, cells: Floats) -> list[Array]:
        with np.errstate(over="ignore"):
            standard = (cells / 2 - self.centre / 2) / self.spread * 2
        return [np.nan_to_num(np.clip(standard, -_FARTHEST, _FARTHEST))]


class Numbers(Block):
    styles: ClassVar = {style: {style[:1] or "."} for style in ("", ".", ",", ".,", ",.")}


class Dates(Block):
    styles: ClassVar = {style: {style or "dmy"} for style in ("", "dmy", "mdy")}


class Categories(Block):
    styles: ClassVar = {style: {style, f"{style} with NA as a level"} for style in ("", "exact")}

    def _names(self) -> list[str]:
        return [f"{self.column.name} = {level}" for level in self.column.levels]

    def _scaled(self, cells: Floats) -> list[Array]:
        return [cells == code for code in range(len(self.column.levels))]


KINDS: dict[str, type[Block]] = {"number": Numbers, "date": Dates, "category": Categories}


def count_readings() -> int:
    """The ways in which the encoder might read one column."""
    return sum(len(set().union(*kind.styles.values())) for kind in KINDS.values())
