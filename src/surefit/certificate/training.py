"""Certificates whose headline comes from the training rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefit.certificate.certificate import Certificate, bound_entry, doubted, extended
from surefit.certificate.counting import Terms, count, settled
from surefit.certificate.outcomes import Outcomes
from surefit.certificate.repeats import first_of_each, repeat_notice
from surefit.core.data import Array


@dataclass(frozen=True)
class TrainingTest:
    """A learner's theorem: it marks some training rows, and bounds the error by their number."""

    method: str
    marked: Array
    bound: Callable[[int, int, float], float]  # of the marked rows, all counted rows, and delta

    def on(self, rows: Array, delta: float) -> float:
        return (
            self.bound(int(self.marked[rows].sum()), int(rows.sum()), delta) if rows.any() else 1.0
        )


def certify_training(
    outcomes: Outcomes,
    test: TrainingTest,
    counted: Array,
    terms: Terms,
    share: float,
    keys: Array | None,
) -> Certificate:
    """`share` of delta is left after paying for choices. `keys` is given if rows may be copies."""
    method, found = test.method, []
    limit = test.on(counted, terms.delta * share)
    entries = [bound_entry(method, "guarantee", limit)]
    if keys is not None:
        fresh = counted & ~np.isin(keys, keys[~counted]) & first_of_each(keys)
        if (other := test.on(fresh, terms.delta * share)) > limit:
            method, limit = f"{method}_on_distinct_rows", other
            entries = [doubted(entries[0]), bound_entry(method, "guarantee", limit)]
        if method != test.method or fresh.sum() < 0.99 * counted.sum():
            found.append(repeat_notice(int(fresh.sum()), int(counted.sum())))
    plain = count(outcomes.take(counted), terms)
    unbounded = {label: {**entry, "error_bound": 1.0} for label, entry in plain.per_class.items()}
    changes = {"error_bound": limit, "method": method, "counted": "training", "bounds": entries}
    certificate = settled(**vars(plain) | changes | {"per_class": unbounded, "precision": {}})
    return extended(certificate, warnings=found)
