"""Free text: which columns hold it, its words in any script, and its near-duplicates."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, islice
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from surefit.data.frames import text_code
from surefit.data.spelling import text_array
from surefit.numerics.arrays import Array, Floats, Indices, Matrix, first_rows, numbered

MOST_CHARACTERS = 10_000  # of a cell; the rest is not read
# Chinese and Japanese have no spaces, and each sign counts as a word. Thai and its like come in
# long runs, which their letter groups serve. Saved models rely on this pattern.
_SIGN = r"\p{Han}\p{Hiragana}\p{Katakana}"
_LETTER = rf"[^\pC\pP\pS\pZ{_SIGN}]"
_WORD = rf"({_LETTER}+(?:'{_LETTER}+)?|[{_SIGN}\p{{So}}\p{{Sc}}!?%+@#]|[:;]-?[()])|."
_SHARED_LETTERS = 1_000_000
_MIX = np.uint64(0x9E3779B97F4A7C15)
_BANDS, _BAND = 12, 3  # of MinHash values
_ALIKE = 0.6  # the share of their words and word pairs that near-identical texts have in common
_LEAST_WORDS = 6  # shorter texts are alike by chance

# For near-duplicates.
_RARE = 16  # the most texts that a rare pair of words occurs in
_LEAST_SHARED = 5
_LEAST_SHARE = 0.25
_SURELY_SHARED = 12
_MANY = 0.35
_BLOCK = 2000

# For telling free text from names.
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


class Spellings(list[str]):
    """Distinct words, with what is slow to work out about them."""

    @cached_property
    def hashes(self) -> Array:
        return _mixed(np.array(list(map(text_code, self)), np.uint64))

    @cached_property
    def sizes(self) -> Array:
        return np.array(list(map(len, self)), np.int32)

    @cached_property
    def groups(self) -> tuple[Array, Matrix]:
        """The groups of 2 to 4 letters, and how often each word holds each."""
        from sklearn.feature_extraction.text import CountVectorizer  # slow, and only texts need it

        letters = CountVectorizer(analyzer="char_wb", ngram_range=(2, 4), lowercase=False)
        counts = scipy.sparse.csr_array(letters.fit_transform([*self, "-"])[:-1], dtype=np.float32)
        return letters.get_feature_names_out(), counts


@dataclass(frozen=True)
class Words:
    """All cells' words end to end, in lower case. A missing cell has none."""

    spellings: Spellings
    codes: Array  # places in `spellings`
    rows: Array  # of each word, in rising order
    size: int  # the number of cells

    @classmethod
    def of(cls, text: pa.Array) -> Self:
        """Only the distinct runs between spaces are taken apart, and they are far fewer."""
        runs = pc.utf8_split_whitespace(pc.utf8_slice_codeunits(text, 0, MOST_CHARACTERS))
        distinct = runs.flatten().dictionary_encode()
        plain = text_array(map(_plain, distinct.dictionary.to_pylist()))
        parts = pc.utf8_split_whitespace(pc.replace_substring_regex(plain, _WORD, r" \1 "))
        words = parts.flatten().dictionary_encode()
        coded = pa.LargeListArray.from_arrays(parts.offsets, words.indices).take(distinct.indices)
        rows = pc.list_parent_indices(runs).to_numpy()[pc.list_parent_indices(coded).to_numpy()]
        codes, spellings = coded.flatten().to_numpy(), words.dictionary.to_pylist()
        kept = codes != (spellings.index("") if "" in spellings else -1)
        return cls(Spellings(spellings), codes[kept], rows[kept].astype(np.int32), len(text))

    def take(self, rows: Indices) -> "Words":
        """These cells. They share the spellings, unless those are very many."""
        lengths, starts = self.lengths[rows], (np.cumsum(self.lengths) - self.lengths)[rows]
        owners = np.repeat(np.arange(len(rows), dtype=np.int32), lengths)
        codes = self.codes[np.arange(len(owners)) + (starts + lengths - lengths.cumsum())[owners]]
        if self.spellings.sizes.sum() < _SHARED_LETTERS:
            return Words(self.spellings, codes, owners, len(rows))
        used = np.bincount(codes, minlength=len(self.spellings)) > 0
        renumbered = (np.cumsum(used, dtype=np.int32) - 1)[codes]
        return Words(Spellings(compress(self.spellings, used)), renumbered, owners, len(rows))

    @cached_property
    def lengths(self) -> Indices:
        return np.bincount(self.rows, minlength=self.size)

    @property
    def letters(self) -> Array:
        return np.bincount(self.rows, self.spellings.sizes[self.codes], self.size)

    def counts(self) -> Matrix:
        """Cells by spellings."""
        return tally(self.rows, self.codes, (self.size, len(self.spellings)))

    @cached_property
    def keys(self) -> Floats:
        """One number for texts that differ only in case, spacing or punctuation. NaN if empty."""
        rows, _, pairs = self._hashes()
        totals = np.zeros(self.size, np.uint64)
        np.add.at(totals, rows, pairs)
        return np.where(self.lengths > 0, totals >> np.uint64(24), np.nan)

    def near_keys(self) -> Floats:
        """Like `keys`, but a text that is nearly an earlier one has that one's key."""
        keys, (rows, words, pairs) = self.keys.copy(), self._hashes()
        long = np.flatnonzero(np.bincount(rows, minlength=self.size) >= _LEAST_WORDS)
        if not len(long):
            return keys
        shingles = (np.column_stack([words, pairs]).ravel() >> np.uint64(33)).astype(np.intp)
        sets = tally(np.repeat(rows, 2), shingles, (self.size, 2**31))[long]
        originals = _originals(sets)
        keys[long] = keys[long[originals]]
        return keys

    def _hashes(self) -> tuple[Indices, Array, Array]:
        """Each word's row, its hash, and that of it with the word before. Marks are passed over."""
        is_word = np.array([word[:1].isalnum() for word in self.spellings], bool)[self.codes]
        kept = is_word | (np.bincount(self.rows, is_word, self.size) == 0)[self.rows]
        own = self.spellings.hashes[self.codes[kept]]
        before = np.roll(own, 1) * (np.diff(self.rows[kept], prepend=-1) == 0)
        return self.rows[kept], own, _mixed(_mixed(before) + own)


