"""Types a table for validation, and sets rows aside without looking at their labels."""

import hashlib
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import (
    check_random_state,
)

from surefit.data.dataset import Dataset, Variable
from surefit.data.encoder import TableEncoder
from surefit.data.frames import count_rows
from surefit.data.table import Table, as_table
from surefit.data.untyped import plain_variables, with_near_texts
from surefit.numerics.arrays import Indices, first_rows
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import quoted
from surefit.validation.checks.probe import ProbedDataset


@dataclass(frozen=True)
class Split:
    """Which rows train and which certify. `kind` names the assumption that this brings."""

    train: Indices
    held: Indices
    kind: str = "random"


def set_aside(units: Indices, share: float, random: Any) -> Split:
    """A random split, with each side's rows in their own order. Units stay whole."""
    n_units = units.max() + 1
    size = min(math.ceil(round(share * n_units, 9)), n_units - 1)
    # Units take their turn as they first occur, whatever they are called.
    aside = np.isin(units, np.argsort(first_rows(units))[random.permutation(n_units)[:size]])
    return Split(np.flatnonzero(~aside), np.flatnonzero(aside))


def all_variables(
    X: Any, encoder: TableEncoder | None, hide_identifiers: bool, ignored: Any
) -> list[Variable]:
    """The columns of X and of `ignored`, each marked by whether a model may learn from it."""
    reader = encoder or TableEncoder()
    if encoder is not None or isinstance(X, Table):
        variables = reader.variables(X)
    else:
        variables = with_near_texts(plain_variables(X, hide_identifiers), X)
    if ignored is not None:
        if len(ignored) != (n_rows := count_rows(X)):
            raise InputError(f"ignored has {len(ignored):,} rows, but X has {n_rows:,}.")
        variables += [replace(each, used=False) for each in reader.variables(ignored)]
    return variables


def seeded(random_state: Any, data: Dataset) -> np.random.RandomState:
    """Random numbers that no order of the rows can foresee.

    With the seed alone, every table would hold out the same positions, and a sorted one the same
    kind of row. The manual's proofs say why the table's content must go in.
    """
    columns = [c for c in data.variables if c.used and len(c.sizes) > 1]
    seed = check_random_state(random_state).randint(2**32, size=4, dtype=np.uint32).astype("<u4")
    parts = [
        seed.tobytes(),
        ProbedDataset.viewing(data).target_column.digest(),
        *sorted(c.digest() for c in columns),
    ]
    return np.random.RandomState(np.frombuffer(hashlib.sha256(b"".join(parts)).digest(), "<u4"))


def read_times(order: Any, n: int, encoder: TableEncoder | None = None) -> Variable:
    """A date or a number for each row, from a column of values or a table of one column."""
    if not isinstance(order, Table) and np.shape(order) != (n,):
        raise InputError(f"order needs one time for each of {n:,} rows, not {np.shape(order)}.")
    table = order if isinstance(order, Table) else as_table({"order": order})
    (name,) = table.columns
    reader = (encoder or TableEncoder()).with_output("coded")
    reader.set_params(categorical=(), numeric=(), text=(), include=[name])
    if len(set(table.columns[name].to_pylist())) < 2:
        raise InputError(f"{quoted(name)} is the same in every row, so no rows are the latest.")
    coded = reader.fit_transform(table)
    kind, values = coded.features[0].kind, coded.values[:, 0]
    if kind not in ("number", "date"):
        raise InputError(
            f"{quoted(name)} does not put rows in time order. It needs dates or numbers, and "
            f"holds {quoted(table.columns[name][0].as_py())}."
        )
    if (gaps := np.isnan(values)).any():
        raise InputError(f"{table.where(int(gaps.argmax()), name)} is empty. Give each row a time.")
    return Variable.of(name, kind, values)


def set_latest_aside(units: Indices, times: Variable, share: float) -> Split:
    """The cut nearest to this share that keeps equal times together. Groups go by their start."""
    starts = np.full(units.max() + 1, len(times.sizes))
    np.minimum.at(starts, units, times.levels)
    moments, sizes = np.unique(starts, return_counts=True)
    if len(moments) < 2:
        raise InputError(
            f"Every group starts at the same {quoted(times.name)}, so none is the latest. Hold out "
            "groups or the latest rows, not both."
        )
    later = len(starts) - np.cumsum(sizes)[:-1]
    cut = moments[np.abs(later - math.ceil(round(share * len(starts), 9))).argmin()]
    aside = starts[units] > cut
    return Split(np.flatnonzero(~aside), np.flatnonzero(aside), "time")
