"""Writes a fitted model to a file, for surefit or for other programs, and reads one back."""

# Importing them tells the store what a file may hold.
import os
from typing import Any

import surefit.api.certified  # noqa: F401
from surefit.numerics.files import replacing
from surefit.store import archive


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted surefit model to `path`. If that fails, an older file there stays whole."""
    content = archive.as_bytes(model)
    with replacing(path) as stream:
        stream.write(content)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model written by `save` or by `surefit fit`, in this release or an earlier one."""
    return archive.read(path)
