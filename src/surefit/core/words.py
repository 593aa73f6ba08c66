"""Numbers and users' text, as they appear in sentences."""

import math
import unicodedata
from collections.abc import Iterable
from decimal import ROUND_CEILING, Decimal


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


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    return f"{100 * share:.{_decimals(share)}f}%"


def percent_up(bound: float) -> str:
    """Rounded up, so that a printed upper bound is still true."""
    step = Decimal(1).scaleb(-_decimals(bound))
    return f"{(Decimal(f'{bound:.13g}') * 100).quantize(step, ROUND_CEILING):f}%"


def exact_percent(share: float) -> str:
    return f"{(Decimal(repr(float(share))) * 100).normalize():f}%"


def bound_text(bound: float) -> str:
    return percent_up(bound) if bound < 1 else "says nothing here"


def _decimals(share: float) -> int:
    return 1 if not 0 < abs(share) < 0.01 else min(-math.floor(math.log10(abs(share))) - 1, 12)
