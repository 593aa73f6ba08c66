"""Risks: a loss for each row, its range, and the rows that count.

Subclassing `Risk` is all that a new one needs. It is then bounded for rows or groups and in each
subgroup, can be required, and is what `monitor` tests wherever it leads.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from surefit.bounds.betting import auc, auc_lower
from surefit.data.subgroups import Subgroups
from surefit.model.rules import NO_ANSWER
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import listed
from surefit.risk.outcomes import Outcomes
from surefit.risk.statements import Bounder, Statement
from surefit.risk.thresholds import seeded_by

RISKS: dict[str, type["Risk"]] = {}


@dataclass(frozen=True)
class Risk:
    name: ClassVar[str]
    worst: ClassVar[float] = 1.0  # the largest loss
    is_floor: ClassVar[bool] = False  # whether users read it as 1 - loss
    is_share: ClassVar[bool] = True  # and so is written as a percentage
    heading: ClassVar[str] = ""  # of its column in a table of subgroups
    claim: ClassVar[str] = "the {name} on new rows{scope}{averaged} is {limit} {value}"
    counted_noun: ClassVar[str] = "row"
    is_gain: ClassVar[bool] = False  # whether users read it as minus the loss
    unproved_because: ClassVar[str] = ""  # why it is an estimate, if it is one

    label: Any = None  # the class that it is about
    against: Any = None  # the rule with no model that it is compared with

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            RISKS[cls.name] = cls

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return o.has_classes

    @classmethod
    def leads(cls, o: Outcomes) -> bool:
        """Whether it is the headline. Of several, the last to be defined is."""
        return o.rule.risk == cls.name

    @classmethod
    def family(cls, o: Outcomes) -> list[Self]:
        """Those that are stated of all rows. They share delta, and so hold together."""
        return [cls()]

    @classmethod
    def in_subgroups(cls, o: Outcomes) -> list[Self]:
        return cls.family(o)

    @classmethod
    def headline(cls, o: Outcomes) -> Self:
        return cls.family(o)[0]

    @classmethod
    def across(cls, o: Outcomes, by: Subgroups, plain: Bounder) -> list[Statement]:
        """What it states of the subgroups of one column together."""
        return []

    def losses(self, o: Outcomes) -> Array:
        raise NotImplementedError

    def span(self, o: Outcomes) -> tuple[float, float]:
        """The least and the largest loss."""
        return 0.0, self.worst

    def counted(self, o: Outcomes) -> Array | bool:
        return True

    def bounder(self, o: Outcomes, plain: Bounder, in_subgroup: bool) -> Bounder | None:
        """What covers it, given what these rows chose. With None, it is only an estimate."""
        return None if o.cut else plain

    def statement(self, o: Outcomes, plain: Bounder, among: Array | bool = True) -> Statement:
        bounder, losses = self.bounder(o, plain, among is not True), self.losses(o)
        losses = losses if self.worst == 1 else losses / self.worst
        total, n, limit = (bounder or plain).mean(losses, rows := self.counted(o) & among)
        found = self.stating(
            total if self.worst == 1 else total * self.worst, n, limit * self.worst
        )
        if plain.groups is not None and n:
            found = found.replace(by_row=float(np.mean(losses, where=rows)) * self.worst)
        return found if bounder else found.unproved()

    def stating(self, errors: float, n: int, limit: float | None = None) -> Statement:
        found = Statement(
            self.name,
            errors,
            n,
            float(limit or 0),
            self.label,
            None,
            None,
            self.is_floor,
            self.worst,
            is_gain=self.is_gain,
            against=self.against,
        )
        return found.unproved() if limit is None else found

    def in_turn(self, o: Outcomes, rows: Indices) -> tuple[Indices, Array]:
        """For a sequential test: those of these rows that end a trial, and the trials' losses."""
        rows = rows[np.broadcast_to(self.counted(o), len(o))[rows]]
        return rows, self.losses(o)[rows]


class Error(Risk):
    name, heading = "error", "wrong"

    def losses(self, o: Outcomes) -> Array:
        return o.wrong

    def bounder(self, o: Outcomes, plain: Bounder, in_subgroup: bool) -> Bounder:
        if not o.flags_at_own_cut:
            return plain
        return replace(plain.shared(o.guesses), any_cut=True, rising=o.truth != o.focus)


class OfPositive(Risk):
    """About the rows that are flagged as the positive class."""

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return o.has_classes and o.focus >= 0 and not o.rule.hedges

    @classmethod
    def family(cls, o: Outcomes) -> list[Self]:
        return [cls(o.positive)]

    def losses(self, o: Outcomes) -> Array:
        return o.answers == o.focus

    def bounder(self, o: Outcomes, plain: Bounder, in_subgroup: bool) -> Bounder:
        return replace(plain.shared(o.guesses), any_cut=o.cut is not None)


