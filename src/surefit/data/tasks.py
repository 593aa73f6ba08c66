"""Whether a target holds classes or a quantity, as a person would judge by its name and cells."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from surefit.data.dates import WrittenDates, read_durations
from surefit.data.numbers import WrittenNumbers, unit_key
from surefit.data.spelling import text_array
from surefit.numerics.errors import MAX_CLASSES

MANY_CLASSES = 20
_FEW_CLASSES = 10
_CODE = re.compile(
    r"\b(?:class|label|category|code|id|type|digit|group|cluster|segment|zip|postcode|klasse)\b"
)
_QUANTITY = re.compile(
    r"\b(?:age|count|n|num|number of|qty|quantity|amount|total|price|cost|sales|units|visits|"
    r"claims|orders|duration|(?:second|minute|hour|day|week|month|year)s|alter|anzahl|edad)\b"
)


def is_quantity(name: str, sizes: Mapping[str, int]) -> bool:
    """`sizes` counts the rows of each label. Many dates count as a quantity too."""
    if (k := len(sizes)) <= 2:
        return False
    labels, counts = text_array(list(sizes)), np.array(list(sizes.values()))
    mostly_single = k > 4 and np.median(counts) < 3
    if (written := WrittenNumbers.of(labels)).is_number.mean() <= 0.9:
        is_value = WrittenNumbers.with_words(labels).is_number & _has_few_units(labels)
        if np.mean(is_value | ~np.isnan(read_durations(labels))) > 0.9:
            return bool(k > _FEW_CLASSES or mostly_single)
        return bool(k > MANY_CLASSES and WrittenDates.of(labels[:200]).is_date.mean() > 0.9)
    if k > MAX_CLASSES or (k > MANY_CLASSES and counts.mean() < 3):
        return True
    has_fractions = np.any(written.values(".") % 1 > 0) or written.only_under(",").any()
    if _is_coded(name, sizes):
        return bool(k > 100 or (has_fractions and k > MANY_CLASSES))
    if has_fractions or written.unit_counts():
        return bool(k > _FEW_CLASSES or mostly_single or _QUANTITY.search(_words(name)))
    if _QUANTITY.search(_words(name)):
        return k > 4
    return k > 100 or (k > _FEW_CLASSES and not _is_numbering(sizes))


def may_be_quantity(name: str, sizes: Mapping[str, int]) -> bool:
    """Of classes, whether they could as well be counts or ratings."""
    if len(sizes) <= 4 or not WrittenNumbers.of(text_array(list(sizes))).is_number.all():
        return False
    return not _is_coded(name, sizes) and (len(sizes) > MANY_CLASSES or not _is_numbering(sizes))


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).casefold()


def _has_few_units(labels: pa.Array) -> bool:
    return len(set(map(unit_key, WrittenNumbers.with_words(labels).unit_counts()))) <= 2


def _is_coded(name: str, sizes: Mapping[str, int]) -> bool:
    return bool(_CODE.search(_words(name))) or any(re.match(r"0\d", label) for label in sizes)


def _is_numbering(sizes: Mapping[str, int]) -> bool:
    """Classes are numbered from 0 or 1 with no gap. So are counts, but their tail is thin."""
    values = np.sort(WrittenNumbers.of(text_array(list(sizes))).values("."))
    is_even = min(sizes.values()) >= np.mean(list(sizes.values())) / 4
    return bool(values[0] in (0, 1) and np.all(np.diff(values) == 1) and is_even)
