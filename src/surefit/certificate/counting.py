"""From a model's answers on fresh rows to the statements that they prove."""

import hashlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from surefit import bounds
from surefit.bounds._tails import kl
from surefit.certificate.outcomes import Outcomes
from surefit.certificate.statements import Draft, Statement, Terms, rate
from surefit.core.data import Array, Floats, Indices
from surefit.core.errors import InputError
from surefit.core.words import listed


def count(outcomes: Outcomes, terms: Terms) -> Draft:
    truth, labels, groups = outcomes.truth, outcomes.labels, outcomes.groups

    def within(name: str, parts: Indices, listing: Any, names: list[Any]) -> list[Statement]:
        members = ((names[part], parts == part) for part in listing)
        wrong, delta = outcomes.wrong, terms.delta / len(listing)
        return [
            rate(name, wrong[rows], None if groups is None else groups[rows], delta, about)
            for about, rows in members
        ]

    answered = np.unique(outcomes.predicted) if groups is None else range(len(labels))
    statements = [
        rate("error", outcomes.wrong, groups, terms.delta),
        *within("recall", truth, np.union1d(truth, outcomes.known), labels),
        *within("precision", outcomes.predicted, answered, labels),
    ]
    if outcomes.subgroups is not None and (names := outcomes.subgroup_names):
        statements += within("error", outcomes.subgroups, range(len(names)), names)
    statements += [] if terms.costs is None else [_cost(outcomes, terms)]
    statements += [] if outcomes.rival is None else _comparison(outcomes, terms)
    shares = np.bincount(truth, _row_shares(groups, len(truth)))
    facts = {
        "unit": "rows" if groups is None else "groups",
        "baseline_error": round(max(1 - shares.max(), 0.0), 14),
        "baseline_label": labels[shares.argmax()],
        "confusion": {
            true: dict(zip(labels, row, strict=True))
            for true, row in zip(labels, _confusion(outcomes), strict=True)
        },
    }
    method = "binomial_upper" if groups is None else "group_kl_upper"
    return Draft(tuple(statements), terms, method, facts, digest(truth, outcomes.predicted))


def _row_shares(groups: Indices | None, n_rows: int) -> Floats:
    if groups is None:
        return np.full(n_rows, 1 / n_rows)
    sizes = np.bincount(groups)
    return 1 / (sizes[groups] * np.count_nonzero(sizes))


def _confusion(outcomes: Outcomes) -> Indices:
    size = len(outcomes.labels)
    if size > 1000:
        raise InputError(
            f"There are {size:,} different labels. Are these classes, not measurements?"
        )
    cells = np.bincount(outcomes.truth * size + outcomes.predicted, minlength=size * size)
    return cells.reshape(size, size)


def _cost(outcomes: Outcomes, terms: Terms) -> Statement:
    """Costs take few values, so the chance of reaching each gets its own exact bound."""
    matrix = _cost_matrix(terms.costs, outcomes.labels)
    paid = matrix[outcomes.truth, outcomes.predicted]
    levels = np.union1d(matrix, [0.0])
    chances = [
        rate("cost", paid >= level, outcomes.groups, terms.delta / (len(levels) - 1)).limit
        for level in levels[1:]
    ]
    mean = float(_row_shares(outcomes.groups, len(paid)) @ paid)
    return Statement("cost", mean, 1, float(np.diff(levels) @ chances), worst=float(levels[-1]))


def _cost_matrix(costs: Any, labels: list[Any]) -> Floats:
    if isinstance(costs, Mapping):
        if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in costs):
            raise InputError("costs must map (true label, predicted label) to a number.")
        if unknown := {label for pair in costs for label in pair} - set(labels):
            raise InputError(f"costs names {listed(unknown)}, but the labels are {listed(labels)}.")
        rows = [[costs.get((t, p), float(t != p)) for p in labels] for t in labels]
    else:
        rows = costs
    matrix = np.array(rows, dtype=np.float64)
    if matrix.shape != (len(labels), len(labels)):
        raise InputError(f"costs needs one row and one column for each of {listed(labels)}.")
    if not np.all(np.isfinite(matrix) & (matrix >= 0)):
        raise InputError("costs must be finite numbers, none of them negative.")
    return matrix


def _comparison(outcomes: Outcomes, terms: Terms) -> list[Statement]:
    assert outcomes.rival is not None
    ours, theirs = outcomes.wrong & ~outcomes.rival, ~outcomes.wrong & outcomes.rival
    a, b, delta = int(ours.sum()), int(theirs.sum()), terms.delta
    if outcomes.groups is None:
        p_value = bounds.mcnemar_p_value(a, b)
        high = bounds.paired_difference_upper(a, b, len(ours), delta / 2)
        low = -bounds.paired_difference_upper(b, a, len(ours), delta / 2)
        leaning = float(a - b)
    else:  # a sign test would judge the median group; Hoeffding's inequality judges the mean
        shifted = (1 + 1.0 * ours - theirs) / 2
        up, down = (
            rate("excess", side, outcomes.groups, delta / 2) for side in (shifted, 1 - shifted)
        )
        high, low = 2 * up.limit - 1, 1 - 2 * down.limit
        leaning = up.errors - down.errors
        p_value = min(2 * math.exp(-up.n * kl(up.errors / up.n, 0.5)), 1.0)
    return [
        Statement("excess", a, len(ours), high, "model"),
        Statement("excess", b, len(ours), -low, "rival"),
        Statement("p_value", b, a + b, p_value if leaning < 0 else 1.0, "better"),
        Statement("p_value", a, a + b, p_value if leaning > 0 else 1.0, "worse"),
    ]


def digest(*arrays: Array) -> str:
    return hashlib.sha256(b"".join(np.asarray(a, "<u8").tobytes() for a in arrays)).hexdigest()
