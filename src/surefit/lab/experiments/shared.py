"""Data, measures and marks that several experiments use."""

from typing import Any

import numpy as np

from surefit.numerics.arrays import Array, Floats

DELTA = 0.05
BLUE, ORANGE = "tab:blue", "tab:orange"


def wave(n: int, rng: np.random.Generator, gap: float = 0.0) -> tuple[Floats, Array]:
    """Points of the square [-1, 1]^2, labelled by their side of a sine wave."""
    X = rng.uniform(-1, 1, (2 * n + 100, 2))
    height = X[:, 1] - 0.5 * np.sin(2 * np.pi * X[:, 0])
    kept = np.flatnonzero(np.abs(height) >= gap)[:n]
    return X[kept], height[kept] > 0


def flipped(labels: Array, share: float, rng: np.random.Generator) -> Array:
    return labels ^ (rng.random(len(labels)) < share)


def error(model: Any, X: Floats, y: Array) -> float:
    return float(np.mean(model.predict(X) != y))


def mark_least(axes: Any, xs: Any, ys: Any, label: str, color: str) -> None:
    """A curve with a ring around its least value."""
    axes.plot(xs, ys, "o-", color=color, label=label, markersize=3)
    axes.plot(xs[np.argmin(ys)], min(ys), "o", color=color, markersize=11, fillstyle="none")


def scatter_classes(axes: Any, X: Floats, y: Array, size: float) -> None:
    axes.scatter(*X[y].T, s=size, color=BLUE, marker="o")
    axes.scatter(*X[~y].T, s=size, color=ORANGE, marker="s")