class MissRate(Risk):
    name, heading, is_floor, counted_noun = "recall", "caught", True, "{label} row"
    claim = "it catches at least {value} of new {label} rows{scope}{over}"

    @classmethod
    def family(cls, o: Outcomes) -> list[Self]:
        return [cls(label) for label in o.labels if label != NO_ANSWER]

    @classmethod
    def in_subgroups(cls, o: Outcomes) -> list[Self]:
        return [cls(o.positive)] if OfPositive.applies(o) else []

    @classmethod
    def headline(cls, o: Outcomes) -> Self:
        return cls(o.positive)

    def losses(self, o: Outcomes) -> Array:
        return o.wrong

    def counted(self, o: Outcomes) -> Array:
        return o.truth == o.labels.index(self.label)

    def bounder(self, o: Outcomes, plain: Bounder, in_subgroup: bool) -> Bounder:
        if in_subgroup:
            return OfPositive().bounder(o, plain, in_subgroup)
        if not o.flags_at_own_cut:
            return plain
        # A class's rows are as random as ever given the labels, which settle the guess.
        own = plain if o.groups is None else plain.shared(o.guesses)
        return replace(own, any_cut=self.label == o.positive or o.others_chose_cut)


class FalseDiscoveryRate(MissRate):
    name, heading, counted_noun = "precision", "flags right", "flagged row"
    claim = "at least {value} of the new rows that it flags are {label}{among}{over}"

    @classmethod
    def family(cls, o: Outcomes) -> list[Self]:
        if o.groups is not None or o.anytime:  # the list of answers must not depend on the rows
            return super().family(o)
        return [
            cls(o.labels[k])
            for k in np.flatnonzero(
                np.bincount(o.answers[o.answered | (NO_ANSWER not in o.labels)])
            )
        ]

    @classmethod
    def in_subgroups(cls, o: Outcomes) -> list[Self]:
        return []

    def counted(self, o: Outcomes) -> Array:
        return o.answers == o.labels.index(self.label)

    def bounder(self, o: Outcomes, plain: Bounder, in_subgroup: bool) -> Any:
        return None if o.flags_at_own_cut else plain  # its rows depend on the cut


class AbstentionRate(Risk):
    name, heading, is_floor = "answered_share", "answered", True

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return o.rule.risk == "answered_error"

    def losses(self, o: Outcomes) -> Array:
        return ~o.answered

    def bounder(self, o: Outcomes, plain: Bounder, in_subgroup: bool) -> Bounder:
        return replace(plain, any_cut=o.cut is not None)


class SelectiveError(Risk):
    name, heading, counted_noun = "answered_error", "answers wrong", "answered row"
    claim = "at most {value} of the answers that it gives on new rows{scope} are wrong{over}"

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return cls.leads(o)

    def losses(self, o: Outcomes) -> Array:
        return o.wrong

    def counted(self, o: Outcomes) -> Array:
        return o.answered


class Miscoverage(Risk):
    name, heading, is_floor = "coverage", "covered", True
    claim = "the predicted set holds the true class for at least {value} of new rows{scope}{over}"

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return cls.leads(o)

    def losses(self, o: Outcomes) -> Array:
        if o.labels:
            return ~o.sets[np.arange(len(o)), o.truth]
        return (o.truth < o.ranges[:, 0]) | (o.truth > o.ranges[:, 1])

    def bounder(self, o: Outcomes, plain: Bounder, in_subgroup: bool) -> Bounder:
        return replace(plain.shared(1 if o.labels else o.guesses), any_cut=o.cut is not None)


class FalseAlarmRate(OfPositive):
    name, heading = "false_alarm_rate", "false alarms"

    def counted(self, o: Outcomes) -> Array:
        return o.truth != o.focus

    def bounder(self, o: Outcomes, plain: Bounder, in_subgroup: bool) -> Bounder:
        return replace(plain.shared(o.guesses), any_cut=o.others_chose_cut)


class FlaggedShare(OfPositive):
    name, heading = "flagged_share", "flagged"


class Overall(Risk):
    """Stated of all rows only."""

    @classmethod
    def in_subgroups(cls, o: Outcomes) -> list[Self]:
        return []


