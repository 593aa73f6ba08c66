"""Tests a certificate's headline promise on labelled rows, as they come."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from surefit.bounds.betting import first_refutation
from surefit.certificate import claims
from surefit.certificate.cuts import complement, seeded_by
from surefit.certificate.dependence.evidence import Evidence
from surefit.certificate.dependence.findings import cases
from surefit.certificate.forecasting import observe_amounts
from surefit.certificate.forecasts import Observed
from surefit.certificate.scoring import observe
from surefit.certificate.statements import Terms
from surefit.certificate.views import Anatomy
from surefit.data.duplicates import row_keys
from surefit.data.frames import as_labels, number, text_codes
from surefit.numerics.arrays import Array, Floats, Indices, first_rows, numbered
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import listed
from surefit.numerics.results import Record, notice

_STRETCHES = 10
_BEYOND_CHANCE = np.log(10_000)
_DEPENDENCE = ("repeated_rows", "near_copies", "errors_in_runs")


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
        self._head = certificate.statements[0]
        self._turn = complement if self._head.relation == ">=" else float  # a loss into its figure
        self._losses, self._keys, self._places = list[Array](), list[Array](), list[Array]()
        self._sources: list[Source] = []
        self.warnings: list[Record] = []

    def add(self, X: Any, y: Any, groups: Any, source: Source) -> Record:
        """Returns this batch's own rate."""
        y = as_labels(y, "y")
        seen, scores = self._observe(X, y)
        keys = self._group_keys(X, y, groups)
        rows = self._in_order(keys, [number(values)[1][0] for values in (y, *scores)])
        if self._head.name == "auc":
            rows, losses = _pairs(rows, y == self._head.label, scores[0])
        else:
            _, counts, lost = seen.at_stake()
            rows = rows[counts[rows]]
            losses = lost[rows]
        self._losses.append(losses)
        self._keys.append(keys[rows])
        self._places.append(rows + sum(len(earlier.lines) for earlier in self._sources))
        self._sources.append(source)
        return self._rate(self._units(slice(-1, None))[0])

    def promise(self) -> Record | None:
        c, head = self._certificate, self._head
        if claims.says_nothing(head):
            return None
        losses, places = self._units(slice(None))
        if self._grouped and len(losses) < sum(len(np.unique(keys)) for keys in self._keys):
            message = (
                "Some groups have rows in several files. Each was taken as one group, but the "
                "chance of a false alarm is bounded only if no group grows between runs."
            )
            self._warn("split_groups", message)
        delta = complement(c.confidence)
        at = first_refutation(losses, self._turn(head.value), delta)
        if at is not None and any(warning.code in _DEPENDENCE for warning in c.warnings):
            message = (
                "The certified rows came as copies or in runs. If these do too, a false alarm is "
                "likelier than stated. Fit with --group, so that each group counts once."
            )
            self._warn("dependent_rows", message)
        stretches = np.array_split(losses, np.clip(len(losses) // 30, 1, _STRETCHES))
        return Record(
            name=head.name,
            label=head.get("label"),
            claim=claims.claim(c),
            relation=head.relation,
            limit=head.value,
            unit="pairs" if head.name == "auc" else c.unit,
            **self._rate(losses),
            false_alarm_chance=delta,
            refuted_at=None if at is None else self._where(int(places[: at + 1].max())),
            trend=tuple(self._rate(stretch) for stretch in stretches if len(stretch)),
        )

    def _in_order(self, keys: Array, ranks: list[Indices]) -> Indices:
        """An order that is not that of arrival could look like a change, so it is undone."""
        units = numbered(keys)
        if any(map(_is_sorted, ranks)):
            code, cause = "sorted_rows", "Rows that are sorted by their label or their score"
        elif np.count_nonzero(np.diff(units)) > units.max():
            code, cause = "interleaved_groups", "Groups whose rows are not side by side"
        else:
            return np.arange(len(keys))
        message = (
            f"{cause} were taken in a random order. If this file grows, each run is a new chance "
            "of a false alarm, so put new rows in a new file, in their order of arrival."
        )
        self._warn(code, message)
        places = seeded_by(units, *ranks).permutation(units.max() + 1)
        return np.argsort(places[units], kind="stable")

    def _rate(self, losses: Floats) -> Record:
        return Record(n=len(losses), observed=self._turn(losses.mean()) if len(losses) else None)

    def _observe(self, X: Any, y: Array) -> tuple[Observed, list[Any]]:
        """How the model fares under its own rule, and what the rows could be sorted by."""
        if rule := self._anatomy.ranges:
            forecasts = observe_amounts(self._model, X, y, rule)
            return forecasts, [forecasts.predicted]
        classes, given = self._model.classes_.tolist(), set(y.tolist())
        if unknown := sorted(given - set(classes), key=str):
            message = f"The model knows the labels {listed(classes)}, but not {listed(unknown)}."
            if len(unknown) == len(given):
                raise InputError(f"{message} Spell and type the labels as they were in training.")
            self._warn("unknown_label", f"{message} It can only get such rows wrong.")
        seen = observe(self._model, X, y, Terms(self._certificate.confidence), checked=False)
        if seen.scores is None:
            return seen, [seen.predicted]
        return seen, [seen.scores[:, seen.focus], seen.scores.max(axis=1), seen.predicted]

    def _group_keys(self, X: Any, y: Array, groups: Any) -> Array:
        """Numbers that are equal within a group."""
        if not self._grouped:
            if groups is not None:
                raise InputError("This certificate is about rows, not groups. Give no groups.")
            return np.arange(len(y))
        if groups is not None:
            return text_codes(as_labels(groups, "groups", len(y)))
        if self._anatomy.repeats == "copies" and (seen := self._anatomy.seen(X)) is not None:
            target = y if self._anatomy.ranges else numbered(y)
            evidence, keys = Evidence(self._anatomy.raw_columns(X), target), row_keys(seen)
            if not evidence.columns:
                return keys
            copies = numbered(cases(evidence))
            return keys[first_rows(copies)][copies]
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


def _pairs(rows: Indices, positive: Array, scores: Floats) -> tuple[Indices, Floats]:
    """Of the rows two by two, each pair of unlike class: its last row, and if it is misranked."""
    first, second = rows[:-1:2], rows[1::2]
    unlike = positive[first] != positive[second]
    lead = np.sign(scores[first] - scores[second]) * np.where(positive[first], 1, -1)
    return second[unlike], (1 - lead[unlike]) / 2


def _is_sorted(ranks: Indices) -> bool:
    """Beyond chance. Text may be sorted in another order, so each value in one run counts too."""
    steps, sizes = np.diff(ranks), np.bincount(ranks)
    orders = gammaln(len(ranks) + 1) - gammaln(sizes + 1).sum()  # the logarithm of their number
    if len(sizes) <= len(ranks) / 10 and orders - gammaln(len(sizes) + 1) > _BEYOND_CHANCE:
        return bool(np.count_nonzero(steps) < len(sizes))
    return bool(orders > _BEYOND_CHANCE and (steps.min() >= 0 or steps.max() <= 0))
