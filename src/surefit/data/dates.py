"""Dates, times of day and durations as people write them, turned into seconds (since 1970).

A cell's clock is read here, for all cells at once. What remains has few distinct values, and goes
to dateutil, with Babel's names for the months of other languages. Only three bare numbers are put
in order first, because dateutil swaps the day and the month wherever that makes a date.
"""

import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from functools import cache, lru_cache
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from surefit.data.spelling import as_text, distinct, figures, flags
from surefit.numerics.arrays import Array, Floats, Indices

ORDERS = ("dmy", "mdy")
_LANGUAGES = "bg ca cs da de el es et fi fr hr hu id it lt lv nb nl pl pt ro ru sk sl sv tr uk"
_FILLERS = {"de", "del", "a", "as", "las", "la", "um", "uhr", "om", "kl", "ore", "alle", "г", "r"}  # noqa: RUF001
_CLOCK = (
    r"(?i)^(?:(?P<before>.*?)(?:[\s\pZ,t_]+|:))??(?P<hours>\d\d?):(?P<minutes>\d\d)"
    r"(?::(?P<seconds>\d\d(?:[.,]\d+)?))?[\s\pZ]*(?:(?P<half>[ap])\.? ?m\b\.?)?"
    r"(?P<after>(?:[^\d:][^:]*(?::\d\d[^:]*)?)?)$"
)
# Forms that dateutil lacks, each with its spelling in ISO 8601 or English.
_RESPELLINGS = {
    # The fifth and sixth of eight digits are a month or a century, so no cell is both.
    r"^((?:19|20)\d\d)(0\d|1[012])(\d\d)(?:\.0)?$": r"\1-\2-\3",
    r"^(\d\d?)(\d\d)((?:19|20)\d\d)(?:\.0)?( \d\d?:.*)?$": r"\1/\2/\3\4",
    r"^(\d+[-./]\w+[-./]\d{2,4})-(\d\d?:\d\d:)": r"\1 \2",
    r"^(\d{4}):?(\d\d):?(\d\d)([ T_]\d\d:)": r"\1-\2-\3\4",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)[ _-]?(\d\d)(\d\d)(\d\d)$": r"\1-\2-\3 \4:\5:\6",
    r"^(\d{4}|\d\d)_(\d\d)_(\d{4}|\d\d)\b": r"\1-\2-\3",
    r"^#(\d[^#]+)#$": r"\1",
    r"^(\d+[-./]\w+[-./]\d+\.?)(?:[-_T]|,? | klo )(\d\d?)[-.](\d\d)[-.](\d\d)": r"\1 \2:\3:\4",
    r"(:\d\d:\d\d):(\d{3}(?:\D|$))": r"\1.\2",
    r"^(\d{4}-\d\d-\d\d)(Z|[+-]\d\d:00$)": r"\1T00:00\2",
    r"^(\d+[-./]\w+[-./]\d{2,4})-(\d\d?:\d\d)": r"\1 \2",  # unless it was an offset, above
    r"^((?:19|20)\d\d) ?M(\d\d)$": r"\1-\2",
    r"^(\d{4})(W\d\d)$": r"\1-\2",
    r"(\d)(г\.?)$": r"\1 \2",  # noqa: RUF001
    r" ([ECMP])(?:astern|entral|ountain|acific) (?:(S)tandard |(D)aylight )?Time$": r" \1\2\3T",
    r"^(\d+[-./]\d+[-./]\d+\.?)(?:[_T]|,? | klo )(\d\d?)[-.](\d\d)$": r"\1 \2:\3",
    r"^(\d{4}-\d\d-\d\dT\d\d)$": r"\1:00",
    r"(\d\d?)[時时시] ?(\d\d)[分분] ?(?:(\d\d)[秒초])": r" \1:\2:\3",
    r"(\d\d?)[時时시] ?(\d\d)[分분]": r" \1:\2",
    r"(?:上午|午前|오전) *([\d:]+)$": r" \1 am",
    r"(?:下午|午後|오후) *([\d:]+)$": r" \1 pm",
}
_PLACE = r"^ *\[?([A-Z]\w+/[A-Z][\w/+-]+|[ECMP]T)\]?$"
_AMERICAN = {"ET": "New_York", "CT": "Chicago", "MT": "Denver", "PT": "Los_Angeles"}
_QUARTER = re.compile(r"(?i)(?:(\d{4})[-/ ]?q([1-4])|q([1-4])[-/ ]?(\d{4}))")
_THREE_NUMBERS = re.compile(
    r"(?<![\w/.-])(\d{1,4})(?: ?[-/.,年년]+ ?)(\d\d?)(?: ?[-/.,月월]+ ?)"
    r"(\d{1,4})[日일.]?(?![\w/.-])"
)
_NO_DOUBT = re.compile(r"(?:19|20)\d\d(?:[-/]\d\d|\d{4}t\d{4}.*)|\d\d?[-/](?:19|20)\d\d")
# Hours east of Greenwich. Where a name has several meanings, the commonest is taken.
_ZONE_LIST = (
    "HST -10 AKST -9 AKDT -8 PST -8 PDT -7 MST -7 MDT -6 CST -6 CDT -5 EST -5 EDT -4 AST -4 ADT -3 "
    "NST -3.5 NDT -2.5 BRT -3 ART -3 WET 0 WEST 1 BST 1 WAT 1 CET 1 MEZ 1 CEST 2 MESZ 2 EET 2 "
    "SAST 2 CAT 2 EEST 3 MSK 3 EAT 3 GST 4 PKT 5 IST 5.5 WIB 7 ICT 7 HKT 8 SGT 8 PHT 8 "
    "AWST 8 JST 9 KST 9 ACST 9.5 AEST 10 ACDT 10.5 AEDT 11 NZST 12 NZDT 13 "
    "COT -5 PET -5 ECT -5 VET -4 BOT -4 CLT -4 CLST -3 UYT -3 BRST -2 MET 1 MEST 2 IDT 3 TRT 3 "
    "NPT 5.75 MYT 8 WITA 8 WIT 9"
)
_ZONES = {name: float(hours) for name, hours in re.findall(r"(\w+) (\S+)", _ZONE_LIST)}
_MOST_WORDS = 6
_NO_DATE = np.nan, False

