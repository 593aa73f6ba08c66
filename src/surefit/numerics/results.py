"""TODO"""

import math
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np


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
