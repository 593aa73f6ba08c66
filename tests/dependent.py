"""Tables whose rows depend on each other, each with fresh rows that show a model's true error.

`benchmarks/dependence.py` runs them over many sizes and strengths.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.linalg import solve
from scipy.signal import lfilter
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, clone

from surefit import CertifiedClassifier, CertifiedRegressor

CAUSES = {
    "likely_groups",
    "near_copies",
    "oversampled",
    "repeated_rows",
    "ordered_rows",
}
FRESH = 1500
WIDTH = 8


class Memoriser(BaseEstimator):
    """Kernel ridge regression: quick, and as glad of a leak as the default model is."""

    def fit(self, X, y):
        answers = y
        if y.dtype.kind != "f":
            self.classes_ = np.unique(y)
            answers = 1.0 * (y[:, None] == self.classes_)
        self.rows_, self.means_ = X, answers.mean(axis=0)
        distances = self._distances(X)
        self.width_ = distances.mean() / 2
        kernel = np.exp(-distances / self.width_) + 0.3 * np.eye(len(X))
        self.weights_ = solve(kernel, answers - self.means_, assume_a="pos")
        return self

    def predict(self, X):
        scores = np.exp(-self._distances(X) / self.width_) @ self.weights_ + self.means_
        return scores if scores.ndim == 1 else self.classes_[scores.argmax(axis=1)]

    def _distances(self, X):
        numbers = self.rows_.select_dtypes("number").columns
        scales = self.rows_[numbers].std().to_numpy() + 1e-9
        total = cdist(*(part[numbers].to_numpy() / scales for part in (X, self.rows_)), "cityblock")
        for name in self.rows_.columns.difference(numbers):
            codes = pd.factorize(pd.concat([X[name], self.rows_[name]]))[0]
            total += 2 * (codes[: len(X), None] != codes[len(X) :])
        return total


@dataclass
class Drawn:
    X: pd.DataFrame
    y: np.ndarray
    fresh: pd.DataFrame
    truth: np.ndarray
    ignored: pd.DataFrame | None = None
    declared: dict = field(default_factory=dict)  # what a user who knew would pass
    watched: int | None = None  # the class whose bound is at stake, if the headline is not
    scores: np.ndarray | None = None  # of all rows, if the classes were cut from such

    def of_amounts(self):
        """The same rows, with the score to predict."""
        return replace(self, y=self.scores[: len(self.y)], truth=self.scores[len(self.y) :])

    def frame(self):
        return pd.concat([self.X, self.ignored], axis=1).assign(outcome=self.y)

    def certified(self, learner=None, knowing=False):
        extra = dict(self.declared) if knowing else {}
        learner = Memoriser() if learner is None else clone(learner)
        kind = CertifiedRegressor if self.y.dtype.kind == "f" else CertifiedClassifier
        model = kind(learner, repeats=extra.pop("repeats", "check"))
        return model.fit(self.X, self.y, ignored=self.ignored, **extra)

    def is_false(self, model):
        """Whether the fresh rows break a promise by more than a standard error of their own."""
        promise = model.certificate_.headline
        if self.y.dtype.kind == "f":
            low, high = model.predict_interval(self.fresh).T
            lost = (self.truth < low) | (self.truth > high)
        else:
            lost = model.predict(self.fresh) != self.truth
        if self.watched is not None:
            lost = lost[self.truth == self.watched]
            promise = model.certificate_.statement("recall", self.watched)
        return bool(lost.mean() - lost.std() / len(lost) ** 0.5 > promise.limit)


def causes(model):
    return CAUSES & {warning.code for warning in model.certificate_.warnings}


def _frame(values, digits=4):
    return pd.DataFrame(values.round(digits)).add_prefix("f")


def _cases(random, n, width=WIDTH):
    """Columns, and a score of which they explain a third."""
    X = random.normal(size=(n, width))
    return X, 0.5 * (X[:, 0] + X[:, 1]) + random.normal(size=n)


def _parted(X, y, n, **more):
    """`y` holds classes, or scores whose sign is the class."""
    scores, y = (y, y > 0) if y.dtype.kind == "f" else (None, y)
    return Drawn(X[:n], 1 * y[:n], X[n:], 1 * y[n:], scores=scores, **more)


def _owners(random, cases, size):
    """Shuffled rows of so many cases, and then the fresh rows, each a case of its own."""
    sizes = 1 + random.poisson(size - 1, cases)
    owners = random.permutation(np.repeat(np.arange(cases), sizes))
    return np.append(owners, cases + np.arange(FRESH)), len(owners)


def sorted_by_label(random, n, rare=0.2):
    y = random.random(n + FRESH) < rare
    y[:n] = np.sort(y[:n])[::-1]
    return _parted(_frame(random.normal(size=(n + FRESH, 4))), y, n)


def visits(random, cases, size, noise=0.3, shared=1.0, column="text"):
    """Cases seen several times. `shared` is the part of the score that is the case's own."""
    owners, n = _owners(random, cases, size)
    X, scores = (part[owners] for part in _cases(random, cases + FRESH))
    X = _frame(X + noise * random.normal(size=X.shape))
    y = shared**0.5 * scores + (1.5 * (1 - shared)) ** 0.5 * random.normal(size=len(X))
    names = random.permutation(cases + FRESH)[owners]
    who = pd.DataFrame({"who": names if column == "number" else [f"P{k}" for k in names]})
    declared = {"groups": names[:n]} if column else {"repeats": "copies"}
    X = X.join(who) if column in ("text", "number") else X
    return _parted(X, y, n, ignored=who[:n] if column == "ignored" else None, declared=declared)


