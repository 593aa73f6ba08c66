"""The likely size of a model's error, from a kernel machine."""

from dataclasses import dataclass

import numpy as np

from surefit.data.dataset import Dataset
from surefit.model.model import ResidualScale
from surefit.model.terms import Term
from surefit.numerics.arrays import Floats
from surefit.numerics.expression import Expression, concatenate
from surefit.numerics.saved import expect

LEAST_ROOT = 0.39


@dataclass(frozen=True)
class KernelScale(ResidualScale):
    """typical * max(1 + term, 0.39)^2. The term takes the model's output as one more column."""

    term: Term
    typical: float

    def __call__(self, inputs: Dataset, outputs: Floats) -> Floats:
        excesses = self.term.outputs(Dataset(np.column_stack([inputs.values, outputs])))[:, 0]
        return self.typical * np.maximum(1 + excesses, LEAST_ROOT) ** 2

    def expression(self, x: Expression, outputs: Expression) -> Expression:
        root = (1 + self.term.expression(concatenate([x, outputs]))[0]).clip(LEAST_ROOT)
        return self.typical * root * root

    def check_shapes(self, n_inputs: int) -> None:
        expect(0 < self.typical < np.inf, "scales")
        self.term.check_shapes(n_inputs + 1, 1)
