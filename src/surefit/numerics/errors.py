"""What surefit raises about a user's input, and the sizes past which it refuses any."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Input that surefit cannot use. The message names the cause and the fix."""


class DataWarning(UserWarning):
    """Input that surefit used, but that the user should look at."""


@contextmanager
def quietly() -> Iterator[None]:
    """For rows that are read again, or whose oddities a bound already counts."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        yield


# All lie well above real use.
MAX_COLUMNS = 20_000
MAX_CLASSES = 200
MAX_CELL_CHARACTERS = 1_000_000
MAX_LINE_CHARACTERS = 20_000_000
MAX_UNPACKED_BYTES = 8 * 2**30
MAX_PACKING_RATIO = 500  # for files that unpack to more than FREELY_UNPACKED_BYTES
FREELY_UNPACKED_BYTES = 200 * 2**20
MAX_CELLS = 10**9  # in a table that is fitted to, before and after encoding
MAX_FILLED_CELLS = 10**8  # that reasons may make of sparse or mixed rows


def check_unpacked_size(unpacked: int, packed: int, source: str) -> None:
    suspicious = unpacked > max(FREELY_UNPACKED_BYTES, MAX_PACKING_RATIO * packed)
    if suspicious or unpacked > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{source} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB "
            f"or {MAX_PACKING_RATIO} times its size. If it is sound, unpack it first."
        )
