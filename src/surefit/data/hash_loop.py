"""The compiled form of the rows' hash."""

import numpy as np

from surefit.numerics.arrays import Array
from surefit.numerics.compilation import lean


@lean
def mix_rows(bits: Array, multiplier: np.uint64, states: Array) -> None:
    for i in range(len(bits)):
        state = states[i]
        for k in range(bits.shape[1]):
            state = (state ^ bits[i, k] ^ (bits[i, k] >> np.uint64(32))) * multiplier
            state ^= state >> np.uint64(29)
        states[i] = state
