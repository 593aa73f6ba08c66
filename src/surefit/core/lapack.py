"""Cholesky factors through LAPACK, called from compiled code.

scipy's own wrappers hold the GIL, which would leave every other thread waiting.
"""

from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address

from surefit.core.compilation import compiled, vectorised
from surefit.core.data import Array, Floats


def _routines(library: str, name: str, n_arguments: int) -> tuple[Any, Any]:
    """In single and in double precision. Calling by symbol lets numba cache the callers."""
    routines = []
    for full_name in (f"s{name}", f"d{name}"):
        address = get_cython_function_address(f"scipy.linalg.cython_{library}", full_name)
        binding.add_symbol(f"surefit_{full_name}", address)
        signature = types.void(*[types.voidptr] * n_arguments)
        routines.append(types.ExternalFunction(f"surefit_{full_name}", signature))
    return routines[0], routines[1]


_spotrf, _dpotrf = _routines("lapack", "potrf", 5)
_, _dpotrs = _routines("lapack", "potrs", 8)
_strmm, _dtrmm = _routines("blas", "trmm", 11)
_U, _N, _L, _R = b"UNLR"  # our lower triangle is Fortran's upper one
_SMALL_BLOCK = 16


@compiled
def factor(matrix: Array) -> bool:
    """Overwrite the lower triangle with its Cholesky factor. False if there is none."""
    upper, size = np.full(1, _U, np.uint8), np.full(1, len(matrix), np.int32)
    status = np.zeros(1, np.int32)
    if matrix.itemsize == 4:
        _spotrf(upper.ctypes, size.ctypes, matrix.ctypes, size.ctypes, status.ctypes)
    else:
        _dpotrf(upper.ctypes, size.ctypes, matrix.ctypes, size.ctypes, status.ctypes)
    return status[0] == 0


@compiled
def solve_rows(lower: Floats, rows: Floats) -> None:
    """Overwrite each row r with the solution x of L L' x = r."""
    upper, size = np.full(1, _U, np.uint8), np.full(1, len(lower), np.int32)
    count, status = np.full(1, len(rows), np.int32), np.zeros(1, np.int32)
    n = size.ctypes
    _dpotrs(upper.ctypes, n, count.ctypes, lower.ctypes, n, rows.ctypes, n, status.ctypes)


@vectorised
def inverse_diagonal(lower: Array) -> Floats:
    """The diagonal of the inverse of L L'. Overwrites L with its own inverse.

    Small blocks on the diagonal are inverted, and then joined two by two. That is nearly all matrix
    products, and up to twice as fast as LAPACK's own routine at these sizes.
    """
    n = len(lower)
    work = np.zeros(_SMALL_BLOCK, lower.dtype)
    for i in range(n):
        start = i - i % _SMALL_BLOCK
        for j in range(start, i):
            work[j - start] = 0
            for k in range(start, j + 1):
                work[k - start] += lower[i, j] * lower[j, k]
        lower[i, i] = 1 / lower[i, i]
        for k in range(start, i):
            lower[i, k] = -work[k - start] * lower[i, i]

    flat, width = lower.reshape(-1), _SMALL_BLOCK
    letters, sizes, sign = np.empty(3, np.uint8), np.full(3, n, np.int32), np.ones(1, lower.dtype)
    letters[1], letters[2] = _U, _N
    side, upper, no = letters.ctypes, letters[1:].ctypes, letters[2:].ctypes
    rows, columns, stride = sizes.ctypes, sizes[1:].ctypes, sizes[2:].ctypes
    while width < n:
        for start in range(0, n - width, 2 * width):
            middle = start + width
            sizes[0], sizes[1] = width, min(width, n - middle)
            corner = flat[middle * n + start :].ctypes
            for half in range(2):
                letters[0], sign[0] = (_R if half else _L), 1 - 2 * half
                block = flat[(middle if half else start) * (n + 1) :].ctypes
                if lower.itemsize == 4:
                    _strmm(
                        side,
                        upper,
                        no,
                        no,
                        rows,
                        columns,
                        sign.ctypes,
                        block,
                        stride,
                        corner,
                        stride,
                    )
                else:
                    _dtrmm(
                        side,
                        upper,
                        no,
                        no,
                        rows,
                        columns,
                        sign.ctypes,
                        block,
                        stride,
                        corner,
                        stride,
                    )
        width *= 2

    diagonal = np.zeros(n)
    for i in range(n):
        for k in range(i + 1):
            diagonal[k] += lower[i, k] * lower[i, k]
    # The pointers above do not keep their arrays alive; this use does.
    return diagonal if sizes[2] == n and letters[1] == _U else diagonal[:0]


@compiled
def solve_bordered(lower: Array, targets: Floats) -> tuple[Floats, float, Floats]:
    """Solve L L' beta + bias = targets with sum(beta) = 0. Also returns the x of L L' x = 1."""
    n = len(targets)
    solutions, beta, ones_solution = np.ones((2, n), lower.dtype), np.empty(n), np.empty(n)
    for k in range(n):
        solutions[0, k] = targets[k]
    _substitute(lower, solutions)
    for k in range(n):
        beta[k], ones_solution[k] = solutions[0, k], solutions[1, k]
    bias = beta.sum() / ones_solution.sum()
    for k in range(n):
        beta[k] -= bias * ones_solution[k]
    return beta, bias, ones_solution


@compiled
def squared_spans(lower: Array, ones_solution: Floats) -> Floats:
    """Each row's squared distance to the affine hull of the others. Overwrites L."""
    spans, total = inverse_diagonal(lower), ones_solution.sum()
    for k in range(len(spans)):
        spans[k] = 1 / max(spans[k] - ones_solution[k] ** 2 / total, 1e-12 * spans[k])
    return spans


@vectorised
def _substitute(lower: Array, rows: Array) -> None:
    """`solve_rows` for two rows, where LAPACK would spend longer packing L than solving."""
    a, b = rows[0], rows[1]
    for i in range(len(a)):
        p, q = a[i], b[i]
        for k in range(i):
            p -= lower[i, k] * a[k]
            q -= lower[i, k] * b[k]
        a[i], b[i] = p / lower[i, i], q / lower[i, i]
    for i in range(len(a) - 1, -1, -1):
        p, q = a[i] / lower[i, i], b[i] / lower[i, i]
        a[i], b[i], row = p, q, lower[i]
        for k in range(i):
            a[k] -= p * row[k]
            b[k] -= q * row[k]
