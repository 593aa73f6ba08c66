"""Where the marks of a chart go. The page's template draws them.

Importing matplotlib for the report would take longer than most fits do.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

_UNITS = (1e9, 1e9, "bn"), (1e6, 1e6, "m"), (1e4, 1e3, "k")


def _plain(value: float) -> str:
    return np.format_float_positional(value + 0.0, 7, fractional=False, trim="-")


@dataclass(frozen=True)
class Axis:
    title: str
    low: float = 0.0
    high: float = 1.0
    ticks: Sequence[tuple[float, str]] = ()

    @classmethod
    def over(cls, title: str, low: float, high: float, text: Callable[[float], str]) -> Self:
        """From a round number to a round number, in about four steps."""
        least = (high - low or abs(high) or 1.0) / 5
        unit = 10.0 ** math.floor(math.log10(least))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
        first = math.floor(low / step + 1e-9)
        marks = [step * k for k in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)]
        return cls(title, marks[0], marks[-1], [(mark, text(mark)) for mark in marks])

    @classmethod
    def of_shares(cls, title: str, high: float = 1.0) -> Self:
        return cls.over(title, 0, high, lambda share: f"{100 * share:.3g}%")

    @classmethod
    def of_amounts(cls, title: str, values: Any, wild: float = 0.005) -> Self:
        """A `wild` share at either end may be off the chart."""
        values = np.append(values[np.isfinite(values)], [] if np.isfinite(values).any() else [0])
        low, high = np.quantile(values, [wild, 1 - wild], method="nearest")
        size = max(abs(low), abs(high))
        unit, suffix = next(((u, s) for least, u, s in _UNITS if size >= least), (1, ""))
        return cls.over(title, low, high, lambda v: _plain(v / unit) + suffix * bool(v))

    def place(self, values: Any, start: float, end: float) -> Any:
        """A value that is off the chart goes to its edge."""
        shares = np.clip((np.asarray(values, float) - self.low) / (self.high - self.low), 0, 1)
        return np.round(start + (end - start) * shares, 1)


@dataclass(frozen=True)
class Series:
    name: str  # for the legend, which leaves out a series that has none
    look: str  # a class of the style sheet: line, dashed, plain, dots, misses, marks or chosen
    x: Any
    y: Any

    @property
    def is_joined(self) -> bool:
        return self.look in ("line", "dashed", "plain")


@dataclass(frozen=True)
class Chart:
    frame: ClassVar = 62, 342, 10, 210  # left, right, top and bottom

    title: str
    caption: str
    x: Axis
    y: Axis
    series: Sequence[Series]

    def across(self, values: Any) -> Any:
        return self.x.place(values, *self.frame[:2])

    def up(self, values: Any) -> Any:
        return self.y.place(values, self.frame[3], self.frame[2])

    def path(self, series: Series) -> str:
        """A dot is a line of no length with round ends."""
        points = [f"{x} {y}" for x, y in zip(self.across(series.x), self.up(series.y), strict=True)]
        return "M" + "L".join(points) if series.is_joined else "".join(f"M{p}h0" for p in points)
