"""Numbers as people write them: either decimal mark, thousands separators, % and currencies."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from surefit.core.data import Array, Floats
from surefit.tables.spelling import flags

PLAIN_NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_UNIT = r"%|(?:US|R|A|C)?\p{Sc}|USD|EUR|GBP|CHF|JPY"
_SPACES = "[ \u00a0\u202f\u2009]"
_GAPS = "[ \u00a0\u202f\u2009'\u2019]"


def _pattern(decimal: str, thousands: str) -> str:
    grouped = [rf"[1-9]\d{{0,2}}(?:{mark}\d{{3}})+" for mark in (thousands, _GAPS)]
    lakhs = rf"[1-9]\d?(?:{thousands}\d\d)+{thousands}\d{{3}}"
    whole = "|".join([r"\d+", *grouped, lakhs])
    return rf"^[+-]?(?:(?:{whole})(?:{decimal}\d*)?|{decimal}\d+)(?:[eE][+-]?\d+)?$"


_PATTERNS = {".": _pattern(r"\.", ","), ",": _pattern(",", r"\.")}


def other_mark(mark: str) -> str:
    return "," if mark == "." else "."


def plain_numbers(cells: pa.Array) -> Floats | None:
    """The column's values if every cell is a number as a program would write it."""
    try:
        cells.slice(0, 50).cast(pa.float64())  # a failing cast is slow on a long column
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def may_be_thousands(text: pa.Array) -> bool:
    """Whether every point in these plain numbers could separate thousands, as in 1.250."""
    dotted = text.filter(pc.match_substring(text, "."))
    return all(
        bool(pc.all(pc.match_substring_regex(part, r"^\s*[+-]?[1-9]\d{0,2}\.\d{3}\s*$")).as_py())
        for part in (dotted.slice(0, 50), dotted)
    )


@dataclass(frozen=True)
class WrittenNumbers:
    """A column of text, taken apart into digits and units."""

    digits: pa.Array
    units: pa.Array  # null where there is none
    fits: dict[str, Array]  # for each decimal mark, the cells that are numbers under it

    @classmethod
    def of(cls, text: pa.Array) -> "WrittenNumbers":
        units = pc.struct_field(pc.extract_regex(text, f"(?P<unit>{_UNIT})"), "unit")
        for pattern, replacement in (
            ("[\u2212\u2013]", "-"),
            (r'^="(.*)"$|^\'(.*)$', r"\1\2"),  # how spreadsheets mark a number as text
            (r"^\((.+)\)$", r"-\1"),
            (rf"^([+-]?)(?:{_UNIT}){_SPACES}*|{_SPACES}*(?:{_UNIT})$", r"\1"),
            (r"^\((.+)\)$|^([\d.,]+)-$", r"-\1\2"),
        ):
            text = pc.replace_substring_regex(text, pattern, replacement)
        fits = {m: flags(pc.match_substring_regex(text, p)) for m, p in _PATTERNS.items()}
        return cls(text, units, fits)

    @property
    def is_number(self) -> Array:
        return self.fits["."] | self.fits[","]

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
