"""Plain data as objects. Only `Saved` classes are built, and those that have a builder."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from types import UnionType
from typing import Any, Union, get_args, get_origin, is_typeddict

import msgspec
import numpy as np
import scipy

from surefit.numerics.arrays import Array, Floats, Indices, Matrix
from surefit.numerics.saved import SAVED_TYPES, Saved, expect, expect_array, saved_hints
from surefit.risk.statements import Label

TYPE = "$type"


def decode(value: Any, whole: bool = False) -> Any:
    if isinstance(value, list):
        return [decode(entry) for entry in value]
    if not isinstance(value, dict):
        expect(not whole, "model")
        return value
    state = {key: decode(entry) for key, entry in value.items()}
    if (name := state.pop(TYPE, None)) is None:
        expect(not whole, "model")
        return state
    return BUILDERS[name](**state) if name in BUILDERS else built(SAVED_TYPES[name], state)


def built(kind: Any, state: dict[str, Any], hints: Mapping[str, Any] | None = None) -> Any:
    parameters, hints = state.pop("parameters", None), hints or saved_hints(kind)
    state = {name: conformed(value, hints[name]) for name, value in state.items()}
    if hasattr(kind, "get_params"):
        made = kind(**parameters)
        vars(made).update(state)
        optional = ("feature_names_in_", "n_iter_")
        expect(all(hasattr(made, name) or name in optional for name in hints), "attributes")
    else:
        made = kind(**state)
    if isinstance(made, Saved):
        made.check()
    return made


def conformed(value: Any, hint: Any) -> Any:
    """The value as the annotation has it. msgspec checks whatever is plain data."""
    origin, parts = get_origin(hint), get_args(hint)
    if hint is Any:
        return value
    if origin in (Union, UnionType):
        for part in parts:
            with suppress(ValueError):
                return conformed(value, part)
        raise ValueError(f"a {type(value).__name__} is out of place")
    if origin in (tuple, list) and (origin is list or parts[-1] is ...):
        expect(isinstance(value, list), "list")
        return origin(conformed(entry, parts[0]) for entry in value)
    if hint in (Array, Floats, Indices):
        kinds = "f" if hint == Floats else "i" if hint == Indices else "fiubOU"
        expect(isinstance(value, np.ndarray) and value.dtype.kind in kinds, "array")
        return value
    if isinstance(hint, type) and not is_typeddict(hint) and hint is not float:
        expect(isinstance(value, hint) and (hint is not int or type(value) is int), hint.__name__)
        return value
    return msgspec.convert(value, hint)


def _sparse(width: int, values: Array, columns: Indices, starts: Indices) -> Matrix:
    expect_array(columns, "i", expect_array(values, "f", (None,), "vectors").shape, "vectors")
    matrix = scipy.sparse.csr_array(
        (values, columns, expect_array(starts, "i", (None,), "vectors")), (len(starts) - 1, width)
    )
    matrix.check_format(full_check=True)
    return matrix


def _labels(values: list[Any], as_objects: bool) -> Array:
    return np.array(msgspec.convert(values, list[Label]), object if as_objects else None)


BUILDERS: dict[str, Callable[..., Any]] = {"sparse": _sparse, "labels": _labels}
