"""The quick look at a long table clears independent rows, and no others."""

import dependent
import numpy as np
import pytest

from surefit.data.frames import as_coded
from surefit.data.untyped import plain_variables
from surefit.validation.checks.findings import LONG_TABLE, looks_independent

N = LONG_TABLE + 10_000


def with_row_numbers(random):
    drawn = dependent.near_copies(random, N // 4, 4, noise=0.01)
    drawn.X.insert(0, "number", np.arange(len(drawn.X)))
    return drawn


@pytest.mark.parametrize(
    ("draw", "cleared"),
    [
        (lambda random: dependent.near_copies(random, N, 1), True),
        (lambda random: dependent.sorted_by_label(random, N), True),
        (lambda random: dependent.near_copies(random, N // 3, 3, noise=0.02), False),
        (with_row_numbers, False),
        (lambda random: dependent.joined(random, N // 4, 4, own=3), False),
        (lambda random: dependent.oversampled(random, N, 0.01, 20_000), False),
        (lambda random: dependent.series(random, N, 0.95), False),
    ],
    ids=["plain", "sorted", "near-copies", "numbered", "joined", "oversampled", "series"],
)
def test_only_independent_rows_are_cleared(draw, cleared):
    drawn = draw(np.random.default_rng(0))
    X, y = drawn.X, np.asarray(drawn.y)
    assert looks_independent(plain_variables, X, as_coded(X), y, "check") == cleared