_SECONDS = {"weeks": 604_800, "days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
_AMOUNT = r"\d+(?:[.,]\d+)?"
# 40:55, 1:02:03.5, and with days in front as Python, pandas, PostgreSQL and Slurm write them
_DURATION_CLOCK = (
    r"^\+?(?P<minus>-?)(?:(?:(?P<days>\d{1,6})(?: ?d(?:ays?)?,? \+?|[-.: ]))??(?P<hours>\d+):)??"
    r"(?P<minutes>\d+):(?P<seconds>[0-5]\d(?:[.,]\d+)?)$"
)
# 1h 20m, 2 days 3 hours, and ISO 8601's PT1H20M. A month has no fixed length.
_DURATION_WORDS = (
    rf"(?i)^(?P<minus>-?)P?(?:(?P<weeks>{_AMOUNT}) ?(?:w|wks?|weeks?),? ?)?"
    rf"(?:(?P<days>{_AMOUNT}) ?(?:d|days?|j|tagen?|tag|d[ií]as?|jours?|[天日]),? ?)?T?"
    rf"(?:(?P<hours>{_AMOUNT}) ?"
    r"(?:h|hrs?|hours?|std|stunden?|horas?|heures?|or[ae]|uur|godz|tim|時間|小时|시간|ч)[.,]? ?)?"
    rf"(?:(?P<minutes>{_AMOUNT}) ?(?:m|mins?|minut[eio]?[snr]?|分[钟]?|분|мин)[.,]? ?)?"
    rf"(?:(?P<seconds>{_AMOUNT}) ?"
    r"(?:s|se[ck]s?|seconds?|sekunden?|se[cg][ou]nd[eo]s?|[秒초]|сек)\.?)?$"
)
_DURATION_RESPELLINGS = {
    r"\(s\)|^0 years 0 mons ": "",
    r"^P0Y0M": "P",
    r"(\pL)(?:,? (?:and|und|et|y|e|en) |:)(\d)": r"\1 \2",
    r"^(\d+)['\x{2032}] ?(\d\d)(?:\"|''|\x{2033})$": r"\1m \2s",
    r"^(\d+:\d\d?):(\d)$": r"\1:0\2",
    # Where the text names only its largest field.
    r"^(\d+)(?: ?h ?(\d\d)|:(\d\d) ?(?:h|hrs?|Std\.?))$": r"\1:\2\3:00",
    r"^(\d+):(\d\d) ?mins?$": r"\1m \2s",
}


class _English(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """Fixed, where dateutil's own choice of century moves with today's date."""
        return year if century_specified or year > 99 else year + (2000 if year < 69 else 1900)


_ENGLISH = _English()


@dataclass(frozen=True)
class WrittenDates:
    """A column's cells, taken apart so that both orders of day and month can be tried."""

    clock: Floats  # seconds past the start of the day
    days: list[str]  # each distinct remainder; a tab stands where the clock stood
    codes: Indices

    @classmethod
    def of(cls, cells: pa.Array) -> "WrittenDates":
        encoded = as_text(cells).dictionary_encode()
        text, places = encoded.dictionary, encoded.indices.to_numpy()
        text = pc.if_else(pc.less(pc.utf8_length(text), 100), text, "")
        if pc.any(pc.match_substring_regex(text, "|".join(_RESPELLINGS))).as_py():
            for pattern, spelling in _RESPELLINGS.items():
                text = pc.replace_substring_regex(text, pattern, spelling)
        parts = pc.extract_regex(text, _CLOCK)
        before, half, after = (pc.struct_field(parts, n) for n in ("before", "half", "after"))
        hours, minutes, seconds = (figures(parts, n) for n in ("hours", "minutes", "seconds"))
        twelve, late = flags(pc.not_equal(half, "")), flags(pc.equal(pc.utf8_lower(half), "p"))
        valid = (hours <= np.where(twelve, 12, 24)) & (minutes < 60) & (seconds < 61)
        clock = 3600 * np.where(twelve, hours % 12 + 12 * late, hours) + 60 * minutes + seconds
        if (in_place := flags(pc.match_substring_regex(after, _PLACE))).any():
            # A place's offset depends on the hour, which therefore stays with the day.
            place = pc.replace_substring_regex(after, _PLACE, r"\1")
            hour, mark = as_text(pa.array(clock // 3600)), pa.scalar("@", place.type)
            after = pc.if_else(in_place, pc.binary_join_element_wise(hour, place, mark), after)
        around = pc.binary_join_element_wise(before, after, pa.scalar("\t", before.type))
        days, codes = distinct(pc.coalesce(around, pc.replace_substring(text, "\t", " ")))
        return cls(np.where(valid, clock, np.nan)[places], days, codes[places])

    def seconds(self, order: str) -> Floats:
        """NaN where a cell is no date. `order` settles dates such as 01/02/2024."""
        return np.array([_day(text, order)[0] for text in self.days])[self.codes] + self.clock

    def zoned(self, order: str) -> Array:
        """The cells that name a time zone."""
        return np.array([_day(text, order)[1] for text in self.days], bool)[self.codes]

    @property
    def is_date(self) -> Array:
        return ~np.isnan(np.fmax(*map(self.seconds, ORDERS)))


def typed_seconds(cells: pa.Array) -> Floats:
    if pa.types.is_time(cells.type):
        return WrittenDates.of(cells).seconds(ORDERS[0])
    values = cells.to_numpy(zero_copy_only=False)
    since = values if values.dtype.kind == "m" else values - np.datetime64(0, "s")
    return since / np.timedelta64(1, "s")


def in_format(cells: pa.Array, pattern: str) -> pa.Array | None:
    """The cells as timestamps, if all of them follow this pattern of strptime's."""
    spellings, codes = distinct(cells)
    with suppress(ValueError, re.error):
        moments = [datetime.strptime(text, pattern) if text else None for text in spellings]
        return pa.array(moments, pa.timestamp("us", "UTC" if "%z" in pattern else None)).take(codes)
    return None


@lru_cache(maxsize=2**17)
def _day(text: str, order: str) -> tuple[float, bool]:
    """The day's start in seconds, and whether it has a time zone."""
    text = re.sub(r" ?[(\[][^\t]*[)\]]$", "", text)  # as in GMT+0200 (Central European Time)
    day, has_clock, after = text.partition("\t")
    day, after = " ".join(day.split()), after.strip()
    try:
        if place := re.fullmatch(r"(\d+)@(.+)", after):
            return _in_place(_day(day, order)[0], *place.groups()), True
        if quarter := _QUARTER.fullmatch(day):
            number, year = sorted(map(int, filter(None, quarter.groups())))
            day = f"{year}-{3 * number - 2:02}"
        if month := re.fullmatch(r"([A-Za-z]{3})-(\d\d)", day):  # a spreadsheet's Jan-23
            day = f"{month[1]} {_ENGLISH.convertyear(int(month[2]))}"
        if re.fullmatch(r"\d{4}-W\d\d(?:-\d)?", day):
            day = datetime.fromisoformat(day).date().isoformat()
        if has_clock and not day:
            is_day = _THREE_NUMBERS.search(after) or re.search(r"\d.* \d{4}$", after)
            day, after = (after.lstrip("-·, "), "") if is_day else ("1970-01-01", after)
        if numbers := _THREE_NUMBERS.search(day):
            start = _ordered(*numbers.groups(), order=order)
            if numbers[0] == day and not after:
                return start.timestamp(), False
            day = day.replace(numbers[0], start.date().isoformat())
        day, names_month = _in_english(day)
        if not (numbers or names_month or _NO_DOUBT.fullmatch(day)):
            return _NO_DATE
        return _parsed(f"{day} 00:00 {_zone_text(after)}" if has_clock else day)
    except (ValueError, OverflowError, KeyError, OSError):
        return _NO_DATE


def _in_place(start: float, hour: str, place: str) -> float:
    place = f"America/{_AMERICAN[place]}" if place in _AMERICAN else place
    local = datetime.fromtimestamp(start + 3600 * int(hour), UTC).replace(tzinfo=ZoneInfo(place))
    return local.timestamp() - 3600 * int(hour)


def _ordered(*numbers: str, order: str) -> datetime:
    places = (0, 1, 2) if len(numbers[0]) == 4 else (2, 1, 0) if order == "dmy" else (2, 0, 1)
    year, month, day = (numbers[place] for place in places)
    if len(year) not in (2, 4) or len(day) > 2 or len(month) > 2:
        raise ValueError(numbers)
    return datetime(
        _ENGLISH.convertyear(int(year), len(year) > 2), int(month), int(day), tzinfo=UTC
    )


def _zone_text(after: str) -> str:
    """dateutil reads GMT+2 as two hours west, and takes no name behind an offset."""
    words = [word for word in after.upper().split() if _bare(word) not in _FILLERS]
    return re.sub(r"(?:GMT|UTC)? ?([+-][\d:]+)(?: [A-Z]+$)?", r" \1", " ".join(words))


@lru_cache(maxsize=2**17)
def _parsed(text: str) -> tuple[float, bool]:
    def zone(name: str | None, offset: int | None) -> timezone | None:
        if name is None and offset is None:
            return None
        return timezone(timedelta(seconds=3600 * _ZONES[name or ""] if offset is None else offset))

    try:
        moment = parser.parse(text, _ENGLISH, default=datetime(4, 1, 1), tzinfos=zone)
    except (KeyError, ArithmeticError, TypeError):
        return _NO_DATE
    if moment.year < 1000:  # none was given
        return _NO_DATE
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), moment.tzinfo is not None


def _in_english(day: str) -> tuple[str, bool]:
    """The text with English words alone, and whether it names a month."""
    day = " ".join(re.sub(r"(?<=\d)(?:er|º|°)|,|\.(?!\d\d?\b)|(?<=\D)\.", " ", day.lower()).split())
    words = re.findall(r"[^\W\d_]+", day)
    if not re.search(r"\d\d", day):
        return day, False
    if not all(
        _ENGLISH.month(w) or _ENGLISH.weekday(w) is not None or _ENGLISH.jump(w) for w in words
    ):
        if len(words) > _MOST_WORDS or not re.search(
            r"\b(?:1[89]|20)\d\d\b|\b\d\d?\W+\w+\W+\d\d\b", day
        ):
            return day, False
        known = _foreign_words()
        day = re.sub(r"[^\W\d_]+", lambda word: known.get(_bare(word[0]), word[0]), day)
        words = re.findall(r"[^\W\d_]+", day)
    months = [word for word in words if _ENGLISH.month(word)]
    if len(months) == 2:  # "mar." is also Tuesday
        day = day.replace(months[0], "", 1)
    return day, bool(months)


def _bare(word: str) -> str:
    letters = unicodedata.normalize("NFD", word.casefold())
    return "".join(letter for letter in letters if letter.isalpha())


@cache
def _foreign_words() -> dict[str, str]:
    """Months in English, and nothing for weekdays. A name of two different months is left out."""
    from babel import Locale

    months, skipped = defaultdict(set), {*_FILLERS, "feira"}
    for locale in map(Locale, _LANGUAGES.split()):
        for context in ("format", "stand-alone"):
            for width in ("wide", "abbreviated"):
                for name in locale.days[context][width].values():
                    skipped.add(_bare(name.split("-")[0]))
                for number, name in locale.months[context][width].items():
                    word = _bare(name.split()[-1])
                    months[word].add(number)
                    if width == "wide" and locale.language in ("de", "es", "fr", "it", "pt"):
                        months[word[:3]].add(number)
    months["mrz"].add(3)  # as Windows abbreviates it
    names = {w: _ENGLISH.MONTHS[min(n) - 1][0].lower() for w, n in months.items() if len(n) == 1}
    known = dict.fromkeys(skipped - set(months), "") | names
    return known | {name.lower(): name.lower() for names in _ENGLISH.MONTHS for name in names}


def read_durations(text: pa.Array) -> Floats:
    """NaN where a cell is no duration. With one colon, it is minutes and seconds."""
    values = np.full(len(text), np.nan)
    text = _respelled_durations(text)
    is_code = flags(pc.match_substring_regex(text, r"^\D*$|^-?(?:P[^T]*M|[\d.,]+M$|T)"))
    for pattern in (_DURATION_WORDS, _DURATION_CLOCK):
        parts = pc.extract_regex(text, pattern)
        amounts = {n: figures(parts, n) * size for n, size in _SECONDS.items() if n in pattern}
        total = sum(amounts.values(), np.zeros(len(text)))
        # Python writes a negative duration as negative days and a positive clock.
        signed = amounts["days"] if pattern == _DURATION_CLOCK else total
        signed = np.where(flags(pc.match_substring(text, "day")), signed, total)
        total = np.where(
            flags(pc.equal(pc.struct_field(parts, "minus"), "-")), total - 2 * signed, total
        )
        values = np.where(flags(parts.is_valid()) & ~is_code, total, values)
    return values


def has_one_colon(text: pa.Array) -> Array:
    """The cells that could be hours and minutes, or minutes and seconds."""
    return flags(pc.equal(pc.count_substring(_respelled_durations(text), ":"), 1))


def _respelled_durations(text: pa.Array) -> pa.Array:
    if pc.any(pc.match_substring_regex(text, "|".join(_DURATION_RESPELLINGS))).as_py():
        for pattern, spelling in _DURATION_RESPELLINGS.items():
            text = pc.replace_substring_regex(text, pattern, spelling)
    return text
