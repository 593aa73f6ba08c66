"""A span machine in a model file."""

from typing import Any, Self, TypedDict

import numpy as np

from surefit.data import dataset
from surefit.learners.span import (
    SpanClassifier,
    SpanRegressor,
    kernel,
    link,
    machine,
    partition_tree,
    texts,
    warping,
)
from surefit.numerics import arrays
from surefit.store.encoder import Encoder
from surefit.store.schema import (
    Classifier,
    Count,
    Estimator,
    RowHashes,
    Schema,
    Share,
    Size,
    array,
    expect,
)
from surefit.store.tree import Feature

Step = TypedDict("Step", {"step": Count, "score": float, "ridge": Size})


def _singles(values: arrays.Array, shape: tuple[int | None, ...], what: str) -> arrays.Array:
    expect(np.abs(array(values, "f", shape, what)).max(initial=0) < 1e20, what)
    return values.astype(np.float32)


class Axis(Schema):
    column: Count
    knots: np.ndarray
    values: np.ndarray
    gap: float
    nominal: bool
    period: Size

    def build(self, n_columns: int) -> warping.Axis:
        knots = array(self.knots, "f", (None,), "knots")
        _singles(np.append(self.values, self.gap), (len(knots) + 1,), "axes")
        expect(self.column < n_columns and len(knots) and np.all(knots[1:] > knots[:-1]), "axes")
        return warping.Axis(**self.fields())


class PartitionTree(Schema):
    axes: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray

    def build(self, n_axes: int) -> partition_tree.PartitionTree:
        size = len(array(self.axes, "i", (None,), "walls"))
        children = array(self.children, "i", (size, 2), "walls")
        expect(np.all((self.axes >= 0) & (self.axes < n_axes)), "walls")
        every = [*range(-size - 1, 0), *range(1, size)] if size else []
        expect(np.array_equal(np.sort(children, axis=None), every), "walls")
        return partition_tree.PartitionTree(
            self.axes, _singles(self.thresholds, (size,), "walls"), children
        )


class Layer(Schema):
    linear: np.ndarray
    quadratic: np.ndarray
    detail: Size
    walls: PartitionTree
    starts: np.ndarray
    members: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def of(cls, source: machine.Layer) -> Self:
        weights = source.kernel.linear, source.kernel.quadratic, source.kernel.detail
        cells = PartitionTree.of(source.walls), source.starts, source.members
        return cls(*weights, *cells, source.coefficients)

    def build(self, nominal: arrays.Array, n_vectors: int, n_outputs: int) -> machine.Layer:
        """Compiled code trusts these shapes."""
        for weights in (self.linear, self.quadratic):
            expect(_singles(weights, nominal.shape, "kernel").min() >= 0, "kernel")
        expect(self.detail < 1e6, "kernel")
        parted, members = self.walls.build(len(nominal)), array(self.members, "i", (None,), "cells")
        starts = array(self.starts, "i", (len(parted.axes) + 2,), "cells")
        expect(starts[0] == 0 <= np.diff(starts).min() and starts[-1] == len(members), "cells")
        expect(0 <= members.min() <= members.max() < n_vectors, "cells")
        coefficients = _singles(self.coefficients, (len(members), n_outputs), "coefficients")
        own = kernel.Kernel(nominal, self.linear, self.quadratic, self.detail)
        return machine.Layer(own, parted, starts, members, coefficients)


class Machine(Schema, tag="kernel"):
    features: list[Feature]
    axes: list[Axis]
    vectors: np.ndarray
    layers: list[Layer]
    ridge: Size

    @classmethod
    def of(cls, source: machine.Machine) -> Self:
        features, layers = list(map(Feature.of, source.features)), map(Layer.of, source.layers)
        parts = list(map(Axis.of, source.axes)), source.vectors, list(layers)
        return cls(features, *parts, source.ridge)

    def build(self, n_outputs: int) -> machine.Machine:
        expect(self.axes and self.layers, "machine")
        features = tuple(dataset.Feature(**feature.fields()) for feature in self.features)
        built = tuple(axis.build(len(features)) for axis in self.axes)
        vectors = _singles(self.vectors, (None, len(built)), "vectors")
        nominal = np.array([axis.nominal for axis in built])
        layers = tuple(layer.build(nominal, len(vectors), n_outputs) for layer in self.layers)
        return machine.Machine(features, built, vectors, layers, self.ridge)


