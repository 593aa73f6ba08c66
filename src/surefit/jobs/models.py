"""Opens a saved model, and hands it a table in the form that it takes."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.base import is_classifier, is_regressor

from surefit.certificate.views import Anatomy
from surefit.data.columns import Column, read_column
from surefit.data.dataset import Dataset, Feature
from surefit.data.sparse import SparseEncoder
from surefit.data.table import Table
from surefit.export.sql import as_expression
from surefit.jobs.requests import Reading
from surefit.learners.tree import SRMTreeClassifier
from surefit.numerics.errors import InputError
from surefit.report.effects import effects_of
from surefit.report.summary import Summary
from surefit.store import load
from surefit.workflow.splitting import Blank


def load_model(path: Path, reading: Reading | None = None) -> Any:
    model = load(path)
    if not (is_classifier(model) or is_regressor(model)):
        raise InputError(f"{path} holds an encoder, not a model. Save a fitted model instead.")
    if reading:
        reading.apply_to(Anatomy.of(model).encoder)
    return model


def needed_columns(model: Any) -> list[Feature]:
    anatomy = Anatomy.of(model)
    if anatomy.encoder is not None:
        return [block.column for block in anatomy.encoder.blocks_]
    if anatomy.steps and isinstance(anatomy.steps[0], SparseEncoder):
        return []
    if isinstance(anatomy.learner, SRMTreeClassifier) and not anatomy.steps:
        return list(anatomy.learner.predictor_.features)
    first = next(part for part in [*anatomy.steps, anatomy.learner] if not isinstance(part, Blank))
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
        return Dataset(values, tuple(features))
    for row, index in np.argwhere(np.isnan(values))[:1]:
        raise InputError(f"{table.where(row, names[index])} is empty. This model needs a value.")
    named = {feature.name: column for feature, column in zip(features, values.T, strict=True)}
    return values if features[0].name == "x0" else pa.table(named)


def described(model: Any, file: bytes, table: Table, **data: Any) -> Summary:
    """With all that the report tells of a model: its file's hash, and its effects on these rows."""
    digest, effects = hashlib.sha256(file).hexdigest(), effects_of(model, table)
    return replace(Summary.of(model, **data), model_hash=digest, effects=effects)


def exported(model: Any, form: str) -> str:
    anatomy = Anatomy.of(model)
    if not isinstance(tree := anatomy.learner, SRMTreeClassifier):
        raise InputError("Only a tree can be exported. Fit one with --model tree.")
    forms = {"text": tree.export_text, "dot": tree.export_dot, "svg": tree.export_svg}
    return as_expression(model) if form == "sql" else forms[form]()
