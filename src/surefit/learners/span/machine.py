"""The span machine's term: a sum of kernel expansions, as frozen arrays."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Self

import numpy as np

from surefit.data.dataset import Dataset
from surefit.learners.span.kernel import SHARPNESS, SpanKernel
from surefit.learners.span.partition_tree import PartitionTree
from surefit.learners.span.warping import Axis, place, place_expression
from surefit.model.terms import BACKGROUND, Attribution, Term
from surefit.numerics.arrays import Array, Floats, Indices, members_of, spaced
from surefit.numerics.expression import Expression, weighted_sum
from surefit.numerics.saved import SINGLE, Saved, expect, expect_array
from surefit.numerics.threads import single_threaded_blas

_ROWS_AT_ONCE = 2**16
_CELL_BACKGROUND = 32
_BY_CELL = "the local machines' part is measured within the row's own cells"


@dataclass(frozen=True)
class Layer(Saved):
    """In cell c, the sum of coefficients[i] kernel(x, vectors[members[i]]) over that cell's i.

    They run from `starts[c]` up to `starts[c + 1]`.
    """

    kernel: SpanKernel
    cells: PartitionTree
    starts: Indices
    members: Indices
    coefficients: Array  # members by outputs

    @classmethod
    def of(
        cls, kernel: SpanKernel, tree: PartitionTree, cells: list[Indices], parts: list[Array]
    ) -> "Layer":
        starts = np.cumsum([0, *map(len, cells)])
        return cls(kernel, tree, starts, np.concatenate(cells), np.concatenate(parts))

    def check_shapes(self, nominal: Array, n_vectors: int, n_outputs: int) -> None:
        expect(
            np.array_equal(expect_array(self.kernel.nominal, "b", (None,), "kernel"), nominal),
            "kernel",
        )
        for weights in (self.kernel.linear, self.kernel.quadratic):
            expect(expect_array(weights, "f", nominal.shape, "kernel", SINGLE).min() >= 0, "kernel")
        expect(
            0 <= self.kernel.detail < 1e6 and self.cells.axes.max(initial=0) < len(nominal),
            "kernel",
        )
        members = expect_array(self.members, "i", (None,), "cells")
        starts = expect_array(self.starts, "i", (len(self.cells.axes) + 2,), "cells")
        expect(starts[0] == 0 <= np.diff(starts).min() and starts[-1] == len(members), "cells")
        expect(0 <= members.min() <= members.max() < n_vectors, "cells")
        expect_array(self.coefficients, "f", (len(members), n_outputs), "coefficients", SINGLE)

    def outputs(self, vectors: Array, points: Array) -> Floats:
        outputs = np.empty((len(points), self.coefficients.shape[1]))
        visitors = members_of(self.cells.cells_of(points)[:, None], len(self.starts) - 1)
        for rows, start, stop in zip(visitors, self.starts, self.starts[1:], strict=False):
            if len(rows):
                own = vectors[self.members[start:stop]], self.coefficients[start:stop]
                outputs[rows] = self.kernel.expand(points[rows], *own)
        return outputs

    def expression(self, vectors: Array, point: Expression) -> Expression:
        kernel, cell = partial(self.kernel.expression, point), self.cells.expression(point)
        return weighted_sum(kernel, vectors, self.coefficients, self.starts, cell, self.members)


class SpanTerm(Term):
    @property
    @abstractmethod
    def method(self) -> str: ...

    @abstractmethod
    def column_weights(self) -> Floats: ...


@dataclass(frozen=True)
class KernelExpansion(SpanTerm):
    """The first layer has one cell. Any others mend what it leaves unexplained."""

    n_columns: int
    axes: tuple[Axis, ...]
    vectors: Array  # the training rows as points
    layers: tuple[Layer, ...]
    ridge: float  # of the first layer

    @property
    def holds_rows(self) -> bool:
        return True

    @property
    def typical(self) -> Array:
        """Points that stand for the training rows in reasons."""
        return spaced(self.vectors, BACKGROUND)

    def times(self, factor: float) -> Self:
        layers = (replace(each, coefficients=factor * each.coefficients) for each in self.layers)
        return replace(self, layers=tuple(layers))

    def outputs(self, rows: Dataset) -> Floats:
        X = rows.values
        outputs = np.empty((len(X), self.layers[0].coefficients.shape[1]))
        with single_threaded_blas:
            for start in range(0, len(X), _ROWS_AT_ONCE):
                part = slice(start, start + _ROWS_AT_ONCE)
                points = place(self.axes, X[part])
                outputs[part] = sum(layer.outputs(self.vectors, points) for layer in self.layers)
        return outputs

    def expression(self, x: Expression) -> Expression:
        point = place_expression(self.axes, x)
        return reduce(add, (layer.expression(self.vectors, point) for layer in self.layers))

    def rounding(self) -> Floats:
        """About four deviations of the gap between two sums in single precision."""
        squares = (np.square(x.coefficients).sum(axis=0) / (len(x.starts) - 1) for x in self.layers)
        return 1.5e-7 * np.sqrt(sum(squares))

    @property
    def method(self) -> str:
        return "exact" if len(self.layers[0].members) == len(self.vectors) else "cells"

    def column_weights(self) -> Floats:
        """Each column's share of the mean distance between rows, under the first layer."""
        some = self.vectors[:: 1 + len(self.vectors) // 4000]
        columns = [axis.column for axis in self.axes]
        weights = np.bincount(columns, self.layers[0].kernel.spread(some), self.n_columns)
        return weights / (weights.sum() or 1.0)

    def attribution(self, rows: Dataset, sources: Indices) -> Attribution:
        """Each cell's expansion is two sums of products over the columns."""
        from surefit.model.product_kernel import Products  # compiled, and so slow to load

        points, parts = place(self.axes, rows.values), []
        columns = sources[[axis.column for axis in self.axes]]
        baseline = np.zeros((len(rows), self.layers[0].coefficients.shape[1]))
        for layer in self.layers:
            kernel, starts = layer.kernel, layer.starts
            caps = np.where(kernel.nominal, 1.0, np.inf)
            visitors = members_of(layer.cells.cells_of(points)[:, None], len(starts) - 1)
            for some, start, stop in zip(visitors, starts, starts[1:], strict=False):
                if not len(some):
                    continue
                vectors = self.vectors[layer.members[start:stop]]
                weights = layer.coefficients[start:stop].astype(np.float64)
                seen = spaced(vectors, _CELL_BACKGROUND) if len(starts) > 2 else self.typical
                for power, size in ((1, 1.0), (SHARPNESS, kernel.detail)):
                    metric = np.column_stack(
                        [caps, power * kernel.linear, power * kernel.quadratic]
                    )
                    products = Products(vectors, size * weights, metric, columns, seen)
                    baseline[some] += products.mean
                    parts.append((some, products))

        def values(slopes: Floats) -> Floats:
            found = np.zeros((len(rows), sources.max() + 1))
            for some, products in parts:
                found[np.ix_(some, products.columns)] += products.values(points[some], slopes[some])
            return found

        return Attribution(baseline, values, _BY_CELL if self.method == "cells" else "")

    def check_shapes(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.axes and self.layers and self.n_columns == n_inputs, "machine")
        expect(all(0 <= axis.column < n_inputs for axis in self.axes), "axes")
        expect_array(self.vectors, "f", (None, len(self.axes)), "vectors", SINGLE)
        for layer in self.layers:
            layer.check_shapes(
                np.array([a.nominal for a in self.axes]), len(self.vectors), n_outputs
            )