class TextMachine(Schema, tag="text"):
    features: list[Feature]
    weights: np.ndarray
    ridge: Size
    directions: np.ndarray
    kernel: Machine | None
    mix: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, source: texts.TextMachine) -> Self:
        own = super().of(source)
        own.features = list(map(Feature.of, source.features))
        own.kernel = Machine.of(source.kernel) if source.kernel else None
        return own

    def build(self, n_outputs: int) -> texts.TextMachine:
        fields = self.fields()
        fields["features"] = tuple(dataset.Feature(**each.fields()) for each in self.features)
        fields["weights"] = _singles(self.weights, (None, n_outputs), "words")
        n_scores = _singles(self.directions, (n_outputs, None), "words").shape[1]
        _singles(self.mix, (2 if self.kernel else 1,), "words")
        _singles(self.shares, (len(self.features),), "words")
        if self.kernel:
            expect(len(self.kernel.features) == len(self.features) + n_scores, "words")
            fields["kernel"] = self.kernel.build(n_outputs)
        return texts.TextMachine(**fields)


def _scorer(source: Any) -> Machine | TextMachine:
    return (TextMachine if isinstance(source, texts.TextMachine) else Machine).of(source)


class Link(Schema):
    shares: np.ndarray
    widths: np.ndarray
    power: Size
    offsets: np.ndarray
    mixing: np.ndarray

    def build(self, n_classes: int) -> link.Link:
        for values in (self.shares, self.widths, self.offsets):
            _singles(values, (n_classes,), "probabilities")
        _singles(self.mixing, (1 if n_classes == 2 else n_classes, n_classes), "probabilities")
        expect(self.widths.min() > 0 and self.power < 1e3, "probabilities")
        return link.Link(**self.fields())


class Span(Classifier, tag="span"):
    holds, since = SpanClassifier, 2
    released_parameters = "class_weight n_jobs"

    encoder: Encoder | None
    machine: Machine | TextMachine
    link: Link
    left_out_error: Share
    selection: list[Step]

    @classmethod
    def of(cls, source: SpanClassifier) -> Self:
        return cls(
            encoder=Encoder.of(source.encoder_) if source.encoder_ else None,
            machine=_scorer(source.predictor_.machine),
            link=Link.of(source.predictor_.link),
            left_out_error=source.left_out_error_,
            selection=source.selection_,  # type: ignore[arg-type]
            **cls.basics(source),
        )

    def build(self) -> SpanClassifier:
        model = super().build()
        n_classes = len(model.classes_)
        built = self.machine.build(1 if n_classes == 2 else n_classes)
        _attach(self.encoder, model, built)
        model.predictor_ = machine.Chances(built, self.link.build(n_classes))
        model.left_out_error_, model.selection_ = self.left_out_error, self.selection
        return model


class SpanAmounts(Estimator, tag="span_regressor"):
    holds, since = SpanRegressor, 2
    released_parameters = "n_jobs"

    encoder: Encoder | None
    machine: Machine | TextMachine
    doubt: Machine
    centre: float
    unit: Size
    lowest: float
    typical: Size
    left_out_errors: tuple[Size, Size]
    selection: list[Step]
    footprint: RowHashes

    @classmethod
    def of(cls, source: SpanRegressor) -> Self:
        own = source.predictor_
        return cls(
            encoder=Encoder.of(source.encoder_) if source.encoder_ else None,
            machine=_scorer(own.machine),
            doubt=Machine.of(own.doubt),
            centre=own.centre,
            unit=own.unit,
            lowest=own.lowest,
            typical=own.typical,
            left_out_errors=(source.left_out_rmse_, source.left_out_mae_),
            selection=source.selection_,  # type: ignore[arg-type]
            footprint=RowHashes.of(source.row_hashes_),  # type: ignore[arg-type]
            **cls.basics(source),
        )

    def build(self) -> SpanRegressor:
        model, built, doubt = super().build(), self.machine.build(1), self.doubt.build(1)
        _attach(self.encoder, model, built)
        expect(doubt.features[:-1] == built.features and self.typical > 0, "scales")
        amounts = self.centre, self.unit, self.lowest
        model.predictor_ = machine.Amounts(built, *amounts, doubt, self.typical)
        model.left_out_rmse_, model.left_out_mae_ = self.left_out_errors
        model.selection_, model.row_hashes_ = self.selection, self.footprint.build()
        return model


def _attach(encoder: Encoder | None, model: Any, built: machine.Scorer) -> None:
    model.encoder_ = encoder and encoder.build()
    n_columns = len(model.encoder_.blocks_) if model.encoder_ else model.n_features_in_
    expect(len(built.features) == n_columns, "columns")
