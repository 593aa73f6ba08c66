"""Numbers as people write them: either decimal mark, thousands separators, % and currencies."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from surefit.data.spelling import as_text, flags, is_ascii, is_text, text_array
from surefit.numerics.arrays import Array, Floats

PLAIN_NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_UNIT = r"%|(?:US|R|A|C)?\p{Sc}|USD|EUR|GBP|CHF|JPY"
_SPACES = "[ \u00a0\u202f\u2009]"
_GAPS = "[ \u00a0\u202f\u2009'\u2019]"
_CURRENCY_WORD = (
    r"RMB|(?:[kK]r|R[sp]|S?Fr|S/|Tk|Bs|[KTU][Ss]h)\.?|RM?|zł|Kč|Ft|TL|lei|Euro?|[A-Z]{1,3}\$|"
    r"\p{Arabic}\.\p{Arabic}"
)
_MEASURE = (
    r"(?:\(?(?:[\pL\p{Sc}\p{So}‰/]|%|x?10[\^*]\d+/)[\pL\pM°/·.\-()²³]*(?:[23]?/\d{0,4} ?[\pL]+)?"
    r"(?: [\pL\pM]+\.?){0,2}[23²³]?|[\"']|(?:/ ?|out of )(?:5|10|20|100))"
)
_WORD_AFTER = rf"^(?P<number>[^\pL]*?\d\)?){_SPACES}*(?P<word>{_MEASURE})$"
# Beside 1.2k, a bare 950 is not in the same unit.
_MAGNITUDES = {"k", "m", "M", "b", "t", "bn", "mn", "mio", "mrd", "tsd", "mil"}
_MAGNITUDES |= {"thousand", "million", "billion", "lakh", "crore"}


def _pattern(decimal: str, thousands: str) -> str:
    grouped = [rf"[1-9]\d{{0,2}}(?:{mark}\d{{3}})+" for mark in (thousands, _GAPS)]
    lakhs = rf"[1-9]\d?(?:{thousands}\d\d)+{thousands}\d{{3}}"
    whole = "|".join([r"\d+", *grouped, lakhs])
    return rf"^[+-]?(?:(?:{whole})(?:{decimal}\d*)?|{decimal}\d+)(?:[eE][+-]?\d+)?$"


_PATTERNS = {".": _pattern(r"\.", ","), ",": _pattern(",", r"\.")}


@cache
def _word_before() -> str:
    """Only a currency stands before its number: INV 120 is a code, and so is R120."""
    from babel.core import get_global

    used = chain.from_iterable(get_global("territory_currencies").values())
    codes = "|".join(sorted({code for code, _, end, is_tender in used if is_tender and not end}))
    return rf"^(?P<word>{codes}|BGN|{_CURRENCY_WORD}){_SPACES}*(?P<number>[^\pL]*\d(?:[,.]--?)?)$"


def other_mark(mark: str) -> str:
    return "," if mark == "." else "."


def is_numeric_type(cells: pa.Array) -> bool:
    kind = cells.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def typed_numbers(cells: pa.Array) -> Floats:
    """Decimals and 32-bit floats count as the digits that they print, as a CSV copy has them."""
    if pa.types.is_decimal(cells.type) or cells.type == pa.float32():
        cells = cells.cast(pa.large_string())
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def any_numbers(cells: pa.Array) -> Floats:
    """The likeliest value of each cell that is a number, and else NaN."""
    if is_numeric_type(cells):
        return typed_numbers(cells)
    if not is_text(cells):
        return np.full(len(cells), np.nan)
    if (plain := plain_numbers(cells)) is not None:
        return plain
    written = WrittenNumbers.of(pc.utf8_trim_whitespace(as_text(cells)))
    return written.values(max(".,", key=lambda mark: written.only_under(mark).sum()))


def missing_codes(missing: Sequence[str]) -> list[float]:
    """Those of the user's missing values that are numbers."""
    values = [any_numbers(text_array([text]))[0] for text in missing]
    return [value for value in values if np.isfinite(value)]


def is_missing_code(text: pa.Array, missing: Sequence[str]) -> Array:
    """The cells that spell such a number in any way that leaves no doubt."""
    if not (codes := missing_codes(missing)):
        return np.zeros(len(text), bool)
    if (plain := plain_numbers(text)) is not None:
        return np.isin(plain, codes)
    written = WrittenNumbers.of(pc.utf8_trim_whitespace(text))
    return np.isin(np.fmax(*map(written.values, ".,")), codes) & ~written.doubtful()


def unit_key(unit: str) -> str:
    """The same for kg, Kg and kgs. Milli and mega stay apart."""
    key = unit.rstrip(".").casefold().replace(" ", "")
    key = key.removesuffix("s") if len(key) > 2 and "/" not in key else key
    return "M" + key[1:] if unit[:1] == "M" and len(key) < 3 else key


def is_word(unit: str) -> bool:
    return bool(unit) and not flags(pc.match_substring_regex([unit], f"^(?:{_UNIT})$"))[0]


