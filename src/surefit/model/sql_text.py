"""SQL values as a graph of scalars, and the query that computes them in materialised steps."""

import math
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

from surefit.numerics.errors import InputError
from surefit.numerics.expression import in_order

ROW = "surefit_row"
BEFORE = "surefit_before"  # in a join, it stands for the step before
FENCE = " /* once */"  # ends a subquery whose columns should not be pasted into all that use them
MOST_COLUMNS = 1990  # SQLite allows 2,000
_RUN = 50  # terms joined at one level, as databases limit an expression's depth
_DEEPEST = 12  # scalars within scalars; SQLite's parser takes only so many
_SHORT = 40  # characters of one operation, which is cheaper to repeat than to store


@dataclass(eq=False, repr=False, slots=True)
class Scalar:
    parts: list["str | Scalar"]
    stored: bool = False  # whether it must be a column, as what reads the user's table must
    pasted: bool = False  # whether it is mere text, which becomes part of what uses it
    column: str = ""  # its name, if the query is given it
    role: str = ""  # "join" for a subquery with a line for each row, "table" for one of constants

    def children(self) -> list["Scalar"]:
        return [part for part in self.parts if isinstance(part, Scalar)]


def sql(template: str, *arguments: Any, pasted: bool = False) -> Scalar:
    """Fills in {0}, {1} and so on with scalars, constants, or strings of SQL."""
    pieces = enumerate(re.split(r"\{(\d)\}", template))
    return _scalar((arguments[int(piece)] if k % 2 else piece for k, piece in pieces), pasted)


def joined(items: Iterable[Any], joint: str) -> Scalar:
    return _scalar([part for item in items for part in (joint, item)][1:], pasted=True)


def chain(terms: Iterable[Any], joint: str) -> Scalar:
    """Joined by an operator, with brackets around each run of a long chain."""
    terms = list(terms)
    while len(terms) > _RUN:
        runs = (terms[start : start + _RUN] for start in range(0, len(terms), _RUN))
        terms = [sql("({0})", joined(run, joint), pasted=True) for run in runs]
    return joined(terms, joint)


def total(terms: Iterable[Any]) -> Any:
    terms = [each for each in terms if each != 0] or [0.0]
    return terms[0] if len(terms) == 1 else sql("({0})", chain(terms, "\n      + "))


def stored(value: Any) -> Scalar:
    is_column = isinstance(value, Scalar) and value.stored
    return value if is_column else Scalar(sql("{0}", value).parts, stored=True)


def case(branches: Iterable[tuple[Any, Any]], otherwise: Any, of: Any = None) -> Any:
    whens = [sql("WHEN {0} THEN {1}", *branch, pasted=True) for branch in branches]
    start = ["CASE"] if of is None else ["CASE", of]
    return sql("{0} ELSE {1} END", joined([*start, *whens], " "), otherwise) if whens else otherwise


def _scalar(items: Iterable[Any], pasted: bool) -> Scalar:
    parts: list[str | Scalar] = []
    for item in items:
        if isinstance(item, Scalar):
            parts += item.parts if item.pasted else [item]
        elif item != "":
            parts.append(item if isinstance(item, str) else term(item))
    return Scalar(parts, pasted=pasted)


class _Written(NamedTuple):
    text: str
    depth: int
    needs: set[str]  # the columns that it reads


class _Steps:
    """A value that is used twice becomes a column of a step. Each knows the one before as t."""

    def __init__(self, outputs: Collection[Scalar]) -> None:
        scalars = in_order(outputs, Scalar.children)
        uses = Counter(child for scalar in scalars for child in scalar.children())
        self.written: dict[Scalar, _Written] = {}
        self.tables: list[str] = []
        self._steps: dict[int, dict[str, _Written]] = defaultdict(dict)
        self._step_of: dict[str, int] = {}
        self._joins: dict[str, _Written] = {}
        for scalar in scalars:
            self.written[scalar] = self._write(scalar, uses[scalar])
        self._needed = set[str]().union(*(self.written[each].needs for each in outputs))

    def _write(self, scalar: Scalar, uses: int) -> _Written:
        if scalar.column:
            self._step_of[scalar.column] = 0
            return _Written(f"t.{scalar.column}", 0, {scalar.column})
        inner = [self.written[child] for child in dict.fromkeys(scalar.children())]
        text = "".join(p if isinstance(p, str) else self.written[p].text for p in scalar.parts)
        depth = 1 + max((each.depth for each in inner), default=0)
        own = _Written(text, depth, set().union(*(each.needs for each in inner)))
        name, after = (
            f"v{len(self._step_of)}",
            max(map(self._step_of.__getitem__, own.needs), default=0),
        )
        if scalar.role == "table":
            self.tables.append(f"{(name := f'surefit_table_{len(self.tables)}')} {text}")
            return _Written(name, 0, set())
        if scalar.role == "join":
            self._step_of[name] = after
            self._joins[name] = own._replace(text=text.replace(BEFORE, f"surefit_{after}"))
            return _Written(name, 0, {name})
        is_cheap = depth == 1 and len(text) <= _SHORT
        if scalar.stored or depth >= _DEEPEST or (uses > 1 and not is_cheap):
            self._step_of[name], self._steps[after + 1][name] = after + 1, own
            return _Written(f"t.{name}", 0, {name})
        return own

    def selects(self, carried: list[str], most_columns: int) -> list[tuple[str, str]]:
        """Each step's SELECT and its joins, from the last to the first."""
        needed, found = self._needed, []
        for step in map(self._steps.__getitem__, range(len(self._steps), 0, -1)):
            if len(needed) > most_columns:
                refuse_width(len(needed))
            kept = needed - step.keys()
            needed = kept.union(*(value.needs for value in step.values()))
            joins = {name: join for name, join in self._joins.items() if name in needed}
            needed = (needed - joins.keys()).union(*(join.needs for join in joins.values()))
            passed = ", ".join(f"t.{name}" for name in [*carried, *sorted(kept)])
            fields = [f"{value.text} AS {name}" for name, value in step.items()]
            clauses = (f"\n  JOIN {j.text} AS {k} ON {k}.{ROW} = t.{ROW}" for k, j in joins.items())
            found.append((_select([passed, *fields]), "".join(clauses)))
        return found


