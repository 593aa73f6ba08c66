"""Tests a certificate's headline promise on labelled rows, as they come."""

import math
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.special import gammaln

from surefit.bounds.betting import first_refutation
from surefit.data.dataset import Dataset
from surefit.data.duplicates import row_keys
from surefit.data.frames import as_labels, number, text_codes
from surefit.data.labels import no_positives
from surefit.model.model import Model
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Floats, Indices, first_of_each, first_rows, numbered
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import listed
from surefit.numerics.results import Finding, Result
from surefit.risk import claims
from surefit.risk.certificate import Certificate
from surefit.risk.gates import Requirement
from surefit.risk.goals import Request
from surefit.risk.issuing import issue
from surefit.risk.outcomes import Outcomes
from surefit.risk.risk_bounds import count
from surefit.risk.risks import RISKS, Auc
from surefit.risk.thresholds import complement, seeded_by
from surefit.validation.checked_table import CheckedTable
from surefit.validation.checks.duplicates import may_be_copies
from surefit.validation.checks.findings import Dependences, cases, examine
from surefit.validation.checks.groups import blocks_of
from surefit.validation.checks.probe import ProbedDataset
from surefit.validation.periods import run_length
from surefit.validation.schemes import observe

_STRETCHES = 10
_WATCHED = ("error", "recall", "precision", "answered_error", "coverage", "auc", "false_alarm_rate")
_LEAST_RUNS = 30  # a longer run of mistakes is a change, and the very thing to report
_BEYOND_CHANCE = np.log(10_000)


class Source(NamedTuple):
    name: str
    place: str  # what `lines` counts
    lines: Indices


class Stretch(Result, frozen=True):
    n: int
    observed: float | None


class Refutation(Result, frozen=True):
    source: str
    row: int
    where: str


class Promise(Result, frozen=True):
    name: str
    label: Any
    claim: str
    relation: str
    limit: float
    unit: str
    n: int
    observed: Any
    false_alarm_chance: float
    refuted_at: Refutation | None
    trend: tuple[Stretch, ...]


