"""Statements that come from the training rows."""

from dataclasses import replace

import numpy as np

from surefit.certificate.counting import count
from surefit.certificate.outcomes import Outcomes
from surefit.certificate.repeats import matter, repeat_notice
from surefit.certificate.statements import Draft, Terms
from surefit.learners.base import TrainingTest
from surefit.numerics.arrays import Array, first_of_each


def count_training(
    outcomes: Outcomes,
    test: TrainingTest,
    counted: Array,
    terms: Terms,
    share: float,
    keys: Array | None,
    near: bool = False,
) -> Draft:
    """`share` of delta is left after paying for choices. `keys` is given if rows may be copies."""
    plain = count(outcomes.take(counted), terms)

    def on(rows: Array) -> Draft:
        headline = replace(plain.headline, limit=test.on(rows, terms.delta * share))
        unbounded = (statement.unproved() for statement in plain.named("recall"))
        facts = plain.facts | {"counted": "training"}
        return plain.saying(headline, *unbounded, method=test.method, facts=facts)

    draft = on(counted)
    if keys is not None:
        fresh = counted & ~np.isin(keys, keys[~counted]) & first_of_each(keys)
        exact, draft = draft, draft.loosened(on(fresh), f"{test.method}_on_distinct_rows")
        if near or matter(exact, draft, fresh[counted]):
            draft = draft.warned(repeat_notice(int(fresh.sum()), int(counted.sum()), near))
    return draft.warned(*test.warnings)
