"""Parquet files."""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from surefit.data.readers.grid import CHUNK_CELLS, column_names
from surefit.data.readers.streams import damaged
from surefit.data.table import Table, plain_cells
from surefit.numerics import errors
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import quoted

_FREE_BYTES = 200  # of each text cell: short words that repeat pack very well, and are no threat


def read_parquet(stream: IO[bytes], source: str) -> Iterator[Table]:
    try:
        yield from _parts(stream, source)
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if "crypt" in str(error):
            raise InputError(f"{source} is encrypted. Save a copy that is not.") from None
        raise damaged(source, "Parquet file") from None


def _parts(stream: IO[bytes], source: str) -> Iterator[Table]:
    from pyarrow import parquet

    # Spark's old timestamps hold years that nanoseconds cannot.
    options = {"coerce_int96_timestamp_unit": "us", "page_checksum_verification": True}
    file = parquet.ParquetFile(stream, **options)
    schema, metadata, packed = file.schema_arrow, file.metadata, stream.seek(0, 2)
    names = column_names(schema.names, source)
    headers = dict(zip(names, schema.names, strict=True))
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    errors.check_unpacked_size(sum(group.total_byte_size for group in groups), packed, source)
    rows = sum(group.num_rows for group in groups)  # some writers leave 0 in the footer
    # Reading an encrypted column raises an error, where asking about it aborts the process.
    next(file.iter_batches(1, use_threads=False), None)
    chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
    if max(rows * len(names), sum(c.num_values for c in chunks)) > errors.MAX_CELLS:
        raise InputError(
            f"{source} has more than the limit of {errors.MAX_CELLS:,} cells. Split it."
        )

    # Text that is stored once and referred to often is measured before it is written out.
    stored_once = {c.path_in_schema for c in chunks if c.has_dictionary_page}
    stored_once -= {c.path_in_schema for c in chunks if "DELTA" in "".join(c.encodings)}
    file = parquet.ParquetFile(
        stream, metadata=metadata, read_dictionary=sorted(stored_once), **options
    )
    batches = file.iter_batches(max(CHUNK_CELLS // max(len(names), 1), 50), use_threads=False)
    most = max(errors.FREELY_UNPACKED_BYTES, errors.MAX_PACKING_RATIO * packed)
    first, size, most = 1, 0, min(most, errors.MAX_UNPACKED_BYTES)
    for batch in batches if rows else [pa.RecordBatch.from_pylist([], schema)]:
        columns = {}
        for name, field, cells in zip(names, schema, batch.columns, strict=True):
            size += _excess_bytes(cells)
            if size > most:
                raise InputError(
                    f"In {source}, the text of column {quoted(name)} expands past the limit of "
                    f"{most / 2**20:,.0f} MiB for a file of this size. Shorten its cells, or "
                    "leave it out of the file."
                )
            if pa.types.is_dictionary(cells.type) and not pa.types.is_dictionary(field.type):
                cells = plain_cells(cells.dictionary).take(cells.indices)
            cells.validate(full=True)
            if not name.startswith("__index_level_"):
                columns[name] = plain_cells(cells)
        yield Table(columns, np.arange(first, first + len(batch)), source, headers=headers)
        first += len(batch)
    if first - 1 != rows or metadata.num_rows not in (0, rows):
        raise damaged(source, "Parquet file")


def _is_bytes(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def _excess_bytes(cells: Any) -> int:
    if pa.types.is_struct(cells.type):
        return sum(_excess_bytes(field) for field in cells.flatten())
    if pa.types.is_nested(cells.type):
        return _excess_bytes(cells.values)
    if not pa.types.is_dictionary(cells.type) or not _is_bytes(cells.type.value_type):
        return 0
    lengths = pc.binary_length(cells.dictionary).take(cells.indices)
    return max((pc.sum(lengths).as_py() or 0) - _FREE_BYTES * len(cells), 0)
