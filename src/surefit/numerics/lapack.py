"""LAPACK on lower triangles, in place, in single or in double precision.

SciPy's wrappers hold the GIL and copy blocks of a larger matrix; these calls do neither. Fortran
reads our rows as its columns, so each routine is asked for the transposed problem.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address

from surefit.numerics.arrays import Array, Floats
from surefit.numerics.compilation import inner, lean
from surefit.numerics.threads import for_both

_SMALL_BLOCK = 32
_MOST_UNSHARED = 1600  # rows; more are worked on in halves, however many threads there are
_LETTERS = np.frombuffer(b"UNLR", np.uint8).copy()
_SINGLE_SIGNS, _DOUBLE_SIGNS = np.array([1, -1], np.float32), np.array([1.0, -1.0])


def _address(name: str) -> int:
    library = "lapack" if name[1:] in ("potrf", "trtri", "lauum") else "blas"
    return get_cython_function_address(f"scipy.linalg.cython_{library}", name)


@cache
def _routine(name: str, n_arguments: int) -> Callable[..., None]:
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(_address(name))


def _by_symbol(name: str, n_arguments: int) -> Any:
    """A routine for compiled code. Calling it by its symbol lets numba cache the callers."""
    binding.add_symbol(f"surefit_{name}", _address(name))
    return types.ExternalFunction(f"surefit_{name}", types.void(*[types.voidptr] * n_arguments))


_strtri, _dtrtri = _by_symbol("strtri", 6), _by_symbol("dtrtri", 6)
_strmm, _dtrmm = _by_symbol("strmm", 11), _by_symbol("dtrmm", 11)
_dpotrf = _by_symbol("dpotrf", 5)


def call(name: str, letters: bytes, *arguments: Any) -> None:
    """Each matrix stands for two arguments: its address, and the step between its rows."""
    (dtype,) = {value.dtype.char for value in arguments if isinstance(value, np.ndarray)}
    prefix, real = {"f": ("s", ctypes.c_float), "d": ("d", ctypes.c_double)}[dtype]
    passed: list[Any] = [letters[k : k + 1] for k in range(len(letters))]
    for value in arguments:
        if isinstance(value, np.ndarray):
            assert value.strides[1] == value.itemsize or value.shape[1] == 1 or not value.size
            step = max(value.strides[0] // value.itemsize, value.shape[1], 1)
            passed += [value.ctypes.data, ctypes.byref(ctypes.c_int(step))]
        elif isinstance(value, int):
            passed.append(ctypes.byref(ctypes.c_int(value)))
        else:
            passed.append(ctypes.byref(real(value) if isinstance(value, float) else value))
    _routine(prefix + name, len(passed))(*passed)


def factor(matrix: Array) -> None:
    """M becomes its Cholesky factor L."""
    if len(matrix) <= _MOST_UNSHARED:
        call("potrf", b"U", len(matrix), matrix, status := ctypes.c_int())
        if status.value:
            raise np.linalg.LinAlgError
        return
    top, corner, bottom = _blocks(matrix)
    (first, middle, last), k = _blocks(bottom), len(top)
    a, b = _halves(corner)

    def subtract_products(on_diagonal: bool) -> None:
        if on_diagonal:
            call("syrk", b"UT", len(a), k, -1.0, a, 1.0, first)
            call("syrk", b"UT", len(b), k, -1.0, b, 1.0, last)
        else:
            call("gemm", b"TN", len(a), len(b), k, -1.0, a, b, 1.0, middle)

    factor(top)
    for_both(lambda rows: call("trsm", b"LUTN", k, len(rows), 1.0, top, rows), a, b)
    for_both(subtract_products, True, False)
    factor(bottom)


def _halves(rows: Array) -> tuple[Array, Array]:
    return rows[: len(rows) // 2], rows[len(rows) // 2 :]


def _blocks(lower: Array) -> tuple[Array, Array, Array]:
    """Its two triangles, and between them the square."""
    k = len(lower) // 2
    return lower[:k, :k], lower[k:, :k], lower[k:, k:]


def invert(lower: Array) -> None:
    """L becomes its inverse."""
    if len(lower) > _MOST_UNSHARED:
        top, corner, bottom = _blocks(lower)
        k, m = len(top), len(bottom)
        for_both(invert, top, bottom)
        for_both(lambda a: call("trmm", b"LUNN", k, len(a), 1.0, top, a), *_halves(corner))
        for_both(lambda a: call("trmm", b"RUNN", len(a), m, -1.0, bottom, a.T), *_halves(corner.T))
        return
    assert lower.strides[1] == lower.itemsize or len(lower) == 1
    step, numbers = max(lower.strides[0] // lower.itemsize, 1), np.empty(4, np.int32)
    _invert(np.uintp(lower.ctypes.data), len(lower), step, lower.itemsize, numbers)


@lean
def _invert(address: Any, n: int, step: int, itemsize: int, numbers: Array) -> None:
    """Small blocks on the diagonal are inverted, and then joined two by two.

    That is nearly all matrix products, and up to twice as fast as LAPACK's own routine.
    """
    upper, no, numbers[2] = _LETTERS.ctypes, _LETTERS[1:].ctypes, step
    rows, columns, stride = numbers.ctypes, numbers[1:].ctypes, numbers[2:].ctypes
    for start in range(0, n, _SMALL_BLOCK):
        numbers[0] = min(_SMALL_BLOCK, n - start)
        block = address + np.uintp(start * (step + 1) * itemsize)
        if itemsize == 4:
            _strtri(upper, no, rows, block, stride, numbers[3:].ctypes)
        else:
            _dtrtri(upper, no, rows, block, stride, numbers[3:].ctypes)
    width = _SMALL_BLOCK
    while width < n:
        for start in range(0, n - width, 2 * width):
            numbers[0], numbers[1] = width, min(width, n - start - width)
            corner = address + np.uintp(((start + width) * step + start) * itemsize)
            for half in range(2):
                block = address + np.uintp((start + half * width) * (step + 1) * itemsize)
                side = _LETTERS[2 + half :].ctypes
                if itemsize == 4:
                    sign = _SINGLE_SIGNS[half:].ctypes
                    _strmm(side, upper, no, no, rows, columns, sign, block, stride, corner, stride)
                else:
                    unit = _DOUBLE_SIGNS[half:].ctypes
                    _dtrmm(side, upper, no, no, rows, columns, unit, block, stride, corner, stride)
        width *= 2


@inner
def inverse_factor(matrix: Floats, numbers: Array) -> bool:
    """For compiled code: M becomes the inverse of L, if there is one. `numbers` are four int32."""
    numbers[0], n = len(matrix), numbers.ctypes
    _dpotrf(_LETTERS.ctypes, n, matrix.ctypes, n, numbers[1:].ctypes)
    if numbers[1]:
        return False
    _invert(np.uintp(matrix.ctypes.data), len(matrix), len(matrix), matrix.itemsize, numbers)
    return True


def solve(lower: Array, columns: Array, transposed: bool = False) -> None:
    """C becomes the solution of L X = C, or of L'X = C."""
    letters = b"RUTN" if transposed else b"RUNN"
    call("trsm", letters, columns.shape[1], len(lower), 1.0, lower, columns)


