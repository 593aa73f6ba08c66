"""Chooses among learners by the Brier score of their out-of-fold probabilities.

Those that could win are fitted, and the others get only a short trial.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone

from surefit.data.dataset import Dataset
from surefit.data.duplicates import row_keys
from surefit.data.frames import sample_weights
from surefit.learners.base import Classifier, OutOfFold, training_set
from surefit.learners.blend.estimators import BlendClassifier
from surefit.learners.boosting.single_tree import left_out_shares
from surefit.learners.span.units import Points, merge_duplicates
from surefit.learners.svm.estimator import SRMSVC
from surefit.learners.tree.estimator import SRMTreeClassifier
from surefit.model.model import Model
from surefit.numerics.arrays import Array, Floats, Indices, some_of
from surefit.numerics.errors import quietly

_CLEARLY = 0.5  # standard errors of the difference
_LITTLE_SKILL, _PRICE_OF_SIMPLICITY = 0.05, 0.02
_SMALL_AUC = 0.02


def out_of_fold(model: Model, train: Dataset) -> OutOfFold | None:
    """For the rows that a model was fitted to. None unless it ends in one of our learners."""
    if not isinstance(model.learner, Classifier) or model.encoder.resamples:
        return None
    with quietly():
        X, weights = model.encoder.transform(train.X), sample_weights(train.weights, len(train))
    if not (issparse(X) or isinstance(X, Dataset) or getattr(X, "dtype", None) == np.float64):
        X = model.learner.read(X)
    return model.learner.out_of_fold(training_set(X, train.y, weights, train.groups))


@dataclass(frozen=True)
class OutOfFoldLosses:
    """One learner's, on some of the training rows."""

    rows: Indices
    probabilities: Floats
    codes: Indices  # of the true classes

    @classmethod
    def of(cls, learner: Classifier, seen: Dataset) -> "OutOfFoldLosses":
        return cls.scoring(learner.out_of_fold(seen), seen.y, learner.classes_)

    @classmethod
    def scoring(cls, found: OutOfFold, y: Array, classes: Array) -> "OutOfFoldLosses":
        return cls(found.rows, found.probabilities, (y[found.rows, None] == classes).argmax(axis=1))

    def on(self, rows: Indices) -> "OutOfFoldLosses":
        places = np.searchsorted(self.rows, rows)
        return OutOfFoldLosses(rows, self.probabilities[places], self.codes[places])

    @property
    def brier(self) -> Floats:
        truth = self.codes[:, None] == np.arange(self.probabilities.shape[1])
        return np.square(self.probabilities - truth).sum(axis=1)

    @property
    def wrong(self) -> Array:
        return self.probabilities.argmax(axis=1) != self.codes

    @property
    def misranked(self) -> float:
        """1 - AUC, averaged over the classes."""
        parts, present = [], np.unique(self.codes)
        for code in present if len(present) > 1 else ():
            own, scores = self.codes == code, self.probabilities[:, code]
            others = np.sort(scores[~own])
            below = others.searchsorted(scores[own]) + others.searchsorted(scores[own], "right")
            parts.append(1 - below.mean() / (2 * len(others)))
        return float(np.mean(parts or 0))


