"""Rows as the solvers take them."""

from dataclasses import dataclass

from surefit.numerics.arrays import Array, Floats, Indices


@dataclass(frozen=True)
class Sample:
    points: Array
    targets: Array  # rows by outputs, centred, in single precision
    residuals: Array  # what earlier layers leave of the targets
    weights: Floats
    groups: Indices | None  # in rising order

    def __len__(self) -> int:
        return len(self.points)

    def take(self, rows: Indices | slice) -> "Sample":
        arrays = self.points[rows], self.targets[rows], self.residuals[rows], self.weights[rows]
        return Sample(*arrays, None if self.groups is None else self.groups[rows])

    def group_start(self, row: int) -> int:
        return row if self.groups is None else int(self.groups.searchsorted(self.groups[row]))
