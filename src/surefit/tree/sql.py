"""A tree as one SQL expression.

CASE takes the first branch that holds. With the leaves in depth-first order, each needs only the
questions that it answers with yes. The result is flat, so no parser's nesting limit is reached.
"""

import math
import sqlite3
from contextlib import closing
from typing import Any

from surefit.core.errors import InputError
from surefit.tree.rules import Question, Rules, moment_text, number_text
from surefit.tree.structure import LEAF

_RUN = 50  # tests joined at one level, as databases limit an expression's depth


def as_sql(rules: Rules, table: str | None) -> str:
    branches = []
    pending: list[tuple[int, tuple[str, ...]]] = [(0, ())]
    with closing(sqlite3.connect(":memory:")) as parser:
        while pending:
            node, tests = pending.pop()
            if rules.tree.feature[node] == LEAF:
                branches.append((_all_of(tests), _literal(rules.label(node), parser)))
            else:
                test = _test(rules.question(node), parser)
                pending += [(int(rules.tree.no_child[node]), tests), (node + 1, (*tests, test))]
    *cases, (_, expression) = branches
    if cases:
        whens = "".join(f"  WHEN {tests} THEN {label}\n" for tests, label in cases)
        expression = f"CASE\n{whens}  ELSE {expression}\nEND"
    if table is None:
        return expression
    return f"SELECT *, {expression} AS prediction\nFROM {_quote(table, chr(34))}"


def _all_of(tests: tuple[str, ...]) -> str:
    while len(tests) > _RUN:
        tests = tuple(f"({' AND '.join(tests[i : i + _RUN])})" for i in range(0, len(tests), _RUN))
    return " AND ".join(tests)


def _test(question: Question, parser: sqlite3.Connection) -> str:
    column, limit = _quote(question.feature.name, '"'), question.threshold
    if limit == math.inf:
        return f"{column} IS NOT NULL"
    if math.isfinite(limit):
        moment = moment_text(limit) if question.feature.kind == "date" else None
        if moment and 0 < limit < 86400:
            moment = moment.removeprefix("1970-01-01 ")
        test = f"{column} <= {_literal(moment or limit, parser)}"
    elif question.levels:
        test = f"{column} IN ({', '.join(_literal(level, parser) for level in question.levels)})"
    else:
        return f"{column} IS NULL"
    return f"({test} OR {column} IS NULL)" if question.missing_yes else test


def _quote(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(
            f"SQL cannot hold the NUL character in {text!r}. Rename it, and fit again."
        )
    return mark + text.replace(mark, 2 * mark) + mark


def _literal(value: Any, parser: sqlite3.Connection) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float):
        return _quote(str(value), "'")
    text = number_text(value) if abs(value) < 2**53 else repr(value)
    if isinstance(value, int) or parser.execute(f"SELECT {text}").fetchone()[0] == value:
        return text
    # SQLite misreads some decimals in the last bit, which would send a row the wrong way.
    fraction, exponent = math.frexp(value)
    exponent -= 53
    powers = [60] * (abs(exponent) // 60) + [abs(exponent) % 60]
    scaling = "".join(f" {'*' if exponent > 0 else '/'} {2**power}" for power in powers)
    return f"(CAST({int(fraction * 2**53)} AS DOUBLE PRECISION){scaling})"
