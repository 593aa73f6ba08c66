"""A model's answers on labelled rows, checked and numbered."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefit.core.data import Array, Indices, is_missing
from surefit.core.errors import InputError
from surefit.core.words import listed

_BY_ROW = ("truth", "predicted", "groups", "subgroups", "rival")


def as_labels(values: Any, name: str, n_rows: int | None = None) -> Array:
    """One label for each row, none of them missing."""
    labels = np.asarray(values)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1 or len(labels) == 0:
        raise InputError(
            f"{name} must hold one value for each row, but its shape is {labels.shape}."
        )
    if n_rows is not None and len(labels) != n_rows:
        raise InputError(f"{name} has {len(labels):,} values, but there are {n_rows:,} rows.")
    if labels.dtype.kind in "fO" and any(map(is_missing, set(labels.tolist()))):
        raise InputError(f"{name} has missing values. Fill them in, or drop those rows.")
    return labels


def number(*columns: Iterable[Any]) -> tuple[list[Any], list[Indices]]:
    """The distinct values of all the columns in order, and each column's places among them."""
    lists = [c.tolist() if isinstance(c, np.ndarray) else list(c) for c in columns]
    values = sorted(set().union(*lists), key=lambda v: (isinstance(v, str), v))
    places = {value: place for place, value in enumerate(values)}
    return values, [np.fromiter(map(places.__getitem__, c), np.intp, len(c)) for c in lists]


@dataclass(frozen=True)
class Outcomes:
    labels: list[Any]  # true, predicted, or known to the model
    known: Indices
    truth: Indices
    predicted: Indices
    groups: Indices | None = None
    subgroup_names: list[Any] | None = None
    subgroups: Indices | None = None
    rival: Array | None = None  # where the rival is wrong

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
        labels, (truth, predicted, known) = number(
            y_true, _answers(y_pred, "y_pred", y_true) if checked else y_pred, known_classes
        )
        names, (subgroups,) = number(as_labels(by, "by", n)) if by is not None else (None, [None])
        units = None if groups is None else number(as_labels(groups, "groups", n))[1][0]
        if rival is not None:
            rival = np.not_equal(*number(y_true, _answers(rival, "rival", y_true))[1])
        return cls(labels, known, truth, predicted, units, names, subgroups, rival)

    @property
    def wrong(self) -> Array:
        return self.truth != self.predicted

    def take(self, rows: Array) -> "Outcomes":
        by_row = {name: vars(self)[name] for name in _BY_ROW}
        return replace(self, **{k: v[rows] for k, v in by_row.items() if v is not None})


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
