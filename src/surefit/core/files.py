"""Where outputs go, and writing each so that it is either whole or untouched."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from surefit.core.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a stream whose contents take the place of `path` only if the block succeeds."""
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
                if target.exists():
                    shutil.copymode(target, draft)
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


def default_output(data: str, suffix: str) -> Path:
    """The data's name with another ending, in the current folder."""
    return Path(("model" if data == "-" else Path(data.removesuffix(".gz")).stem) + suffix)


def check_outputs(outputs: list[Path | None], inputs: list[str | Path | None]) -> None:
    """Refuse, before any work is done, an output that cannot be written or would destroy a file."""
    taken = [Path(name) for name in inputs if name]
    for path in filter(None, outputs):
        for other in taken:
            both_exist = os.path.exists(path) and os.path.exists(other)
            if os.path.samefile(path, other) if both_exist else path.resolve() == other.resolve():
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
