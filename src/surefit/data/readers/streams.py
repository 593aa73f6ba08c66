"""Opens a file or standard input, unpacks it, and decodes text."""

import io
import re
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from math import inf
from tempfile import TemporaryFile
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from charset_normalizer import from_bytes
from xopen import xopen

from surefit.numerics import errors
from surefit.numerics.arguments import argument
from surefit.numerics.errors import DataWarning, InputError, check_unpacked_size

ZIP_METHODS = (ZIP_STORED, ZIP_DEFLATED)  # zipfile unpacks the others without any bound
_BLOCK = 2**20
_ENCODINGS = ["utf_8", "cp1252", "utf_16_le", "utf_16_be", "utf_16", "utf_32"]


@contextmanager
def open_bytes(path: str, source: str) -> Iterator[IO[bytes]]:
    """The file's unpacked bytes, as a stream that can be rewound. "-" is standard input."""
    with ExitStack() as stack:
        try:
            if path == "-":
                stream: IO[bytes] = sys.stdin.buffer
            else:  # by number, or xopen would trust the name over the content
                file = stack.enter_context(open(path, "rb"))
                stream = stack.enter_context(open(file.fileno(), "rb", closefd=False))
            if path == "-" or not stream.seekable():
                shutil.copyfileobj(stream, stream := stack.enter_context(TemporaryFile()))
                stream.seek(0)
        except FileNotFoundError:
            raise InputError(f"There is no file {source}. Check its name and folder.") from None
        except OSError as error:
            raise InputError(f"Cannot read {source}: {error.strerror or error}.") from None
        if (archive := _only_member(stream) or xopen(stream, "rb", threads=0)) is not stream:
            packed, stream = stream, stack.enter_context(TemporaryFile())
            while block := _unpack(archive, source):
                stream.write(block)
                check_unpacked_size(stream.tell(), packed.tell(), source)
        stream.seek(0)
        yield stream


def _only_member(stream: IO[bytes]) -> IO[bytes] | None:
    """The file inside a zip that holds just one. A workbook holds many."""
    if peek(stream, 4) == b"PK\x03\x04":
        with suppress(Exception):  # the workbook's reader words the failure
            archive = ZipFile(stream)
            (name,) = (n for n in archive.namelist() if not re.search("/$|^__MACOSX/", n))
            if archive.getinfo(name).compress_type in ZIP_METHODS:
                return archive.open(name)
        stream.seek(0)
    return None


def _unpack(archive: IO[bytes], source: str) -> bytes:
    try:
        return archive.read(_BLOCK)
    except Exception:  # each of xopen's back ends has errors of its own
        raise InputError(
            f"{source} is a damaged or cut gzip, bzip2, xz, zstd or zip file. Fetch it again."
        ) from None


def peek(stream: IO[bytes], size: int) -> bytes:
    stream.seek(0)
    start = stream.read(size)
    stream.seek(0)
    return start


def damaged(source: str, kind: str) -> InputError:
    return InputError(f"{source} is damaged, or is no {kind}. Save it again, or save it as CSV.")


def text_lines(stream: IO[bytes], source: str, encoding: str | None) -> Iterator[str]:
    return chain.from_iterable(_blocks_of_lines(stream, source, encoding))


def _blocks_of_lines(stream: IO[bytes], source: str, encoding: str | None) -> Iterator[list[str]]:
    encoding = encoding or _encoding_of(stream, source)
    stream.seek(0)
    try:
        text = io.TextIOWrapper(stream, encoding, newline="")
    except LookupError:
        raise InputError(f"{encoding!r} is no text encoding. Try utf-8 or cp1252.") from None
    try:
        count = 0
        while block := text.read(_BLOCK // 16) + text.readline(errors.MAX_LINE_CHARACTERS):
            if "\0" in block:
                raise InputError(f"{source} has a NUL byte, so it is not text. Save it as CSV.")
            lines = io.StringIO(block if count else block.lstrip("\ufeff"), newline="").readlines()
            count += len(lines)
            if lines and len(lines[-1]) >= errors.MAX_LINE_CHARACTERS:
                raise InputError(
                    f"In {source}, line {count} is over the limit of "
                    f"{errors.MAX_LINE_CHARACTERS:,} characters. Put each row on its own line."
                )
            yield lines
    except UnicodeError:
        raise InputError(
            f"{source} is not valid {encoding.replace('_', '-')} text. Save it as UTF-8, or pass "
            f"{argument('encoding')}."
        ) from None


def _encoding_of(stream: IO[bytes], source: str) -> str:
    blocks = (b for i, b in enumerate(_whole_characters(stream)) if i == 0 or not b.isascii())
    encoding = max(map(_first_fit, blocks), key=_ENCODINGS.index, default="utf_8")
    if encoding == "cp1252":
        message = (
            f"{source} is not UTF-8, and was read as Windows-1252. "
            f"If not, pass {argument('encoding')}."
        )
        warnings.warn(message, DataWarning, 2)
    return encoding


def _whole_characters(stream: IO[bytes]) -> Iterator[bytes]:
    while block := bytearray(stream.read(_BLOCK)):
        while block[-1] > 127 and len(block) < 2 * _BLOCK and (more := stream.read(4)):
            block += more
        yield bytes(block)


def _first_fit(block: bytes) -> str:
    # The library ranks by likeness to prose, which a table is not, so the order is ours.
    matches = from_bytes(block, threshold=inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    ends = "\r\n" if b"\0" in block or b"\n" in block else [""]
    fits = [m.encoding for m in matches if "\0" not in str(m) and any(e in str(m) for e in ends)]
    return min(fits, key=_ENCODINGS.index, default="utf_8")
