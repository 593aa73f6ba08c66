"""The kernels, in double precision. The solver keeps its own single-precision rows."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import issparse

from surefit.numerics.arrays import Floats, Matrix, squared_norms, typical_row
from surefit.numerics.saved import Saved, expect

KERNELS = ("rbf", "linear", "poly")
MAX_DEGREE = 63  # the compiled power function unrolls six bits


@dataclass(frozen=True)
class Kernel(Saved):
    """exp(-gamma |x - z|^2) for "rbf", else (gamma x.z + coef0)^degree.

    Under "precomputed", a row holds its own kernel values with all the user's training rows.
    """

    name: str
    gamma: float = 1.0
    degree: int = 1
    coef0: float = 0.0

    @property
    def has_gamma(self) -> bool:
        return self.name in ("rbf", "poly")

    def check(self) -> None:
        expect(self.name in (*KERNELS, "precomputed") and 1 <= self.degree <= MAX_DEGREE, "kernel")
        expect(0 <= self.gamma < math.inf and 0 <= self.coef0 < math.inf, "kernel")

    def matrix(self, X: Matrix, Z: Matrix) -> Floats:
        """Kernel values between the rows of X and of Z."""
        if self.name != "rbf":
            return (self.gamma * dots(X, Z) + self.coef0) ** self.degree
        if not issparse(Z):  # so that a large offset does not cancel the distances
            centre = typical_row(Z)
            X, Z = X - centre, Z - centre
        values = dots(X, 2 * self.gamma * Z)
        values -= self.gamma * squared_norms(X)[:, None]
        values -= self.gamma * squared_norms(Z)
        return np.exp(np.minimum(values, 0.0, out=values), out=values)

    def dimension(self, n_features: int) -> float:
        """The dimension of the feature space, leaving out a constant feature."""
        if self.name in ("rbf", "precomputed"):
            return math.inf
        if self.coef0 == 0:
            return math.comb(n_features + self.degree - 1, self.degree)
        return math.comb(n_features + self.degree, self.degree) - 1


def dots(X: Matrix, Z: Matrix) -> Floats:
    products = X @ Z.T
    return products.toarray() if issparse(products) else products


def centred(X: Matrix) -> Matrix:
    return X if issparse(X) else X - typical_row(X)
