"""to_onnx, which needs the extra "onnx", and what both formats write alike."""

import json
import os
import warnings
from collections.abc import Collection, Iterable
from typing import Any

from surefit.numerics.errors import DataWarning, InputError
from surefit.numerics.files import replacing
from surefit.numerics.formatting import quoted
from surefit.risk.certificate import Certificate


def to_onnx(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model's encoder, learner and rule as one ONNX file, with its certificate.

    It has an input for each column that the model uses, under that column's name, with one value
    for each row: doubles with NaN for a gap, strings for categories, and seconds for dates. Its
    outputs are `prediction` and, as they apply, `score`, `set`, `low` and `high`.

    It takes every model of surefit's own that reads no free text. It needs `surefit[onnx]`.
    """
    try:
        from surefit.export.onnx_file import as_onnx
    except ModuleNotFoundError as error:
        raise InputError(f"{error}. Install it with: pip install 'surefit[onnx]'") from None
    content = as_onnx(model)
    with replacing(path) as stream:
        stream.write(content)


def certificate_json(certificate: Certificate) -> str:
    """In ASCII, and on one line."""
    return json.dumps(certificate.to_dict(), allow_nan=False)


def output_names(outputs: Iterable[str], inputs: Collection[str]) -> list[str]:
    """An output's name must be no input's."""
    names = []
    for name in outputs:
        free = name
        while free in inputs:
            free = f"output_{free}"
        if free != name:
            message = f"A column is called {quoted(name)}, so that output is called {quoted(free)}."
            warnings.warn(message, DataWarning, stacklevel=4)
        names.append(free)
    return names
