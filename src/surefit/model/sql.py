"""The SQL back end. It unrolls expressions into scalars; NULL is NaN.

It lies here, and not in `export`, so that a tree can write itself as SQL.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from surefit.data.columns import header_of
from surefit.model.rules import SET_MARK
from surefit.model.sql_cells import SqlColumn
from surefit.model.sql_sums import interpolation, table_sums, tree_sums, vector_cells
from surefit.model.sql_text import (
    MOST_COLUMNS,
    Scalar,
    case,
    chain,
    joined,
    literal,
    query,
    refuse_width,
    sql,
    total,
)
from surefit.numerics.arrays import Array
from surefit.numerics.errors import InputError
from surefit.numerics.expression import Expression, Splits, WeightedSum, in_order
from surefit.numerics.formatting import listed

# A comparison with NULL is NULL, which counts as false wherever it is used.
_TEMPLATES = {
    "add": "({0} + {1})",
    "subtract": "({0} - {1})",
    "multiply": "({0} * {1})",
    "divide": "({0} / {1})",
    "mod": "({0} - {1} * FLOOR({0} / {1}))",
    "power": "POWER({0}, {1})",
    "negative": "(- {0})",
    "abs": "ABS({0})",
    "exp": "EXP({0})",
    "log": "LN({0})",
    "floor": "FLOOR({0})",
    "less": "({0} < {1})",
    "less_equal": "({0} <= {1})",
    "equal": "({0} = {1})",
    "isnan": "({0} IS NULL)",
    "logical_and": "({0} AND {1})",
    "logical_or": "({0} OR {1})",
    "logical_not": "(NOT COALESCE({0}, FALSE))",
    "number": "CASE WHEN {0} THEN 1e0 ELSE 0e0 END",
    "where": "CASE WHEN {0} THEN {1} ELSE {2} END",
    "fill_gaps": "COALESCE({0}, {1})",
}


def as_select(
    outputs: Mapping[str, Expression],
    labels: list[Any],
    names: Sequence[str],
    table: str,
    most_columns: int,
) -> str:
    """One query, which gives these names to the outputs. They are NULL for an unreadable row."""
    unrolled = _Unrolled(list(outputs.values()))
    values = {
        name: _members(unrolled[each], labels) if each.shape else unrolled[each].item()
        for name, each in outputs.items()
    }
    doubts = unrolled.read_columns([sql("{0}", value) for value in values.values()])
    if "score" in values:  # a gap that nothing filled leaves no score, and so no answer
        doubts.append(sql("{0} IS NULL", values["score"], pasted=True))
    guard = [(chain(doubts, " OR "), None)] if doubts else []
    results = (sql("{0}", case(guard, value)) for value in values.values())
    return query(dict(zip(names, results, strict=True)), table, most_columns)


def as_case(prediction: Expression, table: str = "") -> str:
    """A lookup by a tree's leaf as one CASE, which tests raw cells. An unreadable row is NULL."""
    answers = list(map(literal, prediction.values.tolist()))
    if prediction.is_constant:
        return answers[0]
    if prediction.operation != "table" or prediction.arguments[0].operation != "descend":
        raise InputError("Only a tree fits in one expression. Export a whole query to SQL.")
    (x,), splits = prediction.arguments[0].arguments, prediction.arguments[0].detail
    unrolled = _Unrolled([x])
    used = {place: unrolled[x][place] for place in sorted(set(splits.inputs.tolist()))}
    if not all(cell in unrolled.cells for cell in used.values()):
        raise InputError("This tree takes scaled numbers. Export a whole query to SQL.")
    columns = {place: SqlColumn(*unrolled.cells[cell], table) for place, cell in used.items()}

    def test(split: int) -> str:
        question = splits.thresholds[split], splits.listed[split], splits.missing_yes[split]
        return columns[splits.inputs[split]].test(*question)

    branches = [(doubt, "NULL") for column in columns.values() if (doubt := column.unreadable())]
    for tests, leaf in _paths(splits, test):
        branches.append(("".join(map(str, tests.parts)), answers[leaf]))
    whens = "".join(f"  WHEN {tests} THEN {answer}\n" for tests, answer in branches[:-1])
    return f"CASE\n{whens}  ELSE {branches[-1][1]}\nEND"


