"""VC theory by computation: set systems, concept classes, margins and the classic experiments."""

from surefit.lab.arithmetic_classes import Parities, PrimeMultiples, Sines
from surefit.lab.axis_classes import Intervals, Rectangles, Stumps, Thresholds
from surefit.lab.concepts import ConceptClass, UndecidedError
from surefit.lab.dimension import vc_dimension
from surefit.lab.experiments import EXPERIMENTS, run
from surefit.lab.experiments.outcome import Outcome
from surefit.lab.fitted import Fitted, search_dimension
from surefit.lab.growth import growth_function
from surefit.lab.linear_classes import ConvexPolygons, Hyperplanes, Polynomials
from surefit.lab.margins import (
    WideMargins,
    fat_shatter,
    hull_distance,
    regular_simplex,
    shattering_margin,
)
from surefit.lab.results import Between, Exact
from surefit.lab.set_systems import SetSystem
from surefit.lab.shattering import Shattering, shatter, traces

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
