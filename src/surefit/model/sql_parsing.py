"""SQL that turns written numbers, dates and durations into values.

Databases share no patterns and no date functions, so text is taken apart with LTRIM and SUBSTR.
Each reader gives a value, and a test for text that it cannot read.
"""

from string import ascii_lowercase, digits
from typing import Any

from surefit.data.numbers import unit_key
from surefit.model.sql_text import Scalar, case, literal, sql, stored

_UNITS = {
    604_800: "w wk wks week weeks",
    86_400: "d day days",
    3600: "h hr hrs hour hours",
    60: "m min mins minute minutes",
    1: "s sec secs second seconds",
}
_MOST_TERMS = 4
_LAST_DIGITS = f"LTRIM(SUBSTR({{1}}, 3), '{digits}') = ''"


def _column(template: str, *arguments: Any) -> Scalar:
    return stored(sql(template, *arguments))


def split(text: Scalar, letters: str) -> tuple[Scalar, Scalar]:
    """Its leading run of these letters, and the rest."""
    rest = f"LTRIM({{0}}, '{letters}')"
    return _column(f"SUBSTR({{0}}, 1, LENGTH({{0}}) - LENGTH({rest}))", text), _column(rest, text)


def is_decimal(head: Scalar) -> Scalar:
    """Whether signs, and then digits and points, make a number."""
    return sql(
        f"(LENGTH({{0}}) - LENGTH(LTRIM({{0}}, '+-')) < 2 AND RTRIM({{0}}, '{digits}') <> {{0}} "
        f"AND LTRIM(LTRIM({{0}}, '+-'), '{digits}.') = '' "
        "AND LENGTH({0}) - LENGTH(REPLACE({0}, '.', '')) < 2)",
        head,
    )


def measure(cell: Scalar, unit: str, is_grouped: bool) -> tuple[Scalar, Scalar]:
    """A number with a decimal point, and perhaps its unit or commas between its thousands."""
    keeps_case = unit_key(unit.lower()) != unit_key(unit.upper())  # milli is not mega
    text, own = (
        _column("TRIM({0})" if keeps_case else "LOWER(TRIM({0}))", each)
        for each in (cell, literal(unit))
    )
    without = _column("REPLACE({0}, {1}, '')", text, own)
    is_at_an_end = "{0} IN ({2} || {1}, {1} || {2}, '-' || {1} || SUBSTR({2}, 2))"
    bare = _column(f"CASE WHEN {is_at_an_end} THEN TRIM({{2}}) ELSE {{0}} END", text, own, without)
    if is_grouped:
        grouped = "{0} LIKE '%_,___' OR {0} LIKE '%_,___.%'"
        bare = _column(f"CASE WHEN {grouped} THEN REPLACE({{0}}, ',', '') ELSE {{0}} END", bare)
    head, rest = split(bare, f"+-.{digits}")
    # A database writes a very small or large number with an exponent.
    exponent = f"(SUBSTR({{1}}, 1, 2) IN ('e+', 'e-') AND LENGTH({{1}}) = 4 AND {_LAST_DIGITS})"
    is_number = _column(f"({{0}} AND ({{1}} = '' OR {exponent}))", is_decimal(head), rest)
    if unit == "%":
        is_share = "{1} = '' AND REPLACE({2}, '%', '') <> {2}"
        bare = sql(f"{{0}} || CASE WHEN {is_share} THEN 'e-2' ELSE '' END", bare, rest, cell)
    value = sql("CASE WHEN {0} THEN CAST({1} AS DOUBLE PRECISION) END", is_number, bare)
    return value, _column("(NOT {0})", is_number)


def duration_seconds(cell: Scalar) -> tuple[Scalar, Scalar]:
    """Terms such as 2 days or 1h 20m, and then any clock, such as 40:55 or 1:02:03.5."""
    text, seconds = _column("LOWER(TRIM({0}))", cell), sql("0e0")
    for _ in range(_MOST_TERMS):
        amount, rest = split(text, f"{digits}.")
        word, rest = split(sql("LTRIM({0})", rest), ascii_lowercase)
        sizes = ((literal(k), size) for size, words in _UNITS.items() for k in words.split())
        size = _column("CASE WHEN {0} THEN {1} END", is_decimal(amount), case(sizes, None, of=word))
        term = "CASE WHEN {1} > 0 THEN {1} * CAST({2} AS DOUBLE PRECISION) ELSE 0 END"
        seconds = _column(f"{{0}} + {term}", seconds, size, amount)
        text = _column("CASE WHEN {0} > 0 THEN LTRIM({1}, ', ') ELSE {2} END", size, rest, text)
    first, rest = split(text, digits)
    has_hours = "{0} LIKE ':__:__%'"
    minutes = _column(f"CASE WHEN {has_hours} THEN SUBSTR({{0}}, 2, 2) ELSE {{1}} END", rest, first)
    hours = _column(f"CASE WHEN {has_hours} THEN {{1}} ELSE '0' END", rest, first)
    last = _column(f"SUBSTR({{0}}, CASE WHEN {has_hours} THEN 5 ELSE 2 END)", rest)
    shape = "{0} LIKE ':%' AND ({1} LIKE '__' OR {1} LIKE '__.%') AND SUBSTR({1}, 1, 1) < '6'"
    fields = map(is_decimal, (hours, minutes, last))
    is_clock = _column(f"({shape} AND {{2}} AND {{3}} AND {{4}})", rest, last, *fields)
    clock = " + ".join(f"{60 ** (3 - k)} * CAST({{{k}}} AS DOUBLE PRECISION)" for k in (1, 2, 3))
    value = sql(f"CASE WHEN {{0}} THEN {clock} ELSE 0 END", is_clock, hours, minutes, last)
    doubt = _column("({0} <> '' AND NOT {1})", text, is_clock)
    return sql("CASE WHEN {0} IS NOT NULL THEN {1} + {2} END", cell, seconds, value), doubt


