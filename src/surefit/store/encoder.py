"""Encoders in a model file: the schema that new tables are read by."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from msgspec import Meta

from surefit.data import columns, vocabulary
from surefit.data.blocks import KINDS, Block
from surefit.data.encoder import TableEncoder
from surefit.data.sparse import SparseEncoder
from surefit.numerics.results import freeze
from surefit.store.certificate import Notice
from surefit.store.schema import Count, Model, Schema, State, array, expect


class Column(Schema):
    name: str
    kind: Literal["number", "date", "category", "text", "unused"]
    levels: tuple[str, ...]
    unit: str
    style: str
    has_rare_levels: bool
    note: str
    edition: Literal[2] | None = None
    extent: tuple[float, float] | None = None
    zoned: bool | None = None
    header: str | None = None


class Vocabulary(Schema):
    words: tuple[str, ...]
    pairs: np.ndarray
    groups: tuple[str, ...]
    rarity: np.ndarray

    def build(self) -> vocabulary.Vocabulary:
        array(self.pairs, "i", (None,), "vocabulary")
        expect(array(self.rarity, "f", (None,), "vocabulary").max(initial=1) < 100, "vocabulary")
        return vocabulary.Vocabulary(**self.fields())


class Scale(Schema):
    centre: float
    spread: Annotated[float, Meta(gt=0)]
    missing: Count
    tame: tuple[float, float] | None = None
    common: tuple[int, ...] | None = None
    vocabulary: Vocabulary | None = None

    @classmethod
    def of(cls, source: Block) -> Self:
        scale = super().of(source)
        scale.vocabulary = Vocabulary.of(source.vocabulary) if source.vocabulary else None
        return scale

    def build(self, column: columns.Column) -> Block:
        fields = self.fields()
        fields["vocabulary"] = self.vocabulary and self.vocabulary.build()
        return KINDS[column.kind](column, **fields)


class Encoder(Model, tag="encoder"):
    holds = TableEncoder
    released_parameters = "categorical dates decimal include missing numeric output"

    parameters: State
    columns: list[Column]
    scales: list[Scale]
    warnings: list[Notice]

    @classmethod
    def of(cls, source: Any) -> Self:
        return cls(
            columns=[Column.of(column) for column in source.columns_],
            scales=[Scale.of(block) for block in source.blocks_],
            warnings=list(source.notices_),
            **cls.parameters_of(source),
        )

    def build(self) -> TableEncoder:
        encoder = self.construct()
        encoder.check_parameters()
        encoder.columns_ = tuple(columns.Column(**column.fields()) for column in self.columns)
        used = [column for column in encoder.columns_ if column.kind != "unused"]
        expect(0 < len(used) == len({column.name for column in used}), "columns")
        expect(all(column.kind == "category" or not column.levels for column in used), "columns")
        expect(encoder.output == "worded" or all(c.kind != "text" for c in used), "columns")
        scales = zip(used, self.scales, strict=True)
        encoder.blocks_ = tuple(scale.build(column) for column, scale in scales)
        encoder.notices_ = freeze(self.warnings)
        return encoder


class Sparse(Model, tag="sparse_encoder"):
    holds = SparseEncoder

    indices: np.ndarray
    scales: np.ndarray
    names: tuple[str, ...] | None = None

    @classmethod
    def of(cls, source: SparseEncoder) -> Self:
        return cls(source.indices_, source.scales_, source.names_)

    def build(self) -> SparseEncoder:
        encoder = SparseEncoder()
        encoder.indices_ = array(self.indices, "i", (None,), "indices")
        encoder.scales_ = array(self.scales, "f", self.indices.shape, "scales")
        encoder.names_ = self.names
        expect(self.names is None or len(self.names) == len(self.indices), "names")
        expect(self.scales.min() > 0 and np.all(np.diff(self.indices, prepend=-1) > 0), "indices")
        return encoder
