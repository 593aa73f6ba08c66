"""How people spell cells: spacing, case, and the many ways to say "missing"."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from surefit.numerics.arrays import Array, Floats, Indices

MISSING = frozenset({"", "?", "na", "n/a", "n.a.", "n.a", "nan", "null", "<na>", "#n/a", "\\n"})
# These can be real categories, but never numbers or dates.
MISSING_NUMBER = MISSING | {
    *("none", "nil", "missing", "unknown", "nat", "-", "--", "---", ".", "..", "\u2013", "\u2014"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "(blank)", "(null)"),
}
_WHOLE_NUMBER = re.compile(r"\+?(-?)0*(\d+)(?:[.,]0{1,2})?")
_TRUE_FALSE = (
    "1/0 true/false t/f yes/no y/n wahr/falsch ja/nein vrai/faux oui/non verdadero/falso sí/no "
    "si/no verdadeiro/falso sim/não vero/falso sì/no waar/onwaar ja/nee on/off "
    ".true./.false. истина/ложь да/нет prawda/fałsz tak/nie sant/falskt sand/falsk ja/nej 是/否"
)
TRUTH = {
    word: digit
    for pair in _TRUE_FALSE.split()
    for word, digit in zip(pair.split("/"), "10", strict=True)
}
INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\ufeff"))


def tidy(text: str) -> str:
    """The text as a reader sees it: composed, and with single spaces between its words."""
    return " ".join(unicodedata.normalize("NFC", text).translate(INVISIBLE).split())


def fold(text: str) -> str:
    """A key that is the same for spellings that differ only in case or spacing."""
    return tidy(text).casefold()


def fold_code(text: str) -> str:
    """Like `fold`, and the same for 1, 01 and 1.0, which spreadsheets turn into each other."""
    key = fold(text)
    whole = _WHOLE_NUMBER.fullmatch(key)
    return whole[1] + whole[2] if whole else key


def truth(text: str) -> str | None:
    """Gives "1" for any way to write true or yes, and "0" for false or no."""
    return TRUTH.get(fold_code(text))


def fold_truth(text: str) -> str:
    return truth(text) or fold_code(text)


def text_array(texts: Iterable[str | None]) -> pa.Array:
    return pa.array(texts, pa.large_string())


def is_text(cells: pa.Array) -> bool:
    kind = cells.type
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def as_text(cells: pa.Array) -> pa.Array:
    """Any column as text, with missing cells empty."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if pa.types.is_dictionary(cells.type):
        return as_text(cells.dictionary).take(cells.indices).fill_null("")
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    try:
        return cells.cast(pa.large_string()).fill_null("")
    except pa.ArrowException:
        try:
            return text_array(["" if v is None else str(v) for v in cells.to_pylist()])
        except OverflowError:  # Python has no date past 9999
            return text_array([cells.slice(row, 1).to_string() for row in range(len(cells))])


def distinct(cells: pa.Array) -> tuple[list[str], Indices]:
    """The different spellings in a column, in order of appearance, and each row's among them."""
    encoded = as_text(cells).dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.intp)


def blank_out(
    cells: pa.Array, extra: Iterable[str], usual: Iterable[str] = MISSING_NUMBER
) -> pa.Array:
    """Trimmed text, with null for every spelling of a missing number."""
    text = pc.utf8_trim_whitespace(as_text(cells))
    spellings = pa.array(sorted(chain(usual, map(fold, extra))), text.type)
    return pc.if_else(pc.is_in(pc.utf8_lower(text), spellings), None, text)


def is_ascii(text: pa.Array) -> bool:
    return bool(pc.all(pc.string_is_ascii(text), min_count=0).as_py())


def with_ascii_digits(text: pa.Array) -> pa.Array:
    """Full-width, Arabic and Indic figures as 0 to 9, with their marks."""
    if is_ascii(text) or not pc.any(pc.match_substring_regex(text, r"[^\P{Nd}0-9]")).as_py():
        return text
    table = {c: str(unicodedata.decimal(chr(c))) for c in range(0x10000) if chr(c).isdecimal()}
    table |= {c: chr(c - 0xFEE0) for c in range(0xFF01, 0xFF5F)} | {0x66B: ".", 0x66C: ","}
    return text_array([cell and cell.translate(table) for cell in text.to_pylist()])


def flags(mask: pa.Array) -> Array:
    return mask.fill_null(False).to_numpy(zero_copy_only=False)


def figures(parts: pa.Array, name: str) -> Floats:
    """The numbers that a pattern's group caught, and 0 where it caught nothing."""
    digits = pc.replace_substring(pc.struct_field(parts, name), ",", ".")
    digits = pc.if_else(pc.equal(digits, ""), None, digits)
    return digits.cast(pa.float64()).fill_null(0).to_numpy()


def na_is_a_code(spellings: Collection[str]) -> bool:
    """Among EU and AS, NA is North America."""
    others = [text for text in spellings if fold(text) not in MISSING]
    return (
        "NA" in spellings
        and bool(others)
        and all(re.fullmatch("[A-Z]{2,4}", t) for t in others)
        and not {"YES", "TRUE"} & set(others)
    )
