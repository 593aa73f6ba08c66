"""SQL values as a graph of scalars, and the query that computes them in materialised steps."""

import math
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

from surefit.numerics.errors import InputError
from surefit.numerics.expression import in_order

TABLE, ROW = "data", "surefit_row"
MOST_COLUMNS = 1990  # SQLite allows 2,000
_RUN = 50  # terms joined at one level, as databases limit an expression's depth
_DEEPEST = 12  # scalars within scalars; SQLite's parser takes only so many
_SHORT = 40  # characters of one operation, which is cheaper to repeat than to store


@dataclass(eq=False, repr=False, slots=True)
class Scalar:
    parts: list["str | Scalar"]
    stored: bool = False  # whether it must be a column, as what reads the user's table must
    pasted: bool = False  # whether it is mere text, which becomes part of what uses it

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


def query(outputs: Mapping[str, Scalar]) -> str:
    """The table's own rows, in their order, with these columns.

    A value that is used twice becomes a column of a step. The steps are materialised, or a
    database would paste it back into all that use it. Each knows the one before as t.
    """
    scalars = in_order(outputs.values(), Scalar.children)
    uses = Counter(child for scalar in scalars for child in scalar.children())
    written: dict[Scalar, _Written] = {}
    step_of: dict[str, int] = {}
    steps: dict[int, dict[str, _Written]] = defaultdict(dict)
    for scalar in scalars:
        inner = [written[child] for child in scalar.children()]
        text = "".join(p if isinstance(p, str) else written[p].text for p in scalar.parts)
        depth = 1 + max((each.depth for each in inner), default=0)
        written[scalar] = own = _Written(text, depth, set().union(*(each.needs for each in inner)))
        is_cheap = depth == 1 and len(text) <= _SHORT
        if scalar.stored or depth >= _DEEPEST or (uses[scalar] > 1 and not is_cheap):
            name = f"v{len(step_of)}"
            step_of[name] = 1 + max((step_of[each] for each in own.needs), default=0)
            steps[step_of[name]][name], written[scalar] = own, _Written(f"t.{name}", 0, {name})

    needed, selects = set[str]().union(*(written[each].needs for each in outputs.values())), []
    for step in range(len(steps), 0, -1):
        if len(needed) > MOST_COLUMNS:
            refuse_width(len(needed))
        kept = needed - steps[step].keys()
        fields = [f"{value.text} AS {name}" for name, value in steps[step].items()]
        selects.append(f"{_select([', '.join([ROW, *sorted(kept)]), *fields])}\n  FROM ")
        selects[-1] += f"surefit_{step - 1} AS t"
        needed = kept.union(*(value.needs for value in steps[step].values()))
    selects.append(f"SELECT *, ROW_NUMBER() OVER () AS {ROW} FROM {TABLE}")
    named = (f"surefit_{k} AS MATERIALIZED (\n  {s}\n)" for k, s in enumerate(reversed(selects)))
    fields = [f'{written[value].text} AS "{name}"' for name, value in outputs.items()]
    return (
        f"WITH {', '.join(named)}\n{_select(['surefit_0.*', *fields])}\nFROM surefit_0 "
        f"JOIN surefit_{len(steps)} AS t ON t.{ROW} = surefit_0.{ROW}\nORDER BY t.{ROW}\n"
    )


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