class Auc(Overall):
    """Its loss belongs to a pair of rows of unlike class: 1 if they are misranked."""

    name, is_floor, is_share, counted_noun = "auc", True, False, "pair"
    claim = "the AUC on new rows{scope} is at least {value}"

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return o.ranking is not None and 0 < len(o.ranking.hits) < len(o)

    @classmethod
    def leads(cls, o: Outcomes) -> bool:
        return bool(o.labels) and o.answers is None

    @classmethod
    def family(cls, o: Outcomes) -> list[Self]:
        return [cls(o.positive)]

    def statement(self, o: Outcomes, plain: Bounder, among: Array | bool = True) -> Statement:
        assert o.ranking
        sides = o.ranking.hits, o.ranking.others
        errors = (1 - auc(*sides)) * len(o)
        if o.groups is not None or plain.anytime:
            return self.stating(errors, len(o))
        delta = plain.delta / (o.guesses if len(o.labels) > 2 else 1)  # two classes have one AUC
        return self.stating(errors, len(o), 1 - auc_lower(*sides, delta, seeded_by(*sides)))

    def in_turn(self, o: Outcomes, rows: Indices) -> tuple[Indices, Array]:
        """Rows are taken two by two."""
        first, second, place = rows[:-1:2], rows[1::2], o.labels.index(self.label)
        positive, scores = o.truth == place, o.scores[:, place]
        unlike = positive[first] != positive[second]
        lead = np.sign(scores[first] - scores[second]) * np.where(positive[first], 1, -1)
        return second[unlike], (1 - lead[unlike]) / 2


class CalibrationError(Overall):
    name = "calibration_error"

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return o.ranking is not None and o.probable

    @classmethod
    def family(cls, o: Outcomes) -> list[Self]:
        return [cls(o.positive)]

    def statement(self, o: Outcomes, plain: Bounder, among: Array | bool = True) -> Statement:
        assert o.ranking
        return self.stating(
            sum(b.n * abs(b.predicted - b.observed) for b in o.ranking.bins()), len(o)
        )


class Cost(Overall):
    name, is_share = "cost", False

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return o.costs is not None

    def statement(self, o: Outcomes, plain: Bounder, among: Array | bool = True) -> Statement:
        """Costs take few values, so the chance of reaching each gets its own exact bound."""
        paid, levels = o.costs[o.truth, o.answers], np.union1d(o.costs, [min(o.costs.min(), 0)])
        bounder, chances = Error().bounder(o, plain, False).shared(max(len(levels) - 1, 1)), []
        for level in levels[1:]:
            # Lowering a cut can only change a row's answer to the flagged class.
            rising = o.costs[o.truth, o.focus] >= level if bounder.any_cut else None
            chances.append(replace(bounder, rising=rising).mean(paid >= level)[2])
        total, limit = (
            float(o.shares @ paid) * o.n_units,
            float(levels[0] + np.diff(levels) @ chances),
        )
        return self.stating(total, o.n_units, limit).replace(worst=float(levels[-1]))


class Unbounded(Risk):
    """With no known limit to its loss, it is only ever an estimate."""

    is_share = False

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return not o.labels and o.answers is not None

    def figure(self, o: Outcomes) -> float:
        return float(o.shares @ self.losses(o))

    def statement(self, o: Outcomes, plain: Bounder, among: Array | bool = True) -> Statement:
        own = o if among is True else o.take(np.asarray(among))
        return self.stating(self.figure(own) * own.n_units if len(own) else 0.0, own.n_units)


class Width(Unbounded):
    name, heading = "width", "mean width"

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return Miscoverage.applies(o)

    @classmethod
    def in_subgroups(cls, o: Outcomes) -> list[Self]:
        return [] if o.labels else [cls()]

    def losses(self, o: Outcomes) -> Array:
        return o.sets.sum(axis=1) if o.labels else np.diff(o.ranges)[:, 0]


class MedianWidth(Unbounded, Overall):
    name = "median_width"

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return not o.labels

    def figure(self, o: Outcomes) -> float:
        return o.median(Width().losses(o))


class AbsoluteError(Unbounded):
    name, heading = "mean_absolute_error", "mean error"

    def losses(self, o: Outcomes) -> Array:
        return np.abs(o.truth - o.answers)


class RootMeanSquare(AbsoluteError, Overall):
    name = "rmse"

    def figure(self, o: Outcomes) -> float:
        return math.sqrt(o.shares @ self.losses(o) ** 2)


class BaselineError(Unbounded, Overall):
    """Of always answering the median."""

    name = "baseline_mean_absolute_error"

    @classmethod
    def applies(cls, o: Outcomes) -> bool:
        return not o.labels

    def losses(self, o: Outcomes) -> Array:
        return np.abs(o.truth - o.median(o.truth))


class BaselineRootMeanSquare(BaselineError, RootMeanSquare):
    name = "baseline_rmse"


def leading_risk(o: Outcomes) -> Risk:
    """What the headline is about: the goal's risk, if these rows chose a rule for one."""
    if o.cut:
        return RISKS[o.rule.risk].headline(o)
    leaders = (kind for kind in reversed(RISKS.values()) if kind.leads(o) and kind.applies(o))
    return next(leaders).headline(o)


def cost_matrix(costs: Any, labels: list[Any]) -> Floats:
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
    if not np.isfinite(matrix).all():
        raise InputError("costs must be finite numbers. A gain is a negative cost.")
    return matrix
