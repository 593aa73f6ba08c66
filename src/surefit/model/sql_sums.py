"""SQL for the operations that hold tables of constants: curves, boosted trees and kernel sums."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from surefit.model.sql_text import BEFORE, ROW, Scalar, case, joined, nested, sql, stored, total
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.expression import Trees

_TOP = 255


def interpolation(x: Any, knots: Floats, heights: Floats) -> Any:
    if not isinstance(x, Scalar) or np.ptp(heights) == 0:
        return float(heights[0] if isinstance(x, Scalar) else np.interp(x, knots, heights))
    x, slopes, ends, levels = (
        stored(x),
        np.diff(heights) / np.diff(knots),
        knots.tolist(),
        heights.tolist(),
    )
    branches = [(sql("{0} <= {1}", x, ends[0], pasted=True), levels[0])]
    for k, slope in enumerate(slopes.tolist()):
        line = sql("{0} + {1} * ({2} - {3})", levels[k], slope, x, ends[k], pasted=True)
        branches.append(
            (sql("{0} < {1}", x, ends[k + 1], pasted=True), line if slope else levels[k])
        )
    return case(branches, levels[-1])


def tree_sums(x: Array, trees: Trees) -> list[Any]:
    """Each input is binned once, with its gaps below all bins and again with them above."""
    bins = []
    for cell, cuts in zip(map(stored, x), trees.cuts, strict=True):
        below = (
            (sql("{0} <= {1}", cell, cut, pasted=True), k) for k, cut in enumerate(cuts.tolist(), 1)
        )
        low = stored(case([(sql("{0} IS NULL", cell, pasted=True), 0), *below], len(cuts) + 1))
        bins.append((low, stored(sql(f"COALESCE(NULLIF({{0}}, 0), {_TOP})", low))))
    each = [
        _tree(*trees.branches(t), trees.values[t].tolist(), bins) for t in range(len(trees.values))
    ]
    return [stored(total(each[k :: trees.n_outputs])) for k in range(trees.n_outputs)]


def _tree(
    splits: list[list[int]],
    children: list[list[int]],
    values: list[int],
    bins: list[tuple[Scalar, Scalar]],
) -> Any:
    """The larger side of a split goes on in the same CASE, so that nesting stays shallow."""
    leaves: dict[int, int] = {}
    for split in reversed(range(len(splits))):
        leaves[split] = sum(leaves.get(child, 1) for child in children[split])

    def written(node: int) -> list[str | Scalar]:
        if node < 0:
            return [str(values[~node])]
        parts: list[str | Scalar] = ["CASE"]
        while node >= 0:
            (_, j, low, high), sides = splits[node], children[node]
            if high == _TOP:
                cell, tests = bins[j][0], (f">{low - 1}", f"<{low}")
            elif low == 1:
                cell, tests = bins[j][1], (f"<{high + 1}", f">{high}")
            else:
                cell, tests = bins[j][0], (f"={low}", f"<>{low}")
            side = leaves.get(sides[0], 1) > leaves.get(sides[1], 1)
            parts += [" WHEN ", cell, f"{tests[side]} THEN ", *written(sides[side])]
            node = sides[not side]
        return [*parts, f" ELSE {values[~node]} END"]

    return Scalar(written(0), pasted=True) if splits else values[0]


def vector_cells(width: int) -> list[Scalar]:
    """What stands for a vector of the table, in the body of a `table_sums`."""
    return [Scalar([], column=f"c{k}") for k in range(width)]


def table_sums(
    body: Scalar, given: Sequence[tuple[Scalar, Any]], vectors: Array, weights: Array
) -> list[Scalar]:
    """Joins each row to the vectors, and sums body * weights over them.

    `given` pairs each of the body's other cells with the value that the row has for it.
    """
    carried = [f"w{k}" for k in range(weights.shape[1])]
    names = [f"c{k}" for k in range(vectors.shape[1])] + carried
    lines = (", ".join(map(_number, (*v, *w))) for v, w in zip(vectors, weights, strict=True))
    table = f"({', '.join(names)}) AS (VALUES\n  (" + "),\n  (".join(lines) + ")\n)"
    fields = (sql(f"{{0}} AS {cell.column}", stored(value), pasted=True) for cell, value in given)
    start, value, end = nested(body, [ROW, *carried])
    sums = ", ".join(f"SUM({value} * t.{name}) AS {name}" for name in carried)
    first = joined([f"SELECT t.{ROW}", *fields, "c.*"], ", ").parts
    source: list[str | Scalar] = [
        f"\n      FROM {BEFORE} AS t CROSS JOIN ",
        Scalar([table], role="table"),
        " AS c",
    ]
    parts: list[str | Scalar] = [
        f"(SELECT t.{ROW}, {sums}\n    FROM {start}",
        *first,
        *source,
        f"{end} GROUP BY t.{ROW})",
    ]
    join = Scalar(parts, role="join")
    return [Scalar([join, f".{name}"], stored=True) for name in carried]


def _number(value: Any) -> str:
    """The shortest text for its own precision."""
    text = str(value).removesuffix(".0")
    return text if "e" in text else f"{text}e0"
