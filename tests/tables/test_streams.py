"""Bytes to text, and unpacking."""

import bz2
import gzip
import io
import lzma
import sys
import warnings
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefit.data.readers import streams
from surefit.numerics.errors import InputError

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def decoded(content):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        text = "".join(streams.text_lines(io.BytesIO(content), "file", None))
    return text, ["Windows-1252" in str(warning.message) for warning in caught]


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("cell", ["1", "España", "Łódź", "東京", "½°±§", "😀", "charset=cp1252"])
def test_unicode_is_read_without_a_warning(encoding, end, cell):
    text = f"a,y{end}{cell},0{end}"
    assert decoded(text.encode(encoding)) == (text, [])


@settings(derandomize=True, deadline=None)
@given(st.text("aZ1 ,;\nñéü€°½“”µ", max_size=30))
def test_windows_text_of_any_length_is_read_with_one_warning(more):
    text = f"land,y\nEspaña,{more}"
    assert decoded(text.encode("cp1252")) == (text, [True])
    assert decoded(text.encode()) == (text, [])


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
def test_the_whole_file_decides(encoding, monkeypatch):
    monkeypatch.setattr(streams, "_BLOCK", 64)
    for padding in range(64):
        text = "a,y\n" + "1,2\n" * 40 + "x" * padding + ",ñ€ñ"
        assert decoded(text.encode(encoding)) == (text, [True] * (encoding == "cp1252"))


@pytest.mark.parametrize("content", [b"a,y\n1,\x000\n", b"a,y\n\x81,0\n", b"a,y\n\x81,00\n"])
def test_bytes_that_are_no_text_are_refused(content):
    with pytest.raises(InputError, match=r"NUL|encoding="):
        decoded(content)


def zipped(content):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/data.csv", content)
        archive.writestr("__MACOSX/folder/._data.csv", "")
    return stream.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress, zipped])
@pytest.mark.parametrize("name", ["data.csv", "data.gz", "-"])
def test_content_decides_the_packing(pack, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(pack(b"a,y\n1,2\n"))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(b"a,y\n1,2\n"))))
    with streams.open_bytes(name, name) as stream:
        assert stream.read() == b"a,y\n1,2\n"