def near_copies(random, cases, size, noise=0.1):
    return visits(random, cases, size, noise, column=None)


def joined(random, cases, size, own=0, levels=None, width=7):
    """Each case's columns, repeated for each of its items, which add `own` columns."""
    owners, n = _owners(random, cases, size)
    X, scores = (part[owners] for part in _cases(random, cases + FRESH, width))
    if levels:
        X = np.digitize(X, np.quantile(X, np.arange(1, levels) / levels))
    X = np.hstack([X, random.normal(size=(len(X), own))])
    return _parted(_frame(X), scores, n, declared={"repeats": "copies"})


def oversampled(random, n, rare, made, digits=4, between=True):
    """A rare class, topped up with rows between its own or, if not `between`, with copies."""
    X, y = random.normal(size=(n + 4 * FRESH, WIDTH)), random.random(n + 4 * FRESH) < rare
    X[:, 0] += 0.7 * y
    few = X[:n][y[:n]]
    starts = random.integers(len(few), size=made)
    ends = cdist(few, few).argsort(axis=1)[starts, random.integers(1, 6, made)]
    new = few[starts] + between * random.random((made, 1)) * (few[ends] - few[starts])
    X, y = np.vstack([new, X]), np.append(np.ones(made, bool), y)
    rows = np.append(random.permutation(n + made), n + made + np.flatnonzero(y[n + made :]))
    return _parted(_frame(X[rows], digits), y[rows], n + made, watched=1)


def series(random, n, correlation, dated=False):
    """Columns and noise that each follow their last value. If `dated`, the rows are shuffled."""
    shocks = random.normal(size=(n + 500, WIDTH + 1)) * (1 - correlation**2) ** 0.5
    walks = lfilter([1], [1, -correlation], shocks, axis=0)[500:]
    order = random.permutation(n) if dated else np.arange(n)
    X = np.vstack([walks[order], random.normal(size=(FRESH, WIDTH + 1))])
    y = 0.5 * (X[:, 0] + X[:, 1]) + X[:, -1]
    days = pd.DataFrame({"day": np.datetime64("2020-01-01") + order}) if dated else None
    return _parted(_frame(X[:, :-1]), y, n, ignored=days, declared={"order": order})


