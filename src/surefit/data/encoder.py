"""TableEncoder: raw columns in, a learner's numbers out."""

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from surefit.data.blocks import KINDS, MOST_ONE_HOT, Block, count_readings
from surefit.data.columns import DURATIONS, Column, read_column, read_words, source_of
from surefit.data.dataset import Dataset, Variable
from surefit.data.dates import ORDERS
from surefit.data.frames import has_names
from surefit.data.inference import Inference
from surefit.data.sparse import as_columns
from surefit.data.steps import Step
from surefit.data.table import Table, as_table
from surefit.data.untyped import plain_variables, typed_variables
from surefit.data.vocabulary import Passages
from surefit.data.words import Words
from surefit.numerics import parameters
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.errors import MAX_CELLS, InputError
from surefit.numerics.expression import Expression, concatenate
from surefit.numerics.formatting import listed
from surefit.numerics.results import Finding
from surefit.numerics.saved import expect


class TableEncoder(Step):
    """Learns each column's type, and encodes a pandas, polars or pyarrow table by it.

    Columns are found by name. Constant columns, names and identifiers are left out. Categories
    and words of under 5 rows are pooled, and not kept.

    Parameters
    ----------
    output : {"scaled", "coded", "worded"}
        "scaled" suits an SVM: numbers are standardised, categories are one-hot, and a missing
        value becomes the mean, with a column that marks it. "coded" suits `SRMTreeClassifier`:
        numbers, categories and gaps stay as they are. "worded" suits the span machine: it is
        "coded" with free text, which the other two leave out.
    categorical, numeric, text : sequence of str
        Columns to read as that type, whatever they look like.
    include : sequence of str
        Columns to keep although they look like identifiers.
    missing : sequence of str
        More spellings of a missing value, such as "-999".
    decimal : {".", ","} or None
    dates : {"dmy", "mdy"} or None
        The decimal mark, and the order of day and month, where the cells leave them in doubt.

    Attributes
    ----------
    columns_ : tuple
        Each column's `name`, `kind` ("number", "category", "date", "text" or "unused") and
        `levels`. A column that mixes numbers with words or units is followed by a category of its
        cells' kinds, whose `part_of` names it.
    warnings_ : tuple
        A `code` and a `message` for each decision that the user should know of.
    """

    columns_: tuple[Column, ...]
    blocks_: tuple[Block, ...]
    notices_: tuple[Finding, ...]  # the warnings that hold for either output
    feature_names_in_: Array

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

    def fit(self, X: Any, y: Any = None) -> Self:
        self._learn(X)
        return self

    def fit_on_part(self, X: Any, rows: Indices) -> int:
        self._learn(X)
        named = {c.name: c for c in self.columns_ if c.note not in ("", "constant", "empty")}
        whole, warnings = self.given_columns, self.notices_
        self._learn(X, rows, settled=named)
        for ours, theirs in zip(self.given_columns, whole, strict=True):
            alike = ours.kind == theirs.kind and ours.kind in ("number", "date")
            if alike and ours.style[:1] != theirs.style[:1] and ours.style not in DURATIONS:
                raise InputError(
                    f"With no hold-out, a few rows must show how to read {listed([ours.name])}, "
                    f"and they do not. Pass {argument('decimal')} or {argument('dates')}."
                )
        # The other rows may hold more levels, which training will see. That only words a warning.
        sizes = {c.name: len(c.levels) + c.has_rare_levels for c in whole}
        self.columns_ = tuple(
            replace(c, has_rare_levels=True) if 0 < len(c.levels) < sizes.get(c.name, 0) else c
            for c in self.columns_
        )
        used = (column for column in self.columns_ if column.kind != "unused")
        self.blocks_ = tuple(replace(b, column=c) for b, c in zip(self.blocks_, used, strict=True))
        self.notices_ = warnings
        return len(named)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return self.encode(self._learn(X))

    def transform(self, X: Any) -> Any:
        return self.encode(self.read(X))

    def read(self, X: Any) -> Dataset:
        """The columns in use, as numbers."""
        check_is_fitted(self)
        trained = [column.name for column in self.given_columns]
        table = as_columns(as_table(X), trained)
        if isinstance(X, np.ndarray) and X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but TableEncoder is expecting "
                f"{self.n_features_in_} features as input. Give the training table's columns."
            )
        if isinstance(X, np.ndarray):  # it has no names, so its columns go by place
            table = replace(table, columns=dict(zip(trained, table.columns.values(), strict=True)))
        columns = [block.column for block in self.blocks_]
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

    @property
    def warnings_(self) -> tuple[Finding, ...]:
        crowded = [b for b in self.blocks_ if b.common and self.output == "scaled"]
        return self.notices_ + tuple(
            Finding(
                "many_categories",
                f"Column {listed([block.column.name])} has very many categories. The model knows "
                f"the {MOST_ONE_HOT} most frequent, and treats the rest alike.",
            )
            for block in crowded
        )

    def variables(self, X: Any) -> list[Variable]:
        """Every column, typed afresh from these rows. It needs no fit."""
        self.check_parameters()
        table = as_columns(as_table(X))
        if table.sparse is not None:
            return plain_variables(table.sparse)
        return typed_variables(self._inference(table, lambda name: table.match(name) or name))

    def _inference(self, table: Table, find: Callable[[str], str]) -> Inference:
        lists = self.categorical, self.numeric, self.include, self.text
        categorical, numeric, include, text = (set(map(find, names)) for names in lists)
        marks = self.missing, self.decimal, self.dates
        return Inference(
            table, categorical, numeric, include, *marks, text, self.output == "worded"
        )

    def choices_are_counted(self) -> bool:
        return self.output == "coded"

    def with_output(self, output: str) -> Self:
        return copy.copy(self).set_params(output=output)

    def sources(self) -> Indices:
        sizes = [1 if self.output != "scaled" else len(block.names()) for block in self.blocks_]
        return np.repeat(np.arange(len(sizes)), sizes)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        own = [column.name for column in self.given_columns]
        given = own if input_features is None else list(map(str, input_features))
        if hasattr(self, "feature_names_in_") and given != own:
            raise InputError(f"input_features is not equal to feature_names_in_, {listed(own)}.")
        if len(given) != len(own):
            raise InputError(f"input_features should have length equal to {len(own)}.")
        renamed = dict(zip(own, given, strict=True))
        names = [
            renamed[source] + name.removeprefix(source)
            for block in self.blocks_
            for source in [source_of(block.column)]
            for name in (block.names() if self.output == "scaled" else [block.column.name])
        ]
        return np.array(names, dtype=object)

    @property
    def given_columns(self) -> list[Column]:
        """One for each column of the training table."""
        return [column for column in self.columns_ if column.part_of is None]

    @property
    def n_features_in_(self) -> int:
        return len(self.given_columns)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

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

    def _learn(
        self, X: Any, rows: Indices | None = None, settled: dict[str, Column] | None = None
    ) -> Dataset:
        self.check_parameters()
        table = as_table(X) if rows is None else as_table(X).take(rows)
        inference = self._inference(table, table.find)
        if settled is not None:
            inference.include = set(table.columns)
        read: list[tuple[Column, Floats]] = []
        for name in table.columns:
            left_out = (settled or {}).get(name)
            read += [(left_out, np.empty(0))] if left_out else inference.parts(name)
        for place, (column, values) in enumerate(read):
            if (
                column.kind != "unused"
                and table.headers.get(name := source_of(column), name) != name
            ):
                read[place] = replace(column, header=table.headers[name]), values
        used = [(column, values) for column, values in read if column.kind != "unused"]
        if not used:
            reasons = "; ".join(f"{listed([c.name])} is {c.note}" for c, _ in read[:8])
            alone = " with 1 sample" if len(table) == 1 else ""
            fix = f"Add columns that describe the rows, or name one with {argument('include')}."
            if any(column.note == "free text" for column, _ in read):
                fix = (
                    f"Only the span machine learns from text: use {argument('model', 'span')}, "
                    "with a hold-out."
                )
            raise InputError(
                f"No column of {table.source} can be learnt from{alone}: {reasons}. {fix}"
            )
        self.columns_ = tuple(column for column, _ in read)
        self.notices_ = tuple(inference.notices)
        self.__dict__.pop("feature_names_in_", None)
        if has_names(X):
            self.feature_names_in_ = np.array(list(table.columns), object)
        self.blocks_ = tuple(
            KINDS[column.kind].of(column, values, inference.words.get(column.name))
            for column, values in used
        )
        return self._coded(np.array([values for _, values in used]).T, inference.words)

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
            self.set_output(transform="default")  # a data frame cannot carry what a tree needs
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
