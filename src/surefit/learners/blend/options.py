"""Reads and checks what a user may ask of the blend: monotone columns, an exposure and a loss."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from surefit.data.dataset import Dataset, Feature
from surefit.learners.blend.terms import checked_exposures
from surefit.model.monotone import column_named, signs_by_place
from surefit.numerics import parameters
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Floats
from surefit.numerics.errors import InputError

POWERS = {"poisson": 1.0, "gamma": 2.0, "tweedie": 1.5}
_MANY_ZEROS, _LARGEST_COUNT = 0.2, 100


def directions_of(
    monotone: Mapping[str, int] | None, features: Sequence[Feature]
) -> dict[int, int]:
    return dict.fromkeys(range(len(features)), 0) | signs_by_place(monotone, features)


def exposures_of(exposure: Any, table: Dataset, y: Floats | None = None) -> Floats:
    """From a column's name, one number for each row, or None."""
    if exposure is None:
        return np.ones(len(table))
    if isinstance(exposure, str):
        values = table.values[:, column_named(exposure, table.features, "exposure")]
        values = checked_exposures(values, exposure)
    else:
        values = given_exposures(exposure, len(table))
    if y is not None and (not values.any() or y[values == 0].any()):
        raise InputError(
            "Some rows have an exposure of 0 and yet a target that is not 0, or no row has any "
            "exposure. Correct those rows, or leave them out."
        )
    return values


def given_exposures(exposure: Any, n: int) -> Floats:
    try:
        return checked_exposures(np.broadcast_to(np.asarray(exposure, float), n))
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError(
            f"{argument('exposure')} must be one number for each of {n:,} rows, or in fit a "
            "column's name."
        ) from None


def loss_for(asked: str, y: Floats, has_exposure: bool) -> str:
    """The loss that was asked for, if the target allows it; or the one that suits the target."""
    parameters.require_choice("loss", asked, ("auto", "squared", *POWERS))
    zeros, is_count = np.mean(y == 0), not np.any(y % 1) and np.quantile(y, 0.9) <= _LARGEST_COUNT
    if asked == "auto" and not has_exposure and (y.min() < 0 or not _MANY_ZEROS <= zeros < 1):
        return "squared"
    if asked == "squared":
        if has_exposure:
            raise InputError(
                f"An exposure needs a log link, which {argument('loss', 'squared')} lacks. Use "
                f"{argument('loss', 'auto')}."
            )
        return asked
    if y.min() < 0 or zeros == 1:
        fix = "leave out the exposure" if has_exposure else f"use {argument('loss', 'squared')}"
        problem = f"{np.sum(y < 0):,} of the targets are negative" if y.min() < 0 else "all are 0"
        raise InputError(
            f"A log link predicts positive targets, but {problem}. Correct them, or {fix}."
        )
    if asked == "gamma" and zeros:
        raise InputError(
            f"The gamma loss needs targets above 0, and {zeros * len(y):,.0f} are 0. Use "
            f"{argument('loss', 'tweedie')}."
        )
    if asked == "auto":
        return "poisson" if is_count else "tweedie" if zeros else "gamma"
    return asked
