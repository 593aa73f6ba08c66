"""A summary's data and model, in words and small tables."""

from collections import Counter
from typing import Any

from surefit.certificate.figures import Figures
from surefit.numerics.formatting import Grid, counted, percent, printable

Data = dict[str, Any]

_KIND_NAMES = {
    "number": "numeric",
    "category": "categorical",
    "date": "date",
    "text": "text",
    "unused": "left out",
}
_STYLES = {
    ",": "decimal comma",
    ".,": "commas between thousands",
    ",.": "decimal comma, points between thousands",
    "dmy": "day first",
    "mdy": "month first",
    "exact": "case matters",
}


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def data_line(data: Data) -> str:
    parts = [counted(data["rows"], "row")] if data["rows"] else []
    if data["columns"]:
        kinds = Counter(column["kind"] for column in data.get("schema", ()))
        detail = ", ".join(f"{kinds[k]:,} {name}" for k, name in _KIND_NAMES.items() if kinds[k])
        parts.append(counted(data["columns"], "column") + (f" ({detail})" if detail else ""))
    if data["classes"] is None:
        unit = {"%": "shares of 1"}.get(data.get("unit", ""), data.get("unit"))
        unit = f" in {printable(unit)}" if unit else ""
        return ", ".join([*parts, f"a number to predict{unit} (regression)"])
    return ", ".join([*parts, counted(data["classes"], "class", "classes")])


def column_lines(data: Data) -> list[str]:
    """Which columns were read as what, in brief."""
    lines = []
    for kind, title in _KIND_NAMES.items():
        names = [
            printable(column["name"]) + (f" ({remark})" if (remark := _remark(column)) else "")
            for column in data.get("schema", ())
            if column["kind"] == kind
        ]
        if len(names) > 16:
            names[12:] = [f"and {len(names) - 12:,} more"]
        if names:
            lines.append(f"{title}: {', '.join(names)}")
    return lines


def column_grid(data: Data) -> Grid:
    grid = [["column", "read as", "gaps in training"]]
    for column in data["schema"]:
        levels = len(column["levels"])
        kind = f"categories ({levels})" if levels else _KIND_NAMES[column["kind"]]
        read_as = ", ".join(filter(None, [kind, _remark(column)]))
        grid.append([printable(column["name"]), read_as, f"{column['missing']:,}"])
    return grid


def _remark(column: Data) -> str:
    remarks = column["unit"], _STYLES.get(column["style"]), column["note"]
    return printable(", ".join(filter(None, remarks)))


def comparison_line(compared: list[Data]) -> str:
    errors = ", ".join(f"{row['model']} {percent(row['estimated_error'])}" for row in compared)
    return (
        f"estimated errors: {errors}. "
        "The simpler model wins unless another's probabilities are clearly better."
    )


def basis(c: Figures) -> str:
    """Where the picture of 1,000 rows comes from."""
    if c.counted != "held-out":
        return "This is the guarantee. No rows were held out to show what is typical."
    when = ", before the refit" * (c.method == "disagreement_upper")
    text = f"An estimate from the rows of the test{when}."
    if c.statements[0].name == "auc":
        text += " The scores have no cut, so it flags about as many rows as have the class."
    return text
