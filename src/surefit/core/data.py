"""Plain data that every layer shares: arrays, coded tables and read-only records."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, Protocol, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Matrix = Any  # dense Floats, or a scipy CSR array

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
class CodedTable:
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


class Record(dict[Any, Any]):
    """A read-only dict whose keys are also attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("This record cannot be changed. Copy it with dict() first.")

    __setitem__ = __delitem__ = __setattr__ = __delattr__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


def freeze(value: Any) -> Any:
    if isinstance(value, Mapping):
        return Record({freeze(key): freeze(entry) for key, entry in value.items()})
    if isinstance(value, list | tuple | np.ndarray):
        return tuple(freeze(entry) for entry in value)
    return value.item() if isinstance(value, np.generic) else value


def jsonable(value: Any) -> Any:
    """The same data in JSON's types. Numbers that JSON lacks become None."""
    if isinstance(value, Mapping):
        return {str(key): jsonable(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [jsonable(entry) for entry in value]
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if value is None or isinstance(value, int | float | str) else str(value)


def notice(code: str, message: str) -> Record:
    """A warning, as certificates and summaries hold it."""
    return Record(code=code, message=message)


def bound_entry(name: str, kind: str, value: float) -> Record:
    """An entry of `Certificate.bounds`."""
    return Record(name=name, kind=kind, value=float(value))


def is_missing(value: Any) -> bool:
    return not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT")


@dataclass(frozen=True)
class Footprint:
    """Hashes of a model's training rows: enough to know them again, and no more."""

    keys: Array
    held_out_keys: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    group_keys: Array = field(default_factory=lambda: np.empty(0))
