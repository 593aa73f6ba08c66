"""Marks the classes that a model file may hold, and checks what a file claims of them."""

from functools import cache
from typing import Annotated, Any, ClassVar, TypeVar, cast, get_args, get_origin, get_type_hints

import numpy as np

from surefit.numerics.arrays import Array

SAVED_TYPES: dict[str, type] = {}
SINGLE = 1e20  # the largest size that is safe in single precision
_T = TypeVar("_T")
Unsaved = Annotated[_T, "unsaved"]


class Saved:
    """Subclassing this is all that a model file needs. The class's name is its `type` there.

    Loading checks each attribute against its annotation, and then calls `check`.
    """

    __slots__ = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        SAVED_TYPES[cls.__name__] = cls

    def saved_state(self) -> dict[str, Any]:
        """Its annotated attributes: of an estimator, those that end in an underscore."""
        return {k: vars(self)[k] for k in saved_hints(cast(Any, type(self))) if k in vars(self)}

    def saved_parameters(self) -> dict[str, Any] | None:
        return self.get_params(deep=False) if hasattr(self, "get_params") else None

    def check(self) -> None:
        """Raise ValueError if the parts that were just loaded do not fit together."""


@cache
def saved_hints(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind, include_extras=True).items()
    is_estimator = hasattr(kind, "get_params")
    return {
        name: hint
        for name, hint in hints
        if name[0] != "_"
        and "unsaved" not in get_args(hint)
        and get_origin(hint) is not ClassVar
        and (name[-1] == "_" or not is_estimator)
    }


def expect(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"bad {what}")


def expect_array(
    value: Any, kind: str, shape: tuple[int | None, ...], what: str, largest: float | None = 1e308
) -> Array:
    """`value`, if it has this kind of dtype and this shape, in which None is any length."""
    expect(isinstance(value, np.ndarray) and value.dtype.kind == kind, what)
    expect(all(want in (None, got) for want, got in zip(shape, value.shape, strict=True)), what)
    expect(kind != "f" or largest is None or float(np.abs(value).max(initial=0)) <= largest, what)
    return value
