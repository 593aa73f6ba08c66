"""A fitted span machine as frozen arrays: a sum of kernel expansions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit.data.dataset import Feature
from surefit.learners.base import Card
from surefit.learners.span.kernel import Kernel
from surefit.learners.span.link import Link
from surefit.learners.span.partition_tree import PartitionTree
from surefit.learners.span.warping import Axis, place
from surefit.numerics.arrays import Array, Floats, Indices, members_of
from surefit.numerics.formatting import printable
from surefit.numerics.threads import single_threaded_blas

LEAST_DOUBT = 0.39
_ROWS_AT_ONCE = 2**16


@dataclass(frozen=True)
class Layer:
    """In cell c, the sum of coefficients[i] kernel(x, vectors[members[i]]) over that cell's i.

    They run from `starts[c]` up to `starts[c + 1]`.
    """

    kernel: Kernel
    walls: PartitionTree
    starts: Indices
    members: Indices
    coefficients: Array  # members by outputs

    @classmethod
    def of(
        cls, kernel: Kernel, walls: PartitionTree, cells: list[Indices], parts: list[Array]
    ) -> "Layer":
        starts = np.cumsum([0, *map(len, cells)])
        return cls(kernel, walls, starts, np.concatenate(cells), np.concatenate(parts))

    def outputs(self, vectors: Array, points: Array) -> Floats:
        outputs = np.empty((len(points), self.coefficients.shape[1]))
        visitors = members_of(self.walls.cells_of(points)[:, None], len(self.starts) - 1)
        for rows, start, stop in zip(visitors, self.starts, self.starts[1:], strict=False):
            if len(rows):
                own = vectors[self.members[start:stop]], self.coefficients[start:stop]
                outputs[rows] = self.kernel.expand(points[rows], *own)
        return outputs


@dataclass(frozen=True)
class Scorer(ABC):
    """From a coded table's rows to outputs. Where there are no texts, its values will do."""

    features: tuple[Feature, ...]

    @abstractmethod
    def outputs(self, X: Any) -> Floats: ...

    @property
    @abstractmethod
    def method(self) -> str: ...

    @abstractmethod
    def column_weights(self) -> Floats: ...

    def card(self, facts: dict[str, Any]) -> Card:
        weights = dict(zip((f.name for f in self.features), self.column_weights(), strict=True))
        ranked = sorted(weights, key=lambda name: -weights[name])
        sentence = "span machine" + " on cells" * (self.method == "cells")
        sentence += f" that weighs {', '.join(map(printable, ranked[:3]))} most, tuned by its spans"
        return Card("span", sentence, {"method": self.method, "column_weights": weights, **facts})


@dataclass(frozen=True)
class Machine(Scorer):
    """The first layer has one cell. Any others mend what it leaves unexplained."""

    axes: tuple[Axis, ...]
    vectors: Array  # the training rows as points
    layers: tuple[Layer, ...]
    ridge: float  # of the first layer

    def outputs(self, X: Any) -> Floats:
        X = np.asarray(X)
        outputs = np.empty((len(X), self.layers[0].coefficients.shape[1]))
        with single_threaded_blas:
            for start in range(0, len(X), _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                points = place(self.axes, X[rows])
                outputs[rows] = sum(layer.outputs(self.vectors, points) for layer in self.layers)
        return outputs

    @property
    def method(self) -> str:
        return "exact" if len(self.layers[0].members) == len(self.vectors) else "cells"

    def column_weights(self) -> Floats:
        """Each column's share of the mean distance between rows, under the first layer."""
        some = self.vectors[:: 1 + len(self.vectors) // 4000]
        columns = [axis.column for axis in self.axes]
        weights = np.bincount(columns, self.layers[0].kernel.spread(some), len(self.features))
        return weights / (weights.sum() or 1.0)


@dataclass(frozen=True)
class Chances:
    """A classifier's predictor."""

    machine: Scorer
    link: Link

    def probabilities(self, X: Any) -> Floats:
        return self.link(self.machine.outputs(X))


@dataclass(frozen=True)
class Amounts:
    """A regressor's predictor: centre + unit * output, but no less than `lowest`.

    `doubt` takes the output as one more column. A row's scale is
    typical * max(1 + its output, LEAST_DOUBT)^2.
    """

    machine: Scorer
    centre: float
    unit: float
    lowest: float
    doubt: Machine
    typical: float

    def predictions(self, X: Any) -> Floats:
        return self.amounts(self.machine.outputs(X))

    def amounts(self, outputs: Array) -> Floats:
        return np.maximum(self.centre + self.unit * outputs[:, 0].astype(np.float64), self.lowest)

    def with_scales(self, X: Any) -> tuple[Floats, Floats]:
        outputs = self.machine.outputs(X)
        doubts = 1 + self.doubt.outputs(np.column_stack([X, outputs]))[:, 0]
        return self.amounts(outputs), self.typical * np.maximum(doubts, LEAST_DOUBT) ** 2
