"""Looks inside models of any make. Ours say what they hold; others are probed by convention."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from surefit.certificate.certificate import Certificate
from surefit.certificate.drift import Profile
from surefit.certificate.goals import Rule
from surefit.certificate.ranges import RangeRule
from surefit.data.dataset import Dataset
from surefit.data.duplicates import RowHashes
from surefit.data.frames import as_coded
from surefit.data.untyped import RawColumn, plain_columns
from surefit.learners.base import Described, Reader, Step
from surefit.numerics.arrays import Floats
from surefit.numerics.errors import DataWarning
from surefit.numerics.results import Record


class Wrapper(ABC):
    """One of our estimators that answers through a fitted model inside it."""

    @abstractmethod
    def anatomy(self) -> "Anatomy": ...


def pipeline_parts(model: Any) -> tuple[list[Any], Any, bool]:
    """The transformers of any pipeline, what ends it, and whether a step resamples the rows."""
    if not isinstance(getattr(model, "steps", None), list):
        return [], model, False
    *before, last = (step for _, step in model.steps)
    steps, last, resampled = pipeline_parts(last)
    resampled |= any(hasattr(step, "fit_resample") for step in before)
    return [step for step in before if hasattr(step, "transform")] + steps, last, resampled


@dataclass(frozen=True)
class Anatomy:
    """A fitted model as its transformers, the learner that follows them, and what it remembers."""

    steps: list[Any]
    learner: Any
    chosen: bool = False  # whether a search picked it
    resampled: bool = False  # whether a step may have changed the rows that the learner saw
    footprint: RowHashes | None = None
    comparison: list[dict[str, Any]] | None = None
    certificate: Certificate | None = None
    profile: Profile | None = None
    score_profile: Profile | None = None
    origin: Record = field(default_factory=Record)
    repeats: str = "check"
    rule: Rule | None = None
    ranges: RangeRule | None = None  # the rule of a certified regressor
    read_targets: Callable[[Any], Any] = np.asarray  # as its `fit` does

    @classmethod
    def of(cls, model: Any) -> "Anatomy":
        if isinstance(model, Wrapper):
            return model.anatomy()
        if isinstance(model, Described):
            return cls(
                [model.encoder_] if model.encoder_ else [], model, footprint=model.row_hashes_
            )
        if hasattr(model, "best_estimator_"):  # another library's search
            best = cls.of(model.best_estimator_)
            return replace(best, chosen=True, certificate=None, footprint=best.spent)
        steps, last, resampled = pipeline_parts(model)
        if last is model:
            return cls([], model)
        inner = cls.of(last)  # its certificate, if it has one, is not about these steps
        steps, resampled = steps + inner.steps, resampled or inner.resampled
        return cls(steps, inner.learner, inner.chosen, resampled, inner.spent, inner.comparison)

    @property
    def spent(self) -> RowHashes | None:
        """The footprint, counting the rows that chose a goal's rule as training rows."""
        if (own := self.footprint) and self.certificate and self.certificate.goal:
            return replace(own, keys=np.append(own.keys, own.held_out_keys))
        return own

    @property
    def encoder(self) -> Any:
        """The TableEncoder in front, if there is one."""
        return self.steps[0] if self.steps and isinstance(self.steps[0], Reader) else None

    def columns(self, X: Any) -> Dataset | None:
        """The user's own columns, as numbers."""
        if self.encoder is None:
            return None if hasattr(X, "tocsr") else as_coded(X)
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            return self.encoder.read(X)

    def raw_columns(self, X: Any) -> list[RawColumn]:
        """All of the user's columns, also those that this model does not read."""
        if self.encoder is None:
            return plain_columns(X)
        used = {block.column.name.casefold() for block in self.encoder.blocks_}
        return [replace(c, used=c.name.casefold() in used) for c in self.encoder.raw_columns(X)]

    def transform(self, X: Any) -> Any:
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            for step in self.steps:
                X = step.transform(X)
        return X

    def seen(self, X: Any) -> Floats | None:
        """The rows as the learner tells them apart: without the columns that were left out."""
        table = as_coded(self.transform(X))
        return None if table is None else table.values


def choices_are_counted(steps: list[Any]) -> bool:
    return all(isinstance(step, Step) and step.choices_are_counted() for step in steps)
