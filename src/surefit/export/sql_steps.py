"""A query as a chain of steps, each of which computes some columns from those of the last.

The steps are materialised, or a database would paste each expression into all that use it.
"""

from collections.abc import Iterable, Mapping, Sequence

from surefit.numerics.errors import InputError

TABLE, ROW = "data", "surefit_row"
_MOST_COLUMNS = 1990  # SQLite allows 2,000
_RUN = 50  # terms joined at one level, as databases limit an expression's depth


class Steps:
    def __init__(self) -> None:
        self._steps = [f"SELECT *, ROW_NUMBER() OVER () AS {ROW} FROM {TABLE}"]
        self._columns: list[str] = []

    def let(self, columns: Mapping[str, str], drop: Iterable[str] = ()) -> list[str]:
        """Adds or replaces columns, and returns their names. The last step is known as t."""
        gone = {*drop, *columns}
        kept = [name for name in self._columns if name not in gone]
        self._columns = [*kept, *columns]
        if len(self._columns) > _MOST_COLUMNS:
            raise InputError(
                f"The query would need {len(self._columns):,} columns, more than databases allow. "
                "Use --to onnx."
            )
        fields = [", ".join([ROW, *kept]), *(f"{v} AS {name}" for name, v in columns.items())]
        self._steps.append(f"SELECT {_lines(fields)}\n  FROM surefit_{len(self._steps) - 1} AS t")
        return list(columns)

    def cells(self) -> list[str]:
        """The columns so far, but for the mark of rows that could not be read."""
        return [name for name in self._columns if name != "unread"]

    def query(self, outputs: Mapping[str, str]) -> str:
        """The table's own rows, in their order, with these columns."""
        steps = (f"surefit_{k} AS MATERIALIZED (\n  {s}\n)" for k, s in enumerate(self._steps))
        fields = ["surefit_0.*", *(f"{value} AS {name}" for name, value in outputs.items())]
        return (
            f"WITH {', '.join(steps)}\nSELECT {_lines(fields)}\nFROM surefit_0 "
            f"JOIN surefit_{len(self._steps) - 1} AS t ON t.{ROW} = surefit_0.{ROW}\n"
            f"ORDER BY t.{ROW}\n"
        )


def _lines(fields: list[str]) -> str:
    return ",\n    ".join(fields)


def real(value: float) -> str:
    """With an exponent, without which DuckDB would compute in decimals."""
    text = repr(min(max(float(value), -1e308), 1e308))
    return text if "e" in text else f"{text}e0"


def total(terms: Iterable[str], joint: str = " + ") -> str:
    parts = list(terms) or ["0"]
    while len(parts) > _RUN:
        parts = [f"({joint.join(parts[k : k + _RUN])})" for k in range(0, len(parts), _RUN)]
    return f"({joint.join(parts)})"


def case(branches: Iterable[tuple[str, object]], otherwise: object = "NULL", of: str = "") -> str:
    whens = "".join(f" WHEN {test} THEN {value}" for test, value in branches)
    return f"CASE{of and ' '}{of}{whens} ELSE {otherwise} END" if whens else str(otherwise)


def flag(test: str) -> str:
    return case([(test, 1)], 0)


def clipped(value: str, low: float, high: float) -> str:
    ends = [(f"{value} < {real(low)}", real(low)), (f"{value} > {real(high)}", real(high))]
    return case(ends, value)


def largest(values: Mapping[int, str]) -> str:
    """The key of the first of the largest."""
    keys: Sequence[int] = list(values)
    tests = (
        (total((f"{values[key]} >= {values[other]}" for other in keys[k + 1 :]), " AND "), key)
        for k, key in enumerate(keys[:-1])
    )
    return case(tests, keys[-1])
