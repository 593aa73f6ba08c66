"""Writes a fitted model to a file, for surefit or for other programs, and reads one back."""

# Importing them tells the store what a file may hold.
import os
from typing import Any

import surefit.api.certified  # noqa: F401
from surefit.model.external import as_model
from surefit.numerics.errors import InputError
from surefit.numerics.files import replacing
from surefit.report.summary import Summary
from surefit.risk.certificate import Certificate
from surefit.store import archive
from surefit.store.codec import encode
from surefit.store.decoding import decode
from surefit.store.migration import from_format_2


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted surefit model to `path`. If that fails, an older file there stays whole."""
    content = as_bytes(model)
    with replacing(path) as stream:
        stream.write(content)
    as_model(model).warn_if_it_holds_rows("model file")


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model written by `save` or by `surefit fit`, in this release or an earlier one."""
    return archive.unpacked(path, _estimator)


def _estimator(plain: Any, file_format: int) -> Any:
    return decode(from_format_2(plain) if file_format < archive.FORMAT else plain, whole=True)


def as_bytes(model: Any) -> bytes:
    return archive.packed(encode(model, whole=True))


def write_report(model: Any, path: str | os.PathLike[str]) -> None:
    """Write the HTML report of a certificate, or of a certified model of any make."""
    from surefit.report import page  # so that loading a model need not import it

    certificate = getattr(model, "certificate_", model)
    if not isinstance(certificate, Certificate):
        raise InputError(
            "A report needs a certificate. Use certify, calibrate or a certified model."
        )
    if certificate is model:
        classes = None if certificate.of_ranges else len(certificate.per_class) or 2
        summary = Summary({"rows": certificate.n, "columns": 0, "classes": classes}, certificate)
    else:
        summary = Summary.of(as_model(model), certificate, **dict(getattr(model, "origin_", {})))
    with replacing(path) as stream:
        stream.write(page.render(summary))
