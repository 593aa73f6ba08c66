"""A population of scored rows, on which the truth of any promise can be worked out."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Given:
    """Its first columns are its probabilities."""

    classes_: np.ndarray

    def predict_proba(self, X):
        return X[:, : len(self.classes_)]

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def population(n_classes, size=4000):
    """Class 1 is rare, scores are tied, and the last column is a subgroup."""
    random = np.random.default_rng(0)
    logits = random.normal(size=(size, n_classes)) * 1.6 - 2.5 * (np.arange(n_classes) == 1)
    odds = np.exp(logits.round(1))
    chances = odds / odds.sum(axis=1, keepdims=True)
    y = (chances.cumsum(axis=1) < random.random((size, 1))).sum(axis=1)
    return np.column_stack([chances, random.integers(2, size=size)]), y