def turning(random, n, degrees):
    """A boundary that turns as the file goes on. Fresh rows are like its last fifth."""
    X = random.normal(size=(n + FRESH, 4))
    angles = np.radians(degrees) * np.append(np.arange(n) / n, random.uniform(0.8, 1, FRESH))
    scores = X[:, 0] * np.cos(angles) + X[:, 1] * np.sin(angles)
    y = scores + 0.3 * random.normal(size=len(X))
    return _parted(_frame(X), y, n, declared={"order": np.arange(n)})


def resampled(random, n, rare):
    """The rare class is drawn again and again, up to parity. All fresh rows count."""
    X, y = random.normal(size=(n + FRESH, WIDTH)), random.random(n + FRESH) < rare
    X[:, 0] += 1.5 * y
    again = random.choice(np.flatnonzero(y[:n]), n - 2 * y[:n].sum())
    rows = np.append(random.permutation(np.append(np.arange(n), again)), n + np.arange(FRESH))
    return _parted(_frame(X[rows]), y[rows], n + len(again))


def leaking(random, n, filled):
    """A reason that is noted for this share of the leavers, once they have left."""
    X, scores = _cases(random, n + FRESH, 4)
    noted = (scores > 0.7) & (random.random(len(X)) < filled) & (np.arange(len(X)) < n)
    reasons = np.where(noted, random.choice(["price", "moved", "service"], len(X)), None)
    return _parted(_frame(X).assign(reason=reasons), scores > 0.7, n)


def stacked(random, n, overlap, shuffled=False):
    """Two exports, one for each class, whose row numbers overlap. All else is noise."""
    numbers = np.append(np.arange(n // 2), np.arange(n // 2) + int(n // 2 * (1 - overlap)))
    rows = random.permutation(n) if shuffled else np.arange(n)
    X = _frame(random.normal(size=(n + FRESH, 2))).assign(no=0).rename(columns={"no": "line"})
    X["line"] = np.append(numbers[rows], random.integers(numbers.max(), size=FRESH))
    return _parted(X, np.append(rows >= n // 2, random.random(FRESH) < 0.5), n)


def fading(random, n, noise):
    """More labels are wrong in the last twentieth of the rows, and in the fresh ones."""
    X, late = random.normal(size=(n + FRESH, 2)), np.arange(n + FRESH) >= 0.95 * n
    y = (X[:, 0] > 0) != (random.random(len(X)) < np.where(late, noise, 0.03))
    return _parted(_frame(X), y, n, declared={"order": np.arange(n)})


def independent(random, n):
    """A table of independent rows, whose columns, classes and noise differ from draw to draw."""
    width, classes = random.choice([2, 4, 8, 20, 40]), random.choice([2, 2, 2, 3, 6])
    latent = random.normal(size=(n + FRESH, width))
    latent += random.choice([0, 1]) * latent[:, :1]
    latent += random.choice([0, 0, 3]) * random.normal(size=(4, width))[np.arange(len(latent)) % 4]
    latent = random.permutation(latent)
    shapes = [
        lambda v: v.round(4),
        lambda v: np.exp(v / 2).round(2),
        lambda v: (40 + 12 * v).round(),
        lambda v: np.maximum(v, 0).round(1),
        lambda v: 1 * (v > np.median(v)),
        lambda v: [f"c{k}" for k in (v // 0.8).astype(int)],
    ]
    mix = random.dirichlet(np.full(len(shapes), 0.7))
    X = pd.DataFrame({f"f{j}": random.choice(shapes, p=mix)(latent[:, j]) for j in range(width)})
    scores = latent[:, 0] + random.choice([0, 1]) * latent[:, 1] * latent[:, -1]
    scores = scores / scores.std() + random.choice([0.05, 0.5, 2]) * random.normal(size=len(X))
    shares = 0.04 + random.dirichlet(np.full(classes, 2)) * (1 - 0.04 * classes)
    return _parted(X, np.digitize(scores, np.quantile(scores, shares.cumsum()[:-1])), n)