class _Unrolled(dict[Expression, Array]):
    """For each expression, an array of its scalars and constants."""

    def __init__(
        self, roots: list[Expression], given: Mapping[Expression, Array] | None = None
    ) -> None:
        self.update(given or {})
        self.cells: dict[Scalar, tuple[Any, Sequence[str]]] = {}
        for node in in_order(roots, lambda node: () if node in self else node.arguments):
            if node in self:
                continue
            if (
                len(node.shape) > 1
                and node.operation != "table"
                and node.values.size > MOST_COLUMNS
            ):
                refuse_width(node.values.size)  # before it takes long to find that out
            scalars = self._unroll(node, [self[argument] for argument in node.arguments])
            self[node] = np.asarray(scalars, object)

    def _unroll(self, node: Expression, arguments: list[Array]) -> Any:
        match node.operation:
            case "table" if node.is_constant:
                return _along(lambda entries: _entry(entries[0]), node.values)
            case "table":
                return _along(partial(_lookup, arguments[0].item()), node.values)
            case "cells":
                features, missing = node.detail
                self.cells = {Scalar([]): (feature, missing) for feature in features}
                return [0.0 if f.kind == "text" else cell for cell, (f, _) in self.cells.items()]
            case "take":
                return arguments[0].ravel()[node.detail]
            case "concatenate":
                return np.concatenate(arguments)
            case "pick":
                *others, last = arguments[0]
                return case(enumerate(others), last, of=arguments[1].item())
            case "sum":
                return _along(total, np.moveaxis(arguments[0], node.detail, -1))
            case "dot":
                return _along(total, _elementwise("multiply", arguments))
            case "argmax":
                return _argmax(arguments[0])
            case "descend":
                *paths, (_, last) = _paths(node.detail, partial(_test, node.detail, arguments[0]))
                return case(((tests, float(leaf)) for tests, leaf in paths), float(last))
            case "single":  # SQLite has no such type, and `rounding` allows for the difference
                return arguments[0]
            case "interpolate":
                return list(map(interpolation, arguments[0], *node.detail))
            case "trees":
                return tree_sums(arguments[0], node.detail)
            case "weighted_sum":
                return self._weighted_sum(node.detail, node.arguments[1:])
        return _elementwise(node.operation, arguments)

    def _weighted_sum(self, table: WeightedSum, outside: Sequence[Expression]) -> Any:
        if len(table.starts) > 2:
            raise InputError("A machine on cells does not fit in SQL. Export it to ONNX.")
        pairs: list[tuple[Scalar, Any]] = []

        def passed(value: Any) -> Scalar:
            pairs.append((Scalar([], column=f"p{len(pairs)}"), value))
            return pairs[-1][0]

        given = {
            each: np.asarray(np.frompyfunc(passed, 1, 1)(self[each]), object) for each in outside
        }
        given[table.vector] = np.array(vector_cells(table.vectors.shape[1]), object)
        body = _Unrolled([table.body], given)[table.body].item()
        return table_sums(body, pairs, table.vectors[table.members], table.weights)

    def read_columns(self, roots: list[Scalar]) -> list[Scalar]:
        """Fills in the cells that these need, and no others. Returns the tests for bad text."""
        used, doubts = set(in_order(roots, Scalar.children)), []
        names = [name.lower() for name in {header_of(each) for each, _ in self.cells.values()}]
        cells = {cell: source for cell, source in self.cells.items() if cell in used}
        headers = (header_of(feature) for feature, _ in cells.values())
        if twins := [header for header in headers if names.count(header.lower()) > 1]:
            raise InputError(
                f"SQL ignores case, and another column is named like {listed(twins)}. Rename it, "
                "and fit again."
            )
        strays = []
        for cell, source in cells.items():
            column = SqlColumn(*source, "t", in_steps=True)
            value, doubt = column.read()
            cell.parts, cell.stored = value.parts, True
            doubts += [doubt] if doubt else []
            strays += [stray] if (stray := column.stray()) else []
        if strays:
            doubts.append(Scalar(["(", *chain(strays, " OR ").parts, ")"], stored=True))
        return doubts


