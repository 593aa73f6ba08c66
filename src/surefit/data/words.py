"""Texts as sequences of words, in any script, and which of them are near-identical."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from surefit.data.frames import text_code
from surefit.data.spelling import text_array
from surefit.numerics.arrays import Array, Floats, Indices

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


class Spellings(list[str]):
    """Distinct words, with what is slow to work out about them."""

    @cached_property
    def hashes(self) -> Array:
        return _mixed(np.array(list(map(text_code, self)), np.uint64))

    @cached_property
    def sizes(self) -> Array:
        return np.array(list(map(len, self)), np.int32)

    @cached_property
    def groups(self) -> tuple[Array, csr_array]:
        """The groups of 2 to 4 letters, and how often each word holds each."""
        from sklearn.feature_extraction.text import CountVectorizer  # slow, and only texts need it

        letters = CountVectorizer(analyzer="char_wb", ngram_range=(2, 4), lowercase=False)
        counts = csr_array(letters.fit_transform([*self, "-"])[:-1], dtype=np.float32)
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

    def counts(self) -> csr_array:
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


def tally(rows: Indices, columns: Indices, shape: tuple[int, int]) -> csr_array:
    """How often each pair of a row and a column occurs."""
    kind = np.int32 if max(shape) < 2**31 else np.int64
    places = rows.astype(kind), columns.astype(kind)
    return csr_array((np.ones(len(rows), np.float32), places), shape)


def _originals(sets: csr_array) -> Indices:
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
