"""The steps from a user's table to the numbers that a model's terms take."""

from dataclasses import dataclass, replace
from itertools import dropwhile
from typing import Any

from surefit.data.dataset import Dataset, Feature, Variable
from surefit.data.frames import as_coded
from surefit.data.table import Table
from surefit.data.table_reader import TableReader
from surefit.data.untyped import plain_variables
from surefit.numerics.arrays import Floats, is_sparse
from surefit.numerics.errors import InputError, quietly
from surefit.numerics.expression import Expression, refuse_export
from surefit.numerics.saved import Saved


def hides_columns(step: Any) -> bool:
    return getattr(step, "hides_columns", False)


@dataclass(frozen=True)
class Encoder(Saved):
    steps: tuple[Any, ...] = ()  # fitted transformers, of any make
    features: tuple[Feature, ...] = ()  # what the last step gives, where that is known
    resamples: bool = False  # whether a step may have changed the rows that the learner saw
    # Files of format 2 know a tree's data frame by its cells, in their hashes and profiles.
    hashes_cells: bool = False

    @property
    def table(self) -> Any:
        """The TableEncoder in front, if there is one."""
        return self.steps[0] if self.steps and isinstance(self.steps[0], TableReader) else None

    @property
    def reader(self) -> Any:
        """Like `table`, but it may follow hidden columns, which it has left out as constant."""
        return Encoder(tuple(dropwhile(hides_columns, self.steps))).table

    def choices_are_counted(self) -> bool:
        from surefit.data.steps import Step

        return all(isinstance(step, Step) and step.choices_are_counted() for step in self.steps)

    def transform(self, X: Any) -> Any:
        for step in self.steps:
            X = step.transform(X)
        return X

    def expression(self, x: Expression) -> Expression:
        """As `transform`, from the cells that the `reader`, if there is one, has typed."""
        from sklearn.preprocessing import StandardScaler

        steps = self.steps
        if self.reader:
            x, steps = self.reader.expression(x), steps[steps.index(self.reader) + 1 :]
        for step in steps:
            if isinstance(step, StandardScaler):
                x = x - step.mean_ if step.with_mean else x
                x = x / step.scale_ if step.with_std else x
            elif isinstance(step, TableReader):
                raise InputError(
                    "This model finds its columns' types after another step, which an export "
                    "cannot follow. Give it the raw table."
                )
            elif hasattr(step, "expression"):
                x = step.expression(x)
            else:
                refuse_export(step)
        return x

    @quietly()
    def columns(self, X: Any) -> Dataset | None:
        """The user's own columns as numbers, with those that are hidden from the model zeroed."""
        if self.table and not self._reads_cells(X):
            return self.table.read(X)
        columns = None if is_sparse(X) else as_coded(X)
        if columns is not None and self.steps and hides_columns(self.steps[0]):
            return replace(columns, values=self.steps[0].transform(columns.values))
        return columns

    def variables(self, X: Any) -> list[Variable]:
        """All of the user's columns, also those that this model does not read."""
        if self.table is None:
            return plain_variables(X)
        used = {block.column.name.casefold() for block in self.table.blocks_}
        return [replace(v, used=v.name.casefold() in used) for v in self.table.variables(X)]

    @quietly()
    def seen(self, X: Any) -> Floats | None:
        """The rows as the learner tells them apart: without the columns that were left out."""
        encoder = replace(self, steps=self.steps[:-1]) if self._reads_cells(X) else self
        table = as_coded(encoder.transform(X))
        return None if table is None else table.values

    def _reads_cells(self, X: Any) -> bool:
        return self.hashes_cells and not isinstance(X, Table)