def solve_vector(lower: Array, values: Floats) -> Floats:
    """The x of L L'x = values."""
    column = values.astype(lower.dtype)[:, None]
    call("trsv", b"UTN", len(lower), lower, column)
    call("trsv", b"UNN", len(lower), lower, column)
    return column[:, 0].astype(np.float64)


def square(lower: Array) -> None:
    """L becomes L'L."""
    call("lauum", b"U", len(lower), lower, ctypes.c_int())


def times_transposed(rows: Array, lower: Array) -> None:
    """R becomes R L'."""
    call("trmm", b"LUTN", len(lower), len(rows), 1.0, lower, rows)


def over_transposed(rows: Array, lower: Array) -> None:
    """R becomes the solution of X L' = R."""
    call("trsm", b"LUTN", len(lower), len(rows), 1.0, lower, rows)


def subtract_gram(total: Array, rows: Array) -> None:
    """Subtract R R'."""
    call("syrk", b"UT", len(total), rows.shape[1], -1.0, rows, 1.0, total)


def add_gram(total: Array, rows: Array, scale: float = 1.0) -> None:
    """Add scale R'R."""
    call("syrk", b"UN", len(total), len(rows), scale, rows, 1.0, total)


def add_symmetric_product(total: Array, left: Array, right: Array, scale: float) -> None:
    """Add scale (P'Q + Q'P)."""
    call("syr2k", b"UN", len(total), len(left), scale, left, right, 1.0, total)


def subtract_product(total: Array, left: Array, right: Array) -> None:
    """Subtract P Q' from the whole of a rectangle."""
    call("gemm", b"TN", len(right), len(left), left.shape[1], -1.0, right, left, 1.0, total)


def times_symmetric(rows: Array, lower: Array) -> Array:
    """R M, where M is symmetric."""
    product = np.empty_like(rows)
    call("symm", b"LU", len(lower), len(rows), 1.0, lower, rows, 0.0, product)
    return product
