"""Reads a raw table by a known schema. It needs no scikit-learn, which is slow to import."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from surefit.data.blocks import Block, count_readings
from surefit.data.columns import Column, read_column, read_words, source_of
from surefit.data.dataset import Dataset
from surefit.data.dates import ORDERS
from surefit.data.records import read_record
from surefit.data.sparse import as_columns
from surefit.data.table import as_table
from surefit.data.vocabulary import Passages
from surefit.data.words import Words
from surefit.numerics import parameters
from surefit.numerics.arrays import Floats, Indices
from surefit.numerics.errors import MAX_CELLS, InputError
from surefit.numerics.expression import Expression, concatenate
from surefit.numerics.formatting import listed
from surefit.numerics.saved import expect


class TableReader:
    """A fitted `TableEncoder`, without the means to fit."""

    columns_: tuple[Column, ...]
    blocks_: tuple[Block, ...]

    def __init__(
        self,
        *,
        output: str = "scaled",
        categorical: Sequence[str] = (),
        numeric: Sequence[str] = (),
        include: Sequence[str] = (),
        missing: Sequence[str] = (),
        decimal: str | None = None,
        dates: str | None = None,
        text: Sequence[str] = (),
    ) -> None:
        self.output = output
        self.categorical = categorical
        self.numeric = numeric
        self.include = include
        self.missing = missing
        self.decimal = decimal
        self.dates = dates
        self.text = text

    def transform(self, X: Any) -> Any:
        return self.encode(self.read(X))

    def read(self, X: Any) -> Dataset:
        """The columns in use, as numbers."""
        columns = [block.column for block in self.blocks_]
        if type(X) is dict:
            marks = tuple(self.missing), self.decimal, self.dates
            if (row := read_record(X, columns, *marks)) is not None:
                return self._coded(row, {})
        trained = [column.name for column in self.given_columns]
        table = as_columns(as_table(X), trained)
        if isinstance(X, np.ndarray) and X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but TableEncoder is expecting "
                f"{self.n_features_in_} features as input. Give the training table's columns."
            )
        if isinstance(X, np.ndarray):  # it has no names, so its columns go by place
            table = replace(table, columns=dict(zip(trained, table.columns.values(), strict=True)))
        found = {name: table.match(name) for name in map(source_of, columns)}
        claims = Counter([*trained, *(new for old, new in found.items() if new != old)])
        names = [found[source_of(column)] for column in columns]
        if absent := [k for k, new in found.items() if new != k and (not new or claims[new] > 1)]:
            raise InputError(
                f"The model needs {listed(absent)}, which {table.source} does not have. "
                + table.list_columns()
            )
        values = np.empty((len(table), len(names)), order="F")
        words = {}
        for index, (column, name) in enumerate(zip(columns, names, strict=True)):
            if column.kind == "text":
                words[column.name] = read_words(table, str(name), self.missing)
                values[:, index] = words[column.name].keys
                continue
            style = self.dates if column.kind == "date" else self.decimal
            values[:, index] = read_column(column, table, str(name), self.missing, style)
        return self._coded(values, words)

    def sources(self) -> Indices:
        sizes = [1 if self.output != "scaled" else len(block.names()) for block in self.blocks_]
        return np.repeat(np.arange(len(sizes)), sizes)

    @property
    def given_columns(self) -> list[Column]:
        """One for each column of the training table."""
        return [column for column in self.columns_ if column.part_of is None]

    @property
    def n_features_in_(self) -> int:
        return len(self.given_columns)

    def check(self) -> None:
        self.check_parameters()
        used = [column for column in self.columns_ if column.kind != "unused"]
        expect([block.column for block in self.blocks_] == used, "columns")
        expect({c.part_of for c in used} <= {None, *(c.name for c in used)}, "columns")
        expect(0 < len(used) == len({column.name for column in used}), "columns")
        expect(all(column.kind == "category" or not column.levels for column in used), "columns")
        expect(all(isinstance(level, str) for c in used for level in c.levels), "columns")
        expect(self.output == "worded" or all(c.kind != "text" for c in used), "columns")

    def check_parameters(self) -> None:
        parameters.require_choice("output", self.output, ("scaled", "coded", "worded"))
        parameters.require(self.decimal in (None, ".", ","), "decimal", self.decimal, "'.' or ','")
        parameters.require(self.dates in (None, *ORDERS), "dates", self.dates, "'dmy' or 'mdy'")
        for name in ("categorical", "numeric", "include", "missing", "text"):
            given = getattr(self, name)
            valid = not isinstance(given, str) and all(isinstance(text, str) for text in given)
            parameters.require(valid, name, given, "a list of text")
        if both := set(self.text) & {*self.categorical, *self.numeric}:
            raise InputError(f"Two types are given for {listed(sorted(both))}. Keep one of them.")

    def _coded(self, values: Floats, words: dict[str, Words]) -> Dataset:
        features = tuple(block.feature() for block in self.blocks_)
        texts = {
            index: Passages(words[block.column.name], block.vocabulary)
            for index, block in enumerate(self.blocks_)
            if block.vocabulary
        }
        return Dataset(values, features, self.n_features_in_ * count_readings(), texts)

    def encode(self, table: Dataset) -> Floats | Dataset:
        if self.output != "scaled":
            return table
        rows, width = len(table), len(self.sources())
        if width * rows > MAX_CELLS:
            raise InputError(
                f"Encoded, the table would hold {rows:,} rows of {width:,} values, over the "
                f"limit of {MAX_CELLS:,}. Choose a tree, or leave out some columns."
            )
        encoded, start = np.empty((rows, width)), 0
        for block, cells in zip(self.blocks_, table.values.T, strict=True):
            outputs = np.transpose(block.scaled(cells))
            encoded[:, start : start + outputs.shape[1]] = outputs
            start += outputs.shape[1]
        return encoded

    def expression(self, cells: Expression) -> Expression:
        """As `encode`."""
        if self.output != "scaled":
            return cells
        return concatenate(block.expression(cells[k]) for k, block in enumerate(self.blocks_))
