"""Opens a file or standard input, unpacks gzip, and decodes text."""

import codecs
import gzip
import io
import shutil
import sys
import tempfile
import warnings
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from typing import IO

from surefit import _limits as limits
from surefit._errors import DataWarning, InputError

_BLOCK = 2**20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


@contextmanager
def open_bytes(path: str, source: str) -> Iterator[IO[bytes]]:
    """The file's unpacked bytes, as a stream that can be rewound. "-" is standard input."""
    with ExitStack() as stack:
        try:
            stream: IO[bytes] = (
                sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            )
            if path == "-" or not stream.seekable():
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(stream, copy)
                stream = copy
            if peek(stream, 2) == b"\x1f\x8b":
                unpacked = stack.enter_context(tempfile.TemporaryFile())
                _gunzip(stream, unpacked, source)
                stream = unpacked
            stream.seek(0)
        except FileNotFoundError:
            raise InputError(f"There is no file {source}. Check its name and folder.") from None
        except OSError as error:
            raise InputError(f"Cannot read {source}: {error.strerror or error}.") from None
        yield stream


def peek(stream: IO[bytes], size: int) -> bytes:
    stream.seek(0)
    start = stream.read(size)
    stream.seek(0)
    return start


def check_unpacked_size(unpacked: int, packed: int, source: str) -> None:
    suspicious = unpacked > max(limits.FREELY_UNPACKED_BYTES, limits.MAX_PACKING_RATIO * packed)
    if suspicious or unpacked > limits.MAX_UNPACKED_BYTES:
        raise InputError(
            f"{source} unpacks to more than the limit of {limits.MAX_UNPACKED_BYTES // 2**30} GiB "
            f"or {limits.MAX_PACKING_RATIO} times its size. If it is sound, unpack it first."
        )


def _gunzip(packed: IO[bytes], unpacked: IO[bytes], source: str) -> None:
    try:
        with gzip.GzipFile(fileobj=packed, mode="rb") as archive:
            for block in iter(partial(archive.read, _BLOCK), b""):
                unpacked.write(block)
                check_unpacked_size(unpacked.tell(), packed.tell(), source)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{source} is a damaged or cut gzip file. Fetch it again.") from None


def text_lines(stream: IO[bytes], source: str, encoding: str | None) -> Iterator[str]:
    return chain.from_iterable(_blocks_of_lines(stream, source, encoding))


def _blocks_of_lines(stream: IO[bytes], source: str, encoding: str | None) -> Iterator[list[str]]:
    encoding = encoding or _guess_encoding(stream, source)
    stream.seek(0)
    try:
        text = io.TextIOWrapper(stream, encoding, newline="")
    except LookupError:
        raise InputError(f"{encoding!r} is no text encoding. Try utf-8 or cp1252.") from None
    try:
        count = 0
        while block := text.read(_BLOCK // 16) + text.readline(limits.MAX_LINE_CHARACTERS):
            if "\0" in block:
                raise InputError(f"{source} has a NUL byte, so it is not text. Save it as CSV.")
            lines = io.StringIO(block if count else block.lstrip("\ufeff"), newline="").readlines()
            count += len(lines)
            if lines and len(lines[-1]) >= limits.MAX_LINE_CHARACTERS:
                raise InputError(
                    f"In {source}, line {count} is over the limit of "
                    f"{limits.MAX_LINE_CHARACTERS:,} characters. Put each row on its own line."
                )
            yield lines
    except UnicodeError:
        raise InputError(
            f"{source} is not valid {encoding} text. Save it as UTF-8, or pass --encoding."
        ) from None


def _guess_encoding(stream: IO[bytes], source: str) -> str:
    start = peek(stream, 4096)
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if abs(even - odd) > len(start) / 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for block in iter(partial(stream.read, _BLOCK), b""):
            decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        message = f"{source} is not UTF-8, and was read as Windows-1252. If not, pass --encoding."
        warnings.warn(message, DataWarning, 2)
        return "cp1252"
    return "utf-8"