def with_year_first(cell: Scalar, order: str) -> Scalar:
    """A date such as 5/28/2011 3:48 PM in ISO form. Any other text stays as it is."""
    first, rest = split(_column("TRIM({0})", cell), digits)
    second, after = split(sql("SUBSTR({0}, 2)", rest), digits)
    year, clock = split(sql("SUBSTR({0}, 2)", after), digits)
    hour, tail = split(sql("LTRIM({0}, ', T')", clock), digits)
    day, month = (first, second) if order == "dmy" else (second, first)

    def padded(figure: Scalar) -> Scalar:
        return sql("SUBSTR('0' || {0}, LENGTH({0}), 2)", figure)

    half = _column("LOWER(SUBSTR({0}, LENGTH(RTRIM({0}, 'AaPpMm')) + 1))", tail)
    morning = "CAST('0' || SUBSTR({1}, 1, 2) AS INTEGER) - CASE WHEN {1} = '12' THEN 12 ELSE 0 END"
    late = f"CAST({morning} + CASE WHEN {{0}} = 'pm' THEN 12 ELSE 0 END AS TEXT)"
    hour = _column(f"CASE WHEN {{0}} IN ('am', 'pm') THEN {late} ELSE {{1}} END", half, hour)
    tail = sql("CASE WHEN {0} IN ('am', 'pm') THEN RTRIM({1}, 'AaPpMm ') ELSE {1} END", half, tail)
    time = sql("CASE WHEN {0} = '' THEN '' ELSE ' ' || {1} || {2} END", clock, padded(hour), tail)
    century = sql("CASE WHEN LENGTH({0}) = 4 THEN '' WHEN {0} < '69' THEN '20' ELSE '19' END", year)
    iso = sql("{0} || {1} || '-' || {2} || '-' || {3}", century, year, padded(month), padded(day))
    fits = (
        "LENGTH({0}) IN (1, 2) AND LENGTH({1}) IN (1, 2) AND LENGTH({2}) IN (2, 4) "
        "AND SUBSTR({3}, 1, 1) IN ('/', '.', '-') AND SUBSTR({4}, 1, 1) IN ('/', '.', '-')"
    )
    given = first, second, year, rest, after, iso, time, cell
    return _column(f"CASE WHEN {fits} THEN {{5}} || {{6}} ELSE {{7}} END", *given)


def date_seconds(cell: Scalar) -> tuple[Scalar, Scalar]:
    """From ISO text, by arithmetic, as databases share no function for it; and if it is not ISO."""

    def figure(start: int, length: int = 2, text: str = "{0}") -> str:
        return f"CAST('0' || TRIM(SUBSTR({text}, {start}, {length})) AS DOUBLE PRECISION)"

    text = "CASE WHEN {0} LIKE '__:__%' THEN '1970-01-01 ' || {0} ELSE TRIM({0}) END"
    ending = f"LTRIM(SUBSTR({text}, 12), '0123456789:. ')"
    local, zone = (
        sql(f"SUBSTR({text}, 1, LENGTH({text}) - LENGTH({ending}))", cell),
        sql(ending, cell),
    )
    is_iso = (
        "({0} LIKE '____-__-__' OR {0} LIKE '____-__-_____:__%') "
        "AND SUBSTR({0}, 6, 2) BETWEEN '01' AND '12' AND SUBSTR({0}, 9, 2) BETWEEN '01' AND '31' "
        "AND ({1} IN ('', 'Z', 'UTC') OR SUBSTR({1}, 1, 1) IN ('+', '-'))"
    )

    def if_iso(value: str) -> Scalar:
        """Other text must not reach a CAST, at which DuckDB would stop."""
        return Scalar(sql(f"CASE WHEN {is_iso} THEN {value} END", local, zone).parts, stored=True)

    digits = "REPLACE({1}, ':', '')"
    offset = f"(3600 * {figure(2, text=digits)} + 60 * {figure(4, text=digits)})"
    offset = f"CASE WHEN {{1}} LIKE '+__%' THEN {offset} WHEN {{1}} LIKE '-__%' THEN -{offset}"
    early = f"CASE WHEN {figure(6)} < 3 THEN 1 ELSE 0 END"  # years start in March: leap days last
    years, months = if_iso(f"{figure(1, 4)} - {early}"), if_iso(f"{figure(6)} + 12 * {early} - 3")
    days = "365 * {1} + FLOOR({1} / 4) - FLOOR({1} / 100) + FLOOR({1} / 400)"
    days += f" + FLOOR((153 * {{2}} + 2) / 5) + {figure(9)} - 719469"
    clock = f"3600 * {figure(12)} + 60 * {figure(15)} - {{3}} + {figure(18, 9)}"
    parts = if_iso("{0}"), years, months, if_iso(f"{offset} ELSE 0 END")
    doubt = Scalar(sql(f"(NOT ({is_iso}))", local, zone).parts, stored=True)
    return sql(f"(86400 * ({days}) + {clock})", *parts), doubt
