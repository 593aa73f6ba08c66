"""Lengths of time as people and programs write them, turned into seconds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from surefit.data.spelling import figures, flags
from surefit.numerics.arrays import Array, Floats

_SECONDS = {"weeks": 604_800, "days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
_AMOUNT = r"\d+(?:[.,]\d+)?"
# 40:55, 1:02:03.5, and with days in front as Python, pandas, PostgreSQL and Slurm write them
_CLOCK = (
    r"^\+?(?P<minus>-?)(?:(?:(?P<days>\d{1,6})(?: ?d(?:ays?)?,? \+?|[-.: ]))??(?P<hours>\d+):)??"
    r"(?P<minutes>\d+):(?P<seconds>[0-5]\d(?:[.,]\d+)?)$"
)
# 1h 20m, 2 days 3 hours, and ISO 8601's PT1H20M. A month has no fixed length.
_WORDS = (
    rf"(?i)^(?P<minus>-?)P?(?:(?P<weeks>{_AMOUNT}) ?(?:w|wks?|weeks?),? ?)?"
    rf"(?:(?P<days>{_AMOUNT}) ?(?:d|days?|j|tagen?|tag|d[ií]as?|jours?|[天日]),? ?)?T?"
    rf"(?:(?P<hours>{_AMOUNT}) ?"
    r"(?:h|hrs?|hours?|std|stunden?|horas?|heures?|or[ae]|uur|godz|tim|時間|小时|시간|ч)[.,]? ?)?"
    rf"(?:(?P<minutes>{_AMOUNT}) ?(?:m|mins?|minut[eio]?[snr]?|分[钟]?|분|мин)[.,]? ?)?"
    rf"(?:(?P<seconds>{_AMOUNT}) ?"
    r"(?:s|se[ck]s?|seconds?|sekunden?|se[cg][ou]nd[eo]s?|[秒초]|сек)\.?)?$"
)
_RESPELLINGS = {
    r"\(s\)|^0 years 0 mons ": "",
    r"^P0Y0M": "P",
    r"(\pL)(?:,? (?:and|und|et|y|e|en) |:)(\d)": r"\1 \2",
    r"^(\d+)['\x{2032}] ?(\d\d)(?:\"|''|\x{2033})$": r"\1m \2s",
    r"^(\d+:\d\d?):(\d)$": r"\1:0\2",
    # Where the text names only its largest field.
    r"^(\d+)(?: ?h ?(\d\d)|:(\d\d) ?(?:h|hrs?|Std\.?))$": r"\1:\2\3:00",
    r"^(\d+):(\d\d) ?mins?$": r"\1m \2s",
}


def read_durations(text: pa.Array) -> Floats:
    """NaN where a cell is no duration. With one colon, it is minutes and seconds."""
    values = np.full(len(text), np.nan)
    text = _respelled(text)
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
    return flags(pc.equal(pc.count_substring(_respelled(text), ":"), 1))


def _respelled(text: pa.Array) -> pa.Array:
    if pc.any(pc.match_substring_regex(text, "|".join(_RESPELLINGS))).as_py():
        for pattern, spelling in _RESPELLINGS.items():
            text = pc.replace_substring_regex(text, pattern, spelling)
    return text