def _along(function: Callable[[list[Any]], Any], array: Array) -> Array:
    """Reduces the last axis."""
    results = [function(row) for row in array.reshape(-1, array.shape[-1]).tolist()]
    return np.array(results, object).reshape(array.shape[:-1])


def _elementwise(operation: str, arguments: list[Array]) -> Array:
    with np.errstate(invalid="ignore"):
        return np.frompyfunc(partial(_operate, operation), len(arguments), 1)(*arguments)


def _operate(operation: str, *arguments: Any) -> Any:
    """Zeros and ones are worked out here, so that a column with no weight is never read."""
    match operation, *arguments:
        case ("multiply", 0, _) | ("multiply", _, 0):
            return 0.0
        case ("multiply", 1, a) | ("add", 0, a):
            return a
        case ("multiply" | "divide", a, 1) | ("add" | "subtract", a, 0):
            return a
        case "where", bool(test), yes, no:
            return yes if test else no
        case "clip", a, low, high:
            ends = [("{0} < {1}", low), ("{0} > {1}", high)]
            ends = [(test, end) for test, end in ends if end not in (-math.inf, math.inf)]
            return case(((sql(test, a, end, pasted=True), end) for test, end in ends), a)
    return sql(_TEMPLATES[operation], *arguments, pasted=operation == "number")


def _entry(value: Any) -> Any:
    return value if isinstance(value, bool | float) else literal(value)


def _lookup(place: Scalar, entries: list[Any]) -> Any:
    *others, last = map(_entry, entries)
    return case(((k, entry) for k, entry in enumerate(others) if entry != last), last, of=place)


def _argmax(values: Array) -> Any:
    def beats_the_rest(place: int) -> Scalar:
        rest = values[place + 1 :]
        return chain((sql("{0} >= {1}", values[place], v, pasted=True) for v in rest), " AND ")

    return case(((beats_the_rest(k), float(k)) for k in range(len(values) - 1)), len(values) - 1.0)


def _paths(splits: Splits, test: Callable[[int], Any]) -> Iterator[tuple[Scalar, int]]:
    """Each leaf, depth first, with the tests that it answers with yes.

    CASE takes the first branch that holds, so they are enough. The result is flat, and no parser's
    nesting limit is reached.
    """
    pending: list[tuple[int, tuple[Any, ...]]] = [(0, ())]
    while pending:
        node, tests = pending.pop()
        if node < 0:
            yield chain(tests, " AND "), ~node
        else:
            yes, no = splits.children[node].tolist()
            pending += [(no, tests), (yes, (*tests, test(node)))]


def _test(splits: Splits, x: Array, split: int) -> Scalar:
    threshold, codes = splits.thresholds[split], splits.listed[split]
    tests = ["{0} IS NULL"] if splits.missing_yes[split] else []
    if threshold == math.inf:
        tests.append("{0} IS NOT NULL")
    elif len(codes) or not math.isnan(threshold):
        tests.append("{0} IN ({2})" if len(codes) else "{0} <= {1}")
    arguments = x[splits.inputs[split]], threshold, joined(map(int, codes), ", ")
    return sql(f"({' OR '.join(tests) or 'FALSE'})", *arguments, pasted=True)


def _members(flags: Array, labels: list[Any]) -> Scalar:
    """A set of classes, as text."""
    marked = (literal(f"{SET_MARK}{label}") for label in labels)
    parts = (case([branch], "''") for branch in zip(flags, marked, strict=True))
    return sql("SUBSTR({0}, 2)", chain(parts, " || "))
