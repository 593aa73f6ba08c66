"""Numbers and users' text, as they appear in sentences and small tables."""

import math
import textwrap
import unicodedata
from collections.abc import Iterable
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

from rich.cells import cell_len

Grid = list[list[str]]  # a header, then rows
Passage = str | Grid


def printable(text: object) -> str:
    """Text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(
        repr(character)[1:-1] if unicodedata.category(character)[0] == "C" else character
        for character in str(text)
    )


def quoted(text: object, longest: int = 60) -> str:
    shown = printable(text)
    return f'"{shown}"' if len(shown) <= longest else f'"{shown[: longest - 3]}..."'


def listed(items: Iterable[object], most: int = 8) -> str:
    names = [quoted(item) for item in items]
    if len(names) > most:
        names[most:] = [f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters as they are."""
    return text[:1].upper() + text[1:]


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    return f"{100 * share:.{_decimals(share)}f}%"


def percent_up(bound: float) -> str:
    """Rounded up, so that a printed upper bound is still true."""
    step = Decimal(1).scaleb(-_decimals(bound))
    return f"{(Decimal(f'{bound:.13g}') * 100).quantize(step, ROUND_CEILING):f}%"


def amount(value: float, rounding: str = ROUND_HALF_EVEN, digits: int = 3) -> str:
    """As in 31,200 or 0.0415."""
    short = Context(digits, rounding).create_decimal(f"{value:.13g}").normalize()
    return f"{short:,f}" if -7 < short.adjusted() < 15 else f"{short:g}"


def signed(effect: float, is_chance: bool) -> str:
    """What a column adds to a probability, or to a number."""
    if abs(effect) >= (0.0095 if is_chance else 100):
        return f"{effect:+.2f}" if is_chance else f"{effect:+,.0f}"
    return f"{Context(1 if is_chance else 3).create_decimal(effect).normalize():+f}"


def exact_percent(share: float) -> str:
    return f"{(Decimal(repr(float(share))) * 100).normalize():f}%"


def bound_text(bound: float) -> str:
    return percent_up(bound) if bound < 1 else "says nothing here"


def _decimals(share: float) -> int:
    return 1 if not 0 < abs(share) < 0.01 else min(-math.floor(math.log10(abs(share))) - 1, 12)


def as_text(blocks: Iterable[Passage], width: int = 100) -> str:
    return "\n\n".join(
        textwrap.fill(block, width, break_on_hyphens=False, break_long_words=False)
        if isinstance(block, str)
        else _aligned(block)
        for block in blocks
    )


def numeric_columns(grid: Grid) -> list[bool]:
    _, *columns = zip(*grid, strict=True)
    return [False, *(any(c.lstrip("+-")[:1].isdigit() for c in cells[1:]) for cells in columns)]


def _aligned(grid: Grid) -> str:
    """Columns that hold numbers go to the right, and the others to the left."""
    columns = []
    for to_right, cells in zip(numeric_columns(grid), zip(*grid, strict=True), strict=True):
        width = max(map(cell_len, cells))
        pads = (" " * (width - cell_len(cell)) for cell in cells)
        columns.append([p + c if to_right else c + p for c, p in zip(cells, pads, strict=True)])
    return "\n".join(("  " + "   ".join(row)).rstrip() for row in zip(*columns, strict=True))


def percent_down(floor: float) -> str:
    """Rounded down, so that a printed lower bound is still true."""
    return f"{(Decimal(f'{floor:.13g}') * 100).quantize(Decimal('0.1'), ROUND_FLOOR):f}%"
