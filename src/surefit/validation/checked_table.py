"""The user's table as the checks read it: every column, also those that no model learns from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from surefit.data.dataset import Variable, take_rows
from surefit.data.encoder import TableEncoder
from surefit.data.frames import count_rows
from surefit.data.identifiers import identifier_reason
from surefit.data.table import Table, as_table
from surefit.data.untyped import plain_variables, with_near_texts
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.validation.checks.probe import ProbedDataset
from surefit.validation.scope import column_keys


@dataclass(frozen=True)
class CheckedTable:
    X: Any
    ignored: Any = None
    encoder: TableEncoder | None = None  # the one that will read X, if any will
    hides_identifiers: bool = True

    def take(self, rows: Indices) -> Self:
        """Its columns are typed afresh, so that no other row has a say in what is found."""
        if len(rows) == count_rows(self.X):
            return self
        ignored = None if self.ignored is None else as_table(self.ignored).take(rows)
        return replace(self, X=take_rows(self.X, rows), ignored=ignored)

    @cached_property
    def variables(self) -> list[Variable]:
        """Each is marked by whether a model may learn from it."""
        reader = self.encoder or TableEncoder()
        if self.encoder is not None or isinstance(self.X, Table):
            own = reader.variables(self.X)
        else:
            own = with_near_texts(plain_variables(self.X, self.hides_identifiers), self.X)
        others = [] if self.ignored is None else reader.variables(self.ignored)
        return own + [replace(each, used=False) for each in others]

    def probed(self, target: Array) -> ProbedDataset:
        return ProbedDataset.of(self.variables, target)

    def digests(self) -> list[bytes]:
        """Of its columns but the identifiers, however they are typed and whichever are ignored."""
        reader = (self.encoder or TableEncoder()).with_output("coded")
        reader.set_params(categorical=(), numeric=(), text=(), include=())
        is_read = self.encoder is not None or isinstance(self.X, Table)
        columns = reader.variables(self.X) if is_read else plain_variables(self.X)
        if self.ignored is not None:
            columns += reader.variables(self.ignored) if is_read else plain_variables(self.ignored)
        return sorted({column.digest() for column in columns if _describes_rows(column)})

    def keys(self, name: str) -> Floats | None:
        """A hash of each cell of that column, if there is one."""
        if (own := column_keys(self.X, name)) is not None or self.ignored is None:
            return own
        return column_keys(as_table(self.ignored), name)


def _describes_rows(column: Variable) -> bool:
    is_number = column.kind == "number" and identifier_reason(column.name, column.values)
    return (column.used or column.kind == "text") and len(column.sizes) > 1 and not is_number
