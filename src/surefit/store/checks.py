"""Checks on what a model file holds, made before any other code sees it."""

from typing import Any

import numpy as np

from surefit.core.data import Array


def expect(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"bad {what}")


def array(
    value: Any, kind: str, shape: tuple[int | None, ...], what: str, finite: bool = True
) -> Array:
    """`value`, if it is an array of this kind and shape. None stands for any length."""
    expect(isinstance(value, np.ndarray) and value.dtype.kind == kind, what)
    expect(value.ndim == len(shape), what)
    expect(all(want in (None, got) for want, got in zip(shape, value.shape, strict=True)), what)
    expect(kind != "f" or not finite or np.isfinite(value).all(), what)
    return value


def typed(value: Any, kind: Any, what: str) -> Any:
    expect(isinstance(value, kind), what)
    return value


def number(value: Any, what: str, low: float = -1e308, high: float = 1e308) -> Any:
    expect(isinstance(value, int | float) and low <= value <= high, what)
    return value


def texts(values: Any, what: str) -> tuple[str, ...]:
    return tuple(typed(value, str, what) for value in typed(values, list, what))


def records(values: Any, what: str) -> list[dict[str, Any]]:
    """A table of plain values, whose rows all have the same keys."""
    rows = [typed(row, dict, what) for row in typed(values, list, what)]
    expect(rows and all(row.keys() == rows[0].keys() for row in rows), what)
    expect(all(isinstance(v, str | int | float | None) for row in rows for v in row.values()), what)
    return rows


def fields(record: Any, what: str, **kinds: Any) -> None:
    for name, kind in kinds.items():
        typed(record[name], kind, what)
