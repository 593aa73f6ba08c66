"""The blend's own terms, and those that join others."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from surefit.data.dataset import Dataset
from surefit.learners.span.link import SoftplusLink
from surefit.learners.span.machine import KernelExpansion
from surefit.learners.span.warping import Axis, warp_expression
from surefit.model.terms import Attribution, Term
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.errors import InputError
from surefit.numerics.expression import Expression
from surefit.numerics.formatting import quoted
from surefit.numerics.saved import SINGLE, expect, expect_array

PILOT = 192  # the first centres, which are spread as the rows are
_LEAST_EXPOSURE = 1e-200  # stands for 0, which has no logarithm


@dataclass(frozen=True)
class CentreExpansion(KernelExpansion):
    """Its `vectors` are made-up centres."""

    @property
    def holds_rows(self) -> bool:
        return False

    @property
    def typical(self) -> Array:
        return self.vectors[:PILOT]


@dataclass(frozen=True)
class Additive(Term):
    """One output: `level` plus the sum of its axes, each of which is 0 for the average row."""

    axes: tuple[Axis, ...]
    level: float

    def outputs(self, rows: Dataset) -> Floats:
        values = (axis(rows.values[:, axis.column]) for axis in self.axes)
        return reduce(add, values)[:, None] + self.level

    def expression(self, x: Expression) -> Expression:
        return warp_expression(self.axes, x).sum()[None] + self.level

    def attribution(self, rows: Dataset, sources: Indices) -> Attribution:
        values = np.zeros((len(rows), sources.max() + 1))
        for axis in self.axes:
            values[:, sources[axis.column]] += axis(rows.values[:, axis.column])
        return Attribution(np.array([self.level]), lambda slopes: values * slopes)

    def check_shapes(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.axes and n_outputs == 1, "axes")
        expect(all(0 <= axis.column < n_inputs for axis in self.axes), "axes")


@dataclass(frozen=True)
class LastColumns(Term):
    """Passes on the scores of the texts, which follow the table's own columns."""

    count: int

    def outputs(self, rows: Dataset) -> Floats:
        return rows.values[:, -self.count :]

    def attribution(self, rows: Dataset, sources: Indices) -> Attribution:
        own = np.arange(sources.max() + 1) == sources[-1]
        return Attribution(
            np.zeros(self.count), lambda slopes: np.outer((self.outputs(rows) * slopes).sum(1), own)
        )

    def check_shapes(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.count == n_outputs <= n_inputs, "words")


@dataclass(frozen=True)
class LogExposure(Term):
    """Under a log link, it makes the prediction proportional to a column."""

    column: int
    typical: float

    def outputs(self, rows: Dataset) -> Floats:
        exposures = checked_exposures(rows.values[:, self.column], rows.features[self.column].name)
        return np.log(np.maximum(exposures, _LEAST_EXPOSURE))[:, None]

    def expression(self, x: Expression) -> Expression:
        return x[[self.column]].clip(_LEAST_EXPOSURE).log()

    def attribution(self, rows: Dataset, sources: Indices) -> Attribution:
        own, usual = np.arange(sources.max() + 1) == sources[self.column], np.log([self.typical])
        return Attribution(usual, lambda slopes: (self.outputs(rows) - usual) * slopes * own)

    def check_shapes(self, n_inputs: int, n_outputs: int) -> None:
        expect(0 <= self.column < n_inputs and n_outputs == 1 and self.typical > 0, "exposure")


def checked_exposures(values: Floats, name: str | None = None) -> Floats:
    if len(bad := np.flatnonzero(~((values >= 0) & (values < np.inf)))):
        what = "missing" if np.isnan(values[bad[0]]) else "negative or infinite"
        raise InputError(
            f"The exposure{f' in column {quoted(name)}' if name else ''} is {what} in {len(bad):,} "
            f"of {len(values):,} rows. Give each row one of 0 or more, or leave those rows out."
        )
    return values


@dataclass(frozen=True)
class Logits(Term):
    """A least-squares machine's outputs as logits: one for each class, or one for two classes."""

    term: Term
    link: SoftplusLink

    def of(self, outputs: Array) -> Floats:
        return self.link.logits(outputs) @ self._contrast

    @property
    def _contrast(self) -> Floats:
        size = len(self.link.shares)
        return np.array([[-1.0], [1.0]]) if size == 2 else np.eye(size)

    def outputs(self, rows: Dataset) -> Floats:
        return self.of(self.term.outputs(rows))

    def expression(self, x: Expression) -> Expression:
        return self.link.logits_expression(self.term.expression(x)) @ self._contrast

    def rounding(self) -> float:
        return self.link.rounding(np.zeros(len(self.link.mixing)) + self.term.rounding())

    def attribution(self, rows: Dataset, sources: Indices) -> Attribution | None:
        if (inner := self.term.attribution(rows, sources)) is None:
            return None
        end = self.term.outputs(rows)
        start = inner.baseline + np.zeros_like(end)

        def through(slopes: Floats) -> Floats:
            """Each logit follows its own output, so its rise over its run carries a slope back."""
            by_logit, size = slopes @ self._contrast.T, len(self.link.shares)
            ends = [self.link.logits(each) - each @ self.link.mixing for each in (start, end)]
            run = (end - start) @ (self._contrast.T if size == 2 else np.eye(size))
            own = np.divide(ends[1] - ends[0], run, out=np.zeros_like(run), where=run != 0)
            return (by_logit * own) @ self._contrast + by_logit @ self.link.mixing.T

        words = inner.words
        return Attribution(
            self.of(start),
            lambda slopes: inner.values(through(slopes)),
            inner.caveat,
            words and (lambda slopes, values: words(through(slopes), values)),
        )

    def check_shapes(self, n_inputs: int, n_outputs: int) -> None:
        expect(n_outputs == len(self.link.mixing), "probabilities")
        self.term.check_shapes(n_inputs, n_outputs)


@dataclass(frozen=True)
class Mixture(Term):
    """A weighted sum of terms."""

    terms: tuple[Term, ...]
    weights: Floats

    def _weighted(self) -> list[tuple[float, Term]]:
        return list(zip(self.weights.tolist(), self.terms, strict=True))

    def outputs(self, rows: Dataset) -> Floats:
        return reduce(add, (weight * term.outputs(rows) for weight, term in self._weighted()))

    def expression(self, x: Expression) -> Expression:
        return reduce(add, (weight * term.expression(x) for weight, term in self._weighted()))

    def rounding(self) -> Floats | float:
        return sum(weight * term.rounding() for weight, term in self._weighted())

    def attribution(self, rows: Dataset, sources: Indices) -> Attribution | None:
        found = [
            (w, own) for w, term in self._weighted() if (own := term.attribution(rows, sources))
        ]
        if len(found) < len(self.terms):
            return None
        return Attribution(
            reduce(add, (weight * each.baseline for weight, each in found)),
            lambda slopes: reduce(add, (weight * each.values(slopes) for weight, each in found)),
            "; ".join(dict.fromkeys(each.caveat for _, each in found if each.caveat)),
            next((each.words for _, each in found if each.words), None),
        )

    def check_shapes(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.terms, "terms")
        expect_array(self.weights, "f", (len(self.terms),), "terms", SINGLE)
        for term in self.terms:
            term.check_shapes(n_inputs, n_outputs)
