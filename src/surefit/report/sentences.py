"""A summary's data and model, in words and small tables."""

from collections import Counter
from typing import Any

from surefit.certificate.wording import Grid
from surefit.core.words import counted, percent, printable

Summary = dict[str, Any]

_KIND_NAMES = {"number": "numeric", "category": "categorical", "date": "date", "unused": "left out"}
_KERNEL_NAMES = {"rbf": "RBF", "linear": "linear", "poly": "polynomial"}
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


def data_line(data: Summary) -> str:
    parts = [counted(data["rows"], "row")] if data["rows"] else []
    if data["columns"]:
        kinds = Counter(column["kind"] for column in data.get("schema", ()))
        detail = ", ".join(f"{kinds[k]:,} {name}" for k, name in _KIND_NAMES.items() if kinds[k])
        parts.append(counted(data["columns"], "column") + (f" ({detail})" if detail else ""))
    return ", ".join([*parts, counted(data["classes"], "class", "classes")])


def column_lines(data: Summary) -> list[str]:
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


def column_grid(data: Summary) -> Grid:
    grid = [["column", "read as", "gaps in training"]]
    for column in data["schema"]:
        levels = len(column["levels"])
        kind = f"categories ({levels})" if levels else _KIND_NAMES[column["kind"]]
        read_as = ", ".join(filter(None, [kind, _remark(column)]))
        grid.append([printable(column["name"]), read_as, f"{column['missing']:,}"])
    return grid


def _remark(column: Summary) -> str:
    remarks = column["unit"], _STYLES.get(column["style"]), column["note"]
    return printable(", ".join(filter(None, remarks)))


def model_line(model: Summary) -> str:
    if model["kind"] == "svm":
        values = {name: model[name] for name in ("C", "gamma", "degree") if model[name]}
        chosen = "".join(f", {name}={value:.3g}" for name, value in values.items())
        line = f"{_KERNEL_NAMES[model['kernel']]} SVM{chosen}"
        if model["method"] == "cells":
            line = f"local {_KERNEL_NAMES[model['kernel']]} SVMs on cells, as the table is large"
        tried = len(model["selection"])
        return line + (f", chosen from {tried} candidates" if tried > 1 else "")
    if model["kind"] == "tree":
        size, tried = counted(model["leaves"], "leaf", "leaves"), len(model["selection"])
        return f"decision tree with {size}, chosen from {counted(tried, 'size')}"
    return "always the same answer, as training saw one class"


def comparison_line(model: Summary) -> str:
    errors = ", ".join(
        f"{row['model']} {percent(row['estimated_error'])}" for row in model["compared"]
    )
    return f"estimated errors: {errors}. The simpler model wins unless another is clearly better."


def diagnostics_grid(model: Summary) -> Grid:
    figures = model["diagnostics"]
    rows = [
        ("support vectors", "count", model["support_vectors"]),
        ("margin", "length", figures["margin"]),
        ("radius", "length", figures["radius"]),
        ("margin_vc_dim", "transductive", figures["margin_vc_dim"]),
    ]
    shown = [[name, kind, "infinite" if v is None else f"{v:,.6g}"] for name, kind, v in rows]
    return [["diagnostic", "kind", "value"], *shown]
