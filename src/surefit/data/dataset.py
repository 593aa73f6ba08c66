"""TODO"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from surefit.numerics.arrays import Array, Floats, Indices, Matrix

UNSEEN = -1.0


@dataclass(frozen=True)
class Feature:
    name: str
    kind: str = "number"  # or "category", "date" (seconds since 1970) or "text" (a hash of it)
    levels: tuple[Any, ...] = ()  # a category's code is its place here; a text's commonest words
    unit: str = ""

    @property
    def has_order(self) -> bool:
        return self.kind in ("number", "date")


class Texts(Protocol):
    """The cells of a text column, read by the vocabulary of its training rows."""

    @property
    def n_terms(self) -> int: ...

    def take(self, rows: Indices) -> Self: ...

    def lengths(self) -> Floats:
        """The letters in each text."""

    def terms(self) -> Matrix:
        """Sparse rows of length 1 at most. The last term marks a text that has no other."""

    def near_keys(self) -> Floats:
        """One number for texts that are near-identical."""

    def holding(self, words: Floats) -> list[int]:
        """How many texts hold each of the feature's levels or, for UNSEEN, mostly unknown words."""

    def word_effects(self, weights: Array) -> list[dict[str, float]]:
        """For each text, its words' parts of terms() @ weights."""


@dataclass(frozen=True)
class Dataset:
    """Numbers that know their names. NaN is a gap, and UNSEEN a category not among the levels."""

    values: Floats
    features: tuple[Feature, ...]
    # If the features were picked and typed by looking at the data: how many there could have
    # been. A bound from the training rows has to pay for that choice.
    possible_features: int = 0
    texts: Mapping[int, Texts] = field(default_factory=dict)  # by column

    def take(self, rows: Indices) -> Self:
        texts = {column: cells.take(rows) for column, cells in self.texts.items()}
        return replace(self, values=self.values[rows], texts=texts)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype=dtype, copy=copy)
