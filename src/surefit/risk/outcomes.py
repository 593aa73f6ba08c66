"""A model's predictions beside the truth: all that a risk may look at."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from surefit.data.frames import as_amounts, as_labels, group_codes, number
from surefit.data.subgroups import Subgroups, subgroup_columns
from surefit.model.rules import Flag, Predictions
from surefit.numerics.arrays import Array, Floats, Indices, rarest
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import listed
from surefit.risk.ranking import Ranking
from surefit.risk.thresholds import Cut

_MOST_LABELS = 1000


@dataclass(frozen=True, kw_only=True, eq=False)
class Outcomes(Predictions):
    truth: Array  # places among the labels, or numbers
    groups: Indices | None = None
    by: tuple[Subgroups, ...] = ()
    rival: Array | None = None  # another model's answers, as `answers` holds them; -1 is no label
    rival_scores: Floats | None = None  # for the positive class
    compared: Array | None = None  # the rows that the rival never saw, if not all
    costs: Any = None  # true classes down, answers across
    focus: int = -1  # the positive class, if there is one
    # Among how many positive classes, or floors, these rows chose. Each takes a share of delta.
    guesses: int = 1
    share: float = 1.0  # of delta, if these rows had a say in how they are counted
    top_cut: float | None = None  # the score above which about a tenth of the rows lie
    origins: Indices | None = None  # each row's place among those that were first to be counted
    cut: Cut | None = None  # if these rows chose the rule
    anytime: bool = False  # whether rows may be added until a bound passes

    @classmethod
    def of(cls, y: Array, said: Predictions, groups: Any = None, by: Any = None) -> "Outcomes":
        if len(said) != len(y):
            raise InputError(f"There are {len(said):,} predictions for {len(y):,} true values.")
        truth = y
        if said.labels:
            labels, (truth, _) = number(y, said.labels)
            if len(labels) > _MOST_LABELS:
                raise InputError(
                    f"There are {len(labels):,} different labels. Are these classes, not "
                    "measurements?"
                )
            said = said.among(labels)
        return cls(
            **{entry.name: getattr(said, entry.name) for entry in fields(Predictions)},
            truth=truth,
            groups=group_codes(groups, len(y)),
            by=tuple(Subgroups.of(*column) for column in subgroup_columns(by, len(y)).items()),
        )

    def beside(self, rival: Any) -> "Outcomes":
        """With another model's answers or, if they are no labels and it has scores, its scores."""
        if rival is None or not self.labels:
            return (
                self
                if rival is None
                else replace(self, rival=as_amounts(rival, "rival", len(self)))
            )
        names, (codes,) = number(rival := as_labels(rival, "rival", len(self)))
        if (
            self.scores is not None
            and self.focus >= 0
            and rival.dtype.kind in "fiu"
            and len(names) > len(self.labels)
        ):
            return replace(self, rival_scores=as_amounts(rival, "rival"))
        require_like_labels(rival, np.array(self.labels, object))
        places = [self.labels.index(name) if name in self.labels else -1 for name in names]
        return replace(self, rival=np.array(places)[codes])

    def take(self, rows: Array) -> "Outcomes":
        names: tuple[str, ...] = (
            "truth",
            "answers",
            "scores",
            "scales",
            "given",
            "stakes",
            "groups",
            "origins",
        )
        names += ("rival", "rival_scores", "compared")
        taken = {k: values[rows] for k in names if (values := getattr(self, k)) is not None}
        return replace(self, **taken, by=tuple(s._replace(codes=s.codes[rows]) for s in self.by))

    @property
    def has_classes(self) -> bool:
        """Whether each row is answered with a class."""
        return bool(self.labels) and self.answers is not None

    @property
    def positive(self) -> Any:
        return self.labels[self.focus] if self.focus >= 0 else None

    @cached_property
    def wrong(self) -> Array:
        return self.truth != self.answers

    @property
    def has_rival(self) -> bool:
        is_given = self.rival is not None or self.rival_scores is not None
        return is_given and (self.compared is None or bool(self.compared.any()))

    @property
    def flagged(self) -> Array:
        return self.answers == self.focus

    @property
    def hits(self) -> Array:
        """The rows that have the positive class."""
        return self.truth == self.focus

    @cached_property
    def shares(self) -> Floats:
        """Each row's weight in a mean over rows, or over groups."""
        if self.groups is None:
            return np.full(len(self), 1 / len(self))
        sizes = np.bincount(self.groups)
        return 1 / (sizes[self.groups] * np.count_nonzero(sizes))

    @property
    def n_units(self) -> int:
        return len(self) if self.groups is None else int(np.count_nonzero(np.bincount(self.groups)))

    def median(self, values: Floats) -> float:
        if self.shares.min() == self.shares.max():
            return float(np.median(values))
        return float(np.quantile(values, 0.5, weights=self.shares, method="inverted_cdf"))

    @cached_property
    def ranking(self) -> Ranking | None:
        """By the positive class's score, if there is one and the model scores it."""
        if self.scores is None or self.focus < 0 or self.scores[0, self.focus] == -np.inf:
            return None
        return Ranking(self.scores[:, self.focus], self.truth == self.focus, self.positive)

    @property
    def flags_at_own_cut(self) -> bool:
        return self.cut is not None and isinstance(self.rule, Flag)

    @property
    def others_chose_cut(self) -> bool:
        """Whether rows outside the positive class had any say in the cut."""
        if self.cut is None:
            return False
        return self.groups is not None or self.cut.samples > 1 or self.rule.risk != "recall"

    def focused(self, positive: Any, needed: bool = False) -> "Outcomes":
        """With a positive class: the one named or, of two or if one is `needed`, the rarest."""
        if positive is not None:
            if positive not in self.labels:
                raise InputError(
                    f"The positive class {positive!r} is none of the labels, {listed(self.labels)}."
                )
            return replace(self, focus=self.labels.index(positive))
        if len(self.labels) != 2 and not needed:
            return self
        sizes = np.bincount(self.truth, minlength=len(self.labels))
        scored = sizes if self.scores is None else sizes * (self.scores[0] > -np.inf)
        return replace(self, focus=rarest(scored if scored.any() else sizes), guesses=len(sizes))


def require_like_labels(answers: Array, y_true: Array) -> None:
    """Refuses predictions that are plainly not written as the labels are."""
    given, true = set(answers.tolist()), set(y_true.tolist())
    other_type = {isinstance(v, str) for v in given} != {isinstance(v, str) for v in true}
    scores = any(isinstance(v, float) and v % 1 and v not in true for v in given)
    if scores or (not given & true and (other_type or min(len(given), len(true)) > 1)):
        raise InputError(
            f"The predictions ({listed(sorted(map(str, given)), 4)}) are not spelled or typed like "
            f"the labels ({listed(sorted(map(str, true)), 4)}). Give predicted labels, not scores, "
            "in the labels' own form."
        )
