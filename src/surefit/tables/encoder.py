"""TableEncoder: raw columns in, a learner's numbers out."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from surefit.core import parameters
from surefit.core.data import Array, CodedTable, Feature, Floats, Indices, Record
from surefit.core.errors import InputError
from surefit.core.limits import MAX_CELLS
from surefit.core.words import listed
from surefit.tables.columns import Column, present, read_column
from surefit.tables.dates import ORDERS
from surefit.tables.inference import Inference
from surefit.tables.sparse import as_columns
from surefit.tables.table import Table, as_table

# A column can be read in eight ways: as numbers with either decimal mark, as dates in either order,
# or as categories that are exact or not, with NA a level or not.
_READINGS = 8
_FARTHEST = 1e12  # standard deviations; beyond this, squares and sums could overflow


@dataclass(frozen=True)
class Scale:
    """What training saw of one column."""

    centre: float
    spread: float
    missing: int

    @classmethod
    def of(cls, values: Floats) -> "Scale":
        known = present(values)
        size = float(np.abs(known).max()) or 1.0
        known = known / size
        spread = float(known.std()) * size or 1.0
        return cls(float(known.mean()) * size, spread, len(values) - len(known))


class TableEncoder(TransformerMixin, BaseEstimator):
    """Learns each column's type, and encodes a pandas, polars or pyarrow table by it.

    Columns are found by name. Constant columns, identifiers and free text are left out.

    Parameters
    ----------
    output : {"scaled", "coded"}
        "scaled" suits an SVM: numbers are standardised, categories are one-hot, and a missing
        value becomes the mean, with a column that marks it. "coded" suits `SRMTreeClassifier`:
        numbers, categories and gaps stay as they are.
    categorical, numeric : sequence of str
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
        Each column's `name`, `kind` ("number", "category", "date" or "unused") and `levels`.
    warnings_ : tuple
        A `code` and a `message` for each decision that the user should know of.
    """

    columns_: tuple[Column, ...]
    warnings_: tuple[Record, ...]
    _scales: dict[str, Scale]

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
    ) -> None:
        self.output = output
        self.categorical = categorical
        self.numeric = numeric
        self.include = include
        self.missing = missing
        self.decimal = decimal
        self.dates = dates

    def fit(self, X: Any, y: Any = None) -> Self:
        self._learn(as_table(X))
        return self

    def _fit_on_part(self, X: Any, rows: Indices) -> int:
        """Fit on some rows, but find identifiers on all. Returns how many there are."""
        table = as_table(X)
        self._learn(table)
        named = {c.name: c for c in self.columns_ if c.note not in ("", "constant", "empty")}
        whole, warnings = self.columns_, self.warnings_
        self._learn(table.take(rows), settled=named)
        for ours, theirs in zip(self.columns_, whole, strict=True):
            if ours.kind == theirs.kind != "category" and ours.style[:1] != theirs.style[:1]:
                raise InputError(
                    f"With no hold-out, a few rows must show how to read {listed([ours.name])}, "
                    "and they do not. Pass --decimal or --dates."
                )
        self.warnings_ = warnings
        return len(named)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return self._encode(self._coded(self._learn(as_table(X))))

    def transform(self, X: Any) -> Any:
        return self._encode(self._read(X))

    def _read(self, X: Any) -> CodedTable:
        """The used columns in the "coded" form, whatever `output` is."""
        check_is_fitted(self)
        table = as_columns(as_table(X), [column.name for column in self.columns_])
        names = [table.match(column.name) for column in self._used_columns]
        if absent := [c.name for c, n in zip(self._used_columns, names, strict=True) if n is None]:
            raise InputError(
                f"The model needs {listed(absent)}, which {table.source} does not have. "
                + table.list_columns()
            )
        values = np.empty((len(table), len(names)), order="F")
        for index, (column, name) in enumerate(zip(self._used_columns, names, strict=True)):
            style = self.dates if column.kind == "date" else self.decimal
            values[:, index] = read_column(column, table, str(name), self.missing, style)
        return self._coded(values)

    @property
    def _choices_are_counted(self) -> bool:
        """Whether the output tells a tree's guarantee how much was chosen from the data."""
        return self.output == "coded"

    @property
    def _used_columns(self) -> list[Column]:
        return [column for column in self.columns_ if column.kind != "unused"]

    def _with_output(self, output: str) -> Self:
        """A copy that keeps what was learnt."""
        return copy.copy(self).set_params(output=output)

    def _missing_in_training(self, name: str) -> int:
        return self._scales[name].missing if name in self._scales else 0

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        if self.output == "coded":
            return np.array([column.name for column in self._used_columns], dtype=object)
        return np.array([name for _, name in self._scaled_outputs()], dtype=object)

    def _scaled_outputs(self) -> Iterator[tuple[int, str]]:
        """For each scaled output, the used column that it comes from, and its own name."""
        for index, column in enumerate(self._used_columns):
            if column.kind != "category":
                yield index, column.name
            yield from ((index, f"{column.name} = {level}") for level in column.levels)
            if self._scales[column.name].missing:
                yield index, f"{column.name} is missing"

    def _check_parameters(self) -> None:
        parameters.require_choice("output", self.output, ("scaled", "coded"))
        parameters.require(self.decimal in (None, ".", ","), "decimal", self.decimal, "'.' or ','")
        parameters.require(self.dates in (None, *ORDERS), "dates", self.dates, "'dmy' or 'mdy'")
        for name in ("categorical", "numeric", "include", "missing"):
            given = getattr(self, name)
            valid = not isinstance(given, str) and all(isinstance(text, str) for text in given)
            parameters.require(valid, name, given, "a list of text")

    def _learn(self, table: Table, settled: dict[str, Column] | None = None) -> Floats:
        self._check_parameters()
        categorical, numeric, include = (
            {table.find(name) for name in names}
            for names in (self.categorical, self.numeric, self.include)
        )
        if settled is not None:
            include = set(table.columns)
        inference = Inference(
            table, categorical, numeric, include, self.missing, self.decimal, self.dates
        )
        read = [
            (settled[name], np.empty(0)) if settled and name in settled else inference.column(name)
            for name in table.columns
        ]
        used = {column.name: values for column, values in read if column.kind != "unused"}
        if not used:
            reasons = "; ".join(f"{listed([c.name])} is {c.note}" for c, _ in read[:8])
            raise InputError(
                f"No column of {table.source} can be learnt from: {reasons}. "
                "Add columns that describe the rows, or pass --include COLUMN."
            )
        self.columns_ = tuple(column for column, _ in read)
        self.warnings_ = tuple(inference.notices)
        self._scales = {name: Scale.of(values) for name, values in used.items()}
        return np.array(list(used.values())).T

    def _coded(self, values: Floats) -> CodedTable:
        features = tuple(Feature(c.name, c.kind, c.levels, c.unit) for c in self._used_columns)
        return CodedTable(values, features, len(self.columns_) * _READINGS)

    def _encode(self, table: CodedTable) -> Floats | CodedTable:
        """The output for rows that `_read` has read."""
        columns, values = self._used_columns, table.values
        if self.output == "coded":
            return table

        width = sum(1 for _ in self._scaled_outputs())
        if width * len(values) > MAX_CELLS:
            raise InputError(
                f"Encoded, the table would hold {len(values):,} rows of {width:,} values, over the "
                f"limit of {MAX_CELLS:,}. Use --model tree, or --ignore some columns."
            )
        encoded, start = np.empty((len(values), width)), 0
        for column, cells in zip(columns, values.T, strict=True):
            scale = self._scales[column.name]
            if column.kind == "category":
                block = [cells == code for code in range(len(column.levels))]
            else:
                with np.errstate(over="ignore"):
                    standard = (cells / 2 - scale.centre / 2) / scale.spread * 2
                block = [np.nan_to_num(np.clip(standard, -_FARTHEST, _FARTHEST))]
            if scale.missing:
                block.append(np.isnan(cells))
            encoded[:, start : start + len(block)] = np.transpose(block)
            start += len(block)
        return encoded
