"""Tells what people wrote from the names, addresses and codes that also hardly repeat."""

import re
from collections.abc import Mapping
from itertools import islice

import numpy as np

_SAMPLE = 300
_LEAST_SINGLES = 20
_UNSPACED = {  # and the signs in a typical word
    re.compile("[\u3040-\u30ff\u3400-\u9fff]"): 2.0,  # Chinese, Japanese
    re.compile("[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff]"): 5.0,  # Thai to Tibetan, Burmese, Khmer
}
_PERSONAL = re.compile(
    r"(?:\b|full|first|last|sur|user|nach|vor)(?:name|naam|nom|nombre|nome|имя|фио)$"
    r"|(?:address|adresse|direcci[oó]n|street|author|\bby|姓名|氏名|名前|地址|住所|이름|ชื่อ)$"
    r"|\b(?:customer|client|patient|person|contact|owner|employee|passenger|user|reviewer)$"
)
_WRITTEN = re.compile(
    r"text|comm?ent(?!er)|komment|review|title|headline|subject|descri|note|remark|feedback|"
    r"message|query|summary|reason|answer"
)
_NAMES_A_THING = re.compile(r"(?:product|item|job) ?name")


def is_prose(name: str, sizes: Mapping[str, int]) -> bool:
    """`sizes` counts the rows of each distinct cell. A few stock answers may fill most of them."""
    singles = [text for text, size in sizes.items() if size == 1]
    name = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().casefold()
    is_personal = _PERSONAL.search(name)
    says_so = _NAMES_A_THING.search(name) or (_WRITTEN.search(name) and not is_personal)
    if len(singles) < max(_LEAST_SINGLES, sum(sizes.values()) / 20):
        singles = list(sizes)  # copied rows leave no text single, but labels are not this long
        if len(singles) < 5 * _LEAST_SINGLES or _typical(singles)[0] < (4 if says_so else 8):
            return False
    length, plain = _typical(singles)
    if says_so:  # titles that mostly repeat are better as categories
        return length >= (2 if plain >= 0.4 or 2 * len(singles) > sum(sizes.values()) else 7)
    if is_personal:
        return length >= 12
    return length >= 7 or (length >= 2.5 and plain >= 0.4)


def _typical(texts: list[str]) -> tuple[float, float]:
    """The mean number of words, and the share of them that are not written as names are."""
    words, plain = [], 0.0
    for text in islice(sorted(texts), 0, None, 1 + len(texts) // _SAMPLE):
        text, count = text[:300], 0.0
        for signs, length in _UNSPACED.items():
            text, found = signs.subn(" ", text)
            count += found / length
        runs = [run for run in text.split() if re.search(r"[^\W\d_]", run) and not _is_code(run)]
        # A script with no capitals hides its names, so only length counts in it.
        uncased = count + sum(run.lower() == run.upper() for run in runs)
        plain += sum(run.islower() for run in runs) + uncased * (uncased >= 4)
        words.append(count + len(runs))
    return float(np.mean(words)), plain / max(sum(words), 1)


def _is_code(run: str) -> bool:
    return bool(re.search(r"\d|.@|://", run))
