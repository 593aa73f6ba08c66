"""Looks inside models and tables of any make, without depending on their libraries."""

import hashlib
import warnings
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np

from surefit.core.data import Array, CodedTable, Feature, Floats
from surefit.core.errors import DataWarning
from surefit.core.rows import comparable


@dataclass(frozen=True)
class Anatomy:
    """A fitted model as its transformers and the learner that follows them."""

    steps: list[Any]
    learner: Any
    chosen: bool = False  # whether a search picked it
    resampled: bool = False  # whether a step may have changed the rows that the learner saw

    @classmethod
    def of(cls, model: Any) -> "Anatomy":
        if hasattr(model, "certificate_") and hasattr(model, "estimator_"):
            return cls.of(model.estimator_)
        if hasattr(model, "best_estimator_"):
            inner = cls.of(model.best_estimator_)
            return cls(inner.steps, inner.learner, True, inner.resampled)
        if isinstance(getattr(model, "steps", None), list):
            *before, last = (step for _, step in model.steps)
            inner = cls.of(last)
            steps = [step for step in before if hasattr(step, "transform")]
            samplers = any(hasattr(step, "fit_resample") for step in before)
            return cls(
                steps + inner.steps, inner.learner, inner.chosen, inner.resampled or samplers
            )
        return cls([], model)

    @property
    def encoder(self) -> Any:
        """The TableEncoder in front, if there is one."""
        return self.steps[0] if self.steps and hasattr(self.steps[0], "_used_columns") else None

    def columns(self, X: Any) -> CodedTable | None:
        """The user's own columns, as numbers."""
        if self.encoder is None:
            return None if hasattr(X, "tocsr") else as_coded(X)
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            return self.encoder._read(X)

    def transform(self, X: Any) -> Any:
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            for step in self.steps:
                X = step.transform(X)
        return X

    def seen(self, X: Any) -> Floats | None:
        """The rows as the learner tells them apart: without the columns that were left out."""
        table = as_coded(self.transform(X))
        return None if table is None else table.values


def text_code(text: Any) -> float:
    """A number that stands for a text in any table and any process."""
    raw = str(text).encode(errors="replace")
    return float(int.from_bytes(hashlib.blake2b(raw, digest_size=5).digest(), "little"))


def text_codes(values: Array) -> Floats:
    texts = values.tolist()
    codes = {text: text_code(text) for text in dict.fromkeys(map(str, texts))}
    return np.array([codes[str(text)] for text in texts], dtype=np.float64)


def as_coded(X: Any) -> CodedTable | None:
    """Any table as numbers, or None if X is no table."""
    if isinstance(X, CodedTable):
        return X
    if hasattr(X, "tocsr"):
        return CodedTable(comparable(X), (Feature("hash"), Feature("hash")))
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        named = {str(name): frame.get_column(name).to_numpy() for name in frame.columns}
    else:
        try:
            array = np.asarray(X)
        except (ValueError, TypeError):
            return None
        if array.ndim == 0 or array.size == 0:
            return None
        array = array.reshape(len(array), -1)
        if array.dtype.kind in "fiub":
            features = tuple(Feature(f"x{index}") for index in range(array.shape[1]))
            return CodedTable(array.astype(np.float64, copy=False), features)
        named = {f"x{index}": values for index, values in enumerate(array.T)}
    coded = [_as_numbers(name, values) for name, values in named.items()]
    return CodedTable(np.array([values for _, values in coded]).T, tuple(f for f, _ in coded))


def _as_numbers(name: str, values: Array) -> tuple[Feature, Floats]:
    try:
        return Feature(name), values.astype(np.float64)
    except (ValueError, TypeError):
        return Feature(name, "category"), text_codes(values)