def query(outputs: Mapping[str, Scalar], table: str, most_columns: int = MOST_COLUMNS) -> str:
    """The table's own rows, in their order, with these columns.

    The steps are materialised, or a database would paste a value back into all that use it.
    """
    steps = _Steps(outputs.values())
    selects = [f"SELECT *, ROW_NUMBER() OVER () AS {ROW} FROM {table} AS surefit_source"]
    for k, (select, joins) in enumerate(reversed(steps.selects([ROW], most_columns))):
        selects.append(f"{select}\n  FROM surefit_{k} AS t{joins}")
    named = (f"surefit_{k} AS MATERIALIZED (\n  {s}\n)" for k, s in enumerate(selects))
    fields = [f'{steps.written[value].text} AS "{name}"' for name, value in outputs.items()]
    return (
        f"WITH {', '.join([*steps.tables, *named])}\n{_select(['surefit_0.*', *fields])}\n"
        f"FROM surefit_0 JOIN surefit_{len(selects) - 1} AS t ON t.{ROW} = surefit_0.{ROW}\n"
        f"ORDER BY t.{ROW}\n"
    )


def nested(value: Scalar, carried: list[str]) -> tuple[str, str, str]:
    """Subqueries for rows too many to store: the text before their source, the value, and after."""
    steps = _Steps([value := stored(value)])
    selects = steps.selects(carried, MOST_COLUMNS)
    start = "".join(f"({select}\n    FROM " for select, _ in selects) + "("
    return start, steps.written[value].text, ") AS t" + f"{FENCE}) AS t" * len(selects)


def _select(fields: list[str]) -> str:
    return "SELECT " + ",\n    ".join(fields)


def refuse_width(columns: int) -> NoReturn:
    raise InputError(
        f"The query would need {columns:,} columns, more than databases allow. Export to ONNX."
    )


def quote(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(
            f"SQL cannot hold the NUL character in {text!r}. Rename it, and fit again."
        )
    return mark + text.replace(mark, 2 * mark) + mark


def term(value: Any) -> str:
    """A constant to compute with. Without an exponent, it would be an integer or a decimal."""
    if not isinstance(value, float):
        return literal(value)
    if math.isnan(value):
        return "NULL"
    text = literal(math.copysign(1e308, value) if math.isinf(value) else float(value))
    return text if "e" in text or "(" in text else f"{text}e0"


@lru_cache(4096, typed=True)
def literal(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int):
        return str(value)
    if not isinstance(value, float):
        return quote(str(value), "'")
    text = str(value).removesuffix(".0") if abs(value) < 2**53 else repr(value)
    with closing(sqlite3.connect(":memory:")) as parser:
        if parser.execute(f"SELECT {text}").fetchone()[0] == value:
            # DuckDB reads a plain decimal as a DECIMAL, and rounds a long one twice.
            return f"{text}e0" if len(text) > 15 and "." in text and "e" not in text else text
    # SQLite misreads some decimals in the last bit, which would send a row the wrong way.
    fraction, exponent = math.frexp(value)
    exponent -= 53
    powers = [60] * (abs(exponent) // 60) + [abs(exponent) % 60]
    scaling = "".join(f" {'*' if exponent > 0 else '/'} {2**power}" for power in powers)
    return f"(CAST({int(fraction * 2**53)} AS DOUBLE PRECISION){scaling})"
