"""surefit predict"""

import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Annotated, Any

from cyclopts import Parameter, validators

from surefit.cli import console
from surefit.cli.options import Names, Reading, Source, Switch
from surefit.numerics.files import check_outputs
from surefit.numerics.formatting import counted, printable

_NOT_CAUSES = "Reasons describe the model, not causes."
Count = Annotated[int, Parameter(validator=validators.Number(gte=1))]


def predict(
    model: Path,
    data: Source,
    /,
    *,
    out: Path | None = None,
    keep: Names | None = None,
    top: Count | None = None,
    reasons: Count | None = None,
    adverse: Switch = False,
    proba: Switch = False,
    escape: bool = True,
    json: Switch = False,
    reading: Reading = Reading(),
) -> None:
    """Predict each row of a table, as CSV with a column "prediction".

    A goal adds "score", and "set" for sets of classes. A number comes with "low" and "high".

    Args:
        model: A file from `surefit fit`.
        data: A table with the model's columns, in any order, or - for standard input.
        out: The file to write: CSV, or .tsv, .xlsx or .parquet. By default standard output.
        keep: A column, such as an identifier, to copy to the output. Repeat for more.
        top: Write only this many rows: those with the highest score or number, the highest first.
        reasons: Add this many of each row's strongest columns, with what each adds to its score.
        adverse: Give as reasons only what raised the score, each beside a typical value. Four,
            unless --reasons says.
        proba: Add each class's estimated probability.
        escape: Put ' before text that a spreadsheet would run as a formula.
        json: Print one JSON object and nothing else. Without --out, it holds the predictions.
    """
    check_outputs([out], [model, data])
    to_sheet = out is not None and out.suffix.lower() == ".xlsx"
    collected: dict[str, list[Any]] = {}

    def collect(columns: dict[str, list[Any]]) -> None:
        for name, values in columns.items():
            collected.setdefault(name, []).extend(values)

    with ExitStack() as stack:
        with console.working("Predicting"):
            from surefit.cli import predicting as job
            from surefit.data.outputs import CsvWriter, table_writer

            # Standard output too gets all rows or none.
            stream = stack.enter_context(tempfile.TemporaryFile())
            writer = (
                stack.enter_context(table_writer(out, escape)) if out else CsvWriter(stream, escape)
            )
            write = collect if json and not out else writer.write
            reasons = reasons or (4 if adverse else None)
            wanted = job.Wanted(keep or (), proba, top, reasons, to_sheet, adverse)
            rows, notices = job.predict(model, data, wanted, reading, write)
        notices += writer.warnings()
        if not out and not json:
            _copy_to_stdout(stream)
    if json:
        inline = (
            {"predictions": collected.pop("prediction"), "columns": collected} if not out else {}
        )
        console.say_json({"rows": rows, "out": out and str(out), **inline, "warnings": notices})
    elif out:
        console.say(f"Saved {counted(rows, 'prediction')} in {out}")
    notes = [entry for entry in notices if entry.code in ("approximate_reasons", "expected_hits")]
    console.warn(entry for entry in notices if entry not in notes)
    if (reasons or notes) and not json:
        print(*(note.message for note in notes), *[_NOT_CAUSES] * bool(reasons), file=sys.stderr)


def _copy_to_stdout(stream: IO[bytes]) -> None:
    stream.seek(0)
    if sys.stdout.isatty():
        for line in stream:
            print(printable(line.decode().rstrip("\n")))
    elif hasattr(sys.stdout, "buffer"):
        shutil.copyfileobj(stream, sys.stdout.buffer)
    else:  # a notebook's output takes only text
        sys.stdout.writelines(line.decode() for line in stream)
