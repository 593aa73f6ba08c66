"""Fits the candidates that could win, and gives the others only a short trial."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from surefit.learners.base import Learner, TunesByGroup
from surefit.learners.out_of_fold import Training, across_folds
from surefit.learners.span import SpanClassifier
from surefit.learners.svm import SRMSVC
from surefit.learners.tree import SRMTreeClassifier
from surefit.numerics.arrays import Floats
from surefit.workflow.judging import Gap, Losses, compare

_TRIAL_ROWS = 600, 2400
_TREE_BEHIND, _SVM_BEHIND = 1.5, 0.5  # standard errors; an SVM costs far more to fit
_CLEAN, _OVERLAP, _EVEN = 0.01, 0.05, 0.8


def hold_contest(
    learners: Mapping[str, Learner], rows_for: Callable[[Learner], Training], weights: Floats
) -> list[dict[str, Any]]:
    """A row for each learner that was tried, of which one is `chosen`. That one has been fitted."""
    favourite = next((k for k, v in learners.items() if isinstance(v, SpanClassifier)), None)
    losses: dict[str, Losses] = {}
    dropped: dict[str, Gap] = {}
    for name in sorted(learners, key=lambda name: name != favourite):
        learner, gap = learners[name], None
        if favourite in losses and np.count_nonzero(weights) > _TRIAL_ROWS[0]:
            span, known = learners[favourite], losses[favourite]
            if isinstance(learner, SRMTreeClassifier):
                gap = _lost_on_one_fold(learner, rows_for(learner), span, known, weights)
            elif isinstance(learner, SRMSVC):
                if not _may_suit_an_svm(span, known):
                    continue
                gap = _lost_on_few_rows(learner, rows_for(learner), span, rows_for(span), weights)
        if gap:
            dropped[name] = gap
        else:
            losses[name] = Losses.of(_fitted(learner, rows_for(learner)), rows_for(learner))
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


def _fitted(learner: Any, seen: Training) -> Learner:
    extra = {"groups": seen.groups} if isinstance(learner, TunesByGroup) else {}
    return learner.fit(seen.X, seen.y, seen.weights, **extra)


def _may_suit_an_svm(favourite: Any, known: Losses) -> bool:
    """An SVM weighs all columns alike. If they matter unevenly, only its margin can make up for
    that, and a margin gains only where the classes part cleanly.
    """
    shares = favourite.column_weights_
    return known.misranked < _OVERLAP or _EVEN * len(shares) * (shares @ shares) < 1


def _lost_on_one_fold(
    rival: Learner, seen: Training, favourite: Learner, known: Losses, weights: Floats
) -> Gap | None:
    units = np.arange(len(weights)) if seen.groups is None else seen.groups
    kinds = np.random.default_rng(0).permutation(np.unique(units[known.rows]))
    wanted = np.flatnonzero(np.isin(units, kinds[: max(len(np.unique(units)) // 6, 1)]))
    found = across_folds(clone(rival).fit, favourite.classes_, seen, wanted)
    gap = Gap.between(Losses.scoring(found, seen.y, favourite.classes_), known, weights)
    return gap if gap.brier > _TREE_BEHIND * gap.noise and not gap.is_worth_simplicity else None


def _lost_on_few_rows(
    rival: Learner, seen: Training, favourite: Learner, its_rows: Training, weights: Floats
) -> Gap | None:
    """Both are fitted to the same few rows, the favourite with the kernel that it has."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(weights))
    for size in _TRIAL_ROWS[: 1 + (len(order) > 2 * _TRIAL_ROWS[1])]:
        rows = np.sort(order[:size])
        few, its_few = (replace(each.take(rows), groups=None) for each in (seen, its_rows))
        if len(np.unique(few.y)) > 1:
            again = favourite.refitted(its_few.X, few.y, few.weights)
            pair = Losses.of(_fitted(clone(rival), few), few), Losses.of(again, its_few)
            gap = Gap.between(*pair, weights[rows])
            # On clean classes, an SVM's probabilities lag behind its answers at this size.
            is_sharper = gap.error < 0 and pair[0].misranked < _CLEAN
            if gap.brier > _SVM_BEHIND * gap.noise and not is_sharper:
                return gap
    return None
