"""Cholesky factors through LAPACK, called from compiled code.

scipy's own wrappers hold the GIL, which would leave every other thread waiting.
"""

from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address

from surefit._arrays import Floats
from surefit._compile import compiled, vectorised


def _lapack(name: str, n_arguments: int) -> Any:
    # Calling by symbol, not by address, is what lets numba cache the callers.
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    binding.add_symbol(f"surefit_{name}", address)
    return types.ExternalFunction(f"surefit_{name}", types.void(*[types.voidptr] * n_arguments))


_dpotrf, _dpotrs, _dtrtri = _lapack("dpotrf", 5), _lapack("dpotrs", 8), _lapack("dtrtri", 6)
_UPPER, _NOT_UNIT = ord("U"), ord("N")  # our lower triangle is Fortran's upper one


@compiled
def factor(matrix: Floats) -> bool:
    """Overwrite the lower triangle with its Cholesky factor. False if there is none."""
    side, size = np.full(1, _UPPER, np.uint8), np.full(1, len(matrix), np.int32)
    status = np.zeros(1, np.int32)
    _dpotrf(side.ctypes, size.ctypes, matrix.ctypes, size.ctypes, status.ctypes)
    return status[0] == 0


@compiled
def solve_rows(lower: Floats, rows: Floats) -> None:
    """Overwrite each row r with the solution x of L L' x = r."""
    side, size = np.full(1, _UPPER, np.uint8), np.full(1, len(lower), np.int32)
    count, status = np.full(1, len(rows), np.int32), np.zeros(1, np.int32)
    n = size.ctypes
    _dpotrs(side.ctypes, n, count.ctypes, lower.ctypes, n, rows.ctypes, n, status.ctypes)


@vectorised
def inverse_diagonal(lower: Floats) -> Floats:
    """The diagonal of the inverse of L L'. Overwrites L with its own inverse."""
    side, size = np.full(1, _UPPER, np.uint8), np.full(1, len(lower), np.int32)
    unit, status = np.full(1, _NOT_UNIT, np.uint8), np.zeros(1, np.int32)
    _dtrtri(side.ctypes, unit.ctypes, size.ctypes, lower.ctypes, size.ctypes, status.ctypes)
    diagonal = np.zeros(len(lower))
    for i in range(len(lower)):
        for k in range(i + 1):
            diagonal[k] += lower[i, k] * lower[i, k]
    return diagonal
