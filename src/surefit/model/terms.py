"""A model's raw output is a sum of terms. The learners define their own beside these."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from surefit.data.dataset import Dataset
from surefit.numerics.arrays import Floats, Indices, dense
from surefit.numerics.expression import Expression, constant, refuse_export
from surefit.numerics.saved import Saved, expect_array

BACKGROUND = 500  # training rows, at most, that stand for all in reasons


class Attribution(NamedTuple):
    """How a term's outputs on some rows divide among the columns."""

    baseline: Floats  # its outputs for a typical row: one row of them, or one for each row
    # Given each row's slopes, the Shapley values of outputs @ slopes, as rows by columns.
    values: Callable[[Floats], Floats]
    caveat: str = ""
    # Given the slopes and those values, the telling words of each text column and row.
    words: Callable[[Floats, Floats], dict[int, list[list[str]]]] | None = None


class Term(Saved, ABC):
    """A frozen dataclass that maps encoded rows to raw outputs."""

    @property
    def holds_rows(self) -> bool:
        """Whether training rows can be read back from it."""
        return False

    @abstractmethod
    def outputs(self, rows: Dataset) -> Floats:
        """Rows by outputs."""

    def expression(self, x: Expression) -> Expression:
        """As `outputs`, from one encoded row to a vector. Without it, exports are refused."""
        refuse_export(self)

    def rounding(self) -> Floats | float:
        """How far `outputs` may lie from what an export makes of its `expression`."""
        return 0.0

    def attribution(self, rows: Dataset, sources: Indices) -> Attribution | None:
        """`sources` gives each input's column. With None, reasons are estimated by sampling."""
        return None

    def background(self, n_inputs: int) -> Floats | None:
        """Typical encoded rows to sample against, if it keeps any."""
        return None

    def check_shapes(self, n_inputs: int, n_outputs: int) -> None:
        """Raise ValueError unless a loaded term has these. Compiled code trusts its indices."""


@dataclass(frozen=True)
class Constant(Term):
    values: Floats

    def outputs(self, rows: Dataset) -> Floats:
        return np.tile(self.values, (len(rows), 1))

    def expression(self, x: Expression) -> Expression:
        return constant(self.values)

    def attribution(self, rows: Dataset, sources: Indices) -> Attribution:
        return Attribution(self.values, lambda _: np.zeros((len(rows), sources.max() + 1)))

    def check_shapes(self, n_inputs: int, n_outputs: int) -> None:
        expect_array(self.values, "f", (n_outputs,), "constant")


@dataclass(frozen=True)
class Linear(Term):
    weights: Floats  # outputs by inputs
    biases: Floats
    centre: Floats  # a typical row

    def outputs(self, rows: Dataset) -> Floats:
        return rows.values @ self.weights.T + self.biases

    def expression(self, x: Expression) -> Expression:
        return x @ self.weights.T + self.biases

    def attribution(self, rows: Dataset, sources: Indices) -> Attribution:
        by_column = scipy.sparse.csr_array(
            (np.ones(len(sources)), (np.arange(len(sources)), sources))
        )
        centred = dense(rows.values) - self.centre
        return Attribution(
            self.weights @ self.centre + self.biases,
            lambda slopes: (centred * (slopes @ self.weights)) @ by_column,
        )

    def check_shapes(self, n_inputs: int, n_outputs: int) -> None:
        expect_array(self.weights, "f", (n_outputs, n_inputs), "weights")
        expect_array(self.biases, "f", (n_outputs,), "biases")
