"""A scikit-learn classifier as a concept class, and a search for sets that a class shatters."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit.lab.concepts import Concept, ConceptClass, UndecidedError
from surefit.lab.results import Between, require_count
from surefit.lab.shattering import shatter
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import InputError

_DECOY_DISTANCES = (2, 10)


@dataclass(frozen=True)
class Fitted:
    """The models that a classifier can return. A failed fit never proves that none exists."""

    estimator: Any

    def __post_init__(self) -> None:
        if not all(hasattr(self.estimator, name) for name in ("fit", "predict", "get_params")):
            raise InputError("estimator must be a scikit-learn classifier, such as SVC().")

    def realise(self, points: Sequence[Any], labels: Sequence[bool]) -> Concept:
        """A fitted copy that gives these points these labels. Raises UndecidedError if not."""
        X, y = np.array(points, float).reshape(len(points), -1), 1 * (np.array(labels) > 0)
        for rows, targets in _training_sets(X, y):
            try:
                model = self._fit(rows, targets)
                if np.array_equal(model.predict(X), y):
                    return _as_concept(model)
            except ValueError:  # as from a hard margin, on rows that it cannot separate
                self._fit(*_easy_rows(X.shape[1]))  # if this fails too, the estimator is at fault
        raise UndecidedError

    def _fit(self, X: Floats, y: Array) -> Any:
        from sklearn.base import clone  # slow to import
        from sklearn.exceptions import ConvergenceWarning

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # its answers are checked anyway
            return clone(self.estimator).fit(X, y)


def _easy_rows(dim: int) -> tuple[Floats, Array]:
    y = np.arange(20 + 4 * dim) % 2
    return np.random.default_rng(0).random((len(y), dim)) + 2 * y[:, None], y


def _as_concept(model: Any) -> Concept:
    return Concept(
        f"a fitted {type(model).__name__}",
        lambda point: bool(model.predict(np.array(point, float).reshape(1, -1))[0]),
    )


def _training_sets(X: Floats, y: Array) -> Iterator[tuple[Floats, Array]]:
    """Most classifiers refuse a single class, so a far row of the other class is added to it."""
    if y.min() < y.max():
        yield X, y
        return
    axes = np.eye(X.shape[1]) * (np.abs(X).max() or 1.0)
    for direction in (-X.mean(axis=0), *axes, *-axes):
        for distance in _DECOY_DISTANCES:
            yield np.vstack([X, distance * direction]), np.append(y, 1 - y[0])


def search_dimension(
    concepts: ConceptClass, dim: int, *, up_to: int = 6, tries: int = 20, seed: int = 0
) -> Between:
    """A lower bound on the VC dimension, from random points with `dim` coordinates.

    Each size up to `up_to` gets so many `tries`. Failure proves nothing, so `.upper` is infinite.
    """
    for name, value in (("dim", dim), ("up_to", up_to), ("tries", tries)):
        require_count(name, value)
    require_count("seed", seed, least=0)
    rng, witness = np.random.default_rng(seed), ()
    for size in range(1, up_to + 1):
        for _ in range(tries):
            rows = rng.normal(size=(size, dim)).round(2).tolist()
            points: Any = tuple(row[0] if dim == 1 else tuple(row) for row in rows)
            if shatter(concepts, points, budget=2**size):
                witness = points
                break
        else:
            break
    return Between(len(witness), math.inf, witness)
