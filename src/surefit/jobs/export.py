"""From a saved model to a file that runs without surefit."""

from pathlib import Path

from surefit.export.files import to_onnx
from surefit.export.sql import as_query
from surefit.jobs.models import load_model
from surefit.jobs.notices import collecting
from surefit.numerics.files import replacing
from surefit.numerics.results import Record


def export(path: Path, form: str, out: Path) -> list[Record]:
    """Returns the warnings."""
    with collecting() as notices:
        model = load_model(path)
        if form == "onnx":
            to_onnx(model, out)
        else:
            with replacing(out) as stream:
                stream.write(as_query(model).encode())
    return notices
