"""Whether equal rows are copies of one case, or different cases that coincide."""

import numpy as np
from scipy.special import expit

from surefit.certificate.dependence.evidence import Evidence, narrowed
from surefit.certificate.dependence.geometry import corners, is_measurement, ranked
from surefit.core.data import Array, Floats, Indices
from surefit.core.raw import RawColumn, first_rows, numbered, row_numbers
from surefit.core.rows import attributes, row_keys

_MOST_TESTS = 4
_BURST = 1.5  # the mean number of copies, as seen from a row, from which they matter


def may_be_copies(seen: Floats, keys: Array, target: Array) -> bool:
    """Of rows as the model sees them. `target` has whole numbers for classes, else floats."""
    if len(np.unique(keys)) == len(keys):
        return False
    columns = [
        RawColumn.of("", "number", part[:, 0])
        if part.shape[1] == 1
        else RawColumn.of("", "category", numbered(row_keys(part)))
        for part in (seen[:, span] for span in attributes(seen))
    ]
    return not _coincide(Evidence(columns, target))


def _coincide(evidence: Evidence) -> bool:
    """Copies agree in every column. Different cases that agree in all but one do not."""
    columns, cells, n = evidence.used, evidence.cells, len(evidence)
    random = np.random.default_rng(0)
    by_chance = row_numbers([c.take(random.permutation(n)) for c in columns], n)
    if _pairs(cells) <= 1.25 * _pairs(by_chance) + 2 * np.sqrt(_pairs(by_chance)):
        return True
    target = RawColumn.of("", "category" if evidence.has_classes else "number", evidence.target)
    burst, agreement = _agreement(target, columns)
    if 4 * (by_chance.max() + 1) > n:  # then only a few rows can coincide
        return bool(agreement < 0.5 and burst < 2 * _BURST and 2 * cells.max() > n)
    # With few possible rows, a target that the columns decide is no sign of copies by itself.
    tested = sorted(columns, key=lambda column: column.sizes.max())[:_MOST_TESTS]
    bursts = (_agreement(c, [target, *(o for o in columns if o is not c)])[0] for c in tested)
    return burst < _BURST or any(other < _BURST for other in bursts)


def _pairs(cells: Indices) -> float:
    sizes = np.bincount(cells)
    return float((sizes * (sizes - 1)).sum() / 2)


def _agreement(column: RawColumn, others: list[RawColumn]) -> tuple[float, float]:
    """How far rows that are equal in the others agree on this column, beyond a logistic fit.

    Returns the variance of their sums over that of independent rows, and their correlation.
    """
    yes = ranked(column) > 0 if column.has_order else column.levels == column.sizes.argmax()
    cells = row_numbers(others, len(yes))
    first, sizes = first_rows(cells), np.bincount(cells)
    axes = [ranked(c)[first] if is_measurement(c) else corners(c.levels[first]) for c in others]
    hits = np.bincount(cells, yes)
    p = _logistic(narrowed(np.column_stack(axes), 100), hits, sizes)
    own = hits * (1 - p) ** 2 + (sizes - hits) * p**2
    products = np.square(hits - sizes * p) - own
    # Where the fit leaves nothing to agree on, the columns explain the repeats.
    variance = max(own.sum(), 0.01 * len(yes))
    correlation = (products / sizes).sum() / max((own * (1 - 1 / sizes)).sum(), 1e-9)
    return float(1 + products.sum() / variance), float(correlation)


def _logistic(X: Floats, hits: Array, sizes: Indices) -> Floats:
    """A few Newton steps with a slight penalty."""
    X = np.column_stack([X - X.mean(axis=0), np.ones(len(X))])
    weights, penalty = np.zeros(X.shape[1]), np.eye(X.shape[1])
    for _ in range(5):
        p = expit(X @ weights)
        curvature = (X.T * (sizes * p * (1 - p))) @ X + penalty
        weights += np.linalg.solve(curvature, X.T @ (hits - sizes * p) - weights)
    return expit(X @ weights)
