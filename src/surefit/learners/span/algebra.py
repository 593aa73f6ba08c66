"""The products that the span machine needs, in place, on lower triangles."""

import ctypes

import numpy as np

from surefit.numerics.arrays import Array
from surefit.numerics.lapack import call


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
