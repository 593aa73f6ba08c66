"""Keeps from a model the columns that would flatter it: identifiers, groups' names and leaks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.pipeline import Pipeline

from surefit.data.encoder import TableEncoder
from surefit.data.frames import has_names
from surefit.data.identifiers import identifiers_in
from surefit.data.spelling import fold
from surefit.data.steps import HideColumns
from surefit.data.table import Table
from surefit.learners.auto import AutoEstimator
from surefit.learners.base import Learner
from surefit.learners.wrapping import last_step
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Indices
from surefit.numerics.formatting import quoted
from surefit.numerics.results import Finding
from surefit.validation.checked_table import CheckedTable
from surefit.validation.checks.findings import Dependences
from surefit.validation.checks.leakage import find_leaks
from surefit.validation.checks.probe import ProbedDataset


@dataclass(frozen=True)
class HiddenColumns:
    places: tuple[int, ...]
    notes: dict[str, str]  # by name, why
    findings: list[Finding]
    has_encoder: bool

    @classmethod
    def of(
        cls,
        training: CheckedTable,
        probed: ProbedDataset,
        groups: Indices | None,
        found: Dependences,
        estimator: Any,
        include: Sequence[str],
        by_labels: bool,
    ) -> Self:
        """Another library's model may need every column, so only identifiers are hidden from it."""
        encoder, names = training.encoder, _names_of(training.X)
        kept = set(map(fold, [*include, *(encoder.include if encoder else ())]))
        is_ours = isinstance(last_step(estimator)[1], Learner | AutoEstimator)
        can_hide, notes, findings = by_labels and (encoder is not None or is_ours), {}, []
        group = found.grouping.name if found.grouping else ""
        if can_hide and found.cases and fold(group) not in kept and group in names:
            notes[group] = "names groups"
        for leak in find_leaks(probed, [group], groups):
            is_left_out = leak.is_trace and can_hide and leak.name in names
            if is_left_out and fold(leak.name) not in kept:
                notes[leak.name] = "gives the target away"
            findings.append(leak.finding(kept, is_left_out))
        places = set(map(names.index, notes))
        if encoder is None and training.hides_identifiers:
            for place, name in identifiers_in(training.X).items():
                if fold(name) not in kept:
                    places.add(place)
                    findings.append(_identifier_finding(name))
        return cls(tuple(sorted(places)), notes, findings, encoder is not None)

    def apply(self, estimator: Any, fit_params: Mapping[str, Any], X: Any) -> tuple[Any, Any, Any]:
        """An encoder that learns a column as blank never reads it again. Others need a step."""
        step = HideColumns(self.places)
        if not self.places or self.has_encoder:
            return estimator, fit_params, step.transform(X) if self.places else X
        named = {f"model__{k}" if "__" in k else k: v for k, v in fit_params.items()}
        return Pipeline([("blank", step), ("model", estimator)]), named, X

    def note_in(self, encoder: TableEncoder) -> None:
        """So that it tells why they are left out, and not that they were blank."""
        encoder.columns_ = tuple(
            replace(column, note=self.notes.get(column.name, column.note))
            for column in encoder.columns_
        )


def _names_of(X: Any) -> list[str]:
    if has_names(X):
        return list(map(str, X.columns if isinstance(X, Table) else nw.from_native(X).columns))
    is_array = isinstance(X, np.ndarray) and X.ndim == 2
    return [f"x{place}" for place in range(X.shape[1])] if is_array else []


def _identifier_finding(name: str) -> Finding:
    return Finding(
        "identifier_column",
        f"Column {quoted(name)} was hidden from the model: it looks like an identifier, which says "
        f"nothing about new rows. Pass {argument('identifiers', 'keep')} to use it.",
    )
