"""The container: model.json, the arrays that it refers to, and a checksum over them all."""

import hashlib
import io
import json
import lzma
import math
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import surefit
from surefit.numerics.arrays import Array
from surefit.numerics.errors import InputError, check_unpacked_size
from surefit.numerics.formatting import printable
from surefit.store.decoding import TYPE

FORMAT = 3
_MANIFEST, _CHECKSUM = "model.json", "checksum.sha256"
_ARRAY_TYPES = {"f": "<f8", "single": "<f4", "i": "<i8", "u": "<u8", "b": "|b1"}

_ARRAY_HEADER = re.compile(
    r"{'descr': '(...)', 'fortran_order': False, 'shape': \(([\d, ]*)\), } *\n"
)

Location = str | os.PathLike[str]


def damaged(path: Location, reason: str) -> InputError:
    return InputError(
        f"{printable(path)} is damaged or is no surefit model: {reason}. "
        "Restore it from a copy, or fit the model again."
    )


def packed(plain: Any) -> bytes:
    members, stream = dict[str, bytes](), io.BytesIO()
    model = _pack(plain, members)
    manifest = {"format": FORMAT, "surefit": surefit.__version__, "model": model}
    members = {_MANIFEST: json.dumps(manifest, indent=1, allow_nan=False).encode(), **members}
    members[_CHECKSUM] = _checksum(members)
    with zipfile.ZipFile(stream, "w") as file:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name)  # with no date, so that equal models give equal files
            entry.external_attr = 0o644 << 16
            file.writestr(entry, content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return stream.getvalue()


def unpacked(path: Location, build: Callable[[Any, int], Any]) -> Any:
    """What `build` makes of the file's plain data and its format."""
    try:
        return build(*_read(path))
    except InputError as error:
        if printable(path) in str(error):
            raise
        raise damaged(path, f"its contents do not fit together: {error}") from error
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise damaged(path, f"its contents do not fit together: {printable(error)}") from error


def _read(path: Location) -> tuple[Any, int]:
    members = _members(path)
    if _MANIFEST not in members:
        raise damaged(path, f"it has no {_MANIFEST}")
    manifest = json.loads(members[_MANIFEST])
    if manifest["format"] > FORMAT:
        raise InputError(
            f"{printable(path)} has format {manifest['format']}, from a newer surefit. This one "
            f"reads up to format {FORMAT}. Upgrade surefit to open it."
        )
    if members.pop(_CHECKSUM, None) != _checksum(members):
        raise damaged(path, "it was altered after it was saved, as its checksum does not match")
    return _unpack(manifest["model"], members), manifest["format"]


def _members(path: Location) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(path) as file:
            size = sum(entry.file_size for entry in file.infolist())
            check_unpacked_size(size, os.path.getsize(path), printable(path))
            return {name: file.read(name) for name in file.namelist()}
    except FileNotFoundError:
        raise InputError(
            f"There is no model file {printable(path)}. Fit a model, and save it."
        ) from None
    except (PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {printable(path)}: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, lzma.LZMAError):
        raise damaged(path, "it is not a whole zip file") from None


def _checksum(members: Mapping[str, bytes]) -> bytes:
    """The format of sha256sum, so that the unpacked files can be checked without surefit."""
    lines = (f"{hashlib.sha256(members[name]).hexdigest()}  {name}\n" for name in sorted(members))
    return "".join(lines).encode()


def _pack(value: Any, members: dict[str, bytes]) -> Any:
    """JSON, with {"$array": file}, {"$float": "inf"} and {"$pairs": [...]} for what it lacks."""
    if isinstance(value, np.ndarray):
        name, buffer = f"arrays/{len(members)}.npy", io.BytesIO()
        np.save(
            buffer,
            value.astype(
                _ARRAY_TYPES["single" if value.dtype == np.float32 else value.dtype.kind], order="C"
            ),
            allow_pickle=False,
        )
        members[name] = buffer.getvalue()
        return {"$array": name}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and (key == TYPE or not key.startswith("$")) for key in value):
            return {key: _pack(entry, members) for key, entry in value.items()}
        return {"$pairs": _pack(list(value.items()), members)}
    if isinstance(value, list | tuple):
        return [_pack(entry, members) for entry in value]
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    if value is not None and not isinstance(value, str | int | float):
        raise InputError(f"A model file holds only text and numbers, not {value!r}. Use pickle.")
    return value


def _unpack(value: Any, members: Mapping[str, bytes]) -> Any:
    match value:
        case {"$array": name}:
            return _array(members[name])
        case {"$float": text}:
            return float(text)
        case {"$pairs": pairs}:
            return dict(_unpack(pairs, members))
        case dict():
            return {key: _unpack(entry, members) for key, entry in value.items()}
        case list():
            return [_unpack(entry, members) for entry in value]
    return value


def _array(content: bytes) -> Array:
    """Unlike np.load, this trusts no header: it never allocates more than the bytes at hand."""
    start = 10 + int.from_bytes(content[8:10], "little")
    header = _ARRAY_HEADER.fullmatch(content[10:start].decode("ascii"))
    if (
        not content.startswith(b"\x93NUMPY\x01")
        or not header
        or header[1] not in _ARRAY_TYPES.values()
    ):
        raise ValueError("an array has an unknown type")
    shape = [int(size) for size in re.findall(r"\d+", header[2])]
    stored = np.frombuffer(content, header[1].replace("b1", "u1"), offset=start).reshape(shape)
    return stored != 0 if header[1] == "|b1" else stored.astype(stored.dtype.newbyteorder("="))
