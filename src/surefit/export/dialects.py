"""Rewrites a query, which is written for DuckDB, for other databases."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from surefit.model.sql_text import FENCE, ROW

_QUOTED = re.compile(r"""('(?:[^']|'')*'|"(?:[^"]|"")*")""")
_DOUBLE = r"(?<![\w.])\d[\d.]*e[-+]?\d+"
_NUMBERED = rf"SELECT \*, ROW_NUMBER\(\) OVER \(\) AS {ROW} FROM "
_VALUES = r"(?s)\(([^()]*)\) AS \(VALUES(.*?)\n\)"


def _escaped(text: str, mark: str) -> str:
    inner = text[1:-1].replace(2 * text[0], text[0])
    for old, new in (("\\", "\\\\"), (mark, f"\\{mark}"), ("\n", "\\n"), ("\r", "\\r")):
        inner = inner.replace(old, new)
    return mark + inner + mark


def _structs(found: re.Match[str]) -> str:
    fields = ", ".join(f"{name} FLOAT64" for name in found[1].split(", "))
    return f"AS (SELECT * FROM UNNEST(ARRAY<STRUCT<{fields}>>[{found[2]}\n]))"


@dataclass(frozen=True)
class Dialect:
    name: str
    changes: tuple[tuple[str, Any], ...] = ()  # patterns outside quotes, and what replaces each
    requote: Callable[[str], str] = str
    most_bytes: int = 10**9
    most_columns: int = 1990
    note: str = ""

    def translate(self, query: str) -> str:
        pieces = _QUOTED.split(query)
        for pattern, replacement in (*self.changes, (re.escape(FENCE), "")):
            pieces[::2] = (re.sub(pattern, replacement, piece) for piece in pieces[::2])
        pieces[1::2] = map(self.requote, pieces[1::2])
        return "".join(pieces)


# The last two may compute a step afresh wherever it is used, so they number rows by their content.
DIALECTS = {
    "duckdb": Dialect("DuckDB"),
    "sqlite": Dialect("SQLite", ((re.escape(FENCE), " LIMIT -1 OFFSET 0"),)),
    "postgres": Dialect(
        "PostgreSQL",
        ((re.escape(FENCE), " OFFSET 0"), (_DOUBLE, r"\g<0>::float8")),
        most_columns=1600,
        note="Run SET jit = off first: compiling a long query takes longer than running it.",
    ),
    "bigquery": Dialect(
        "BigQuery",
        (
            (" MATERIALIZED", ""),
            ("DOUBLE PRECISION", "FLOAT64"),
            ("AS TEXT", "AS STRING"),
            (r"OVER \(\)", "OVER (ORDER BY TO_JSON_STRING(surefit_source))"),
            (_VALUES, _structs),
        ),
        lambda text: _escaped(text, "'" if text[0] == "'" else "`"),
        most_bytes=1_000_000,
    ),
    "snowflake": Dialect(
        "Snowflake",
        (
            (" MATERIALIZED", ""),
            (_DOUBLE, r"\g<0>::FLOAT"),
            (
                _NUMBERED,
                f"SELECT * EXCLUDE surefit_key, ROW_NUMBER() OVER (ORDER BY surefit_key) AS {ROW} "
                "FROM (SELECT *, HASH(*) AS surefit_key FROM ",
            ),
            (" AS surefit_source", ")"),
            (_VALUES, r"(\1) AS (SELECT * FROM (VALUES\2\n))"),
        ),
        lambda text: _escaped(text, "'") if text[0] == "'" else text,
        most_bytes=1_000_000,
    ),
}
