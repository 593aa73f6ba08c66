"""After launch: have the rows drifted, and does the certificate's promise still stand?"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from surefit.api.certified_model import require_like_target
from surefit.data.dataset import take_rows
from surefit.data.frames import count_rows, targets_for
from surefit.data.labels import read_amounts
from surefit.data.pairing import paired
from surefit.model.external import as_model
from surefit.numerics.arrays import is_missing
from surefit.numerics.errors import InputError
from surefit.report.monitoring import Batch, Verdict
from surefit.risk.certificate import Certificate
from surefit.risk.gates import Requirement
from surefit.risk.goals import Request
from surefit.risk.outcomes import Outcomes
from surefit.validation.drift import DriftWatch, profiled_scores, worst_first
from surefit.validation.predictions import Said, outcomes_of
from surefit.validation.sequential_test import SequentialTest, Source, StatedPromiseTest, Stretch

_ALL, _LATEST = slice(None), slice(-1, None)
_LOOKS = 4  # the columns and the scores, each in all batches and in the latest


@paired
def monitor(model: Any, X: Any, y: Any = None, groups: Any = None) -> Verdict:
    """Look for drift in new rows and, given their labels, test the certificate's promise.

    Pass all rows since the certificate, in their order of arrival. Then, however often this is
    called, the chance that a kept promise is ever refuted is at most one minus the confidence.

    Parameters
    ----------
    model : a fitted model with a certificate, or a promise such as "error<=10%"
    X : table
        For a promise, the predicted labels of someone else's model.
    y : one label or true number for each row, optional
        Rows whose label is missing count for drift alone.
    groups : one value for each row
        Needed with `y` if the certificate is about groups.

    Returns
    -------
    drifted : bool
        Whether a column, or the model's scores, look unlike those of the certified rows.
    refuted : bool
    columns : list of str
        The columns that drifted, the worst first.
    shifts, scores
        For each column, and for the scores: `drifted`, and the `question` whose share of rows
        moved most, from `before` to `now`, by `shift`.
    promise
        The certificate's headline: its `name`, `label`, `relation` and `limit`, and its `claim` in
        words. Then the figure `observed` over `n` of its `unit`; the `trend` of that figure in up
        to ten stretches; and `refuted_at`, whose `row` counts from 1. None if nothing was promised.
    to_dict : method
        All of this in JSON's types.
    """
    if isinstance(model, str):
        o = outcomes_of(Request(0.95), y, Said(X), "classify", groups, None)[0]
        return monitor_outcomes(
            Requirement.parse(model), 0.95, [(o, groups, Source("X", "row", np.arange(len(o)) + 1))]
        )
    watch = Monitor(model)
    if y is not None:
        require_like_target(model, "y", y)
    watch.see("X", X, None if y is None else _entered(watch, X, y, groups))
    return watch.verdict()


def monitor_outcomes(
    promise: Requirement, confidence: float, batches: Sequence[tuple[Outcomes, Any, Source]]
) -> Verdict:
    """Each batch comes with its rows' groups."""
    test, seen = StatedPromiseTest(batches[0][0], promise, confidence), []
    for o, groups, source in batches:
        truth = np.array(o.labels, object)[o.truth] if o.labels else o.truth
        rate = test.add(o, truth, groups, source)
        seen.append(Batch(source.name, len(o), rate.n, rate.observed, False))
    rows = sum(batch.rows for batch in seen)
    return Verdict(rows, (), None, test.promise(), tuple(seen), tuple(test.warnings))


def _entered(watch: "Monitor", X: Any, y: Any, groups: Any) -> Stretch | None:
    """Hands the test the rows that have a label."""
    y = np.asarray(targets_for(X, y))
    for name, values in {"y": y, "groups": groups}.items():
        if values is not None and np.shape(values) not in [(count_rows(X),), (count_rows(X), 1)]:
            raise InputError(f"{name} has {np.size(values):,} values for {count_rows(X):,} rows.")
    rows = np.flatnonzero([not is_missing(label) for label in y.ravel().tolist()])
    if len(rows) == 0:
        return None
    if len(rows) < len(y):
        X, groups = take_rows(X, rows), None if groups is None else np.asarray(groups)[rows]
    y = read_amounts(y.ravel()[rows]) if watch.model.predicts_number else y.ravel()[rows]
    return watch.test.add(X, y, groups, Source("X", "row", rows + 1))


class Monitor:
    """Takes batches in order. Drift is sought in the latest one, and in all of them together."""

    def __init__(self, estimator: Any) -> None:
        if not isinstance(certificate := getattr(estimator, "certificate_", None), Certificate):
            raise InputError(
                "This model has no certificate to watch. Certify it, or fit it with one."
            )
        self.model, self._batches = as_model(estimator), list[Batch]()
        known = vars(estimator).get
        self.test = SequentialTest(self.model, certificate, known("repeats", "check"))
        self._watches = (
            DriftWatch(known("profile_"), self.model.encoder.columns),
            DriftWatch(known("score_profile_"), partial(profiled_scores, self.model)),
        )

    def see(self, name: str, X: Any, rate: Stretch | None) -> None:
        """`rate` is the test's answer for those of these rows that have a label."""
        if not (rows := count_rows(X)):
            raise InputError(f"{name} has no rows.")
        for watch in self._watches:
            watch.see(X)
        drifted = any(e.drifted for watch in self._watches for e in watch.shifts(_LATEST, _LOOKS))
        rate = rate or Stretch(0, None)
        self._batches.append(Batch(name, rows, rate.n, rate.observed, drifted))

    def verdict(self) -> Verdict:
        columns, scores = (
            [
                worst_first(pair)[0] if any(e.drifted for e in pair) else pair[0]
                for pair in zip(
                    watch.shifts(_ALL, _LOOKS), watch.shifts(_LATEST, _LOOKS), strict=True
                )
            ]
            for watch in self._watches
        )
        return Verdict(
            rows=sum(batch.rows for batch in self._batches),
            shifts=tuple(worst_first(columns)),
            scores=next(iter(worst_first(scores)), None),
            promise=self.test.promise(),
            batches=tuple(self._batches),
            warnings=tuple(self.test.warnings),
        )
