"""Tests a certificate's headline promise on labelled rows, as they come."""

from typing import Any, NamedTuple

import numpy as np

from surefit.bounds.betting import first_refutation
from surefit.certificate.cuts import complement
from surefit.certificate.outcomes import as_labels, number
from surefit.certificate.scoring import predict_quietly
from surefit.certificate.views import Anatomy
from surefit.core.coding import text_codes
from surefit.core.data import Array, Floats, Indices, Record, notice
from surefit.core.errors import InputError
from surefit.core.rows import row_keys
from surefit.core.words import listed

_STRETCHES = 10
_LEAST_TO_LOOK_SORTED = 10  # rows outside the commonest class


class Source(NamedTuple):
    name: str
    place: str  # what `lines` counts
    lines: Indices


class Ledger:
    """The losses that bear on the promise, batch by batch."""

    def __init__(self, model: Any) -> None:
        self._model, self._anatomy = model, Anatomy.of(model)
        if (certificate := self._anatomy.certificate) is None:
            raise InputError(
                "This model has no certificate to watch. Fit it with `surefit fit`, or in a "
                "CertifiedClassifier."
            )
        self._certificate, self._grouped = certificate, certificate.unit == "groups"
        self._losses, self._keys, self._places = list[Array](), list[Array](), list[Array]()
        self._sources: list[Source] = []
        self.warnings: list[Record] = []

    def add(self, X: Any, y: Any, groups: Any, source: Source | None = None) -> Record:
        """Returns this batch's own rate."""
        y = as_labels(y, "y")
        counts, lost = self._judge(X, y)
        keys = self._group_keys(X, groups, len(y))
        # An order that is not that of arrival could look like a change, so it is undone.
        scattered = np.count_nonzero(keys[1:] != keys[:-1]) >= len(np.unique(keys))
        if by_label := _is_sorted(y):
            message = (
                "Rows that are sorted by their label were taken in a random order. To notice a "
                "change sooner, give rows in their order of arrival."
            )
            self._warn("sorted_rows", message)
        rows = np.argsort(keys, kind="stable") if scattered or by_label else np.arange(len(y))
        rows = rows[counts[rows]]
        self._losses.append(lost[rows])
        self._keys.append(keys[rows])
        self._places.append(rows + sum(len(earlier.lines) for earlier in self._sources))
        self._sources.append(source or Source("X", "row", np.arange(1, len(y) + 1)))
        return _rate(self._units(slice(-1, None))[0])

    def promise(self) -> Record | None:
        c = self._certificate
        if c.error_bound >= 1:
            return None
        subject = "the error on new rows" if c.unit == "rows" else "the error on a new group"
        losses, places = self._units(slice(None))
        if self._grouped and len(losses) < sum(len(np.unique(keys)) for keys in self._keys):
            message = (
                "Some groups have rows in several files. Each was taken as one group, but the "
                "chance of a false alarm is bounded only if no group grows between runs."
            )
            self._warn("split_groups", message)
        delta = complement(c.confidence)
        at = first_refutation(losses, c.error_bound, delta)
        stretches = np.array_split(losses, np.clip(len(losses) // 30, 1, _STRETCHES))
        return Record(
            subject=subject,
            limit=c.error_bound,
            unit=c.unit,
            **_rate(losses),
            false_alarm_chance=delta,
            refuted_at=None if at is None else self._where(int(places[: at + 1].max())),
            trend=tuple(_rate(stretch) for stretch in stretches if len(stretch)),
        )

    def _judge(self, X: Any, y: Array) -> tuple[Array, Array]:
        """Which rows the promise counts, and which of them go against it."""
        answers = predict_quietly(self._model, X)
        if len(answers) != len(y):
            raise InputError(f"y has {len(y):,} values, but there are {len(answers):,} rows.")
        classes = self._model.classes_.tolist()
        if unknown := sorted(set(y.tolist()) - set(classes), key=str):
            message = f"The model knows the labels {listed(classes)}, but not {listed(unknown)}."
            if len(unknown) == len(set(y.tolist())):
                raise InputError(f"{message} Spell and type the labels as they were in training.")
            self._warn("unknown_label", f"{message} It can only get such rows wrong.")
        return np.ones(len(y), bool), np.not_equal(*number(y, answers)[1])

    def _group_keys(self, X: Any, groups: Any, n: int) -> Array:
        """Numbers that are equal within a group, and otherwise in no meaningful order."""
        if not self._grouped:
            if groups is not None:
                raise InputError("This certificate is about rows, not groups. Give no groups.")
            return np.random.default_rng(0).permutation(n)
        if groups is not None:
            return text_codes(as_labels(groups, "groups", n))
        if self._anatomy.repeats == "copies" and (seen := self._anatomy.seen(X)) is not None:
            return row_keys(seen)
        raise InputError(
            "This certificate is about groups. Give each row's group, with groups= or --group."
        )

    def _units(self, batches: slice) -> tuple[Floats, Indices]:
        """Each row's or group's loss, in order, and the place of its last row."""
        if not self._losses:
            return np.empty(0), np.empty(0, np.intp)
        losses, keys, places = (
            np.concatenate(parts[batches]) for parts in (self._losses, self._keys, self._places)
        )
        if not self._grouped:
            return losses.astype(np.float64), places
        _, from_end, codes = np.unique(keys[::-1], return_index=True, return_inverse=True)
        order = np.argsort(-from_end)
        rates = np.bincount(codes, losses[::-1]) / np.bincount(codes)
        return rates[order], places[::-1][from_end[order]]

    def _where(self, index: int) -> Record:
        for name, place, lines in self._sources:
            if index < len(lines):
                row = int(lines[index])
                return Record(source=name, row=row, where=f"{place} {row:,} of {name}")
            index -= len(lines)
        raise IndexError(index)

    def _warn(self, code: str, message: str) -> None:
        if notice(code, message) not in self.warnings:
            self.warnings.append(notice(code, message))


def _rate(losses: Floats) -> Record:
    return Record(n=len(losses), observed=float(losses.mean()) if len(losses) else None)


def _is_sorted(y: Array) -> bool:
    (codes,) = number(y)[1]
    steps = np.diff(codes)
    varied = len(y) - np.bincount(codes).max() >= _LEAST_TO_LOOK_SORTED
    return bool(varied and (steps.min() >= 0 or steps.max() <= 0))
