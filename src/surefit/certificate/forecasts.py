"""A model's predicted numbers on rows whose true ones are known."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from surefit.certificate.cuts import Cut
from surefit.certificate.outcomes import Outcomes, Subgroups, numbered_parts, taken
from surefit.certificate.ranges import RangeRule
from surefit.numerics.arrays import Array, Floats, Indices


@dataclass(frozen=True)
class Forecasts:
    truth: Floats
    predicted: Floats | None  # None for bare ranges
    scales: Floats
    rule: RangeRule
    given: Floats | None = None  # ranges that were made elsewhere, which the rule widens
    groups: Indices | None = None
    by: tuple[Subgroups, ...] = ()
    rounding: float = 0.0  # the share by which a prediction may vary with its batch
    floor_is_guessed: bool = False  # from these very rows
    cut: Cut | None = None  # if these rows chose the rule
    first_lost: Array | None = None  # under the cut that was tried first

    @classmethod
    def of(
        cls,
        y: Floats,
        predicted: Floats | None,
        scales: Floats,
        rule: RangeRule,
        groups: Any = None,
        by: Any = None,
    ) -> "Forecasts":
        return cls(y, predicted, scales, rule, None, *numbered_parts(groups, by, len(y)))

    @property
    def centres(self) -> Floats:
        centres = self.predicted if self.given is None else self.given
        assert centres is not None
        return centres

    @cached_property
    def ranges(self) -> Floats:
        return self.rule.around(self.centres, self.scales)

    @cached_property
    def wrong(self) -> Array:
        return (self.truth < self.ranges[:, 0]) | (self.truth > self.ranges[:, 1])

    @property
    def lost(self) -> Array:
        return self.wrong

    def reaches(self) -> Floats:
        """The least threshold whose range holds each row's truth."""
        low, high = RangeRule().around(self.centres, self.scales).T
        beyond = np.maximum(np.maximum(low - self.truth, self.truth - high), 0)
        beyond += self.rounding * np.abs(low) * (beyond > 0)
        return np.where(self.truth < self.rule.floor, np.inf, beyond / self.scales)

    def at_stake(self) -> tuple[str, Array, Array]:
        """As for classes: what is promised, which rows that counts, and which go against it."""
        return self.rule.name, np.ones(len(self.truth), bool), self.wrong

    def take(self, rows: Array) -> "Forecasts":
        return replace(
            self, **taken(self, ("truth", "predicted", "scales", "given", "first_lost"), rows)
        )


Observed = Outcomes | Forecasts
