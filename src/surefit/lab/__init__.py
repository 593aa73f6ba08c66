"""VC theory by computation: set systems, concept classes, margins and the classic experiments."""

from surefit.lab.classes import (
    Intervals,
    Parities,
    PrimeMultiples,
    Rectangles,
    Sines,
    Stumps,
    Thresholds,
)
from surefit.lab.concepts import ConceptClass, UndecidedError
from surefit.lab.dimension import Between, Exact, growth_function, vc_dimension
from surefit.lab.experiments import EXPERIMENTS, run
from surefit.lab.experiments.outcome import Outcome
from surefit.lab.hyperplanes import (
    ConvexPolygons,
    Hyperplanes,
    Polynomials,
    WideMargins,
    fat_shatter,
    hull_distance,
    regular_simplex,
    shattering_margin,
)
from surefit.lab.set_systems import SetSystem
from surefit.lab.shattering import Fitted, Shattering, search_dimension, shatter, traces

__all__ = [
    "EXPERIMENTS",
    "Between",
    "ConceptClass",
    "ConvexPolygons",
    "Exact",
    "Fitted",
    "Hyperplanes",
    "Intervals",
    "Outcome",
    "Parities",
    "Polynomials",
    "PrimeMultiples",
    "Rectangles",
    "SetSystem",
    "Shattering",
    "Sines",
    "Stumps",
    "Thresholds",
    "UndecidedError",
    "WideMargins",
    "fat_shatter",
    "growth_function",
    "hull_distance",
    "regular_simplex",
    "run",
    "search_dimension",
    "shatter",
    "shattering_margin",
    "traces",
    "vc_dimension",
]
