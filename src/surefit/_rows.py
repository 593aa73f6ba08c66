"""Telling equal rows apart from different ones."""

from itertools import pairwise

import numpy as np

from surefit._arrays import Array, Floats
from surefit._compile import compiled

_KEPT_BITS = np.uint64(2**64 - 2**10)  # so that rounding in a transformer does not hide a copy


@compiled
def hash_rows(bits: Array) -> Array:
    """Model files hold these hashes, so the function must never change."""
    hashes = np.empty(len(bits), np.uint64)
    for i in range(len(bits)):
        state = np.uint64(1)
        for word in bits[i]:
            state = (state ^ word ^ (word >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
            state ^= state >> np.uint64(29)
        hashes[i] = state
    return hashes


def row_keys(X: Floats) -> Array:
    """One 64-bit key for each row, the same for rows that agree to about 13 digits."""
    keys = np.empty(len(X), np.uint64)
    step = 1 + 2**18 // max(X.shape[1], 1)
    for start in range(0, len(X), step):
        block = np.add(X[start : start + step], 0.0, order="C", dtype=np.float64)  # no -0.0
        block[np.isnan(block)] = np.nan
        bits = block.view(np.uint64)
        bits += np.uint64(2**9)
        bits &= _KEPT_BITS
        keys[start : start + step] = hash_rows(bits)
    return keys


def attributes(X: Floats) -> list[slice]:
    """The columns of X one by one, but with each run of one-hot columns together."""
    starts, taken = [], None
    for index, column in enumerate(X.T):
        hot = column > column.min()
        binary = hot.any() and np.all(column[hot] == column.max())
        if binary and taken is not None and not taken[hot].any():
            taken |= hot
        else:
            starts.append(index)
            taken = hot if binary else None
    return [slice(*ends) for ends in pairwise([*starts, X.shape[1]])]
