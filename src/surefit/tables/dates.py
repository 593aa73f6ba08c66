"""Dates and times of day as people write them, turned into seconds since 1970."""

import re
from datetime import datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa

from surefit.core.data import Floats
from surefit.tables.spelling import distinct

ORDERS = ("dmy", "mdy")
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_MONTHS = {name[:n]: i for i, name in enumerate(_MONTH_NAMES, 1) for n in (3, 4, 9)}
_TIME = re.compile(
    r"(?:^|[ t,]+)(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)? ?"
    r"(?:z|utc|gmt|([+-])(\d\d):?(\d\d)?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_EPOCH = datetime(1970, 1, 1)


def read_dates(cells: pa.Array, order: str) -> Floats:
    """NaN where a cell is no date. `order` settles dates such as 01/02/2024."""
    if pa.types.is_temporal(cells.type):
        return _typed_seconds(cells)
    spellings, codes = distinct(cells)
    return np.array([_seconds(text, order) for text in spellings], dtype=np.float64)[codes]


def _typed_seconds(cells: pa.Array) -> Floats:
    if pa.types.is_time(cells.type):
        return read_dates(cells.cast(pa.string()), ORDERS[0])
    values = cells.to_numpy(zero_copy_only=False)
    since = values if values.dtype.kind == "m" else values - np.datetime64(0, "s")
    return since / np.timedelta64(1, "s")


def _seconds(text: str, order: str) -> float:
    text = " ".join(text.lower().split()) if len(text) < 60 else ""
    time = _TIME.search(text)
    if not time:
        return _day_start(text, order)
    hours, minutes = int(time[1]), int(time[2])
    seconds = float((time[3] or "0").replace(",", "."))
    if hours > (12 if time[4] else 24) or minutes > 59 or seconds >= 61:
        return np.nan
    if time[4]:
        hours = hours % 12 + 12 * (time[4] == "pm")
    if time[5]:
        minutes -= int(time[5] + "1") * (60 * int(time[6]) + int(time[7] or 0))
    day = _day_start(text[: time.start()], order) if time.start() else 0.0
    return day + 3600 * hours + 60 * minutes + seconds


@lru_cache(maxsize=2**16)
def _day_start(text: str, order: str) -> float:
    text = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", _WEEKDAY.sub("", text))
    parts = re.split(r"[-/., ]+", text.rstrip("."))
    names = [part for part in parts if part in _MONTHS]
    digits = [part for part in parts if part.isascii() and part.isdigit()]
    if len(parts) != 3 or len(names) + len(digits) != 3 or len(names) > 1:
        return np.nan
    if names:
        year, day = digits if len(digits[0]) == 4 else digits[::-1]
        month = str(_MONTHS[names[0]])
    elif " " in text.replace(". ", "."):
        return np.nan
    elif len(digits[0]) == 4:
        year, month, day = digits
    else:
        day, month, year = digits if order == "dmy" else (digits[1], digits[0], digits[2])
    if len(year) not in (2, 4) or max(len(day), len(month)) > 2:
        return np.nan
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        return (datetime(century + int(year), int(month), int(day)) - _EPOCH).total_seconds()
    except ValueError:
        return np.nan
