"""A model's answers on labelled rows, checked and numbered."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from surefit.certificate.cuts import Cut
from surefit.certificate.goals import ClassGoal, Goal, Rule
from surefit.data.frames import as_labels, number
from surefit.numerics.arrays import Array, Floats, Indices, rarest
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import listed


class Subgroups(NamedTuple):
    column: str
    levels: list[Any]
    codes: Indices


def subgroup_columns(by: Any, n_rows: int) -> dict[str, Array]:
    """One column, or a dict or a data frame of several, by name."""
    table = nw.from_native(by, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(table, nw.DataFrame):
        by = {series.name: series.to_numpy() for series in table.iter_columns()}
    elif not isinstance(by, Mapping):
        name = table.name if isinstance(table, nw.Series) else None
        by = {} if by is None else {name or "subgroup": by}
    return {str(name): as_labels(values, "by", n_rows) for name, values in by.items()}


def numbered_parts(groups: Any, by: Any, n: int) -> tuple[Indices | None, tuple[Subgroups, ...]]:
    numbered = {name: number(values) for name, values in subgroup_columns(by, n).items()}
    parts = tuple(Subgroups(k, levels, codes) for k, (levels, (codes,)) in numbered.items())
    return None if groups is None else number(as_labels(groups, "groups", n))[1][0], parts


def taken(observed: Any, names: Iterable[str], rows: Array) -> dict[str, Any]:
    """These fields, and the groups and subgroups, for some of the rows."""
    by_row = {name: vars(observed)[name] for name in (*names, "groups")}
    by = tuple(part._replace(codes=part.codes[rows]) for part in observed.by)
    return {name: values[rows] for name, values in by_row.items() if values is not None} | {
        "by": by
    }


@dataclass(frozen=True)
class Outcomes:
    labels: list[Any]  # true, predicted, or known to the model
    known: Indices
    truth: Indices
    predicted: Indices | None  # None for scores with no cut
    groups: Indices | None = None
    by: tuple[Subgroups, ...] = ()
    rival: Array | None = None  # where the rival is wrong
    scores: Floats | None = None  # one for each label
    probable: bool = False  # whether they are probabilities
    focus: int = -1  # the positive class, if there is one
    positive_is_guessed: bool = False  # from these very rows
    rule: Rule | None = None
    cut: Cut | None = None  # if these rows chose the rule
    first_lost: Array | None = None  # under the first cut that they chose, if they chose again

    @classmethod
    def of(
        cls,
        y_true: Any,
        y_pred: Any,
        known_classes: Iterable[Any] = (),
        groups: Any = None,
        by: Any = None,
        rival: Any = None,
        checked: bool = True,
    ) -> "Outcomes":
        y_true = as_labels(y_true, "y_true")
        n = len(y_true)
        if checked and y_pred is not None:
            y_pred = _answers(y_pred, "y_pred", y_true)
        columns = y_true, () if y_pred is None else y_pred, known_classes
        labels, (truth, predicted, known) = number(*columns)
        units, parts = numbered_parts(groups, by, n)
        if rival is not None:
            rival = np.not_equal(*number(y_true, _answers(rival, "rival", y_true))[1])
        return cls(labels, known, truth, None if y_pred is None else predicted, units, parts, rival)

    @cached_property
    def wrong(self) -> Array:
        return self.truth != self.predicted

    @property
    def sways_cut(self) -> bool:
        """Whether rows outside the positive class had any say in the cut."""
        alone = self.groups is None and self.cut is not None and self.cut.samples == 1
        return not (alone and self.rule and self.rule.name == "recall")

    @property
    def guesses(self) -> int:
        """How many classes might have become the positive one. Each takes a share of delta."""
        return len(self.labels) if self.positive_is_guessed else 1

    def focused(self, positive: Any, goal: Goal | None = None) -> "Outcomes":
        """With a positive class: the one named or, where one is needed, the rarest."""
        if positive is not None:
            if positive not in self.labels:
                raise InputError(
                    f"The positive class {positive!r} is none of the labels, {listed(self.labels)}."
                )
            return replace(self, focus=self.labels.index(positive))
        if len(self.labels) != 2 and not isinstance(goal, ClassGoal):
            return self
        sizes = np.bincount(self.truth, minlength=len(self.labels))
        scored = sizes if self.scores is None else sizes * (self.scores[0] > -np.inf)
        focus = rarest(scored if scored.any() else sizes)
        return replace(self, focus=focus, positive_is_guessed=True)

    def under(self, rule: Rule | None, cut: Cut | None = None) -> "Outcomes":
        if rule is None or self.scores is None:
            return self
        return replace(self, predicted=rule.answers(self.scores, self.labels), rule=rule, cut=cut)

    def at_stake(self) -> tuple[str, Array, Array]:
        """The name of what the rule promises, which rows that counts, and which go against it."""
        rule, everyone = self.rule, np.ones(len(self.truth), bool)
        if rule is None or self.scores is None or rule.name == "cost":
            return "error", everyone, self.wrong
        if rule.name == "coverage":
            sets = rule.sets(self.scores, self.labels)
            return rule.name, everyone, ~sets[np.arange(len(sets)), self.truth]
        if rule.name == "max_error":
            return "answered_error", rule.answered(self.scores), self.wrong
        side = self.truth if rule.name == "recall" else self.predicted
        return rule.name, np.asarray(side == self.labels.index(rule.positive)), self.wrong

    @property
    def lost(self) -> Array:
        """The rows that count against the promise."""
        return np.logical_and(*self.at_stake()[1:])

    def take(self, rows: Array) -> "Outcomes":
        return replace(
            self, **taken(self, ("truth", "predicted", "scores", "rival", "first_lost"), rows)
        )


def _answers(values: Any, name: str, y_true: Array) -> Array:
    """Predictions, refused if they are plainly not written as the labels are."""
    answers = as_labels(values, name, len(y_true))
    given, true = set(answers.tolist()), set(y_true.tolist())
    other_type = {isinstance(v, str) for v in given} != {isinstance(v, str) for v in true}
    scores = any(isinstance(v, float) and v % 1 and v not in true for v in given)
    if scores or (not given & true and (other_type or min(len(given), len(true)) > 1)):
        raise InputError(
            f"The predictions ({listed(sorted(map(str, given)), 4)}) are not spelled or typed like "
            f"the labels ({listed(sorted(map(str, true)), 4)}). Give predicted labels, not scores, "
            "in the labels' own form."
        )
    return answers
