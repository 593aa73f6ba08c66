"""surefit show"""

from pathlib import Path
from typing import Literal

from surefit.cli import console
from surefit.cli.options import Flag


def show(
    model: Path,
    /,
    *,
    export: Literal["text", "dot", "svg", "sql"] | None = None,
    json: Flag = False,
) -> None:
    """Describe a saved model: its certificate, every bound, and how it reads its columns.

    Args:
        model: A file from `surefit fit`.
        export: Print only the tree, in this form.
        json: Print one JSON object and nothing else.
    """
    from surefit.cli import results
    from surefit.jobs.models import exported, load_model
    from surefit.report.summary import Summary

    fitted = load_model(model)
    if export is None:
        results.present(Summary.of(fitted), as_json=json, details=True)
    elif json:
        console.say_json({export: exported(fitted, export)})
    else:
        console.say_verbatim(exported(fitted, export).rstrip())
