"""Rows made by SMOTE and its kin, which lie on the line between two rows of their class."""

import numpy as np

from surefit.numerics.arrays import Array, Floats, some_of
from surefit.validation.checks.probe import (
    LEAST_ROWS,
    ProbedDataset,
    is_measurement,
    narrowed,
    nearest,
)

_PROBES = 240  # over all classes
_NEIGHBOURS = 20
# The coarser the rounding, the less straight the line.
_SINES = np.array([0.0003, 0.003, 0.02, 0.06, 0.15, 0.3])


def find_interpolated(data: ProbedDataset) -> list[int]:
    """The classes in which far more rows are in line with two others than in another class."""
    columns = [c.values for c in data.used if c.kind == "number" and is_measurement(c)]
    sizes = np.bincount(data.target)
    classes = np.flatnonzero(sizes >= LEAST_ROWS)
    if len(columns) < 2 or len(classes) < 2:
        return []
    probes = max(LEAST_ROWS, _PROBES // len(classes))
    shares = np.array(
        [_shares_in_line(_places(columns, data.target == k), probes) for k in classes]
    )
    by_chance = np.maximum(shares[:, 0].min(axis=0), shares[:, 1])
    enough = 4 * by_chance + np.maximum(0.1, 10 / np.minimum(sizes[classes], probes))[:, None]
    # Sparse counts are often roughly in line, so a loose fit needs more rows.
    return classes[np.any(shares[:, 0] > enough + _SINES / 2, axis=1)].tolist()


def _places(columns: list[Floats], wanted: Array) -> Floats:
    places = np.empty((len(columns), np.count_nonzero(wanted)))
    for own, values in zip(places, columns, strict=True):
        own[:] = _standardised(values)[wanted]
    return places.T


def _standardised(values: Floats) -> Floats:
    gaps = np.isnan(values)
    values = values / np.abs(values[~gaps]).max()
    values = np.where(gaps, 0.0, values - values[~gaps].mean())
    return values / values.std()


def _shares_in_line(places: Floats, probes: int) -> Floats:
    """For each tolerance: the share of rows in line, and the share that would seem so anyway."""
    rows, least_axes = some_of(len(places), probes), min(places.shape[1], 3)
    narrow = narrowed(places, 32)
    near = nearest(narrow, rows, _NEIGHBOURS)
    # Rows that differ in a column or two are in line by accident.
    moved = np.count_nonzero(places[near] != places[rows, None], axis=2)
    steps = narrow[near] - narrow[rows, None]
    lengths = np.linalg.norm(steps, axis=2)
    steps /= np.where(moved >= least_axes, lengths, np.inf)[:, :, None]
    # The row lies between the two, so that a pair of near-copies far off does not count.
    # Where one column dwarfs the others, all rows seem in line, and stay so when one end is bent.
    bent = steps * np.resize([1.0, 2.5, 0.4], steps.shape[2])
    bent /= np.maximum(np.linalg.norm(bent, axis=2, keepdims=True), 1e-300)
    cosines = [(steps @ ends.transpose(0, 2, 1)).min(axis=(1, 2)) for ends in (steps, bent)]
    return np.mean(np.array(cosines)[:, :, None] < -np.sqrt(1 - _SINES**2), axis=1)
