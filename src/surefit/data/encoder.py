"""TableEncoder: raw columns in, a learner's numbers out."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from surefit.data.blocks import KINDS, MOST_ONE_HOT
from surefit.data.columns import DURATIONS, Column, source_of
from surefit.data.dataset import Dataset, Variable
from surefit.data.frames import has_names
from surefit.data.inference import Inference
from surefit.data.sparse import as_columns
from surefit.data.steps import Step, require_fitted
from surefit.data.table import Table, as_table
from surefit.data.table_reader import TableReader
from surefit.data.untyped import plain_variables, typed_variables
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import listed
from surefit.numerics.results import Finding


class TableEncoder(TableReader, Step):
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

    notices_: tuple[Finding, ...]  # the warnings that hold for either output
    feature_names_in_: Array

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

    def transform(self, X: Any) -> Any:  # scikit-learn's set_output wraps only a class's own
        return super().transform(X)

    def read(self, X: Any) -> Dataset:
        require_fitted(self, "blocks_")
        return super().read(X)

    def encode(self, table: Dataset) -> Floats | Dataset:
        if self.output != "scaled":
            self.set_output(transform="default")  # a data frame cannot carry what a tree needs
        return super().encode(table)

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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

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
        values = np.empty((len(table), len(used)), order="F")
        del read
        while used:  # each column is let go as it is copied
            cells = used.pop()[1]
            values[:, len(used)] = cells
        return self._coded(values, inference.words)