@dataclass(frozen=True)
class Gap:
    """One learner's mean losses less another's, on the rows that both have answered for."""

    error: float
    brier: float
    noise: float  # the standard error of `brier`
    skill: float  # how far the second is ahead of a model that knows only the classes' shares
    ranks_worse: bool

    @classmethod
    def between(cls, first: OutOfFoldLosses, second: OutOfFoldLosses, weights: Floats) -> "Gap":
        rows = np.intersect1d(first.rows, second.rows)
        first, second, shares = first.on(rows), second.on(rows), _shares(weights[rows])
        excess = first.brier - second.brier
        noise = np.linalg.norm(shares * (excess - shares @ excess))
        error = float(shares @ first.wrong - shares @ second.wrong)
        skill = 1 - np.square(np.bincount(second.codes, shares)).sum() - shares @ second.brier
        own, other = first.misranked, second.misranked
        # Folds cost a tree about 0.01: a leaf leans away from the rows that it did not see.
        ranks_worse = own > _SMALL_AUC and own - other > min(_SMALL_AUC, own / 3)
        return cls(error, float(shares @ excess), float(noise), max(skill, 0.0), ranks_worse)

    @property
    def is_noise(self) -> bool:
        """Where classes are rare, so is evidence: a constant would pass on the noise alone."""
        return self.brier <= min(_CLEARLY * self.noise, _LITTLE_SKILL * self.skill)

    @property
    def is_worth_simplicity(self) -> bool:
        return self.error <= 1e-12 and self.brier <= _PRICE_OF_SIMPLICITY * self.skill

    @property
    def is_clear_lead(self) -> bool:
        return self.brier < -_CLEARLY * self.noise


def _shares(weights: Floats) -> Floats:
    return weights / (weights.sum() or 1.0)


def compare(losses: Mapping[str, OutOfFoldLosses], weights: Floats, simplest: str) -> list[Any]:
    """The first that is about as good as the best is `chosen`.

    The `simplest` gets more slack. But a few tied scores make poor rules for a goal, so without a
    clear lead it must also rank the rows as well as the best of the others.
    """
    rows = reduce(np.intersect1d, (each.rows for each in losses.values()))
    losses, shares = {name: each.on(rows) for name, each in losses.items()}, _shares(weights[rows])
    briers = {name: float(shares @ each.brier) for name, each in losses.items()}
    others = [name for name in losses if name != simplest] or [simplest]
    best = losses[min(others, key=briers.__getitem__)]

    def is_as_good(name: str) -> bool:
        gap = Gap.between(losses[name], best, weights)
        if name != simplest:
            return gap.is_noise
        is_level = gap.is_noise or gap.is_worth_simplicity
        return gap.is_clear_lead or (is_level and not gap.ranks_worse)

    chosen = next(filter(is_as_good, losses))
    return [
        {
            "model": name,
            "estimated_error": float(shares @ each.wrong),
            "brier_score": briers[name],
            "chosen": name == chosen,
        }
        for name, each in losses.items()
    ]


_FEW_ROWS = 600
_TREE_ROWS, _SVM_ROWS = 20_000, 2400  # that a trial learns from
_TREE_COLUMNS, _ROUGHNESS = 100, 0.08  # the share of the skill that binning may cost a tree
_BEHIND, _FAR_BEHIND = 1.5, 2.0  # standard errors
_OVERLAP, _EVEN = 0.05, 0.8


Encode = Callable[[Classifier, Dataset], Dataset]  # rows as that learner takes them


def hold_contest(
    learners: Mapping[str, Classifier], seen: Dataset, encode: Encode, weights: Floats
) -> list[Any]:
    """A row for each learner that was tried, of which one is `chosen`. That one has been fitted."""
    favourite = next((k for k, v in learners.items() if isinstance(v, BlendClassifier)), None)
    losses: dict[str, OutOfFoldLosses] = {}
    dropped: dict[str, Gap] = {}
    for name in sorted(learners, key=lambda name: name != favourite):
        learner, gap = learners[name], None
        if favourite in losses and np.count_nonzero(weights) > _FEW_ROWS:
            blend, known = learners[favourite], losses[favourite]
            if isinstance(learner, SRMSVC) and not _may_suit_an_svm(blend, known):
                continue
            if isinstance(learner, SRMTreeClassifier) and known.misranked > _SMALL_AUC:
                gap = _beyond_any_tree(encode(learner, seen), blend, known, weights)
            if not gap and isinstance(learner, SRMSVC | SRMTreeClassifier):
                gap = _lost_its_trial(learner, seen, encode, blend, known, weights)
        if gap:
            dropped[name] = gap
        else:
            own = encode(learner, seen)
            losses[name] = OutOfFoldLosses.of(_fitted(learner, own), own)
    finalists = {name: losses[name] for name in learners if name in losses}
    rows = {row["model"]: row for row in compare(finalists, weights, next(iter(learners)))}
    for name, gap in dropped.items():
        error = float(np.clip(rows[favourite]["estimated_error"] + gap.error, 0, 1))
        brier = rows[favourite]["brier_score"] + gap.brier
        rows[name] = {
            "model": name,
            "estimated_error": error,
            "brier_score": brier,
            "chosen": False,
        }
    return [rows[name] for name in learners if name in rows]


