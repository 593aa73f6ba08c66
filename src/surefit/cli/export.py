"""surefit export"""

from pathlib import Path
from typing import Literal

from surefit.cli import console
from surefit.cli.options import Flag
from surefit.numerics.files import check_outputs, default_output

_HINTS = {
    "onnx": "It has an input for each column that the model uses, under that column's name.",
    "sql": 'It reads a table or view called "data".',
}


def export(
    model: Path, /, *, to: Literal["onnx", "sql"], out: Path | None = None, json: Flag = False
) -> None:
    """Write a model, with its rule and certificate, in a form that runs without surefit.

    Args:
        model: A file from `surefit fit`.
        to: ONNX takes every model that reads no free text. SQL takes trees and linear SVMs.
        out: The file to write. By default the model's name, ending in .onnx or .sql.
        json: Print one JSON object and nothing else.
    """
    out = out or default_output(str(model), f".{to}")
    check_outputs([out], [model])
    with console.working("Exporting"):
        from surefit.jobs import export as job

        notices = job.export(model, to, out)
    if json:
        console.say_json({"to": to, "out": str(out), "warnings": notices})
    else:
        console.say(f"Saved {out}. {_HINTS[to]}")
    console.warn(notices)
