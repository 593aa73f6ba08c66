"""surefit show"""

from pathlib import Path
from typing import Literal

from surefit.cli import console
from surefit.cli.options import Switch


def show(
    model: Path,
    /,
    *,
    export: Literal["text", "dot", "svg", "sql"] | None = None,
    json: Switch = False,
) -> None:
    """Describe a saved model: its certificate, every bound, and how it reads its columns.

    Args:
        model: A file from `surefit fit`.
        export: Print only the tree, in this form.
        json: Print one JSON object and nothing else.
    """
    from surefit.cli import results
    from surefit.cli.models import load_model, summarised, tree_as

    fitted = load_model(model)
    if export is None:
        results.present(summarised(fitted), as_json=json, details=True)
    elif json:
        console.say_json({export: tree_as(fitted, export)})
    else:
        console.say_verbatim(tree_as(fitted, export).rstrip())
