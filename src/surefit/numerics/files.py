"""Where outputs go, and writing each so that it is either whole or untouched."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from surefit.numerics.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str], like: Path | None = None) -> Iterator[BinaryIO]:
    """Yield a stream whose contents take the place of `path` only if the block succeeds.

    It keeps the permissions of the file there, or takes those of `like`.
    """
    given = Path(path)
    try:
        if given.exists() and not given.is_file():  # a pipe or a device must not be replaced
            with given.open("wb") as stream:
                yield stream
            return
        target = given.resolve()
        draft = target.with_name(f".surefit-{secrets.token_hex(6)}.part")
        try:
            with draft.open("xb") as stream:
                if like or target.exists():
                    shutil.copymode(like or target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"Cannot write {given}: {reason}. Choose another place.") from error


def _is_same(path: Path, other: Path) -> bool:
    both_exist = os.path.exists(path) and os.path.exists(other)
    return os.path.samefile(path, other) if both_exist else path.resolve() == other.resolve()


def _is_input(path: Path) -> bool:
    with suppress(OSError, AttributeError):  # standard input may be no file, or be closed
        return path.is_file() and os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
    return False


def check_outputs(outputs: list[Path | None], inputs: list[str | Path | None]) -> None:
    """Refuse, before any work is done, an output that cannot be written or would destroy a file."""
    taken = [Path(name) for name in inputs if name]
    for path in filter(None, outputs):
        if any(_is_same(path, other) for other in taken) or ("-" in inputs and _is_input(path)):
            raise InputError(
                f"{path} is also read or written by this command. Choose another name."
            )
        if os.path.isdir(path):
            raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
        if not os.path.isdir(path.parent):
            raise InputError(
                f"Cannot write {path}: there is no folder {path.parent}. Create it first."
            )
        taken.append(path)
