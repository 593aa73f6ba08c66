"""The rule that turns a predicted number into a range."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from surefit.numerics.arrays import Floats


@dataclass(frozen=True)
class RangeRule:
    """prediction ± threshold * scale. Neither the prediction nor an end lies below `floor`.

    A row's scale is the learner's own, or what `spread` gives for the row and its prediction, or 1.
    """

    name: ClassVar[str] = "coverage"

    threshold: float = 0.0
    floor: float = -math.inf
    own_scales: bool = False
    spread: Callable[[Any, Floats], Floats] | None = None

    @property
    def scaled(self) -> bool:
        return self.own_scales or self.spread is not None

    def around(self, centres: Floats, scales: Floats) -> Floats:
        """Rows by 2. A row's centre is its prediction, or the two ends of a range to widen."""
        centres = centres[:, None] if centres.ndim == 1 else centres
        return np.maximum(centres + np.outer(scales, [-self.threshold, self.threshold]), self.floor)


def floor_of(targets: Floats) -> float:
    return 0.0 if targets.min() >= 0 else -math.inf