def plain_numbers(cells: pa.Array) -> Floats | None:
    """The column's values if every cell is a number as a program would write it."""
    try:
        cells.slice(0, 50).cast(pa.float64())  # a failing cast is slow on a long column
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def may_be_thousands(text: pa.Array) -> bool:
    """Whether every point in these plain numbers could separate thousands, as in 1.250."""
    for part in (text.slice(0, 200), text):  # the first cells mostly settle it
        dotted = part.filter(pc.match_substring(part, "."))
        if not flags(pc.match_substring_regex(dotted, r"^\s*[+-]?[1-9]\d{0,2}\.\d{3}\s*$")).all():
            return False
    return len(dotted) > 0


@dataclass(frozen=True)
class WrittenNumbers:
    """A column of text, taken apart into digits and units."""

    digits: pa.Array
    units: pa.Array  # null where there is none
    fits: dict[str, Array]  # for each decimal mark, the cells that are numbers under it

    @classmethod
    def with_words(cls, text: pa.Array) -> "WrittenNumbers":
        """Like `of`, where a unit may also be a word: 49.3 kg, SEK 120."""
        plain = cls.of(text)
        others = pc.if_else(plain.is_number, None, text)
        patterns = [_WORD_AFTER, _word_before()]
        if is_ascii(text):  # compiling all the world's letters takes longer than most columns do
            patterns = [each.replace(r"\pL", "A-Za-z").replace(r"\pM", "") for each in patterns]
        found = [pc.extract_regex(others, pattern) for pattern in patterns]
        number, word = (
            pc.coalesce(*(pc.struct_field(parts, name) for parts in found))
            for name in ("number", "word")
        )
        written = cls.of(pc.coalesce(number, text))
        nothing = pa.scalar("", word.type)
        word = pc.binary_join_element_wise(written.units.fill_null(""), word, nothing)
        return cls(written.digits, pc.coalesce(word, written.units), written.fits)

    @classmethod
    def of(cls, text: pa.Array) -> "WrittenNumbers":
        units = pc.struct_field(pc.extract_regex(text, f"(?P<unit>{_UNIT})"), "unit")
        for pattern, replacement in (
            ("[\u2212\u2013]", "-"),
            (r'^="(.*)"$|^\'(.*)$', r"\1\2"),  # how spreadsheets mark a number as text
            (r"^\((.+)\)$", r"-\1"),
            (rf"^([+-]?)(?:{_UNIT}){_SPACES}*|{_SPACES}*(?:{_UNIT})$", r"\1"),
            (r"^([\d.,' ]*\d)[,.]--?$", r"\1"),  # a price with no cents
            (r"^\((.+)\)$|^([\d.,]+)-$", r"-\1\2"),
        ):
            text = pc.replace_substring_regex(text, pattern, replacement)
        fits = {m: flags(pc.match_substring_regex(text, p)) for m, p in _PATTERNS.items()}
        return cls(text, units, fits)

    @property
    def is_number(self) -> Array:
        return self.fits["."] | self.fits[","]

    def unit_counts(self) -> Counter[str]:
        counts = pc.value_counts(self.units.filter(self.is_number).drop_null()).to_pylist()
        return Counter({entry["values"]: entry["counts"] for entry in counts})

    def not_in(self, unit: str) -> Array:
        """The numbers that are in another unit. One day is in days."""
        key, found = unit_key(unit), self.unit_counts()
        same = text_array([other for other in found if unit_key(other) == key])
        alike = text_array([o for o in found if len(key) > 2 and unit_key(o)[:3] == key[:3]])
        is_one = flags(pc.equal(self.digits, "1"))
        fits = flags(pc.is_in(self.units, same)) | (is_one & flags(pc.is_in(self.units, alike)))
        if key.lstrip("$€£") in _MAGNITUDES:
            return self.is_number & ~fits & flags(pc.not_equal(self.digits, "0"))
        return self.is_number & ~fits & flags(self.units.is_valid())

    def only_under(self, decimal: str) -> Array:
        """The cells that prove this decimal mark."""
        return self.fits[decimal] & ~self.fits["," if decimal == "." else "."]

    def doubtful(self, marks: str = ".,") -> Array:
        """The cells, such as 1,250, whose value depends on the decimal mark."""
        marked = flags(pc.match_substring_regex(self.digits, f"[{marks}]"))
        return marked & self.fits["."] & self.fits[","]

    def values(self, decimal: str) -> Floats:
        """NaN where a cell is no number. A percentage becomes a share, as a spreadsheet has it."""
        digits = pc.if_else(self.fits[decimal], self.digits, None)
        digits = pc.replace_substring_regex(digits, rf"[^\deE+\-{decimal}]|^\+", "")
        digits = pc.replace_substring(digits, ",", ".")
        values = np.array(digits.cast(pa.float64()).to_numpy(zero_copy_only=False))
        if (percent := flags(pc.equal(self.units, "%"))).any():
            values[percent] = [float(f"{value / 100:.15g}") for value in values[percent]]
        return values
