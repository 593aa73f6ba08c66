"""Monotone columns: reading what was asked, and checking it on any model that can be called."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from surefit.data.dataset import Feature
from surefit.model.model import Model
from surefit.model.shapley import column_names, mixed_rows
from surefit.numerics import parameters
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import at, spaced
from surefit.numerics.errors import InputError, quietly
from surefit.numerics.formatting import listed, quoted

_ROWS, _VALUES = 200, 40
_ROUNDING = 1e-7  # of the largest output


def column_named(name: str, features: Sequence[Feature], role: str) -> int:
    """The place of a column of numbers or dates. Case matters only where names differ by it."""
    names = [feature.name for feature in features]
    alike = [each for each in names if each.casefold() == name.casefold()]
    if name not in names and len(alike) != 1:
        raise InputError(
            f"The {role} column {quoted(name)} is not among those that the model reads: "
            f"{listed(names)}. Correct its name or, if it was left out, use {argument('include')}."
        )
    place = names.index(name if name in names else alike[0])
    if not features[place].has_order:
        kind = "free text" if features[place].kind == "text" else "categories"
        raise InputError(
            f"The {role} column {quoted(name)} holds {kind}, and only numbers and dates have an "
            f"order. Write it as numbers, or use {argument('numeric')} if it is."
        )
    return place


def signs_by_place(monotone: Any, features: Sequence[Feature]) -> dict[int, int]:
    valid = monotone is None or (
        isinstance(monotone, Mapping)
        and all(
            isinstance(k, str) and np.ndim(v) == 0 and v in (1, -1) for k, v in monotone.items()
        )
    )
    parameters.require(valid, "monotone", monotone, "a dict of column names, each with 1 or -1")
    return {column_named(k, features, "monotone"): int(v) for k, v in (monotone or {}).items()}


class Reversals(NamedTuple):
    """What a search found on one column. Finding none is evidence, and no proof."""

    column: str
    direction: int
    rows: int  # that were tried
    reversed_rows: int  # whose output moved the wrong way
    largest: float  # such move


def find_reversals(model: Model, X: Any, monotone: Mapping[str, int]) -> list[Reversals]:
    """Moves one column at a time through the values that it has in X, in some of X's rows.

    The output is the predicted number, or the score of the model's positive class.
    """
    if not model.predicts_number and model.positive_class is None:
        raise InputError("A monotone column needs a number to predict, or a positive class.")
    with quietly():
        variables = model.encoder.variables(X)
    names, found = column_names(X), []
    features = [Feature(each.name, each.kind) for each in variables]
    for place, sign in signs_by_place(monotone, features).items():
        name, cells = variables[place].name, variables[place].values
        distinct, firsts = np.unique(cells, return_index=True)
        known, rows = firsts[~np.isnan(distinct)], spaced(np.arange(len(cells)), _ROWS)
        ladder = known[np.unique(np.linspace(0, len(known) - 1, _VALUES).astype(int))]
        picks = np.repeat(rows, len(ladder))[:, None].repeat(len(names), axis=1)
        picks[:, names.index(name)] = np.tile(ladder, len(rows))
        with quietly():
            said = model.predictions(mixed_rows(X, picks), scores=not model.predicts_number)
        if said.labels and said.scores is None:
            raise InputError("Checking a monotone column needs predict_proba or decision_function.")
        outputs = (
            at(said.scores, said.places(model.positive_class)) if said.labels else said.answers
        )
        outputs = sign * outputs.reshape(len(rows), -1)
        falls = (np.maximum.accumulate(outputs, axis=1) - outputs).max(axis=1)
        falls[falls <= _ROUNDING * np.abs(outputs).max()] = 0
        found.append(Reversals(name, sign, len(rows), int(np.sum(falls > 0)), float(falls.max())))
    return found
