"""The Model: all that certifying, explaining, saving and exporting need of a fitted estimator."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from surefit.data.dataset import Dataset, Feature
from surefit.data.duplicates import RowHashes
from surefit.data.spelling import fold
from surefit.data.table_reader import TableReader
from surefit.model.encoder import Encoder, hides_columns
from surefit.model.links import Link
from surefit.model.rules import Flag, Interval, Predictions, RowPrediction, Rule
from surefit.model.terms import Term
from surefit.numerics.arrays import Array, Floats, rarest
from surefit.numerics.errors import DataWarning, InputError
from surefit.numerics.expression import Expression, lookup, raw_cells, refuse_export, stack, where
from surefit.numerics.formatting import listed
from surefit.numerics.saved import Saved, expect

_OUTPUTS_AT_ONCE = 2**21


class ResidualScale(Saved, ABC):
    @abstractmethod
    def __call__(self, inputs: Any, outputs: Floats) -> Floats:
        """The likely size of each row's error, from what the terms took and gave."""

    def expression(self, x: Expression, outputs: Expression) -> Expression:
        """The same, for one row. Without it, exports of ranges are refused."""
        refuse_export(self)

    def check_shapes(self, n_inputs: int) -> None:
        """As for a term."""


@dataclass(frozen=True, eq=False)
class Model(Saved):
    """rule(link(the sum of the terms' outputs on the encoded rows))."""

    encoder: Encoder
    terms: tuple[Term, ...]
    link: Link
    learnt: Array | None = None  # the classes that the link gives; None for a number
    scale: ResidualScale | None = None
    rule: Rule = Rule()

    classes: Array | None = None  # if the certifying rows had more than were learnt
    positive: Any = None  # the class that its certificate is about
    row_hashes: RowHashes | None = None
    learner: Any = None  # the estimator that made the terms, which checks their inputs
    searched: bool = False  # whether a search picked that one
    comparison: list[Any] | None = None  # its rivals in that search

    @property
    def classes_(self) -> Any:
        return self.learnt if self.classes is None else self.classes

    @property
    def labels(self) -> list[Any]:
        return [] if self.classes_ is None else self.classes_.tolist()

    @property
    def predicts_number(self) -> bool:
        return self.learnt is None

    @property
    def features(self) -> list[Feature]:
        """The columns of the user's table that it reads."""
        parts = (*self.encoder.steps, self.learner)
        first = next(part for part in parts if not hides_columns(part))
        if isinstance(first, TableReader):
            return [block.column for block in first.blocks_]
        if hasattr(first, "sparse_names"):
            return list(map(Feature, first.sparse_names()))
        if first is self.learner and self.encoder.features:
            return list(self.encoder.features)
        places = (f"x{place}" for place in range(first.n_features_in_))
        return [Feature(name) for name in getattr(first, "feature_names_in_", places)]

    @property
    def positive_class(self) -> Any:
        """The class that a rule flags or, of two, the rarer. None where there are several."""
        if isinstance(self.rule, Flag):
            return self.rule.positive
        if len(labels := self.labels) != 2:
            return None
        if self.positive in labels:
            return self.positive
        sizes = self.learner.class_sizes() if self.terms and self.learner else None
        return labels[1 if sizes is None or len(sizes) < 2 else rarest(sizes)]

    @property
    def scored_class(self) -> Any:
        """The class that the column `score` is about, or None for the predicted one."""
        return None if self.rule.hedges else self.positive_class

    @property
    def holds_rows(self) -> bool:
        """Whether training rows can be read back from its file or its exports."""
        return any(term.holds_rows for term in self.terms)

    def warn_if_it_holds_rows(self, output: str) -> None:
        if self.holds_rows:
            message = (
                f"The {output} holds training rows, as this model's support vectors. Guard it as "
                "you do the table, or fit the default model, which holds none."
            )
            warnings.warn(message, DataWarning, stacklevel=4)

    def inputs(self, X: Any) -> Any:
        X = self.encoder.transform(X)
        if self.learner is not None:
            return self.learner.read(X)
        return X if isinstance(X, Dataset) else Dataset(np.asarray(X, float), self.encoder.features)

    def outputs(self, inputs: Any) -> Floats:
        return reduce(add, (term.outputs(inputs) for term in self.terms))

    def predictions(self, X: Any, scores: bool = True) -> Predictions:
        """Under its rule. With `scores`, they hold any scores or scales that it can give."""
        said = self._predictions(X, scores or self.rule.needs_scores)
        if (stakes := self.rule.stakes(X)) is not None:
            said = replace(said, stakes=stakes)
        return (said if self.classes is None else said.among(self.labels)).under(self.rule)

    def _predictions(self, X: Any, scores: bool) -> Predictions:
        if self.learnt is None:
            outputs = self.outputs(inputs := self.inputs(X))
            scales = self.scale(inputs, outputs) if self.scale and scores else None
            return Predictions(answers=self.link(outputs)[:, 0], scales=scales)
        labels = self.learnt.tolist()
        if self.learner is not None and not scores:  # it may know a quicker way
            answers = self.learner.predict(self.encoder.transform(X))
            return Predictions(labels=labels, answers=self.learnt.searchsorted(answers))
        chances = self.probabilities(self.inputs(X))
        return Predictions(
            labels=labels, answers=chances.argmax(axis=1), scores=chances, probable=True
        )

    def probabilities(self, rows: Dataset) -> Floats:
        """Of the learnt classes. Where a row has very many outputs, rows go in batches."""
        assert self.learnt is not None
        step = max(_OUTPUTS_AT_ONCE // self.link.n_outputs(len(self.learnt)), 64)
        if len(rows) <= step:
            return self.link(self.outputs(rows))
        parts = np.split(np.arange(len(rows)), range(step, len(rows), step))
        return np.concatenate([self.probabilities(rows.take(part)) for part in parts])

    def predict(self, X: Any) -> Array:
        said = self.predictions(X, scores=False)
        return said.answers if self.predicts_number else self.classes_[said.answers]

    def predict_proba(self, X: Any) -> Floats:
        return np.maximum(self.predictions(X).scores, 0)

    def cells(self) -> Expression:
        """One row of its `features`, for `expression`."""
        reader = self.encoder.reader
        return raw_cells(self.features, list(reader.missing) if reader else [])

    def expression(self, cells: Expression) -> dict[str, Expression]:
        """The outputs: `prediction` and, as they apply, `score`, `set`, `low` and `high`."""
        if not self.rule.has_expression():
            refuse_export(self.rule)
        said = self._row_prediction(self.encoder.expression(cells))
        said = self.rule.expression(replace(said, cell=partial(self._cell, cells)))
        if self.learnt is None:
            ends = {} if said.ends is None else {"low": said.ends[0], "high": said.ends[1]}
            return {"prediction": said.answer, **ends}
        labels, place = np.array(said.labels), said.answer
        if said.answered is not None:
            labels, place = np.array([*said.labels, None]), where(said.answered, place, len(labels))
        scored = self.scored_class
        score = said.scores[said.answer if scored is None else said.labels.index(scored)]
        if len(self.learnt) < len(said.labels):  # a class that was never learnt has -inf
            score = score.clip(0)
        return {
            "prediction": lookup(
                labels if labels.dtype.kind in "bif" else labels.astype("O"), place
            ),
            "score": score,
            **({} if said.members is None else {"set": said.members}),
        }

    def _cell(self, cells: Expression, name: str) -> Expression:
        for place, feature in enumerate(self.features):
            if fold(feature.name) == fold(name) and feature.kind == "number":
                return cells[place]
        raise InputError(
            f"The rule reads {listed([name])}, and an export has only the model's own numeric "
            "columns. Predict with surefit, or fit with that column."
        )

    def _row_prediction(self, x: Expression) -> RowPrediction:
        try:
            outputs = reduce(add, (term.expression(x) for term in self.terms))
        except InputError:
            if not (texts := [each.name for each in self.features if each.kind == "text"]):
                raise
            raise InputError(
                f"The model reads the free text in {listed(texts)}, which an export cannot. "
                "Predict with surefit, or fit again with those columns left out or as categories."
            ) from None
        values = self.link.expression(outputs)
        if self.learnt is None:
            if self.scale and isinstance(self.rule, Interval):
                return RowPrediction([], values[0], scale=self.scale.expression(x, outputs))
            return RowPrediction([], values[0])
        if (learnt := self.learnt.tolist()) != self.labels:
            values = stack(values[learnt.index(k)] if k in learnt else -np.inf for k in self.labels)
        errors = np.zeros(outputs.shape) + sum(term.rounding() for term in self.terms)
        rounding = self.link.rounding(errors)
        return RowPrediction(self.labels, values.argmax(), values, rounding=rounding)

    def check(self) -> None:
        for classes in (self.learnt, self.classes):
            labels = [0] if classes is None else classes.tolist()
            expect(labels and labels == sorted(set(labels)), "labels")
        expect(self.learnt is None or set(self.learnt) <= set(self.labels), "labels")
        self.rule.check_labels(self.labels)
        width = len(self.encoder.features) or self.learner.n_features_in_
        n_outputs = self.link.n_outputs(1 if self.learnt is None else len(self.learnt))
        for term in self.terms:
            term.check_shapes(width, n_outputs)
        if self.scale:
            self.scale.check_shapes(width)


class Fitted(ABC):
    """An estimator of ours, which can give what it has fitted as a Model."""

    @property
    @abstractmethod
    def model_(self) -> Model: ...