def _plain(run: str) -> str:
    """Arrow's own normalisation differs between its versions."""
    return unicodedata.normalize("NFKC", run).casefold().replace("\u2019", "'")


def tally(rows: Indices, columns: Indices, shape: tuple[int, int]) -> Matrix:
    """How often each pair of a row and a column occurs."""
    kind = np.int32 if max(shape) < 2**31 else np.int64
    places = rows.astype(kind), columns.astype(kind)
    return scipy.sparse.csr_array((np.ones(len(rows), np.float32), places), shape)


def _originals(sets: Matrix) -> Indices:
    """For each set, an earlier one that is much like it, or itself. MinHash finds the suspects."""
    sizes, items = np.diff(sets.indptr), sets.indices.astype(np.uint32)
    originals = np.arange(len(sizes))
    factors = _mixed(np.arange(1, _BANDS * _BAND + 1, dtype=np.uint64)).astype(np.uint32) | 1
    for band in factors.reshape(_BANDS, _BAND):
        bucket = np.zeros(len(sizes), np.uint64)
        for factor in band:
            bucket = _mixed(bucket + np.minimum.reduceat(items * factor, sets.indptr[:-1]))
        _, firsts, places = np.unique(bucket, return_index=True, return_inverse=True)
        later = np.flatnonzero(firsts[places] < originals)
        earlier = firsts[places[later]]
        shared = np.diff(sets[later].multiply(sets[earlier]).indptr)
        alike = shared >= _ALIKE * (sizes[later] + sizes[earlier] - shared)
        originals[later[alike]] = earlier[alike]
    return originals[originals]  # no further, or a chain would join texts that differ


