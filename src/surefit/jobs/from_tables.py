"""The command line's jobs on a raw table: fit a certified model, or certify a saved one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.pipeline import Pipeline

from surefit.certificate.certificate import extended
from surefit.certificate.views import Anatomy
from surefit.core.data import CodedTable, Feature, Record
from surefit.core.errors import InputError
from surefit.core.progress import announce
from surefit.core.words import listed, quoted
from surefit.svm import SRMSVC
from surefit.tables.columns import Column, read_column
from surefit.tables.encoder import TableEncoder
from surefit.tables.labels import Labelled, require_classes
from surefit.tables.sparse import SparseEncoder
from surefit.tables.spelling import as_text
from surefit.tables.table import Table
from surefit.tree import SRMTreeClassifier
from surefit.workflow.auto import AutoClassifier
from surefit.workflow.certified import CertifiedClassifier, DriftWatch


@dataclass(frozen=True)
class Recipe:
    """The model to fit."""

    encoder: Any = field(default_factory=TableEncoder)
    model: str = "auto"
    kernel: str = "rbf"
    method: str = "auto"
    max_leaves: int | None = None
    class_weight: str | None = None
    n_jobs: int | None = None
    all_rows: bool = False  # then the bound follows the support vectors, of which hinge has fewer

    def estimator(self, sparse: bool = False) -> Any:
        if sparse:
            if self.model == "tree":
                raise InputError("A tree cannot be fitted to a wide sparse file. Use --model svm.")
            return replace(self, encoder=SparseEncoder()).estimator()
        if self.model == "auto":
            return AutoClassifier(self.encoder, class_weight=self.class_weight, n_jobs=self.n_jobs)
        if self.model == "tree":
            learner = SRMTreeClassifier(max_leaves=self.max_leaves, class_weight=self.class_weight)
            return Pipeline([("encoder", self.encoder._with_output("coded")), ("model", learner)])
        svm = SRMSVC(
            kernel=self.kernel,
            method=self.method,
            loss="hinge" if self.all_rows else "squared_hinge",
            class_weight=self.class_weight,
            n_jobs=self.n_jobs,
        )
        return Pipeline([("encoder", self.encoder), ("model", svm)])


def fit_table(
    data: Labelled, model: CertifiedClassifier, costs: Any = None, unlabelled: Table | None = None
) -> CertifiedClassifier:
    require_classes(data.labels, data.target)
    if not data.table.columns and data.table.sparse is None:
        raise InputError(
            f"{data.table.source} has no column to learn from, besides {quoted(data.target)}."
        )
    model.fit(
        data.table,
        data.labels,
        groups=data.groups,
        by=data.subgroups,
        costs=costs,
        unlabelled=unlabelled,
    )
    model.certificate_ = extended(model.certificate_, warnings=data.warnings)
    model._origin = Record(
        rows=len(data.labels),
        source=data.table.source,
        target=data.target,
        group=data.group,
        missing=tuple(data.missing),
    )
    return model


def as_population(data: Labelled, encoder: TableEncoder) -> Table:
    """The table without its identifiers, which would repeat in a sample and pass for features."""
    require_classes(data.labels, data.target)
    columns = encoder._with_output("coded").fit(data.table).columns_
    return data.table.without(column.name for column in columns if column.kind == "unused")


def needed_columns(model: Any) -> list[Feature]:
    anatomy = Anatomy.of(model)
    if anatomy.encoder is not None:
        return anatomy.encoder._used_columns
    if anatomy.steps and isinstance(anatomy.steps[0], SparseEncoder):
        return []
    if isinstance(anatomy.learner, SRMTreeClassifier) and not anatomy.steps:
        return list(anatomy.learner._rules.features)
    first = next(
        part for part in [*anatomy.steps, anatomy.learner] if hasattr(part, "n_features_in_")
    )
    names = getattr(first, "feature_names_in_", [f"x{i}" for i in range(first.n_features_in_)])
    return [Feature(name) for name in names]


def model_input(model: Any, table: Table) -> Any:
    """The table as the model takes it. A model fitted in Python may have no encoder."""
    anatomy = Anatomy.of(model)
    if anatomy.encoder is not None or not needed_columns(model):
        return table
    features = needed_columns(model)
    by_place = features[0].name == "x0" and len(features) == len(table.columns)
    names = list(table.columns) if by_place else [table.find(f.name) for f in features]
    columns = [
        Column(name, f.kind, tuple(map(str, f.levels)), style="exact" if f.levels else "")
        for name, f in zip(names, features, strict=True)
    ]
    values = np.transpose([read_column(column, table, column.name, ()) for column in columns])
    if isinstance(anatomy.learner, SRMTreeClassifier) and not anatomy.steps:
        return CodedTable(values, tuple(features))
    for row, index in np.argwhere(np.isnan(values))[:1]:
        raise InputError(f"{table.where(row, names[index])} is empty. This model needs a value.")
    named = {feature.name: column for feature, column in zip(features, values.T, strict=True)}
    return values if features[0].name == "x0" else pa.table(named)


class Predictor:
    """Predicts a long table part by part, and watches whether the certificate applies to it."""

    def __init__(self, model: Any, keep: Sequence[str], proba: bool) -> None:
        self._model, self._keep, self._proba = model, keep, proba
        self._watch = DriftWatch(model)
        self.rows = 0

    def predict(self, part: Table) -> dict[str, list[Any]]:
        """The output's columns for these rows."""
        announce(f"Predicting: {self.rows:,} rows done")
        X, model = model_input(self._model, part), self._model
        self._watch.see(X)
        self.rows += len(part)
        results = {"prediction": model.predict(X).tolist() if len(part) else []}
        if self._proba:
            shares = model.predict_proba(X) if len(part) else np.empty((0, len(model.classes_)))
            for label, column in zip(model.classes_, shares.T, strict=True):
                results[f"probability_{label}"] = column.tolist()
        kept = [part.find(name) for name in self._keep]
        if clash := set(kept) & set(results):
            raise InputError(
                f"The output has its own column {listed(clash)}. Rename the one to keep."
            )
        return {name: as_text(part.columns[name]).to_pylist() for name in kept} | results

    def warnings(self) -> list[Record]:
        return self._watch.warnings()
