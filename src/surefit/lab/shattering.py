"""Shattering by a concept class or a scikit-learn classifier. Every answer is checked."""

import math
import random
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Literal

import numpy as np

from surefit.lab.concepts import Concept, ConceptClass, UndecidedError, require_count
from surefit.lab.dimension import Between
from surefit.lab.set_systems import SetSystem
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import counted
from surefit.numerics.progress import announce

Labels = tuple[bool, ...]

LABELLINGS = 1024

_DECOY_DISTANCES = (2, 10)


@dataclass(frozen=True)
class Shattering:
    """What became of the labellings of some points. It is true only if they are shattered.

    Attributes
    ----------
    points
    verdict : {"shattered", "not shattered", "undecided"}
        The first two are proved.
    concepts : dict
        Each labelling that was realised, with its concept.
    missing
        The labelling at which the work stopped, if any.
    """

    points: tuple[Any, ...]
    verdict: Literal["shattered", "not shattered", "undecided"]
    concepts: Mapping[Labels, Callable[[Any], bool]] = field(repr=False)
    missing: Labels | None = None

    def __bool__(self) -> bool:
        return self.verdict == "shattered"

    def __str__(self) -> str:
        n = len(self.points)
        these = f"these {n:,} points" if n != 1 else "this point"
        if self.verdict == "shattered":
            return (
                f"Proved: the class shatters {these}, in all {2**n:,} labellings. "
                f"So its VC dimension is at least {n}."
            )
        if self.missing is None:
            return (
                f"Not proved: the budget ended after {counted(len(self.concepts), 'labelling')} "
                f"of the 2^{n}, drawn at random. Each was realised."
            )
        if self.verdict == "undecided":
            return f"Not proved: no concept was found for {signs(self.missing)}, but one may exist."
        return (
            f"Proved: no concept labels {these} {signs(self.missing)}. "
            "That says nothing of other points."
        )


def signs(labels: Labels) -> str:
    return "".join("+" if label else "-" for label in labels)


def shatter(
    concepts: ConceptClass, points: Iterable[Any], *, budget: int = LABELLINGS
) -> Shattering:
    """A concept for every labelling of the points, or a labelling that has none.

    If there are more than `budget` labellings, so many are tried, and success proves nothing.
    """
    require_count("budget", budget)
    given = _checked(concepts, points)
    found: dict[Labels, Callable[[Any], bool]] = {}
    for labels in _labellings(len(given), budget):
        announce(f"Realising labelling {len(found) + 1:,}")
        try:
            concept = _realised(concepts, given, labels)
        except UndecidedError:
            return Shattering(given, "undecided", found, labels)
        if concept is None:
            return Shattering(given, "not shattered", found, labels)
        found[labels] = concept
    return Shattering(given, "shattered" if len(found) == 2 ** len(given) else "undecided", found)


def traces(concepts: ConceptClass, points: Iterable[Any], *, budget: int = 100_000) -> SetSystem:
    """Every subset of the points that some concept picks out, as sets of their places 0, 1, ...

    It refuses to ask about more than `budget` labellings.
    """
    require_count("budget", budget)
    given = _checked(concepts, points)
    realised: list[Labels] = [()]
    for size in range(1, len(given) + 1):  # a labelling can be realised only if its start can
        longer = [(*labels, last) for labels in realised for last in (False, True)]
        if (budget := budget - len(longer)) < 0:
            raise InputError("These points have too many traces. Use fewer, or a larger budget.")
        try:
            realised = [x for x in longer if _realised(concepts, given[:size], x) is not None]
        except UndecidedError:
            raise InputError(
                "This class cannot decide every labelling of these points, so its traces cannot "
                "be counted. Use shatter instead."
            ) from None
    members = ([place for place, label in enumerate(labels) if label] for labels in realised)
    return SetSystem(members, range(len(given)))


def _checked(concepts: Any, points: Any) -> tuple[Any, ...]:
    if isinstance(concepts, type) or not hasattr(concepts, "realise"):
        raise InputError(
            "A concept class is an object with a method realise(points, labels), such as "
            "lab.Intervals(). Wrap a classifier in lab.Fitted."
        )
    if not isinstance(points, Iterable):
        raise InputError("points must be a list. A built-in class makes one with .points(size).")
    return tuple(points)


def _labellings(n: int, budget: int) -> Iterator[Labels]:
    if 2**n <= budget:
        yield from product((False, True), repeat=n)
        return
    rng = random.Random(0)
    drawn: set[int] = set()
    while len(drawn) < budget:
        if (bits := rng.getrandbits(n)) not in drawn:
            drawn.add(bits)
            yield tuple(bool(bits >> place & 1) for place in range(n))


def _realised(
    concepts: ConceptClass, points: Sequence[Any], labels: Labels
) -> Callable[[Any], bool] | None:
    concept = concepts.realise(points, labels)
    if concept is not None and not (
        callable(concept) and tuple(bool(concept(point) > 0) for point in points) == labels
    ):
        raise InputError(
            f"{type(concepts).__name__}.realise answered {signs(labels)} with {concept!r}, which "
            "does not give those labels. Return a function that does, or None."
        )
    return concept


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