def _fitted(learner: Any, seen: Dataset) -> Classifier:
    extra = {"groups": seen.groups} if learner.takes_groups else {}
    return learner.fit(seen.X, seen.y, seen.weights, **extra)


def _may_suit_an_svm(favourite: Any, known: OutOfFoldLosses) -> bool:
    """An SVM weighs all columns alike. If they matter unevenly, only its margin can make up for
    that, and a margin gains only where the classes part cleanly.
    """
    shares = favourite.feature_importances_
    return known.misranked < _OVERLAP or _EVEN * len(shares) * (shares @ shares) < 1


def _beyond_any_tree(
    seen: Dataset, favourite: Any, known: OutOfFoldLosses, weights: Floats
) -> Gap | None:
    """The gap of a rough but flattered tree, if even that is far behind."""
    groups, classes = None if seen.groups is None else seen.groups[known.rows], favourite.classes_
    units = merge_duplicates(seen.values[known.rows], known.codes, weights[known.rows], groups)
    truth = known.codes[:, None] == np.arange(len(classes) == 2, len(classes))
    targets = units.means(truth, weights[known.rows], np.float64)
    sample = Points(targets[:, :0], targets, targets, units.weights, units.groups)
    columns = np.argsort(-favourite.feature_importances_, kind="stable")[:_TREE_COLUMNS].tolist()
    if (shares := left_out_shares(seen, columns, known.rows[units.rows], sample)) is None:
        return None
    shares = np.hstack([1 - shares, shares]) if len(classes) == 2 else shares
    answered = np.flatnonzero((places := units.of_row - (len(sample) - len(shares))) >= 0)
    chances = (shares / shares.sum(axis=1, keepdims=True))[places[answered]]
    rough = OutOfFoldLosses(known.rows[answered], chances, known.codes[answered])
    gap = Gap.between(rough, known, weights)
    is_far = gap.brier > max(_FAR_BEHIND * gap.noise, _ROUGHNESS * gap.skill)
    return gap if is_far else None


def _lost_its_trial(
    rival: Classifier,
    seen: Dataset,
    encode: Encode,
    favourite: Classifier,
    known: OutOfFoldLosses,
    weights: Floats,
) -> Gap | None:
    """It learns from some rows, and answers for a sixth of the others. Copies stay together."""
    units = row_keys(seen.values) if seen.groups is None else seen.groups
    kinds = np.random.default_rng(0).permutation(np.unique(units[known.rows]))
    held = np.isin(units, kinds[: max(len(np.unique(units)) // 6, 1)][: len(kinds) // 2 + 1])
    others = np.flatnonzero(~held & (weights > 0))
    most = _SVM_ROWS if isinstance(rival, SRMSVC) else _TREE_ROWS
    taught, wanted = seen.take(others[some_of(len(others), most)]), known.rows[held[known.rows]]
    if len(np.unique(taught.y)) < 2:
        return None
    taught = encode(rival, taught)
    fitted = clone(rival).fit(taught.X, taught.y, taught.weights)
    chances = np.zeros((len(wanted), len(favourite.classes_)))
    chances[:, np.isin(favourite.classes_, fitted.classes_)] = fitted.predict_proba(
        encode(rival, seen.take(wanted)).X
    )
    found = OutOfFoldLosses.scoring(OutOfFold(wanted, chances), seen.y, favourite.classes_)
    gap = Gap.between(found, known, weights)
    behind = _CLEARLY if gap.ranks_worse else _BEHIND
    return gap if gap.brier > behind * gap.noise and not gap.is_worth_simplicity else None
