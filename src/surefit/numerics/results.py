"""Typed, frozen results, whose fields are also keys, and their JSON."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np

from surefit.numerics.saved import Saved


@Mapping.register
class Result(msgspec.Struct, Saved, frozen=True, omit_defaults=True):
    """A field that is left at its default is no key."""

    def keys(self) -> list[str]:
        names, defaults = self.__struct_fields__, self.__struct_defaults__
        optional = dict(zip(names[len(names) - len(defaults) :], defaults, strict=True))
        return [k for k in names if k not in optional or getattr(self, k) is not optional[k]]

    def __getitem__(self, name: str) -> Any:
        if name not in self.keys():
            raise KeyError(name)
        return getattr(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self.keys())

    def __bool__(self) -> bool:
        return True

    def get(self, name: str, default: Any = None) -> Any:
        return dict(self).get(name, default)

    def items(self) -> Any:
        return dict(self).items()

    def values(self) -> Any:
        return dict(self).values()

    def saved_state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Result.keys(self)}

    def replace(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)


class Finding(Result, frozen=True):
    """Something that the user should know. A subclass may say what it does to a promise."""

    code: str
    message: str


class Repair(Finding, frozen=True):
    """An assumption failed, and the split, the columns or the count was changed to allow for it."""


class Narrowing(Finding, frozen=True):
    """The promise covers only some new rows, and its headline says which."""

    scope: str  # what follows "new rows"


class Withholding(Finding, frozen=True):
    """No theorem covers these rows, so nothing is promised. The message names the way on."""

    cause: str  # a clause for the headline


class Bound(Result, frozen=True):
    """An entry of `Certificate.bounds`."""

    name: str
    kind: Literal["guarantee", "expectation", "transductive", "heuristic"]
    value: Annotated[float, msgspec.Meta(ge=0)]


def jsonable(value: Any) -> Any:
    """The same data in JSON's types. Numbers that JSON lacks become None."""
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=_as_builtin))


def _as_builtin(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else str(value)
