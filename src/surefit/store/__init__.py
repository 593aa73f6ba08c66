"""The model file: a zip of JSON and arrays that runs no code when it is opened."""

import io
import os
from typing import Any

from surefit.numerics.errors import InputError
from surefit.numerics.files import replacing
from surefit.numerics.formatting import printable
from surefit.store import archive, codecs

__all__ = ["load", "save"]


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted surefit model to `path`. If that fails, an older file there stays whole."""
    content = as_bytes(model)
    with replacing(path) as stream:
        stream.write(content)


def as_bytes(model: Any) -> bytes:
    archive.write(buffer := io.BytesIO(), codecs.encode(model))
    return buffer.getvalue()


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model written by `save` or by `surefit fit`, in this release or an earlier one."""
    try:
        return codecs.decode(archive.read(path))
    except InputError:
        raise
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise archive.damaged(
            path, f"its contents do not fit together: {printable(error)}"
        ) from error
