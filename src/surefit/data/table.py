"""The table that every reader produces and the encoder consumes."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from surefit.data.numbers import WrittenNumbers
from surefit.data.spelling import blank_out, fold, is_text
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Indices, is_sparse
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import listed, quoted

SPARSE_LABEL = "label"
SPARSE_GROUP = "qid"
SPARSE_WIDTH = 10**9
_MOST_NARROW_BYTES = 2**29  # of one column, with room for it to be taken or tidied
_MOST_COPIED = 5 * 10**6  # cells
_PLAINER = {
    pa.string_view().id: pa.large_string(),
    pa.binary_view().id: pa.large_binary(),
    pa.float16().id: pa.float32(),
}


class _Taken(Mapping[str, pa.Array]):
    """Some rows of other columns. Only the column that was last asked for is held as a copy."""

    def __init__(self, columns: Mapping[str, pa.Array], rows: Indices) -> None:
        self._columns, self._rows = columns, rows
        self._last: dict[str, pa.Array] = {}

    def __getitem__(self, name: str) -> pa.Array:
        if name not in (last := self._last):
            last = self._last = {name: self._columns[name].take(self._rows)}
        return last[name]

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


@dataclass(frozen=True)
class Table:
    """Named columns of cells as they were written, and where each row came from."""

    columns: Mapping[str, pa.Array]  # or chunked arrays
    lines: Indices
    source: str = "the table"
    place: str = "row"  # what `lines` counts
    separator: str | None = None
    date_formats: dict[str, str] = field(default_factory=dict)  # as declared, for strptime
    headers: dict[str, str] = field(default_factory=dict)  # each name before it was tidied
    sparse: Any = None  # a sparse file's values, by index; `columns` then has only its label
    sparse_names: tuple[str, ...] = ()  # if the indices have names
    first_index: int = 1  # 0 if any row of the file has an index 0
    # The table that these rows were taken from. It may excuse a cell, but never sets its value.
    whole: "Table | None" = field(default=None, repr=False)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.lines), len(self.columns)

    @property
    def is_libsvm(self) -> bool:
        return self.sparse is not None and not self.sparse_names

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Indices) -> "Table":
        taken = _Taken(self.columns, rows)
        columns = taken if len(rows) * len(taken) > _MOST_COPIED else dict(taken)
        matrix = None if self.sparse is None else self.sparse[rows]
        whole = self if self.whole is None else self.whole
        return replace(self, columns=columns, lines=self.lines[rows], sparse=matrix, whole=whole)

    @cached_property
    def decimal_marks(self) -> list[str]:
        """Those that the first rows prove, in any column of numbers."""
        samples = [blank_out(c.slice(0, 500), ()) for c in self.columns.values() if is_text(c)]
        written = [(WrittenNumbers.of(s), len(s) - s.null_count) for s in samples]
        numeric = [w for w, size in written if w.is_number.sum() >= 0.8 * size]
        return [mark for mark in ".," if any(w.only_under(mark).any() for w in numeric)]

    @property
    def may_group_by_points(self) -> bool:
        """Whether the file was saved where 1.250 can be over a thousand."""
        if self.separator in (None, ","):
            return False
        return self.separator == ";" or self.decimal_marks == [","]

    def compact(self) -> "Table":
        """With 32-bit offsets where those will do, which saves a quarter on short cells."""
        narrow = (k for k, cells in self.columns.items() if cells.type == pa.large_string())
        fitting = [k for k in narrow if self.columns[k].nbytes < _MOST_NARROW_BYTES]
        return self.with_columns({k: self.columns[k].cast(pa.string()) for k in fitting})

    def with_columns(self, columns: Mapping[str, pa.Array]) -> "Table":
        return replace(self, columns={**self.columns, **columns})

    def without(self, names: Iterable[str]) -> "Table":
        gone = set(names)
        return replace(self, columns={k: v for k, v in self.columns.items() if k not in gone})

    def match(self, name: str) -> str | None:
        """The column of that name or, failing that, the only one that is another spelling of it."""
        if name in self.columns:
            return name
        alike = [other for other in self.columns if fold(other) == fold(name)]
        alike = alike or [other for other in self.columns if _bare_name(other) == _bare_name(name)]
        return alike[0] if len(alike) == 1 else None

    def find(self, name: str) -> str:
        if (found := self.match(name)) is not None:
            return found
        folded = {fold(other): other for other in self.columns}
        close = difflib.get_close_matches(fold(name), folded, n=1, cutoff=0.7)
        hint = f"Did you mean {quoted(folded[close[0]])}?" if close else self.list_columns()
        raise InputError(f"There is no column {quoted(name)} in {self.source}. {hint}")

    def list_columns(self) -> str:
        if self.separator and len(self.columns) == 1 and len(self.headers) == 1:
            return (
                f"Its only column is {listed(self.columns)}. If it has more, pass "
                f"{argument('separator')}."
            )
        return f"Its columns are {listed(self.columns, most=25)}."

    def where(self, row: int, name: str) -> str:
        return f"In {self.source}, {self.place} {self.lines[row]}, column {quoted(name)}"


def _bare_name(name: str) -> str:
    """The same for Area M2, area_m2 and AreaM2. In t-1 and x1_1, the marks may mean something."""
    return re.sub(r"(?<=[^\W_])[ _.-]+(?=[^\W\d_])|(?<=[^\W\d_])[ _.]+(?=\d)", "", fold(name))


def concatenate(parts: Sequence[Table]) -> Table:
    columns = {name: _chunked([part.columns[name] for part in parts]) for name in parts[0].columns}
    matrix = (
        None
        if parts[0].sparse is None
        else scipy.sparse.vstack([p.sparse for p in parts], format="csr")
    )
    lines = np.concatenate([part.lines for part in parts])
    first_index = min(part.first_index for part in parts)
    return replace(
        parts[0], columns=columns, lines=lines, sparse=matrix, first_index=first_index, whole=None
    )


def _chunked(chunks: list[pa.Array]) -> pa.Array:
    if is_text(chunks[0]) and sum(chunk.nbytes for chunk in chunks) >= _MOST_NARROW_BYTES:
        chunks = [chunk.cast(pa.large_string()) for chunk in chunks]
    return pa.chunked_array(chunks)


def named_cells(data: Any) -> Mapping[Any, Any] | None:
    """The columns of a dict of columns, a record or a list of records. None for anything else."""
    if isinstance(data, Mapping) and not is_sparse(data):
        if all(hasattr(cells, "__len__") and not isinstance(cells, str) for cells in data.values()):
            return data
        data = [data]
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        return {name: [row.get(name) for row in data] for name in names}
    return None


def as_table(data: Any) -> Table:
    """A pandas, polars or pyarrow table, a dict of columns, records or a 2-D array, as a Table."""
    if isinstance(data, Table):
        return data
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        columns = {str(name): _cells(frame.get_column(name)) for name in frame.columns}
    elif (named := named_cells(data)) is not None:
        columns = {str(name): cells_of(list(values)) for name, values in named.items()}
    else:
        from sklearn.utils import check_array  # slow to import, and no file needs it

        array = np.array(data, dtype=object) if isinstance(data, list | tuple) else data
        array = check_array(array, dtype=None, ensure_all_finite=False, ensure_min_samples=0)
        columns = {f"x{index}": cells_of(values) for index, values in enumerate(array.T)}
    lengths = {len(cells) for cells in columns.values()}
    if len(lengths) != 1:
        raise InputError("The table needs one column or more, all of the same length.")
    return Table(columns, np.arange(lengths.pop()))


def cells_of(values: Any) -> pa.Array:
    """Python values as a column. A mixture of types becomes text."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if value is None else str(value) for value in values], pa.string())


def plain_cells(cells: pa.Array) -> pa.Array:
    """The same values in a layout that all of Arrow's functions take."""
    kind = cells.type
    if isinstance(cells, pa.ChunkedArray) and cells.num_chunks:
        return pa.chunked_array([plain_cells(chunk) for chunk in cells.chunks])
    if isinstance(cells, pa.ExtensionArray) and pa.types.is_nested(kind.storage_type):
        return cells.storage
    if pa.types.is_run_end_encoded(kind):
        return plain_cells(pc.run_end_decode(cells))
    if pa.types.is_dictionary(kind) and kind.value_type.id in _PLAINER:
        return pa.DictionaryArray.from_arrays(cells.indices, plain_cells(cells.dictionary))
    return cells.cast(_PLAINER[kind.id]) if kind.id in _PLAINER else cells


def _cells(series: Any) -> pa.Array:
    if series.dtype in (nw.Int128, nw.UInt128):  # Arrow has no such type
        return cells_of(series.to_list())
    try:
        return plain_cells(series.to_arrow())
    except (pa.ArrowException, OverflowError):
        return cells_of(series.to_list())
