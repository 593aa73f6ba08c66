"""The terms that a text column is read by: words, pairs of words, and groups of letters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from surefit.data.dataset import UNSEEN
from surefit.data.privacy import LEAST_ROWS
from surefit.data.words import Spellings, Words, tally
from surefit.numerics.arrays import Array, Floats, Indices, Matrix
from surefit.numerics.saved import Saved

MOST_TERMS = 30_000  # of each of the three sorts
_MOST_LETTERS = 5_000_000  # that the terms are chosen from, and that are encoded at a time


@dataclass(frozen=True, eq=False)
class Vocabulary(Saved):
    """Its terms are the words, the pairs, the groups, and one for a text with none of those."""

    words: tuple[str, ...]  # the commonest first
    pairs: Indices  # first * len(words) + second, in rising order
    groups: tuple[str, ...]
    rarity: Floats  # of each of those

    def __post_init__(self) -> None:
        ends = np.concatenate([[-1], self.pairs, [len(self.words) ** 2]])
        size = len(set(self.words)) + len(self.pairs) + len(set(self.groups))
        if size != len(self.rarity) or np.any(np.diff(ends) <= 0) or np.any(self.rarity < 1):
            raise ValueError("bad vocabulary")

    @classmethod
    def of(cls, found: Words) -> Self:
        if (step := 1 + int(found.letters.sum()) // _MOST_LETTERS) > 1:
            found = found.take(np.arange(0, found.size, step))
        distinct = np.unique(found.keys, return_index=True)[1]
        counts = found.counts()[distinct]
        kept, word_rarity = _commonest(counts)
        words = tuple(found.spellings[place] for place in kept)

        rows, pairs = _pairs(found, _places(found.spellings, words), len(words))
        pairs, codes = np.unique(pairs, return_inverse=True)
        kept, pair_rarity = _commonest(tally(rows, codes, (found.size, len(pairs)))[distinct])
        pairs, pair_rarity = pairs[np.sort(kept)], pair_rarity[np.argsort(kept)]

        names, by_word = found.spellings.groups
        kept, group_rarity = _commonest(counts @ by_word)
        groups = tuple(names[kept])
        return cls(words, pairs, groups, np.concatenate([word_rarity, pair_rarity, group_rarity]))

    def encode(self, found: Words) -> Matrix:
        """Sublinear TF-IDF. Words with their pairs have the same length as the letter groups."""
        places, size = _places(found.spellings, self.words), len(self.words)
        rows, pairs = _pairs(found, places, size)
        known, paired = places[found.codes] >= 0, np.isin(pairs, self.pairs)
        terms = places[found.codes[known]], size + np.searchsorted(self.pairs, pairs[paired])
        size += len(self.pairs)
        whole = tally(
            np.append(found.rows[known], rows[paired]), np.append(*terms), (found.size, size)
        )
        letters = found.counts() @ self.groups_in(found.spellings)
        halves = _weighted(whole, self.rarity[:size]), _weighted(letters, self.rarity[size:])
        empty = scipy.sparse.csr_array(
            (np.diff(whole.indptr + letters.indptr) == 0)[:, None].astype(np.float32)
        )
        return scipy.sparse.hstack([*halves, empty], format="csr")

    def groups_in(self, spellings: Spellings) -> Matrix:
        names, by_word = spellings.groups
        known = np.flatnonzero((places := _places(names.tolist(), self.groups)) >= 0)
        return by_word @ tally(known, places[known], (len(names), len(self.groups)))


def _commonest(counts: Matrix) -> tuple[Indices, Floats]:
    """The columns to keep, and their inverse document frequencies."""
    texts = np.bincount(counts.indices, minlength=counts.shape[1])
    kept = np.argsort(-texts, kind="stable")[:MOST_TERMS]
    kept = kept[texts[kept] >= LEAST_ROWS]  # of different texts
    return kept, 1 + np.log((1 + counts.shape[0]) / (1 + texts[kept]))


def _places(spellings: Sequence[str], words: Sequence[str]) -> Indices:
    known = {word: place for place, word in enumerate(words)}
    return np.array([known.get(spelling, -1) for spelling in spellings], np.intp)


def _pairs(found: Words, places: Indices, n_words: int) -> tuple[Indices, Indices]:
    """The row and the number of each pair of neighbouring, known words."""
    codes = places[found.codes]
    kept = (np.diff(found.rows) == 0) & (np.minimum(codes[:-1], codes[1:]) >= 0)
    return found.rows[1:][kept], (codes[:-1] * n_words + codes[1:])[kept]


def _weighted(counts: Matrix, rarity: Floats) -> Matrix:
    counts.sort_indices()  # so that no sum depends on the other rows
    counts.data = (1 + np.log(counts.data)) * rarity.astype(np.float32)[counts.indices]
    lengths = np.sqrt(2 * counts.power(2).sum(axis=1))
    counts.data /= np.repeat(lengths, np.diff(counts.indptr))
    return counts


@dataclass(frozen=True, eq=False)
class Passages:
    """A text column's words, to be encoded only if a learner asks."""

    found: Words
    vocabulary: Vocabulary

    @property
    def n_terms(self) -> int:
        return len(self.vocabulary.rarity) + 1

    def lengths(self) -> Array:
        return self.found.letters

    def take(self, rows: Indices) -> Self:
        return replace(self, found=self.found.take(rows))

    def terms(self) -> Matrix:
        n_parts = 1 + int(self.found.letters.sum()) // _MOST_LETTERS
        parts = np.array_split(np.arange(self.found.size), n_parts)
        return scipy.sparse.vstack(
            [self.vocabulary.encode(self.found.take(p)) for p in parts], format="csr"
        )

    def near_keys(self) -> Floats:
        return self.found.near_keys()

    def holding(self, words: Floats) -> list[int]:
        found = self.found
        codes = _places(found.spellings, self.vocabulary.words)[found.codes]
        strange = 2 * np.bincount(found.rows, codes < 0, found.size) > found.lengths
        return [
            int(strange.sum()) if place == UNSEEN else len(np.unique(found.rows[codes == place]))
            for place in words
        ]

    def word_effects(self, weights: Array) -> list[dict[str, float]]:
        """A pair's effect is shared by its words, and a group's by the words that hold it."""
        found, known = self.found, self.vocabulary
        effects = known.encode(found).multiply(weights).tocsr()
        size, first_group = len(known.words), len(known.words) + len(known.pairs)
        holds = known.groups_in(found.spellings)
        names = np.array(found.spellings, object)
        places, counts = _places(found.spellings, known.words), found.counts()
        results = []
        for row in range(found.size):
            own, effect = counts[[row]].indices, effects[[row]].toarray()[0]
            totals = np.where(places[own] >= 0, effect[places[own]], 0.0)
            for pair in np.flatnonzero(effect[size:first_group]):
                for word in divmod(known.pairs[pair], size):
                    totals[places[own] == word] += effect[size + pair] / 2
            parts = holds[own]
            totals += parts @ (effect[first_group:-1] / np.maximum(parts.sum(axis=0), 1))
            results.append(dict(zip(names[own], totals.tolist(), strict=True)))
        return results
