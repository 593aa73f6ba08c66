"""Kernel values on centres, as features that single precision can fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from surefit.learners.blend.ridge import Basis
from surefit.learners.span.kernel import SpanKernel
from surefit.learners.span.solving import JITTER, whitening
from surefit.numerics import lapack
from surefit.numerics.arrays import Array

_HEAD = 64


@dataclass(frozen=True)
class CentreFeatures:
    """The first few centres' values are made orthonormal, and taken out of all the others.

    Those few hold the broad shape, which would drown the rest in a Gram matrix. Making every
    centre orthonormal, as Nyström's method does, would give the same fit in twice the time.
    """

    kernel: SpanKernel
    centres: Array
    head: Array  # the inverse Cholesky factor of the first centres' values
    overlaps: Array  # the other centres, by the first features

    @classmethod
    def of(cls, kernel: SpanKernel, centres: Array) -> Self:
        head = whitening(kernel, centres[:_HEAD])
        return cls(kernel, centres, head, kernel.between(centres[_HEAD:], centres[:_HEAD]) @ head.T)

    def __call__(self, points: Array) -> Array:
        values = self.kernel.between(points, self.centres)
        first, rest = np.hsplit(values, [len(self.head)])
        lapack.times_transposed(first, self.head)
        lapack.subtract_product(rest, first, self.overlaps)
        return values

    def basis(self) -> Basis:
        """The penalty is the squared norm in the kernel's own space."""
        penalty, size = self.kernel.within(self.centres), len(self.head)
        penalty.flat[:: len(penalty) + 1] += JITTER
        penalty[:, :size] = np.eye(len(penalty), size)
        lapack.subtract_gram(penalty[size:, size:], self.overlaps)
        return Basis(self, penalty)

    def of_centres(self, weights: Array) -> Array:
        """Weights of the leading features become the coefficients of as many centres."""
        first, rest = np.split(weights, [len(self.head)])
        size = len(first)
        first = self.head[:size, :size].T @ (first - self.overlaps[: len(rest), :size].T @ rest)
        return np.concatenate([first, rest])
