"""Texts that retell each other, as those do that were made by dropping or swapping words."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from surefit.data.words import Words, tally
from surefit.numerics.arrays import Floats, Indices, first_rows, numbered

_RARE = 16  # the most texts that a rare pair of words occurs in
_LEAST_SHARED = 5
_LEAST_SHARE = 0.25
_SURELY_SHARED = 12
_MANY = 0.35
_BLOCK = 2000


def near_duplicate_keys(words: Words) -> Floats:
    """One key for texts that are near-identical, or share many pairs of words that few others have.

    Texts on one subject, or from one template, share only common pairs.
    """
    keys, n = words.near_keys(), words.size
    levels = numbered(keys)
    firsts = first_rows(levels)
    starts, ends = _links(_pairs(words)[firsts])
    links = csr_array((np.ones(len(starts)), (firsts[starts], firsts[ends])), (n, n))
    cases = connected_components(links, directed=False)[1][firsts[levels]]
    return keys[first_rows(cases)[cases]]


def _pairs(words: Words) -> csr_array:
    within = np.diff(words.rows) == 0
    pairs = numbered((words.codes[:-1] * np.int64(len(words.spellings)) + words.codes[1:])[within])
    return tally(words.rows[1:][within], pairs, (words.size, pairs.max(initial=0) + 1))


def _links(pairs: csr_array) -> tuple[Indices, Indices]:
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
