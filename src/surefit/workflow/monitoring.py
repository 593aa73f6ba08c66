"""After launch: have the rows drifted, and does the certificate's promise still stand?"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from surefit.certificate.drift import Profile, drift_notices, worst_first
from surefit.certificate.refutation import Ledger
from surefit.certificate.verdict import Verdict
from surefit.certificate.views import Anatomy
from surefit.core.data import CodedTable, Feature, Indices, Record
from surefit.core.errors import InputError
from surefit.workflow.splitting import Blank

_ALL, _LATEST = slice(None), slice(-1, None)


def monitor(model: Any, X: Any, y: Any = None, groups: Any = None) -> Verdict:
    """Look for drift in new rows and, given their labels, test the certificate's promise.

    Pass all rows since the certificate, in their order of arrival. Then, however often this is
    called, the chance that a kept promise is ever refuted is at most one minus the confidence.

    Parameters
    ----------
    model : a fitted model with a certificate
    X : table
    y : one label for each row, optional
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
        Its `subject` and `limit`; the rate `observed` over `n` of its `unit`; the `trend` of that
        rate in up to ten stretches; and `refuted_at`, whose `row` counts from 1. None if nothing
        was promised.
    to_dict : method
        All of this in JSON's types.
    """
    watch = Monitor(model)
    watch.see("X", X, None if y is None else watch.ledger.add(X, y, groups))
    return watch.verdict()


class Monitor:
    """Takes batches in order. Drift is sought in the latest one, and in all of them together."""

    def __init__(self, model: Any) -> None:
        self.ledger, self._batches = Ledger(model), list[Record]()
        self._watches = DriftWatch.of_columns(model), DriftWatch(None, lambda _: None)

    def see(self, name: str, X: Any, rate: Record | None) -> None:
        """`rate` is the ledger's answer for those of these rows that have a label."""
        if not (rows := X.shape[0] if issparse(X) else len(X)):
            raise InputError(f"{name} has no rows.")
        for watch in self._watches:
            watch.see(X)
        drifted = any(e.drifted for watch in self._watches for e in watch.shifts(_LATEST, 2))
        rate = rate or Record(n=0, observed=None)
        self._batches.append(Record(name=name, rows=rows, **rate, drifted=drifted))

    def verdict(self) -> Verdict:
        columns, scores = (
            [
                worst_first(pair)[0] if any(e.drifted for e in pair) else pair[0]
                for pair in zip(watch.shifts(looks=2), watch.shifts(_LATEST, 2), strict=True)
            ]
            for watch in self._watches
        )
        return Verdict(
            rows=sum(batch.rows for batch in self._batches),
            shifts=tuple(worst_first(columns)),
            scores=next(iter(scores), None),
            promise=self.ledger.promise(),
            batches=tuple(self._batches),
            warnings=tuple(self.ledger.warnings),
        )


def profiled_columns(anatomy: Anatomy, X: Any) -> CodedTable | None:
    """The user's columns, with those that were hidden from the model left blank."""
    columns = anatomy.columns(X)
    if columns is not None and anatomy.steps and isinstance(anatomy.steps[0], Blank):
        return replace(columns, values=anatomy.steps[0].transform(columns.values))
    return columns


class DriftWatch:
    """Compares rows with the certified ones, as they come."""

    def __init__(self, profile: Profile | None, read: Callable[[Any], CodedTable | None]) -> None:
        self._profile, self._read = profile, read
        self._features: tuple[Feature, ...] = ()
        self._parts: list[tuple[Indices, int]] = []  # each part's answers, and its rows

    @classmethod
    def of_columns(cls, model: Any) -> Self:
        anatomy = Anatomy.of(model)
        return cls(anatomy.profile, partial(profiled_columns, anatomy))

    def see(self, X: Any) -> None:
        if self._profile and (table := self._read(X)) is not None:
            self._features = table.features
            self._parts.append((self._profile.answers(table), len(table)))

    def shifts(self, parts: slice = _ALL, looks: int = 1) -> list[Record]:
        rows = sum(size for _, size in self._parts[parts])
        if not (rows and self._profile):
            return []
        counts = np.sum([answers for answers, _ in self._parts[parts]], axis=0)
        return self._profile.shifts(counts, rows, self._features, looks)

    def warnings(self) -> list[Record]:
        return drift_notices(self.shifts())
