"""After launch: have the rows drifted, and does the certificate's promise still stand?"""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from surefit.certificate.drift import worst_first
from surefit.certificate.refutation import Ledger, Source
from surefit.certificate.verdict import Verdict
from surefit.certificate.views import Anatomy
from surefit.data.frames import targets_for
from surefit.numerics.arrays import is_missing
from surefit.numerics.errors import InputError
from surefit.numerics.results import Record
from surefit.workflow.profiling import DriftWatch
from surefit.workflow.splitting import take_rows

_ALL, _LATEST = slice(None), slice(-1, None)
_LOOKS = 4  # the columns and the scores, each in all batches and in the latest


def monitor(model: Any, X: Any, y: Any = None, groups: Any = None) -> Verdict:
    """Look for drift in new rows and, given their labels, test the certificate's promise.

    Pass all rows since the certificate, in their order of arrival. Then, however often this is
    called, the chance that a kept promise is ever refuted is at most one minus the confidence.

    Parameters
    ----------
    model : a fitted model with a certificate
    X : table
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
    watch = Monitor(model)
    watch.see("X", X, None if y is None else _entered(watch.ledger, model, X, y, groups))
    return watch.verdict()


def _entered(ledger: Ledger, model: Any, X: Any, y: Any, groups: Any) -> Record | None:
    """Hands the ledger the rows that have a label."""
    y = np.asarray(targets_for(X, y))
    for name, values in {"y": y, "groups": groups}.items():
        if values is not None and np.shape(values) not in [(_count(X),), (_count(X), 1)]:
            raise InputError(f"{name} has {np.size(values):,} values for {_count(X):,} rows.")
    rows = np.flatnonzero([not is_missing(label) for label in y.ravel().tolist()])
    if len(rows) == 0:
        return None
    if len(rows) < len(y):
        X, groups = take_rows(X, rows), None if groups is None else np.asarray(groups)[rows]
    y = y.ravel()[rows]
    y = Anatomy.of(model).read_targets(y)
    return ledger.add(X, y, groups, Source("X", "row", rows + 1))


def _count(X: Any) -> int:
    return X.shape[0] if issparse(X) else len(X)


class Monitor:
    """Takes batches in order. Drift is sought in the latest one, and in all of them together."""

    def __init__(self, model: Any) -> None:
        self.ledger, self._batches = Ledger(model), list[Record]()
        self._watches = DriftWatch.of_columns(model), DriftWatch.of_scores(model)

    def see(self, name: str, X: Any, rate: Record | None) -> None:
        """`rate` is the ledger's answer for those of these rows that have a label."""
        if not (rows := _count(X)):
            raise InputError(f"{name} has no rows.")
        for watch in self._watches:
            watch.see(X)
        drifted = any(e.drifted for watch in self._watches for e in watch.shifts(_LATEST, _LOOKS))
        rate = rate or Record(n=0, observed=None)
        self._batches.append(Record(name=name, rows=rows, **rate, drifted=drifted))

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
            promise=self.ledger.promise(),
            batches=tuple(self._batches),
            warnings=tuple(self.ledger.warnings),
        )
