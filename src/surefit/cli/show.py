"""surefit show and surefit export"""

from pathlib import Path
from typing import Literal

from surefit.cli import console
from surefit.cli.options import Switch
from surefit.cli.saving import default_output
from surefit.numerics.files import check_outputs, replacing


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
    from surefit.cli import models
    from surefit.cli.models import load_model, summarised, tree_as

    fitted = load_model(model)
    if export is None:
        models.present(summarised(fitted), as_json=json, details=True)
    elif json:
        console.say_json({export: tree_as(fitted, export)})
    else:
        console.say_verbatim(tree_as(fitted, export).rstrip())


_HINTS = {
    "onnx": "It has an input for each column that the model uses, under that column's name.",
    "sql": 'It reads a table or view called "data".',
}


def export(
    model: Path,
    /,
    *,
    to: Literal["onnx", "sql"],
    dialect: Literal["duckdb", "sqlite", "postgres", "bigquery", "snowflake"] = "duckdb",
    out: Path | None = None,
    json: Switch = False,
) -> None:
    """Write a model, with its rule and certificate, in a form that runs without surefit.

    Args:
        model: A file from `surefit fit`.
        to: Both take every model that reads no free text. SQL takes none that is made of cells.
        dialect: For SQL. The last two follow their documented grammar, and have not been run.
        out: The file to write. By default the model's name, ending in .onnx or .sql.
        json: Print one JSON object and nothing else.
    """
    out = out or default_output(str(model), f".{to}")
    check_outputs([out], [model])
    done = "Replaced" if out.is_file() else "Saved"
    with console.working("Exporting"), console.collecting() as raised:
        from surefit.cli.models import load_model
        from surefit.export.files import to_onnx
        from surefit.export.sql import to_sql

        if to == "onnx":
            to_onnx(load_model(model), out)
        else:
            with replacing(out) as stream:
                stream.write(to_sql(load_model(model), "data", dialect).encode())
    notices = raised()
    if json:
        console.say_json({"to": to, "out": str(out), "warnings": notices})
    else:
        console.say(f"{done} {out}. {_HINTS[to]}")
    console.warn(notices)
