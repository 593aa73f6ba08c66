"""A model's predictions beside the truth: all that a risk may look at."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from surefit.data.frames import as_labels, group_codes, number
from surefit.data.privacy import LEAST_ROWS
from surefit.model.rules import Flag, Predictions
from surefit.numerics.arrays import Array, Floats, Indices, rarest
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import listed
from surefit.risk.ranking import Ranking
from surefit.risk.thresholds import Cut

_MOST_LABELS = 1000


class Subgroups(NamedTuple):
    column: str
    levels: list[Any]
    codes: Indices

    @classmethod
    def of(cls, column: str, cells: Array) -> "Subgroups":
        """A level of very few rows keeps its figures, as pooling would void them, but no name."""
        levels, (codes,) = number(cells)
        for rank, place in enumerate(np.flatnonzero(np.bincount(codes) < LEAST_ROWS), 1):
            levels[place] = f"(rare {rank})"
        return cls(column, levels, codes)


def subgroup_columns(by: Any, n_rows: int) -> dict[str, Array]:
    """One column, or a dict or a data frame of several, by name."""
    table = nw.from_native(by, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(table, nw.DataFrame):
        by = {series.name: series.to_numpy() for series in table.iter_columns()}
    elif not isinstance(by, Mapping):
        name = table.name if isinstance(table, nw.Series) else None
        by = {} if by is None else {name or "subgroup": by}
    return {str(name): as_labels(values, "by", n_rows) for name, values in by.items()}


@dataclass(frozen=True, kw_only=True, eq=False)
class Outcomes(Predictions):
    truth: Array  # places among the labels, or numbers
    groups: Indices | None = None
    by: tuple[Subgroups, ...] = ()
    rival: Array | None = None  # where the rival is wrong
    compared: Array | None = None  # the rows that the rival never saw, if not all
    costs: Any = None  # true classes down, answers across
    focus: int = -1  # the positive class, if there is one
    # Among how many positive classes, or floors, these rows chose. Each takes a share of delta.
    guesses: int = 1
    share: float = 1.0  # of delta, if these rows had a say in how they are counted
    cut: Cut | None = None  # if these rows chose the rule
    anytime: bool = False  # whether rows may be added until a bound passes

    @classmethod
    def of(
        cls, y: Array, said: Predictions, groups: Any = None, by: Any = None, rival: Any = None
    ) -> "Outcomes":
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
        if rival is not None:
            require_like_labels(rival := as_labels(rival, "rival", len(y)), y)
            rival = np.not_equal(*number(y, rival)[1])
        return cls(
            **{entry.name: getattr(said, entry.name) for entry in fields(Predictions)},
            truth=truth,
            groups=group_codes(groups, len(y)),
            by=tuple(Subgroups.of(*column) for column in subgroup_columns(by, len(y)).items()),
            rival=rival,
        )

    def take(self, rows: Array) -> "Outcomes":
        names = ("truth", "answers", "scores", "scales", "given", "groups", "rival", "compared")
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