class SequentialTest:
    """The losses that bear on the promise, batch by batch."""

    def __init__(self, model: Model, certificate: Certificate, repeats: str) -> None:
        self._model, self._certificate, self._repeats = model, certificate, repeats
        self._head, self._grouped = certificate.headline, certificate.unit == "groups"
        self._risk = RISKS[self._head.name](self._head.label, self._head.against)
        self._span = 0.0, 1.0  # of the losses, which are kept as shares of it
        self._losses, self._keys, self._places = list[Array](), list[Array](), list[Array]()
        self._cases, self._sources = list[Array](), list[Source]()
        self._has_positives = False
        self.warnings: list[Finding] = []

    @property
    def has_rows(self) -> bool:
        return bool(self._sources)

    def add(self, X: Any, y: Any, groups: Any, source: Source) -> Stretch:
        """Returns this batch's own rate."""
        y = as_labels(y, "y")
        seen, scores = self._observe(X, y)
        self._has_positives |= self._head.label in y.tolist()
        keys = self._group_keys(X, y, groups)
        rows = self._in_order(keys, [number(values)[1][0] for values in (y, *scores)])
        rows, losses = self._risk.in_turn(seen, rows)
        self._span = self._risk.span(seen)
        self._losses.append(self._share(losses))
        self._keys.append(keys[rows])
        self._cases.append((keys if self._grouped else self._case_keys(X, y))[rows])
        self._places.append(rows + self._n_rows)
        self._sources.append(source)
        return self._rate(self._units(slice(-1, None))[0])

    @property
    def _n_rows(self) -> int:
        return sum(len(source.lines) for source in self._sources)

    def promise(self) -> Promise | None:
        c, head = self._certificate, self._head
        if head.says_nothing:
            return None
        losses, places = self._units(slice(None))
        if self.has_rows and not len(losses):
            if head.label is not None and not self._has_positives:
                self._warn("no_positives", no_positives(head.label))
            else:
                self._warn("untested", "No row so far is of the kind that the promise is about.")
        if self._grouped and len(losses) < sum(len(np.unique(keys)) for keys in self._keys):
            message = (
                "Some groups have rows in several files. Each was taken as one group, but the "
                "chance of a false alarm is bounded only if no group grows between runs."
            )
            self._warn("split_groups", message)
        delta = complement(c.confidence)
        at = first_refutation(losses, self._share(head.limit), delta)
        if at is not None and not self._grouped and not c.provenance.independent:
            at = self._once_for_each(losses, at, self._share(head.limit), delta)
        stretches = np.array_split(losses, np.clip(len(losses) // 30, 1, _STRETCHES))
        return Promise(
            name=head.name,
            label=head.label,
            claim=claims.claim(c),
            relation=head.relation,
            limit=head.value,
            unit="pairs" if isinstance(self._risk, Auc) else c.unit,
            **self._rate(losses),
            false_alarm_chance=delta,
            refuted_at=None if at is None else self._where(int(places[: at + 1].max())),
            trend=tuple(self._rate(stretch) for stretch in stretches if len(stretch)),
        )

    def _once_for_each(self, losses: Floats, at: int, limit: float, delta: float) -> int | None:
        """A refutation must stand with one bet for each case, and for each run of mistakes."""
        rows = np.flatnonzero(first_of_each(np.concatenate(self._cases)))
        length = run_length(losses[rows, None], len(rows) // _LEAST_RUNS)
        length = math.ceil(length - 0.25)
        if len(rows) == len(losses) and length == 1:
            return at
        message = (
            f"These rows come as copies or in runs, so {len(losses):,} were tested as about "
            f"{len(rows) // length:,} independent ones."
        )
        self._warn("dependent_rows", message)
        runs = rows[: len(rows) // length * length].reshape(-1, length)
        found = first_refutation(losses[runs].mean(axis=1), limit, delta)
        return None if found is None else max(at, int(runs[found, -1]))

    def _case_keys(self, X: Any, y: Array) -> Array:
        """Numbers that are equal for the copies and near-copies of a row, in any batch."""
        own = np.arange(len(y), dtype=np.uint64) + np.uint64(self._n_rows)
        if self._repeats == "natural" or (seen := self._model.encoder.seen(X)) is None:
            return own
        target, keys = y if self._model.predicts_number else numbered(y), row_keys(seen)
        probed = ProbedDataset.of(self._model.encoder.variables(X), target)
        found = Dependences() if self._repeats == "copies" else examine(probed, None, "check")
        if found.cases:
            copies = blocks_of(
                next(c.values for c in probed.variables if c.name == found.cases.name)
            )
        elif probed.variables and (found.copies or self._repeats == "copies"):
            copies = numbered(cases(probed))
        else:
            return keys if self._repeats == "copies" or may_be_copies(seen, keys, target) else own
        return keys[first_rows(copies)][copies]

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

    def _share(self, losses: Any) -> Any:
        return (losses - self._span[0]) / (self._span[1] - self._span[0])

    def _rate(self, losses: Floats) -> Stretch:
        least, worst = self._span
        observed = (
            self._head.turned(least + losses.mean() * (worst - least)) if len(losses) else None
        )
        return Stretch(len(losses), observed)

    def _observe(self, X: Any, y: Array) -> tuple[Outcomes, list[Any]]:
        """How the model fares under its own rule, and what the rows could be sorted by."""
        classes, given = self._model.labels, set(y.tolist())
        if classes and (unknown := sorted(given - set(classes), key=str)):
            message = f"The model knows the labels {listed(classes)}, but not {listed(unknown)}."
            if len(unknown) == len(given):
                raise InputError(f"{message} Spell and type the labels as they were in training.")
            self._warn("unknown_label", f"{message} It can only get such rows wrong.")
        seen = observe(
            self._model, Dataset.of([], y, source=X), Request(self._certificate.confidence)
        )
        scores = (
            [] if seen.scores is None else [seen.scores[:, seen.focus], seen.scores.max(axis=1)]
        )
        return seen, scores if seen.answers is None else [*scores, seen.answers]

    def _group_keys(self, X: Any, y: Array, groups: Any) -> Array:
        """Numbers that are equal within a group."""
        if not self._grouped:
            if groups is not None:
                raise InputError("This certificate is about rows, not groups. Give no groups.")
            return np.arange(len(y))
        if groups is not None:
            return text_codes(as_labels(groups, "groups", len(y)))
        name = self._certificate.provenance.found_groups
        if name and (cells := CheckedTable(X).keys(name)) is not None:
            return np.where(np.isnan(cells), -1.0 - np.arange(len(y)) - self._n_rows, cells)
        if self._repeats == "copies":
            return self._case_keys(X, y)
        raise InputError(
            f"This certificate is about groups. Give each row's group, with {argument('groups')}."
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

    def _where(self, index: int) -> Refutation:
        for name, place, lines in self._sources:
            if index < len(lines):
                row = int(lines[index])
                return Refutation(source=name, row=row, where=f"{place} {row:,} of {name}")
            index -= len(lines)
        raise IndexError(index)

    def _warn(self, code: str, message: str) -> None:
        if Finding(code, message) not in self.warnings:
            self.warnings.append(Finding(code, message))


def _is_sorted(ranks: Indices) -> bool:
    """Beyond chance. Text may be sorted in another order, so each value in one run counts too."""
    steps, sizes = np.diff(ranks), np.bincount(ranks)
    orders = gammaln(len(ranks) + 1) - gammaln(sizes + 1).sum()  # the logarithm of their number
    if len(sizes) <= len(ranks) / 10 and orders - gammaln(len(sizes) + 1) > _BEYOND_CHANCE:
        return bool(np.count_nonzero(steps) < len(sizes))
    return bool(orders > _BEYOND_CHANCE and (steps.min() >= 0 or steps.max() <= 0))


class StatedPromiseTest(SequentialTest):
    """Of a promise that the user states for someone else's predictions. Its X is their outcomes."""

    def __init__(self, first: Outcomes, promise: Requirement, confidence: float) -> None:
        request = Request(confidence)
        draft = count(first, request)
        labels = (None, first.positive)
        found = [s for s in draft.named(promise.name) if s.label in labels and s.proved]
        if not found or promise.name not in _WATCHED:
            known = [name for name in _WATCHED if any(s.label in labels for s in draft.named(name))]
            raise InputError(f"Of these predictions, only {listed(known)} can be watched.")
        head = found[0].replace(limit=found[0].turned(promise.value))
        super().__init__(
            cast(Model, None), issue(replace(draft, headline=head), request), "natural"
        )

    def _observe(self, X: Outcomes, y: Array) -> tuple[Outcomes, list[Any]]:
        said = (None if X.scores is None else X.scores[:, X.focus], X.answers)
        return X, [values for values in said if values is not None]
