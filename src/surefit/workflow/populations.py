"""Made-up populations to audit on. Each is a finite table, so a true error is a plain mean."""

from collections.abc import Callable

import numpy as np

from surefit.numerics.arrays import Array, Floats

Population = tuple[Floats, Array, Array | None]  # rows, labels and groups
_ROWS = 20_000


def _noisy(random: np.random.Generator) -> Population:
    X = random.normal(size=(_ROWS, 3))
    return X, 1 * ((X[:, 1] > np.sin(2 * X[:, 0])) ^ (random.random(_ROWS) < 0.1)), None


def _imbalanced(random: np.random.Generator) -> Population:
    y = 1 * (random.random(_ROWS) < 0.08)
    return random.normal(size=(_ROWS, 3)) + 1.2 * y[:, None], y, None


def _multiclass(random: np.random.Generator) -> Population:
    y = random.choice(5, _ROWS, p=[0.35, 0.25, 0.2, 0.15, 0.05])
    centres = 2.5 * np.column_stack([np.cos(2 * np.pi * y / 5), np.sin(2 * np.pi * y / 5)])
    return centres + random.normal(size=(_ROWS, 2)), y, None


def _grouped(random: np.random.Generator) -> Population:
    X, y, _ = _noisy(random)
    groups = np.repeat(np.arange(_ROWS // 5), random.integers(1, 10, _ROWS // 5))
    return X[groups] + 0.05 * random.normal(size=(len(groups), 3)), y[groups], groups


def _sorted(random: np.random.Generator) -> Population:
    return random.normal(size=(_ROWS, 3)), 1 * (np.arange(_ROWS) < _ROWS // 5), None


def _prices(random: np.random.Generator) -> Population:
    """Heavy tails, noise that grows with a column, and ties."""
    X = random.normal(size=(_ROWS, 3))
    noise = np.exp(0.7 * X[:, 1]) * random.standard_t(2, _ROWS)
    return X, np.maximum(np.round(2 * (20 + 6 * X[:, 0] + noise)) / 2, 0), None


POPULATIONS: dict[str, Callable[[np.random.Generator], Population]] = {
    "noisy": _noisy,
    "imbalanced": _imbalanced,
    "multiclass": _multiclass,
    "grouped": _grouped,
    "sorted": _sorted,
    "prices": _prices,
}
