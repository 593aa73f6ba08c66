"""Single-precision LAPACK on lower triangles, in place.

SciPy's wrappers hold the GIL and copy blocks of a larger matrix; calls through ctypes do neither.
Fortran reads our rows as its columns, so each routine is asked for the transposed problem.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from surefit.core.data import Array

_SMALL_BLOCK = 48


@cache
def _routine(name: str, n_arguments: int) -> Callable[..., None]:
    library = "lapack" if name in ("potrf", "trtri", "lauum") else "blas"
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", f"s{name}")
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


def _call(name: str, letters: bytes, *arguments: Any) -> None:
    """Each matrix stands for two arguments: its address, and the step between its rows."""
    passed: list[Any] = [letters[k : k + 1] for k in range(len(letters))]
    for value in arguments:
        if isinstance(value, np.ndarray):
            assert value.dtype == np.float32
            assert value.strides[1] == 4 or value.shape[1] == 1 or not value.size
            step = max(value.strides[0] // 4, value.shape[1], 1)
            passed += [value.ctypes.data, ctypes.byref(ctypes.c_int(step))]
        elif isinstance(value, int | float):
            kind = ctypes.c_int if isinstance(value, int) else ctypes.c_float
            passed.append(ctypes.byref(kind(value)))  # type: ignore[arg-type]
        else:
            passed.append(ctypes.byref(value))
    _routine(name, len(passed))(*passed)


def factor(matrix: Array) -> None:
    """M becomes its Cholesky factor L."""
    status = ctypes.c_int()
    _call("potrf", b"U", len(matrix), matrix, status)
    if status.value:
        raise np.linalg.LinAlgError


def invert(lower: Array) -> None:
    """L becomes its inverse. Halving turns the work into products, which run twice as fast."""
    if len(lower) <= _SMALL_BLOCK:
        _call("trtri", b"UN", len(lower), lower, ctypes.c_int())
        return
    half = len(lower) // 32 * 16
    first, corner, second = lower[:half, :half], lower[half:, :half], lower[half:, half:]
    invert(first)
    invert(second)
    _call("trmm", b"LUNN", half, len(second), 1.0, first, corner)
    _call("trmm", b"RUNN", half, len(second), -1.0, second, corner)


def square(lower: Array) -> None:
    """L becomes L'L."""
    _call("lauum", b"U", len(lower), lower, ctypes.c_int())


def times_transposed(rows: Array, lower: Array) -> None:
    """R becomes R L'."""
    _call("trmm", b"LUTN", len(lower), len(rows), 1.0, lower, rows)


def over_transposed(rows: Array, lower: Array) -> None:
    """R becomes the solution of X L' = R."""
    _call("trsm", b"LUTN", len(lower), len(rows), 1.0, lower, rows)


def subtract_gram(total: Array, rows: Array) -> None:
    """Subtract R R'."""
    _call("syrk", b"UT", len(total), rows.shape[1], -1.0, rows, 1.0, total)


def add_gram(total: Array, rows: Array, scale: float = 1.0) -> None:
    """Add scale R'R."""
    _call("syrk", b"UN", len(total), len(rows), scale, rows, 1.0, total)


def add_symmetric_product(total: Array, left: Array, right: Array, scale: float) -> None:
    """Add scale (P'Q + Q'P)."""
    _call("syr2k", b"UN", len(total), len(left), scale, left, right, 1.0, total)


def subtract_product(total: Array, left: Array, right: Array) -> None:
    """Subtract P Q' from the whole of a rectangle."""
    _call("gemm", b"TN", len(right), len(left), left.shape[1], -1.0, right, left, 1.0, total)


def solve(lower: Array, columns: Array, transposed: bool = False) -> None:
    """C becomes the solution of L X = C, or of L'X = C."""
    letters = b"RUTN" if transposed else b"RUNN"
    _call("trsm", letters, columns.shape[1], len(lower), 1.0, lower, columns)
