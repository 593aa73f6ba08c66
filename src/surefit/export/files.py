"""to_onnx, which needs the extra "onnx"."""

import os
from typing import Any

from surefit.numerics.errors import InputError
from surefit.numerics.files import replacing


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
