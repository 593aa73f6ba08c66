"""Made-up tables with free text."""

import numpy as np
import pandas as pd

# The code points of a script's letters, the letters in a word, and what stands between words.
SCRIPTS = {
    "latin": (range(0x61, 0x7B), 5, " "),
    "cyrillic": (range(0x430, 0x450), 5, " "),
    "arabic": (range(0x627, 0x63A), 5, " "),
    "devanagari": ([*range(0x915, 0x929), 0x93E, 0x93F, 0x940, 0x947], 5, " "),
    "korean": (range(0xAC00, 0xAD00), 3, " "),
    "chinese": (range(0x4E00, 0x4F00), 2, ""),
    "japanese": (range(0x3041, 0x3094), 3, ""),
    "thai": (range(0xE01, 0xE2F), 5, ""),
}


def lexicon(script="latin"):
    """The first five words speak for "bad", the next five for "good"."""
    letters, length, _ = SCRIPTS[script]
    codes = np.random.default_rng(0).choice(letters, (300, length))
    return np.array(["".join(map(chr, word)) for word in codes])


def reviews(n=400, seed=0, script="latin", noise=0.0):
    random, words = np.random.default_rng(seed), lexicon(script)
    good = random.random(n) < 0.5
    picks = random.integers(10, len(words), (n, 12))
    picks[:, :2] = random.integers(5, size=(n, 2)) + 5 * good[:, None]
    said = [SCRIPTS[script][2].join(row) for row in words[random.permuted(picks, axis=1)]]
    good ^= random.random(n) < noise
    return pd.DataFrame({"said": said, "y": np.where(good, "good", "bad")})