def _mixed(bits: Array) -> Array:
    bits = (bits ^ (bits >> np.uint64(31))) * _MIX
    return bits ^ (bits >> np.uint64(29))


def near_duplicate_keys(words: Words) -> Floats:
    """One key for texts that are near-identical, or share many pairs of words that few others have.

    Texts on one subject, or from one template, share only common pairs.
    """
    keys, n = words.near_keys(), words.size
    levels = numbered(keys)
    firsts = first_rows(levels)
    starts, ends = _links(_pairs(words)[firsts])
    links = scipy.sparse.csr_array((np.ones(len(starts)), (firsts[starts], firsts[ends])), (n, n))
    cases = scipy.sparse.csgraph.connected_components(links, directed=False)[1][firsts[levels]]
    return keys[first_rows(cases)[cases]]


def _pairs(words: Words) -> Matrix:
    within = np.diff(words.rows) == 0
    pairs = numbered((words.codes[:-1] * np.int64(len(words.spellings)) + words.codes[1:])[within])
    return tally(words.rows[1:][within], pairs, (words.size, pairs.max(initial=0) + 1))


def _links(pairs: Matrix) -> tuple[Indices, Indices]:
    """Rare pairs keep the product sparse, and so the work linear."""
    texts = np.bincount(pairs.indices, minlength=pairs.shape[1])[pairs.indices]
    pairs.data = (texts <= _RARE).astype(np.float32)
    sizes = pairs.sum(axis=1)
    pairs.data *= texts > 1
    pairs.eliminate_zeros()
    others, found = pairs.T.tocsr(), []
    for start in range(0, len(sizes), _BLOCK):
        shared = (pairs[start : start + _BLOCK] @ others).tocoo()
        ends = np.array([shared.row + start, shared.col])
        least = np.maximum(_LEAST_SHARE * sizes[ends].max(axis=0), _LEAST_SHARED)
        found.append(
            np.vstack([ends, shared.data])[:, (shared.data >= least) & (ends[0] != ends[1])]
        )
    starts, ends, counts = np.hstack(found).astype(np.intp)
    # Short texts are often alike by chance, but then only a few of them are.
    sure = counts >= (0 if len(np.unique(starts)) > _MANY * len(sizes) else _SURELY_SHARED)
    return starts[sure], ends[sure]


def is_prose(name: str, sizes: Mapping[str, int]) -> bool:
    """Whether a column holds free text, and not names, addresses or codes.

    `sizes` counts the rows of each distinct cell. A few stock answers may fill most of them.
    """
    singles = [text for text, size in sizes.items() if size == 1]
    name = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().casefold()
    is_personal = _PERSONAL.search(name)
    named_as_text = _NAMES_A_THING.search(name) or (_WRITTEN.search(name) and not is_personal)
    if len(singles) < max(_LEAST_SINGLES, sum(sizes.values()) / 20):
        singles = list(sizes)  # copied rows leave no text single, but labels are not this long
        if len(singles) < 5 * _LEAST_SINGLES or _word_statistics(singles)[0] < (
            4 if named_as_text else 8
        ):
            return False
    length, plain = _word_statistics(singles)
    if named_as_text:  # titles that mostly repeat are better as categories
        return length >= (2 if plain >= 0.4 or 2 * len(singles) > sum(sizes.values()) else 7)
    if is_personal:
        return length >= 12
    return length >= 7 or (length >= 2.5 and plain >= 0.4)


def _word_statistics(texts: list[str]) -> tuple[float, float]:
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
        plain += sum(run.islower() for run in runs) + (uncased if uncased >= 4 else 0)
        words.append(count + len(runs))
    return float(np.mean(words)), plain / max(sum(words), 1)


def _is_code(run: str) -> bool:
    return bool(re.search(r"\d|.@|://", run))
