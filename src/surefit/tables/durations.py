"""Lengths of time as people and programs write them, turned into seconds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from surefit.core.data import Array, Floats
from surefit.tables.spelling import figures, flags

_SECONDS = {"weeks": 604_800, "days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
_AMOUNT = r"\d+(?:[.,]\d+)?"
# 40:55, 1:02:03.5, and with days in front as Python, pandas, PostgreSQL and .NET write them
_CLOCK = (
    r"^(?P<minus>-?)(?:(?:(?P<days>\d+)(?: ?d(?:ays?)?,? \+?|[.: ]))??(?P<hours>\d+):)??"
    r"(?P<minutes>\d+):(?P<seconds>[0-5]\d(?:[.,]\d+)?)$"
)
# 1h 20m, 2 days 3 hours, and ISO 8601's PT1H20M. A month has no fixed length.
_WORDS = (
    rf"(?i)^(?P<minus>-?)P?(?:(?P<weeks>{_AMOUNT}) ?(?:w|wks?|weeks?),? ?)?"
    rf"(?:(?P<days>{_AMOUNT}) ?(?:d|days?|j|tagen?|tag),? ?)?T?"
    rf"(?:(?P<hours>{_AMOUNT}) ?(?:h|hrs?|hours?|std|stunden?|horas?|heures?)[.,]? ?)?"
    rf"(?:(?P<minutes>{_AMOUNT}) ?(?:m|mins?|minut[eo][sn]?)[.,]? ?)?"
    rf"(?:(?P<seconds>{_AMOUNT}) ?(?:s|se[ck]s?|seconds?|sekunden?)\.?)?$"
)


def read_durations(text: pa.Array) -> Floats:
    """NaN where a cell is no duration. With one colon, it is minutes and seconds."""
    values = np.full(len(text), np.nan)
    is_code = flags(pc.match_substring_regex(text, r"^\D*$|^-?(?:P[^T]*M|[\d.,]+M$|T)"))
    for pattern in (_WORDS, _CLOCK):
        parts = pc.extract_regex(text, pattern)
        amounts = {n: figures(parts, n) * size for n, size in _SECONDS.items() if n in pattern}
        total = sum(amounts.values(), np.zeros(len(text)))
        # Python writes a negative duration as negative days and a positive clock.
        signed = amounts["days"] if pattern == _CLOCK else total
        signed = np.where(flags(pc.match_substring(text, "day")), signed, total)
        total = np.where(
            flags(pc.equal(pc.struct_field(parts, "minus"), "-")), total - 2 * signed, total
        )
        values = np.where(flags(parts.is_valid()) & ~is_code, total, values)
    return values


def has_one_colon(text: pa.Array) -> Array:
    """The cells that could be hours and minutes, or minutes and seconds."""
    return flags(pc.equal(pc.count_substring(text, ":"), 1))
