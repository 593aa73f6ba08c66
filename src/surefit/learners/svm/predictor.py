"""A fitted SVM as frozen arrays, whether it is one machine or many local ones."""

from dataclasses import dataclass

from surefit.learners.svm.cells import CellMachine
from surefit.learners.svm.diagnostics import Diagnostics
from surefit.learners.svm.kernels import Kernel
from surefit.learners.svm.machine import Machine
from surefit.learners.svm.probabilities import Calibration
from surefit.numerics.arrays import Floats, Indices, Matrix


@dataclass(frozen=True)
class Duels:
    machine: Machine | CellMachine
    kernel: Kernel
    first_wins_ties: bool
    source: Calibration | Diagnostics  # the diagnostics work a calibration out on first use

    @property
    def calibration(self) -> Calibration:
        return self.source if isinstance(self.source, Calibration) else self.source.calibration

    def scores(self, X: Matrix) -> Floats:
        return self.machine.scores(X, self.first_wins_ties)

    def winners(self, X: Matrix) -> Indices:
        return self.machine.winners(X, self.first_wins_ties)

    def probabilities(self, X: Matrix) -> Floats:
        return self.machine.probabilities(X, self.first_wins_ties, self.calibration.slopes)
