"""A table as numbers that still know their names: what an encoder hands to a tree."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit._arrays import Floats

UNSEEN = -1.0


@dataclass(frozen=True)
class Feature:
    name: str
    kind: str = "number"  # or "category", or "date" (seconds since 1970)
    levels: tuple[Any, ...] = ()  # a category's code is its place here
    unit: str = ""


@dataclass(frozen=True)
class CodedTable:
    """NaN stands for a missing value, and UNSEEN for a category that is not among the levels."""

    values: Floats
    features: tuple[Feature, ...]
    # If the features were picked and typed by looking at the data: how many there could have
    # been. A bound from the training rows has to pay for that choice.
    possible_features: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype=dtype, copy=copy)
